"""Censored lognormal times, under which speeds are integrated out all the same."""

import numpy as np
import pytest
from scipy import stats

import irtempo as irt
from irtempo._compiled.tape.graphs import evaluate

MODEL = irt.Model(response=irt.NormalOgive(guessing=0))


def is_sampled(data):
    return "speed" in MODEL.to_pymc(data, marginal=True).named_vars


def test_the_likelihood_is_the_double_integral():
    data, truth = MODEL.simulate(30, 25, time_limit=90, ability_speed_correlation=0.6, seed=1)
    items, form = truth.items, MODEL.to_pymc(data, marginal=True)
    given = {form[name]: items[name].to_numpy() for name in items}
    given |= {form["population_speed_sd"]: np.array(0.25), form["ability_speed_correlation"]: np.array(0.6)}
    assert 0.05 < data.times.censored.mean() < 0.15
    assert not is_sampled(data)

    z = np.linspace(-7, 7, 141)
    prior = stats.multivariate_normal(cov=[[1, 0.6], [0.6, 1]]).pdf(np.dstack(np.meshgrid(z, z))) * 0.01
    right = stats.norm.cdf(items.discrimination.to_numpy() * (z[:, None] - items.difficulty.to_numpy()))
    times = stats.lognorm(
        1 / items.time_discrimination, 0, np.exp(items.time_intensity.to_numpy() - 0.25 * z[:, None])
    )
    expected = 0.0
    for answers, seconds in zip(data.wide_responses().to_numpy(), data.wide_times().to_numpy(), strict=True):
        of_answers = np.where(np.isnan(answers), 1, np.where(answers == 1, right, 1 - right)).prod(axis=1)
        of_times = np.where(seconds >= 90, times.sf(seconds), times.pdf(seconds)).prod(axis=1)
        expected += np.log(of_answers @ prior @ of_times)

    assert sum(evaluate(form.potentials, given)) == pytest.approx(expected, abs=0.002)


@pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")
def test_a_fit_recovers_the_times_and_the_persons_who_timed_out():
    data, truth = MODEL.simulate(2100, 12, time_limit=110, seed=2)
    assert not is_sampled(data)
    fit = irt.calibrate(data, MODEL, sampler=irt.NUTS(chains=1, draws=200), seed=1, progress=False)

    for name in ("time_intensity", "time_discrimination"):
        assert ((fit.items[name] - truth.items[name]) / fit.items[f"{name}_sd"]).abs().max() < 3.5
    late = np.unique(data.times.person[data.times.censored])
    errors = ((fit.persons.speed - truth.persons.speed) / fit.persons.speed_sd).iloc[late]
    assert (errors.mean(), errors.std()) == pytest.approx((0, 1), abs=0.15)
