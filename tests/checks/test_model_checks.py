"""Checks of items and assumptions find what is planted, and nothing else."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import irtempo as irt
from irtempo import checks


def flagged(result):
    return set(result.flags.index)


def shuffled(data):
    """With a column of positions, in a random order for each person."""
    noise = pd.Series(np.random.default_rng(1).random(len(data.item)))
    return replace(data, columns=noise.groupby(data.person).rank().to_frame("position"))


def test_a_backward_key_shows_even_after_calibration(simulated, calibrated):
    bank, data = simulated()
    data = replace(data, response=np.where(data.item == 4, 1 - data.response, data.response))

    assert checks.response_item_fit(bank, data).flags.index[0] == "I05"
    assert flagged(checks.response_item_fit(calibrated(data), fdr=1e-4)) == {"I05"}


def test_the_groups_of_an_item_add_up_to_it(fit):
    result = checks.response_item_fit(fit)
    groups = result.details["groups"].loc["I03"]

    assert groups["answers"].sum() == 300
    assert groups["ability"].is_monotonic_increasing
    observed = np.average(groups["observed"], weights=groups["answers"])
    assert observed == pytest.approx(fit.data.wide_responses()["I03"].mean())


def test_a_file_sorted_by_score_gives_the_same_item_fit(simulated):
    bank, data = simulated(600, 4)  # so short that most persons tie
    ranked = data.subset(persons=data.wide_responses().sum(axis=1).sort_values().index)

    before, after = (checks.response_item_fit(bank, one).table["z"] for one in (data, ranked))

    np.testing.assert_allclose(before, after)


def test_skewed_times_show_as_widespread_misfit_of_a_lognormal_fit(simulated, calibrated):
    _, data = simulated(model=irt.Model(time=irt.Weibull()))

    result = checks.time_item_fit(calibrated(data))

    assert result.verdict == "widespread"
    assert "skewness" in result.sentence
    assert -1.2 < result.table["skewness"].median() < -0.8  # that of a Gumbel minimum is -1.14


def test_an_item_that_ignores_speed_is_named_for_it(simulated, calibrated):
    bank, data = simulated(population_speed_sd=0.5)
    unrelated = np.random.default_rng(1).lognormal(bank.parameters["time_intensity"][2], 0.5, len(data.time))

    result = checks.time_item_fit(
        calibrated(replace(data, time=np.where(data.item == 2, unrelated, data.time)))
    )

    assert result.flags["main_departure"].to_dict() == {"I03": "dependence on speed"}
    assert "irt.Lognormal(loadings=True) models it" in result.sentence
    assert "irt.CrossLoadings() models it" in result.sentence


def test_slow_errors_on_one_item_and_on_all(simulated):
    bank, data = simulated()
    slower = np.where(data.response == 0, 1.5 * data.time, data.time)

    one = checks.conditional_independence(
        bank, replace(data, time=np.where(data.item == 6, slower, data.time))
    )
    every = checks.conditional_independence(bank, replace(data, time=slower))

    assert flagged(one) == {"I07"}
    assert one.table.loc["I07", "correlation"] < 0
    assert every.verdict == "widespread"
    assert "unexpectedly long score lower" in every.sentence


@pytest.mark.parametrize("known", [True, False])
def test_a_common_speed_trend_is_recovered_when_orders_differ(simulated, calibrated, known):
    bank, data = simulated(300, 20)
    # Two orders that are much alike, so that most of the trend goes into the fitted intensities.
    position = (data.item + 4 * (data.person % 2)) % 20
    data = replace(
        data, time=data.time * np.exp(-0.4 * position / 19), columns=pd.DataFrame({"step": position})
    )

    result = checks.speed_trend(bank if known else calibrated(data), data, position="step")

    assert result.statistics["change"] == pytest.approx(0.4, abs=3 * result.statistics["change_sd"])
    assert result.statistics["change_sd"] < 0.04
    assert result.sentence.startswith("People speed up")


def test_a_trend_in_one_order_is_said_to_be_hidden(fit):
    result = checks.speed_trend(fit)

    assert np.isnan(result.statistics["change"])
    assert "cannot be told" in result.sentence


def test_one_person_who_speeds_up_is_found(simulated):
    bank, data = simulated(200, 30)
    data = shuffled(data)
    hurry = np.where(data.person == 9, np.exp(-2.5 * data.order / 30), 1)

    assert flagged(checks.speed_trend(bank, replace(data, time=data.time * hurry))) == {"P010"}


def test_a_position_column_must_exist_and_hold_numbers(simulated):
    bank, data = simulated(20, 5)
    with pytest.raises(irt.DataError, match="no column 'step'"):
        checks.speed_trend(bank, data, position="step")
    with pytest.raises(irt.DataError, match="must hold numbers"):
        checks.speed_trend(bank, replace(data, columns=data.columns.assign(step="a")), position="step")


def test_drift_is_found_in_an_abler_and_faster_cohort(simulated, calibrated):
    bank, _ = simulated(5, 20)
    moved, rng = bank.items, np.random.default_rng(2)
    moved.loc["I02", "difficulty"] += 0.6
    moved.loc["I09", "time_intensity"] -= 0.3
    cohort = pd.DataFrame({"ability": rng.normal(0.7, 1.3, 1000), "speed": rng.normal(0.4, 0.3, 1000)})
    _, data = simulated(cohort, moved)

    for result in checks.anchor_drift(bank, data), checks.anchor_drift(calibrated(data, anchors=bank)):
        assert flagged(result) == {"I02", "I09"}
        for item, column, truth in ("I02", "difficulty_shift", 0.6), ("I09", "time_shift", -0.3):
            row = result.table.loc[item]
            assert row[column] == pytest.approx(truth, abs=3 * row[f"{column}_sd"])


def test_only_anchors_can_drift(simulated, calibrated, fit):
    bank, data = simulated(200, 10)

    table = checks.anchor_drift(calibrated(data, anchors=bank.subset(data.items[:4]))).table

    assert list(table["z"].dropna().index) == list(data.items[:4])
    assert checks.anchor_drift(fit).verdict == "not checked"


def test_testlets_do_not_pass_for_an_ability_that_is_not_normal():
    rng, passage = np.random.default_rng(1), np.arange(16) // 4
    ability = rng.normal(size=(400, 1)) + 0.8 * rng.normal(size=(400, 4))[:, passage]
    right = 1.3 * (ability - rng.normal(0, 0.7, 16)) + rng.normal(size=(400, 16)) > 0
    person, item = np.indices(right.shape).reshape(2, -1)
    frame = pd.DataFrame({"id": person, "item": item, "resp": 1 * right.ravel()})
    testlets = irt.Testlets({name: range(4 * k, 4 * k + 4) for k, name in enumerate("ABCD")})
    model = irt.Model(response=irt.NormalOgive(guessing=0), time=None, terms=[testlets])
    fit = irt.calibrate(
        irt.ResponseData.from_long(frame), model, sampler=irt.Laplace(), seed=1, progress=False
    )

    result = checks.ability_distribution(fit)

    assert result.verdict == "not checked"
    assert "testlets" in result.sentence


def test_replications_match_data_from_the_model(fit):
    result = checks.posterior_predictive(fit, draws=50)
    seconds = fit.data.time[fit.data.response == 1]

    assert result.verdict == "ok"
    assert result.table.loc["median time, right", "observed"] == pytest.approx(np.median(seconds), rel=0.01)
    np.testing.assert_allclose(result.details["times"].groupby("answer")[["observed", "predicted"]].sum(), 1)
    pd.testing.assert_frame_equal(result.table, checks.posterior_predictive(fit, draws=50).table)


def test_replications_miss_slow_errors(simulated, calibrated):
    _, data = simulated(300, 15)
    data = replace(data, time=np.where(data.response == 0, 1.6 * data.time, data.time))

    result = checks.posterior_predictive(calibrated(data), draws=50)

    assert result.verdict == "widespread"
    assert result.table.loc["median time, wrong", "z"] > 3 > -3 > result.table.loc["median time, right", "z"]


@pytest.fixture(scope="module")
def slow_errors_cut_off():
    rng = np.random.default_rng(1)
    right = rng.normal(size=(400, 1)) - np.linspace(-1, 1, 12) + rng.normal(size=(400, 12)) > 0
    seconds = np.exp(3.6 - 0.5 * right - rng.normal(0, 0.3, (400, 1)) + rng.normal(0, 0.4, (400, 12)))
    person, item = np.indices(right.shape).reshape(2, -1)
    frame = pd.DataFrame({"id": person, "item": item, "resp": 1 * right.ravel(), "rt": seconds.ravel()})
    data = irt.ResponseData.from_long(
        frame.assign(rt=frame["rt"].clip(upper=45)), time_limit=45, timed_out="missing"
    )
    model = irt.Model(response=irt.NormalOgive(guessing=0), terms=[irt.TimeByResponse()])
    return frame, irt.calibrate(data, model, sampler=irt.Laplace(), seed=1, progress=False)


def test_a_limit_leaves_no_dependence_once_slow_errors_are_modelled(slow_errors_cut_off):
    fit = slow_errors_cut_off[1]
    plain = irt.calibrate(
        fit.data, replace(fit.model, terms=()), sampler=irt.Laplace(), progress=False, seed=1
    )

    assert checks.conditional_independence(fit).verdict == "ok"
    assert checks.conditional_independence(plain).verdict == "widespread"


def test_replications_lose_the_answers_of_time_outs_where_wrong_answers_are_slow(slow_errors_cut_off):
    frame, fit = slow_errors_cut_off

    row = checks.posterior_predictive(fit, draws=50).table.loc["mean score"]

    assert row["observed"] == pytest.approx(frame.query("rt < 45").groupby("id")["resp"].mean().mean())
    assert row["predicted_low"] < row["observed"] < row["predicted_high"]


def test_replications_time_out_as_the_data_did(fit):
    late = fit.data.time >= 50
    data = replace(
        fit.data,
        time=np.minimum(fit.data.time, 50),
        response=np.where(late, np.nan, fit.data.response),
        status=np.int8(3) * late,
    )

    result = checks.posterior_predictive(replace(fit, problem=replace(fit.problem, data=data)), draws=50)

    row = result.table.loc["share timed out"]
    assert row["predicted_low"] < row["observed"] == late.mean() < row["predicted_high"]
    assert result.verdict == "ok"
