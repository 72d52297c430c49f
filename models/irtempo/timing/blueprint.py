"""The rules that every form must obey, and finding those that conflict."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy import sparse

from irtempo.bank import ItemBank
from irtempo.data import locate
from irtempo.data.labels import as_text
from irtempo.errors import DataError, listed

type Count = int | tuple[int | None, int | None]
type Content = Mapping[str, Mapping[Any, Count]]

INFEASIBLE = 2
"""The status that `scipy.optimize.milp` gives."""


class Constraint(NamedTuple):
    """In each form, the sum of `weights` over its items lies between `low` and `high`."""

    words: str
    weights: NDArray
    low: float = -np.inf
    high: float = np.inf


@dataclass(frozen=True)
class Blueprint:
    """Rules for a number of forms. The variables say, form by form, whether each item is in it."""

    rules: list[Constraint]
    forms: int
    uses: NDArray
    """How many forms may hold each item."""
    supply: str
    """That limit in words."""

    def constraints(self, extra: int = 0) -> "list[scipy.optimize.LinearConstraint]":
        """One for each rule and a last one for the supply, with room for `extra` variables at the end."""
        each_form = sparse.eye_array(self.forms)
        rows: list[tuple] = [(sparse.kron(each_form, r.weights[None]), r.low, r.high) for r in self.rules]
        rows.append((sparse.kron(np.ones((1, self.forms)), sparse.eye_array(len(self.uses))), 0, self.uses))
        return [
            scipy.optimize.LinearConstraint(
                sparse.hstack([a, sparse.csr_array((a.shape[0], extra))]), low, high
            )
            for a, low, high in rows
        ]

    def require_feasible(self, seconds: float) -> None:
        """Refuse rules that cannot hold together, naming a set of them in which each one matters."""
        constraints, size = self.constraints(), self.forms * len(self.uses)

        def infeasible(kept: list[int], seconds: float) -> bool:
            result = scipy.optimize.milp(
                np.zeros(size), integrality=1, bounds=(0, 1), constraints=[constraints[k] for k in kept],
                options={"time_limit": seconds},
            )  # fmt: skip
            return result.status == INFEASIBLE

        conflict = list(range(len(constraints)))
        if not infeasible(conflict, seconds):
            return
        for candidate in reversed(range(len(constraints))):
            if infeasible(
                rest := [k for k in conflict if k != candidate], max(1, seconds / len(constraints))
            ):
                conflict = rest
        words = [*(rule.words for rule in self.rules), self.supply]
        lead = "These requirements conflict" if len(conflict) > 1 else "This requirement cannot be met"
        raise DataError(
            f"The forms cannot be assembled. {lead}:\n" + "\n".join(f"- {words[k]}" for k in conflict)
        )


def content_rules(pool: ItemBank, content: Content) -> list[Constraint]:
    """A rule for each value of a content column that is given a count, or a least and greatest one."""
    rules = []
    for column, counts in content.items():
        if column not in pool.content:
            others = (
                f"It has {listed(pool.content, 12)}." if pool.content.columns.size else "Use with_content()."
            )
            raise DataError(f"The bank has no content column '{column}'. {others}")
        values = as_text(pool.content[column])
        for value, count in zip(as_text(counts), counts.values(), strict=True):
            if not (members := values == value).any():
                raise DataError(
                    f"No item has {column} '{value}'. The values are {listed(values.unique(), 12)}."
                )
            least, most = count if isinstance(count, tuple | list) else (count, count)
            low, high = least or 0, np.inf if most is None else most
            if not 0 <= low <= high:
                raise ValueError(
                    f"The count for {column} '{value}' must be a number or (least, most), got {count}."
                )
            amount = f"{low}" if low == high else f"at least {low}" if high == np.inf else f"{low} to {high}"
            words = f"{amount} items with {column} '{value}' in each form (the pool has {members.sum():,})"
            rules.append(Constraint(words, members.astype(float), low, high))
    return rules


def enemy_rules(bank: ItemBank, pool: ItemBank, enemies: Iterable[Iterable[Any]]) -> list[Constraint]:
    """A rule for each set of items of which a form may hold only one."""
    rules = []
    for group in enemies:
        labels = bank.subset(group).labels
        if len(labels) < 2:
            raise ValueError("enemies takes sets of two or more labels, such as [('Q1', 'Q2')].")
        members = locate(pool.labels, labels) >= 0
        rules.append(Constraint(f"at most one of {listed(labels)} in a form", members.astype(float), high=1))
    return rules
