"""The linear transformation model (Wang, Chang and Douglas, 2013)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.plugin import Parameter
from irtempo.model.times.base import TIME_DISCRIMINATION, TIME_INTENSITY, TIME_LOADING, starting_loadings
from irtempo.model.times.piecewise import BrokenLine, Piecewise

type Formula = Callable[[Array, Namespace], Array]


class Errors(NamedTuple):
    """A standard distribution."""

    sd: float
    log_density: Formula
    log_survival: Formula
    quantile: Formula


ERRORS = {
    "normal": Errors(
        1.0,
        lambda e, xp: -(e**2 + np.log(2 * np.pi)) / 2,
        lambda e, xp: xp.log_ndtr(-e),
        lambda p, xp: xp.ndtri(p),
    ),
    "logistic": Errors(
        np.pi / np.sqrt(3),
        lambda e, xp: -xp.abs(e) - 2 * xp.log1p(xp.exp(-xp.abs(e))),
        lambda e, xp: -xp.logaddexp(0.0, e),
        lambda p, xp: xp.logit(p),
    ),
    "extreme": Errors(
        np.pi / np.sqrt(6),
        lambda e, xp: e - xp.exp(e),
        lambda e, xp: -xp.exp(e),
        lambda p, xp: xp.log(-xp.log1p(-p)),
    ),
}


@dataclass(frozen=True, kw_only=True)
class LinearTransformation(Piecewise):
    """H(time) = e - time_loading speed, where each item's H is piecewise linear in ln(time).

    Speed has SD 1. H has the slopes `time_slope`, whose geometric mean is `time_discrimination`.
    `time_intensity` is the log of the median time at speed 0.

    Parameters
    ----------
    errors
        The distribution of e. "logistic" gives proportional odds, "extreme" proportional hazards, and
        "normal" a lognormal model whose shape is set free.
    intervals
        As in `Piecewise`.
    """

    errors: Literal["logistic", "normal", "extreme"] = "logistic"

    slope_name = "time_slope"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.errors not in ERRORS:
            raise ValueError(f"errors must be 'logistic', 'normal' or 'extreme', got {self.errors!r}.")

    @property
    def linked(self) -> tuple[Parameter, ...]:
        unit = float(np.log(self._errors.sd))
        return (
            replace(TIME_DISCRIMINATION, typical=(0.65 + unit, 0.2), centre=unit),
            TIME_INTENSITY,
            replace(TIME_LOADING, typical=(unit - 0.7, 0.25), centre=unit - 0.7),
        )

    def equations(self) -> list[str]:
        return [
            f"H(seconds) + time_loading speed ~ standard {self.errors}, with H of time_slope in ln(seconds) "
            f"on {self.intervals} intervals split at time_cut",
            "time_intensity is the log median time at speed 0, time_discrimination the geometric mean slope",
            self.bends_in_words(),
        ]

    def start(self, classical: Classical) -> dict[str, Array]:
        slope = self._errors.sd / classical.residual_sd
        return {
            "time_discrimination": slope,
            "time_intensity": classical.intensity,
            "time_loading": slope * starting_loadings(classical),
        }

    def declare(self, linked: Items, classical: Classical) -> dict[str, Array]:
        cuts, shape = self.declare_shape(classical)
        return {"time_slope": linked["time_discrimination"][:, None] * shape, "time_cut": cuts}

    def typical(self, linked: Items, rng: np.random.Generator) -> dict[str, Array]:
        slope = linked["time_discrimination"]
        cuts = self.cuts(linked["time_intensity"], np.hypot(self._errors.sd, linked["time_loading"]) / slope)
        shape = self.relative_slopes(self.typical_bends(linked, 0.1, rng), NUMPY)
        return {"time_slope": slope[:, None] * shape, "time_cut": cuts}

    def implied(self, items: Items) -> dict[str, Array]:
        if "time_slope" not in items:
            return {}
        return {"time_discrimination": np.exp(np.log(items["time_slope"]).mean(axis=-1))}

    def log_density(self, items: Items, speed: Array, time: Array, xp: Namespace = NUMPY) -> Array:
        log_slope = self._line(items, xp).log_slope(xp.log(time), xp) - xp.log(time)
        return self._errors.log_density(self._error(items, speed, time, xp), xp) + log_slope

    def log_survival(self, items: Items, speed: Array, time: Array, xp: Namespace = NUMPY) -> Array:
        return self._errors.log_survival(self._error(items, speed, time, xp), xp)

    def quantile(self, items: Items, speed: Array, probability: Array, xp: Namespace = NUMPY) -> Array:
        height = self._errors.quantile(probability, xp) - self._offset(items, speed, xp)
        return xp.exp(self._line(items, xp).solve(height, xp))

    def expected_time(self, items: Items, speed: Array) -> NDArray:
        heavy = (self.errors == "logistic") & (items["time_slope"][..., -1] <= 1)
        return np.where(heavy, np.inf, super().expected_time(items, speed))

    @property
    def _errors(self) -> Errors:
        return ERRORS[self.errors]

    def _line(self, items: Items, xp: Namespace) -> BrokenLine:
        return BrokenLine.of(xp.log(items["time_cut"]), items["time_slope"], xp)

    def _offset(self, items: Items, speed: Array, xp: Namespace) -> Array:
        """What is added to the line to give e."""
        level = self._errors.quantile(0.5, NUMPY) - self._line(items, xp).at(items["time_intensity"], xp)
        return level + items["time_loading"] * speed

    def _error(self, items: Items, speed: Array, time: Array, xp: Namespace) -> Array:
        return self._line(items, xp).at(xp.log(time), xp) + self._offset(items, speed, xp)
