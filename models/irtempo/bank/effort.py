"""Rapid answers among those to be scored.

They are told by thresholds that depend on the bank alone, so that nobody's result depends on who else is
in the file.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.patterns import gathered
from irtempo.bank.alignment import Alignment
from irtempo.data import Status
from irtempo.data.rapid import effort, usual_thresholds
from irtempo.model.cells import Cells
from irtempo.model.rounded import at_edge

_ENGAGED_RISK = 0.01
"""However widely times vary, a brisk worker's engaged answer is taken for a guess at most so often."""


class Engaged(NamedTuple):
    """For a block: each person's `effort` and number of `guesses`, and the guessers' other `cells`."""

    effort: NDArray
    guesses: NDArray
    cells: Cells

    @classmethod
    def of(cls, aligned: Alignment, thresholds: NDArray, rows: slice, cells: Cells) -> Self:
        """Find the guesses in one of `Alignment.blocks`."""
        data, span = aligned.data, aligned.span(rows)
        limits = np.where(aligned.timed, thresholds[aligned.position], -np.inf)
        person, item, seconds = data.person[span], data.item[span], data.time[span]
        unjudged = np.flatnonzero(data.status[span] != Status.ANSWERED.value)
        unjudged = unjudged[aligned.timed[item[unjudged]] & ~np.isnan(seconds[unjudged])]
        rapid = np.flatnonzero(seconds < limits.max())
        rapid = np.setdiff1d(rapid[seconds[rapid] < limits[item[rapid]]], unjudged, assume_unique=True)
        guesses, others = (
            np.bincount(person[k] - rows.start, minlength=cells.persons) for k in (rapid, unjudged)
        )
        guessers = np.flatnonzero(guesses)
        counts, own = gathered(aligned.starts, rows.start + guessers)
        kept = np.ones(len(own), dtype=bool)
        kept[np.searchsorted(own, span.start + rapid)] = False
        renumbered = np.repeat(np.arange(len(guessers), dtype=np.int32), counts)
        engaged = aligned.cells(own[kept], renumbered[kept], len(guessers))
        return cls(effort(guesses, cells.time_counts - others), guesses, engaged)


def thresholds(aligned: Alignment) -> NDArray | None:
    """For each item of the bank, the seconds under which an answer is a guess; None if it cannot tell."""
    bank, cohort = aligned.bank, aligned.bank.cohort
    if bank.response is None or bank.time is None:
        return None
    usual = usual_thresholds(bank.time.quantile(bank.parameters, cohort.speed_mean, 0.5))
    brisk = cohort.speed_mean + cohort.speed_sd
    lowest = np.minimum(usual, bank.time.quantile(bank.parameters, brisk, _ENGAGED_RISK))
    return at_edge(lowest, aligned.data.time_resolution)
