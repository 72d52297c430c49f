"""A blueprint as sparse linear constraints on variables that are 0 or 1."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from irtempo.blueprint.requirements import Requirements
from irtempo.blueprint.solver import find_or_explain


@dataclass(frozen=True, eq=False)
class Constraints:
    """A test `x` meets the rules if ``low <= matrix @ x <= high``.

    The first variables say whether each item of the bank is in the test, and the rest whether each set is.

    Attributes
    ----------
    words : list of str
        For each row, the requirement that it serves. Several rows may serve one.
    sets : ndarray
        For each item, the number of its set, or -1. The variable of set `s` is ``items + s``.
    required, allowed : ndarray
        For each item, whether it must be in a test and whether it may. The rows enforce both.
    """

    matrix: sparse.csr_array
    low: NDArray
    high: NDArray
    words: list[str]
    sets: NDArray[np.intp]
    required: NDArray[np.bool_]
    allowed: NDArray[np.bool_]

    @classmethod
    def of(cls, rules: Requirements) -> Constraints:
        """The rows for a blueprint's requirements."""
        items = len(rules.labels)
        rows: list[tuple[Any, ...]] = [
            (t.words, t.members, t.weights, t.bounds.low, t.bounds.high) for t in rules.totals
        ]
        sets = np.full(items, -1, dtype=np.intp)
        words = rules.set_rule
        for number, (_, members, bounds, _) in enumerate(rules.item_sets):
            sets[members], own, size = number, items + number, len(members)
            least, most = max(bounds.low, 1), min(bounds.high, size)
            if least == size == most:
                rows += [(words, [item, own], [1, -1], 0, 0) for item in members]
            else:
                rows.append((words, [*members, own], [1] * size + [-least], 0, np.inf))
                rows.append((words, [*members, own], [1] * size + [-most], -np.inf, 0))
        if rules.set_count:
            words, bounds = rules.set_count
            rows.append((words, items + np.arange(len(rules.item_sets)), 1, bounds.low, bounds.high))

        texts, columns, weights, low, high = zip(*rows, strict=True) if rows else [()] * 5
        values = [np.broadcast_to(w, len(c)) for w, c in zip(weights, columns, strict=True)]
        starts = np.cumsum([0, *map(len, columns)])
        matrix = sparse.csr_array(
            (np.concatenate([[], *values]), np.concatenate([[], *columns]).astype(np.intp), starts),
            shape=(len(rows), items + len(rules.item_sets)),
        )
        required = np.isin(np.arange(items), rules.required)
        return cls(
            matrix, np.array(low, float), np.array(high, float), [*texts], sets, required, rules.allowed
        )

    @property
    def items(self) -> int:
        """How many of the variables are items."""
        return len(self.sets)

    def with_row(
        self, words: str, weights: NDArray, low: float = -np.inf, high: float = np.inf
    ) -> Constraints:
        """The constraints and one more, on the sum of a weight for each item."""
        row = np.pad(np.asarray(weights, float), (0, self.matrix.shape[1] - self.items))
        return replace(
            self,
            matrix=sparse.vstack([self.matrix, sparse.csr_array(row[None])], format="csr"),
            low=np.append(self.low, low),
            high=np.append(self.high, high),
            words=[*self.words, words],
        )

    def among(self, items: NDArray[np.bool_]) -> Constraints:
        """The constraints on the bank of only these items, which must include all that are allowed."""
        matrix = self.matrix[:, np.pad(items, (0, self.matrix.shape[1] - self.items), constant_values=True)]
        kept = {name: getattr(self, name)[items] for name in ("sets", "required", "allowed")}
        return replace(self, matrix=matrix, **kept)

    def require_feasible(self, seconds: float = 30.0) -> NDArray[np.bool_] | None:
        """The variables of some test that meets the rules, or None if the time ran out first.

        Raises
        ------
        DataError
            If there is no such test, naming the requirements that conflict.
        """
        lead = "No test can meet the blueprint."
        found = find_or_explain(self.matrix, self.low, self.high, self.words, seconds, lead)
        return None if found is None else found > 0.5
