from itertools import combinations, count

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import irtempo as irt
from irtempo.timing import assemble


@pytest.fixture(scope="module")
def bank():
    items = irt.Model().simulate(2, 90, seed=1).truth.items
    items = items.assign(topic=np.resize(["algebra", "logic", "words"], 90), picture=np.arange(90) < 20)
    return irt.ItemBank.from_frame(items, response=irt.NormalOgive(), population_speed_sd=0.25)


def sums(form):
    law = stats.lognorm(1 / form.items["time_discrimination"], scale=np.exp(form.items["time_intensity"]))
    return np.array([law.mean().sum(), law.var().sum(), *form.information([-1, 0, 1])["information"]])


def right(form, ability):
    """The chance of a right answer, items x abilities."""
    a, b, c = (form.items[[name]].to_numpy() for name in ("discrimination", "difficulty", "guessing"))
    return c + (1 - c) * stats.norm.cdf(a * (ability - b))


def test_forms_match_and_obey_every_rule(bank):
    content = {"topic": {"algebra": 6, "logic": (2, 4)}, "picture": {True: (5, None)}}
    enemies = [bank.labels[20:50]]

    forms = assemble(bank, 2, 14, content=content, enemies=enemies, tolerance=0.05)

    assert forms.items.index.get_level_values("item").is_unique
    for number in (1, 2):
        form = forms[number]
        topics = form.content["topic"].value_counts()
        assert (len(form), topics["algebra"]) == (14, 6)
        assert 2 <= topics["logic"] <= 4
        assert form.content["picture"].sum() >= 5
        assert form.labels.isin(enemies[0]).sum() <= 1
        np.testing.assert_allclose(sums(form), forms.target[:5], rtol=0.0501)
        np.testing.assert_allclose(sums(form), forms.summary.iloc[number - 1, :5], rtol=1e-3)
    assert forms.summary["risk"].max() == pytest.approx(0.05)


def test_a_new_form_matches_the_reference_without_its_items(bank):
    reference = bank.labels[:12]
    form = assemble(bank, 1, reference=reference, tolerance=0.03)[1]
    assert not form.labels.isin(reference).any()
    np.testing.assert_allclose(sums(form), sums(bank.subset(reference)), rtol=0.0301)


def test_an_unreachable_tolerance_gives_the_best_form_there_is(bank):
    small, reference = bank.subset(bank.labels[:11]), bank.labels[:3]
    chances = dict(zip(small.labels, right(small, np.array([-1, 0, 1])), strict=True))
    each = {label: np.append(sums(small.subset([label])), chances[label]) for label in small.labels}
    target = sum(each[label] for label in reference)
    unit = np.append(target[:5], np.sqrt(sum(chances[label] * (1 - chances[label]) for label in reference)))
    best = min(
        np.abs((sum(map(each.get, c)) - target) / unit).max() for c in combinations(small.labels[3:], 3)
    )
    with pytest.warns(irt.IrtempoWarning, match="best forms found"):
        assert assemble(small, 1, reference=reference).deviation == pytest.approx(best, rel=2e-3)


def test_bounds_move_the_targets(bank):
    forms = assemble(bank, 2, 12, min_information={0: 4.5}, max_mean_time=420, abilities=[0], tolerance=0.05)
    assert (forms.summary["information_at_0"] >= 4.5).all()
    assert (forms.summary["time_mean"] <= 420).all()


@pytest.mark.parametrize(
    ("request_", "conflict"),
    [
        ({"length": 50}, ["50 items in each test", "no item in more than 1 of the 2 forms"]),
        (
            {"length": 10, "content": {"topic": {"algebra": 6, "logic": 5, "words": (0, 9)}}},
            ["10 items in each", "6 items with topic 'algebra'", "5 items with topic 'logic'"],
        ),
        ({"length": 30, "content": {"picture": {True: 11}}}, ["11 items with picture", "no item in more"]),
        ({"length": 5, "min_information": {0: 12}}, ["5 items in each", "information of at least 12"]),
    ],
)
def test_an_infeasible_request_names_just_what_conflicts(bank, request_, conflict):
    with pytest.raises(irt.DataError) as error:
        assemble(bank, 2, **request_)
    named = str(error.value).splitlines()[1:]
    assert all(words in line for words, line in zip(conflict, named, strict=True))


