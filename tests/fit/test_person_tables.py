import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import irtempo as irt
from irtempo.fit import persons
from irtempo.fit.densities import summarise_density

ENDINGS = ("", "_sd", "_low", "_high")
FINE = np.linspace(-7, 7, 14_001)


def described(density):
    """Mean, SD and 95% HPD interval by brute force: the densest nodes of a very fine grid."""
    density = density / density.sum()
    order, mean = np.argsort(-density), density @ FINE
    inside = FINE[order[np.cumsum(density[order]) <= 0.95]]
    return mean, np.sqrt(density @ (FINE - mean) ** 2), inside.min(), inside.max()


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(-2, 2), st.floats(0.22, 0.8), st.floats(8, 200))
def test_a_coarse_grid_gives_the_moments_and_shortest_interval_of_a_skewed_curve(centre, sd, shape):
    curve, nodes = stats.loggamma(shape), np.linspace(-8, 8, 96)
    curve = stats.loggamma(shape, loc=centre - curve.mean() * sd / curve.std(), scale=sd / curve.std())
    below = optimize.minimize_scalar(lambda p: curve.ppf(p + 0.95) - curve.ppf(p), bounds=(0, 0.05)).x

    result = summarise_density("x", nodes, curve.pdf(nodes)[None])

    expected = [centre, sd, *curve.ppf([below, below + 0.95])]
    np.testing.assert_allclose([result[f"x{end}"][0] for end in ENDINGS], expected, atol=0.02 * sd)


@pytest.mark.parametrize(("items", "steepness"), [(4, 3.0), (30, 1.0), (200, 2.0)])
def test_scores_match_a_very_fine_grid(items, steepness, monkeypatch):
    monkeypatch.setattr(persons, "BLOCK", 7)
    model, rng = irt.Model(response=irt.NormalOgive(), time=None), np.random.default_rng(1)
    a, b = steepness * rng.uniform(0.7, 1.3, items), rng.normal(size=items)
    draws = [
        {"discrimination": a, "difficulty": b + shift, "guessing": np.full(items, 0.1)} for shift in (0, 0.1)
    ]
    chance = 0.1 + 0.9 * stats.norm.cdf(a * (np.linspace(-2.5, 2.5, 12)[:, None] - b))
    right = (rng.random(chance.shape) < chance).astype(int)

    table = persons.scores(model.given(irt.ResponseData.from_wide(right), None), draws)

    mixture = 0
    for draw in draws:
        z = a[:, None] * (FINE - draw["difficulty"][:, None])
        logs = right @ np.log(0.1 + 0.9 * stats.norm.cdf(z)) + (1 - right) @ stats.norm.logsf(z) - FINE**2 / 2
        density = np.exp(logs - logs.max(axis=1, keepdims=True))
        mixture += density / density.sum(axis=1, keepdims=True)
    expected = np.array([described(row) for row in mixture])
    errors = np.abs(table[[f"score{end}" for end in ENDINGS]].to_numpy() - expected) / expected[:, [1]]
    assert errors[:, :2].max() < 0.002
    assert errors[:, 2:].max() < 0.04
