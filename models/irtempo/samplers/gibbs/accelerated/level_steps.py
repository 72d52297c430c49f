"""Steps 9 and 10 of van der Linden (2007): the population of persons, and the domain of items."""

import math

from numpy.random import Generator
from numpy.typing import NDArray

from irtempo._compiled.steps import compiled
from irtempo.samplers.gibbs.accelerated.densities import (
    Moments,
    log_item_domain,
    log_population,
    person_moments,
    person_squares,
    scatter,
)
from irtempo.samplers.gibbs.accelerated.draws import (
    REACH,
    add_normal,
    cholesky,
    invert,
    normal,
    overrelaxed_step,
    slice_step,
    times_transpose,
    wishart,
)
from irtempo.samplers.gibbs.accelerated.state import CORRELATION, SPEED_SD, C, ChainState, Priors


@compiled
def draw_population(rng: Generator, state: ChainState, priors: Priors, overrelax: bool) -> None:
    """Step 9. With var(theta) = 1, the covariance is the regression tau | theta ~ Normal(g theta, w^2).

    Under an inverse-Wishart prior, with S = S0 + sum (theta, tau)'(theta, tau),
    w^2 ~ InverseGamma((df + J) / 2, (S22 - S12^2 / S11) / 2) and g ~ Normal(S12 / S11, w^2 / S11).
    Under other priors, and for the means and SD that known items set free, each parameter takes a slice step
    or an overrelaxed one.
    """
    cohort, prior, moments = state.cohort, priors.persons, person_moments(state.persons)
    for field in range(SPEED_SD if prior.wishart else len(cohort)):
        if priors.free_cohort[field]:
            width, given = 3 / math.sqrt(moments[0]), (cohort, priors, moments, field)
            if overrelax:
                overrelaxed_step(rng, _log_field, cohort[field], width / 50, given)
            else:
                slice_step(rng, _log_field, cohort[field], width, 20, given)
    if prior.wishart and priors.has_times:
        xx, xy, yy = person_squares(cohort, moments)
        s11, s12, s22 = prior.scale[0, 0] + xx, prior.scale[0, 1] + xy, prior.scale[1, 1] + yy
        if priors.has_responses:
            residual = (s22 - s12**2 / s11) / (2 * rng.standard_gamma((prior.df + moments[0]) / 2))
            slope = normal(rng, s12 / residual, s11 / residual)
        else:
            residual, slope = s22 / (2 * rng.standard_gamma((prior.df - 1 + moments[0]) / 2)), 0.0
        cohort[SPEED_SD] = math.sqrt(slope**2 + residual)
        cohort[CORRELATION] = slope / cohort[SPEED_SD]


@compiled
def draw_item_domain(rng: Generator, state: ChainState, priors: Priors, overrelax: bool) -> None:
    """Step 10. The mean and covariance of the item parameters psi, and the level of pooled guessing.

    Under an inverse-Wishart prior, mu = (kappa mu0 + sum psi) / (kappa + I) and
    S = S0 + sum (psi - mu)(psi - mu)' + kappa (mu - mu0)(mu - mu0)'. Then
    covariance ~ InverseWishart(S, df + I) and mean ~ Normal(mu, covariance / (kappa + I)).
    Under an LKJ prior the mean is still normal, and each SD and correlation takes a slice step; or, with
    `overrelax`, they all overshoot their modes, which offsets the drag of the items.
    """
    if priors.items.wishart:
        _draw_conjugate_domain(rng, state, priors)
    else:
        _draw_item_mean(rng, state, priors, REACH if overrelax else 1.0)
        scatter(state, priors, state.matrices[0])
        if overrelax:
            _overrelax_covariance(rng, state, priors)
        else:
            for _ in range(3):  # together about as good as one exact draw
                _draw_sds_and_correlations(rng, state, priors)
    if priors.pooled:
        precision = 1 / priors.level_sd**2
        weighted = priors.centre[C] * precision
        for i in range(len(state.items)):
            if priors.free[i, C]:
                precision += state.precision[C, C]
                weighted += state.precision[C, C] * state.items[i, C]
        state.mean[C] = normal(rng, weighted, precision)


@compiled
def stretch_covariance(covariance: NDArray, column: int, factor: float) -> None:
    """Multiply one SD by a factor, keeping the correlations."""
    for k in range(5):
        covariance[column, k] *= factor
        covariance[k, column] *= factor


@compiled
def _log_field(value: float, cohort: NDArray, priors: Priors, moments: Moments, field: int) -> float:
    cohort[field] = value
    return log_population(cohort, priors, moments)


@compiled
def _column_sum(items: NDArray, column: int) -> float:
    total = 0.0
    for i in range(len(items)):
        total += items[i, column]
    return total


