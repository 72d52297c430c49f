"""A blueprint's rules in terms of the items of one bank, and checking a finished test against them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.blueprint.bounds import Bounds
from irtempo.data.labels import as_index, as_text, locate, require_unique
from irtempo.errors import DataError, counted, listed

if TYPE_CHECKING:
    from irtempo.blueprint.blueprint import Blueprint

_ONE_AT_MOST = Bounds(None, 1)


class Total(NamedTuple):
    """The sum of the `weights` of those `members` that are in the test lies within the `bounds`."""

    words: str
    members: NDArray[np.intp]
    bounds: Bounds
    weights: NDArray | float = 1.0


@dataclass(frozen=True)
class Requirements:
    """The `totals` that a test must keep, and the `item_sets`, which bind only if it takes from them."""

    labels: pd.Index
    totals: list[Total]
    item_sets: list[Total]
    set_rule: str
    set_count: tuple[str, Bounds] | None
    required: NDArray[np.intp]
    allowed: NDArray[np.bool_]

    @classmethod
    def of(cls, rules: Blueprint, bank: ItemBank, length: Any, usable: NDArray | None) -> Requirements:
        """Find the rules' columns, values and labels in the bank, refusing any that are not there."""
        if missing := [column for column in rules.columns if column not in bank.content]:
            has = listed(bank.content.columns, 12) or "none; add one with bank.with_content(table)"
            raise DataError(f"The bank has no content column {listed(missing)}. It has {has}.")
        labels = bank.labels
        required, barred = _find(rules.required, labels, "required"), _find(rules.barred, labels, "barred")
        unusable = np.flatnonzero(~usable) if usable is not None else barred[:0]
        allowed = ~np.isin(np.arange(len(bank)), [*barred, *unusable])
        if (lacking := required[~allowed[required]]).size:
            raise DataError(
                f"The required items {listed(labels[lacking])} cannot be used. Are their parameters known?"
            )

        totals = []
        if length is not None:
            bounds = Bounds.of(length, "The length")
            words = f"{bounds} items in each test (the pool has {allowed.sum():,})"
            totals.append(Total(words, np.arange(len(bank)), bounds))
        totals += [*_counts(rules, bank, allowed), *_sums(rules, bank, allowed), *_enemies(rules, bank)]
        totals += [
            Total(f"the item '{labels[i]}' is required", np.array([i]), Bounds(1, 1)) for i in required
        ]
        for members, why in ((barred, "are barred"), (unusable, "cannot be used")):
            if members.size:
                totals.append(Total(f"the items {listed(labels[members])} {why}", members, Bounds(None, 0)))

        item_sets, set_count = list(_item_sets(rules, bank, allowed)), None
        if rules.set_count is not None:
            words = f"{rules.set_count} sets by {rules.item_sets} (the pool has {len(item_sets):,})"
            set_count = words, rules.set_count
        set_rule = f"{rules.set_size or 'all'} items of a set by {rules.item_sets}, or none"
        return cls(labels, totals, item_sets, set_rule, set_count, required, allowed)

    def violations(self, items: Any) -> list[str]:
        """The rules that a test of these labels breaks."""
        require_unique(items := as_index(items), "items of the test")
        held = np.zeros(len(self.labels))
        held[_find(items, self.labels, "test's")] = 1
        opened = [one for one in self.item_sets if held[one.members].any()]
        found = [(t.words, t.bounds, np.sum(held[t.members] * t.weights)) for t in self.totals + opened]
        if self.set_count:
            found.append((*self.set_count, len(opened)))
        return [f"{words}: the test has {n:,.10g}" for words, bounds, n in found if not bounds.hold(n)]


def _find(wanted: Any, labels: pd.Index, what: str) -> NDArray[np.intp]:
    wanted = as_index(wanted)
    if ((found := locate(wanted, labels) if len(wanted) else np.zeros(0, np.intp)) < 0).any():
        raise DataError(f"The {what} items {listed(wanted[found < 0].unique())} are not in the bank.")
    return found


def _groups(column: pd.Series) -> dict[str, NDArray[np.intp]]:
    """The items that have each value of a column. A blank is no value."""
    filled = np.flatnonzero(column.notna())
    text = as_text(column.iloc[filled])
    groups = pd.Series(filled).groupby(text, sort=False).indices
    return {str(value): filled[rows] for value, rows in groups.items() if str(value).strip()}


def _counts(rules: Blueprint, bank: ItemBank, allowed: NDArray) -> Iterator[Total]:
    for column, counts in rules.content.items():
        groups = _groups(bank.content[column])
        # Python writes True, spreadsheets TRUE, and TOML and JSON true.
        truths = {
            value.lower(): items for value, items in groups.items() if value.lower() in ("true", "false")
        }
        for value, bounds in counts.items():
            if (members := groups.get(value, truths.get(value.lower()))) is None:
                raise DataError(f"No item has {column} '{value}'. The values are {listed(groups, 12)}.")
            words = f"{bounds} items with {column} '{value}' (the pool has {allowed[members].sum():,})"
            yield Total(words, members, bounds)


def _sums(rules: Blueprint, bank: ItemBank, allowed: NDArray) -> Iterator[Total]:
    for column, bounds in rules.sums.items():
        values = pd.to_numeric(bank.content[column], errors="coerce").to_numpy(float, na_value=np.nan)
        if (wrong := allowed & ~np.isfinite(values)).any():
            raise DataError(
                f"The items {listed(bank.labels[wrong])} have no number for '{column}', which is summed."
            )
        members = np.flatnonzero(np.isfinite(values) & (values != 0))
        yield Total(f"a sum of {bounds} for '{column}'", members, bounds, values[members])


def _enemies(rules: Blueprint, bank: ItemBank) -> Iterator[Total]:
    groups: list[Any] = list(rules.enemies)
    labels = as_text(bank.labels).tolist()
    if isinstance(rules.enemies, str):
        known = set(labels)
        groups = [
            (labels[item], enemy)
            for cell, items in _groups(bank.content[rules.enemies]).items()
            for enemy in ([cell] if cell in known else map(str.strip, re.split("[,;]", cell)))
            for item in items
            if enemy
        ]
    found = iter(_find([label for group in groups for label in group], bank.labels, "enemy").tolist())
    for members in dict.fromkeys(tuple(sorted({next(found) for _ in group})) for group in groups):
        if len(members) > 1:
            yield Total(
                f"at most one of {listed(labels[i] for i in members)}", np.array(members), _ONE_AT_MOST
            )
    for column in rules.one_per:
        for shared in _groups(bank.content[column]).values():
            if len(shared) > 1:
                yield Total(f"at most one item of each {column}", shared, _ONE_AT_MOST)


def _item_sets(rules: Blueprint, bank: ItemBank, allowed: NDArray) -> Iterator[Total]:
    if rules.item_sets is None:
        return
    if bank.scored.any():  # a new item that awaits calibration is not yet part of its set
        allowed = allowed & bank.scored
    for name, members in _groups(bank.content[rules.item_sets]).items():
        if size := int(allowed[members].sum()):
            amount = f"{rules.set_size} items" if rules.set_size else f"all {counted(size, 'item')}"
            words = f"{amount} of {rules.item_sets} '{name}', or none"
            yield Total(words, members[allowed[members]], rules.set_size or Bounds(size, size))
