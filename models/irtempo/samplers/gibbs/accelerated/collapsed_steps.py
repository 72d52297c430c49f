"""Steps 1 to 5 with the latent variables integrated out, which frees the chain from their drag.

Each person and each item takes a Metropolis-Hastings step. With gradient g and information H at the current
value x, the proposal has mean x + h H^-1 g and covariance h (2 - h) H^-1. For a normal target every reach h
between 0 and 2 is always accepted: 1 gives independent draws, more overshoots the mode so that draws are
negatively correlated, and less gives the short steps that a skewed target needs. The noise has heavier tails
than the target, so that a chain cannot stick far out.
"""

import math

from numpy.random import Generator

from irtempo._compiled.steps import compiled
from irtempo.samplers.gibbs.accelerated.chart import Vector, along, curve_at, locate, step_for, volume
from irtempo.samplers.gibbs.accelerated.densities import item_pull, log_item_prior, person_prior
from irtempo.samplers.gibbs.accelerated.ogive import (
    gather,
    item_likelihood,
    person_likelihood,
    tabulate_abilities,
)
from irtempo.samplers.gibbs.accelerated.state import (
    ABILITY,
    SPEED,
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

type Triangle = tuple[float, float, float, float, float, float]
"""The lower triangle of a 3 x 3 matrix, row by row."""

ITEM_REACH = 1.2
SHORT_SHARE = 0.1
"""The share of proposals whose reach is uniform between 0 and 1."""
CHART_SHARE = 0.9
"""The other steps are straight, which suits an item that rests on the prior."""
LOGISTIC_SCALE = 0.58
STUDENT_DF = 16.0


@compiled
def update_abilities(rng: Generator, state: ChainState, data: Data, priors: Priors, tuning: Tuning) -> None:
    """theta, from Normal(theta; m, v) prod P(answer | theta)."""
    for i in range(len(state.items)):
        state.table[0, i], state.table[1, i], state.table[2, i] = curve(state.items, priors, i)
    for j, theta in enumerate(state.persons[ABILITY]):
        gather(state, data.answers, j, 3)
        prior = person_prior(state.cohort, ABILITY, state.persons[SPEED, j])
        reach, spread = _reach(rng, 1.0)
        here, newton, sd = _survey_ability(state, data, j, theta, prior)
        share = rng.random()
        proposal = theta + reach * newton + spread * sd * LOGISTIC_SCALE * math.log(share / (1 - share))
        there, newton_back, sd_back = _survey_ability(state, data, j, proposal, prior)
        odds = math.exp(-abs(theta - proposal - reach * newton_back) / (spread * sd_back * LOGISTIC_SCALE))
        back, forth = odds / (1 + odds) ** 2 / sd_back, share * (1 - share) / sd
        if rng.random() * forth < math.exp(there - here) * back or (tuning.climbing and there > here):
            state.persons[ABILITY, j] = proposal


@compiled
def update_curves(rng: Generator, state: ChainState, data: Data, priors: Priors, tuning: Tuning) -> None:
    """(a, d, logit c) of each item together, from their prior times prod P(answer | a, d, c)."""
    tabulate_abilities(state)
    items = state.items
    for i in range(len(items)):
        free = priors.free[i, A] and not priors.common_slope, priors.free[i, B], priors.free[i, C]
        size = free[0] + free[1] + free[2]
        if size == 0:
            continue
        gather(state, data.answers_by_item, i, 1)
        here, pull, root = _survey_item(state, data, priors, i, free)
        for _ in range(tuning.attempts[i]):
            reach, spread = _reach(rng, ITEM_REACH)
            noise = _student(rng, free)
            step = _solve_transposed(root, _combine(reach, pull, spread, noise))
            before = items[i, A], items[i, B], items[i, C]
            back, ratio = _take_step(state, priors, i, step, tuning.charted[i] and rng.random() < CHART_SHARE)
            if math.isfinite(ratio):
                there, pull_back, root_back = _survey_item(state, data, priors, i, free)
                noise_back = _combine(
                    1 / spread, _times_transposed(root_back, back), -reach / spread, pull_back
                )
                ratio += _log_proposal(noise_back, root_back, size) - _log_proposal(noise, root, size)
                if there - here + ratio > -rng.standard_exponential() or (tuning.climbing and there > here):
                    here, pull, root = there, pull_back, root_back
                    tuning.accepted[i] += 1
                    continue
            items[i, A], items[i, B], items[i, C] = before


@compiled
def _reach(rng: Generator, usual: float) -> tuple[float, float]:
    """A proposal's reach h, and the SD of its noise."""
    share = 1 - rng.random()
    reach = share / SHORT_SHARE if share < SHORT_SHARE else usual
    return reach, math.sqrt(reach * (2 - reach))


@compiled
def _survey_ability(
    state: ChainState, data: Data, j: int, theta: float, prior: tuple[float, float]
) -> Vector:
    """The log density at theta, Newton's step from there, and the SD that the information implies."""
    mean, precision = prior
    log_likelihood, slope, information = person_likelihood(state, data.answers, j, theta)
    variance, pull = 1 / (information + precision), precision * (mean - theta)
    return log_likelihood + pull * (theta - mean) / 2, (slope + pull) * variance, math.sqrt(variance)


@compiled
def _survey_item(
    state: ChainState, data: Data, priors: Priors, i: int, free: tuple[bool, bool, bool]
) -> tuple[float, Vector, Triangle]:
    """The log density of (a, d, logit c), L^-1 g, and the Cholesky factor L of the information H."""
    a, d, c = curve(state.items, priors, i)
    pivot = 0.0
    if not (free[1] or priors.paper_responses):  # a known difficulty: the curve turns around it
        pivot, d = state.items[i, B], 0.0
    if free[2]:
        total, (ga, gd, gc), (aa, da, dd, ca, cd, cc) = item_likelihood(
            state, data.answers_by_item, i, a, d, c, pivot
        )
    else:
        total, (ga, gd, _), (aa, da, dd, _, _, _) = item_likelihood(
            state, data.answers_by_item, i, a, d, c, pivot
        )
        gc = ca = cd = cc = 0.0
    total += log_item_prior(state, priors, i)

    # The prior is on the item's row: these are the derivatives of its first two columns by a and d.
    a_by_a, b_by_a, b_by_d, powers = 1.0, 0.0, 1.0, 0
    if not priors.paper_responses:
        a_by_a, b_by_a, b_by_d, powers = 1 / a, -d / a**2, 1 / a, free[0] + free[1]
        total -= powers * state.items[i, A]
    prior, c_by_logit = state.precision, c * (1 - c)
    right, wrong = priors.guessing_counts
    pull_b, shared = item_pull(state, i, B), a_by_a * prior[A, B] + b_by_a * prior[B, B]
    gradient = (
        free[0] * (ga + a_by_a * item_pull(state, i, A) + b_by_a * pull_b - powers / a),
        free[1] * (gd + b_by_d * pull_b),
        free[2] * (gc * c_by_logit + item_pull(state, i, C) + right - (right + wrong) * c),
    )
    root = _cholesky(
        aa + a_by_a * (a_by_a * prior[A, A] + b_by_a * prior[A, B]) + b_by_a * shared if free[0] else 1.0,
        (da + b_by_d * shared) * (free[0] and free[1]),
        dd + b_by_d**2 * prior[B, B] if free[1] else 1.0,
        (ca * c_by_logit + a_by_a * prior[A, C] + b_by_a * prior[B, C]) * (free[0] and free[2]),
        (cd * c_by_logit + b_by_d * prior[B, C]) * (free[1] and free[2]),
        cc * c_by_logit**2 + prior[C, C] + _beta_information(right, wrong) if free[2] else 1.0,
    )
    return total, _solve(root, gradient), root


@compiled
def _beta_information(right: float, wrong: float) -> float:
    """About the precision of logit c under a Beta prior."""
    return 1 / (1 / right + 0.5 / right**2 + 1 / wrong + 0.5 / wrong**2) if right > 0 else 0.0


@compiled
def _take_step(
    state: ChainState, priors: Priors, i: int, step: Vector, charted: bool
) -> tuple[Vector, float]:
    """Move item i by a step in (a, d, logit c), in a line that is straight there or on the chart.

    Returns the step that leads back, and the log Jacobian of the exchange: not finite if it is impossible.
    """
    a, d, c = curve(state.items, priors, i)
    state.items[i, C] += step[2]
    if not charted:
        set_curve(state.items, priors, i, a + step[0], d + step[1])
        return (-step[0], -step[1], -step[2]), 0.0 if a + step[0] > 0 else math.nan
    origin, c = locate(a, d, c), 1 / (1 + math.exp(-state.items[i, C]))
    steeper, easier = along(origin, step)
    a, d = curve_at(origin.steepness + steeper, origin.easiness + easier, c)
    set_curve(state.items, priors, i, a, d)
    end = locate(a, d, c)
    return step_for(end, -steeper, -easier, -step[2]), 2 * math.log(volume(origin) / volume(end))


@compiled
def _student(rng: Generator, free: tuple[bool, bool, bool]) -> Vector:
    scale = math.sqrt(STUDENT_DF / (2 * rng.standard_gamma(STUDENT_DF / 2)))
    x, y, z = rng.standard_normal(), rng.standard_normal(), rng.standard_normal()
    return free[0] * scale * x, free[1] * scale * y, free[2] * scale * z


@compiled
def _log_proposal(noise: Vector, root: Triangle, size: int) -> float:
    squares = noise[0] ** 2 + noise[1] ** 2 + noise[2] ** 2
    return math.log(root[0] * root[2] * root[5]) - (STUDENT_DF + size) / 2 * math.log1p(squares / STUDENT_DF)


@compiled
def _combine(p: float, x: Vector, q: float, y: Vector) -> Vector:
    return p * x[0] + q * y[0], p * x[1] + q * y[1], p * x[2] + q * y[2]


@compiled
def _cholesky(xx: float, yx: float, yy: float, zx: float, zy: float, zz: float) -> Triangle:
    xx = math.sqrt(xx)
    yx, zx = yx / xx, zx / xx
    yy = math.sqrt(yy - yx**2)
    zy = (zy - zx * yx) / yy
    return xx, yx, yy, zx, zy, math.sqrt(zz - zx**2 - zy**2)


@compiled
def _solve(root: Triangle, vector: Vector) -> Vector:
    x = vector[0] / root[0]
    y = (vector[1] - root[1] * x) / root[2]
    return x, y, (vector[2] - root[3] * x - root[4] * y) / root[5]


@compiled
def _solve_transposed(root: Triangle, vector: Vector) -> Vector:
    z = vector[2] / root[5]
    y = (vector[1] - root[4] * z) / root[2]
    return (vector[0] - root[1] * y - root[3] * z) / root[0], y, z


@compiled
def _times_transposed(root: Triangle, vector: Vector) -> Vector:
    x, y, z = vector
    return root[0] * x + root[1] * y + root[3] * z, root[2] * y + root[4] * z, root[5] * z
