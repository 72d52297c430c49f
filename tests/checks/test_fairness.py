from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import irtempo as irt
from irtempo import checks
from irtempo.checks.fairness.mantel_haenszel import MantelHaenszel
from irtempo.data import Answers


def in_b(persons, items, shifts):
    """Added to the cells of group b, by item."""
    return np.outer(np.arange(persons) % 2, pd.Series(shifts).reindex(range(items), fill_value=0))


def test_mantel_haenszel_is_that_of_difr(real_data):
    table = pd.read_csv(real_data / "verbal_aggression.csv.gz")
    data = irt.ResponseData.from_wide(table.iloc[:, :24])
    items = pd.DataFrame({"item": data.items, "discrimination": 1.0, "difficulty": 0.0})
    subject = checks.Subject.of(irt.ItemBank.from_frame(items, response=irt.Logistic(), time=None), data)

    plain, pure = (
        checks.dif(subject, group=table["Gender"], purify=purify).table.xs(1, level="group")
        for purify in (False, True)
    )

    columns = ["mh_chi_square", "mh_delta", "mh_delta_sd"]
    assert plain.loc["S2WantShout", columns[:2]].tolist() == pytest.approx([9.6032, -2.4861], abs=1e-4)
    assert pure.loc["S2WantShout", columns].tolist() == pytest.approx([4.267995, -1.862259, 0.8464208])
    assert pure.loc["S2DoCurse", columns].tolist() == pytest.approx([9.667197, 3.113442, 0.9605258])
    assert pure.loc[["S4WantShout", "S2WantShout", "S2DoCurse"], "ets_class"].tolist() == ["A", "B", "C"]


@pytest.mark.parametrize("seed", range(4))
def test_mantels_statistic_for_ordered_categories_by_its_definition(seed):
    rng = np.random.default_rng(seed)
    scores, focal = rng.integers(0, 4, (150, 4)), rng.random(150) < 0.4
    answers = Answers(*(x.ravel() for x in (*np.indices(scores.shape), scores)))

    result, mirrored = (
        MantelHaenszel.of(answers, f, np.zeros((4, 2)), purify=False) for f in (focal, ~focal)
    )

    excess = variance = 0
    for total in np.unique(scores.sum(axis=1)):
        x, f = scores[scores.sum(axis=1) == total, 0], focal[scores.sum(axis=1) == total]
        if len(x) > 1:
            excess += x[f].sum() - f.sum() * x.mean()
            variance += f.sum() * (~f).sum() / len(x) * x.var(ddof=1)
    assert result.chi_square[0] == pytest.approx(excess**2 / variance)
    assert np.sign(result.delta[0]) == np.sign(excess)
    np.testing.assert_allclose(mirrored.delta, -result.delta)


@pytest.mark.parametrize("given", [1.0, 0.6])
def test_planted_shifts_are_recovered_though_the_groups_differ(exam, given):
    harder, longer = {3: 1.0, 8: -1.0}, {5: 0.3}
    bank, data = exam(1600, 20, ability=-in_b(1600, 20, harder), speed=-in_b(1600, 20, longer), given=given)

    result = checks.dif(bank, data, group="group", reference="a")

    table = result.table.xs("b", level="group")
    assert table.loc[table["flagged"], "finding"].to_dict() == {3: "harder", 5: "longer", 8: "easier"}
    for side, truth in ("difficulty", harder), ("time", longer):
        errors = (table[f"{side}_shift"] - pd.Series(truth).reindex(table.index, fill_value=0)) / table[
            f"{side}_shift_sd"
        ]
        assert stats.chi2.sf((errors**2).sum(), 20) > 0.001
    assert table.loc[[3, 8], "ets_class"].tolist() == ["C", "C"]
    assert (table["ets_class"].drop([3, 8]) != "C").all()
    assert result.details["groups"].loc["b", "ability_gap"] == pytest.approx(-1, abs=0.2)
    assert "irt.DIF('group')" in result.sentence


