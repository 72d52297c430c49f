"""Right-or-wrong items that measure several abilities (Reckase, 2009)."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg

from irtempo.data import ResponseData
from irtempo.data.labels import as_index, as_text, locate
from irtempo.errors import DataError, listed
from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.plugin import entry_dims
from irtempo.model.responses.base import TINY
from irtempo.model.responses.dichotomous import Dichotomous, Link, curve_of

MOST_DIMENSIONS = 10


@dataclass(frozen=True, kw_only=True)
class Multidimensional(Dichotomous):
    """P(right) = guessing + (1 - guessing) F(discrimination (direction . ability - difficulty)).

    Ability has a last axis, with an entry for each dimension. An item's `direction` has length 1, and is 0
    for the dimensions that do not list it. Its slope on a dimension is discrimination times direction.

    Parameters
    ----------
    structure
        For each dimension's name, the labels of the items that measure it. An item may be listed under
        several, but every dimension needs at least one item of its own.
    link
        "probit" makes F the normal ogive, and "logit" the logistic curve.
    parameters, guessing
        As in `Dichotomous`, except that by default there is no guessing.

    Examples
    --------
    >>> Multidimensional({"verbal": ["Q1", "Q2", "Q5"], "maths": ["Q3", "Q4", "Q5"]}).dimensions
    ('verbal', 'maths')
    """

    structure: Mapping[str, Iterable[Any]] | tuple[tuple[str, tuple[str, ...]], ...] = field(
        default=(), kw_only=False
    )
    link: Link = "probit"

    def __post_init__(self) -> None:
        if self.parameters is None and self.guessing is None:
            self._set(parameters=2)
        super().__post_init__()
        curve_of(self.link)
        try:
            lists = {str(name): _labels(labels) for name, labels in dict(self.structure).items()}
        except (TypeError, ValueError):
            lists = {}
        if not 2 <= len(lists) <= MOST_DIMENSIONS:
            raise ValueError(
                f"structure must list the items of 2 to {MOST_DIMENSIONS} dimensions, "
                "as in Multidimensional({'verbal': ['Q1', 'Q2'], 'maths': ['Q3', 'Q4']})."
            )
        if bad := [name for name in lists if not name.isidentifier() or _clashes(name)]:
            raise ValueError(
                f"The names of dimensions become part of column names, which {listed(bad)} cannot. "
                "Use letters, digits and underscores, and no ending such as sd, low or high."
            )
        self._set(structure=tuple(lists.items()))

    @property
    def dimensions(self) -> tuple[str, ...]:
        return tuple(dict(self.structure))

    @property
    def curve(self) -> str:  # type: ignore[override]
        """The name of F."""
        return curve_of(self.link).curve

    @property
    def ogive_scale(self) -> float:  # type: ignore[override]
        """That of the link."""
        return curve_of(self.link).ogive_scale

    @property
    def names(self) -> tuple[str, ...]:
        return (*super().names, "direction")

    def tails(self, x: Array, xp: Namespace) -> tuple[Array, Array]:
        return curve_of(self.link).tails(x, xp)

    def density(self, x: NDArray) -> NDArray:
        return curve_of(self.link).density(x)

    def equations(self) -> list[str]:
        formula, *priors = super().equations()
        return [
            formula.replace("(ability", f"(direction . ({', '.join(self.dimensions)})"),
            "direction is that of equal slopes plus Normal(0, 1) steps at right angles, scaled to length 1",
            *priors,
        ]

    def pattern(self, items: pd.Index) -> NDArray[np.bool_]:
        """Items x dimensions: which measures which."""
        pattern = np.column_stack([locate(items, labels) >= 0 for labels in dict(self.structure).values()])
        if (unlisted := ~pattern.any(axis=1)).any():
            raise DataError(
                f"No dimension lists the items {listed(items[unlisted])}. "
                "Add them to the structure, or leave them out with data.subset()."
            )
        return pattern

    def check(self, data: ResponseData) -> None:
        super().check(data)
        for name, labels in dict(self.structure).items():
            if (absent := locate(labels, data.items) < 0).any():
                raise DataError(
                    f"The dimension {name!r} lists {listed(as_index(labels)[absent])}, "
                    f"but the data's items are {listed(data.items)}."
                )
        pattern, answered = self.pattern(data.items), np.unique(data.answers.item)
        marked = pattern[answered][pattern[answered].sum(axis=1) == 1].any(axis=0)
        if not marked.all():
            raise DataError(
                f"No answered item measures {listed(np.array(self.dimensions)[~marked].tolist())} alone. "
                "Each dimension needs one, and better several, to fix its meaning."
            )

    def check_anchors(self, data: ResponseData, known: Items) -> None:
        if known.keys() & set(self.names):
            raise DataError(
                "With several abilities only time parameters can be held fixed. Choose them with bank.only()."
            )

    def probabilities(self, items: Items, ability: Array, xp: Namespace = NUMPY) -> Array:
        return super().probabilities(items, (items["direction"] * ability).sum(axis=-1), xp)

    def sharpness(self, items: Items, xp: Namespace) -> Array:
        """Each item's slopes on the dimensions."""
        return items["discrimination"][:, None] * items["direction"]

    def slopes(self, items: Items, ability: Array) -> NDArray:
        """The gradient of `probabilities`, along a last axis."""
        along = super().slopes(items, (items["direction"] * ability).sum(axis=-1))
        return along[..., None] * items["direction"]

    def information(self, items: Items, ability: Array) -> NDArray:
        """The Fisher information matrix, in the last two axes."""
        roots = self.slopes(items, ability) / np.sqrt(self.probabilities(items, ability) + TINY)[..., None]
        return np.einsum("k...a,k...b->...ab", roots, roots)

    def start(self, classical: Classical) -> dict[str, Array]:
        pattern = self.pattern(classical.data.items)
        start = {"direction": _frames(pattern)[0]}
        for listed_here, weight in zip(pattern.T, (pattern / pattern.sum(axis=1)[:, None]).T, strict=True):
            for name, values in super().start(Classical(classical.data.subset(items=listed_here))).items():
                start.setdefault(name, np.zeros(len(pattern)))[listed_here] += weight[listed_here] * values
        return start

    def declare(self, linked: Items, classical: Classical) -> dict[str, Array]:
        import pymc as pm

        equal, across = _frames(self.pattern(classical.data.items))
        entry_dims("direction", len(self.dimensions))
        direction = pm.Data("equal_direction", equal)
        if across.size:
            turns = pm.Normal("turn", dims=entry_dims("turn", across.shape[1]))
            direction = _turned(direction, pm.Data("turn_directions", across), turns)
        return super().declare(linked, classical) | {"direction": direction}

    def typical(self, linked: Items, rng: np.random.Generator) -> dict[str, Array]:
        equal, across = _frames(self.pattern(linked["label"]))
        direction = _turned(equal, across, rng.normal(0, 0.3, across.shape[:2]))
        return super().typical(linked, rng) | {"direction": direction}


def _labels(labels: Iterable[Any]) -> tuple[str, ...]:
    return tuple(as_text([labels] if np.isscalar(labels) else labels).unique())


def _clashes(name: str) -> bool:
    """Whether `ability_<name>` could be taken for another column or variable."""
    return name.rpartition("_")[2] in ("sd", "low", "high", "correlation", "coefficient", "offset")


def _frames(pattern: NDArray) -> tuple[NDArray, NDArray]:
    """Each item's direction of equal slopes, and those at right angles to it among its dimensions."""
    counts = pattern.sum(axis=1)
    across = np.zeros((len(pattern), counts.max() - 1, pattern.shape[1]))
    for item in np.flatnonzero(counts > 1):
        across[item][: counts[item] - 1, pattern[item]] = linalg.helmert(counts[item])
    return pattern / np.sqrt(counts)[:, None], across


def _turned(equal: Array, across: Array, turns: Array) -> Array:
    direction = equal + (turns[:, :, None] * across).sum(axis=1)
    return direction / (direction**2).sum(axis=1, keepdims=True) ** 0.5
