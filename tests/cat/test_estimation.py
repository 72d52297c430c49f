from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import irtempo as irt
from irtempo import cat
from irtempo.model import Cohort

COLUMNS = ["ability", "ability_sd", "speed", "speed_sd"]


def test_the_time_updated_prior_matches_integration_over_ability_and_speed(small_bank):
    answers = {"Q1": (1, 9.0), "Q4": (0, 40.0), "Q6": (1, 31.0)}
    session = cat.Session(small_bank, cat.MI(), length=5, estimator="eap_times")
    ability, speed = np.meshgrid(np.linspace(-7, 7, 281), np.linspace(-3, 3, 241))
    weight = np.exp(-(ability**2 - 2 * ability * speed + 4 * speed**2) / 1.5)
    for item, (response, time) in answers.items():
        session.record(item, response, time)
        a, b, c, alpha, beta = small_bank.items.loc[item]
        right = c + (1 - c) * special.expit(a * (ability - b))
        weight *= (right if response else 1 - right) * np.exp(
            -((alpha * (np.log(time) - beta + speed)) ** 2) / 2
        )

    for name, values in {"ability": ability, "speed": speed}.items():
        mean = np.average(values, weights=weight)
        assert getattr(session, name) == pytest.approx(mean, abs=1e-6)
        assert getattr(session, f"{name}_sd") ** 2 == pytest.approx(
            np.average((values - mean) ** 2, weights=weight), abs=1e-6
        )


def test_ml_is_the_maximum_of_the_likelihood_with_the_eap_standing_in_at_a_bound(bank):
    result = cat.simulate(bank, cat.Random(), 80, length=6, estimator="ml", seed=2)
    eap, grid, stand_ins = bank.score(result.data), np.linspace(-4, 4, 161), 0
    for person, answers in result.answers.groupby("person"):
        a, b, c, alpha, beta = bank.items.loc[answers["item"]].iloc[:, :5].to_numpy().T
        row, right = result.persons.loc[person], answers["response"].to_numpy() == 1

        def cost(ability, a=a, b=b, c=c, right=right):
            p = c + (1 - c) * special.expit(a * (ability - b))
            return -np.log(np.where(right, p, 1 - p)).sum(axis=-1)

        start = grid[cost(grid[:, None]).argmin()]
        best = optimize.minimize_scalar(cost, bounds=(start - 0.05, start + 0.05), options={"xatol": 1e-7}).x
        if abs(best) >= 4:
            stand_ins += 1
            assert row["ability"] == pytest.approx(eap.loc[person, "ability"], abs=1e-5)
        else:
            p = c + (1 - c) * special.expit(a * (best - b))
            information = (a**2 * (1 - p) / p * ((p - c) / (1 - c)) ** 2).sum()
            assert (row["ability"], row["ability_sd"]) == pytest.approx((best, information**-0.5), abs=1e-4)
        assert row["speed"] == pytest.approx(np.average(beta - np.log(answers["time"]), weights=alpha**2))
    assert 0 < stand_ins < 40


def test_a_likelihood_that_rounds_to_a_plateau_has_no_maximum():
    items = pd.DataFrame({"discrimination": 3.0, "difficulty": [-2.0, -1.0, -1.5]})
    bank = irt.ItemBank.from_frame(items, response=irt.NormalOgive())
    ml, eap = (
        cat.Session.resume(bank, cat.MI(), [1, 2], [1, 1], seed=1, length=3, estimator=e)
        for e in ("ml", "eap")
    )
    assert ml.ability == eap.ability


@pytest.mark.parametrize("estimator", ["eap", "eap_times"])
def test_a_timed_out_answer_counts_as_censored(small_bank, estimator):
    cells = {"item": ["Q1", "Q2", "Q3"], "resp": [1, 0, 1], "rt": [25.0, 30.0, 14.0]}
    data = irt.ResponseData.from_long(pd.DataFrame({"id": "Ann"} | cells), time_limit=30)
    late = [False, True, False]
    session = cat.Session.resume(
        small_bank, cat.MI(), *cells.values(), late, seed=1, length=4, estimator=estimator
    )
    scores = small_bank.score(data, use_times=estimator == "eap_times")
    np.testing.assert_allclose(session.history[COLUMNS].iloc[-1], scores[COLUMNS].iloc[0], atol=1e-4)


@pytest.mark.parametrize("estimator", ["eap", "ml"])
def test_a_bank_on_a_reporting_scale_gives_the_same_tests(bank, estimator):
    slope, difficulty = bank.parameters["discrimination"], bank.parameters["difficulty"]
    scaled = replace(
        bank,
        parameters={**bank.parameters, "discrimination": slope / 100, "difficulty": 500 + 100 * difficulty},
        cohort=Cohort(ability_mean=500, ability_sd=100, speed_sd=0.5, correlation=0.5),
    )
    plain, other = (
        cat.simulate(b, cat.GMIT(), 30, length=10, estimator=estimator, seed=1) for b in (bank, scaled)
    )
    np.testing.assert_allclose(other.persons["ability"], 500 + 100 * plain.persons["ability"])


@pytest.mark.parametrize(("slope", "centre"), [(25.0, 0.0), (1.5, 7.0)], ids=["steep", "far"])
def test_the_grid_follows_steep_and_far_items(slope, centre):
    items = pd.DataFrame({"discrimination": slope, "difficulty": centre + np.linspace(-1, 1, 80)})
    bank = irt.ItemBank.from_frame(items, response=irt.Logistic())
    result = cat.simulate(bank, cat.MI(), centre + np.array([-0.3, 0.1, 0.6]), length=60, seed=1)
    np.testing.assert_allclose(result.persons[COLUMNS[:2]], bank.score(result.data)[COLUMNS[:2]], atol=1e-5)
