"""The interface of time models."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.plugin import Parameter, Plugin

TIME_INTENSITY = Parameter("time_intensity", typical=(3.5, 0.45), log_seconds=True)
TIME_DISCRIMINATION = Parameter("time_discrimination", "log", typical=(0.65, 0.2))
TIME_LOADING = Parameter("time_loading", "log", typical=(-1.4, 0.25), centre=-1.2)

_SCORES = np.linspace(-7, 7, 141)
_WEIGHTS = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


class NormalForm(NamedTuple):
    """ln(time) ~ Normal(intensity - loading speed, 1 / precision), for each item."""

    intensity: Array
    loading: Array
    precision: Array


class TimeModel(Plugin):
    """A model of the time, in seconds, given speed. Higher speed means shorter times.

    A subclass gives the log density, the log survival function and the quantile function. The other methods
    are shortcuts, with numerical fallbacks. Everywhere `items`, `speed` and `time` broadcast together.
    """

    location: ClassVar[str] = "time_intensity"

    @abstractmethod
    def log_density(self, items: Items, speed: Array, time: Array, xp: Namespace = NUMPY) -> Array:
        """The log density of the time itself, not of its logarithm."""

    @abstractmethod
    def log_survival(self, items: Items, speed: Array, time: Array, xp: Namespace = NUMPY) -> Array:
        """The log probability of needing longer than `time`."""

    @abstractmethod
    def quantile(self, items: Items, speed: Array, probability: Array, xp: Namespace = NUMPY) -> Array:
        """The time that is not exceeded with the given probability."""

    def least_speed(self, items: Items, time: Array, xp: Namespace = NUMPY) -> Array | None:
        """The support: the speed below which `time` is impossible, or None if every speed allows it."""
        return None

    def normal_form(self, items: Items, xp: Namespace = NUMPY) -> NormalForm | None:
        """The model as a normal one for log times, if it is one. Speed then integrates in closed form."""
        return None

    @property
    def is_lognormal(self) -> bool:
        """Whether the model has a `normal_form`."""
        return type(self).normal_form is not TimeModel.normal_form

    @property
    def speed_scales_time(self) -> bool:
        """Whether every item's time is exp(-speed) times its time at speed 0."""
        return False

    def cdf(self, items: Items, speed: Array, time: Array) -> NDArray:
        """The probability of needing at most `time`."""
        return -np.expm1(self.log_survival(items, speed, time))

    def expected_time(self, items: Items, speed: Array) -> NDArray:
        """The mean time."""
        nodes = zip(special.ndtr(_SCORES), _WEIGHTS, strict=True)
        return np.asarray(sum(weight * self.quantile(items, speed, share) for share, weight in nodes))


def starting_loadings(classical: Classical) -> NDArray:
    """Roughly, the change in each item's log time for one SD of speed."""
    return np.full(len(classical.data.items), classical.speed_sd)
