import numpy as np
import pytest
from scipy import optimize, stats

import irtempo as irt
from irtempo.fit.curves import representative
from irtempo.model import Cohort

ABILITY = stats.norm.ppf(np.linspace(0.005, 0.995, 100))


def curve(items):
    a, b, c = (np.asarray(items[name])[..., None] for name in ("discrimination", "difficulty", "guessing"))
    return c + (1 - c) * stats.norm.cdf(a * (ABILITY - b))


def summaries(response, draws):
    medians = {name: np.median(values, axis=0) for name, values in draws.items()}
    return medians, representative(response, draws, medians, Cohort())


@pytest.fixture
def draws():
    """The first item is either weak and seldom guessed, or hard and mostly guessed. The second is known."""
    rng = np.random.default_rng(1)
    modes = np.where(rng.random((600, 1)) < 0.55, [0.15, 2.0, 0.1], [1.5, 2.2, 0.42])
    values = np.stack([modes * rng.normal(1, 0.1, modes.shape), np.tile([0.9, 0.3, 0.2], (600, 1))], axis=2)
    return dict(zip(("discrimination", "difficulty", "guessing"), values.swapaxes(0, 1), strict=True))


def test_an_item_with_two_modes_gets_the_curve_nearest_to_its_posterior_mean_curve(draws):
    first = {name: values[:, 0] for name, values in draws.items()}
    target = curve(first).mean(axis=0)

    def error(values):
        return np.sqrt(np.mean((curve(dict(zip(draws, values, strict=True))) - target) ** 2))

    medians, result = ([items[name][0] for name in draws] for items in summaries(irt.NormalOgive(), draws))

    bounds = [np.quantile(values, [0.025, 0.975]) for values in first.values()]
    assert error(result) == pytest.approx(optimize.differential_evolution(error, bounds, rng=1).fun, rel=0.05)
    assert error(result) < error(medians) / 2


def test_known_and_shared_parameters_stay_as_they_are(draws):
    medians, result = summaries(irt.NormalOgive(parameters=1, guessing=0.2), draws)

    assert [result[name][1] for name in draws] == [0.9, 0.3, 0.2]
    np.testing.assert_array_equal(result["discrimination"], medians["discrimination"])