@compiled
def _draw_conjugate_domain(rng: Generator, state: ChainState, priors: Priors) -> None:
    prior, linked, mean, centre = priors.items, priors.linked, state.mean, priors.centre
    count, squares, root = len(state.items), state.matrices[0], state.matrices[1]
    for k in linked:
        mean[k] = (prior.kappa * centre[k] + _column_sum(state.items, k)) / (prior.kappa + count)
    scatter(state, priors, squares)
    for r in linked:
        for c in linked:
            squares[r, c] += prior.scale[r, c] + prior.kappa * (mean[r] - centre[r]) * (mean[c] - centre[c])
    invert(squares, linked, root)
    cholesky(root, linked)
    wishart(rng, root, prior.df + count, linked, state.precision)
    invert(state.precision, linked, state.covariance)
    invert(state.precision, linked, root)
    cholesky(root, linked)
    add_normal(rng, mean, root, linked, 1 / math.sqrt(prior.kappa + count))


@compiled
def _draw_item_mean(rng: Generator, state: ChainState, priors: Priors, reach: float) -> None:
    """Normal(P^-1 M, P^-1), P = 1 / mean_sd^2 + I precision and M = mu0 / mean_sd^2 + precision sum psi."""
    linked, weight = priors.linked, 1 / priors.items.mean_sd**2
    precision, covariance = state.matrices[0], state.matrices[1]
    for r in linked:
        state.mean[r] *= 1 - reach
        for c in linked:
            precision[r, c] = len(state.items) * state.precision[r, c] + weight / priors.widths[r] ** 2 * (
                r == c
            )
    invert(precision, linked, covariance)
    for c in linked:
        weighted = weight / priors.widths[c] ** 2 * priors.centre[c]
        for k in linked:
            weighted += state.precision[c, k] * _column_sum(state.items, k)
        for r in linked:
            state.mean[r] += reach * covariance[r, c] * weighted
    cholesky(covariance, linked)
    add_normal(rng, state.mean, covariance, linked, math.sqrt(reach * (2 - reach)))


@compiled
def _draw_sds_and_correlations(rng: Generator, state: ChainState, priors: Priors) -> None:
    covariance, width = state.covariance, 5 / math.sqrt(len(state.items))
    for r in priors.linked:
        for c in priors.linked:
            if c <= r:
                scale = math.sqrt(covariance[r, r] * covariance[c, c])
                value = math.log(scale) / 2 if r == c else covariance[r, c] / scale
                slice_step(rng, _log_entry, value, width, 3, (state, priors, r, c))


@compiled
def _log_entry(value: float, state: ChainState, priors: Priors, r: int, c: int) -> float:
    """The density of a log SD, on the diagonal, or of a correlation."""
    covariance, log_jacobian = state.covariance, 0.0
    if r == c:
        stretch_covariance(covariance, r, math.exp(value) / math.sqrt(covariance[r, r]))
        log_jacobian = (len(priors.linked) + 1) * value
    else:
        covariance[r, c] = covariance[c, r] = value * math.sqrt(covariance[r, r] * covariance[c, c])
    return log_item_domain(state, priors, state.matrices[0]) + log_jacobian


@compiled
def _overrelax_covariance(rng: Generator, state: ChainState, priors: Priors) -> None:
    """Step on Bartlett's factor F, whose entries are nearly independent normals with SDs near 1.

    The precision is L L' with L = R F, where R R' is about the inverse of the items' sums of squares.
    """
    linked, squares, root, factor = priors.linked, state.matrices[0], state.matrices[1], state.matrices[2]
    for r in linked:
        for c in linked:
            factor[r, c] = squares[r, c] + 0.01 * (r == c)  # invertible even with very few items
    invert(factor, linked, root)
    cholesky(root, linked)
    invert(state.covariance, linked, factor)
    cholesky(factor, linked)
    for r in linked:
        for c in linked:
            for k in linked:
                factor[r, c] -= root[r, k] * factor[k, c] * (k < r)
            factor[r, c] /= root[r, r]
    for r in linked:
        for c in linked:
            if c <= r:
                overrelaxed_step(rng, _log_factor, factor[r, c], 0.3, (state, priors, r, c))


@compiled
def _log_factor(value: float, state: ChainState, priors: Priors, row: int, column: int) -> float:
    """The density of an entry of F."""
    linked, root, factor, lower = priors.linked, state.matrices[1], state.matrices[2], state.matrices[3]
    factor[row, column], log_jacobian = value, 0.0
    for r in linked:
        for c in linked:
            lower[r, c] = 0.0
            for k in linked:
                lower[r, c] += root[r, k] * factor[k, c]
    for done, k in enumerate(linked):
        log_jacobian -= (len(linked) + 2 + done) * math.log(factor[k, k])
    times_transpose(lower, linked, state.precision)
    invert(state.precision, linked, state.covariance)
    return log_item_domain(state, priors, state.matrices[0]) + log_jacobian
