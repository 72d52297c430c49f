"""The times of the rivals in which log time is normal."""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from irtempo.model.arrays import NUMPY, Array, Namespace
from irtempo.other_models.rivals.base import Rival, RivalCells, Values


class LognormalRival(Rival):
    """A rival that gives the mean and the SD of log time."""

    @abstractmethod
    def log_time(self, values: Values, cells: RivalCells, xp: Namespace = NUMPY) -> tuple[Array, Array]:
        """The mean of each cell's log time, and the log of its SD."""

    def log_density(self, values: Values, cells: RivalCells, xp: Namespace = NUMPY) -> Array:
        mean, log_sd = self.log_time(values, cells, xp)
        z = (cells.log_seconds - mean) * xp.exp(-log_sd)
        return -(z**2 + np.log(2 * np.pi)) / 2 - log_sd - cells.log_seconds

    def log_survival(self, values: Values, cells: RivalCells, xp: Namespace = NUMPY) -> Array:
        mean, log_sd = self.log_time(values, cells, xp)
        return xp.log_ndtr((mean - cells.log_seconds) * xp.exp(-log_sd))

    def draw_times(self, values: Values, cells: RivalCells, rng: np.random.Generator) -> NDArray:
        mean, log_sd = self.log_time(values, cells)
        return rng.lognormal(mean, np.exp(log_sd), len(mean))
