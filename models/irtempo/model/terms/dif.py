"""Differential item functioning, in answers and in times, without items that are known to be free of it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.data.labels import locate
from irtempo.errors import DataError, listed
from irtempo.model.arrays import Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.part import frozen
from irtempo.model.plugin import Plugin, entry_dims
from irtempo.model.population import levels_of
from irtempo.model.terms.base import Cell, Term
from irtempo.model.terms.slots import read_column

MOST_GROUPS = 50
TYPICAL_SHARE = 0.2
"""Of the items in a simulated test that have a shift."""


class _Kind(NamedTuple):
    side: str
    logarithmic: bool
    prior_sd: float
    noise: float
    """About the standard error that one cell leaves; for time intensity, in residual SDs."""


KINDS = {
    "difficulty": _Kind("response", False, 0.8, 2.0),
    "discrimination": _Kind("response", True, 0.5, 2.5),
    "time_intensity": _Kind("time", False, 0.4, 1.0),
    "time_discrimination": _Kind("time", True, 0.4, 0.75),
}


@dataclass(frozen=True)
class DIF(Term):
    """Items may be harder, or take longer, for a group than for equally able and fast persons in another.

    Each item has a shift for each group but the reference, such as `difficulty_shift_country_India`. The
    groups get their own place in the `Population`. A shift that all items share cannot be told from that, so
    the shifts count from the level on which most items agree.

    Parameters
    ----------
    column
        The person column that names the groups.
    on
        What shifts: any of "difficulty" and "time_intensity", to which the shift is added, and
        "discrimination" and "time_discrimination", to whose logarithm it is.
    reference
        The group to which the items' own parameters belong. By default the one with the most cells.
    levels
        The other groups. By default all that the data have.
    boundary
        The parameter that shifts with difficulty in items with part marks. It is taken from the model.

    Examples
    --------
    >>> DIF("country", on="difficulty", reference="USA", levels=["India"]).names
    ('difficulty_shift_country_India',)
    """

    column: str
    on: tuple[str, ...] = ("difficulty", "time_intensity")
    reference: Any = None
    levels: tuple = ()
    boundary: str | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        for name in ("on", "levels"):
            value = frozen(getattr(self, name))
            self._set(**{name: tuple(dict.fromkeys(value)) if isinstance(value, tuple) else (value,)})
        if not isinstance(self.column, str):
            raise TypeError(f"DIF takes the name of one column of the persons, got {self.column!r}.")
        if not self.on or not {*self.on} <= KINDS.keys():
            raise ValueError(f"DIF can be on {listed(KINDS)}, got {listed(self.on)}.")
        if self.levels and (self.reference is None or self.reference in self.levels):
            raise ValueError("With levels, DIF needs a reference group that is none of them.")
        if len({*self.names}) < len(self.names):
            raise DataError(
                f"The groups {listed(self.levels, 12)} of {self.column!r} must differ in their letters or "
                "digits, which name their shifts."
            )

    @property
    def reads(self) -> tuple[str, ...]:  # type: ignore[override]
        return (self.column,)

    @property
    def groups(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def changes(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.on + ((self.boundary,) if self.boundary else ())

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.shift(parameter, level) for parameter in self.on for level in self.levels)

    def shift(self, parameter: str, level: Any) -> str:
        """The name of a group's shift in a parameter."""
        prefix = "log_" * KINDS[parameter].logarithmic
        return _word(f"{prefix}{parameter}_shift_{self.column}_{level}")

    def suited(self, response: Plugin | None, time: Plugin | None) -> Self:
        sides = {"response": response, "time": time}
        on = tuple(name for name in self.on if sides[KINDS[name].side]) or self.on
        return replace(
            self, on=on, boundary=getattr(response, "boundary", None) if "difficulty" in on else None
        )

    def settled(self, read: Callable[[str], NDArray]) -> Self:
        if self.levels:
            return self
        counts = pd.Series(read(self.column)).value_counts()
        found = levels_of(counts.index.to_series())
        if not 1 < len(found) <= MOST_GROUPS:
            raise DataError(
                f"DIF compares 2 to {MOST_GROUPS} groups, and {self.column!r} names {len(found):,}."
            )
        sizes = counts.loc[found].to_numpy()
        place = sizes.argmax() if self.reference is None else locate([self.reference], pd.Index(found))[0]
        if place < 0:
            raise DataError(
                f"The reference {self.reference!r} is no {self.column}. There are {listed(found, 12)}."
            )
        return replace(self, reference=found.pop(place), levels=tuple(found))

    def equations(self) -> list[str]:
        reference = "the largest group" if self.reference is None else self.reference
        lines = []
        for name in self.on:
            scale = "log " * KINDS[name].logarithmic
            lines += [
                f"each {self.column} but {reference} shifts each item's {scale}{name}",
                f"    by Normal(0, {KINDS[name].prior_sd:g}^2), less the level on which most items agree",
            ]
        return lines

    def features(self, cell: Cell) -> Cell:
        if not self.levels:
            raise DataError("Outside a fit, DIF must be told its reference and its other levels.")
        codes, found = pd.factorize(cell[self.column])
        known = pd.Index([self.reference, *self.levels])
        if (unknown := (places := locate(found, known)) < 0).any():
            raise DataError(
                f"DIF knows no {self.column} {listed(found[unknown])}; it has {listed(known, 12)}."
            )
        return {"group": places[codes]}

    def changed(self, items: Items, cell: Cell, xp: Namespace) -> Items:
        changed = {}
        for name in self.on:
            own = enumerate(self.levels, start=1)
            shift: Array = sum(items[self.shift(name, level)] * (cell["group"] == k) for k, level in own)
            changed[name] = items[name] * xp.exp(shift) if KINDS[name].logarithmic else items[name] + shift
            if name == "difficulty" and self.boundary:
                changed[self.boundary] = items[self.boundary] + shift[..., None]
        return changed

    def start(self, classical: Classical) -> dict[str, Array]:
        zeros = np.zeros((len(classical.data.items), len(self.names)))
        return {self._variable: zeros, **dict(zip(self.names, zeros.T, strict=True))}

    def declare(self, linked: Items, classical: Classical) -> dict[str, Array]:
        from irtempo.graph.shifts import declare_shifts

        precision = np.hstack([self._precision(name, classical) for name in self.on])
        anchored = np.array([name in classical.anchored for name in self.names])
        dims = entry_dims(self._variable, len(self.names))
        shifts = declare_shifts(self._variable, self._prior_sds, precision, anchored, dims)
        return {name: shifts[:, k] for k, name in enumerate(self.names)}

    def typical(self, linked: Items, rng: np.random.Generator) -> dict[str, Array]:
        size = len(self.names), len(linked["label"])
        shifts = rng.normal(0, self._prior_sds[:, None], size) * (rng.random(size) < TYPICAL_SHARE)
        return dict(zip(self.names, shifts, strict=True))

    def _precision(self, parameter: str, classical: Classical) -> NDArray:
        """Roughly what the data tell of each shift, items x levels."""
        data, kind, width = classical.data, KINDS[parameter], len(self.levels) + 1
        group = self.features({self.column: read_column(self, data, self.column)})["group"]
        seen = ~np.isnan(data.response if kind.side == "response" else data.time)
        counts = np.bincount(data.item * width + group, seen, len(data.items) * width).reshape(-1, width)
        reference, others = counts[:, :1], counts[:, 1:]
        noise = kind.noise * (classical.residual_sd[:, None] if parameter == "time_intensity" else 1.0)
        return reference * others / np.maximum(reference + others, 1) / noise**2

    @property
    def _variable(self) -> str:
        return _word(f"dif_{self.column}")

    @property
    def _prior_sds(self) -> NDArray:
        return np.repeat([KINDS[name].prior_sd for name in self.on], len(self.levels))


def _word(text: str) -> str:
    """Text as the name of a variable, which PyMC and netCDF accept."""
    return re.sub(r"[^\w.+<>=-]+", "_", text)
