"""An item with two modes, whose posterior given everything else is known by brute-force quadrature."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import signal, special, stats

import irtempo as irt
from irtempo.model import Problem
from irtempo.samplers.gibbs.accelerated import layout
from irtempo.samplers.gibbs.accelerated.chain import Chain
from irtempo.samplers.gibbs.accelerated.state import CORRELATION, C

GROUPS, SIZE = np.linspace(-3, 3, 13), 3000
PRIORS = {"log": ([-1.0, 0.0], [0.8, 1.2]), "paper": ([0.5, 0.0], [1.0, 1.6])}
LEVEL = -1.0


def planted():
    """Answers that rise gently in the middle, and steeply at the very top: neither curve fits."""
    count = np.round(SIZE * special.softmax(-(GROUPS**2) / 2)).astype(int)
    chance = np.interp(GROUPS, [-1, 0.5, 1.5, 2, 2.5], [0.44, 0.53, 0.45, 0.45, 0.9])
    return count, np.round(count * chance).astype(int)


def quadrature(coordinates):
    """The chance of the mostly guessed mode and the means of ln a and logit c; ln a's masses."""
    (count, right), (mean, sd) = planted(), PRIORS[coordinates]
    log_a, z, logit = np.ix_(
        np.linspace(-7, 2.8, 70), np.linspace(-0.5, 3.5, 160), np.linspace(-3.5, 0.3, 100)
    )
    a, c = np.exp(log_a), special.expit(logit)
    b = z * np.hypot(1, a) / a  # so that one grid suits flat and steep curves
    first, second, jacobian = (log_a, b, 0) if coordinates == "log" else (a, a * b, 2 * log_a)
    total = stats.norm.logpdf(first, mean[0], sd[0]) + stats.norm.logpdf(second, mean[1], sd[1])
    total = total + jacobian + np.log(np.hypot(1, a) / a)
    total = total + stats.norm.logpdf(logit, LEVEL, 0.5)
    for theta, n, x in zip(GROUPS, count, right, strict=True):
        wrong = np.maximum((1 - c) * special.ndtr(a * (b - theta)), 1e-300)
        total += x * np.log1p(-wrong) + (n - x) * np.log(wrong)
    mass = special.softmax(total)
    return [(mass * values).sum() for values in (c > 0.42, log_a, logit)], mass.sum(axis=(1, 2))


def draws(coordinates, jumping, sweeps):
    """The same three quantities in a chain whose abilities and item domain are held still."""
    (count, right), (mean, sd) = planted(), PRIORS[coordinates]
    answers = np.concatenate([np.arange(n) < x for n, x in zip(count, right, strict=True)])
    model = irt.Model(time=None, item_domain=irt.ItemDomain(coordinates=coordinates))
    problem = Problem(model, irt.ResponseData.from_wide(1 * answers[:, None]), {})
    data, priors = layout.arrange_data(problem), layout.arrange_priors(problem)
    chain = Chain.start(problem, data, priors, np.random.SeedSequence(1), accelerate=True, thin=1)
    state, chain.tuning = chain.state, chain.tuning._replace(climbing=False, width=0 * chain.tuning.width)
    state.persons[:], state.cohort[CORRELATION] = np.repeat(GROUPS, count), 1 - 1e-9  # speed pins ability
    items = np.empty((sweeps, 5))
    for done in range(-50, sweeps):
        state.mean[:3], state.precision[:2, :2] = [*mean, LEVEL], np.diag(np.power(sd, -2))
        chain.survey() if jumping and done == -25 else chain.sweep(1)
        items[done] = state.items[0]
    values = layout.from_columns(items, priors)
    return np.array([values["guessing"] > 0.42, np.log(values["discrimination"]), items[:, C]])


def test_the_item_has_two_modes_between_which_steps_alone_do_not_cross():
    _, log_a = quadrature("log")

    assert len(signal.find_peaks(np.log(log_a + 1e-300), prominence=2)[0]) == 2
    assert np.abs(np.diff(draws("log", jumping=False, sweeps=300)[0])).sum() < 3


@pytest.mark.parametrize("coordinates", PRIORS)
def test_jumps_give_each_mode_its_mass(coordinates):
    expected, _ = quadrature(coordinates)
    sample = draws(coordinates, jumping=True, sweeps=1000)
    error = array_stats.mcse(sample[:, None])

    assert 0.15 < expected[0] < 0.85
    assert error[0] < 0.03
    np.testing.assert_array_less(np.abs(sample.mean(axis=1) - expected), 3.5 * error)
