from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import irtempo as irt
from irtempo import cat
from irtempo.cat.criteria import overlap


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.sets(st.integers(0, 9), min_size=1), min_size=3, max_size=12))
def test_overlap_equals_a_visit_to_every_pair(tests):
    length = np.array([len(test) for test in tests])
    shared = np.array([len(one & other) for one, other in combinations(tests, 2)]) / length.mean()
    result = overlap(np.array([item for test in tests for item in test]), length, 10)
    assert result == pytest.approx((shared.mean(), shared.std(ddof=1)))


def test_criteria_and_their_breakdown_follow_from_the_persons(bank):
    result = cat.simulate(bank, cat.MIT(), 300, length=20, target_sd=0.4, seed=1)
    persons, levels = result.persons, result.by_ability([0])
    for row, group in (result.criteria, persons), (levels.iloc[1], persons.query("true_ability > 0")):
        error, answers = group["ability"] - group["true_ability"], result.answers.loc[group.index]
        times = answers["time"].groupby("person").sum()
        assert row["ability_rmse"] == pytest.approx(np.linalg.norm(error) / np.sqrt(len(group)))
        assert row["ability_bias"] == pytest.approx(error.mean())
        assert (row["time_mean"], row["time_sd"]) == pytest.approx((times.mean(), times.std(ddof=1)))
        assert row["exposure_max"] == pytest.approx(answers["item"].value_counts().max() / len(group))
    pooled = result.exposure_by_ability([0]) @ levels["persons"] / 300
    np.testing.assert_allclose(pooled, result.exposure)
    assert result.by_ability(3)["persons"].tolist() == [100, 100, 100]
    assert result.by_ability([50])["persons"].tolist() == [300, 0]
    assert ((persons["ability_sd"] <= 0.4) | (persons["reason"] == "length")).all()


def test_generated_answers_follow_the_model_and_posterior_sds_are_honest(bank):
    result = cat.simulate(bank, cat.GMIT(), 3000, length=8, seed=1)
    error = result.persons.eval("(ability - true_ability) / ability_sd")
    assert (error.mean(), error.std()) == pytest.approx((0, 1), abs=4 / np.sqrt(3000))
    cells = result.answers.join(bank.items, on="item").join(result.persons["true_speed"])
    residual = (np.log(cells["time"]) - cells["time_intensity"] + cells["true_speed"]) * cells[
        "time_discrimination"
    ]
    assert stats.kstest(residual, "norm").pvalue > 0.001


def test_rules_meet_the_same_persons_with_the_same_answers(bank):
    one, other = (
        cat.simulate(bank, rule, 200, length=20, seed=4).answers for rule in (cat.MI(), cat.Random())
    )
    both = one.merge(other, on=["person", "item"])
    assert len(both) > 1000
    assert both["response_x"].equals(both["response_y"])
    assert both["time_x"].equals(both["time_y"])


def test_given_persons_keep_their_labels_and_values(bank):
    table = pd.DataFrame({"ability": [-1.0, 1.0], "speed": [0.3, 0.0]}, index=["Ann", "Bo"])
    persons = cat.simulate(bank, cat.MI(), table, length=5, seed=1).persons
    assert persons[["true_ability", "true_speed"]].T.to_dict("list") == {"Ann": [-1.0, 0.3], "Bo": [1.0, 0.0]}
    with pytest.raises(irt.DataError, match="'Bo' lack"):
        cat.simulate(bank, cat.MI(), table.replace(1.0, np.nan), length=5)
    with pytest.raises(ValueError, match="At most"):
        cat.simulate(bank, cat.MI(), 10**9, length=5)


@pytest.mark.parametrize(
    ("persons", "message"),
    [
        (None, "persons must be a whole number"),
        ([[0, 1], [1, 2]], "a column 'ability'"),
        (pd.Series({"Ann": "high", "Bo": 1}), "'Ann' lack"),
    ],
)
def test_unusable_persons_are_refused(bank, persons, message):
    with pytest.raises(ValueError, match=message):
        cat.simulate(bank, cat.MI(), persons, length=5)


def test_the_size_limit_holds_for_tests_of_open_length(paper_bank, monkeypatch):
    monkeypatch.setattr("irtempo.cat.examinees.MOST_CELLS", 400)
    with pytest.raises(ValueError, match="At most 400"):
        cat.simulate(paper_bank, cat.MI(), 3, target_sd=2, min_length=150, seed=1)


