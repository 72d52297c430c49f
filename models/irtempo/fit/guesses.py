"""The rapid guesses among a fit's data, and what became of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data import ResponseData
from irtempo.data.rapid import effort, timed_answers, without_guesses
from irtempo.errors import counted, listed


@dataclass(frozen=True, eq=False, repr=False)
class Guesses:
    """All the `data`, and which of their `cells` are rapid guesses or, if `modelled`, probably are."""

    data: ResponseData
    cells: NDArray[np.bool_]
    modelled: bool = False

    @property
    def set_aside(self) -> int:
        """How many cells the calibration left out."""
        return int(self.cells.sum()) * (self.data.rapid == "set_aside")

    @property
    def allowed_for(self) -> bool:
        """Whether there are any that the estimates do not take for engaged answers."""
        return bool(self.set_aside or (self.modelled and self.cells.any()))

    @property
    def fate(self) -> str:
        """What the calibration did with them, in words."""
        return "modelled" if self.modelled else "set aside" if self.set_aside else "kept"

    @cached_property
    def engaged(self) -> ResponseData:
        """The data without the guesses."""
        return without_guesses(self.data, self.cells)

    @property
    def calibrated(self) -> ResponseData:
        """The data to calibrate."""
        return self.engaged if self.set_aside else self.data

    @cached_property
    def persons(self) -> pd.Series:
        """The number of guesses of each person who gave any, the most first."""
        counts = pd.Series(self._by_person(self.cells), self.data.persons.rename("person"), name="guesses")
        return counts[counts > 0].sort_values(ascending=False, kind="stable")

    @property
    def table(self) -> pd.DataFrame:
        """A row for each guess, as in `ResponseData.to_frame`."""
        return self.data.subset(cells=self.cells).to_frame()

    def columns(self) -> dict[str, NDArray]:
        """For every person, the `effort` and the number of `guesses`."""
        guesses = self._by_person(self.cells)
        return {"effort": effort(guesses, self._by_person(timed_answers(self.data))), "guesses": guesses}

    def __repr__(self) -> str:
        if self.persons.empty:
            return "No rapid guesses were found."
        total, names = int(self.persons.sum()), listed(self.persons.index, 6)
        what = (
            f"{total:,} rapid guess{'es' * (total > 1)} by {counted(len(self.persons), 'person')} ({names})"
        )
        if self.modelled:
            return f"More likely than not: {what}. Scores still count them; see fit.engagement."
        if not self.set_aside:
            return f"Kept in the calibration, which may be bent by them: {what}."
        return f"Set aside: {what}. Scores still count them; to calibrate on them too, use " + (
            use(rapid="keep") + "."
        )

    def _by_person(self, cells: NDArray[np.bool_]) -> NDArray[np.intp]:
        return np.bincount(self.data.person[cells], minlength=len(self.data.persons))