def test_the_effect_on_the_total_is_the_loss_in_expected_score(exam):
    shifts = in_b(2000, 20, dict.fromkeys([1, 2, 3], 1.2))
    bank, data = exam(2000, 20, ability=-shifts)
    theta = stats.norm.ppf((np.arange(200) + 0.5) / 200, -0.5)[:, None]
    a, b = bank.items["discrimination"].to_numpy(), bank.items["difficulty"].to_numpy()
    loss = (special.expit(a * (theta - b - shifts[1])) - special.expit(a * (theta - b))).sum(axis=1).mean()

    row = checks.dif(bank, data, group="group").details["groups"].loc["b"]

    assert abs(row["score_effect"] - loss) < 3 * row["score_effect_sd"] < abs(loss)


def test_slopes_that_a_pooled_calibration_bent_do_not_pass_for_dif(exam):
    bank, data = exam(3000, 15)
    bent = bank.parameters["discrimination"] * np.where(np.arange(15) < 3, 1.7, 1)

    result = checks.dif(
        replace(bank, parameters={**bank.parameters, "discrimination": bent}), data, group="group"
    )

    assert result.verdict == "ok"


def test_shifts_of_ordered_categories(simulated):
    bank, data = simulated(1200, 8, irt.Model(response=irt.Graded(), time=None))
    focal = np.arange(1200) % 2
    lowered = np.where(
        (data.item == 2) & (focal[data.person] == 1), np.maximum(data.response - 1, 0), data.response
    )

    result = checks.dif(bank, replace(data, response=lowered), group=pd.Series(focal, data.persons))

    assert result.flags[["finding", "ets_class"]].to_numpy().tolist() == [["harder", "C"]]
    assert result.flags["score_effect"].iloc[0] == pytest.approx(
        2 * (lowered - data.response)[data.item == 2].mean(), abs=0.15
    )


def test_widespread_shifts_are_flagged_and_not_taken_for_the_null(exam):
    shifts = dict(enumerate(stats.norm.ppf((np.arange(30) + 0.5) / 30, 0, 0.6)))
    bank, data = exam(2000, 30, ability=-in_b(2000, 30, shifts))
    moved = data.subset(persons=data.covariates["group"] == "b")

    fairness, drift = checks.dif(bank, data, group="group"), checks.anchor_drift(bank, moved)

    for result in fairness, drift:
        assert result.verdict == "widespread"
        assert len(result.flags) >= 10
    assert fairness.details["groups"].loc["b", "difficulty_spread"] == pytest.approx(0.6, abs=0.15)
    assert drift.statistics["difficulty_spread"] == pytest.approx(0.6, abs=0.15)
    assert len(checks.anchor_drift(bank, moved, null="empirical").flags) < len(drift.flags) / 5


def test_a_limit_bears_harder_on_the_slower_group(exam):
    bank, data = exam(300, 12)
    totals = data.wide_times().sum(axis=1)
    limit = totals.quantile(0.85)

    groups = checks.dif(bank, data, group="group", limit=limit).details["groups"]

    shares = (totals >= 0.95 * limit).groupby(data.covariates["group"]).mean()
    assert groups["pressed_share"].to_dict() == pytest.approx(shares.to_dict())
    assert groups["pressed"].to_dict() == {"a": False, "b": True}


def test_groups_that_cannot_be_compared(exam):
    subject = checks.Subject.of(*exam(60, 8))
    with pytest.raises(irt.DataError, match="no covariate or column 'sex'"):
        checks.dif(subject, group="sex")
    with pytest.raises(irt.DataError, match="no group 'c'"):
        checks.dif(subject, group="group", reference="c")
    assert checks.dif(subject, group=pd.Series(range(60))).verdict == "not checked"
    partly = pd.Series(["x"] * 25 + ["y"] * 25 + ["z"] * 5 + [None] * 5)
    assert "Left out: 10 persons" in checks.dif(subject, group=partly).sentence
