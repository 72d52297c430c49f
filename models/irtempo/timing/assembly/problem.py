"""Filling several modules with items, as linear constraints."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from irtempo.blueprint import Constraints
from irtempo.blueprint.bounds import Bounds
from irtempo.blueprint.solver import find_or_explain

MOST_VARIABLES = 200_000


class Rows(NamedTuple):
    """Sums that are to lie within bounds: ``low <= matrix @ x <= high``."""

    matrix: sparse.csr_array
    low: NDArray
    high: NDArray
    words: NDArray

    @classmethod
    def of(cls, matrix: ArrayLike, low: ArrayLike, high: ArrayLike, words: str | Sequence[str] = "") -> Rows:
        """Rows whose bounds and words may be the same for all."""
        rows = sparse.csr_array(matrix, dtype=float)
        lows, highs = (np.full(rows.shape[0], bound, float) for bound in (low, high))
        return cls(rows, lows, highs, np.full(rows.shape[0], np.array(words, object)))

    @classmethod
    def stacked(cls, *parts: Rows) -> Rows:
        """All the rows of these parts."""
        matrices, *rest = zip(*parts, strict=True)
        return cls(sparse.vstack(matrices, format="csr"), *map(np.concatenate, rest))

    def take(self, rows: NDArray[np.bool_]) -> Rows:
        """Some of the rows."""
        return Rows(*(part[rows] for part in self))

    def over(self, tests: NDArray) -> Rows:
        """Rows on one module's variables, made to hold for each test. `tests` is tests x modules."""
        matrix = sparse.kron(sparse.csr_array(tests, dtype=float), self.matrix, format="csr")
        return Rows(matrix, *(np.tile(part, len(tests)) for part in self[1:]))


@dataclass(frozen=True, eq=False)
class Problem:
    """Some `copies` of a form or a panel to fill. Each module has its own set of the `rules`' variables.

    Attributes
    ----------
    module_lengths, rows
        The modules of one copy, and what must hold over their variables, their lengths included.
    uses, supply
        How many modules of all copies may hold each item, and that limit in words.
    lead : str
        How an error begins.
    """

    rules: Constraints
    set_size: Bounds | None
    module_lengths: NDArray[np.intp]
    rows: Rows
    copies: int
    uses: NDArray
    supply: str
    lead: str

    @property
    def lengths(self) -> NDArray[np.intp]:
        """Those of the modules of all copies."""
        return np.tile(self.module_lengths, self.copies)

    @property
    def average(self) -> Problem:
        """One copy with its share of the supply. It makes sense if items may be divided."""
        return replace(self, copies=1, uses=self.uses / self.copies)

    def for_each(self, rows: Rows) -> Rows:
        """Rows on one copy, for all of them."""
        return rows.over(np.eye(self.copies))

    def all_rows(self) -> Rows:
        """All that must hold, the supply included."""
        each = Rows.of(
            sparse.eye_array(self.rules.items, self.rules.matrix.shape[1]), 0, self.uses, self.supply
        )
        return Rows.stacked(self.for_each(self.rows), each.over(np.ones((1, len(self.lengths)))))

    def solution(self, seconds: float, *, integer: bool = True) -> NDArray | None:
        """Any solution as modules x items, or None if the time runs out. An error names what conflicts."""
        matrix, low, high, words = self.all_rows()
        found = find_or_explain(matrix, low, high, [*words], seconds, self.lead, integer=integer)
        return None if found is None else found.reshape(len(self.lengths), -1)[:, : self.rules.items]

    def refuse_plain_conflicts(self, deadline: float) -> None:
        """Most conflicts show at once in the `average` copy."""
        self.average.solution(max(deadline - monotonic(), 1.0), integer=False)


def item_rows(
    rules: Constraints, weights: ArrayLike, low: ArrayLike, high: ArrayLike, words: str = ""
) -> Rows:
    """Rows on one module's variables, from weights that are rows x items."""
    weights = np.atleast_2d(np.asarray(weights, float))
    return Rows.of(np.pad(weights, [(0, 0), (0, rules.matrix.shape[1] - rules.items)]), low, high, words)


def rule_rows(rules: Constraints) -> Rows:
    """A blueprint's rows."""
    return Rows.of(rules.matrix, rules.low, rules.high, rules.words)


def require_size(modules: int, items: int, what: str) -> None:
    """Refuse a problem that is past the stated limit."""
    if modules * items > MOST_VARIABLES:
        raise ValueError(f"{what} times items can be at most {MOST_VARIABLES:,}, not {modules * items:,}.")
