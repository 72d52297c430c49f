"""The posterior probability that ability lies above a cut."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.model import Cohort
from irtempo.persons.ability import AbilityPrior
from irtempo.persons.grid import Grid

if TYPE_CHECKING:
    from irtempo.persons.engine import Posterior


def chances_above(posterior: Posterior, cuts: NDArray) -> NDArray:
    """Persons x cuts, for a single ability."""
    coarse = posterior.resolving_grid
    grid = coarse._replace(size=2 * coarse.size)
    prior = AbilityPrior.given_times(posterior.cohort, posterior.given_times)
    logs = posterior.curves.log_likelihood(posterior.cells, grid) + prior.log_density(grid.nodes)
    masses = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -100))
    return shares_above(masses, grid, normal_scores(posterior.cohort, cuts))


def normal_scores(cohort: Cohort, abilities: NDArray) -> NDArray:
    """The inverse of `Cohort.ability_at`."""
    return abilities if cohort.shape is None else cohort.shape.score(abilities)


def shares_above(masses: NDArray, grid: Grid, cuts: NDArray) -> NDArray:
    """The share of each row's smooth density that lies above each cut.

    The density's sinc interpolant is integrated, which errs by 1e-8 when the spacing is half of its SD.
    """
    weights = 0.5 + special.sici(np.pi * (grid.nodes[:, None] - cuts) / grid.spacing)[0] / np.pi
    return np.clip(masses @ weights / masses.sum(axis=1, keepdims=True), 0, 1)