def test_forms_give_the_same_score_and_pass_rate_at_the_banks_cut(bank):
    forms = assemble(bank.with_standards(cuts={"pass": 0.4}), 2, 15)

    rng = np.random.default_rng(1)
    ability, scores = rng.standard_normal(40_000), []
    for number, rate in forms.summary["pass_rate_at_pass"].items():
        scores.append(right(forms[number], 0.4).sum())
        totals = (rng.random((15, len(ability))) < right(forms[number], ability)).sum(axis=0)
        assert np.mean(totals >= forms.pass_marks["pass"]) == pytest.approx(rate, abs=3 * 0.5 / 200)
    assert np.ptp(scores) <= 2 * 0.02 * np.sqrt(15 / 4)
    np.testing.assert_allclose(forms.summary["expected_score_at_pass"], scores)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(1, 3), st.integers(1, 2), st.sampled_from([None, 2, (2, 3)]), st.integers(0, 99))
def test_every_form_meets_a_blueprint_with_sets(bank, copies, uses, size, seed):
    rng, labels = np.random.default_rng(seed), bank.labels
    passage = np.where(np.arange(90) < 48, np.arange(90) // 4, np.nan)
    bank = bank.with_content(pd.DataFrame({"passage": passage, "words": rng.integers(10, 90, 90)}, labels))
    rules = irt.Blueprint(
        content={"topic": {"logic": (3, 5)}},
        sums={"words": (550, 650)},
        enemies=rng.permutation(labels)[:40].reshape(20, 2),
        item_sets="passage",
        set_size=size,
        set_count=2,
        required=labels[-1],
        barred=labels[[0, 60]],
    )
    forms = assemble(bank, copies, 12, blueprint=rules, max_uses=uses, tolerance=0.3, seed=seed)
    for number in forms.summary.index:
        assert (len(forms[number]), rules.violations(bank, forms[number].labels)) == (12, [])
    assert forms.items.index.get_level_values("item").value_counts().drop(labels[-1]).max() <= uses


def test_forms_that_meet_the_rules_are_returned_when_time_runs_out(bank, monkeypatch):
    ticks = count(0, 0.05)
    for module in ("forms", "search"):
        monkeypatch.setattr(f"irtempo.timing.assembly.{module}.monotonic", lambda: next(ticks))
    with pytest.warns(irt.IrtempoWarning, match="More solver_seconds"):
        forms = assemble(bank, 3, 12, content={"topic": {"logic": 7}}, tolerance=1e-6, solver_seconds=1)
    assert forms.items.query("topic == 'logic'").groupby("form").size().tolist() == [7, 7, 7]
    assert next(ticks) < 2


def test_the_solver_meets_rules_that_exchanges_miss(bank, monkeypatch):
    monkeypatch.setattr("irtempo.timing.assembly.search._Walk.meet_rules", lambda *_: None)
    forms = assemble(bank, 2, 12, content={"topic": {"logic": 11}}, tolerance=0.3)
    assert forms.items.query("topic == 'logic'").groupby("form").size().tolist() == [11, 11]


def test_a_conflict_that_needs_whole_items_is_named(bank):
    bank = bank.with_content(pd.Series(np.arange(90) // 3, bank.labels, name="passage"))
    with pytest.raises(
        irt.DataError, match=r"conflict:\n- 10 items .*\n- all items of a set by passage, or none$"
    ):
        assemble(bank, 2, 10, blueprint=irt.Blueprint(item_sets="passage"))


def test_a_seed_repeats_its_forms_and_rules_may_name_uncalibrated_items(bank):
    items = bank.items.copy()
    items.loc[bank.labels[0], ["time_discrimination", "time_intensity"]] = np.nan
    bank = irt.ItemBank.from_frame(items, response=irt.NormalOgive(), population_speed_sd=0.25)
    one, same, other = (
        assemble(bank, 2, 10, enemies=[bank.labels[:2]], tolerance=0.1, seed=s).items.index for s in (1, 1, 2)
    )
    assert one.equals(same)
    assert not one.equals(other)
    with pytest.raises(irt.DataError, match="required items 'I01' cannot be used"):
        assemble(bank, 2, 10, blueprint=irt.Blueprint(required=bank.labels[:1]))


def test_misspelt_content_is_named(bank):
    with pytest.raises(irt.DataError, match="no content column 'Topic'"):
        assemble(bank, 2, 5, content={"Topic": {"logic": 1}})
    with pytest.raises(irt.DataError, match="The values are 'algebra'"):
        assemble(bank, 2, 5, content={"topic": {"Logic": 1}})


def test_items_may_be_shared_and_times_may_be_absent():
    items = pd.DataFrame({"discrimination": 1.0, "difficulty": [-1.0, 0.0, 1.0]})
    forms = assemble(irt.ItemBank.from_frame(items, response=irt.Logistic()), 2, 3, max_uses=2)
    assert len(forms.items) == 6
    assert forms.deviation == pytest.approx(0, abs=1e-9)
