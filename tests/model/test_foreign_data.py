"""Plug-ins on data that another model made. benchmarks/foreign_data.py tries every one."""

import pytest

import irtempo as irt

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")

BRIEFLY = irt.NUTS(chains=2, draws=20, tune=20, cores=1, target_accept=0.8)


def test_weak_times_do_not_draw_the_correlation_to_one(examples):
    fit = irt.calibrate(
        irt.read("data/class.csv"), irt.Model(time=irt.Exponential()), sampler=BRIEFLY, seed=1
    )
    assert fit.correlations.correlation_sd["ability, speed"] > 0.05


@pytest.mark.parametrize("time", [irt.Exponential(), irt.ShiftedWeibull()])
def test_a_time_that_outweighs_all_others_is_named(time):
    data = irt.Model(time=irt.LogStudent(df=2)).simulate(60, 10, seed=2).data
    person = data.wide_times().max(axis=1).idxmax()
    with pytest.raises(irt.DataError, match=f"so heavy a tail: person '{person}'.*max_time="):
        irt.calibrate(data, irt.Model(time=time))
