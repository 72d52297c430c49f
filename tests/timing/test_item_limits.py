"""Items that are cut off at limits of their own."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import irtempo as irt
from irtempo import timing

ALPHA, BETA = np.linspace(1.2, 2.5, 12), np.linspace(2.5, 3.4, 12)


def bank_of(limits, alpha=ALPHA, beta=BETA, **conventions):
    columns = {"discrimination": 1.0, "difficulty": 0.0, "time_discrimination": alpha, "time_intensity": beta}
    items = pd.DataFrame(columns | {"time_limit": limits})
    return irt.ItemBank.from_frame(items, response=irt.NormalOgive(), population_speed_sd=0.3, **conventions)


def capped_mean(limit, speed=0.0):
    centre, sd = BETA - speed, 1 / ALPHA
    z = (np.log(limit) - centre) / sd
    return np.exp(centre + sd**2 / 2) * stats.norm.cdf(z - sd) + limit * stats.norm.sf(z)


def taken(**rules):
    seconds = np.exp(BETA + np.random.default_rng(1).normal(0, 0.5, (40, 12)))
    answers, times = (pd.DataFrame(values, columns=range(1, 13)) for values in (seconds < 20, seconds))
    return irt.ResponseData.from_wide(answers.astype(int), times, **rules)


@pytest.mark.parametrize("speed", [None, -0.4])
@pytest.mark.parametrize("limits", [[30.0] * 12, [20.0, np.nan, 45.0] * 4])
def test_risks_match_simulation(limits, speed):
    rng, size = np.random.default_rng(1), 400_000
    speeds = rng.normal(0, 0.3, size) if speed is None else speed
    total = sum(
        np.fmin(np.exp(beta - speeds + rng.standard_normal(size) / alpha), limit)
        for alpha, beta, limit in zip(ALPHA, BETA, limits, strict=True)
    )
    table = timing.total_time(bank_of(limits), [0.5, 0.05, 0.01, 0.001], speed=speed)
    for risk, limit in table["seconds"].items():
        assert (total > limit).mean() == pytest.approx(risk, abs=3.5 * np.sqrt(risk * (1 - risk) / size))


@pytest.mark.parametrize("speed", [None, -1.0])
def test_nobody_needs_more_than_the_sum_of_the_limits(speed):
    bank = bank_of(15.0).subset([11, 12])
    limit = timing.time_limit(bank, 0.05, speed=speed)
    assert limit == pytest.approx(30)
    assert [timing.time_risk(bank, seconds, speed=speed) for seconds in (limit, 30)] == pytest.approx(
        [0, 0], abs=1e-6
    )


def test_loads_follow_the_limits_of_the_data_or_else_of_the_bank():
    for data, limit in (taken(), 30), (taken(time_limit=25), 25):
        load = timing.speededness(bank_of(30.0), data).persons["load"]
        np.testing.assert_allclose(load, capped_mean(limit).sum(), rtol=1e-4)


def test_forms_are_matched_on_capped_times_at_three_speeds():
    forms = timing.assemble(bank_of(30.0), forms=1, length=12)
    means = forms.summary.loc[1, ["time_mean_slow", "time_mean", "time_mean_fast"]]
    np.testing.assert_allclose(means, [capped_mean(30, speed).sum() for speed in (-0.3, 0, 0.3)], rtol=1e-4)


def test_a_reference_without_limits_sets_targets_for_a_pool_with_some():
    bank = bank_of([np.nan] * 4 + [900.0] * 4, alpha=2.0, beta=3.0)
    assert timing.assemble(bank, forms=1, reference=[1, 2, 3, 4]).deviation < 1e-4


def test_a_fit_hands_its_limits_to_the_bank_and_its_file(tmp_path):
    model, sampler = irt.Model(response=None), irt.Gibbs(chains=1, draws=10, tune=10)
    with pytest.warns(irt.errors.IrtempoWarning):
        fit = irt.calibrate(taken(time_limit={2: 25, 12: 40}), model, sampler=sampler, seed=1, progress=False)
    fit.bank().save(tmp_path / "bank.json")
    form = irt.load(tmp_path / "bank.json").subset([12, 1, 2])
    np.testing.assert_array_equal(form.items["time_limit"], [40, np.nan, 25])


def test_limits_can_be_given_in_the_tables_unit_changed_and_removed():
    bank = bank_of(0.5, time_unit="min")
    assert set(bank.time_limits) == {30}
    assert bank.content.columns.empty
    assert bank.with_time_limits({3: 10}).items["time_limit"].dropna().to_dict() == {3: 10}
    assert "time_limit" not in bank.with_time_limits(None).items
    with pytest.raises(irt.DataError, match=r"time_limit must be positive.*'12'"):
        bank_of([30] * 11 + [0])
    with pytest.raises(irt.DataError, match="'time_limit' have the names of parameters"):
        bank.with_content(bank.items["time_limit"])
