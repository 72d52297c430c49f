"""Equally spaced nodes, on which a trait is summed out."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from irtempo.errors import DataError

MOST_NODES = 20_000
KERNEL_STEP = 16
"""The compiled kernels take so many nodes at a time."""


class Grid(NamedTuple):
    """`size` nodes from `low` to `high`, which count in steps of `unit` from `centre`.

    The relative error of a sum is about 2 exp(-2 pi^2 s^2 / h^2) for posterior SD s and spacing h.
    """

    low: float
    high: float
    size: int
    centre: float = 0.0
    unit: float = 1.0

    @classmethod
    def standard(cls, reach: float = 5.5, size: int = 48) -> Self:
        """Out to `reach` on either side of 0."""
        return cls(-reach, reach, size)

    @classmethod
    def around(cls, mean: float, sd: float, reach: int, per_sd: int) -> Self:
        """Out to `reach` SDs on either side of a population's mean, which is a node."""
        return cls(-reach, reach, 2 * reach * per_sd + 1, mean, sd)

    @classmethod
    def spanning(cls, low: float, high: float, spacing: float) -> Self:
        """The coarsest grid with at most this spacing."""
        size = int(np.ceil((high - low) / spacing - 1e-9)) + 1
        if size > MOST_NODES:
            raise DataError(
                f"Scoring would need {size:,} abilities from {low:g} to {high:g}, and the limit is "
                f"{MOST_NODES:,}. Check that the items, the population and any bounds are on one scale."
            )
        return cls(float(low), float(high), size)

    @property
    def nodes(self) -> NDArray:
        """The values of the trait."""
        step = (self.high - self.low) / max(self.size - 1, 1)
        return self.centre + self.unit * (self.low + step * np.arange(self.size))

    @property
    def spacing(self) -> float:
        """The distance between nodes."""
        return self.unit * ((self.high - self.low) / (self.size - 1))

    def place(self, values: NDArray) -> NDArray:
        """Values as fractional node numbers."""
        return (values - (self.centre + self.unit * self.low)) / self.spacing

    def at(self, place: NDArray) -> NDArray:
        """The inverse of `place`."""
        return self.centre + self.unit * self.low + self.spacing * place

    def with_size(self, least: float) -> Self:
        """The same range with at least so many nodes, as the compiled kernels can take it."""
        return self._replace(size=KERNEL_STEP * int(np.ceil(least / KERNEL_STEP)))

    def widened(self, nodes: int = KERNEL_STEP // 2) -> Self:
        """The same nodes, and so many more at each end."""
        margin = nodes * (self.high - self.low) / (self.size - 1)
        return self._replace(low=self.low - margin, high=self.high + margin, size=self.size + 2 * nodes)
