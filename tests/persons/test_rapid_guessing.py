"""The mixture of engaged answers and rapid guesses, against sums over a dense grid that use only SciPy."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import irtempo as irt
from irtempo._compiled.tape.graphs import evaluate
from irtempo.model.item_table import items_from_columns
from irtempo.model.rounded import rounded
from irtempo.persons import Grid, posterior
from irtempo.samplers.nuts.flat import Evaluator
from irtempo.samplers.nuts.target import Target

WITHIN, RATES, SHARES = 12.0, np.array([0, 0.03, 0.15, 0.5, 0.9]), np.array([0.6, 0.1, 0.15, 0.1, 0.05])
COMMON = {"guess_time": 4.0, "guess_time_spread": 0.6, "guess_success": 0.3}
ABILITY, SPEED = np.linspace(-6, 6, 61)[:, None], np.linspace(-2, 3.5, 221)
CASES = {
    "complete": ({}, 2e-5),
    "answers and times missing": ({"design": 6, "blanks": 0.15}, 2e-5),
    "ratings": ({"response": irt.Graded(link="probit"), "categories": [2, 3, 4, 5] * 2}, 2e-5),
    "time-outs": ({"time_limit": 60}, 2e-3),
    "whole seconds": ({"step": 1.0}, 5e-3),
}


def simulated(response=irt.NormalOgive(), blanks=0.0, step=0.0, seed=1, **options):
    """Guesses that overlap with engaged times, from none to all of a person's answers."""
    model, rng = irt.Model(response=response), np.random.default_rng(seed)
    data, truth = model.simulate(7, 8, ability_speed_correlation=0.6, seed=seed, **options)
    guessed = (rng.random(len(data.item)) < data.person / 6) & ~np.isnan(data.response)
    time = np.where(guessed, rng.uniform(0.3, WITHIN, len(guessed)), data.time)
    answer, time = (np.where(rng.random(len(x)) < blanks, np.nan, x) for x in (data.response, time))
    data = replace(data, response=answer.astype(np.float32), time=rounded(time, step), time_resolution=step)
    items = items_from_columns(truth.items, model.item_names)
    items |= {name: np.full(8, value) for name, value in COMMON.items()}
    items["guesser_share"] = np.tile(SHARES[1:], (8, 1))
    return replace(model, terms=[irt.RapidGuessing(within=WITHIN)]).given(data), items, truth


def of_time(distribution, seconds, late, step):
    if late or not step:
        return distribution.sf(seconds) if late else distribution.pdf(seconds)
    high = round(seconds / step) * step + step / 2
    return (distribution.sf(high - step) - distribution.sf(high)) / step


def cell_likelihoods(data, items, cell, ability, speed):
    """If it is engaged, and if it is a guess."""
    item, answer, seconds = data.item[cell], data.response[cell], data.time[cell]
    engaged, guess, step = 1.0, 1.0, data.time_resolution
    if not np.isnan(answer):
        steps = items["threshold"][item] if "threshold" in items else items["difficulty"][item, None]
        floor = items["guessing"][item] if "guessing" in items else 0
        curves = [
            stats.norm.cdf(items["discrimination"][item] * (ability - b)) for b in steps[~np.isnan(steps)]
        ]
        reached = [1, *(floor + (1 - floor) * curve for curve in curves), 0]
        engaged = reached[int(answer)] - reached[int(answer) + 1]
        guess = stats.betabinom(len(curves), 0.6, 1.4).pmf(answer)
    if np.isnan(seconds):
        return engaged, None
    late = data.status[cell] == irt.data.Status.TIMED_OUT.value
    times = stats.lognorm(
        1 / items["time_discrimination"][item], scale=np.exp(items["time_intensity"][item] - speed)
    )
    guessed = stats.lognorm(0.6, scale=4.0)
    guess *= (seconds < WITHIN) * of_time(guessed, seconds, late, step) / guessed.cdf(WITHIN - step / 2)
    return engaged * of_time(times, seconds, late, step), guess


def by_rate(data, items, person, ability, speed):
    """The likelihood of a person's cells under each rate, and each timed cell's share that is engaged."""
    rates, total, shares = RATES[:, None, None], SHARES[:, None, None], []
    for cell in np.flatnonzero(data.person == person):
        engaged, guess = cell_likelihoods(data, items, cell, ability, speed)
        either = engaged if guess is None else (1 - rates) * engaged + rates * guess
        total = total * either
        shares += [] if guess is None else [1 - rates * guess / (either + 1e-300)]
    return total, shares


