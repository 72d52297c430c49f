"""Which common items have moved between two calibrations, and should not carry the link."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.bank.uncertainty import derivatives, sensitivity
from irtempo.model import Items
from irtempo.scales.constants import Anchors, Criterion, Method
from irtempo.scales.rescaling import levels, rescaled

FEWEST_ANCHORS = 3
FALSE_REMOVALS = 0.05
"""The chance that any sound anchor stands out, before the size of its shift is looked at."""

_SHIFTS = np.sinh(np.linspace(-2.5, 2.5, 31))
_MEDIAN_DEVIATION = special.ndtri(0.75)


class Shifts(NamedTuple):
    """For each anchor: its shift under a link, its standard error, and how it stands among the others."""

    shift: NDArray
    sd: NDArray
    deviation: NDArray
    z: NDArray

    def beyond_errors(self, used: NDArray) -> float:
        """The SD of the true shifts of some anchors, by the method of moments.

        It is 0 unless their errors fail to explain the shifts at the 1% level, and NaN without errors.
        """
        known = used & ~np.isnan(self.sd)
        if (count := known.sum()) < FEWEST_ANCHORS:
            return np.nan
        shift, weights = self.shift[known], self.sd[known] ** -2
        squares = weights @ (shift - np.average(shift, weights=weights)) ** 2
        variance = (squares - count + 1) / (weights.sum() - weights @ weights / weights.sum())
        return float(np.sqrt(variance)) if special.chdtrc(count - 1, squares) < 0.01 else 0.0


class Side:
    """The anchors that two banks both know on one side, at `rows` of all the common items."""

    def __init__(self, anchors: Anchors, rows: NDArray, method: Method, least: float) -> None:
        self.anchors, self.rows, self.method, self.least = anchors, rows, method, least
        self._curves = np.column_stack([self._mean_level(anchors.old, shift) for shift in _SHIFTS])
        self._slope = (
            self._mean_level(anchors.old, -0.01) - self._mean_level(anchors.old, 0.01)
        ) / 0.02 + 1e-12
        self._noise = 1 / (
            sensitivity(anchors.model, anchors.old, anchors.nodes)[0] @ anchors.weights + 1e-12
        )
        self._old_variance = self._variance(derivatives(self._mean_level, anchors.old), anchors.old_errors)

    def criterion(self, used: NDArray) -> Criterion:
        """The link through those of all the common items that are `used`."""
        return Criterion(self.anchors.take(used[self.rows]), self.method)

    def shifts(self, used: NDArray, intercept: float, slope: float) -> Shifts:
        """How far each old item must move to give the population the new item's mean score or log time."""
        anchors, used = self.anchors, used[self.rows]

        def level(items: Items) -> NDArray:
            return self._mean_level(rescaled(anchors.model, items, intercept, slope))

        pairs = zip(level(anchors.new), self._curves, strict=True)
        shift = np.array([np.interp(-new, -curve, _SHIFTS) for new, curve in pairs])
        variance = self._old_variance + self._variance(derivatives(level, anchors.new), anchors.new_errors)
        deviation = shift - np.median(shift[used])
        # Where most anchors differ by more than their known errors, each is held against the others.
        factors = np.append(0, np.geomspace(1e-8, 1e3, 600))[:, None]
        sds = np.sqrt(variance + factors * self._noise + 1e-12)
        typical = np.median(np.abs(deviation[used]) / sds[:, used], axis=1)
        z = deviation / sds[np.argmax(typical <= _MEDIAN_DEVIATION)]
        return Shifts(shift, np.sqrt(np.where(variance > 0, variance, np.nan)), deviation, z)

    def _mean_level(self, items: Items, shift: float = 0.0) -> NDArray:
        return levels(self.anchors.model, items, self.anchors.nodes - shift) @ self.anchors.weights

    def _variance(self, slopes: NDArray, errors: NDArray) -> NDArray:
        return np.einsum("ik,ikl,il->i", slopes, errors, slopes) / self._slope**2


def drifted(sides: Mapping[str, Side], used: NDArray) -> NDArray:
    """For each common item, the name of the side on which it has drifted, or nothing.

    The clearest is taken out and the link made again, until none stands out or only half are left. An item
    that has changed on either side is no longer the same item, and leaves both links.
    """
    used, reasons = used.copy(), np.full(len(used), "", dtype=object)
    fewest = {name: max(FEWEST_ANCHORS, (used[side.rows].sum() + 1) // 2) for name, side in sides.items()}
    critical = -special.ndtri(FALSE_REMOVALS / 2 / sum(used[side.rows].sum() for side in sides.values()))
    while True:
        scores, spare = np.zeros((len(sides), len(used))), used.copy()
        for score, (name, side) in zip(scores, sides.items(), strict=True):
            shifts = side.shifts(used, *side.criterion(used).solution)
            score[side.rows] = np.abs(shifts.z) * (np.abs(shifts.deviation) >= side.least)
            spare[side.rows] &= used[side.rows].sum() > fewest[name]
        which, item = np.unravel_index(np.argmax(scores * spare), scores.shape)
        if not spare[item] or scores[which, item] <= critical:
            return reasons
        used[item], reasons[item] = False, list(sides)[which]
