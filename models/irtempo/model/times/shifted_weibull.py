"""The shifted Weibull model of van der Linden (2007)."""

import numpy as np

from irtempo.data import ResponseData
from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.classical import Classical, shrunk_mean
from irtempo.model.plugin import Parameter
from irtempo.model.times.referenced import Referenced


class ShiftedWeibull(Referenced):
    """time / reference_time = time_shift - speed + Weibull(shape time_shape, rate time_rate), if positive.

    Speed and `time_shift` are in units of `reference_time`, not of log time. All items share the shape,
    which exceeds 1. No time can lie below the shift, so one rapid guess sets a floor under a person's speed.
    """

    location = "time_shift"
    shared = ("time_shape", "reference_time")

    @property
    def linked(self) -> tuple[Parameter, ...]:
        return (
            Parameter("time_rate", "log", typical=(0.0, 0.2)),
            Parameter("time_shift", typical=(0.7, 0.2)),
        )

    def equations(self) -> list[str]:
        return [
            "seconds / reference_time ~ time_shift - speed + Weibull(shape time_shape, rate time_rate)",
            "the distribution is cut off at 0 seconds",
            "time_shape is common to all items, and time_shape - 1 ~ LogNormal(0, 1)",
            self.reference_in_words(),
        ]

    def check(self, data: ResponseData) -> None:
        self.require_light_tail(data)

    def start(self, classical: Classical) -> dict[str, Array]:
        data = classical.data
        person, item, seconds, _ = data.times
        time = seconds / self.reference(classical)
        mean = shrunk_mean(item, time, len(data.items), towards=time.mean())
        speed = shrunk_mean(person, mean[item] - time, len(data.persons))
        squares = (time - mean[item] + speed[person]) ** 2
        sd = np.sqrt(shrunk_mean(item, squares, len(data.items), towards=0.25))
        shift = mean - 1.91 * sd  # at a shape of 2, where the SD is 0.463 / rate
        np.maximum.at(speed, person, shift[item] - time + 0.1 * sd[item])
        return super().start(classical) | {
            "time_rate": 0.463 / sd,
            "time_shift": shift,
            "time_shape_excess": 1.0,
            "speed": speed,
        }

    def declare_shared(self, name: str, classical: Classical) -> Array:
        import pymc as pm

        if name == "time_shape":
            return 1 + pm.LogNormal("time_shape_excess", 0, 1)
        return super().declare_shared(name, classical)

    def typical(self, linked: Items, rng: np.random.Generator) -> dict[str, Array]:
        return super().typical(linked, rng) | {"time_shape": 2.5}

    def least_speed(self, items: Items, time: Array, xp: Namespace = NUMPY) -> Array:
        return items["time_shift"] - time / items["reference_time"]

    def log_density(self, items: Items, speed: Array, time: Array, xp: Namespace = NUMPY) -> Array:
        shape, rate = items["time_shape"], items["time_rate"]
        possible, log_excess = self._excess(items, speed, time, xp)
        log_hazard = xp.log(shape * rate / items["reference_time"]) + (shape - 1) * log_excess
        return xp.where(possible, log_hazard + self.log_survival(items, speed, time, xp), -np.inf)

    def log_survival(self, items: Items, speed: Array, time: Array, xp: Namespace = NUMPY) -> Array:
        return self._accumulated(items, speed, 0.0, xp) - self._accumulated(items, speed, time, xp)

    def quantile(self, items: Items, speed: Array, probability: Array, xp: Namespace = NUMPY) -> Array:
        hazard = self._accumulated(items, speed, 0.0, xp) - xp.log1p(-probability)
        excess = hazard ** (1 / items["time_shape"]) / items["time_rate"]
        return items["reference_time"] * xp.maximum(items["time_shift"] - speed + excess, 0.0)

    def _excess(self, items: Items, speed: Array, time: Array, xp: Namespace) -> tuple[Array, Array]:
        """Whether the time lies above the shift and, where it does, ln(rate times the distance)."""
        excess = items["time_rate"] * (speed - self.least_speed(items, time, xp))
        return excess > 0, xp.log(xp.where(excess > 0, excess, 1.0))

    def _accumulated(self, items: Items, speed: Array, time: Array, xp: Namespace) -> Array:
        """The cumulative hazard, counting that before time 0."""
        possible, log_excess = self._excess(items, speed, time, xp)
        return possible * xp.exp(items["time_shape"] * log_excess)
