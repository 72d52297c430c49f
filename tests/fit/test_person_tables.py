import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import irtempo as irt
from irtempo.fit import persons
from irtempo.fit.draws import spaced_draws
from irtempo.fit.summary import summarise
from irtempo.persons.pooled import of_density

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

    result = of_density("x", nodes, curve.pdf(nodes)[None], 0.95)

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


def test_intervals_are_those_of_arviz():
    from arviz_stats.base import array_stats

    draws = np.random.default_rng(1).gamma(2, size=(3, 111, 5))

    result = summarise("x", draws)

    expected = array_stats.hdi(draws.reshape(-1, 5).T, 0.95)
    np.testing.assert_array_equal(np.column_stack([result["x_low"], result["x_high"]]), expected)


@pytest.mark.parametrize("time_limit", [None, 60])
@pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")
def test_a_sampler_that_thins_the_persons_loses_no_accuracy_and_no_pairing(time_limit, monkeypatch):
    model, sampler = irt.Model(response=irt.NormalOgive(guessing=0)), irt.Gibbs(chains=2, draws=1000, thin=1)
    data = model.simulate(300, 12, time_limit=time_limit, seed=1).data
    whole = irt.calibrate(data, model, sampler=sampler, seed=1, progress=False)
    monkeypatch.setattr("irtempo.samplers.gibbs.sampler.MOST_PERSON_VALUES", 1)
    monkeypatch.setattr("irtempo.samplers.gibbs.sampler.FEWEST_PERSON_DRAWS", 20)

    thinned = irt.calibrate(data, model, sampler=sampler, seed=1, progress=False)

    for name in "ability", "speed":  # the 32 draws that are left would err by .18 SDs in a mean
        columns = [name + end for end in ENDINGS]
        errors = (thinned.persons[columns] - whole.persons[columns]).div(whole.persons[f"{name}_sd"], axis=0)
        assert (np.sqrt((errors**2).mean()) < [0.08, 0.05, 0.2, 0.2]).all()
    expected = whole.idata["posterior"].dataset.isel(draw=slice(None, None, 64))
    for name in "speed", "difficulty":
        paired = [draw[name] for draw in spaced_draws(thinned, 100, persons=True)]
        np.testing.assert_array_equal(paired, np.concatenate(expected[name].to_numpy()))
