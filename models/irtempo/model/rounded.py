"""Times that were rounded: each stands for the interval of all that round to it."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.responses.base import TINY
from irtempo.model.times.base import TimeModel

SOONEST = 1e-9
"""In steps: where the first interval starts, as it needs a logarithm."""


def interval(seconds: Array, step: float, xp: Namespace = NUMPY) -> tuple[Array, Array]:
    """The least and the greatest time behind each recorded one. A 0 is held as a quarter of a step."""
    high = xp.where(seconds < step / 2, step / 2, seconds + step / 2)
    return xp.maximum(high - step, SOONEST * step), high


def rounded(seconds: NDArray, step: float) -> NDArray:
    """Times as data with this resolution hold them."""
    return np.maximum(np.round(seconds / step), 0.25) * step if step else seconds


def at_edge(seconds: NDArray, step: float) -> NDArray:
    """Thresholds lowered to the end of an interval, so that a rounded time is clearly on one side."""
    return np.maximum(np.floor(seconds / step - 0.5) + 0.5, SOONEST) * step if step else seconds


def as_recorded(time: TimeModel | None, step: float) -> TimeModel | None:
    """The model of times that are rounded to multiples of `step`, or the model itself if that is 0."""
    return cast(TimeModel, _Rounded(time, step)) if time is not None and step else time


class _Rounded:
    """A time model whose density is the probability of the interval for each second of a step."""

    def __init__(self, time: TimeModel, step: float) -> None:
        self._time, self._step = time, step

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_time"), name)

    def log_density(self, items: Items, speed: Array, time: Array, xp: Namespace = NUMPY) -> Array:
        ends = interval(time, self._step, xp)
        at_low, at_high = (self._time.log_survival(items, speed, end, xp) for end in ends)
        return at_low + xp.log(TINY - xp.expm1(xp.minimum(at_high - at_low, 0.0))) - np.log(self._step)

    def least_speed(self, items: Items, time: Array, xp: Namespace = NUMPY) -> Array | None:
        return self._time.least_speed(items, interval(time, self._step, xp)[1], xp)

    def normal_form(self, items: Items, xp: Namespace = NUMPY) -> None:
        return None
