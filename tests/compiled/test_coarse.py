"""The integral over speed of intervals of time, against a dense sum."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from irtempo._compiled.latent import IntervalIntegral
from irtempo._compiled.tape.graphs import evaluate
from irtempo.samplers.nuts.flat import Evaluator, FlatModel


def on_tape(arrays, cells, weights):
    """The three rows, the gradient of their weighted sum, and a function for both by the stock form."""
    with pm.Model() as model:
        variables = [pm.Flat(f"x{k}", shape=array.shape) for k, array in enumerate(arrays)]
        found = pm.Deterministic("found", IntervalIntegral()(*variables, *cells))
        total = pm.Potential("total", (found * weights).sum())
    evaluator = Evaluator(FlatModel(model, {}, [found]).plain_recording())
    point = np.concatenate([array.ravel() for array in arrays])

    def stock():
        gradient = pt.concatenate([slope.ravel() for slope in pt.grad(total, variables)])
        return evaluate([found, gradient], dict(zip(variables, arrays, strict=True)))

    return evaluator.values(point)["found"].copy(), evaluator.logp(point)[1], stock


def dense_sum(kinds, prior, evidence, person, kind, speed):
    low, high = kinds[:2, :, None] + kinds[3, :, None] * speed
    near, far = (special.log_ndtr(np.minimum(*ends)) for ends in ((high, -low), (low, -high)))
    logs = stats.norm.logpdf(speed, (evidence / prior)[:, None], prior[:, None] ** -0.5)
    np.add.at(logs, person, (near + np.log1p(-np.exp(far - near)))[kind])
    weights = special.softmax(logs, axis=1)
    centre = weights @ speed
    precision = 1 / (weights * (speed - centre[:, None]) ** 2).sum(axis=1)
    log = special.logsumexp(logs, axis=1) + np.log(speed[1] - speed[0])
    return np.array([log, precision - prior, precision * centre - evidence])


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 2**32), st.floats(0.3, 8), st.floats(0.05, 1), st.sampled_from([1, 30, 300]))
def test_the_kernel_and_its_gradient_are_the_integral_over_speed(seed, steepness, sd, cells):
    rng, persons, count = np.random.default_rng(seed), 12, 9
    low, width = rng.normal(0, 2, count), rng.choice([0.3, 2.0, 200.0], count)
    kinds = np.array([low, low + width, low + 0.15, steepness * rng.uniform(0.5, 1, count)])
    kinds[0, 0] = -200  # as for a time of 0
    prior = sd**-2 / rng.uniform(0.1, 1, persons)
    arrays = kinds, prior, prior * rng.normal(0, sd, persons)
    person, kind = np.sort(rng.integers(0, persons, cells)), rng.integers(0, count, cells)
    speed = np.linspace(-14, 14, 1501) * sd
    expected = dense_sum(*arrays, person, kind, speed)
    precision = expected[1] + prior
    units = np.array([np.ones(persons), precision, precision * sd])
    weights = rng.normal(size=units.shape) / units

    found, gradient, _ = on_tape(arrays, (person, kind, kind), weights)

    np.testing.assert_allclose((found - expected) / units, 0, atol=1e-4)
    moves = [rng.normal(size=x.shape) * unit for x, unit in zip(arrays, (1, prior, sd * prior), strict=True)]
    above, below = (
        dense_sum(*(x + step * move for x, move in zip(arrays, moves, strict=True)), person, kind, speed)
        for step in (1e-6, -1e-6)
    )
    slope = (weights * (above - below)).sum() / 2e-6
    assert gradient @ np.concatenate([x.ravel() for x in moves]) == pytest.approx(slope, rel=1e-3, abs=2e-3)


KINDS = np.array([[-60, -1.0, 0.5], [-1, 0.5, 100], [-1.5, -0.2, 1], [2, 3, 2.5]])
CELLS = np.array([0, 0, 2, 3, 3, 3]), np.zeros(6, int), np.array([0, 1, 2, 1, 1, 2])


def test_the_stock_form_has_the_values_and_the_gradient_of_the_kernel():
    weights = np.cos(np.arange(12)).reshape(3, 4) / [[1], [30], [10]]

    *found, stock = on_tape((KINDS, np.full(4, 10.0), np.arange(4.0)), CELLS, weights)

    for one, other in zip(found, stock(), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("wild", [np.nan, np.inf, 1e200, 1e8, 0.0])
def test_wild_parameters_give_a_low_value_or_none(wild):
    weights = np.repeat([[1.0], [0], [0]], 4, axis=1)
    for arrays in (KINDS * wild, np.ones(4), np.zeros(4)), (KINDS, np.full(4, wild), np.zeros(4)):
        assert not on_tape(arrays, CELLS, weights)[0][0].sum() > 1e-6


@pytest.mark.parametrize("precision", [1e16, 1e36, 1e60])
def test_a_speed_too_sharp_for_even_nodes_has_its_own_probability_or_none(precision):
    cells = np.zeros((3, 5), int)  # five time-outs of one person, whose speed is 0.3
    arrays = KINDS[:, 2:], np.array([precision]), np.array([0.3 * precision])

    found = on_tape(arrays, cells, np.ones((3, 1)))[0][0, 0]

    expected = pytest.approx(5 * stats.norm.logsf(0.5 + 2.5 * 0.3), abs=1e-4)
    assert found == expected or (np.isnan(found) and precision > 1e20)
