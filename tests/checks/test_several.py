"""Checks of a model with several abilities, against brute force on a grid."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import irtempo as irt
from irtempo import checks
from irtempo.bank import Cells
from irtempo.persons import Points, posterior

RESPONSE = irt.Multidimensional(
    {"verbal": [f"I{k:02}" for k in range(1, 12)], "maths": [f"I{k}" for k in range(10, 21)]}
)


def simulated(persons):
    population = {"ability_correlation": 0.5, "ability_speed_correlation": 0.5, "population_speed_sd": 0.3}
    data, truth = irt.Model(response=RESPONSE).simulate(persons, 20, seed=1, **population)
    return irt.ItemBank.from_frame(truth.items, response=RESPONSE, **population), data


def test_likelihoods_and_expected_answers_are_the_integrals():
    bank, data = simulated(3)
    axis, step = np.linspace(-5, 5, 51, retstep=True)
    grid, items = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2), bank.parameters
    right = special.ndtr(items["discrimination"] * (grid @ items["direction"].T - items["difficulty"]))
    prior = stats.multivariate_normal(cov=[[1, 0.5], [0.5, 1]]).pdf(grid) * step**2
    # The regression of speed on the two abilities has slopes .1 and leaves a variance of .06.
    noise = stats.multivariate_normal(cov=np.diag(items["time_discrimination"] ** -2.0) + 0.06)
    likelihoods, expected = [], []
    for answers, logs in zip(
        data.wide_responses().to_numpy(), np.log(data.wide_times().to_numpy()), strict=True
    ):
        chances = np.where(answers == 1, right, 1 - right)
        times = noise.pdf(logs - items["time_intensity"] + 0.1 * grid.sum(axis=1, keepdims=True))
        likelihoods.append(np.log(prior @ (chances.prod(axis=1) * times)) - logs.sum())
        for item in range(20):
            expected.append(
                np.average(right[:, item], weights=prior * np.delete(chances, item, 1).prod(axis=1))
            )

    known = posterior(bank, items, bank.cohort, Cells.of(data), points=Points.even(2, 256))

    np.testing.assert_allclose(known.log_evidence, likelihoods, atol=0.02)
    np.testing.assert_allclose(checks.residuals(bank, data)["expected_response"], expected, atol=0.01)


def test_a_backward_key_is_found_and_persons_raise_few_alarms():
    bank, data = simulated(400)
    backward = replace(data, response=np.where(data.item == 2, 1 - data.response, data.response))

    results = checks.run_all(bank, data, suspected=data.items[::3])

    assert checks.response_item_fit(bank, backward).flags.index[0] == "I03"
    assert set(results.summary["verdict"].drop(["posterior_predictive", "ability_distribution"])) == {"ok"}
    assert results.summary["verdict"]["ability_distribution"] == "not checked"  # it is for one ability
    assert results["response_person_fit"].table["lz_star"].std() == pytest.approx(1, abs=0.15)
    assert "only the times" in results["preknowledge"].sentence
