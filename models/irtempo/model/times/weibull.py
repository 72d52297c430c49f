"""Weibull times whose scale depends on the item and on speed."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.model.arrays import Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.plugin import Parameter
from irtempo.model.times.log_linear import LogLinear


class Weibull(LogLinear):
    """time ~ Weibull(shape time_shape, scale exp(time_intensity - speed))."""

    spread = Parameter("time_shape", "log", typical=(0.85, 0.2), centre=0.5)

    def equations(self) -> list[str]:
        return [f"seconds ~ Weibull(shape time_shape, scale exp({self.centre_in_words}))"]

    def start(self, classical: Classical) -> dict[str, Array]:
        intensity = classical.intensity + np.euler_gamma * classical.residual_sd
        return super().start(classical) | {"time_intensity": intensity}

    def residual_log_density(self, items: Items, residual: Array, xp: Namespace) -> Array:
        shape = items["time_shape"]
        return xp.log(shape) + shape * residual - xp.exp(shape * residual)

    def residual_log_survival(self, items: Items, residual: Array, xp: Namespace) -> Array:
        return -xp.exp(items["time_shape"] * residual)

    def residual_quantile(self, items: Items, probability: Array, xp: Namespace) -> Array:
        return xp.log(-xp.log1p(-probability)) / items["time_shape"]

    def expected_time(self, items: Items, speed: Array) -> NDArray:
        return np.exp(self.centre(items, speed)) * special.gamma(1 + 1 / items["time_shape"])
