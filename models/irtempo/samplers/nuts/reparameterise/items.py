"""Items as standardised offsets from where the item domain and their own data would put them.

Given the item domain's mean m and precision Q, an item's working coordinates w are close to normal. NUTS
samples the offset from that normal's mean, in its SDs. This is the centred form where the data are strong and
the non-centred form where they are weak, item by item, so that neither has a funnel (cf. Kleppe, 2019).

The map has two stages. The first is linear: near `centre` the likelihood has a `slope` g and a `curvature`
H, and the item domain's coordinates are `image` + J (w - centre), so that w has precision P = H + J'QJ and
mean centre + P^-1 (g + J'Q (m - image)). The second redoes the *pivot*, the intercept, given the rest. The
data pin the item's success rate so tightly that the pivot's bends matter: it stretches with
sqrt(1 + discrimination^2), and it runs off as guessing nears that rate.

Any values of the arrays give a valid change of variable. Good ones only make sampling faster.
"""

from typing import NamedTuple, Self

import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray

from irtempo._compiled.tensors import TENSORS
from irtempo.model import Array
from irtempo.model.coordinates import Coordinates

COMPRESSION = 0.8
"""The share by which steps shrink at a wall."""


class Transport(NamedTuple):
    """The arrays that define the map. Items run along the last axis, and the pivot comes first in w.

    Attributes
    ----------
    explained
        The share of the variance of the item's latent response that is due to ability, at the centre.
    drift
        How the slope changes with the log of the room that guessing leaves.
    room
        Rows for the success rate, its sampling variance, and that room and guessing at the centre.
        A negative guessing turns off its effect on the pivot's precision.
    wall
        1 for an item that everybody got right, -1 for one that nobody did, and soon 0 for others. Such an
        item's likelihood is flat on one side and a wall on the other, whatever its discrimination. So the
        pivot's offset is compressed towards the wall, and the pivot stretches less.
    restraint
        Rows for a curvature that is added in log discrimination, and for the item's prior mean of that at the
        centre. With few answers the likelihood is flat up to a wall, which H misses, and an offset that grew
        with the domain's SD would be driven into it. The restraint moves with the domain's mean.
    fitted
        1, or 0 for the identity, which says nothing of the items' likelihoods.
    """

    centre: Array
    image: Array
    jacobian: Array
    curvature: Array
    slope: Array
    explained: Array
    drift: Array
    room: Array
    wall: Array
    restraint: Array
    fitted: Array

    @classmethod
    def identity(cls, coordinates: Coordinates, working: NDArray) -> Self:
        """w = working + offset."""
        centre = working.T[pivot_first(coordinates)]
        unit, zeros = np.repeat(np.eye(len(centre))[..., None], len(working), axis=2), np.zeros_like(centre)
        room = np.repeat(
            [[0.0], [1e30], [1e15], [-1.0]], len(working), axis=1
        )  # so wide that guessing does not count
        plain = zeros[0], zeros[[0, 0]], np.zeros(1)
        return cls(centre, zeros, 0 * unit, unit, zeros, zeros[0], zeros, room, *plain)

    def apply(
        self,
        coordinates: Coordinates,
        offset: Array,
        mean: Array,
        covariance: Array,
        guessing: Array | None = None,
    ) -> tuple[Array, Array]:
        """The graph of the items x coordinates matrix of w, and of the log Jacobian.

        `offset` has a row for each item. `mean` and `covariance` are each item's own, or common to all.
        """
        order = pivot_first(coordinates)
        back, offset = np.argsort(order), offset.T[order]
        inverse_root = pt.linalg.solve_triangular(
            pt.linalg.cholesky(covariance), pt.eye(len(order)), lower=True, b_ndim=2
        )

        def whitened(columns: Array) -> Array:
            if inverse_root.ndim == 2:
                return inverse_root @ columns
            return (pt.moveaxis(inverse_root, 0, -1) * columns).sum(axis=1)

        slope, sharpness = self.slope, 1.0
        if guessing is not None:
            share = room_above(self.room[0] - guessing, self.room[1]) / self.room[2]
            slope += self.drift * pt.log(share)
            # If guessing can explain the whole test, the domain moves to where the data pin no pivot.
            above_chance = pt.sigmoid(2 * (((self.room[0] - guessing) / pt.sqrt(self.room[1])).mean() - 1))
            sharpness = above_chance * (share * (1 - self.room[3]) / (1 - guessing)) ** 2
            sharpness = pt.where(self.room[3] < 0, 1.0, sharpness)
        curvature = self.curvature
        if coordinates.has_intercept:
            curvature = curvature[1, 1].inc(self.restraint[0])
            slope = slope[1].inc(self.restraint[0] * (mean[..., 0] - self.restraint[1]))
        working, log_jacobian = self._linear(offset, mean, inverse_root.mT @ inverse_root, slope, curvature)

        change, stretch = working - self.centre, 1.0
        pulls = self.curvature[0] * change
        if coordinates.has_intercept:
            stretch = pt.sqrt(1 + self.explained * pt.expm1(2 * change[1]))
            loading = (pt.exp(change[1]) / stretch - 1) / (1 - self.explained)  # like ln a, but it levels off
            level = self.curvature[0, 0] * self.centre[0]
            turning = self.curvature[0, 1] + self.explained * level
            pulls = pulls[1].set(turning * loading - level * (1 - 1 / stretch))
        here, beyond = (
            coordinates.from_working(working[0].set(self.centre[0] + step)[back].T, TENSORS)[0].T
            for step in (0, 1)
        )
        direction = whitened(beyond - here) * pt.neq(self.jacobian[order[0], 0], 0)
        softer = pt.exp((1 - abs(self.wall) / 2) * pt.log(stretch))
        precision = sharpness * self.curvature[0, 0] / softer + (direction**2).sum(axis=0)
        evidence = sharpness * (slope[0] - pulls[1:].sum(axis=0))
        evidence += (direction * whitened(mean.T - here)).sum(axis=0)
        towards = 2 * pt.sign(self.wall) * offset[0]
        bent = offset[0] - COMPRESSION * self.wall * (pt.softplus(towards) - np.log(2)) / 2
        log_jacobian += pt.log(1 - COMPRESSION * abs(self.wall) * pt.sigmoid(towards)).sum()
        pivot = self.centre[0] + evidence / precision + bent / pt.sqrt(precision)
        return working[0].set(pivot)[back].T, log_jacobian - pt.log(precision).sum() / 2

    def _linear(
        self, offset: Array, mean: Array, precision: Array, slope: Array, curvature: Array
    ) -> tuple[Array, Array]:
        """w, and the log Jacobian of all its coordinates but the first, on which the others do not depend."""
        jacobian, curvature = (pt.moveaxis(x, -1, 0) for x in (self.jacobian, curvature))
        pull = jacobian.mT @ precision
        root = pt.linalg.cholesky(pull @ jacobian + curvature)
        force = (pull @ (mean - self.image.T)[..., None])[..., 0] + slope.T
        shift = pt.linalg.solve_triangular(root, force, lower=True, b_ndim=1)
        move = pt.linalg.solve_triangular(root.mT, shift + offset.T, lower=False, b_ndim=1)
        return self.centre + move.T, -pt.log(pt.diagonal(root, axis1=1, axis2=2)[:, 1:]).sum()


def pivot_first(coordinates: Coordinates) -> NDArray:
    """The coordinates with difficulty, if there is one, moved to the front."""
    return np.argsort([parameter.name != "difficulty" for parameter in coordinates.parameters], kind="stable")


def room_above(gap: Array, variance: Array) -> Array:
    """How far the success rate lies above guessing, kept positive by its sampling error."""
    return (gap + (gap**2 + 4 * variance) ** 0.5) / 2
