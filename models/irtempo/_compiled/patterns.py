"""Cells arranged as the kernels take them."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray


def time_blocks(
    person: NDArray, item: NDArray, log_time: NDArray, persons: int, width: int
) -> tuple[NDArray, ...]:
    """Times in blocks of `width` neighbouring items, which are summed on whole registers whatever their gaps.

    Returns where each person's blocks start, each block's first item, and its log times with NaN in gaps.
    If the blocks would be mostly gaps, as in an adaptive test, each has a single item. Further
    columns of `log_time` become rows of each block.
    """
    begins = (np.diff(person, prepend=-1) != 0) | (np.diff(item, prepend=0) <= 0)
    begins |= np.diff(item // width, prepend=0) != 0
    if 3 * np.count_nonzero(begins) > len(item):
        begins[:], width = True, 1
    logs = np.full((np.count_nonzero(begins), *log_time.shape[1:], width), np.nan)
    logs[np.cumsum(begins) - 1, ..., item % width] = log_time
    starts = np.searchsorted(person[begins], np.arange(persons + 1))
    return starts.astype(np.int32), (item[begins] // width * width).astype(np.int32), logs


def gathered(starts: NDArray, groups: NDArray) -> tuple[NDArray, NDArray]:
    """The sizes of some groups of consecutive entries, and the positions of those entries."""
    counts = starts[groups + 1] - starts[groups]
    return counts, np.arange(counts.sum()) + np.repeat(starts[groups] - (np.cumsum(counts) - counts), counts)


class Blends(NamedTuple):
    """Items whose log probabilities are not in a table: the sums of `shares` times those of its `sources`."""

    sources: NDArray[np.int32] = np.empty((0, 0), np.int32)
    shares: NDArray = np.empty((0, 0))


class Patterns(NamedTuple):
    """Each person's responses as a short list of rows of a table.

    The table starts with a row of log probabilities for each category of each item, and a person's log
    likelihood is the sum of the rows they answered. Pairs of rows that many people share get a row of their
    own, then pairs of those, and so on. That cuts the additions for a complete test about fivefold.

    Attributes
    ----------
    sources, shares
        Any `Blends`. The responses are then to these, whose rows follow the table's.
    merges
        The two earlier rows of which each further row is the sum.
    starts, rows
        Person j sums `rows[starts[j]:starts[j + 1]]`.
    """

    sources: NDArray[np.int32]
    shares: NDArray
    merges: NDArray[np.int32]
    starts: NDArray[np.int32]
    rows: NDArray[np.int32]

    @classmethod
    def of(
        cls,
        person: NDArray,
        item: NDArray,
        category: NDArray,
        persons: int,
        categories: int,
        items: int,
        *blends: NDArray,
    ) -> Self:
        """Arrange responses, which are sorted by person, for a table of categories x items."""
        sources, shares = map(np.array, Blends(*blends))
        first, items = (categories * items, len(sources)) if len(sources) else (0, items)
        rows = first + category.astype(np.int64) * items + item
        patterns = cls.of_rows(person, item, rows, persons, first + categories * items)
        return patterns._replace(sources=sources, shares=shares)

    @classmethod
    def of_rows(cls, person: NDArray, item: NDArray, rows: NDArray, persons: int, size: int) -> Self:
        """The same for any table of `size` rows. Those of neighbouring items are paired."""
        rows, merges = rows.astype(np.int64), [np.empty((0, 2), dtype=np.int64)]
        worth_a_row = max(8, persons // 400)  # more rows would no longer fit in the processor's cache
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
        starts = np.searchsorted(person, np.arange(persons + 1))
        return cls(*Blends(), *(array.astype(np.int32) for array in (np.concatenate(merges), starts, rows)))

    def take(self, persons: NDArray) -> Self:
        """The responses of some persons, who may repeat."""
        counts, entries = gathered(self.starts, persons)
        return self._replace(starts=np.append(0, np.cumsum(counts)).astype(np.int32), rows=self.rows[entries])


def interval_patterns(person: NDArray, item: NDArray, kind: NDArray) -> tuple[NDArray[np.int32], ...]:
    """The arguments `tabled` to `rows` of `coarse.py`. Persons go by length, for predictable loops."""
    counts = np.bincount(kind)
    patterns = Patterns.of_rows(person, item, kind, int(person[-1]) + 1, len(counts))
    lengths = np.diff(patterns.starts)
    order = np.lexsort((lengths, np.arange(len(lengths)) // 2048))  # in groups that fit in the cache
    order = order[lengths[order] > 0]
    *_, merges, starts, rows = patterns.take(order)
    shared = np.append(counts > 3, np.ones(len(merges), bool))  # a row is about four windows long
    row = np.where(shared, np.cumsum(shared) - 1, ~np.arange(len(shared)))
    return tuple(
        x.astype(np.int32) for x in (np.flatnonzero(counts > 3), order, row[merges], starts, row[rows])
    )


class Products(NamedTuple):
    """Products of rows of a table, each made from two shorter ones, which are shared where they can be.

    Attributes
    ----------
    merges
        The two earlier rows of which each further row is the product.
    ends
        The row that holds each of the products that were asked for.
    """

    merges: NDArray[np.int32]
    ends: NDArray[np.int32]

    @classmethod
    def of(cls, product: NDArray, row: NDArray, size: int) -> Self:
        """Arrange factors, which are sorted by their `product`, for a table with `size` rows."""
        row, merges = row.astype(np.int64), [np.empty((0, 2), dtype=np.int64)]
        while (joins := product[1:] == product[:-1]).any():
            place = np.arange(len(joins)) - np.searchsorted(product, product[:-1])
            left = np.flatnonzero(joins & (place % 2 == 0))
            pairs, pair = np.unique(row[left] * size + row[left + 1], return_inverse=True)
            merges.append(np.column_stack(np.divmod(pairs, size)))
            row[left], size = size + pair, size + len(pairs)
            product, row = np.delete(product, left + 1), np.delete(row, left + 1)
        return cls(np.concatenate(merges).astype(np.int32), row.astype(np.int32))
