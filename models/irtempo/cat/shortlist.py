"""The best item under `MI`, `MIT` or `GMIT`, found without looking at the whole pool.

Their index is ln I - w ln abs(E - v). Items are visited from the most informative down and from the time v
outwards, until no item beyond both frontiers can win (the threshold algorithm of Fagin, Lotem and Naor).
Close calls are left to the full comparison, so the choice is the same either way.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.cache import cached_njit
from irtempo.cat.pool import Pool, ResponseTables
from irtempo.cat.rules import GMIT, MI, MIT, Selector

_compiled = cached_njit(nogil=True, error_model="numpy")

_NODES = 2
"""Abilities within so many nodes of the table share one order of the items."""

_MARGIN = 1e-4
"""A lead that rounding cannot undo."""

_LEAST_ITEMS, _LEAST_PERSONS = 200, 64
"""Below these, comparing all items is as quick."""


class Shortlist:
    """The search for one rule on one pool."""

    def __init__(self, pool: Pool, tables: ResponseTables, rule: Selector) -> None:
        self._pool, self._tables = pool, tables
        aims: dict[type, tuple[float, float]] = {MI: (0.0, 0.0), MIT: (0.0, 1.0)}
        self._aim = (rule.v, rule.w) if type(rule) is GMIT else aims.get(type(rule))
        self._unit = getattr(rule, "reference_time", None)

    def serves(self, persons: int) -> bool:
        """Whether the rule is one of the three, and the job large enough to gain."""
        time = self._pool.bank.time
        if self._aim is None or len(self._pool) < _LEAST_ITEMS or persons < _LEAST_PERSONS:
            return False
        return not self._aim[1] or (time is not None and time.speed_scales_time)

    def best(self, ability: NDArray, speed: NDArray, eligible: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Each person's best eligible item, or -1 if it takes a full comparison to tell."""
        assert self._aim is not None
        (v, w), pool = self._aim, self._pool
        times, factor = np.ones(len(pool), np.float32), np.ones(len(speed), np.float32)
        if w:
            times, factor = pool.expected_time.factors(speed, self._unit or pool.reference_time)
        by_time = np.argsort(times)
        nearest = np.searchsorted(times[by_time], v / factor)
        table, place = self._tables.information_table, self._tables.place(ability)
        return np.asarray(
            _best(
                table,
                place,
                *self._ranked,
                times,
                by_time,
                nearest,
                factor,
                np.float32(v),
                float(w),
                eligible,
            )
        )

    @cached_property
    def _ranked(self) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """For each stretch of ability, the items by the most that they can inform, and the log of that."""
        table = self._tables.information_table
        a, b, c, d = table[:-3], table[1:-2], table[2:-1], table[3:]
        # Between its middle nodes, a cubic exceeds their chord by at most 1/8 of its greatest curvature.
        tops: NDArray = np.maximum(b, c) + np.maximum(np.maximum(2 * b - a - c, 2 * c - b - d), 0) / 8
        tops = np.maximum.reduceat(tops, np.arange(0, len(tops), _NODES)).astype(np.float32)
        order = np.argsort(-tops, axis=1)
        return order.astype(np.int32), np.take_along_axis(tops, order, axis=1)


@_compiled
def _best(
    table: NDArray,
    place: NDArray,
    by_information: NDArray,
    tops: NDArray,
    times: NDArray,
    by_time: NDArray,
    nearest: NDArray,
    factor: NDArray,
    v: np.float32,
    w: float,
    eligible: NDArray,
) -> NDArray[np.int64]:
    items, chosen = len(times), np.empty(len(place), np.int64)
    for person in range(len(place)):
        chosen[person] = -1
        if not 1 <= place[person] < len(table) - 2:
            continue
        k, scale = int(place[person]), factor[person]
        t, stretch = place[person] - k, (k - 1) // _NODES
        wa, wb = -t * (t - 1) * (t - 2) / 6, (t + 1) * (t - 1) * (t - 2) / 2
        wc, wd = -(t + 1) * t * (t - 2) / 2, (t + 1) * t * (t - 1) / 6
        leader, best, second, bonus = -1, -np.inf, -np.inf, np.inf if w else 0.0
        below, above = nearest[person] - 1, nearest[person]
        for turn in range(2 * items):
            if tops[stretch, turn // 2] + bonus < best - _MARGIN:
                break
            if turn % 2 == 0:
                item = by_information[stretch, turn // 2]
            elif w:
                shorter = v - times[by_time[below]] * scale if below >= 0 else np.inf
                longer = times[by_time[above]] * scale - v if above < items else np.inf
                item = by_time[below] if shorter < longer else by_time[above]
                below, above = below - (shorter < longer), above + (shorter >= longer)
            else:
                continue
            own = -w * np.log(abs(times[item] * scale - v) + np.float32(1e-12)) if w else 0.0
            if turn % 2 and own < 10 * w:  # nearer than that, rounding may have upset the order of times
                bonus = own
            if eligible[person, item] and item != leader:
                own += wa * table[k - 1, item] + wb * table[k, item]
                own += wc * table[k + 1, item] + wd * table[k + 2, item]
                if own > best:
                    leader, best, second = item, own, best
                elif own > second:
                    second = own
        if best - second > _MARGIN:
            chosen[person] = leader
    return chosen
