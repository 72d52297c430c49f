"""A testing programme's standards: its reporting scale, its cut scores and what decisions rest on."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from numbers import Real
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.errors import listed, require_count

type Basis = Literal["score", "number_right"]
type Cuts = float | Mapping[str, float]


@dataclass(frozen=True, kw_only=True)
class Scale:
    """scale_score = intercept + slope ability, rounded to `decimals` and kept from `lowest` to `highest`."""

    slope: float
    intercept: float
    lowest: float | None = None
    highest: float | None = None
    decimals: int = 0

    def __post_init__(self) -> None:
        ends = {name: end for name in ("lowest", "highest") if (end := getattr(self, name)) is not None}
        require_finite(slope=self.slope, intercept=self.intercept, **ends)
        require_count(0, decimals=self.decimals)
        if self.slope <= 0 or self.decimals > 6:
            raise ValueError("A reporting scale must rise with ability, and have at most 6 decimals.")
        if len(ends) == 2 and ends["lowest"] >= ends["highest"]:
            raise ValueError(f"lowest must lie below highest, got {self.lowest:g} and {self.highest:g}.")

    def reported(self, ability: NDArray) -> NDArray:
        """The scale scores of some abilities. Halves round up."""
        steps = np.floor((self.intercept + self.slope * ability) * 10**self.decimals + 0.5)
        return np.clip(steps / 10**self.decimals, self.lowest, self.highest)

    def __str__(self) -> str:
        ends = [
            f", at {word} {end:g}"
            for word, end in (("least", self.lowest), ("most", self.highest))
            if end is not None
        ]
        return f"scale_score = {self.intercept:.6g} + {self.slope:.6g} ability" + "".join(ends)


@dataclass(frozen=True, kw_only=True)
class Standards:
    """Set them with `ItemBank.with_standards` and `ItemBank.with_scale`.

    Attributes
    ----------
    cuts : mapping of level to ability
        The least ability of each level but the lowest, in ascending order.
    below : str
        The name of the lowest level.
    by : {"score", "number_right"}
        Whether results rest on the whole pattern of answers, or on their sum alone.
    scale : Scale or None
    """

    cuts: Mapping[str, float] = field(default_factory=dict)
    below: str = "fail"
    by: Basis = "score"
    scale: Scale | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "cuts", named_cuts(self.cuts))
        if self.by not in (bases := get_args(Basis.__value__)):
            raise ValueError(f"by must be one of {listed(bases)}, got {self.by!r}.")
        if not all(isinstance(name, str) and name.strip() for name in self.levels) or self.below in self.cuts:
            raise ValueError(f"Each level needs a name of its own, got {listed(self.levels, 12)}.")
        if self.scale is not None and self.cuts:
            floor = -np.inf if self.scale.lowest is None else self.scale.lowest
            exact = replace(self.scale, lowest=None, highest=None).reported(self.abilities)
            if (np.diff(self.marks, prepend=floor) <= 0).any() or (exact != self.marks).any():
                raise ValueError(
                    f"The cuts fall at {', '.join(f'{mark:g}' for mark in exact)} on the scale, which "
                    "leaves a level without any scale score. Widen the scale or give it more decimals."
                )

    @property
    def levels(self) -> list[str]:
        """Their names, from the lowest."""
        return [self.below, *self.cuts]

    @property
    def abilities(self) -> NDArray:
        """The cuts."""
        return np.array(list(self.cuts.values()), dtype=float)

    @property
    def marks(self) -> NDArray:
        """The cuts as they are reported: on the scale, if there is one."""
        return self.abilities if self.scale is None else self.scale.reported(self.abilities)

    def reached(self, ability: NDArray) -> NDArray[np.intp]:
        """The number of cuts at or below each ability."""
        return np.searchsorted(self.abilities, ability, side="right")

    def scale_scores(self, ability: NDArray) -> NDArray:
        """Rounding never lifts an ability below a cut to that cut's mark."""
        assert self.scale is not None
        ceilings = np.append(self.marks - 10.0**-self.scale.decimals, np.inf).round(self.scale.decimals)
        return np.minimum(self.scale.reported(ability), ceilings[self.reached(ability)])

    def columns(self, ability: NDArray, sd: NDArray, chances: NDArray) -> dict[str, NDArray]:
        """What is reported of some abilities. Levels are numbers, -1 for none, until they are `labelled`."""
        columns = {}
        if self.scale is not None:
            columns = {"scale_score": self.scale_scores(ability), "scale_score_sd": self.scale.slope * sd}
            for end, z in (("low", -1.959964), ("high", 1.959964)):
                columns[f"scale_score_{end}"] = self.scale_scores(ability + z * sd)
        if self.cuts:
            columns["level"] = np.where(np.isnan(ability), -1, self.reached(ability))
        for name, chance in zip(self.cuts, chances.T, strict=True):
            columns[f"chance_{name}"] = np.where(np.isnan(ability), np.nan, chance)
        return columns

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of `columns`, whose levels are given their names in place."""
        if "level" in table:
            table["level"] = pd.Categorical.from_codes(table["level"], self.levels, ordered=True)
        return table

    def to_dict(self) -> dict[str, Any]:
        """As JSON can hold them."""
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        scale = stored["scale"] and Scale(**stored["scale"])
        return cls(cuts=stored["cuts"], below=stored["below"], by=stored["by"], scale=scale)

    def __bool__(self) -> bool:
        return bool(self.cuts) or self.scale is not None

    def __str__(self) -> str:
        lines = [] if self.scale is None else [str(self.scale)]
        for (name, cut), mark in zip(self.cuts.items(), self.marks, strict=True):
            lines.append(
                f"{name}: from ability {cut:.3f}" + f", scale score {mark:g}" * (self.scale is not None)
            )
        basis = "the pattern of answers" if self.by == "score" else "the number right"
        return "\n".join([*lines, f"Results rest on {basis}."])


def named_cuts(cuts: Cuts) -> dict[str, float]:
    """Cuts by the name of the level that they open, in ascending order. A single number is "pass"."""
    if isinstance(cuts, Real):
        cuts = {"pass": float(cuts)}
    if not isinstance(cuts, Mapping | pd.Series):
        raise TypeError(f"Give one cut, or several by level, as in {{'pass': 0, 'merit': 1}}; got {cuts!r}.")
    require_finite(**{f"The cut '{name}'": cut for name, cut in cuts.items()})
    ordered = dict(sorted(((name, float(cut)) for name, cut in cuts.items()), key=lambda pair: pair[1]))
    if len(set(ordered.values())) < len(cuts):
        raise ValueError(f"The cuts {listed(cuts.keys(), 12)} must all differ.")
    return ordered


def require_finite(**settings: Any) -> None:
    """Refuse settings that are not finite numbers."""
    for name, value in settings.items():
        if isinstance(value, bool) or not (isinstance(value, Real) and math.isfinite(value)):
            raise ValueError(f"{name} must be a finite number, got {value!r}.")
