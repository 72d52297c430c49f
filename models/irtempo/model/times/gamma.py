"""Gamma times."""

import numpy as np
from numpy.typing import NDArray

from irtempo.model.arrays import Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.plugin import Parameter
from irtempo.model.times.log_linear import LogLinear


class Gamma(LogLinear):
    """time ~ Gamma(shape time_shape, mean exp(time_intensity - speed))."""

    spread = Parameter("time_shape", "log", typical=(1.4, 0.35), centre=1.0)

    def equations(self) -> list[str]:
        return [f"seconds ~ Gamma(shape time_shape, mean exp({self.centre_in_words}))"]

    def start(self, classical: Classical) -> dict[str, Array]:
        shape = classical.residual_sd**-2 + 0.5
        own = {"time_shape": shape, "time_intensity": classical.intensity + 0.5 / shape}
        return super().start(classical) | own

    def sharpness(self, items: Items, xp: Namespace) -> Array:
        return super().sharpness(items, xp) / xp.sqrt(items["time_shape"])

    def residual_log_density(self, items: Items, residual: Array, xp: Namespace) -> Array:
        shape = items["time_shape"]
        return shape * xp.log(shape) - xp.gammaln(shape) + shape * (residual - xp.exp(residual))

    def residual_log_survival(self, items: Items, residual: Array, xp: Namespace) -> Array:
        return xp.log(xp.gammaincc(items["time_shape"], items["time_shape"] * xp.exp(residual)))

    def residual_quantile(self, items: Items, probability: Array, xp: Namespace) -> Array:
        return xp.log(xp.gammaincinv(items["time_shape"], probability) / items["time_shape"])

    def expected_time(self, items: Items, speed: Array) -> NDArray:
        return np.exp(self.centre(items, speed))