def brute_force(data, items):
    prior = stats.norm.pdf(ABILITY) * stats.norm.pdf(SPEED, 0.15 * ABILITY, 0.2) * 0.2 * 0.025
    rows, engaged = [], []
    for person in range(len(data.persons)):
        total, shares = by_rate(data, items, person, ABILITY, SPEED)
        masses = total * prior / (evidence := (total * prior).sum())
        means = [(masses * x).sum() for x in (ABILITY, SPEED)]
        sds = [
            (masses * (x - mean) ** 2).sum() ** 0.5 for x, mean in zip((ABILITY, SPEED), means, strict=True)
        ]
        rows.append([np.log(evidence), means[0], sds[0], means[1], sds[1]])
        engaged += [(masses * share).sum() for share in shares]
    return np.transpose(rows), np.array(engaged)


def log_likelihood_in(graph, values):
    known = {graph[name]: np.asarray(value) for name, value in values.items() if name in graph.named_vars}
    observed = [pm.logp(rv, graph.rvs_to_values[rv], warn_rvs=False) for rv in graph.observed_RVs]
    return sum(map(np.sum, evaluate([*graph.potentials, *observed], known)))


@pytest.mark.parametrize(("options", "error"), CASES.values(), ids=CASES)
def test_the_engine_and_both_pymc_forms_agree_with_brute_force(options, error):
    problem, items, truth = simulated(**options)
    data, (expected, engaged) = problem.data, brute_force(problem.data, items)

    known = posterior(problem.model, items, truth.cohort, problem.cells, grid=Grid.standard(7, 96))
    np.testing.assert_allclose([known.log_evidence, *known.ability, *known.speed], expected, atol=2 * error)
    np.testing.assert_allclose(known.engagement, engaged, atol=2 * error)

    values = {**items, **truth.population, **truth.persons[["ability", "speed"]]}
    marginal = log_likelihood_in(problem.model.to_pymc(data, marginal=True), values)
    assert marginal == pytest.approx(expected[0].sum(), abs=7 * error)
    given_persons = [
        by_rate(data, items, j, *traits)[0].sum() for j, traits in enumerate(truth.persons.to_numpy())
    ]
    full = log_likelihood_in(problem.model.to_pymc(data), values)
    assert full == pytest.approx(np.log(given_persons).sum(), abs=7 * error)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(2, 10_000))
def test_any_small_test_has_the_evidence_of_brute_force(seed):
    problem, items, truth = simulated(seed=seed, design=4)
    known = posterior(problem.model, items, truth.cohort, problem.cells)
    np.testing.assert_allclose(known.log_evidence, brute_force(problem.data, items)[0][0], atol=1e-4)


def test_persons_are_drawn_and_tabled_from_their_posterior():
    problem, items, truth = simulated(blanks=0.1)
    expected, copies = brute_force(problem.data, items)[0][1:], 4000
    many = posterior(problem.model, items, truth.cohort, problem.cells.take(np.repeat(np.arange(7), copies)))

    drawn = many.draws(np.random.default_rng(1))
    for name, (mean, sd) in zip(("ability", "speed"), expected.reshape(2, 2, -1), strict=True):
        scores = (drawn[name].reshape(7, -1) - mean[:, None]) / sd[:, None]
        np.testing.assert_allclose([scores.mean(axis=1), scores.std(axis=1) - 1], 0, atol=4 / copies**0.5)
    table = posterior(problem.model, items, truth.cohort, problem.cells).intervals()
    np.testing.assert_allclose(
        [table[k] for k in ("ability", "ability_sd", "speed", "speed_sd")], expected, atol=1e-4
    )


def test_speed_from_times_alone_ignores_the_answers():
    problem, items, truth = simulated()
    known = posterior(problem.model, items, truth.cohort, problem.cells)
    unanswered = replace(problem.data, response=np.full_like(problem.data.response, np.nan))
    np.testing.assert_allclose(known.given_times.moments, brute_force(unanswered, items)[0][3:], atol=1e-4)


def test_the_kernel_has_the_value_and_the_gradient_of_the_stock_form():
    problem = simulated(blanks=0.1)[0]
    target = Target(problem)
    point = target.start + 0.1 * np.random.default_rng(1).normal(size=len(target.start))
    logp, gradient = Evaluator(target.plain_recording()).logp(point)

    def stock(x):
        return evaluate([target.model.logp()], target.by_variable(target.variables.split(x)))[0]

    direction = np.random.default_rng(2).normal(size=len(point))
    assert logp == pytest.approx(stock(point), abs=1e-4)
    slope = (stock(point + 1e-5 * direction) - stock(point - 1e-5 * direction)) / 2e-5
    assert gradient @ direction == pytest.approx(slope, abs=1e-3)
