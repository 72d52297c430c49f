"""The closed forms and the kernels that integrate persons out, against sums on a fine grid."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import irtempo as irt
from irtempo.model import Cohort
from irtempo.model.item_table import items_from_columns
from irtempo.persons.integrated.ability import AbilityGrid
from irtempo.persons.integrated.likelihood import IntegratedLikelihood

COHORT = Cohort(ability_mean=0.3, ability_sd=1.2, speed_mean=-0.1, speed_sd=0.3, correlation=0.5)
STANDARD = np.linspace(-8, 8, 161)


def population(cohort):
    """A column of abilities, a row of speeds, and the log mass of each pair."""
    r, pairs = cohort.correlation, np.stack(np.meshgrid(STANDARD, STANDARD, indexing="ij"), axis=-1)
    log_mass = stats.multivariate_normal(cov=[[1, r], [r, 1]]).logpdf(pairs) + 2 * np.log(0.1)
    ability = cohort.ability_mean + cohort.ability_sd * STANDARD
    return ability[:, None], cohort.speed_mean + cohort.speed_sd * STANDARD, log_mass


def moments(values, log_mass):
    weights = special.softmax(log_mass)
    mean = (weights * values).sum()
    return mean, (weights * (values - mean) ** 2).sum()


def brute_force(model, data, items):
    """Each person's log mass on the grid: the population's, plus the log density of their data."""
    ability, speed, prior = population(COHORT)
    of_answers, of_times = np.zeros((2, len(data.persons), len(STANDARD)))
    for person, item, category in zip(*data.answers, strict=True):
        a = items["discrimination"][item]
        if isinstance(model.response, irt.Graded):
            steps = np.nan_to_num(items["threshold"][item], nan=np.inf)
            at_least = special.expit(a * (ability - np.r_[-np.inf, steps, np.inf]))
            p = at_least[:, category] - at_least[:, category + 1]
        else:
            c = items["guessing"][item]
            wrong = (1 - c) * special.ndtr(-a * (ability[:, 0] - items["difficulty"][item]))
            p = 1 - wrong if category else wrong
        of_answers[person] += np.log(np.maximum(p, 1e-300))
    for person, item, seconds, _ in zip(*data.times, strict=True):
        centre = items["time_intensity"][item] - speed
        of_times[person] += stats.lognorm.logpdf(
            seconds, 1 / items["time_discrimination"][item], 0, np.exp(centre)
        )
    return prior + of_answers[:, :, None] + of_times[:, None, :]


def simulated(kind):
    model = {
        "polytomous": irt.Model(response=irt.Graded()),
        "responses alone": irt.Model(time=None),
        "times alone": irt.Model(response=None),
    }.get(kind, irt.Model())
    options = {"sparse": {"design": 3}, "polytomous": {"categories": [2, 3, 4] * 3}}.get(kind, {})
    data, truth = model.simulate(40, 9, seed=1, **options)
    if kind == "repeated":
        again = model.simulate(truth.persons, truth.items, design=4, seed=2).data
        data = irt.ResponseData.from_long(pd.concat([data.to_frame(), again.to_frame()]), repeated=True)
    if kind == "sparse":
        lost = np.random.default_rng(1).random((2, len(data.item))) < 0.4
        response, time = np.where(lost, np.nan, [data.response, data.time])
        data = irt.ResponseData.from_cells(data.persons, data.items, data.person, data.item, response, time)
    return model, data, items_from_columns(truth.items.loc[data.items], model.item_names)


@pytest.mark.parametrize(
    "kind", ["complete", "sparse", "repeated", "polytomous", "responses alone", "times alone"]
)
def test_the_likelihood_is_the_double_integral(kind):
    model, data, items = simulated(kind)
    expected = special.logsumexp(brute_force(model, data, items), axis=(1, 2))

    for persons in (slice(None), slice(7, 20)):
        likelihood = IntegratedLikelihood.of(model.given(data), AbilityGrid(8.0, 128), persons)
        assert likelihood.total(items, COHORT, None) == pytest.approx(expected[persons].sum(), abs=1e-6)


def test_person_draws_follow_the_posterior():
    model, data, items = simulated("complete")
    likelihood, rng = IntegratedLikelihood.of(model.given(data), AbilityGrid()), np.random.default_rng(1)
    posterior = special.softmax(brute_force(model, data, items), axis=(1, 2))

    draws = [likelihood.draw(items, COHORT, None, rng) for _ in range(500)]

    ability, speed, _ = population(COHORT)
    for name, nodes, masses in (
        ("ability", ability[:, 0], posterior.sum(2)),
        ("speed", speed, posterior.sum(1)),
    ):
        cdfs, drawn = masses.cumsum(axis=1) - masses / 2, np.transpose([draw[name] for draw in draws])
        ranks = [np.interp(own, nodes, cdf) for own, cdf in zip(drawn, cdfs, strict=True)]
        assert stats.kstest(np.ravel(ranks), "uniform").pvalue > 0.001
        assert len(np.unique(drawn)) == drawn.size


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(-0.9, 0.9), st.floats(0.1, 0.4), st.floats(0, 60), st.floats(-0.3, 0.3))
def test_the_cohorts_closed_forms_are_the_integrals(correlation, speed_sd, precision, estimate):
    cohort, evidence = replace(COHORT, correlation=correlation, speed_sd=speed_sd), precision * estimate
    ability, speed, prior = population(cohort)
    joint = prior + evidence * speed - precision * speed**2 / 2

    for closed, numerical in [
        (cohort.log_speed_integral(precision, evidence), special.logsumexp(joint)),
        (cohort.ability_given_times(precision, evidence), moments(ability, joint)),
        (cohort.ability_given_speed(speed[90]), moments(ability[:, 0], prior[:, 90])),
        (cohort.speed_given_ability(ability[90, 0], precision, evidence), moments(speed, joint[90])),
    ]:
        np.testing.assert_allclose(closed, numerical, atol=1e-5)
