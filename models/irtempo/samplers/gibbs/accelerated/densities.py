"""The second level's log densities, up to constants, and the conditional priors that follow from them."""

import math

from numpy.typing import NDArray

from irtempo._compiled.steps import compiled, vectorised
from irtempo.samplers.gibbs.accelerated.draws import invert
from irtempo.samplers.gibbs.accelerated.state import (
    ABILITY,
    ABILITY_MEAN,
    ABILITY_SD,
    ALPHA,
    CORRELATION,
    SPEED,
    SPEED_MEAN,
    SPEED_SD,
    A,
    C,
    ChainState,
    Priors,
)

type Moments = tuple[float, float, float, float, float, float]
"""The number of persons, and their means of theta, tau, theta^2, theta tau and tau^2."""


@compiled
def person_prior(cohort: NDArray, trait: int, other: float) -> tuple[float, float]:
    """The mean and precision of ability or speed, given the person's other trait."""
    sd, other_sd = cohort[ABILITY_SD + trait], cohort[SPEED_SD - trait]
    shift = cohort[CORRELATION] * sd / other_sd * (other - cohort[SPEED_MEAN - trait])
    return cohort[ABILITY_MEAN + trait] + shift, 1 / (sd**2 * (1 - cohort[CORRELATION] ** 2))


@compiled
def item_pull(state: ChainState, i: int, column: int) -> float:
    """The derivative of item i's normal log prior with respect to one column."""
    pull = 0.0
    for k in range(5):
        pull -= state.precision[column, k] * (state.items[i, k] - state.mean[k])
    return pull


@compiled
def log_item_prior(state: ChainState, priors: Priors, i: int) -> float:
    """The prior density of item i's row, given the item domain."""
    total = log_own_prior(state, priors, i)
    for k in priors.linked:
        total += item_pull(state, i, k) * (state.items[i, k] - state.mean[k]) / 2
    return total


@compiled
def log_own_prior(state: ChainState, priors: Priors, i: int) -> float:
    """What the joint normal leaves out of item i's prior: positivity, and a separate prior on c."""
    items = state.items
    if (priors.paper_responses and items[i, A] <= 0) or (priors.paper_times and items[i, ALPHA] <= 0):
        return -math.inf
    total, (right, wrong) = 0.0, priors.guessing_counts
    if priors.free[i, C] and priors.pooled:
        total -= state.precision[C, C] * (items[i, C] - state.mean[C]) ** 2 / 2
    elif priors.free[i, C] and right > 0:
        total += right * items[i, C] - (right + wrong) * math.log1p(math.exp(items[i, C]))
    return total


@compiled
def scatter(state: ChainState, priors: Priors, result: NDArray) -> None:
    """The items' sums of squares and products around `state.mean`."""
    items, mean = state.items, state.mean
    for r in priors.linked:
        for c in priors.linked:
            if c <= r:
                total = 0.0
                for i in range(len(items)):
                    total += (items[i, r] - mean[r]) * (items[i, c] - mean[c])
                result[r, c] = result[c, r] = total


@compiled
def log_item_domain(state: ChainState, priors: Priors, squares: NDArray) -> float:
    """The joint density of the linked columns, their mean and their covariance, given `scatter`.

    It also brings `state.precision` up to date.
    """
    prior, size = priors.items, len(priors.linked)
    log_determinant = invert(state.covariance, priors.linked, state.precision)
    power = -(prior.df + size + 2) / 2 if prior.wishart else prior.eta - 1
    total = (power - len(state.items) / 2) * log_determinant
    for r in priors.linked:
        off_centre, variance = state.mean[r] - priors.centre[r], state.covariance[r, r]
        for c in priors.linked:
            square = squares[r, c]
            if prior.wishart:
                square += prior.scale[r, c] + prior.kappa * off_centre * (state.mean[c] - priors.centre[c])
            total -= state.precision[r, c] * square / 2
        if not prior.wishart:
            # The first term turns |covariance| into |correlation|, and carries the Jacobian between them.
            total -= (prior.eta - 1 + size / 2) * math.log(variance)
            total -= (variance / prior.sd_scale**2 + (off_centre / prior.mean_sd) ** 2) / (
                2 * priors.widths[r] ** 2
            )
    return total


@vectorised
def person_moments(persons: NDArray) -> Moments:
    """All that the persons say about their population."""
    n = float(persons.shape[1])
    x = y = xx = xy = yy = 0.0
    for j in range(persons.shape[1]):
        theta, tau = persons[ABILITY, j], persons[SPEED, j]
        x, y, xx, xy, yy = x + theta, y + tau, xx + theta * theta, xy + theta * tau, yy + tau * tau
    return n, x / n, y / n, xx / n, xy / n, yy / n


@compiled
def person_squares(cohort: NDArray, moments: Moments) -> tuple[float, float, float]:
    """Sums of squares and products around the population's means, with ability in units of its SD."""
    n, x, y, xx, xy, yy = moments
    dx, dy, sd = x - cohort[ABILITY_MEAN], y - cohort[SPEED_MEAN], cohort[ABILITY_SD]
    return n * (xx - x * x + dx * dx) / sd**2, n * (xy - x * y + dx * dy) / sd, n * (yy - y * y + dy * dy)


@compiled
def log_population(cohort: NDArray, priors: Priors, moments: Moments) -> float:
    """The joint density of the persons and their population.

    It leaves out an inverse-Wishart prior on the correlation and the SD of speed, which then have a conjugate
    step and move in no other.
    """
    prior, sd, rho = priors.persons, cohort[SPEED_SD], cohort[CORRELATION]
    if not (cohort[ABILITY_SD] > 0 and sd > 0 and abs(rho) < 1):
        return -math.inf
    xx, xy, yy = person_squares(cohort, moments)
    log_ability_sd, log_unexplained = math.log(cohort[ABILITY_SD]), math.log(1 - rho**2)
    total = -moments[0] * (log_ability_sd + math.log(sd) + log_unexplained / 2)
    total -= (xx - 2 * rho * xy / sd + yy / sd**2) / (2 * (1 - rho**2))
    total -= (cohort[ABILITY_MEAN] ** 2 + cohort[SPEED_MEAN] ** 2) / (2 * prior.mean_sd**2)
    total -= log_ability_sd + log_ability_sd**2 / 2
    if not prior.wishart:
        total += (prior.eta - 1) * log_unexplained - (sd / prior.sd_scale) ** 2 / 2
    return total
