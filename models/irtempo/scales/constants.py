"""The intercept and slope that carry one bank's scale to another's, and their errors.

Every method makes some features of the common items agree, item by item or summed over the items. So one
least-squares problem gives them all, with their calibration errors and their jackknife.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.bank.uncertainty import derivatives, nearest_covariance, trait_of
from irtempo.errors import DataError
from irtempo.model import Items, ResponseModel, against_grid, take
from irtempo.scales.rescaling import Formula, items_of, levels, own_errors, rescaled

type Method = Literal["stocking-lord", "haebara", "mean-sigma", "mean-mean"]

_STEP = 1e-5


class Constants(NamedTuple):
    """A link of one trait. The covariances are of the intercept and the slope, for the persons at hand."""

    intercept: float
    slope: float
    calibration: NDArray
    jackknife: NDArray

    @property
    def covariance(self) -> NDArray:
        """The jackknife sees calibration errors too, so it counts only where it exceeds them."""
        return self.calibration + nearest_covariance(self.jackknife - self.calibration)

    @property
    def on_old_scale(self) -> NDArray:
        """The same error as that of a bank's scale, as in `CalibrationErrors`."""
        change = np.array([[1, -self.intercept / self.slope], [0, 1 / self.slope]])
        return change @ self.covariance @ change.T


@dataclass(frozen=True, eq=False)
class Anchors:
    """The same items in two banks, on one side, with their own errors and the old scale's weighted nodes."""

    model: Formula
    new: Items
    old: Items
    new_errors: NDArray
    old_errors: NDArray
    nodes: NDArray
    weights: NDArray
    free_slope: bool

    @classmethod
    def of(cls, new: ItemBank, old: ItemBank, side: str, nodes: NDArray, weights: NDArray) -> Self:
        """From banks with the same items in one order. Where items share a scale, that gives the slope."""
        model, models = getattr(old, side), [getattr(bank, side) for bank in (new, old)]
        free = any(parameter.name == one.scale for one in models for parameter in one.linked)
        items, errors = (
            [items_of(bank, model) for bank in (new, old)],
            [own_errors(bank, model) for bank in (new, old)],
        )
        # An item that was held at its banked value has the same error in both.
        held = (np.abs(levels(model, items[0], nodes) - levels(model, items[1], nodes)) < 1e-12).all(axis=1)
        new_errors, old_errors = (one * ~held[:, None, None] for one in errors)
        return cls(model, items[0], items[1], new_errors, old_errors, nodes, weights / weights.sum(), free)

    def take(self, rows: NDArray) -> Self:
        """Some of the anchors."""
        some = take(self.new, rows), take(self.old, rows), self.new_errors[rows], self.old_errors[rows]
        return type(self)(self.model, *some, self.nodes, self.weights, self.free_slope)

    def __len__(self) -> int:
        return len(self.new_errors)


@dataclass(frozen=True, eq=False)
class Criterion:
    """A method applied to some anchors. Its unknowns are the intercept and, if it is free, the log slope."""

    anchors: Anchors
    method: Method

    @cached_property
    def solution(self) -> tuple[float, float]:
        """The intercept and the slope."""
        return self._constants(self._unknowns)

    def with_errors(self) -> Constants:
        """The solution, with errors to first order."""
        anchors, at, (intercept, slope) = self.anchors, self._unknowns, self.solution
        gaps, steps = self._gaps(at), _STEP * np.eye(len(at))
        slopes = np.stack([self._gaps(at + step) - self._gaps(at - step) for step in steps], axis=-1) / (
            2 * _STEP
        )
        if self.method == "haebara":
            curvature, pull = slopes.mT @ slopes, slopes.mT @ gaps[..., None]
            gain = np.linalg.pinv(curvature.sum(axis=0)) @ slopes.mT
            without = np.linalg.pinv(curvature.sum(axis=0) - curvature) @ (pull.sum(axis=0) - pull)
        else:
            gain = np.linalg.pinv(slopes.sum(axis=0))
            without = np.linalg.pinv(slopes.sum(axis=0) - slopes) @ (gaps.sum(axis=0) - gaps)[..., None]
        without = without[..., 0] - without[..., 0].mean(axis=0)
        of_old = gain @ derivatives(self._features, anchors.old)
        of_new = gain @ derivatives(
            lambda x: self._features(rescaled(anchors.model, x, intercept, slope)), anchors.new
        )
        calibration = (of_old @ anchors.old_errors @ of_old.mT + of_new @ anchors.new_errors @ of_new.mT).sum(
            axis=0
        )
        jackknife = without.T @ without * (1 - 1 / len(anchors))
        change = np.diag([1, slope])[:, : len(at)]
        return Constants(intercept, slope, change @ calibration @ change.T, change @ jackknife @ change.T)

    @cached_property
    def _unknowns(self) -> NDArray:
        model, new, old = self.anchors.model, self.anchors.new, self.anchors.old
        intercept = np.median(old[model.location] - rescaled(model, new, 0, self._slope)[model.location])
        start = np.array([intercept, np.log(self._slope)])[: 1 + self.anchors.free_slope]

        def residuals(at: NDArray) -> NDArray:
            return self._gaps(at).ravel() if self.method == "haebara" else self._gaps(at).sum(axis=0)

        with np.errstate(all="ignore"):
            found = scipy.optimize.least_squares(residuals, start, xtol=1e-12, ftol=1e-14, gtol=1e-14)
        sizes = np.linalg.svd(found.jac, compute_uv=False)
        if not (found.success and len(sizes) == len(start) and sizes[-1] > 1e-6 * sizes[0]):
            raise DataError(
                f"The common items do not settle the scale of {trait_of(model)} by the {self.method} method. "
                "Check that they are the same items in both banks, or choose another method."
            )
        return found.x

    @cached_property
    def _slope(self) -> float:
        """That which gives the items' own scales the same mean."""
        scale = self.anchors.model.scale
        return float(self.anchors.new[scale].mean() / self.anchors.old[scale].mean()) if scale else 1.0

    @cached_property
    def _target(self) -> NDArray:
        return self._features(self.anchors.old)

    def _constants(self, at: NDArray) -> tuple[float, float]:
        return float(at[0]), float(np.exp(at[1])) if len(at) > 1 else self._slope

    def _gaps(self, at: NDArray) -> NDArray:
        return (
            self._features(rescaled(self.anchors.model, self.anchors.new, *self._constants(at)))
            - self._target
        )

    def _features(self, items: Items) -> NDArray:
        """What should agree, items x features. Times are always linked by their mean logs."""
        model, nodes, roots = self.anchors.model, self.anchors.nodes, np.sqrt(self.anchors.weights)
        if self.method == "stocking-lord" or not isinstance(model, ResponseModel):
            return levels(model, items, nodes) * roots
        if self.method == "haebara":
            return np.hstack(model.probabilities(against_grid(items), nodes) * roots)
        places = items[getattr(model, "boundary", model.location)].reshape(len(self.anchors), -1)
        spread = np.nansum(places**2, axis=1) if self.method == "mean-sigma" else items[str(model.scale)]
        return np.column_stack([np.nansum(places, axis=1), spread * self.anchors.free_slope])
