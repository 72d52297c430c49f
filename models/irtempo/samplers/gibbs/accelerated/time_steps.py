"""Steps 6 to 8 of van der Linden (2007): the time model, y = ln t ~ Normal(beta - tau, 1 / alpha^2).

(m, v) is a parameter's conditional prior, as in `response_steps`.
"""

import math

from numpy.random import Generator
from numpy.typing import NDArray

from irtempo._compiled.steps import compiled, vectorised
from irtempo.samplers.gibbs.accelerated.densities import item_pull, person_prior
from irtempo.samplers.gibbs.accelerated.draws import normal, normal_above, slice_step
from irtempo.samplers.gibbs.accelerated.state import (
    ABILITY,
    ALPHA,
    BETA,
    SPEED,
    ChainState,
    Data,
    Priors,
    Rows,
    time_discrimination,
)

COUNT, SUM, SQUARES = range(3)


@compiled
def draw_censored_times(rng: Generator, state: ChainState, data: Data, priors: Priors) -> None:
    """Where an item timed out, y ~ Normal(beta - tau, 1 / alpha^2), truncated to lie above the log limit."""
    for k, limit in enumerate(data.log_limit):
        cell, j, i = data.censored[k, 0], data.censored[k, 1], data.censored[k, 2]
        alpha = time_discrimination(state.items, priors, i)
        mean = state.items[i, BETA] - state.persons[SPEED, j]
        data.times.value[cell] = mean + normal_above(rng, alpha * (limit - mean)) / alpha


@compiled
def draw_speeds(rng: Generator, state: ChainState, data: Data, priors: Priors) -> None:
    """Step 6. tau ~ Normal(M / P, 1 / P), P = 1 / v + sum alpha^2 and M = m / v + sum alpha^2 (beta - y)."""
    weight, intensity = state.sums[0], state.sums[1]
    for i in range(len(state.items)):
        weight[i], intensity[i] = time_discrimination(state.items, priors, i) ** 2, state.items[i, BETA]
    for j, theta in enumerate(state.persons[ABILITY]):
        mean, precision = person_prior(state.cohort, SPEED, theta)
        evidence, information = _speed_evidence(data.times, j, weight, intensity)
        state.persons[SPEED, j] = normal(rng, mean * precision + evidence, precision + information)


@compiled
def draw_time_intensities(rng: Generator, state: ChainState, data: Data, priors: Priors) -> None:
    """Step 7. beta ~ Normal(M / P, 1 / P), P = 1 / v + n alpha^2 and M = m / v + alpha^2 sum (y + tau).

    It leaves each item's count, sum and sum of squares of y + tau in `state.sums`, for the steps that follow.
    """
    _sum_paced_times(data.times, state.persons[SPEED], state.sums)
    items, prior = state.items, state.precision[BETA, BETA]
    for i in range(len(items)):
        if priors.free[i, BETA]:
            weight = time_discrimination(items, priors, i) ** 2
            weighted = prior * items[i, BETA] + item_pull(state, i, BETA) + weight * state.sums[SUM, i]
            items[i, BETA] = normal(rng, weighted, prior + weight * state.sums[COUNT, i])


@compiled
def draw_time_discriminations(rng: Generator, state: ChainState, priors: Priors) -> None:
    """Step 8. p(alpha) is its prior times alpha^n exp(-alpha^2 R / 2), with R = sum (y - beta + tau)^2.

    The paper takes a random-walk Metropolis step. A slice step has the same target and needs no tuning.
    """
    items, precision = state.items, state.precision[ALPHA, ALPHA]
    for i in range(len(items)):
        if priors.free[i, ALPHA]:
            mean = items[i, ALPHA] + item_pull(state, i, ALPHA) / precision
            unit = max(priors.centre[ALPHA], 2.0) if priors.paper_times else 1.0
            width = 8 / math.sqrt(precision + 2 * state.sums[COUNT, i] / unit**2)
            slice_step(rng, _log_time_discrimination, items[i, ALPHA], width, 4, (state, priors, i, mean))


@compiled
def log_time_likelihood(state: ChainState, priors: Priors, i: int) -> float:
    """The log likelihood of item i's times, from the sums that step 7 left."""
    alpha, beta, sums = time_discrimination(state.items, priors, i), state.items[i, BETA], state.sums
    if alpha <= 0:
        return -math.inf
    squares = sums[SQUARES, i] - 2 * beta * sums[SUM, i] + beta**2 * sums[COUNT, i]
    log_alpha = math.log(alpha) if priors.paper_times else state.items[i, ALPHA]
    return sums[COUNT, i] * log_alpha - alpha**2 * squares / 2


@compiled
def _log_time_discrimination(value: float, state: ChainState, priors: Priors, i: int, mean: float) -> float:
    state.items[i, ALPHA] = value
    return log_time_likelihood(state, priors, i) - state.precision[ALPHA, ALPHA] * (value - mean) ** 2 / 2


@vectorised
def _speed_evidence(times: Rows, j: int, weight: NDArray, intensity: NDArray) -> tuple[float, float]:
    first, last, complete = times.start[j], times.start[j + 1], times.complete[j]
    y, item = times.value[first:last], times.partner[first:last]
    evidence = information = 0.0
    for k in range(len(y)):
        i = k if complete else item[k]
        evidence += weight[i] * (intensity[i] - y[k])
        information += weight[i]
    return evidence, information


@vectorised
def _sum_paced_times(times: Rows, speed: NDArray, sums: NDArray) -> None:
    sums.fill(0.0)
    for j, tau in enumerate(speed):
        first, last, complete = times.start[j], times.start[j + 1], times.complete[j]
        y, item = times.value[first:last], times.partner[first:last]
        for k in range(len(y)):
            i, paced = k if complete else item[k], y[k] + tau
            sums[COUNT, i] += 1
            sums[SUM, i] += paced
            sums[SQUARES, i] += paced * paced
