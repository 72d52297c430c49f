"""The posterior of persons, against sums on a fine grid."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import irtempo as irt
from irtempo.data import Times
from irtempo.model import Cohort, against_grid
from irtempo.model.cells import Cells
from irtempo.model.item_table import items_from_columns
from irtempo.persons import Grid, Points, posterior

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
    for person, item, seconds, censored in zip(*data.times, strict=True):
        centre, sd = items["time_intensity"][item] - speed, 1 / items["time_discrimination"][item]
        formula = stats.lognorm.logsf if censored else stats.lognorm.logpdf
        of_times[person] += formula(seconds, sd, 0, np.exp(centre))
    return prior + of_answers[:, :, None] + of_times[:, None, :]


def simulated(kind):
    model = {
        "polytomous": irt.Model(response=irt.Graded()),
        "responses alone": irt.Model(time=None),
        "times alone": irt.Model(response=None),
    }.get(kind, irt.Model())
    options = {
        "sparse": {"design": 3},
        "censored": {"time_limit": 70},
        "polytomous": {"categories": [2, 3, 4] * 3},
    }.get(kind, {})
    data, truth = model.simulate(40, 9, seed=1, **options)
    if kind == "repeated":
        again = model.simulate(truth.persons, truth.items, design=4, seed=2).data
        data = irt.ResponseData.from_long(pd.concat([data.to_frame(), again.to_frame()]), repeated=True)
    if kind == "sparse":
        lost = np.random.default_rng(1).random((2, len(data.item))) < 0.4
        response, time = np.where(lost, np.nan, [data.response, data.time])
        data = irt.ResponseData.from_cells(data.persons, data.items, data.person, data.item, response, time)
    return model, data, items_from_columns(truth.items.loc[data.items], model.item_names)


def marginals(model, data, items):
    """For ability and speed: the name, the nodes, and each person's masses on them."""
    masses, (ability, speed, _) = (
        special.softmax(brute_force(model, data, items), axis=(1, 2)),
        population(COHORT),
    )
    return ("ability", ability[:, 0], masses.sum(2)), ("speed", speed, masses.sum(1))


@pytest.mark.parametrize("grid", [None, Grid.standard(8.0, 128)], ids=["numpy", "compiled"])
@pytest.mark.parametrize(
    "kind", ["complete", "censored", "sparse", "repeated", "polytomous", "responses alone", "times alone"]
)
def test_the_evidence_and_the_moments_are_the_double_integrals(kind, grid):
    model, data, items = simulated(kind)
    expected = special.logsumexp(brute_force(model, data, items), axis=(1, 2))

    for rows in (np.arange(40), np.arange(7, 20)):
        known = posterior(model, items, COHORT, Cells.of(data).take(rows), grid=grid)
        np.testing.assert_allclose(known.log_evidence, expected[rows], atol=1e-6)
        for name, nodes, masses in marginals(model, data, items)[model.response is None :]:
            mean = masses[rows] @ nodes
            sd = np.sqrt(masses[rows] @ nodes**2 - mean**2)
            np.testing.assert_allclose(getattr(known, name), [mean, sd], atol=1e-5)


def test_only_those_who_timed_out_cost_a_quadrature():
    model, data, items = simulated("censored")
    late = np.isin(np.arange(40), data.times.person[data.times.censored])

    speed = posterior(model, items, COHORT, Cells.of(data)).given_times

    assert 5 < late.sum() < 35
    np.testing.assert_array_equal(np.count_nonzero(speed.weights, axis=1) > 1, late)


def test_intervals_hold_their_probability():
    model, data, items = simulated("censored")

    columns = posterior(model, items, COHORT, Cells.of(data)).intervals(0.9)

    for name, nodes, masses in marginals(model, data, items):
        cdfs, ends = (
            masses.cumsum(axis=1) - masses / 2,
            np.c_[columns[f"{name}_low"], columns[f"{name}_high"]],
        )
        held = [np.ptp(np.interp(own, nodes, cdf)) for own, cdf in zip(ends, cdfs, strict=True)]
        np.testing.assert_allclose(held, 0.9, atol=0.01)


def test_cell_by_cell_the_posterior_comes_to_the_same():
    model, data, items = simulated("censored")
    grid, last = (
        Grid.around(COHORT.ability_mean, COHORT.ability_sd, 6, 16),
        data.subset(items=data.items[-1:]),
    )
    before = Cells.of(data.subset(cells=(data.item < 8) | np.isnan(data.response)))
    running = posterior(model, items, COHORT, before).running(grid)
    running.keep(rows := last.answers.person)

    table = np.moveaxis(model.response.probabilities(against_grid(items), grid.nodes), 0, 1).copy()
    item = np.full(len(rows), 8)
    running.record_answers(table, item, last.answers.category.astype(np.int64))
    running.record_times(Times(np.arange(len(rows)), item, last.time[rows], item < 0))

    whole = posterior(model, items, COHORT, Cells.of(data).take(rows))
    np.testing.assert_allclose(running.joint(), [whole.ability, whole.speed], atol=1e-4)


def test_draws_of_several_abilities_have_the_posterior_moments():
    model = irt.Model(response=irt.Multidimensional({"a": ["I1", "I2", "I3"], "b": ["I4", "I5", "I6"]}))
    data, truth = model.simulate(3, 6, ability_speed_correlation=0.6, time_limit=40, seed=1)
    items, cells = items_from_columns(truth.items, model.item_names), Cells.of(data)
    known, many = posterior(model, items, truth.cohort, cells), cells.take(np.tile(np.arange(3), 600))

    drawn = posterior(model, items, truth.cohort, many, points=Points.even(2, 256)).draws(
        np.random.default_rng(1)
    )

    for name, (mean, sd) in {"ability": known.ability, "speed": known.speed}.items():
        z = (drawn[name].reshape(600, *mean.T.shape) - mean.T) / sd.T
        np.testing.assert_allclose([z.mean(axis=0), z.std(axis=0) - 1], 0, atol=0.14)


@pytest.mark.parametrize("kind", ["complete", "censored"])
def test_person_draws_follow_the_posterior(kind):
    model, data, items = simulated(kind)
    known, rng = (
        posterior(model, items, COHORT, Cells.of(data), grid=Grid.standard()),
        np.random.default_rng(1),
    )

    draws = [known.draws(rng) for _ in range(500)]

    for name, nodes, masses in marginals(model, data, items):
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
