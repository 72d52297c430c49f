"""The distribution of the items' parameters in PyMC, given the item domain."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.logprob.transforms import Transform
from scipy import special

from irtempo._compiled.tensors import TENSORS
from irtempo.model.arrays import Array
from irtempo.model.coordinates import Coordinates

SWEEPS = 40
"""Of the Gibbs sampler that brings a prior draw within its bounds."""


class Working(Transform):
    """Lets samplers move in the working coordinates, whichever the prior is stated in."""

    name = "working"
    ndim_supp = 1

    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates = coordinates

    def forward(self, value: Array, *inputs: Any) -> Array:
        return self.coordinates.to_matrix(self.coordinates.to_items(value, TENSORS), TENSORS, working=True)

    def backward(self, value: Array, *inputs: Any) -> Array:
        return self.coordinates.from_working(value, TENSORS)[0]

    def log_jac_det(self, value: Array, *inputs: Any) -> Array:
        return self.coordinates.from_working(value, TENSORS)[1].sum(axis=-1)


def declare_item_matrix(coordinates: Coordinates, mean: Array, covariance: Array) -> Array:
    """Add `item_parameters`: normal rows, of which paper coordinates keep the discriminations positive."""
    settings: dict[str, Any] = {
        "dims": ("item", "parameter"),
        "shape": (pm.modelcontext(None).dim_lengths["item"], len(coordinates.labels)),
        "default_transform": Working(coordinates),
    }
    positive = np.array([coordinates.paper and p.scale == "log" for p in coordinates.parameters])
    if not positive.any():
        return pm.MvNormal("item_parameters", mean, cov=covariance, **settings)

    def log_density(value: Array, mean: Array, covariance: Array) -> Array:
        inside = pt.all(value[..., np.flatnonzero(positive)] > 0, axis=-1)
        return pt.where(inside, pm.logp(pm.MvNormal.dist(mean, cov=covariance), value), -np.inf)

    return pm.CustomDist(
        "item_parameters",
        mean,
        covariance,
        logp=log_density,
        random=partial(truncated_normal, positive),
        support_point=lambda rv, size, mean, _: pt.where(positive, pt.maximum(mean, 0.5), mean),
        signature="(p),(p,p)->(p)",
        **settings,
    )


def truncated_normal(
    positive: NDArray, mean: NDArray, covariance: NDArray, rng: np.random.Generator, size: Any = None
) -> NDArray:
    """Normal rows, given that the `positive` columns are above 0.

    A row that falls outside is moved by Gibbs sampling, since a vague prior can leave too little inside for
    rejection to find.
    """
    mean = np.broadcast_to(mean, (*(np.shape(mean)[:-1] if size is None else size), len(positive)))
    covariance = np.reshape(covariance, (len(positive),) * 2)
    draws = mean + rng.standard_normal(mean.shape) @ np.linalg.cholesky(covariance).T
    outside = (draws[..., positive] <= 0).any(axis=-1)
    centre, first = mean[outside][:, positive], draws[outside][:, positive]
    precision, moved = np.linalg.inv(covariance[np.ix_(positive, positive)]), first.copy()
    for k in [*range(len(precision))] * SWEEPS * bool(outside.any()):
        sd = precision[k, k] ** -0.5
        expected = moved[:, k] - (moved - centre) @ precision[k] * sd**2
        score = special.ndtri_exp(special.log_ndtr(expected / sd) - rng.standard_exponential(len(moved)))
        moved[:, k] = np.maximum(expected - sd * score, 1e-12)
    redrawn = draws[outside] + (moved - first) @ precision @ covariance[positive]  # the rest follows suit
    redrawn[:, positive] = moved
    draws[outside] = redrawn
    return draws