def test_persons_of_one_ability_form_one_level(bank):
    result = cat.simulate(bank, cat.MI(), [0.5] * 4, length=3, seed=1)
    assert result.by_ability(3)["persons"].tolist() == [4]
    with pytest.raises(ValueError, match="levels must be a whole number"):
        result.by_ability(0.5)


def test_a_replay_gives_only_what_each_person_really_answered(bank):
    frame = (
        cat.simulate(bank, cat.Random(), 1100, length=12, seed=1)
        .data.to_frame()
        .query("id != 2 or position < 4")
    )
    frame.loc[frame["id"] == 3, ["resp", "rt"]] = np.nan
    data = irt.ResponseData.from_long(frame.drop(columns="status"))

    result = cat.simulate(bank, cat.GMIT(), data, length=8, seed=2)

    matched = result.answers.reset_index().merge(frame, left_on=["person", "item"], right_on=["id", "item"])
    assert len(matched) == len(result.answers) == 8 * 1098 + 3
    assert ((matched["response"] == matched["resp"]) & (matched["time"] == matched["rt"])).all()
    assert result.persons.loc[[2, 3], "reason"].tolist() == ["exhausted"] * 2
    assert np.isnan(result.persons.loc[3, "ability"])
    assert cat.simulate(bank, cat.MI(), data, length=12, seed=2).criteria["ability_rmse"] < 1e-5


def test_results_are_the_same_on_any_executor(bank):
    grid = {"v": [0.5, 1.0], "w": [0.5], "length": 5, "seed": 1}
    tuned, persons = cat.tune(bank, 50, **grid), cat.simulate(bank, cat.MIT(), 2100, length=3, seed=1).persons
    with ThreadPoolExecutor(3) as executor:
        assert cat.tune(bank, 50, executor=executor, **grid).equals(tuned)
        assert cat.simulate(bank, cat.MIT(), 2100, length=3, seed=1, executor=executor).persons.equals(
            persons
        )


def test_tuning_ranks_93_cells_by_omega_and_marks_the_front(bank):
    weights = {"ability_rmse": 2, "time_sd": 1, "overlap_mean": 1, "length_mean": 4}
    table = cat.tune(bank, 30, length=4, weights=weights, seed=1)
    values = table[list(weights)[:3]]
    assert len(table) == 93
    assert table["omega"].is_monotonic_increasing
    np.testing.assert_allclose(
        table["omega"], stats.zscore(values, ddof=1) @ [2 / 8, 1 / 8, 1 / 8], atol=1e-12
    )
    rows = values.to_numpy().tolist()
    front = [not any(b != a and all(np.less_equal(b, a)) for b in rows) for a in rows]
    assert table["non_dominated"].tolist() == front
    alone = cat.simulate(bank, cat.GMIT(1.1, 0.5), 30, length=4, seed=1).criteria
    assert table.loc[(1.1, 0.5), "time_sd"] == alone["time_sd"]
    with pytest.raises(ValueError, match="weights names 'rmse'"):
        cat.tune(bank, length=4, weights={"rmse": 1})
    with pytest.raises(ValueError, match="at least one value"):
        cat.tune(bank, v=[], length=4)
    with pytest.raises(TypeError, match="a list of rules"):
        cat.compare(bank, cat.MI(), length=4)


@pytest.mark.parametrize(
    ("rule", "more"),
    [
        (cat.MI(), {"estimator": "ml", "exposure": {f"I{k:03}": 0.3 for k in range(1, 400)}}),
        (cat.MIT(), {}),
        (cat.GMIT(), {}),
        (cat.GMIT(0.4, 0.1, reference_time=2), {"cut": 1, "select_at": "cut"}),
    ],
    ids=["MI", "MIT", "GMIT", "at a cut"],
)
def test_the_shortlist_of_a_large_pool_gives_the_items_of_a_full_comparison(paper_bank, rule, more):
    quick, full = (
        cat.simulate(paper_bank, one, 1000, length=15, seed=1, **more).answers
        for one in (rule, lambda state: rule(state))
    )
    assert quick.equals(full)
