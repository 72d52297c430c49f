"""What the terms share that depend on how far through the test a cell is."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.errors import DataError, listed
from irtempo.model.part import frozen
from irtempo.model.terms.base import Cell, Term
from irtempo.model.terms.slots import ITEM_PLACE, NoSuchColumn

LEAST_SHUFFLED = 0.02
"""The share of the variance of position that must lie within items, for an effect to be told from them."""


@dataclass(frozen=True, kw_only=True)
class OverPositions(Term):
    """A term in `progress`, which runs from -1/2 at the first position to 1/2 at the last.

    Parameters
    ----------
    position
        The column that gives the order of presentation. By default it is found by a usual name; failing
        that, the order of the items stands in.
    span
        The first and the last position. By default those in the data, which the fit and its bank then keep.
    order
        The items' labels in the order shown, in place of a column.
    """

    position: str = "position"
    span: tuple[float, float] | None = None
    order: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self._set(span=frozen(self.span), order=tuple(map(str, self.order)))
        if self.span is not None and not (np.shape(self.span) == (2,) and self.span[0] < self.span[1]):
            raise ValueError(f"span must be the first and the last position, got {self.span}.")

    @property
    def reads(self) -> tuple[str, ...]:  # type: ignore[override]
        """The one column."""
        return ("item" if self.order else self.position,)

    def settled(self, read: Callable[[str], NDArray]) -> Self:
        try:
            positions = self._positions({self.reads[0]: read(self.reads[0])})
        except NoSuchColumn:
            if self.position != "position" or self.span is not None:
                raise
            first = np.unique(read(ITEM_PLACE), return_index=True)[1]
            return replace(self, order=tuple(read("item")[first])).settled(read)
        if self.span is not None:
            return self
        if not np.ptp(positions):
            raise DataError(f"{type(self).__name__} needs several positions, and all cells have the same.")
        return replace(self, span=(float(positions.min()), float(positions.max())))

    def shown_at(self, place: NDArray, count: NDArray) -> Cell:
        if self.order or self.span is None:
            return super().shown_at(place, count)
        first, last = self.span
        return {self.position: first + (last - first) * place / np.maximum(count - 1, 1)}

    def is_shuffled(self, read: Callable[[str], NDArray]) -> bool:
        """Whether items were given at several positions."""
        positions = pd.Series(self._positions({self.reads[0]: read(self.reads[0])}))
        within = positions - positions.groupby(read(ITEM_PLACE)).transform("mean")
        return bool((within**2).mean() > LEAST_SHUFFLED * positions.var(ddof=0))

    def features(self, cell: Cell) -> Cell:
        if self.span is None:
            raise ValueError(
                f"{type(self).__name__} needs span=(first, last) where it is not fitted to data."
            )
        first, last = self.span
        return {"progress": (self._positions(cell) - first) / (last - first) - 0.5}

    @property
    def progress_in_words(self) -> str:
        """For the equations."""
        source = "the order of the items" if self.order else self.position
        first, last = (f"{end:g}" for end in self.span) if self.span else ("the first", "the last")
        return f"progress runs from -1/2 to 1/2 as {source} goes from {first} to {last}"

    def _positions(self, cell: Cell) -> NDArray:
        values, title = cell[self.reads[0]], type(self).__name__
        if self.order:
            if ((places := pd.Index(self.order).get_indexer(values)) < 0).any():
                raise DataError(
                    f"The order of {title} lacks the items {listed(pd.unique(values[places < 0]))}."
                )
            return places + 1.0
        try:
            return np.asarray(values, dtype=float)
        except (TypeError, ValueError):
            raise DataError(
                f"{title} needs numbers in '{self.position}', not {listed(pd.unique(values))}."
            ) from None
