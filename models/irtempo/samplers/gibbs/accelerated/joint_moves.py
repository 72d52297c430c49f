"""Moves of many parameters at once, along the directions that one-at-a-time steps cross slowly.

The likelihood cannot see three *ridges*: shifting ability with difficulty, scaling both against
discrimination, and shifting speed with time intensity. And where the data say little about single items, a
column of item parameters and its hyperparameters hold each other in place, until they shift or stretch
together.

Each move is a family of maps T(k) with T(k) T(l) = T(k + l). Drawing k from the density
posterior(T(k) x) |det T(k)|, or stepping under it, leaves the posterior unchanged (Liu and Sabatti, 2000).
Known parameters stay where they are, and the likelihood of their items enters that density.
"""

import math

from numpy.random import Generator
from numpy.typing import NDArray

from irtempo._compiled.steps import compiled
from irtempo.samplers.gibbs.accelerated.chart import curve_at, locate, volume
from irtempo.samplers.gibbs.accelerated.densities import (
    log_item_domain,
    log_own_prior,
    log_population,
    person_moments,
    scatter,
)
from irtempo.samplers.gibbs.accelerated.draws import invert, overrelaxed_step, slice_step
from irtempo.samplers.gibbs.accelerated.level_steps import stretch_covariance
from irtempo.samplers.gibbs.accelerated.ogive import gather, log_item_likelihood, tabulate_abilities
from irtempo.samplers.gibbs.accelerated.state import (
    ABILITY,
    ABILITY_MEAN,
    ABILITY_SD,
    ALPHA,
    BETA,
    SPEED,
    SPEED_MEAN,
    A,
    B,
    C,
    ChainState,
    Data,
    Priors,
    Tuning,
    curve,
    discrimination,
    set_curve,
)
from irtempo.samplers.gibbs.accelerated.time_steps import COUNT, SQUARES, SUM, log_time_likelihood

# Moves 0 to 4 stretch the column of that number.
SHIFT_SLOPES, SHIFT_GUESSING, SHIFT_ABILITY, SCALE_ABILITY, SHIFT_SPEED = range(5, 10)
MOVES = 10


@compiled
def move_jointly(rng: Generator, state: ChainState, data: Data, priors: Priors, tuning: Tuning) -> None:
    """Make each move that has a width. This must follow step 7, whose sums it uses."""
    for move, width in enumerate(tuning.width):
        if width > 0:
            given = state, data, priors, tuning, move
            if tuning.cheap[move] and rng.random() < tuning.overrelaxed:
                k = overrelaxed_step(rng, _log_density, 0.0, width / 20, given)
            else:
                k = slice_step(rng, _log_density, 0.0, width, 1, given)
            if k:
                apply(state, priors, tuning, move, k)
            tuning.travelled[move] += abs(k)
    invert(state.covariance, priors.linked, state.precision)


@compiled
def apply(state: ChainState, priors: Priors, tuning: Tuning, move: int, k: float) -> float:
    """Apply T(k) to the state, and return its log Jacobian."""
    if move == SHIFT_ABILITY:
        return _shift_ability(state, priors, k)
    if move == SCALE_ABILITY:
        return _scale_ability(state, priors, k)
    if move == SHIFT_SPEED:
        return _shift_speed(state, priors, k)
    if move == SHIFT_GUESSING:
        return _shift_guessing(state, priors, tuning, k)
    if move == SHIFT_SLOPES:
        state.mean[A] += k
        return _map_column(state, priors, move - SHIFT_SLOPES, 1.0, k)
    factor = math.exp(k)
    stretch_covariance(state.covariance, move, factor)
    log_jacobian = _map_column(state, priors, move, factor, (1 - factor) * state.mean[move])
    return log_jacobian + (len(priors.linked) + 1) * k


@compiled
def _shift_ability(state: ChainState, priors: Priors, k: float) -> float:
    """theta + k and b + k."""
    for j in range(state.persons.shape[1]):
        state.persons[ABILITY, j] += k
    state.cohort[ABILITY_MEAN] += k * priors.free_cohort[ABILITY_MEAN]
    for i in range(len(state.items)):
        state.items[i, B] += k * priors.free[i, B] * (state.items[i, A] if priors.paper_responses else 1.0)
    state.mean[B] += k * (state.mean[A] if priors.paper_responses else 1.0)
    return 0.0


@compiled
def _scale_ability(state: ChainState, priors: Priors, k: float) -> float:
    """theta e^k, b e^k and a e^-k."""
    factor, powers = math.exp(k), state.persons.shape[1]
    for j in range(state.persons.shape[1]):
        state.persons[ABILITY, j] *= factor
    for field in (ABILITY_MEAN, ABILITY_SD):
        if priors.free_cohort[field]:
            state.cohort[field] *= factor
            powers += 1
    if priors.paper_responses:
        state.mean[A] /= factor
        return (powers - 1) * k + _map_plainly(state, priors, A, 1 / factor, 0.0)
    state.mean[A] -= k
    _map_plainly(state, priors, A, 1.0, -k)
    return powers * k + _map_plainly(state, priors, B, factor, 0.0)


