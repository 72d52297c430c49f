"""Classical item and person statistics, from which sampling starts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.data import ResponseData


def shrunk_mean(group: NDArray, values: NDArray, groups: int, towards: float = 0.0) -> NDArray:
    """Group means, with one made-up observation so that empty and constant groups stay usable."""
    return (np.bincount(group, values, groups) + towards) / (np.bincount(group, minlength=groups) + 1)


@dataclass(frozen=True)
class Classical:
    """Rough statistics of the data. All are finite for every item and person, observed or not."""

    data: ResponseData
    anchored: frozenset[str] = frozenset()
    """The item parameters of which a bank gives some values."""

    @cached_property
    def proportion(self) -> NDArray:
        """Each item's mean score as a share of its highest: the proportion right, if dichotomous."""
        return shrunk_mean(self.data.answers.item, self._share, len(self.data.items), towards=0.5)

    @cached_property
    def ability(self) -> NDArray:
        """Standardised sum scores, allowing for which items each person saw."""
        score = shrunk_mean(self.data.answers.person, self._surprise, len(self.data.persons))
        return (score - score.mean()) / (score.std() or 1.0)

    @cached_property
    def biserial(self) -> NDArray:
        """Each item's biserial correlation with ability, kept within the usual range."""
        person, item, _ = self.data.answers
        covariance = shrunk_mean(item, self._surprise * self.ability[person], len(self.data.items))
        density = np.exp(-(special.ndtri(self.proportion) ** 2) / 2) / np.sqrt(2 * np.pi)
        return np.clip(covariance / density, 0.2, 0.75)

    @cached_property
    def mean_log_time(self) -> float:
        """The mean of all log times: the log of the reference time on which priors are centred."""
        return float(self.log_time.mean()) if self.log_time.size else 0.0

    @cached_property
    def log_time(self) -> NDArray:
        """Log seconds of each timed cell."""
        return np.log(self.data.times.seconds)

    @cached_property
    def intensity(self) -> NDArray:
        """Each item's mean log time."""
        return shrunk_mean(self.data.times.item, self.log_time, len(self.data.items), self.mean_log_time)

    @cached_property
    def speed(self) -> NDArray:
        """How much less log time each person took than others on the same items."""
        times = self.data.times
        return shrunk_mean(times.person, self.intensity[times.item] - self.log_time, len(self.data.persons))

    @cached_property
    def speed_sd(self) -> float:
        """The SD of those speeds, kept away from 0."""
        return float(np.hypot(self.speed.std(), 0.05))

    @cached_property
    def residual_sd(self) -> NDArray:
        """Each item's SD of log time, given speed."""
        times = self.data.times
        squares = (self.log_time - self.intensity[times.item] + self.speed[times.person]) ** 2
        return np.sqrt(shrunk_mean(times.item, squares, len(self.data.items), towards=0.25))

    @property
    def _share(self) -> NDArray:
        return self.data.answers.category / (self.data.categories - 1)[self.data.answers.item]

    @property
    def _surprise(self) -> NDArray:
        return self._share - self.proportion[self.data.answers.item]
