"""What the models share that give each item a broken line in place of a parametric shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from irtempo.model.arrays import Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.plugin import entry_dims
from irtempo.model.times.base import TimeModel, starting_loadings

BEND_SD = 0.4


class BrokenLine(NamedTuple):
    """An increasing function that is linear between cuts, and whose first piece passes through the origin."""

    cuts: Sequence[Array]
    slopes: Sequence[Array]

    @classmethod
    def of(cls, cuts: Array, slopes: Array, xp: Namespace) -> Self:
        """From arrays whose last axis runs over the cuts and the pieces."""
        return cls(xp.unstack(cuts, axis=-1), xp.unstack(slopes, axis=-1))

    def at(self, x: Array, xp: Namespace) -> Array:
        """The function's value."""
        bends = zip(self.cuts, self.slopes[:-1], self.slopes[1:], strict=True)
        return self.slopes[0] * x + sum((new - old) * xp.maximum(x - cut, 0.0) for cut, old, new in bends)

    def log_slope(self, x: Array, xp: Namespace) -> Array:
        """The log of its derivative, from the left."""
        logs = [xp.log(slope) for slope in self.slopes]
        bends = zip(self.cuts, logs[:-1], logs[1:], strict=True)
        return logs[0] + sum((new - old) * (x > cut) for cut, old, new in bends)

    def solve(self, value: Array, xp: Namespace) -> Array:
        """Where the function has this value."""
        inverse = BrokenLine([self.at(cut, xp) for cut in self.cuts], [1 / slope for slope in self.slopes])
        return inverse.at(value, xp)


@dataclass(frozen=True, kw_only=True)
class Piecewise(TimeModel):
    """A model in which each item's times are cut into intervals at `time_cut`, in seconds.

    Parameters
    ----------
    intervals
        How many, from 2 to 15. The cuts are evenly spaced in log time around each item's mean, and are fixed
        before fitting. With the default, they lie near the 10th, 33rd, 67th and 90th percentiles.
    """

    intervals: int = 5

    scale = "time_loading"
    slope_name: ClassVar[str]
    """The item parameter that holds the slope in each interval."""

    def __post_init__(self) -> None:
        if not (isinstance(self.intervals, Integral) and 2 <= self.intervals <= 15):
            raise ValueError(f"intervals must be a whole number from 2 to 15, got {self.intervals!r}.")

    @property
    def names(self) -> tuple[str, ...]:
        return (*super().names, self.slope_name, "time_cut")

    def sharpness(self, items: Items, xp: Namespace) -> Array:
        return items["time_loading"]

    def bends_in_words(self) -> str:
        """A line for the equations."""
        return (
            f"at each of {self.intervals - 1} cuts ln({self.slope_name}) changes by "
            f"Normal(mean_time_bend, {BEND_SD:g}^2),  mean_time_bend ~ Normal(0, 1.5^2)"
        )

    def cuts(self, centre: NDArray, sd: NDArray) -> NDArray:
        """The cuts for log times with this mean and SD."""
        scores = 4.3 * (np.arange(1, self.intervals) / self.intervals - 0.5)
        return np.exp(centre[:, None] + np.outer(sd, scores))

    def data_cuts(self, classical: Classical) -> NDArray:
        """The cuts for these data."""
        return self.cuts(classical.intensity, np.hypot(classical.residual_sd, starting_loadings(classical)))

    def declare_shape(self, classical: Classical) -> tuple[Array, Array]:
        """Add a random walk to the enclosing PyMC model; return the cuts, and slopes up to a factor."""
        import pymc as pm
        import pytensor.tensor as pt

        from irtempo._compiled.tensors import TENSORS

        dims, count = entry_dims("time_cut", self.intervals - 1), self.intervals - 1
        entry_dims(self.slope_name, self.intervals)
        mean = pm.Normal("mean_time_bend", 0, 1.5, dims=dims[1], shape=count)
        items = pm.modelcontext(None).dim_lengths["item"]
        bends = pm.Normal("time_bend", mean, BEND_SD, dims=dims, shape=(items, count))
        cuts = pt.specify_shape(pm.Data("fixed_time_cut", self.data_cuts(classical)), (None, count))
        return cuts, self.relative_slopes(bends, TENSORS)

    def relative_slopes(self, bends: Array, xp: Namespace) -> Array:
        """Slopes with a geometric mean of 1, from the changes in their logarithm."""
        walk = np.triu(np.ones((self.intervals - 1, self.intervals)), 1)
        return xp.exp((bends[..., None] * (walk - walk.mean(axis=1, keepdims=True))).sum(axis=-2))

    def typical_bends(self, linked: Items, mean: Array, rng: np.random.Generator) -> NDArray:
        """Changes in the log slope for simulated items."""
        return rng.normal(mean, BEND_SD / 2, (len(linked["time_intensity"]), self.intervals - 1))
