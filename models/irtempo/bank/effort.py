"""Rapid answers among those to be scored.

They are told by thresholds that depend on the bank alone, so that nobody's result depends on who else is
in the file.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from irtempo.bank.alignment import Alignment
from irtempo.data import Status
from irtempo.data.rapid import effort, usual_thresholds
from irtempo.model.cells import Cells, selected

_ENGAGED_RISK = 0.01
"""However widely times vary, a brisk worker's engaged answer is taken for a guess at most so often."""


class Engaged(NamedTuple):
    """For a block of persons: each one's `effort` and number of `guesses`, and the other `cells`."""

    effort: NDArray
    guesses: NDArray
    cells: Cells

    @classmethod
    def of(cls, aligned: Alignment, thresholds: NDArray, rows: slice, cells: Cells) -> Self:
        """Take the guesses out of one of `Alignment.blocks`."""
        data, bank = aligned.data, aligned.bank
        span = slice(*np.searchsorted(data.person, np.array([rows.start, rows.stop], data.person.dtype)))
        item, seconds, person = aligned.position[data.item[span]], data.time[span], data.person[span]
        timed = (item >= 0) & bank.timed[item] & ~np.isnan(seconds)
        judged = timed & (data.status[span] == Status.ANSWERED.value)
        rapid = judged & (seconds < thresholds[item])
        guesses, answers = (
            np.bincount(person[m] - rows.start, minlength=cells.persons) for m in (rapid, judged)
        )
        if guesses.any():
            scored = (item >= 0) & bank.scored[item] & ~np.isnan(data.response[span])
            cells = replace(
                cells,
                answers=selected(cells.answers, ~rapid[scored]),
                times=selected(cells.times, ~rapid[timed]),
            )
        return cls(effort(guesses, answers), guesses, cells)


def thresholds(aligned: Alignment) -> NDArray | None:
    """For each item of the bank, the seconds under which an answer is a guess; None if it cannot tell."""
    bank, cohort = aligned.bank, aligned.bank.cohort
    if bank.response is None or bank.time is None:
        return None
    usual = usual_thresholds(bank.time.quantile(bank.parameters, cohort.speed_mean, 0.5))
    brisk = cohort.speed_mean + cohort.speed_sd
    return np.minimum(usual, bank.time.quantile(bank.parameters, brisk, _ENGAGED_RISK))
