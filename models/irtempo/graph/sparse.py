"""Effects of which most are negligible: a mixture of normal priors, in coordinates that suit NUTS."""

from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.logprob.transforms import Transform

from irtempo.model.arrays import Array

KNEE = 3.0
"""In the sampler's units, where the narrow scale gives way to the wide one."""


class Widened(Transform):
    """Stretches the neighbourhood of 0, where the prior has its spike.

    A unit step is `narrow` there and `wide` far away, so that one step size serves both.
    """

    name = "widened"

    def __init__(self, narrow: NDArray, wide: NDArray) -> None:
        self._near, self._far = (KNEE * narrow) ** 2, wide**2

    def backward(self, value: Array, *inputs: Array) -> Array:
        return value * pt.sqrt((self._near + self._far * value**2) / (KNEE**2 + value**2))

    def forward(self, value: Array, *inputs: Array) -> Array:
        gap = self._near - value**2
        return value * KNEE * pt.sqrt(2 / (gap + pt.sqrt(gap**2 + 4 * self._far * (KNEE * value) ** 2)))

    def log_jac_det(self, value: Array, *inputs: Array) -> Array:
        above, below = self._near + self._far * value**2, KNEE**2 + value**2
        return pt.log(above / below) / 2 + pt.log1p(value**2 * (self._far / above - 1 / below))


def declare_sparse(
    name: str, shares: Sequence[float], sds: NDArray, precision: NDArray, dims: tuple[str, str]
) -> Array:
    """Add a matrix of normal mixtures around 0, with a row of rising `sds` for each column.

    `precision` is about what the data give each entry. A poor guess only slows NUTS.
    """

    def log_density(value: Array) -> Array:
        widest, *others = (
            np.log(share / (np.sqrt(2 * np.pi) * sd)) - value**2 * (0.5 / sd**2)
            for share, sd in zip(shares[::-1], sds.T[::-1], strict=True)
        )
        return widest + pt.log1p(sum(pt.exp(other - widest) for other in others))

    def random(rng: np.random.Generator, size: tuple[int, ...]) -> NDArray:
        return rng.normal(0, sds[np.arange(len(sds)), rng.choice(len(shares), size, p=shares)])

    transform = Widened(*((precision + sd**-2) ** -0.5 for sd in (sds[:, 0], sds[:, -1])))
    return pm.CustomDist(
        name, logp=log_density, random=random, default_transform=transform, dims=dims, shape=precision.shape
    )
