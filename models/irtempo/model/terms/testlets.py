"""Items that share a passage, and so depend on each other beyond ability and speed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.data.labels import as_text, locate
from irtempo.errors import DataError, listed, warn
from irtempo.model.arrays import Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.part import frozen
from irtempo.model.plugin import Plugin
from irtempo.model.terms.base import Cell, Term
from irtempo.model.terms.slots import ITEM_PLACE, Slots
from irtempo.model.variables import TESTLET_EFFECT, TESTLET_TIME_EFFECT

MOST_ITEMS = 100
"""In one testlet. The probabilities of its answers are multiplied, and must not underflow."""

LOADING = "testlet_loading"
PREFIXES = {"difficulty": "testlet", "time_intensity": "testlet_time"}
PRIOR_SCALES = {"difficulty": 1.0, "time_intensity": 0.5}
TYPICAL_SDS = {"difficulty": 0.6, "time_intensity": 0.2}
LOADING_SD = 0.5


@dataclass(frozen=True)
class Testlets(Term):
    """Each person is more or less able, and faster or slower, on each testlet than on the test as a whole.

    On an item of a testlet, ability is raised by `testlet_loading` and log time is lowered by
    `testlet_time_loading`, each times a standard normal effect of the person and the testlet. The effects are
    independent of each other and of ability and speed. For responses this is the model of Bradlow, Wainer and
    Wang (1999).

    Parameters
    ----------
    column
        The item covariate that names each item's testlet; or a mapping from testlets to their items. An item
        stands alone if it is blank or unlisted there, or is the only one of its testlet.
    on
        "difficulty" for the responses, "time_intensity" for the times, or both.
    bifactor
        By default an item's loading is its testlet's `testlet_sd` or `testlet_time_sd`. True lets the items
        of a testlet differ around that, as in a bifactor model.
    members
        Each testlet with its items. It is filled in from `column`, and stored with a fit or a bank.

    Examples
    --------
    >>> Testlets({"A": ["Q1", "Q2"], "B": ["Q3"]}, on="difficulty").members
    (('A', ('Q1', 'Q2')),)
    """

    __test__ = False  # pytest would take it for tests

    column: Any
    on: tuple[str, ...] = ("difficulty", "time_intensity")
    bifactor: bool = False
    members: tuple = field(default=(), repr=False, compare=False, kw_only=True)

    reads = ("item",)

    def __post_init__(self) -> None:
        on = frozen(self.on)
        self._set(on=tuple(dict.fromkeys(on)) if isinstance(on, tuple) else (on,))
        if not self.on or not {*self.on} <= PREFIXES.keys():
            raise ValueError(f"Testlets can be on {listed(PREFIXES)}, got {listed(self.on)}.")
        if isinstance(self.column, Mapping):
            self._set(members=_members(self.column), column=None)
        if not (isinstance(self.column, str) or (self.column is None and self.members)):
            raise TypeError(
                "Testlets takes the name of a covariate of the items, or the items of each testlet, "
                "as in Testlets({'A': ['Q1', 'Q2'], 'B': ['Q3', 'Q4']})."
            )

    @property
    def changes(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.on

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{PREFIXES[name]}_loading" for name in self.on)

    @property
    def loads(self) -> tuple[str, ...]:  # type: ignore[override]
        return (TESTLET_TIME_EFFECT,) if "time_intensity" in self.on else ()

    @property
    def bundles(self) -> int:  # type: ignore[override]
        return len(self.members) or 1 if "difficulty" in self.on else 0

    @property
    def effects(self) -> tuple[str, ...]:
        """The variables that each person has for each testlet."""
        return (TESTLET_EFFECT,) * bool(self.bundles) + self.loads

    @property
    def of_items(self) -> tuple[str, ...]:  # type: ignore[override]
        return (self.column,) if self.column else ()

    @property
    def varies_with(self) -> tuple[str, ...]:
        return (f"the person's effect for the {self.column or 'testlet'}",)

    def suited(self, response: Plugin | None, time: Plugin | None) -> Self:
        sides = {"difficulty": response, "time_intensity": time}
        on = tuple(name for name in self.on if sides[name]) or self.on
        if "difficulty" in on and getattr(response, "dimensions", False):
            raise ValueError("Testlets need a single ability, and this response model has several.")
        return replace(self, on=on)

    def settled(self, read: Callable[[str], NDArray]) -> Self:
        cells = np.unique(read(ITEM_PLACE), return_index=True)[1]
        names = self._names(read, cells, labels := read("item")[cells])
        groups = pd.Series(labels[~pd.isna(names)]).groupby(
            as_text(names[~pd.isna(names)]).to_numpy(), sort=False
        )
        if not (members := _members(dict(iter(groups)))):
            raise DataError(f"No two items of these data have the same {self.column or 'testlet'}.")
        term = replace(self, members=members)
        number = term.number(labels)
        parts, least = len(np.unique(number[number >= 0])) + (number < 0).sum(), 2 + ("difficulty" in self.on)
        if parts < least:
            raise DataError(
                f"To tell testlet effects from the trait that all items share, a test needs at least {least} "
                f"testlets or single items, and this has {parts}."
            )
        return term

    def equations(self) -> list[str]:
        lines = []
        for name in self.on:
            trait, prefix = "ability" if name == "difficulty" else "speed", PREFIXES[name]
            own = f" x LogNormal(0, {LOADING_SD:g}^2)" * self.bifactor
            lines += [
                f"in each {self.column or 'testlet'}, {trait} moves by {prefix}_loading x Normal(0, 1)",
                f"{prefix}_loading = {prefix}_sd{own},  {prefix}_sd ~ HalfNormal({PRIOR_SCALES[name]:g})",
            ]
        return lines

    def number(self, labels: Any) -> NDArray[np.intp]:
        """The testlet of each of these items, counted from 0, or -1 for one that stands alone."""
        numbers = np.repeat(np.arange(len(self.members)), [len(items) for _, items in self.members])
        return np.append(numbers, -1)[locate(labels, self._labels)]

    def features(self, cell: Cell) -> Cell:
        if not self.members:
            raise DataError(
                f"Testlets({self.column!r}) learns its items in a calibration. For a bank from a table, list "
                "them, as in Testlets({'A': ['Q1', 'Q2'], 'B': ['Q3', 'Q4']})."
            )
        codes, labels = pd.factorize(cell["item"])
        return {"testlet": self.number(labels)[codes]}

    def changed(self, items: Items, cell: Cell, xp: Namespace) -> Items:
        return {name: items[name] for name in self.on}  # what moves them is the person's, not the cell's

    def loadings(self, items: Items, cell: Cell, xp: Namespace) -> Items:
        if not self.loads:
            return {}
        return {TESTLET_TIME_EFFECT: items["testlet_time_loading"] * (cell["testlet"] >= 0)}

    def start(self, classical: Classical) -> dict[str, Array]:
        return {f"{PREFIXES[name]}_sd": np.full(len(self.members), TYPICAL_SDS[name] / 2) for name in self.on}

    def declare(self, linked: Items, classical: Classical) -> dict[str, Array]:
        import pymc as pm

        from irtempo.graph.transforms import ShiftedLog

        pm.modelcontext(None).add_coord("testlet", [name for name, _ in self.members])
        number, own = self.number(classical.data.items), {}
        for name in self.on:
            prefix = PREFIXES[name]
            sd = pm.HalfNormal(
                f"{prefix}_sd", PRIOR_SCALES[name], dims="testlet", default_transform=ShiftedLog()
            )
            own[f"{prefix}_loading"] = sd[np.maximum(number, 0)] * (number >= 0)
            if self.bifactor:
                own[f"{prefix}_loading"] *= pm.math.exp(
                    LOADING_SD * pm.Normal(f"{prefix}_offset", dims="item")
                )
        return own

    def typical(self, linked: Items, rng: np.random.Generator) -> dict[str, Array]:
        number, own = self.number(linked["label"]), {}
        for name, parameter in zip(self.on, self.names, strict=True):
            sds = np.append(TYPICAL_SDS[name] * rng.lognormal(0, 0.3, len(self.members)), 0.0)
            own[parameter] = sds[number] * rng.lognormal(0, LOADING_SD * self.bifactor, len(number))
        return own

    @cached_property
    def _labels(self) -> pd.Index:
        return pd.Index([label for _, items in self.members for label in items], dtype=object)

    def _names(self, read: Callable[[str], NDArray], cells: NDArray, labels: NDArray) -> NDArray:
        """Each item's testlet. If the data lack the covariate, a term from a bank keeps its members."""
        if self.column is not None:
            try:
                return pd.Series(read(self.column)[cells], dtype=object).replace("", None).to_numpy()
            except ValueError:
                if not self.members:
                    raise
        elif (absent := locate(self._labels, labels) < 0).any():
            warn(f"Testlets lists the items {listed(self._labels[absent])}, of which the data hold nothing.")
        return np.array([*(name for name, _ in self.members), None])[self.number(labels)]


def numbers_of(slots: Slots | None, effect: str = TESTLET_EFFECT) -> NDArray | None:
    """Each slot's testlet, as `Testlets.number` gives it, if testlets have this effect."""
    pairs = zip(slots.terms, slots.features, strict=True) if slots else ()
    return next((c["testlet"] for t, c in pairs if isinstance(t, Testlets) and effect in t.effects), None)


def _members(given: Mapping[Any, Any]) -> tuple[tuple[str, tuple[str, ...]], ...]:
    lists = {
        str(name): tuple(as_text([items] if np.isscalar(items) else list(items)).unique())
        for name, items in given.items()
    }
    every = pd.Index([label for items in lists.values() for label in items])
    if every.has_duplicates:
        raise DataError(f"The items {listed(every[every.duplicated()])} are in more than one testlet.")
    if long := [name for name, items in lists.items() if len(items) > MOST_ITEMS]:
        raise DataError(f"A testlet can have at most {MOST_ITEMS} items, and {listed(long)} has more.")
    return tuple((name, items) for name, items in lists.items() if len(items) > 1)
