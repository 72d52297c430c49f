"""Slots: the distinct combinations of an item with what the terms take from its cells.

All cells of a slot have the same parameters, so the formulas, the tables and the kernels treat slots as they
otherwise treat items.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.data import ResponseData
from irtempo.data.names import POSITION, find_column
from irtempo.errors import DataError, listed
from irtempo.model.arrays import NUMPY, Array, Items, Namespace, take
from irtempo.model.terms.base import Cell, Term, with_changes

MOST_SLOTS = 50_000
"""Of terms that change parameters. Each slot has its own curves, which NUTS works out for every gradient."""


@dataclass(frozen=True, eq=False)
class Slots:
    """For each slot, its `item`, and the `features` that each of the `terms` has there."""

    terms: tuple[Term, ...]
    item: NDArray[np.intp]
    features: tuple[Cell, ...]

    @classmethod
    def of(cls, terms: Sequence[Term], item: NDArray, cell: Cell) -> tuple[Self, NDArray[np.int32]]:
        """The slots of cells with these items and values, in the order of the items; and each cell's slot."""
        features = [features_of(term, cell, len(item)) for term in terms]
        slot = item.astype(np.int64)
        for values in (values for own in features for values in own.values()):
            codes, distinct = pd.factorize(values, sort=True, use_na_sentinel=False)
            slot = pd.factorize(slot * len(distinct) + codes, sort=True)[0]
        _, first, slot = np.unique(slot, return_index=True, return_inverse=True)
        own = tuple(take(values, first) for values in features)
        return cls(tuple(terms), item[first].astype(np.intp), own), slot.astype(np.int32)

    def parameters(self, items: Items, xp: Namespace = NUMPY) -> Items:
        """The parameters by slot, from those by item."""
        return with_changes(self.terms, take(items, self.item), self.features, xp)

    def log_likelihood(self, items: Items, xp: Namespace = NUMPY) -> Array:
        """The terms' own log likelihood of a cell in each slot."""
        own, pairs = take(items, self.item), zip(self.terms, self.features, strict=True)
        return sum(term.log_likelihood(own, cell, xp) for term, cell in pairs)

    def require_few(self) -> None:
        """Refuse more slots than can have curves of their own."""
        if len(self.item) > MOST_SLOTS:
            raise DataError(
                f"The terms {listed([type(term).__name__ for term in self.terms])} tell {len(self.item):,} "
                f"kinds of cells apart, and the limit is {MOST_SLOTS:,}. Round or bin what they read, in the "
                "method `features`."
            )


def features_of(term: Term, cell: Cell, cells: int) -> Cell:
    """What a term takes from some cells, of which it sees only what it declares to read."""
    with np.errstate(invalid="ignore"):  # missing answers and times
        features = {k: np.asarray(v) for k, v in term.features({k: cell[k] for k in term.reads}).items()}
    if any(values.shape != (cells,) for values in features.values()):
        raise ValueError(f"{type(term).__name__}.features must give arrays with one entry for each cell.")
    return features


def read_cells(terms: Iterable[Term], data: ResponseData) -> dict[str, NDArray]:
    """By name, all that the terms read, for each cell of the data."""
    return {name: read_column(term, data, name) for term in terms for name in term.reads}


def read_column(term: Term, data: ResponseData, name: str) -> NDArray:
    """One of the things that a term reads, for each cell of the data."""
    title = type(term).__name__
    own: dict[str, NDArray] = {"answer": data.response, "seconds": data.time, "status": data.status}
    if name in own:
        return own[name].astype(float)
    if name == "position":
        name = str(find_column(data.columns.select_dtypes("number").columns, POSITION) or name)
    if name in data.columns:
        values = data.columns[name].to_numpy()
    elif name in data.covariates:
        values = data.covariates[name].to_numpy()[data.person]
    else:
        have = [*data.columns, *data.covariates]
        raise DataError(
            f"{title} reads '{name}', and the data have no such column of the cells or the persons."
            + (f" They have {listed(have, 12)}." if have else "")
        )
    if (blank := np.flatnonzero(pd.isna(values))).size:
        raise DataError(
            f"{title} reads '{name}', which is blank in {blank.size:,} cells, "
            f"as for {data.name_cell(blank[0])}."
        )
    return values
