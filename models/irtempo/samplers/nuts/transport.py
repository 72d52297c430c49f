"""Items as standardised offsets from where the item domain and their own data would put them.

Given the item domain's mean m and precision Q, an item's working coordinates w are close to normal. NUTS
samples the offset from that normal's mean, in its SDs. This is the centred form where the data are strong and
the non-centred form where they are weak, item by item, so that neither has a funnel (cf. Kleppe, 2019).

The map has two stages. The first is linear: near `centre` the likelihood has a `slope` g and a `curvature`
H, and the item domain's coordinates are `image` + J (w - centre), so that w has precision P = H + J'QJ and
mean centre + P^-1 (g + J'Q (m - image)). The second redoes the *pivot*, the intercept, given the rest. The
data pin it so tightly that its bends matter: it follows discrimination itself rather than its logarithm,
and it runs off as guessing nears the item's success rate.

Any values of the arrays give a valid change of variable. Good ones only make sampling faster.
"""

from typing import NamedTuple, Self

import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray

from irtempo.model import Array, Items, Problem
from irtempo.model.coordinates import Coordinates
from irtempo.model.tensors import TENSORS, Kernel
from irtempo.samplers.nuts import maps

_linear_pullback = Kernel(maps.transport_pullback, "f2 f1 f3 f2 f2 f1 f2 f2 f3", [4, 5, 6, 4])
_linear = Kernel(
    maps.transport,
    "f2 f1 f2 f2 f2 f3 f3 f2",
    [3, None, 5, 3],
    lambda x, out, g: dict(
        zip((0, 1, 2, 7), _linear_pullback(*g[:2], *out[2:], *x[:3], *x[4:6]), strict=True)
    ),
)


class Transport(NamedTuple):
    """The arrays that define the map. Items run along the last axis, and the pivot comes first in w.

    Attributes
    ----------
    drift
        How the slope changes with the log of the room that guessing leaves.
    room
        Rows for the success rate, its sampling variance, and that room and guessing at the centre.
        A negative guessing turns off its effect on the pivot's precision.
    """

    centre: Array
    image: Array
    jacobian: Array
    curvature: Array
    slope: Array
    drift: Array
    room: Array

    @classmethod
    def identity(cls, coordinates: Coordinates, working: NDArray) -> Self:
        """w = working + offset."""
        centre = working.T[_order(coordinates)]
        unit, zeros = np.repeat(np.eye(len(centre))[..., None], len(working), axis=2), np.zeros_like(centre)
        room = np.repeat(
            [[0.0], [1e30], [1e15], [-1.0]], len(working), axis=1
        )  # so wide that guessing does not count
        return cls(centre, zeros, 0 * unit, unit, zeros, zeros, room)

    @classmethod
    def fitted(
        cls, problem: Problem, peak: Items, free: NDArray, curvature: NDArray, guessing_slope: NDArray | None
    ) -> Self:
        """The map that suits a point.

        Parameters
        ----------
        peak
            The item parameters and the item domain there.
        free
            Which entries of w this map is to set.
        curvature
            The log posterior's negative Hessian in each item's working coordinates.
        guessing_slope
            The derivative of the gradient in those with respect to guessing, if guessing is estimated apart.
        """
        coordinates = problem.model.coordinates
        working, unit = coordinates.to_matrix(peak, working=True), np.eye(free.shape[1])
        image, both_free = coordinates.from_working(working)[0], free[:, :, None] & free[:, None, :]
        moved = np.stack([coordinates.from_working(working + 1e-6 * axis)[0] for axis in unit], axis=2)
        jacobian = both_free * (moved - image[..., None]) / 1e-6
        pull = jacobian.mT @ np.linalg.inv(peak["item_covariance"])
        own = np.where(
            both_free, maps.on_eigenvalues(curvature - pull @ jacobian, lambda v: np.maximum(v, 0)), unit
        )
        slope = (pull @ (image - peak["item_mean"])[..., None])[..., 0]  # the data balance the prior

        order, drift = _order(coordinates), np.zeros_like(slope)
        room = cls.identity(coordinates, working).room
        if guessing_slope is not None:
            assert problem.model.response is not None
            # The data pin the success rate at the ability about which the curve can turn most freely.
            turning = -own[:, 0, 1] / np.maximum(own[:, 1, 1], 1e-6) / peak["discrimination"]
            rate = problem.model.response.expected_score(peak, np.clip(turning, -3, 3))
            answers = np.bincount(problem.data.answers.item, minlength=len(rate))
            variance = (rate * (1 - rate) + 1e-3) / (answers + 1)
            room = np.stack(
                [
                    rate,
                    variance,
                    _room(rate - peak["guessing"], variance),
                    np.where(free[:, 1], peak["guessing"], -1),
                ]
            )
            drift = free * -guessing_slope * np.sqrt((rate - peak["guessing"]) ** 2 + 4 * variance)[:, None]
        arrays = (
            working[:, order],
            image,
            jacobian[..., order],
            own[:, order][..., order],
            slope[:, order],
            drift[:, order],
        )
        return cls(*(np.moveaxis(array, 0, -1) for array in arrays), room)  # type: ignore[call-arg]

    def apply(
        self,
        coordinates: Coordinates,
        offset: Array,
        mean: Array,
        covariance: Array,
        guessing: Array | None = None,
    ) -> tuple[Array, Array]:
        """The graph of the items x coordinates matrix of w, and of the log Jacobian."""
        order = _order(coordinates)
        back, offset = np.argsort(order), offset.T[order]
        inverse_root = pt.linalg.solve_triangular(
            pt.linalg.cholesky(covariance), pt.eye(len(order)), lower=True
        )
        slope, sharpness = self.slope, 1.0
        if guessing is not None:
            share = _room(self.room[0] - guessing, self.room[1]) / self.room[2]
            slope += self.drift * pt.log(share)
            sharpness = pt.where(self.room[3] < 0, 1.0, (share * (1 - self.room[3]) / (1 - guessing)) ** 2)
        working, log_jacobian, _, _ = _linear(offset, mean, inverse_root.T @ inverse_root, *self[:4], slope)

        change = working - self.centre
        bent = np.array([coordinates.parameters[k].name == "discrimination" for k in order])[:, None]
        pull = (self.curvature[0] * pt.where(bent, pt.expm1(change), change))[1:].sum(axis=0)
        here, beyond = (
            coordinates.from_working(working[0].set(self.centre[0] + step)[back].T, TENSORS)[0].T
            for step in (0, 1)
        )
        direction = inverse_root @ (beyond - here) * pt.neq(self.jacobian[order[0], 0], 0)
        precision = sharpness * self.curvature[0, 0] + (direction**2).sum(axis=0)
        evidence = sharpness * (slope[0] - pull) + (direction * (inverse_root @ (mean[:, None] - here))).sum(
            axis=0
        )
        pivot = self.centre[0] + evidence / precision + offset[0] / pt.sqrt(precision)
        return working[0].set(pivot)[back].T, log_jacobian[0] - pt.log(precision).sum() / 2


def _order(coordinates: Coordinates) -> NDArray:
    """The coordinates with difficulty, if there is one, moved to the front."""
    return np.argsort([parameter.name != "difficulty" for parameter in coordinates.parameters], kind="stable")


def _room(gap: Array, variance: Array) -> Array:
    """How far the success rate lies above guessing, kept positive by its sampling error."""
    return (gap + (gap**2 + 4 * variance) ** 0.5) / 2
