"""The rules that every test must obey, described apart from any bank."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.blueprint.bounds import Bounds
from irtempo.blueprint.constraints import Constraints
from irtempo.blueprint.files import read_rules
from irtempo.blueprint.requirements import Requirements
from irtempo.data.io.files import PathLike
from irtempo.data.labels import as_text, require_unique
from irtempo.errors import DataError, listed


@dataclass(frozen=True, kw_only=True, repr=False)
class Blueprint:
    """What every test must hold, whether it is a fixed form, a path through a panel or an adaptive test.

    A count or a sum is one number, or ``(least, most)`` with None for no bound. Columns are those of the
    bank's `content`. Labels and values are matched by their text.

    Parameters
    ----------
    content
        Counts of items by column and value, as ``{"topic": {"algebra": 5, "logic": (2, 4)}}``.
    sums
        Totals of numeric columns, as ``{"words": (None, 1500)}``.
    enemies
        Lists of labels, of each of which a test may hold one. Or a column in which each item lists the labels
        of its enemies, parted by commas or semicolons.
    one_per
        Columns, such as an item's family, of which a test may hold each value once.
    item_sets
        The column that names each item's passage or other shared stimulus. It is blank for single items.
    set_size
        How many items a test takes from a set, if it takes any. By default, all that are not barred.
    set_count
        How many sets a test holds.
    required, barred
        Labels of items that every test holds, and that none does.

    Examples
    --------
    >>> Blueprint(content={"topic": {"algebra": (4, 6)}}, enemies=[["Q1", "Q2"]])
    Blueprint(content={'topic': {'algebra': [4, 6]}}, enemies=[['Q1', 'Q2']])
    """

    content: Mapping[str, Mapping[Any, Any]] = field(default_factory=dict)
    sums: Mapping[str, Any] = field(default_factory=dict)
    enemies: Iterable[Iterable[Any]] | str = ()
    one_per: Iterable[str] = ()
    item_sets: str | None = None
    set_size: Any = None
    set_count: Any = None
    required: Iterable[Any] = ()
    barred: Iterable[Any] = ()

    def __post_init__(self) -> None:
        tidy: dict[str, Any] = {
            name: _names(getattr(self, name), name) for name in ("one_per", "required", "barred")
        }
        tidy["content"] = {
            column: {
                value: Bounds.of(count, f"The count for {column} '{value}'")
                for value, count in _by_text(counts, f"The content '{column}'", "{'algebra': 5}").items()
            }
            for column, counts in _by_text(self.content, "content", "{'topic': {'algebra': 5}}").items()
        }
        tidy["sums"] = {
            column: Bounds.of(total, f"The sum of '{column}'", count=False)
            for column, total in _by_text(self.sums, "sums", "{'words': (900, 1500)}").items()
        }
        if not isinstance(self.enemies, str):
            groups = self.enemies if isinstance(self.enemies, Iterable) else [self.enemies]
            tidy["enemies"] = tuple(_names(group, "enemies") for group in groups)
            if any(len(group) < 2 for group in tidy["enemies"]):
                raise DataError("enemies takes sets of two or more labels, such as [['Q1', 'Q2']].")
        if not isinstance(self.item_sets, str | None):
            raise DataError(f"item_sets takes the name of a content column, not {self.item_sets!r}.")
        for name in ("set_size", "set_count"):
            if (given := getattr(self, name)) is not None:
                if self.item_sets is None:
                    raise DataError(f"{name} needs item_sets, the column that names each item's set.")
                tidy[name] = Bounds.of(given, name)
        if both := sorted({*tidy["required"]} & {*tidy["barred"]}):
            raise DataError(f"The items {listed(both)} are both required and barred.")
        for name, value in tidy.items():
            object.__setattr__(self, name, value)

    @classmethod
    def read(cls, path: PathLike) -> Blueprint:
        """Read a TOML or JSON file of the keywords, or a table with a row for each rule."""
        rules = read_rules(path)
        try:
            return cls.from_dict(rules)
        except DataError as error:
            raise DataError(f"In '{path}': {error}") from None

    @classmethod
    def of(cls, given: Blueprint | Mapping[str, Any] | PathLike | None) -> Blueprint:
        """A blueprint from itself, its keywords or its file. None gives one without rules."""
        if isinstance(given, str | os.PathLike):
            return cls.read(given)
        return given if isinstance(given, Blueprint) else cls.from_dict({} if given is None else given)

    @classmethod
    def from_dict(cls, rules: Mapping[str, Any]) -> Blueprint:
        """The inverse of `to_dict`."""
        known = [one.name for one in fields(cls)]
        if not isinstance(rules, Mapping):
            raise DataError(f"A blueprint is an irt.Blueprint or its file, not a {type(rules).__name__}.")
        if unknown := [name for name in rules if name not in known]:
            raise DataError(f"A blueprint has no rule {listed(unknown)}. It has {listed(known, 12)}.")
        return cls(**rules)

    def to_dict(self) -> dict[str, Any]:
        """The rules that are set, as JSON can hold them."""
        return {name: _plain(value) for name, value in vars(self).items() if value}

    @property
    def columns(self) -> list[str]:
        """The content columns that the rules read."""
        named = [name for name in (self.enemies, self.item_sets) if isinstance(name, str)]
        return list(dict.fromkeys([*self.content, *self.sums, *self.one_per, *named]))

    def constraints(
        self, bank: ItemBank, length: Any = None, usable: NDArray[np.bool_] | None = None
    ) -> Constraints:
        """The rules as linear constraints, for a test of this `length` from the `usable` items of a bank."""
        return Constraints.of(Requirements.of(self, bank, length, usable))

    def violations(self, bank: ItemBank, items: Any, usable: NDArray[np.bool_] | None = None) -> list[str]:
        """The rules that a test of these items breaks, in words. This counts, and uses no solver."""
        return Requirements.of(self, bank, None, usable).violations(items)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __repr__(self) -> str:
        return f"Blueprint({', '.join(f'{name}={value!r}' for name, value in self.to_dict().items())})"


def _names(given: Any, what: str) -> tuple[str, ...]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]
    if not all(np.isscalar(name) and not isinstance(name, bool | np.bool_) for name in names):
        raise DataError(f"{what} takes a list of names, not {given!r:.80}.")
    plain = all(isinstance(name, str) and name.isascii() for name in names)  # spares an index for each pair
    return tuple(dict.fromkeys(map(str, names if plain else as_text(names))))


def _by_text(given: Any, what: str, example: str) -> dict[str, Any]:
    if not hasattr(given, "items"):
        raise DataError(f"{what} must be a mapping such as {example}, not {given!r:.80}.")
    given = dict(given.items())
    require_unique(keys := as_text(given), f"entries of the blueprint ({what})")
    return dict(zip(keys, given.values(), strict=True))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(entry) for key, entry in value.items()}
    return [_plain(entry) for entry in value] if isinstance(value, tuple) else value
