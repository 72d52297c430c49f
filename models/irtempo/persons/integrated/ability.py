"""The grid on which ability is integrated, and the responses arranged for it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from irtempo.data import ResponseData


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


class Patterns(NamedTuple):
    """Each person's responses as a short list of rows of a table.

    The table starts with a row of log probabilities for each category of each item, and a person's log
    likelihood is the sum of the rows they answered. Pairs of rows that many people share get a row of their
    own, then pairs of those, and so on. That cuts the additions for a complete test about fivefold.

    Attributes
    ----------
    merges
        The two earlier rows of which each further row is the sum.
    starts, rows
        Person j sums `rows[starts[j]:starts[j + 1]]`.
    """

    merges: NDArray[np.int32]
    starts: NDArray[np.int32]
    rows: NDArray[np.int32]

    @classmethod
    def of(cls, data: ResponseData, categories: int, first: int = 0, last: int | None = None) -> Self:
        """Arrange the responses of persons `first` to `last` for a table with so many categories."""
        last = len(data.persons) if last is None else last
        cells = slice(*np.searchsorted(data.answers.person, [first, last]))
        person, item, category = (column[cells] for column in data.answers)
        rows = category.astype(np.int64) * len(data.items) + item
        size, merges = categories * len(data.items), [np.empty((0, 2), dtype=np.int64)]
        worth_a_row = max(8, (last - first) // 400)  # more rows would no longer fit in the processor's cache
        for level in range(1, 6):
            joins = (person[1:] == person[:-1]) & (item[1:] >> level == item[:-1] >> level)
            position = np.arange(len(joins))
            place_in_run = position - np.maximum.accumulate(np.where(joins, -1, position))
            left = np.flatnonzero(joins & (place_in_run % 2 == 1))
            pairs, pair, shared = np.unique(
                rows[left] * size + rows[left + 1], return_inverse=True, return_counts=True
            )
            common = shared >= worth_a_row
            merges.append(np.column_stack(np.divmod(pairs[common], size)))
            left = left[common[pair]]
            rows[left] = (size + np.cumsum(common) - 1)[pair[common[pair]]]
            person, item, rows = (np.delete(column, left + 1) for column in (person, item, rows))
            size += len(merges[-1])
        starts = np.searchsorted(person, np.arange(first, last + 1))
        return cls(*(array.astype(np.int32) for array in (np.concatenate(merges), starts, rows)))
