"""Scoring and time limits for every plug-in, against brute force on the plug-in's own formulas."""

import inspect

import numpy as np
import pytest
from scipy import special

import irtempo as irt
from irtempo.bank import Cells, speed_posterior
from irtempo.model import Part, ResponseModel, TimeModel, against_grid, take


def plugins(base):
    kinds = [k for k in Part.registry.values() if issubclass(k, base) and k.__module__.startswith("irtempo.")]
    return [k() for k in kinds if not inspect.isabstract(k) and k.__name__ != "Multidimensional"]


def simulated(model, persons, items, **options):
    data, truth = model.simulate(persons, items, seed=1, **options)
    population = {"population_speed_sd": truth.cohort.speed_sd, "ability_speed_correlation": 0.3}
    bank = irt.ItemBank.from_frame(
        truth.items, response=model.response, time=model.time, lowest_code=0, **population
    )
    return bank, data


def name(plugin):
    return type(plugin).__name__


@pytest.mark.parametrize("time", [*plugins(TimeModel), irt.Lognormal(loadings=True)], ids=name)
@pytest.mark.parametrize(("items", "time_limit"), [(1, None), (12, None), (12, 35.0)])
def test_the_posterior_of_speed(time, items, time_limit):
    bank, data = simulated(irt.Model(response=None, time=time), 4, items, time_limit=time_limit)
    z, step = np.linspace(-8, 8, 8001, retstep=True)
    speed, grid, expected = bank.cohort.speed_sd * z, against_grid(bank.parameters), []
    for seconds in data.wide_times().to_numpy()[..., None]:
        with np.errstate(all="ignore"):
            terms = np.where(
                seconds == time_limit,
                time.log_survival(grid, speed, seconds),
                time.log_density(grid, speed, seconds),
            )
        joint = np.fmax(terms.sum(axis=0), -np.inf) - z**2 / 2 + np.log(step / np.sqrt(2 * np.pi))
        weights = special.softmax(joint)
        mean = weights @ speed
        expected.append([mean, np.sqrt(weights @ (speed - mean) ** 2), special.logsumexp(joint)])

    evidence = speed_posterior(time, bank.parameters, bank.cohort, Cells.of(data)).log_evidence

    np.testing.assert_allclose(
        bank.score(data)[["speed", "speed_sd"]].assign(e=evidence), expected, atol=1e-4
    )


@pytest.mark.parametrize("response", plugins(ResponseModel), ids=name)
def test_estimates_of_ability(response):
    bank, data = simulated(irt.Model(response=response, time=None), 4, 10)
    ability, step = np.linspace(-7, 7, 7001, retstep=True)
    p = response.probabilities(against_grid(bank.parameters), ability) + 1e-300
    slope = np.gradient(p, step, axis=2)
    warm = (slope * np.gradient(slope, step, axis=2) / p).sum((0, 1)) / (2 * (slope**2 / p).sum((0, 1)))
    ml = np.log(p)[data.wide_responses().to_numpy(int), np.arange(10)].sum(axis=1)
    heights = {"ml": ml, "map": ml - ability**2 / 2, "wle": ml + step * (np.cumsum(warm) - warm / 2)}
    np.testing.assert_allclose(
        bank.score(data)["ability"], special.softmax(heights["map"], 1) @ ability, atol=1e-6
    )
    for method, height in heights.items():
        expected = ability[np.where(np.abs(ability) <= 4 + step / 2, height, -np.inf).argmax(axis=1)]
        np.testing.assert_allclose(
            bank.score(data, method=method, bounds=(-4, 4))["ability"], expected, atol=step
        )


@pytest.mark.parametrize("time", plugins(TimeModel), ids=name)
def test_time_limits(time):
    bank, rng, size = (
        simulated(irt.Model(response=None, time=time), 1, 4)[0],
        np.random.default_rng(1),
        60_000,
    )
    speed = bank.cohort.draw(rng, size)[1]
    total = sum(time.quantile(take(bank.parameters, [k]), speed, rng.random(size)) for k in range(4))
    for risk, limit in irt.timing.total_time(bank, [0.5, 0.05, 0.01, 0.001])["seconds"].items():
        assert (total > limit).mean() == pytest.approx(risk, abs=3.5 * np.sqrt(risk * (1 - risk) / size))


@pytest.mark.parametrize("plugin", plugins(ResponseModel) + plugins(TimeModel), ids=name)
def test_the_file_reads_back(plugin, tmp_path):
    bank = simulated(irt.Model(**{"time" if isinstance(plugin, TimeModel) else "response": plugin}), 1, 3)[0]
    bank.save(tmp_path / "bank.json")
    loaded = irt.ItemBank.load(tmp_path / "bank.json")
    assert loaded.plugins == bank.plugins
    assert loaded.items.equals(bank.items)
