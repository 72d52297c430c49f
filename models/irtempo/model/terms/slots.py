"""Slots: the distinct combinations of an item with what the terms take from its cells.

All cells of a slot have the same parameters, so the formulas, the tables and the kernels treat slots as they
otherwise treat items.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo._compiled.patterns import Blends
from irtempo.data import ResponseData
from irtempo.data.labels import as_text
from irtempo.data.names import POSITION, find_column
from irtempo.errors import DataError, listed
from irtempo.model.arrays import NUMPY, Array, Items, Namespace, take
from irtempo.model.terms.base import Cell, Term, with_changes, with_loadings
from irtempo.model.terms.knots import interpolation

MOST_SLOTS = 50_000
"""Of terms that change parameters. Each slot has its own curves, which NUTS works out for every gradient."""

ITEM_PLACE = "item place"
"""Under this name `Term.settled` can read the row of each cell's item in the data."""


class NoSuchColumn(DataError):
    """The data lack something that a term reads."""


@dataclass(frozen=True, eq=False)
class Slots:
    """For each slot, its `item`, and the `features` that each of the `terms` has there.

    `answered` has two rows if any slots hold time-outs whose answer matters and is unknown: the slot that
    each would be after a wrong answer and after a right one. For other slots it is -1.
    """

    terms: tuple[Term, ...]
    item: NDArray[np.intp]
    features: tuple[Cell, ...]
    answered: NDArray | None = None

    @classmethod
    def of(
        cls, terms: Sequence[Term], item: NDArray, cell: Cell, apart: Sequence[NDArray] = ()
    ) -> tuple[Self, NDArray[np.int32]]:
        """The slots of cells with these items and values, in the order of the items; and each cell's slot.

        Cells that differ in any of `apart` share no slot either.
        """
        features = [features_of(term, cell, len(item)) for term in terms]
        first, slot = distinct(item, [*(values for own in features for values in own.values()), *apart])
        own = tuple(take(values, first) for values in features)
        return cls(tuple(terms), item[first].astype(np.intp), own), slot.astype(np.int32)

    @classmethod
    def with_answers(
        cls, terms: Sequence[Term], item: NDArray, cell: Cell, unknown: NDArray
    ) -> tuple[Self, NDArray[np.int32]]:
        """As `of`, with the slots that the cells at the positions `unknown` would have with either answer."""
        count, every = len(item), np.concatenate([np.arange(len(item)), unknown, unknown])
        cell, is_unknown = take(cell, every), np.isin(np.arange(len(every)), unknown)
        cell["answer"][count:] = np.repeat([0, 1], len(unknown))
        apart = [is_unknown * (2 + pd.factorize(values)[0]) for values in cell.values()]
        slots, slot = cls.of(terms, item[every], cell, apart)
        answered = np.full((2, len(slots.item)), -1, dtype=np.int32)
        answered[:, slot[unknown]] = slot[count:].reshape(2, -1)
        return replace(slots, answered=answered), slot[:count]

    def merged(self, names: Collection[str]) -> tuple[NDArray, NDArray]:
        """One slot of each kind that differs in these parameters, and the kind of every slot."""
        pairs = zip(self.terms, self.features, strict=True)
        features = [values for term, own in pairs if {*term.changes} & {*names} for values in own.values()]
        return distinct(self.item, features)

    def knots(self, names: Collection[str]) -> tuple[NDArray, Blends] | None:
        """Slots from which the kinds of `merged` can be interpolated, if that halves their number."""
        first, pairs = self.merged(names)[0], zip(self.terms, self.features, strict=True)
        features = [
            (name == term.smooth, values[first])
            for term, own in pairs
            if {*term.changes} & {*names}
            for name, values in own.items()
        ]
        if len(smooth := [values for is_smooth, values in features if is_smooth]) != 1:
            return None
        group = distinct(self.item[first], [values for is_smooth, values in features if not is_smooth])[1]
        knots, blends = interpolation(group, smooth[0])
        return (first[knots], blends) if 2 * len(knots) <= len(first) else None

    def loadings(self, slots: Items, xp: Namespace = NUMPY) -> dict[str, Array]:
        """By variable of the person, what the terms add to its loading in each slot, given its parameters."""
        return with_loadings(self.terms, slots, self.features, xp)

    @cached_property
    def curves(self) -> dict[str, NDArray]:
        """By trait, the `Term.curves` of all the terms."""
        pairs = zip(self.terms, self.features, strict=True)
        return {name: curve for term, cell in pairs for name, curve in term.curves(cell).items()}

    @cached_property
    def without_curves(self) -> "Slots":
        """The same slots under the other terms."""
        kept = [k for k, term in enumerate(self.terms) if not term.curves(self.features[k])]
        return replace(
            self, terms=tuple(self.terms[k] for k in kept), features=tuple(self.features[k] for k in kept)
        )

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


def distinct(item: NDArray, features: Iterable[NDArray]) -> tuple[NDArray, NDArray]:
    """The first entry of each combination of an item and features, and each entry's combination."""
    slot = item.astype(np.int64)
    for values in features:
        codes, levels = pd.factorize(values, sort=True, use_na_sentinel=False)
        slot = pd.factorize(slot * len(levels) + codes, sort=True)[0]
    return np.unique(slot, return_index=True, return_inverse=True)[1:]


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
    if name == "item":
        return np.asarray(as_text(data.items), dtype=object)[data.item]
    if name == ITEM_PLACE:
        return data.item
    if name in term.of_items:
        return data.item_table(name)[name].to_numpy()[data.item]
    if name == "position":
        name = str(find_column(data.columns.select_dtypes("number").columns, POSITION) or name)
    if name in data.columns:
        values = data.columns[name].to_numpy()
    elif name in data.covariates:
        values = data.covariates[name].to_numpy()[data.person]
    else:
        have = [*data.columns, *data.covariates]
        raise NoSuchColumn(
            f"{title} reads '{name}', and the data have no such column of the cells or the persons."
            + (f" They have {listed(have, 12)}." if have else "")
        )
    if (blank := np.flatnonzero(pd.isna(values))).size:
        raise DataError(
            f"{title} reads '{name}', which is blank in {blank.size:,} cells, "
            f"as for {data.name_cell(blank[0])}."
        )
    return values
