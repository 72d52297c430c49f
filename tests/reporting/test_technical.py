"""The technical report, and what both kinds say of groups, terms and consequence."""

import hashlib
import html
import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import irtempo as irt
from irtempo.reporting.blocks import Consequence, Finding, ordered

RESPONSE = irt.NormalOgive(guessing=0)


@pytest.fixture
def text(tmp_path, monkeypatch):
    """A report's words, without the cost of its figures."""
    monkeypatch.setattr("irtempo.reporting.page._image", lambda picture: "")

    def text(source, **options):
        page = irt.report(source, tmp_path / "page.html", **options).read_text(encoding="utf-8")
        assert "<script" not in page
        words = " ".join(html.unescape(re.sub("<[^>]*>", " ", page.partition("<body>")[2])).split())
        assert not re.search(r"\b(nan|inf)\b", words)
        return words

    return text


def in_order(words, *parts):
    places = [words.index(part) for part in parts]
    return places == sorted(places)


def quick(data, model, **options):
    return irt.calibrate(data, model, sampler=irt.Laplace(), seed=1, progress=False, **options)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(Consequence), st.floats(0, 1))))
def test_no_finding_stands_before_a_graver_one(pairs):
    found = ordered(Finding("", "", "", *pair) for pair in pairs)
    assert [one.consequence for one in found] == sorted(weight for weight, _ in pairs)
    assert all(
        a.reach >= b.reach for a, b in pairwise(found) if a.attention and a.consequence == b.consequence
    )


@pytest.mark.parametrize("kind", ["plain", "technical"])
def test_the_class_reads_from_the_gravest_down(classroom, text, kind):
    words = text(classroom, kind=kind)
    assert in_order(words, "Do not rely", "Check the", "Q7", "Pupil 4 (12 of 20", "For information")


def test_checksums_are_those_of_the_files_as_read_and_pass_to_fit_and_bank(examples, calibrated, text):
    content = Path("data/class.csv").read_bytes()
    calibrated(irt.read("data/class.csv").subset(items=[f"Q{k}" for k in range(1, 9)])).save("fit.nc")
    Path("data/class.csv").write_text("changed")
    fit = irt.load("fit.nc")
    fit.bank().save("bank.json")

    for words in text(fit, kind="technical"), text(irt.load("bank.json")):
        assert f"class.csv {len(content):,} {hashlib.sha256(content).hexdigest()}" in words
        assert f"irtempo {irt.__version__}" in words


def test_preknowledge_has_a_finding_of_its_own(imitated, text):
    fit = imitated(persons=100, items=20)
    data, leaked = fit.data, fit.data.items[:8]
    knew = (data.person < 2) & (data.item < 8)
    data = replace(
        data, time=np.where(knew, data.time / 6, data.time), response=np.maximum(data.response, knew)
    )

    words = text(replace(fit, problem=fit.model.given(data), guesses=None), suspected=leaked)
    assert re.search(r"Gains on suspected questions 2 people did .{50,99}: P00[12] and P00[12]\.", words)
    assert in_order(words, "Concerns particular people", "Gains on suspected", "Hard questions")


def test_gaps_covariates_terms_and_weights_are_findings_in_both_kinds(text):
    rng = np.random.default_rng(1)
    people = pd.DataFrame({"land": ["A", "A", "<script>"] * 100, "weight": rng.choice([1.0, 3.0], 300)})
    model = irt.Model(
        response=RESPONSE,
        population=irt.Population(groups="land", weights="weight"),
        item_domain=irt.ItemDomain(covariates=["rules"]),
        terms=[irt.SpeedTrend()],
    )
    items, effect = pd.DataFrame({"rules": [1, 2, 3] * 4}), {"item_coefficient[rules, time_intensity]": 0.5}
    gap = {"ability_coefficient[land=A]": 1.0}
    fit = quick(model.simulate(people, items, population=gap, item_effects=effect, seed=1).data, model)
    row = fit.gaps.loc[("land", "<script>")]
    assert row["ability_gap"] == pytest.approx(-1, abs=3 * row["ability_gap_sd"])

    worth = people["weight"].sum() ** 2 / (people["weight"] ** 2).sum()
    for kind in "plain", "technical":
        words = text(fit, kind=kind).partition("For information")[0]
        assert f"In ability, <script> is {-row['ability_gap']:.2f} SD lower" in words
        assert "rules on time intensity is 0." in words
        assert "the average person's speed changes by" in words
        assert f"300 people count like {worth:.0f}" in words


def test_what_a_term_rules_out_is_listed_with_the_reason(text):
    model = irt.Model(response=RESPONSE, time=None, terms=[irt.Testlets("passage")])
    fit = quick(model.simulate(150, pd.DataFrame({"passage": [*"AABBCCCC"]}), seed=1).data, model)

    words = text(fit, kind="technical")
    assert "Questions in one set go together" in words
    assert "Score table A score table needs each item's" in words.rpartition("Not covered")[2]
    assert [ax.get_ylabel() for ax in irt.plots.information(fit).axes] == ["Standard error"]


def test_a_bank_gives_its_curves_decisions_and_time(text):
    items = pd.DataFrame({"discrimination": [1.0] * 16, "difficulty": 0.0})
    bank = irt.ItemBank.from_frame(items, response=irt.Logistic(guessing=0)).with_standards(0.0)

    assert "The standard error is least, 0.50, at ability 0.0. At 'pass' it is 0.50." in text(bank)  # 16 / 4
    assert "At 'pass' it is 1.00." in text(bank, items=bank.labels[:4])
    assert irt.plots.information(bank).axes[0].lines[0].get_ydata().max() == pytest.approx(4)


def test_a_bank_with_data_says_which_items_do_not_count(examples, text):
    bank, data = irt.load("data/bank.json"), irt.read("data/exam.csv")
    bank = bank.subset(bank.labels[:20]).with_standards(12, cuts_on="number_right")
    with pytest.warns(irt.IrtempoWarning, match="does not know"):
        words = text(bank, data=data, time_limit=600)

    assert f"pass {(data.wide_responses()[bank.labels].sum(axis=1) >= 12).mean():.1%}" in words
    assert in_order(words, "May change scores", "The bank lacks 4 items", "Bears on how")


def test_an_adaptive_study_from_the_command(examples, run):
    run(
        "cat simulate data/bank.json --rule MI --length 8 --time-allowed 240 --persons 60 --seed 1 "
        "--out s --report s.html"
    )

    page, criteria = Path("s.html").read_text(encoding="utf-8"), pd.read_csv("s/cat_criteria.csv").iloc[0]
    assert in_order(
        page, f"is {criteria['over_limit_share']:.0%} under MI", f"is {criteria['ability_rmse']:.3f}"
    )
    assert hashlib.sha256(Path("data/bank.json").read_bytes()).hexdigest() in page
    assert page.count("<img") == 2
    assert "must end in .html" in run("cat simulate data/bank.json --length 8 --report s.csv", 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("fit.nc --link data/bank.json", "--link needs --kind technical"),
        ("fit.nc --kind technical --group nowhere", "nowhere"),
        ("fit.nc --kind technical --bank data/bank.json", "The bank has none of these items"),
        ("data/bank.json --kind plain", "--kind technical"),
        ("data/bank.json --group school", "without data has no use for --group"),
        ("data/bank.json --key A", "Without a FILE"),
    ],
)
def test_options_that_would_be_ignored_are_refused(classroom, examples, run, options, message):
    if "fit.nc" in options:
        classroom.save("fit.nc")
    assert message in run(f"report {options}", 1)
    assert not Path("report.html").exists()
