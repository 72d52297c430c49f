"""Lognormal times (van der Linden, 2006)."""

import numpy as np
from numpy.typing import NDArray

from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.times.base import TIME_DISCRIMINATION, NormalForm
from irtempo.model.times.log_linear import LogLinear


class Lognormal(LogLinear):
    """ln(time) ~ Normal(time_intensity - speed, 1 / time_discrimination^2).

    Parameters
    ----------
    loadings
        Whether speed is multiplied by each item's own `time_loading`, as in the R package LNIRT. The SD of
        speed is then 1.

    Examples
    --------
    The mean lies above the median of 30 seconds:

    >>> item = {"time_intensity": np.log(30), "time_discrimination": 2.0}
    >>> float(Lognormal().expected_time(item, speed=0.0).round(1))
    34.0
    """

    spread = TIME_DISCRIMINATION

    def equations(self) -> list[str]:
        return [f"ln(seconds) ~ Normal({self.centre_in_words}, 1 / time_discrimination^2)"]

    def normal_form(self, items: Items, xp: Namespace = NUMPY) -> NormalForm:
        intensity = items["time_intensity"]
        loading = items["time_loading"] if self.loadings else xp.ones_like(intensity)
        return NormalForm(intensity, loading, items["time_discrimination"] ** 2)

    def residual_log_density(self, items: Items, residual: Array, xp: Namespace) -> Array:
        at_mode = xp.log(items["time_discrimination"]) - np.log(2 * np.pi) / 2
        return at_mode - (items["time_discrimination"] * residual) ** 2 / 2

    def residual_log_survival(self, items: Items, residual: Array, xp: Namespace) -> Array:
        return xp.log_ndtr(-items["time_discrimination"] * residual)

    def residual_quantile(self, items: Items, probability: Array, xp: Namespace) -> Array:
        return xp.ndtri(probability) / items["time_discrimination"]

    def expected_time(self, items: Items, speed: Array) -> NDArray:
        return np.exp(self.centre(items, speed) + 0.5 / items["time_discrimination"] ** 2)
