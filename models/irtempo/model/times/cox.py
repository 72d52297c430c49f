"""Proportional hazards (Ranger and Ortner, 2012; Wang, Fan, Chang and Douglas, 2013)."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.plugin import Parameter
from irtempo.model.times.base import TIME_INTENSITY, TIME_LOADING, starting_loadings
from irtempo.model.times.piecewise import BrokenLine, Piecewise


class Cox(Piecewise):
    """The hazard of answering is `hazard` exp(time_loading speed), per second, constant between cuts.

    Speed has SD 1. `time_intensity` is the log of the median time at speed 0, and follows from the hazards.
    """

    slope_name = "hazard"

    @property
    def linked(self) -> tuple[Parameter, ...]:
        return (TIME_INTENSITY, replace(TIME_LOADING, typical=(-0.6, 0.25), centre=-0.5))

    def equations(self) -> list[str]:
        return [
            f"rate of answering = hazard exp(time_loading speed), in {self.intervals} intervals by time_cut",
            "time_intensity is the log median time at speed 0",
            self.bends_in_words(),
        ]

    def start(self, classical: Classical) -> dict[str, Array]:
        loading = starting_loadings(classical) / classical.residual_sd
        bends = np.tile(self._rise, (len(loading), 1))
        own = {"mean_time_bend": self._rise, "time_bend": bends}
        return {"time_intensity": classical.intensity, "time_loading": loading} | own

    def declare(self, linked: Items, classical: Classical) -> dict[str, Array]:
        from irtempo._compiled.tensors import TENSORS

        return self._with_median(linked, *self.declare_shape(classical), TENSORS)

    def typical(self, linked: Items, rng: np.random.Generator) -> dict[str, Array]:
        cuts = self.cuts(linked["time_intensity"] - 0.1, np.full(len(linked["time_intensity"]), 0.75))
        shape = self.relative_slopes(self.typical_bends(linked, self._rise, rng), NUMPY)
        return self._with_median(linked, linked.get("time_cut", cuts), shape, NUMPY)

    def implied(self, items: Items) -> dict[str, Array]:
        if not {"hazard", "time_cut"} <= items.keys():
            return {}
        return {"time_intensity": np.log(self._baseline(items, NUMPY).solve(np.log(2), NUMPY))}

    def log_density(self, items: Items, speed: Array, time: Array, xp: Namespace = NUMPY) -> Array:
        log_hazard = self._baseline(items, xp).log_slope(time, xp) + items["time_loading"] * speed
        return log_hazard + self.log_survival(items, speed, time, xp)

    def log_survival(self, items: Items, speed: Array, time: Array, xp: Namespace = NUMPY) -> Array:
        return -self._baseline(items, xp).at(time, xp) * xp.exp(items["time_loading"] * speed)

    def quantile(self, items: Items, speed: Array, probability: Array, xp: Namespace = NUMPY) -> Array:
        accumulated = -xp.log1p(-probability) * xp.exp(-items["time_loading"] * speed)
        return self._baseline(items, xp).solve(accumulated, xp)

    def expected_time(self, items: Items, speed: Array) -> NDArray:
        cuts, hazards = self._baseline(items, NUMPY)
        surviving = [1.0, *(np.exp(self.log_survival(items, speed, cut)) for cut in cuts), 0.0]
        pieces = zip(surviving[:-1], surviving[1:], hazards, strict=True)
        total = sum((entering - leaving) / hazard for entering, leaving, hazard in pieces)
        return total * np.exp(-items["time_loading"] * speed)

    @property
    def _rise(self) -> NDArray:
        """The usual changes in the log hazard: it climbs steeply, then levels off."""
        return np.geomspace(6, 0.5, self.intervals - 1) / self.intervals

    def _baseline(self, items: Items, xp: Namespace) -> BrokenLine:
        """The cumulative hazard at speed 0."""
        return BrokenLine.of(items["time_cut"], items["hazard"], xp)

    def _with_median(self, linked: Items, cuts: Array, shape: Array, xp: Namespace) -> dict[str, Array]:
        """Hazards of the given shape, at the level that `time_intensity` calls for."""
        at_median = BrokenLine.of(cuts, shape, xp).at(xp.exp(linked["time_intensity"]), xp)
        return {"hazard": shape * (np.log(2) / at_median)[:, None], "time_cut": cuts}
