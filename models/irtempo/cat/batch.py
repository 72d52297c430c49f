"""Tests in progress. Sessions and simulations both run on this, so they cannot differ."""

import numpy as np
from numpy.typing import NDArray

from irtempo.cat.decisions import decide, nearest_cut
from irtempo.cat.design import Design
from irtempo.cat.estimation import Estimates, Step
from irtempo.cat.shadow.plans import worths
from irtempo.cat.state import State

REASONS = ("length", "precision", "time", "exhausted", "decision")
"""Why a test ends."""

GOING_ON = -1

_CELLS = 2**16
"""Rules see this many persons x items at a time, which keeps their arrays in the processor's cache."""


class Batch:
    """Persons who have all answered the same number of scored items.

    Parameters
    ----------
    seeds : ndarray of int64, shape (persons,)
        The source of each person's random numbers.
    offered : ndarray of bool, shape (persons, items), optional
        The items that each person can be given.

    Attributes
    ----------
    pretest : ndarray, shape (persons, count)
        The unscored items that are still to come, by their place in the whole bank, or -1.
    """

    def __init__(self, design: Design, seeds: NDArray[np.int64], offered: NDArray | None = None) -> None:
        persons = len(seeds)
        self.design, self.seeds, self.position = design, seeds, 0
        self.estimates = Estimates(design.pool, design.tables, design.settings.estimator, persons)
        self.time_used = np.zeros(persons)
        self.unused, self._preferred, self._plans, self.pretest, self._due = design.supply.start(
            seeds, offered
        )
        self._supply = self.unused.sum(axis=1, dtype=np.int32)
        self._counts = np.zeros((persons, len(design.supply.balance.shares)))
        self._chosen: NDArray[np.int64] | None = None
        self._proposed = np.zeros((persons, 0), bool)

    def unscored_due(self) -> NDArray[np.int64]:
        """The unscored item that each person gets now, or -1."""
        due = (self.pretest >= 0) & (self._due <= self.position)
        if self._plans is not None:
            due &= self._plans.open_set[:, None] < 0
        if not due.any():
            return np.full(len(due), -1)
        return np.where(due.any(axis=1), self.pretest[np.arange(len(due)), due.argmax(axis=1)], -1)

    def record_unscored(self, rows: NDArray, item: NDArray, time: NDArray) -> None:
        """Take in that some persons spent this time on an unscored item."""
        self.pretest[rows] = np.where(self.pretest[rows] == item[:, None], -1, self.pretest[rows])
        self.time_used[rows] += np.fmax(time, 0)
        self._chosen = None

    def select(self) -> NDArray[np.int64]:
        """The next scored item of each person. Asking changes nothing that follows."""
        if self._chosen is None:
            design, ability = self.design, self.estimates.ability
            if design.standards is not None and design.settings.select_at == "cut":
                ability = nearest_cut(design.standards, ability)
            finishing = np.zeros(len(ability), bool)
            if self._plans is not None:
                self._proposed, finishing = np.empty_like(self._plans.tests), self._sure() != GOING_ON
            size, chosen = max(_CELLS // len(design.pool), 1), np.empty(len(ability), np.int64)
            blocks: list[slice | NDArray] = [slice(k, k + size) for k in range(0, len(ability), size)]
            if design.has_shortlist(self.position, len(ability)):
                eligible = self.unused if self._preferred is None else self.unused & self._preferred
                chosen = design.shortlist.best(ability, self.estimates.speed.value, eligible)
                rest = np.flatnonzero(chosen < 0)
                blocks = [rest[k : k + size] for k in range(0, len(rest), size)]
            for rows in blocks:
                chosen[rows] = self._select(rows, ability[rows], finishing[rows])
            self._chosen = chosen
        return self._chosen

    def make_room(self, item: int) -> bool:
        """Plan for this to be the only person's next item. False if the rules do not allow it."""
        if self._plans is not None:
            self.select()
            if (test := self._plans.around(self._proposed[0], item, self.unused[0])) is None:
                return False
            self._proposed = test[None]
        if not self.unused[0, item]:  # it was outside the person's part of the pool
            self._supply += 1
        return True

    def record(self, answers: Step) -> None:
        """Take in one answer of each person, to an item from `select` or `make_room`."""
        self.estimates.record(answers)
        everyone, item = np.arange(len(self.seeds)), answers.item
        self.unused[everyone, item] = False
        if self._plans is not None:
            self._plans.adopt(self._proposed, item, self.unused)
        self._counts[everyone, self.design.supply.balance.area[item]] += 1
        self.time_used += np.fmax(answers.time, 0)
        self.position += 1
        self._chosen = None

    def decisions(self) -> tuple[NDArray[np.intp], NDArray]:
        """Each person's level among the design's cuts, and its probability."""
        assert self.design.standards is not None
        ability, posterior = self.estimates.reported()[0].value, self.estimates.posterior()
        return decide(self.design.standards, ability, posterior, self.design.tables)

    def reasons(self) -> NDArray[np.int8]:
        """For each person, the position in `REASONS` of why the test ends now, or `GOING_ON`.

        Where several hold, the first is given of length, decision, precision, time and exhaustion.
        """
        settings = self.design.settings
        reasons = np.full(len(self.seeds), GOING_ON, np.int8)
        reasons[self.position >= self._supply] = REASONS.index("exhausted")
        if settings.time_limit is not None:
            reasons[self.time_used >= settings.time_limit] = REASONS.index("time")
        if settings.stops_when_sure:
            sure = self._sure()
            rows = np.flatnonzero(sure != GOING_ON)
            if self._plans is not None and rows.size:
                rows = rows[self._plans.may_stop(rows)]
            reasons[rows] = sure[rows]
        if self.position == settings.length:
            reasons[:] = REASONS.index("length")
        return reasons

    def keep(self, rows: NDArray[np.bool_]) -> None:
        """Go on with only some of the persons."""
        self.estimates.keep(rows)
        if self._plans is not None:
            self._plans.keep(rows)
        for name in ("seeds", "time_used", "unused", "pretest", "_due", "_supply", "_counts", "_preferred"):
            if getattr(self, name) is not None:
                setattr(self, name, getattr(self, name)[rows])
        self._chosen = None

    def _sure(self) -> NDArray[np.int8]:
        """The reason of those who are measured well enough to stop."""
        settings, reasons = self.design.settings, np.full(len(self.seeds), GOING_ON, np.int8)
        if self.position >= settings.min_length:
            if settings.target_sd is not None:
                reasons[self.estimates.ability_sd() <= settings.target_sd] = REASONS.index("precision")
            if settings.confidence is not None:
                reasons[self.decisions()[1] >= settings.confidence] = REASONS.index("decision")
        return reasons

    def _select(self, rows: slice | NDArray, ability: NDArray, finishing: NDArray) -> NDArray[np.int64]:
        design, position, (speed, speed_sd) = self.design, self.position, self.estimates.speed
        persons = ability, speed[rows], speed_sd[rows], self.time_used[rows]
        state = State(design.pool, design.tables, position, *persons)
        seeds, unused, counts = self.seeds[rows], self.unused[rows], self._counts[rows]
        index, time = design.index(state), design.time(state, self.pretest[rows])
        if self._plans is None:
            preferred = None if self._preferred is None else self._preferred[rows]
            return design.choose(index, position, seeds, unused, counts, preferred, time)
        logs = getattr(design.rule_at(position), "gives_logs", False)
        wanted, places = design.in_stage(unused, position), design.places_left(position)
        worth = worths(index, unused, wanted, seeds, position, places, logs=logs)
        self._proposed[rows], planned = self._plans.revised(rows, worth, unused, finishing, time)
        return design.choose(index, position, seeds, planned, counts)
