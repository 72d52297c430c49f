"""Choosing the arrays of a `Transport` from the posterior's shape at one point."""

import numpy as np
from numpy.typing import NDArray

from irtempo.model import Items, Problem
from irtempo.samplers.nuts.domain import ItemPriors
from irtempo.samplers.nuts.reparameterise.items import Transport, pivot_first, room_above
from irtempo.samplers.nuts.reparameterise.whitening import on_eigenvalues

RESTRAINT = 3.0
"""About what a dozen answers say of log discrimination, and so nothing to an item that has many."""


def fitted_transport(
    problem: Problem,
    mode: Items,
    priors: ItemPriors,
    free: NDArray,
    curvature: NDArray,
    guessing_slope: NDArray | None,
    gradient: NDArray | None = None,
) -> Transport:
    """The map that suits a point.

    Parameters
    ----------
    mode, priors
        The item parameters with their `working` coordinates, and the items' priors there.
    free
        Which entries of the working coordinates this map is to set.
    curvature
        The log posterior's negative Hessian in each item's working coordinates.
    guessing_slope
        The derivative of the gradient in those with respect to guessing, if guessing is estimated apart.
    gradient
        That gradient itself. Without it the point is taken to be where the data balance the prior, which
        suits a skewed likelihood, but magnifies every error in the point if the prior is far the tighter.
    """
    coordinates = problem.model.coordinates
    working, unit = mode["working"], np.eye(free.shape[1])
    image, both_free = coordinates.from_working(working)[0], free[:, :, None] & free[:, None, :]
    moved = np.stack([coordinates.from_working(working + 1e-6 * axis)[0] for axis in unit], axis=2)
    jacobian = both_free * (moved - image[..., None]) / 1e-6
    gap = image - priors.mean
    pull = jacobian.mT @ np.linalg.inv(priors.covariance)
    own = np.where(both_free, on_eigenvalues(curvature - pull @ jacobian, lambda v: np.maximum(v, 0)), unit)
    slope = (pull @ gap[..., None])[..., 0]
    if gradient is not None:
        logs = [coordinates.from_working(working + 1e-6 * axis)[1].sum(axis=1) for axis in (0, *unit)]
        slope += free * (gradient - (np.transpose(logs[1:]) - logs[0][:, None]) / 1e-6)  # less the Jacobian's

    explained, drift = np.zeros(len(slope)), np.zeros_like(slope)
    if coordinates.has_intercept:
        response = problem.model.response and problem.model.response.right_or_wrong
        noise = getattr(response, "ogive_scale", 1.7)  # the others are logistic, or about so
        explained = both_free[:, 0, 1] / (1 + (noise / mode["discrimination"]) ** 2)
    room = Transport.identity(coordinates, working).room
    if guessing_slope is not None:
        rate, variance = _pinned_rate(problem, mode, own)
        gap = rate - mode["guessing"]
        room = np.stack(
            [rate, variance, room_above(gap, variance), np.where(free[:, 1], mode["guessing"], -1)]
        )
        drift = free * -guessing_slope * np.sqrt(gap**2 + 4 * variance)[:, None]

    order = pivot_first(coordinates)
    arrays = (
        working[:, order],
        image,
        jacobian[..., order],
        own[:, order][..., order],
        slope[:, order],
        explained,
        drift[:, order],
    )
    rest = room, _walls(problem, free), np.stack([RESTRAINT * free[:, 0], priors.mean[:, 0]]), np.ones(1)
    return Transport(*(np.moveaxis(array, 0, -1) for array in arrays), *rest)  # type: ignore[call-arg]


def _walls(problem: Problem, free: NDArray) -> NDArray:
    """`Transport.wall`, from how many answers fall short of either end of each item's scale."""
    coordinates, (_, item, category) = problem.model.coordinates, problem.data.answers
    pivot, highest = pivot_first(coordinates)[0], problem.data.categories[item] - 1
    if coordinates.parameters[pivot].name != "difficulty":
        return np.zeros(len(free))
    below, above = (np.bincount(item, short, len(free)) for short in (category < highest, category > 0))
    loose = free[:, pivot] & ~problem.is_banked("difficulty")  # a bank's prior keeps an item off its wall
    return loose * ((1 + below) ** -2.0 - (1 + above) ** -2.0)


def _pinned_rate(problem: Problem, mode: Items, curvature: NDArray) -> tuple[NDArray, NDArray]:
    """The success rate at the ability about which each curve turns most freely, and its sampling variance."""
    assert problem.model.response is not None
    turning = -curvature[:, 0, 1] / np.maximum(curvature[:, 1, 1], 1e-6) / mode["discrimination"]
    rate = problem.model.response.right_or_wrong.expected_score(mode, np.clip(turning, -3, 3))
    answers = np.bincount(problem.data.answers.item, minlength=len(rate))
    return rate, (rate * (1 - rate) + 1e-3) / (answers + 1)
