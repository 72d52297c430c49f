"""What the models of ordered categories share."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.data import ResponseData
from irtempo.errors import DataError, listed
from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.plugin import Parameter, entry_dims
from irtempo.model.responses.base import ResponseModel
from irtempo.model.responses.dichotomous import DIFFICULTY

TYPICAL_CATEGORIES = 4

OUT_OF_REACH = 1e4
"""An intercept that no ability attains, which stands for a boundary that an item lacks."""


@dataclass(frozen=True, kw_only=True)
class Polytomous(ResponseModel):
    """Items with a boundary between each two neighbouring categories. `difficulty` is the boundaries' mean.

    Each item has the categories up to the highest that the data show for it, and NaN for further boundaries.

    Parameters
    ----------
    parameters
        1 for a discrimination that all items share, 2 for one of their own.
    """

    parameters: Literal[1, 2] = 2

    boundary: ClassVar[str]
    """The name of the item parameter that holds the boundaries."""

    def __post_init__(self) -> None:
        if self.parameters not in (1, 2):
            raise ValueError(f"parameters must be 1 or 2, got {self.parameters!r}.")

    @property
    @abstractmethod
    def typical_slope(self) -> float:
        """The discrimination of an ordinary item."""

    @abstractmethod
    def declare_gaps(self, dims: tuple[str, str]) -> Array:
        """Add the variable "gap": the distances between neighbouring boundaries, times the discrimination."""

    @property
    def linked(self) -> tuple[Parameter, ...]:
        slope = Parameter("discrimination", "log", typical=(np.log(self.typical_slope), 0.25))
        return (slope,) * (self.parameters == 2) + (DIFFICULTY,)

    @property
    def names(self) -> tuple[str, ...]:
        return ("discrimination", "difficulty", self.boundary)

    def priors_in_words(self, gap_prior: str) -> list[str]:
        """The lines of `equations` after the formula."""
        return [
            f"difficulty is the mean {self.boundary}",
            f"discrimination x the distance from one {self.boundary} to the next ~ {gap_prior}",
            *["discrimination is common to all items and ~ LogNormal(0, 1)"] * (self.parameters == 1),
        ]

    def intercepts(self, items: Items, ability: Array, xp: Namespace) -> Array:
        """Discrimination times each boundary, along a first axis that broadcasts against `ability`."""
        boundaries = xp.moveaxis(items[self.boundary], -1, 0)
        present = ~xp.isnan(boundaries)
        values = xp.where(present, xp.where(present, boundaries, 0.0) * items["discrimination"], OUT_OF_REACH)
        return values[(slice(None), *[None] * (np.ndim(ability) + 1 - values.ndim))]

    def category_counts(self, classical: Classical) -> NDArray:
        """How often each category was chosen, plus a half; NaN for categories that an item lacks."""
        data = classical.data
        counts = np.where(np.arange(data.categories.max()) < data.categories[:, None], 0.5, np.nan)
        np.add.at(counts, (data.answers.item, data.answers.category), 1)
        return counts

    def start_from(self, slope: NDArray, intercepts: NDArray) -> dict[str, Array]:
        """Starting values, from discriminations and their products with the boundaries."""
        return {
            "discrimination": slope,
            "common_discrimination": slope.mean(),
            "difficulty": np.clip(np.nanmean(intercepts, axis=1) / slope, -4, 4),
            "gap": np.nan_to_num(np.diff(intercepts), nan=1.0),
        }

    def ogive_start(self, classical: Classical) -> tuple[NDArray, NDArray]:
        """Discriminations and intercepts of normal ogives for reaching each category."""
        counts = self.category_counts(classical)
        below = np.cumsum(counts, axis=1)[:, :-1] / np.nansum(counts, axis=1, keepdims=True)
        scores = special.ndtri(np.where(np.isnan(counts[:, 1:]), np.nan, below))
        unique = np.sqrt(1 - classical.biserial**2)
        return classical.biserial / unique, scores / unique[:, None]

    def declare(self, linked: Items, classical: Classical) -> dict[str, Array]:
        import pymc as pm

        from irtempo._compiled.tensors import TENSORS

        own = {"discrimination": pm.LogNormal("common_discrimination", 0, 1)} if self.parameters == 1 else {}
        present = ~np.isnan(self.category_counts(classical)[:, 1:])
        entry_dims(self.boundary, width := present.shape[1])
        if width == 1:
            return own | {self.boundary: linked["difficulty"][:, None]}
        gaps, mask = self.declare_gaps(entry_dims("gap", width - 1)), pm.Data("has_boundary", present)
        return own | {self.boundary: _boundaries({**linked, **own}, gaps, mask, TENSORS)}

    def typical(self, linked: Items, rng: np.random.Generator) -> dict[str, Array]:
        own = {"discrimination": self.typical_slope} if self.parameters == 1 else {}
        categories = np.broadcast_to(linked.get("categories", TYPICAL_CATEGORIES), len(linked["difficulty"]))
        present = np.arange(1, categories.max()) < categories[:, None]
        gaps = rng.lognormal(0, 0.25, present[:, 1:].shape) * 3 * self.typical_slope / categories[:, None]
        return own | {self.boundary: _boundaries({**own, **linked}, gaps, present, NUMPY)}

    def most_categories(self, data: ResponseData, known: Items) -> int:
        return max(super().most_categories(data, known), np.shape(known.get(self.boundary, ()))[-1] + 1)

    def check_anchors(self, data: ResponseData, known: Items) -> None:
        if self.boundary not in known:
            return
        boundaries = (~np.isnan(known[self.boundary])).sum(axis=1)
        if (beyond := (boundaries > 0) & (data.categories > boundaries + 1)).any():
            raise DataError(
                f"The data have more categories than the bank for the items {listed(data.items[beyond])}. "
                "Check that both count from the same lowest code, and declare any missing_response."
            )

    def implied(self, items: Items) -> dict[str, Array]:
        if self.boundary not in items:
            return {}
        return {"difficulty": np.ma.masked_invalid(items[self.boundary]).mean(axis=-1).filled(np.nan)}


def _boundaries(items: Items, gaps: Array, present: Array, xp: Namespace) -> Array:
    """Boundaries with these gaps, centred on the difficulty."""
    places = xp.concatenate([xp.zeros_like(items["difficulty"])[:, None], xp.cumsum(gaps, axis=1)], axis=1)
    offsets = places - (places * present).sum(axis=1, keepdims=True) / present.sum(axis=1, keepdims=True)
    boundaries = items["difficulty"][:, None] + offsets / xp.expand_dims(items["discrimination"], -1)
    return xp.where(present, boundaries, np.nan)
