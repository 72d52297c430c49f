from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import irtempo as irt
from irtempo import cat
from irtempo.model import Cohort
from irtempo.model.shape import Shape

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


def test_ml_is_the_maximum_of_the_likelihood_within_bounds(bank):
    result = cat.simulate(bank, cat.Random(), 80, length=6, estimator="ml", seed=2)
    grid, at_bound = np.linspace(-4, 4, 161), 0
    for person, answers in result.answers.groupby("person"):
        a, b, c, alpha, beta = bank.items.loc[answers["item"]].iloc[:, :5].to_numpy().T
        row, right = result.persons.loc[person], answers["response"].to_numpy() == 1

        def cost(ability, a=a, b=b, c=c, right=right):
            p = c + (1 - c) * special.expit(a * (ability - b))
            return -np.log(np.where(right, p, 1 - p)).sum(axis=-1)

        start = grid[cost(grid[:, None]).argmin()]
        best = optimize.minimize_scalar(cost, bounds=(start - 0.05, start + 0.05), options={"xatol": 1e-7}).x
        best, at_bound = np.clip(best, -4, 4), at_bound + (abs(best) >= 4)
        p = c + (1 - c) * special.expit(a * (best - b))
        information = (a**2 * (1 - p) / p * ((p - c) / (1 - c)) ** 2).sum()
        assert (row["ability"], row["ability_sd"]) == pytest.approx((best, information**-0.5), 1e-4, 1e-4)
        assert row["speed"] == pytest.approx(np.average(beta - np.log(answers["time"]), weights=alpha**2))
    assert 0 < at_bound < 40


@pytest.mark.parametrize(("response", "bound"), [(1, 4), (0, -4)])
def test_a_likelihood_that_rounds_to_a_plateau_peaks_at_the_bound(response, bound):
    items = pd.DataFrame({"discrimination": 3.0, "difficulty": -bound * np.array([0.5, 0.25, 0.4])})
    bank = irt.ItemBank.from_frame(items, response=irt.NormalOgive())
    session = cat.Session.resume(bank, cat.MI(), [1, 2], [response] * 2, seed=1, length=3, estimator="ml")
    assert session.ability == bound


@pytest.mark.parametrize("usual", [0, 1])
def test_no_test_with_one_exception_scores_beyond_a_uniform_one(bank, usual):
    def finished(exception):
        session = cat.Session(bank, cat.MI(), length=12, estimator="ml", random_start=0, seed=1)
        for place in range(12):
            session.record(session.next_item(), usual ^ (place == exception), 40.0)
        return session.ability

    assert finished(None) == (max if usual else min)(map(finished, [None, *range(12)]))


def test_the_eap_steers_an_ml_test_while_there_is_no_maximum(bank):
    ml, eap = (cat.Session(bank, cat.MI(), target_sd=0.5, estimator=e, seed=1) for e in ("ml", "eap"))
    while (item := eap.next_item()) is not None:
        assert ml.next_item() == item
        for session in (ml, eap):
            session.record(item, 1, 40.0)
    assert (ml.stop_reason, ml.ability) == (eap.stop_reason, 4)


def test_only_time_outs_give_the_lowest_ml_speed(small_bank):
    settings = {"seed": 1, "length": 4, "estimator": "ml"}
    late, slow = (
        cat.Session.resume(small_bank, cat.MI(), ["Q1", "Q2"], [0, 0], [60.0, 60.0], [True, last], **settings)
        for last in (True, False)
    )
    assert late.speed < slow.speed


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


@pytest.mark.parametrize("features", [(0.7, 0, 0, 0, 0), (-1.3, 0, 0, 0, 0), (0.5, 0.3, -1, 0, 0)])
def test_an_ability_that_is_not_normal_reaches_estimates_decisions_and_reliability(features):
    model = irt.Model(response=irt.NormalOgive(guessing=0), time=None)
    items, shape = model.simulate(1, 12, seed=1).truth.items, Shape(features)
    bank = replace(irt.ItemBank.from_frame(items, response=model.response), cohort=Cohort(shape=shape))
    data, _ = model.simulate(pd.DataFrame({"ability": np.linspace(-4, 4, 15)}), items, seed=1)
    scores = np.linspace(-8, 8, 4001)
    abilities, prior = shape.ability(scores), special.softmax(-(scores**2) / 2)
    z = items[["discrimination"]].to_numpy() * (abilities - items[["difficulty"]].to_numpy())
    right = data.wide_responses().to_numpy(float)
    masses = special.softmax(
        right @ special.log_ndtr(z) + (1 - right) @ special.log_ndtr(-z) + np.log(prior), 1
    )

    eap, mode = (
        cat.simulate(bank, cat.MI(), data, length=12, estimator=name, cut=0.2, seed=1).persons
        for name in ("eap", "map")
    )

    above, information = masses @ (abilities > 0.2), bank.information(abilities)["information"]
    np.testing.assert_allclose(eap["ability"], masses @ abilities, atol=0.002)
    np.testing.assert_allclose(
        eap["level_probability"], np.where(eap["ability"] > 0.2, above, 1 - above), atol=0.005
    )
    np.testing.assert_allclose(
        mode[["ability", "ability_sd"]], bank.score(data, method="map")[["score", "score_sd"]], atol=0.002
    )
    assert bank.reliability() == pytest.approx(prior @ (information / (information + 1)), abs=1e-3)
