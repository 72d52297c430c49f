"""Right-or-wrong items that can be guessed, beside items with part marks, in one test."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.data import ResponseData, locate
from irtempo.data.labels import as_index, as_text
from irtempo.errors import DataError, listed
from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.plugin import Parameter
from irtempo.model.priors import Beta, Pooled
from irtempo.model.responses.base import ResponseModel
from irtempo.model.responses.dichotomous import Dichotomous, Link, curve_of
from irtempo.model.responses.partial_credit import PartialCredit
from irtempo.model.responses.polytomous import TYPICAL_CATEGORIES, Polytomous


@dataclass(frozen=True, kw_only=True)
class MixedFormat(ResponseModel):
    """Three-parameter curves for items with two categories, and a polytomous model for those with more.

    With two categories the polytomous model is a two-parameter curve F, and
    P(right) = guessing + (1 - guessing) F(discrimination (ability - difficulty)).
    The other items have a `guessing` of 0.

    Parameters
    ----------
    polytomous
        `PartialCredit()` or `Graded()`, which make F logistic, or `Graded(link="probit")`, a normal ogive.
    guessing
        A prior, `Pooled()` or `Beta(5, 20)`, or a fixed probability.
    open_ended
        The labels of right-or-wrong items that cannot be guessed, such as short answers.

    Examples
    --------
    >>> item = {"discrimination": 2.0, "step": np.array([0.0, np.nan]), "guessing": 0.2}
    >>> MixedFormat().probabilities(item, ability=0.0).round(2)
    array([0.4, 0.6, 0. ])
    """

    polytomous: Polytomous = PartialCredit()
    guessing: float | Beta | Pooled = Pooled()
    open_ended: Any = ()

    def __post_init__(self) -> None:
        if not isinstance(self.polytomous, Polytomous):
            raise TypeError(
                f"polytomous must be irt.PartialCredit() or irt.Graded(), got {self.polytomous!r}."
            )
        if isinstance(self.guessing, Real) and 0 <= float(self.guessing) < 1:
            self._set(guessing=float(self.guessing))
        elif not isinstance(self.guessing, Beta | Pooled):
            raise ValueError(
                "guessing must be a probability below 1, irt.Pooled() or irt.Beta(5, 20), "
                f"got {self.guessing!r}."
            )
        labels = [self.open_ended] if np.isscalar(self.open_ended) else list(self.open_ended)
        self._set(open_ended=tuple(as_text(labels).unique()) if labels else ())

    @property
    def link(self) -> Link:
        """That of F."""
        return getattr(self.polytomous, "link", "logit")

    @property
    def boundary(self) -> str:
        """The name of the item parameter that holds the boundaries between categories."""
        return self.polytomous.boundary

    @property
    def parameters(self) -> int:
        """1 if all items share a discrimination, and otherwise 2."""
        return self.polytomous.parameters

    @property
    def right_or_wrong(self) -> Dichotomous:
        return type(curve_of(self.link))(
            guessing=self.guessing, parameters=None if self.guessing_prior else self.polytomous.parameters
        )

    @property
    def linked(self) -> tuple[Parameter, ...]:
        return self.polytomous.linked

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.polytomous.names, "guessing")

    @property
    def guessing_prior(self) -> Beta | Pooled | None:
        return None if isinstance(self.guessing, float) else self.guessing

    def equations(self) -> list[str]:
        formula, *priors = self.polytomous.equations()
        binary, *_, guessing = self.right_or_wrong.equations()
        exempt = f", but 0 for {listed(self.open_ended)}" if self.open_ended else ""
        return [f"two categories: {binary}\nmore: {formula}", *priors, guessing + exempt]

    def probabilities(self, items: Items, ability: Array, xp: Namespace = NUMPY) -> Array:
        known, guessing = self.polytomous.probabilities(items, ability, xp), items["guessing"]
        lucky = guessing * known[0]
        return xp.concatenate([xp.stack([known[0] - lucky, known[1] + lucky]), known[2:]])

    def check(self, data: ResponseData) -> None:
        if self.open_ended and (absent := locate(self.open_ended, data.items) < 0).any():
            raise DataError(
                f"open_ended lists {listed(as_index(self.open_ended)[absent])}, "
                f"but the data's items are {listed(data.items)}."
            )

    def start(self, classical: Classical) -> dict[str, Array]:
        guessed = self._guessed(classical.data.items, classical.data.categories)
        start = self.polytomous.start(classical) | {"guessing": np.zeros(len(guessed))}
        binary = self.right_or_wrong.start(classical)
        return start | {name: np.where(guessed, values, start[name]) for name, values in binary.items()}

    def declare(self, linked: Items, classical: Classical) -> dict[str, Array]:
        import pymc as pm

        guessed = pm.Data("can_be_guessed", self._guessed(classical.data.items, classical.data.categories))
        level = (
            self.guessing_prior.declare() if self.guessing_prior else pm.Data("fixed_guessing", self.guessing)
        )
        return self.polytomous.declare(linked, classical) | {"guessing": pm.math.where(guessed, level, 0.0)}

    def typical(self, linked: Items, rng: np.random.Generator) -> dict[str, Array]:
        """Unless the categories are given, every fourth item has part marks."""
        count = len(linked["difficulty"])
        categories = linked.get("categories", np.where(np.arange(count) % 4 == 3, TYPICAL_CATEGORIES, 2))
        if self.boundary in linked:
            categories = 1 + (~np.isnan(linked[self.boundary])).sum(axis=1)
        own = self.polytomous.typical({**linked, "categories": categories}, rng)
        level = self.right_or_wrong.typical(linked, rng)["guessing"]
        return own | {"guessing": np.where(self._guessed(linked["label"], categories), level, 0.0)}

    def most_categories(self, data: ResponseData, known: Items) -> int:
        return self.polytomous.most_categories(data, known)

    def check_anchors(self, data: ResponseData, known: Items) -> None:
        self.polytomous.check_anchors(data, known)

    def implied(self, items: Items) -> dict[str, Array]:
        """Tables give a right-or-wrong item a difficulty, and the others boundaries but no guessing."""
        if self.boundary not in items:
            return {}
        boundaries, filled = items[self.boundary].copy(), {}
        if "difficulty" in items:
            blank = np.isnan(boundaries).all(axis=1)
            boundaries[blank, 0] = items["difficulty"][blank]
        if "guessing" in items:
            blank = np.isnan(items["guessing"]) & ~np.isnan(boundaries[:, 1:]).all(axis=1)
            filled["guessing"] = np.where(blank, 0.0, items["guessing"])
        return filled | {self.boundary: boundaries} | self.polytomous.implied({self.boundary: boundaries})

    def _guessed(self, labels: pd.Index, categories: NDArray) -> NDArray[np.bool_]:
        exempt = locate(labels, self.open_ended) >= 0 if self.open_ended else np.zeros(len(labels), bool)
        return (categories <= 2) & ~exempt
