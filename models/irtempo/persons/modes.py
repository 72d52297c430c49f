"""Estimates of ability that maximise something: ML, MAP and Warm's weighted likelihood.

The highest node of a grid picks among several modes. The curves are smooth at the scale of one item, however
long the test, so a quartic through five nodes then places the mode to about 1e-6.
"""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.polynomial import polynomial
from numpy.typing import NDArray

from irtempo.model.cells import Cells
from irtempo.model.responses.base import TINY
from irtempo.persons.ability import AbilityPrior, Curves
from irtempo.persons.grid import Grid
from irtempo.persons.mixtures import mixture_moments

_STENCIL = np.arange(-2, 3)
_TO_QUARTIC = np.linalg.inv(np.vander(_STENCIL, increasing=True))
_FLAT = 1e-9
"""A bound whose log likelihood is this close to the maximum is the maximum: the rest is rounding."""


class Mode(NamedTuple):
    """For each person: the estimate, its standard error, the maximum, and whether it lies at a bound."""

    ability: NDArray
    sd: NDArray
    log_likelihood: NDArray
    at_bound: NDArray[np.bool_]


def ability_mode(
    curves: Curves,
    cells: Cells,
    bounds: tuple[float, float],
    *,
    prior: AbilityPrior | None = None,
    weighted: bool = False,
    population_sd: float = 1.0,
) -> Mode:
    """The maximum-likelihood estimate within bounds; the MAP with a `prior`; the WLE if `weighted`.

    The standard error is 1 / sqrt(test information + the prior's precision).
    """
    low, high = bounds
    grid = Grid.spanning(low, high, min(curves.detail(population_sd) / 10, population_sd / 20)).widened(2)
    step = grid.spacing
    log_likelihood, information = curves.log_likelihood(cells, grid), curves.information(cells, grid)
    height = log_likelihood if prior is None else log_likelihood + prior.log_density(grid.nodes)
    push = step * curves.warm_term(cells, grid) / (2 * information + TINY) if weighted else None
    best = 2 + _highest(
        (height if push is None else height + scipy.integrate.cumulative_trapezoid(push, initial=0))[:, 2:-2]
    )

    def quartic(values: NDArray) -> NDArray:
        return _TO_QUARTIC @ np.take_along_axis(values, best[:, None] + _STENCIL, axis=1).T

    slope = np.zeros((5, cells.persons)) if push is None else quartic(push)
    slope[:4] += polynomial.polyder(quartic(height))
    offset = _descending_root(slope)
    rise = polynomial.polyval(offset, polynomial.polyint(slope), tensor=False)
    at_low, at_high = (
        (best == node) & ((outward * offset >= 0) | (rise < _FLAT))
        for node, outward in ((2, -1), (grid.size - 3, 1))
    )
    offset[at_low | at_high] = 0
    ability = np.select([at_low, at_high], [low, high], grid.nodes[best] + step * offset)
    precision = np.exp(polynomial.polyval(offset, quartic(np.log(information + TINY)), tensor=False))
    if prior is not None:
        precision += mixture_moments(prior.weights, prior.means, prior.variance)[1] ** -2
    maximum = polynomial.polyval(offset, quartic(log_likelihood), tensor=False)
    return Mode(ability, precision**-0.5, maximum, at_low | at_high)


def _highest(values: NDArray) -> NDArray:
    near = values.max(axis=1) - _FLAT
    return np.select(
        [values[:, 0] >= near, values[:, -1] >= near], [0, values.shape[1] - 1], values.argmax(axis=1)
    )


def _descending_root(coefficients: NDArray) -> NDArray:
    """Where polynomials fall through zero between -1 and 1, by bisection."""
    root = np.zeros(coefficients.shape[1])
    for step in 0.5 ** np.arange(1, 36):
        root += step * np.sign(polynomial.polyval(root, coefficients, tensor=False))
    return root
