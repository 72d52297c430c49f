"""Jumps between the two modes that an item can have when guessing is estimated.

The answers fix an item's proportion correct p, but not how much of it is guessing. The posterior lies along a
bent ridge from "weak, and seldom guessed" to "hard, and mostly guessed", and local steps may never cross from
a mode at one end to a mode at the other. Here a curve has the coordinates

    position = logit(c / p),    ln a,    logit p.

Halfway through warm-up, a survey follows each item's ridge over a grid of positions. Items with a long ridge
then get Metropolis-Hastings proposals from all along it, whatever their present value. A poor survey
would cost speed, but leave the sampler exact.
"""

import math

from numpy.random import Generator
from numpy.typing import NDArray

from irtempo._compiled.steps import compiled
from irtempo.samplers.gibbs.accelerated.chart import Vector, normal_quantile
from irtempo.samplers.gibbs.accelerated.densities import log_item_prior
from irtempo.samplers.gibbs.accelerated.ogive import gather, log_item_likelihood
from irtempo.samplers.gibbs.accelerated.state import (
    A,
    B,
    C,
    ChainState,
    Data,
    Priors,
    Tuning,
    curve,
    set_curve,
)

LOWEST, SPACING, NODES = -5.0, 0.5, 29
"""The grid of positions. In its upper half, about nine in ten right answers or more are guesses."""
SLOPE, SLOPE_SD, EASINESS, EASINESS_SD, MASS = range(5)
"""The rows of an item's survey: the mode and SD of ln a and of logit p at each position, and its weight."""
LOGISTIC_SCALE = 0.65
ATTEMPTS = 3

type Item = tuple[ChainState, Data, Priors, int]


@compiled
def jump_between_modes(rng: Generator, state: ChainState, data: Data, priors: Priors, tuning: Tuning) -> None:
    """Survey the ridges, or jump along them. This must follow `update_curves`, for its table of abilities."""
    items = state.items
    for i, chance in enumerate(tuning.jumps):
        if chance == 0 or rng.random() > chance:
            continue
        item, ridge, kept = (
            (state, data, priors, i),
            tuning.ridges[i],
            (items[i, A], items[i, B], items[i, C]),
        )
        gather(state, data.answers_by_item, i, 1)
        if tuning.surveying:
            _survey(item, ridge)
        else:
            point = coordinates(*curve(items, priors, i))
            here = _log_density(item, point) - _log_proposal(ridge, point)
            for _ in range(ATTEMPTS):
                point = _propose(rng, ridge)
                there = _log_density(item, point) - _log_proposal(ridge, point)
                if there - here > -rng.standard_exponential():
                    here, kept = there, (items[i, A], items[i, B], items[i, C])
        items[i, A], items[i, B], items[i, C] = kept


@compiled
def coordinates(a: float, d: float, c: float) -> Vector:
    """A curve's position, ln a and logit p, with p its proportion correct for standard normal abilities."""
    x = d / math.sqrt(2 + 2 * a * a)
    known, wrong = (1 - c) * math.erfc(x) / 2, (1 - c) * math.erfc(-x) / 2
    return math.log(c / known), math.log(a), math.log((c + known) / wrong)


@compiled
def _log_density(item: Item, point: Vector) -> float:
    """Put the item at a point, and return its log posterior density in these coordinates."""
    (state, data, priors, i), (position, log_a, easiness) = item, point
    a, p, guessed = math.exp(log_a), 1 / (1 + math.exp(-easiness)), 1 / (1 + math.exp(-position))
    c, norm = p * guessed, math.sqrt(1 + a * a)
    knows, does_not = (p - c) / (1 - c), (1 - p) / (1 - c)
    z = normal_quantile(knows, does_not)
    set_curve(state.items, priors, i, a, -z * norm)
    state.items[i, C] = math.log(c / (1 - c))
    log_jacobian = math.log(knows * does_not * norm) + z * z / 2
    log_jacobian += log_a if priors.paper_responses else -log_a
    total = log_item_likelihood(state, data.answers_by_item, i, a, -z * norm, c) + log_jacobian
    return total + log_item_prior(state, priors, i) if math.isfinite(z) else -math.inf


@compiled
def _survey(item: Item, ridge: NDArray) -> None:
    """Find the crest at each position, starting from the one before, and the log mass around it."""
    state, _, priors, i = item
    _, slope, easiness = coordinates(*curve(state.items, priors, i))
    slope_sd = easiness_sd = 0.2
    for node in range(NODES):
        position, height = LOWEST + SPACING * node, 0.0
        for turn in range(3 if node else 9):
            if turn % 2:
                step, easiness_sd, height = _climb(item, (position, slope, easiness), 0.0, easiness_sd)
                easiness += step
            else:
                step, slope_sd, height = _climb(item, (position, slope, easiness), slope_sd, 0.0)
                slope += step
        ridge[SLOPE, node], ridge[SLOPE_SD, node] = slope, slope_sd
        ridge[EASINESS, node], ridge[EASINESS_SD, node] = easiness, easiness_sd
        ridge[MASS, node] = height + math.log(slope_sd * easiness_sd)


@compiled
def _climb(item: Item, point: Vector, by_slope: float, by_easiness: float) -> Vector:
    """Newton's step in one coordinate, the SD there and the height reached, from a parabola of this width."""
    below = here = above = 0.0
    for k in range(-1, 2):
        moved = point[0], point[1] + k * by_slope, point[2] + k * by_easiness
        below, here, above = here, above, _log_density(item, moved)
    width = by_slope + by_easiness
    rise, bend = (above - below) / (2 * width), (2 * here - above - below) / width**2
    if not math.isfinite(bend):
        return 0.0, width, -math.inf
    bend = max(bend, 1.0, abs(rise))  # no SD and no step beyond 1
    return rise / bend, 1 / math.sqrt(bend), here + rise * rise / bend / 2


@compiled
def _propose(rng: Generator, ridge: NDArray) -> Vector:
    """A node by its mass, a position around it, and the rest from logistic distributions on the crest."""
    node, rest = 0, rng.random()
    while node < NODES - 1 and rest > ridge[MASS, node]:
        node, rest = node + 1, rest - ridge[MASS, node]
    place = node + rng.random() - 0.5
    slope = _at(ridge[SLOPE], place) + LOGISTIC_SCALE * ridge[SLOPE_SD, node] * _logistic(rng)
    easiness = _at(ridge[EASINESS], place) + LOGISTIC_SCALE * ridge[EASINESS_SD, node] * _logistic(rng)
    return LOWEST + SPACING * place, slope, easiness


@compiled
def _log_proposal(ridge: NDArray, point: Vector) -> float:
    """The log density of `_propose`, up to a constant."""
    place = (point[0] - LOWEST) / SPACING
    if not -0.5 < place < NODES - 0.5:
        return -math.inf
    node = int(place + 0.5)
    total = math.log(ridge[MASS, node])
    for row, value in ((SLOPE, point[1]), (EASINESS, point[2])):
        distance = abs(value - _at(ridge[row], place)) / (LOGISTIC_SCALE * ridge[row + 1, node])
        total -= distance + 2 * math.log1p(math.exp(-distance)) + math.log(ridge[row + 1, node])
    return total


@compiled
def _at(values: NDArray, place: float) -> float:
    """Interpolate between the nodes."""
    node = min(int(place), NODES - 2)
    return values[node] + (place - node) * (values[node + 1] - values[node])


@compiled
def _logistic(rng: Generator) -> float:
    return math.log(rng.standard_exponential() / rng.standard_exponential())
