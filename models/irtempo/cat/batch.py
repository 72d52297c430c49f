"""Tests in progress. Sessions and simulations both run on this, so they cannot differ."""

import numpy as np
from numpy.typing import NDArray

from irtempo.cat import kernels
from irtempo.cat.design import Design
from irtempo.cat.estimation import Estimates, Step
from irtempo.cat.state import State

REASONS = ("length", "precision", "time", "exhausted")
"""Why a test ends. Where several hold at once, the first is reported."""

GOING_ON = -1

_CELLS = 2**16
"""Rules see this many persons x items at a time, which keeps their arrays in the processor's cache."""


class Batch:
    """Persons who have all answered the same number of items.

    Parameters
    ----------
    seeds : ndarray of int64, shape (persons,)
        The source of each person's random numbers.
    offered : ndarray of bool, shape (persons, items), optional
        The items that each person can be given.
    """

    def __init__(self, design: Design, seeds: NDArray[np.int64], offered: NDArray | None = None) -> None:
        persons = len(seeds)
        self.design, self.seeds, self.position = design, seeds, 0
        self.estimates = Estimates(design.pool, design.tables, design.settings.estimator, persons)
        self.time_used = np.zeros(persons)
        self.unused = np.tile(design.usable, (persons, 1)) if offered is None else design.usable & offered
        self._supply = self.unused.sum(axis=1)
        self._counts = np.zeros((persons, len(design.shares)))
        # Sympson and Hetter draw an item's lot when it is selected, at most once a test. Drawing all lots
        # beforehand comes to the same, and leaves nothing to remember.
        self._admitted = kernels.lottery(seeds, np.ones(0) if design.exposure is None else design.exposure)

    def select(self) -> NDArray[np.int64]:
        """The next item of each person. This changes nothing."""
        design, estimates = self.design, self.estimates
        size, chosen = max(_CELLS // len(design.pool), 1), []
        for start in range(0, len(self.seeds), size):
            rows = slice(start, start + size)
            persons = estimates.ability[rows], estimates.speed.value[rows], self.time_used[rows]
            state = State(design.pool, design.tables, self.position, *persons)
            chosen.append(
                design.choose(
                    state, self.seeds[rows], self.unused[rows], self._admitted[rows], self._counts[rows]
                )
            )
        return np.concatenate(chosen)

    def record(self, answers: Step) -> None:
        """Take in one answer of each person."""
        self.estimates.record(answers)
        everyone, item = np.arange(len(self.seeds)), answers.item
        self.unused[everyone, item] = False
        self._counts[everyone, self.design.area[item]] += 1
        self.time_used += np.fmax(answers.time, 0)
        self.position += 1

    def reasons(self) -> NDArray[np.int8]:
        """For each person, the position in `REASONS` of why the test ends now, or `GOING_ON`."""
        settings = self.design.settings
        reasons = np.full(len(self.seeds), GOING_ON, np.int8)
        reasons[self.position >= self._supply] = REASONS.index("exhausted")
        if settings.time_limit is not None:
            reasons[self.time_used >= settings.time_limit] = REASONS.index("time")
        if settings.target_sd is not None and self.position >= settings.min_length:
            reasons[self.estimates.ability_sd() <= settings.target_sd] = REASONS.index("precision")
        if self.position == settings.length:
            reasons[:] = REASONS.index("length")
        return reasons

    def keep(self, rows: NDArray[np.bool_]) -> None:
        """Go on with only some of the persons."""
        self.estimates.keep(rows)
        for name in ("seeds", "time_used", "unused", "_supply", "_counts", "_admitted"):
            setattr(self, name, getattr(self, name)[rows])
