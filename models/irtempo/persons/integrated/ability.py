"""The grid on which ability is integrated."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class AbilityGrid:
    """`size` evenly spaced nodes, out to `reach` population SDs on either side of the mean.

    The relative error of the sum is about 2 exp(-2 pi^2 s^2 / h^2) for posterior SD s and spacing h.
    """

    reach: float = 5.5
    size: int = 48

    STEP = 16
    """Sizes are multiples of this, which is what the kernels take at a time."""

    @property
    def nodes(self) -> NDArray:
        """The nodes, in population SDs."""
        return np.linspace(-self.reach, self.reach, self.size)

    def with_size(self, least: float) -> "AbilityGrid":
        """A finer grid over the same range, with at least so many nodes."""
        return AbilityGrid(self.reach, self.STEP * int(np.ceil(least / self.STEP)))

    def widened(self) -> "AbilityGrid":
        """The same nodes, and more at both ends."""
        return AbilityGrid(self.reach * (1 + self.STEP / (self.size - 1)), self.size + self.STEP)