@compiled
def _shift_speed(state: ChainState, priors: Priors, k: float) -> float:
    """tau + k and beta + k."""
    for j in range(state.persons.shape[1]):
        state.persons[SPEED, j] += k
    state.cohort[SPEED_MEAN] += k * priors.free_cohort[SPEED_MEAN]
    state.mean[BETA] += k
    sums = state.sums
    for i in range(len(state.items)):
        sums[SQUARES, i] += k * (2 * sums[SUM, i] + k * sums[COUNT, i])
        sums[SUM, i] += k * sums[COUNT, i]
    return _map_plainly(state, priors, BETA, 1.0, k)


@compiled
def _shift_guessing(state: ChainState, priors: Priors, tuning: Tuning, k: float) -> float:
    """Raise the level of guessing, while items keep their steepness and easiness on the chart."""
    items, log_jacobian = state.items, 0.0
    state.mean[C] += k
    for i in range(len(items)):
        a, d, c = curve(items, priors, i)
        items[i, C] += k * priors.free[i, C]
        if tuning.charted[i] and priors.free[i, C]:
            origin, slope, difficulty = locate(a, d, c), items[i, A], items[i, B]
            c = 1 / (1 + math.exp(-items[i, C]))
            new_a, d = curve_at(origin.steepness, origin.easiness, c)
            set_curve(items, priors, i, new_a, d)
            log_jacobian += math.log(volume(origin) / volume(locate(new_a, d, c)))
            log_jacobian += 0.0 if priors.paper_responses else 2 * math.log(a / new_a)
            state.mean[A] += (items[i, A] - slope) / len(items)
            state.mean[B] += (items[i, B] - difficulty) / len(items)
    return log_jacobian


@compiled
def _map_plainly(state: ChainState, priors: Priors, column: int, factor: float, shift: float) -> float:
    """Replace each free x in a column by factor x + shift."""
    count = 0
    for i in range(len(state.items)):
        if priors.free[i, column]:
            state.items[i, column] = factor * state.items[i, column] + shift
            count += 1
    return count * math.log(factor)


@compiled
def _map_column(state: ChainState, priors: Priors, column: int, factor: float, shift: float) -> float:
    """The same, but a new slope leaves the item's proportion correct, Phi(-d / sqrt(1 + a^2)), alone."""
    if column != A:
        return _map_plainly(state, priors, column, factor, shift)
    before = _restate_difficulties(state, priors, -1.0)
    return before + _map_plainly(state, priors, A, factor, shift) + _restate_difficulties(state, priors, 1.0)


@compiled
def _restate_difficulties(state: ChainState, priors: Priors, power: float) -> float:
    """Turn column B into d / sqrt(1 + a^2) if `power` is -1, and back if it is 1."""
    log_jacobian = 0.0
    for i in range(len(state.items)):
        if priors.free[i, B]:
            a = discrimination(state.items, priors, i)
            log_factor = power * math.log1p(a**2 if priors.paper_responses else 1 / a**2) / 2
            state.items[i, B] *= math.exp(log_factor)
            log_jacobian += log_factor
    return log_jacobian


@compiled
def _remember(state: ChainState, saving: bool) -> None:
    """Save all that a move may change, or put it back."""
    start = 0
    for part in (state.persons, state.items, state.covariance, state.sums):
        start = _copy(part.reshape(part.size), state.saved, start, saving)
    for vector in (state.cohort, state.mean):
        start = _copy(vector, state.saved, start, saving)


@compiled
def _copy(values: NDArray, saved: NDArray, start: int, saving: bool) -> int:
    source, target = (values, saved[start:]) if saving else (saved[start:], values)
    for k in range(len(values)):
        target[k] = source[k]
    return start + len(values)


@compiled
def _log_density(k: float, state: ChainState, data: Data, priors: Priors, tuning: Tuning, move: int) -> float:
    """The log posterior at T(k) x, without the terms that the move cannot change, plus the log Jacobian."""
    _remember(state, True)
    total = apply(state, priors, tuning, move, k)
    scatter(state, priors, state.matrices[0])
    total += log_item_domain(state, priors, state.matrices[0])
    if priors.pooled:
        total -= ((state.mean[C] - priors.centre[C]) / priors.level_sd) ** 2 / 2
    if move >= SHIFT_ABILITY:
        total += log_population(state.cohort, priors, person_moments(state.persons))
    log_slope, tabulated = 0.0, False
    for i in range(len(state.items)):
        total += log_own_prior(state, priors, i)
        if priors.common_slope and priors.free[i, A]:
            log_slope = state.items[i, A]
        if not tuning.disturbed[move, i]:
            continue
        if move in (ALPHA, BETA, SHIFT_SPEED):
            total += log_time_likelihood(state, priors, i)
        elif total > -math.inf:
            if not tabulated:
                tabulate_abilities(state)
                tabulated = True
            gather(state, data.answers_by_item, i, 1)
            a, d, c = curve(state.items, priors, i)
            total += log_item_likelihood(state, data.answers_by_item, i, a, d, c)
    _remember(state, False)
    return total - log_slope**2 / 2
