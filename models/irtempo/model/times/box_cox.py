"""Times that are normal after a power transformation (Klein Entink, van der Linden and Fox, 2009)."""

import numpy as np
from numpy.typing import NDArray

from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.plugin import Parameter
from irtempo.model.responses.base import TINY
from irtempo.model.times.base import TIME_DISCRIMINATION, TIME_INTENSITY
from irtempo.model.times.referenced import Referenced


class BoxCox(Referenced):
    """(x^power - 1) / power ~ Normal(time_intensity - ln(reference_time) - speed, 1 / time_discrimination^2).

    Here x is time / reference_time, and all items share `time_power`. The normal distribution is cut off
    where the transformation ends. A power of 0 gives `Lognormal`; from -1 up to 0 the mean time is infinite.
    """

    shared = ("time_power", "reference_time")

    @property
    def linked(self) -> tuple[Parameter, ...]:
        return (TIME_DISCRIMINATION, TIME_INTENSITY)

    def equations(self) -> list[str]:
        return [
            "((seconds / reference_time)^time_power - 1) / time_power ~ "
            "Normal(time_intensity - ln(reference_time) - speed, 1 / time_discrimination^2)",
            "the normal distribution is cut off where the transformation ends",
            "time_power is common to all items and ~ Normal(0, 0.5^2)",
            self.reference_in_words(),
        ]

    def start(self, classical: Classical) -> dict[str, Array]:
        lognormal = {"time_discrimination": 1 / classical.residual_sd, "time_intensity": classical.intensity}
        power = {"time_power": np.full(len(classical.intensity), 0.02), "common_time_power": 0.02}
        return super().start(classical) | lognormal | power

    def declare_shared(self, name: str, classical: Classical) -> Array:
        import pymc as pm

        if name == "time_power":
            return pm.Normal("common_time_power", 0, 0.5, initval=0.02)
        return super().declare_shared(name, classical)

    def typical(self, linked: Items, rng: np.random.Generator) -> dict[str, Array]:
        return super().typical(linked, rng) | {"time_power": 0.3}

    def log_density(self, items: Items, speed: Array, time: Array, xp: Namespace = NUMPY) -> Array:
        log_slope = items["time_power"] * (xp.log(time) - xp.log(items["reference_time"])) - xp.log(time)
        at_mode = xp.log(items["time_discrimination"]) - np.log(2 * np.pi) / 2
        inside = xp.normal_tails(self._room(items, speed, xp))[0]
        return at_mode + log_slope - self._score(items, speed, time, xp) ** 2 / 2 - xp.log(inside + TINY)

    def log_survival(self, items: Items, speed: Array, time: Array, xp: Namespace = NUMPY) -> Array:
        room, above = self._room(items, speed, xp), xp.log_ndtr(-self._score(items, speed, time, xp))
        unreachable = xp.exp(xp.where(items["time_power"] < 0, xp.log_ndtr(-room) - above, -np.inf))
        return above + xp.log1p(-xp.minimum(unreachable, 1 - 1e-16)) - xp.log_ndtr(room)

    def quantile(self, items: Items, speed: Array, probability: Array, xp: Namespace = NUMPY) -> Array:
        power, inside = self._power(items, xp), xp.ndtr(self._room(items, speed, xp))
        score = xp.where(power > 0, -xp.ndtri((1 - probability) * inside), xp.ndtri(probability * inside))
        transformed = self._mean(items, speed, xp) + score / items["time_discrimination"]
        return items["reference_time"] * xp.exp(xp.log1p(xp.maximum(power * transformed, 1e-16 - 1)) / power)

    def expected_time(self, items: Items, speed: Array) -> NDArray:
        power = items["time_power"]
        with np.errstate(over="ignore"):
            return np.where((power >= -1) & (power < 0), np.inf, super().expected_time(items, speed))

    def _power(self, items: Items, xp: Namespace) -> Array:
        """The power, kept just off 0, where the formulas are limits."""
        return xp.where(xp.abs(items["time_power"]) < 1e-10, 1e-10, items["time_power"])

    def _mean(self, items: Items, speed: Array, xp: Namespace) -> Array:
        return items["time_intensity"] - xp.log(items["reference_time"]) - speed

    def _score(self, items: Items, speed: Array, time: Array, xp: Namespace) -> Array:
        power = self._power(items, xp)
        transformed = xp.expm1(power * (xp.log(time) - xp.log(items["reference_time"]))) / power
        return items["time_discrimination"] * (transformed - self._mean(items, speed, xp))

    def _room(self, items: Items, speed: Array, xp: Namespace) -> Array:
        """How many SDs the mean lies from the end of the transformation's range."""
        power = self._power(items, xp)
        return items["time_discrimination"] / xp.abs(power) * (1 + power * self._mean(items, speed, xp))
