import re
import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import irtempo as irt
from irtempo.reporting import listings
from irtempo.reporting.facts import Facts
from irtempo.reporting.findings import findings
from irtempo.reporting.sections import sections
from irtempo.reporting.wording import duration, joined

MODEL = irt.Model(response=irt.NormalOgive(guessing=0))
TIME = "Was the time enough?"


def facts_of(fit, limit=None):
    return Facts(fit, irt.checks.run_all(fit), limit)


def said(facts):
    return {finding.heading: finding for finding in findings(facts)}


def read(sheets, **rules):
    with warnings.catch_warnings(action="ignore", category=irt.IrtempoWarning):
        return irt.ResponseData.from_wide(*sheets, **rules)


@pytest.fixture(scope="module")
def facts(classroom):
    return facts_of(classroom)


@pytest.fixture(scope="module")
def ordinary(imitated):
    return facts_of(imitated(draws=400))


def test_the_hardest_and_slowest_questions_are_those_of_the_sheets(facts, sheets):
    right, seconds = sheets[0].mean(), sheets[1].median()
    assert f"Hardest: {right.idxmin()} ({right.min():.0%} right)" in said(facts)["Hard questions"].text
    assert f"slowest: {seconds.idxmax()} ({seconds.max():.0f} seconds)" in said(facts)["Slow questions"].text


def test_what_was_planted_in_the_class_is_named(facts):
    found = said(facts)
    assert "Check the answer key of Q7:" in found["Possibly mis-keyed questions"].text
    assert re.match(r"1 person .* Pupil 4 \(12 of 20 answers\)", found["Who seems to have rushed"].text)
    assert "2 people did not get to the end: Pupil 9 and Pupil 15." in found[TIME].text
    assert found["What a small group cannot show"].text.startswith("With 29 people")
    assert found["Unanswered questions"].text == (
        "Skipped, once: left out, and not counted as wrong. Not reached, 6 times: left out, and not counted "
        "as wrong. No data, and so no result, for Pupil 25."
    )


def test_only_a_fit_that_did_not_converge_opens_with_a_warning(facts, ordinary):
    assert findings(facts)[0].heading == "Do not rely on these estimates yet"
    converged = replace(
        ordinary.fit.convergence, table=ordinary.fit.convergence.table.assign(r_hat=1, ess=999)
    )
    found = findings(replace(ordinary, fit=replace(ordinary.fit, convergence=converged)))
    assert not any(finding.attention for finding in found)


def test_blanks_read_as_not_shown_still_tell_who_stopped(sheets, calibrated):
    found = said(facts_of(calibrated(read(sheets)), limit=7200))
    assert found["Unanswered questions"].text.startswith(
        "Blank, 7 times: left out, and not counted as wrong. That includes the last question for Pupil 9 and "
        "Pupil 15, who did not get to the end."
    )
    assert "yet some did not get to the end" in found[TIME].text
    assert "Pupil 9 and Pupil 15." in found[TIME].text


def test_a_correlation_that_rests_on_one_rushing_pupil_says_so(sheets, calibrated, ordinary):
    answers, times = (sheet.copy() for sheet in sheets)
    answers.iloc[4] = 0
    fit = calibrated(read((answers, times), rapid="keep"))

    rest = fit.persons.drop("Pupil 4")[["score", "speed"]].corr().iloc[0, 1]
    assert f"with Pupil 4, and {rest:.2f} without." in said(facts_of(fit))["Speed and ability"].text
    assert "rushing" not in said(ordinary)["Speed and ability"].text


def test_an_approximate_fit_is_checked_and_marked_as_such(imitated):
    facts = facts_of(imitated(sampler=irt.Laplace()))

    assert findings(facts)[0].heading == "These estimates are approximate"
    assert facts.checks["time_person_fit"].verdict == "ok"
    assert [text.get_text() for text in irt.plots.total_time(facts.fit).texts] == ["Approximate estimates"]


def test_each_of_several_abilities_is_set_against_speed(imitated):
    model = irt.Model(response=irt.Multidimensional({"a": ["I1", "I2", "I3"], "b": ["I4", "I5", "I6"]}))

    assert "(correlation 0.30" in said(facts_of(imitated(model, persons=40)))["Speed and ability in b"].text


