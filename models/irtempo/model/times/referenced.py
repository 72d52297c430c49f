"""What the models share whose formulas need a unit of time."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from irtempo.advice import use
from irtempo.data import ResponseData
from irtempo.errors import DataError
from irtempo.model.arrays import Array, Items
from irtempo.model.classical import Classical
from irtempo.model.part import require_positive
from irtempo.model.times.base import TIME_INTENSITY, TimeModel

MOST_EXCESS = 10
"""The mean of the times as multiples of their items' medians. Exponential times have 1.44."""


@dataclass(frozen=True, kw_only=True)
class Referenced(TimeModel):
    """A model of times relative to `reference_time`, so that results do not depend on the data's unit.

    Parameters
    ----------
    reference_time
        In seconds. By default it is the mean time in the data.
    """

    reference_time: float | None = None

    shared: ClassVar[tuple[str, ...]] = ("reference_time",)

    def __post_init__(self) -> None:
        if self.reference_time is not None:
            require_positive(reference_time=self.reference_time)

    def require_light_tail(self, data: ResponseData) -> None:
        """Refuse times of which a few outweigh all the others, as under a light tail they decide the fit."""
        person, item, seconds, _ = data.times
        excess = seconds / pd.Series(seconds).groupby(item).transform("median").to_numpy()
        if excess.mean() > MOST_EXCESS:
            worst = excess.argmax()
            raise DataError(
                f"{type(self).__name__} cannot describe times with so heavy a tail: person "
                f"'{data.persons[person[worst]]}' took {excess[worst]:,.0f} times the median of item "
                f"'{data.items[item[worst]]}'. Leave out such times with "
                + use(max_time=...)
                + ", or choose the LogStudent time model."
            )

    def reference(self, classical: Classical) -> float:
        """The reference time for these data."""
        return float(self.reference_time or classical.data.times.seconds.mean())

    def reference_in_words(self) -> str:
        """A line for the equations."""
        return f"reference_time = {f'{self.reference_time:g}' if self.reference_time else 'the mean time'}"

    def start(self, classical: Classical) -> dict[str, Array]:
        return {"reference_time": np.full(len(classical.data.items), self.reference(classical))}

    def declare_shared(self, name: str, classical: Classical) -> Array:
        import pymc as pm

        return pm.Data("fixed_reference_time", self.reference(classical))

    def typical(self, linked: Items, rng: np.random.Generator) -> dict[str, Array]:
        return {"reference_time": float(self.reference_time or np.exp(TIME_INTENSITY.typical[0]).round())}
