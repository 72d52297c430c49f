"""Plug-ins on data that another model made. benchmarks/foreign_data.py tries every one."""

import numpy as np
import pytest

import irtempo as irt

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")

BRIEFLY = irt.NUTS(chains=2, draws=20, tune=20, cores=1, target_accept=0.8)


def with_pause(seconds):
    data = irt.Model().simulate(60, 10, seed=2).data
    times = data.wide_times().copy()
    times.iloc[3, 3] = seconds
    return irt.ResponseData.from_wide(data.wide_responses(), times)


def test_weak_times_do_not_draw_the_correlation_to_one(examples):
    fit = irt.calibrate(
        irt.read("data/class.csv"), irt.Model(time=irt.Exponential()), sampler=BRIEFLY, seed=1
    )
    assert fit.correlations.correlation_sd["ability, speed"] > 0.05


def test_a_model_with_a_floor_starts_where_the_times_are_possible():
    fit = irt.calibrate(with_pause(86_400), irt.Model(time=irt.ShiftedWeibull()), sampler=BRIEFLY, seed=1)
    assert np.isfinite(fit.items.time_shift).all()


@pytest.mark.parametrize("time", [irt.Exponential(), irt.ShiftedWeibull()])
def test_a_time_that_outweighs_all_others_is_named(time):
    data = irt.Model(time=irt.LogStudent(df=2)).simulate(60, 10, seed=2).data
    person = data.wide_times().max(axis=1).idxmax()
    with pytest.raises(irt.DataError, match=f"so heavy a tail: person '{person}'.*max_time="):
        irt.calibrate(data, irt.Model(time=time))
