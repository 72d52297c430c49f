"""Lognormal times (van der Linden, 2006)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.plugin import Parameter
from irtempo.model.times.base import TIME_INTENSITY, NormalForm, TimeModel

TIME_DISCRIMINATION = Parameter("time_discrimination", "log", typical=(0.65, 0.2))


@dataclass(frozen=True, kw_only=True)
class Lognormal(TimeModel):
    """ln(time) ~ Normal(time_intensity - speed, 1 / time_discrimination^2).

    Examples
    --------
    The mean lies above the median of 30 seconds:

    >>> item = {"time_intensity": np.log(30), "time_discrimination": 2.0}
    >>> float(Lognormal().expected_time(item, speed=0.0).round(1))
    34.0
    """

    @property
    def linked(self) -> tuple[Parameter, ...]:
        return (TIME_DISCRIMINATION, TIME_INTENSITY)

    @property
    def speed_scales_time(self) -> bool:
        return True

    def equations(self) -> list[str]:
        return ["ln(seconds) ~ Normal(time_intensity - speed, 1 / time_discrimination^2)"]

    def start(self, classical: Classical) -> dict[str, Array]:
        return {"time_discrimination": 1 / classical.residual_sd, "time_intensity": classical.intensity}

    def normal_form(self, items: Items, xp: Namespace = NUMPY) -> NormalForm:
        intensity = items["time_intensity"]
        return NormalForm(intensity, xp.ones_like(intensity), items["time_discrimination"] ** 2)

    def log_density(self, items: Items, speed: Array, time: Array, xp: Namespace = NUMPY) -> Array:
        peak = xp.log(items["time_discrimination"] / time) - np.log(2 * np.pi) / 2
        return peak - self._residual(items, speed, time, xp) ** 2 / 2

    def log_survival(self, items: Items, speed: Array, time: Array, xp: Namespace = NUMPY) -> Array:
        return xp.log_ndtr(-self._residual(items, speed, time, xp))

    def quantile(self, items: Items, speed: Array, probability: Array, xp: Namespace = NUMPY) -> Array:
        return xp.exp(self._log_median(items, speed) + xp.ndtri(probability) / items["time_discrimination"])

    def expected_time(self, items: Items, speed: Array) -> NDArray:
        return np.exp(self._log_median(items, speed) + 0.5 / items["time_discrimination"] ** 2)

    def _log_median(self, items: Items, speed: Array) -> Array:
        return items["time_intensity"] - speed

    def _residual(self, items: Items, speed: Array, time: Array, xp: Namespace) -> Array:
        return items["time_discrimination"] * (xp.log(time) - self._log_median(items, speed))
