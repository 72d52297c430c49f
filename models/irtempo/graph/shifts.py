"""Shifts of items that the data fix only up to a constant, counted from the level that most of them share.

A sparse prior would find that level too, but it draws moderate shifts to 0, so that their intervals miss
them, and it gives each shift two modes. Here the level is a smooth function of shifts with a wide prior.
"""

import pymc as pm
from numpy.typing import NDArray

from irtempo.model.arrays import Array

NEGLIGIBLE = 0.04
"""As a share of the prior SD, a difference between shifts that no amount of data makes count."""

WIDTH = 5.0
"""A shift has a quarter of its weight when its squared distance from the level is so many variances."""

WIDENING = (0.5, 0.25, 0.125, 0.0, 0.0, 0.0)
"""In prior SDs, what each step adds to that distance. Starting wide leads to the largest cluster."""


def shared_level(shifts: Array, variance: NDArray, prior_sd: NDArray) -> Array:
    """For each column, a weighted mean in which the shifts far from it have next to no weight."""
    variance = variance + (NEGLIGIBLE * prior_sd) ** 2
    level = (shifts / variance).sum(axis=0) / (1 / variance).sum(axis=0)
    for widening in WIDENING:
        distance = (shifts - level) ** 2 / (WIDTH * variance + (widening * prior_sd) ** 2)
        weight = (1 / variance) / (1 + distance) ** 2
        level = (weight * shifts).sum(axis=0) / weight.sum(axis=0)
    return level


def declare_shifts(
    name: str, prior_sd: NDArray, precision: NDArray, anchored: NDArray, dims: tuple[str, str]
) -> Array:
    """Add a matrix of normal shifts, items by kinds, and return it less each column's `shared_level`.

    `precision` is about what the data give each entry. A column that is `anchored` has its level from a bank.
    """
    shifts = pm.Normal(name, 0, prior_sd, dims=dims, shape=precision.shape)
    variance, free = 1 / (precision + prior_sd**-2), 1.0 - anchored
    # No result depends on a free column's mean. Holding it spares NUTS a direction that is unlike the rest.
    pm.Potential(f"centred_{name}", -(shifts.sum(axis=0) ** 2 * (free / variance.sum(axis=0))).sum() / 2)
    return shifts - free * shared_level(shifts, variance, prior_sd)
