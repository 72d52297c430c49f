"""Exponential times, with a rate that is the sum of a person's and an item's (Scheiblechner, 1979)."""

import numpy as np
from numpy.typing import NDArray

from irtempo.data import ResponseData
from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.classical import Classical, shrunk_mean
from irtempo.model.plugin import Parameter
from irtempo.model.times.base import TIME_INTENSITY
from irtempo.model.times.referenced import Referenced


class Exponential(Referenced):
    """time ~ Exponential(rate (exp(speed) / reference_time + exp(-time_intensity)) / 2).

    Only the sum of the two rates is identified. `reference_time` settles the split, so the SD of speed
    depends on it. The likeliest time is 0, which few real data bear out.
    """

    @property
    def linked(self) -> tuple[Parameter, ...]:
        return (TIME_INTENSITY,)

    def equations(self) -> list[str]:
        return [
            "seconds ~ Exponential(rate (exp(speed) / reference_time + exp(-time_intensity)) / 2)",
            self.reference_in_words(),
        ]

    def check(self, data: ResponseData) -> None:
        self.require_light_tail(data)

    def start(self, classical: Classical) -> dict[str, Array]:
        _, item, seconds, _ = classical.data.times
        rate = 1 / shrunk_mean(item, seconds, len(classical.data.items), towards=seconds.mean())
        own = 1 / self.reference(classical)
        return super().start(classical) | {"time_intensity": -np.log(np.maximum(2 * rate - own, 0.2 * own))}

    def log_density(self, items: Items, speed: Array, time: Array, xp: Namespace = NUMPY) -> Array:
        rate = self._rate(items, speed, xp)
        return xp.log(rate) - rate * time

    def log_survival(self, items: Items, speed: Array, time: Array, xp: Namespace = NUMPY) -> Array:
        return -self._rate(items, speed, xp) * time

    def quantile(self, items: Items, speed: Array, probability: Array, xp: Namespace = NUMPY) -> Array:
        return -xp.log1p(-probability) / self._rate(items, speed, xp)

    def expected_time(self, items: Items, speed: Array) -> NDArray:
        return 1 / self._rate(items, speed, NUMPY)

    def _rate(self, items: Items, speed: Array, xp: Namespace) -> Array:
        return (xp.exp(speed) / items["reference_time"] + xp.exp(-items["time_intensity"])) / 2