def test_other_treatments_are_stated_and_item_limits_cap_the_model_total(sheets, calibrated):
    data = read(sheets, time_limit=90, timed_out="wrong")
    facts = facts_of(calibrated(data), limit=900)
    count = (sheets[1] >= 90).sum(axis=None)
    expected = f"Timed out, {count} times: counted as wrong; the time is known only to be at least the limit."
    assert expected in said(facts)["Unanswered questions"].text
    bank, rng = facts.fit.bank(), np.random.default_rng(1)
    centre = bank.parameters["time_intensity"] - rng.normal(0, bank.cohort.speed_sd, (40_000, 1))
    totals = np.minimum(rng.lognormal(centre, 1 / bank.parameters["time_discrimination"]), 90).sum(axis=1)
    assert facts.risk == pytest.approx((totals > 900).mean(), abs=0.01)
    assert "working slowly does not lower it" not in said(facts)["Scores"].text


@pytest.mark.parametrize(("share", "verdict"), [(0.5, "seems too short"), (1.0, "was enough")])
def test_the_limit_is_judged_by_the_times_people_took(ordinary, share, verdict):
    totals = ordinary.data.wide_times().sum(axis=1)
    facts = replace(ordinary, limit=1.001 * totals.quantile(share))
    assert verdict in said(facts)[TIME].text
    assert facts.risk == pytest.approx(1 - share, abs=0.14)  # three standard errors of 120 persons


def test_each_pupil_has_the_score_from_answers_alone_with_its_range(facts, sheets):
    table, pupil = listings.person_results(facts).cells, facts.fit.persons.loc["Pupil 9"]
    row = table.loc["Pupil 9"]
    assert row["Right, of those answered"] == f"{sheets[0].loc['Pupil 9'].sum():.0f} of 17"
    assert row["Score range"] == f"{pupil['score_low']:.2f} to {pupil['score_high']:.2f}"
    assert table.loc["Pupil 25"].str.cat() == "unmeasured"
    totals = sheets[0].dropna().sum(axis=1)
    marks = facts.marks.loc[totals.index]
    assert totals.between(marks["low"], marks["high"]).mean() > 0.9


def test_persons_with_different_items_get_no_marks_and_no_model_total(imitated, calibrated):
    data = imitated(persons=200, items=12).data
    facts = facts_of(calibrated(data.subset(cells=(data.person + data.item) % 2 == (data.item < 3))), 300)
    assert facts.marks is None
    assert facts.needed is None
    assert "estimated for an average person" in said(facts)["Hard questions"].text


def test_a_drifted_anchor_is_named(imitated, calibrated):
    fit = imitated(persons=300, items=10)
    slower = replace(fit.data, time=fit.data.time * np.where(fit.data.item == 2, 2, 1))
    data = irt.ResponseData.from_wide(slower.wide_responses(), slower.wide_times())
    facts = facts_of(calibrated(data, anchors=fit.bank().subset(data.items[:8])))
    assert "as banked: I03." in said(facts)["Anchors that have drifted"].text
    assert "the bank's scale" in listings.person_results(facts).caption


def test_many_persons_are_cut_to_an_excerpt_and_long_tables_go_last(imitated, ordinary):
    table = listings.person_results(facts_of(imitated(persons=600, items=3)))
    assert len(table.frame) <= 50
    assert "of 600 are shown" in table.caption
    assert len(sections(ordinary)[-1].blocks[-1].frame) == 120


@settings(derandomize=True, deadline=None)
@given(st.floats(1e-2, 1e6))
def test_a_duration_reads_back_within_its_rounding(seconds):
    number, unit = duration(seconds).replace(",", "").split()
    assert float(number) * {"seconds": 1, "minutes": 60}[unit] == pytest.approx(seconds, rel=0.05)


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 40), st.integers(1, 8))
def test_a_list_accounts_for_every_part(count, most):
    words = joined(["x"] * count, most)
    assert words.count("x") + sum(map(int, re.findall(r"\d+", words))) == count
