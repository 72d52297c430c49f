"""The compiled loop of the search: simulated annealing over exchanges of items.

An exchange keeps every module's length and every item's limit on uses. All other rules are penalties, whose
weights rise while they are broken, so that the search can pass through forms that break them.
"""

from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.options import NO_ALLOCATION

_POOL = -1  # the items that can be used once more stand in for a last module
_ROUNDING = 1e-9

_step = numba.njit(
    error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **NO_ALLOCATION
)


class Sums(NamedTuple):
    """The rows, which are rules up to `first_goal` and goals from there on, and where they stand."""

    starts: NDArray
    rows: NDArray
    values: NDArray
    """These three hold the matrix by columns."""
    owner_starts: NDArray
    owners: NDArray
    """The modules on which each row depends."""
    low: NDArray
    high: NDArray
    first_goal: int
    totals: NDArray
    weights: NDArray


class Supply(NamedTuple):
    """The items that may be used."""

    candidates: NDArray
    neighbours: NDArray
    """For each single item, some others that are much like it; for one in a set, items of similar sets."""
    sets: NDArray
    set_starts: NDArray
    set_items: NDArray
    """The candidates of each set, and last those of none."""
    set_least: int
    set_most: int
    """The most is below the least if sets are taken whole."""


class Filling(NamedTuple):
    """The items that the modules hold."""

    lengths: NDArray
    members: NDArray
    """Modules x places."""
    held: NDArray
    """(Modules + 1) x items: whether a module holds an item; in the last row, the uses left."""
    taken: NDArray
    """Modules x sets: how many items of a set a module holds."""


class Scratch(NamedTuple):
    """Room for the loop to work in."""

    stream: NDArray
    moved: NDArray
    signs: NDArray
    """The items of an exchange, and whether each comes (1) or goes (-1)."""
    change: NDArray
    touched: NDArray
    seen: NDArray
    """What the exchange adds to each row, the list of those rows, and a mark on each."""
    failing: NDArray
    place: NDArray
    faults: NDArray
    """The list of rows that fall short, each row's place in it from 1, and their number by module."""

    @classmethod
    def new(cls, rows: int, modules: int, longest: int, seed: int) -> "Scratch":
        """Room for so many rows and modules, of which the `longest` has so many items."""
        moved, signs, touched, seen, failing, place, faults = (
            np.zeros(size, np.int64) for size in (2 * longest, 2 * longest, rows, rows, rows, rows, modules)
        )
        return cls(np.array([seed]), moved, signs, np.zeros(rows), touched, seen, failing, place, faults)


@_step
def _below(stream: NDArray, count: int) -> int:
    """At random, from the upper bits of a linear congruential generator."""
    stream[0] = stream[0] * 6364136223846793005 + 1442695040888963407
    return ((stream[0] >> 32) & 0xFFFFFFFF) * count >> 32


@_step
def _excess(total: float, low: float, high: float) -> float:
    return low - total if total < low else total - high if total > high else 0.0


@_step
def _propose(supply: Supply, filling: Filling, work: Scratch, module: int) -> tuple[int, int]:
    """Draw an exchange. Returns the number of items moved, which may be 0, and the other side.

    Most are swaps of an item for another of its set, or of two single items. In the rest, sets move as a
    whole, and the module gives and takes until its length is as before.
    """
    candidates, neighbours, sets, set_starts, set_items, least, most = supply
    lengths, members, held, taken = filling
    stream, moved, signs = work.stream, work.moved, work.signs
    leaving = members[module, _below(stream, lengths[module])]
    swap = taken.shape[1] == 0 or _below(stream, np.int64(8)) > 0
    alike = swap and _below(stream, np.int64(4)) > (0 if sets[leaving] < 0 else 2)
    if alike:
        swap = sets[leaving] < 0
        item = neighbours[leaving, _below(stream, neighbours.shape[1])]
    elif swap:
        group = sets[leaving] if sets[leaving] >= 0 else taken.shape[1]
        item = set_items[set_starts[group] + _below(stream, set_starts[group + 1] - set_starts[group])]
    else:
        item = candidates[_below(stream, len(candidates))]
    if held[module, item] or (swap and sets[leaving] >= 0 and most < least):
        return 0, _POOL
    other = _POOL
    if not held[_POOL, item]:
        other = _below(stream, len(lengths))
        while not held[other, item]:
            other = (other + 1) % len(lengths)
    if swap:
        moved[0], moved[1], signs[0], signs[1] = item, leaving, 1, -1
        return 2 * (other == _POOL or not held[other, leaving]), other

    count, surplus, sign = 0, 0, 1
    for _ in range(12):
        source, sink = (other, module) if sign > 0 else (module, other)
        group, size, wanted, first = sets[item], 1, 1, 0
        if group >= 0 and (
            most < least or taken[module, group] == 0 or (sign < 0 and _below(stream, np.int64(4)) > 0)
        ):
            wanted = size = set_starts[group + 1] - set_starts[group]
            first = _below(stream, size)
            if source == _POOL and least <= most and least <= size:
                wanted = least + _below(stream, (most if most < size else size) - least + 1)
        for k in range(size):
            if size > 1:
                item = set_items[set_starts[group] + (first + k) % size]
            free = (wanted > 0) & (count < len(moved)) & (held[source, item] > 0)
            free &= (sink == _POOL) | (held[sink, item] == 0)
            for earlier in range(count):
                free &= moved[earlier] != item
            if free:
                moved[count], signs[count] = item, sign
                count, surplus, wanted = count + 1, surplus + sign, wanted - 1
        if not surplus:
            return count, other
        sign, source = (-1, module) if surplus > 0 else (1, other)
        if alike and sign < 0:
            item, alike = leaving, False
        elif source == _POOL:
            item = candidates[_below(stream, len(candidates))]
        else:
            item = members[source, _below(stream, lengths[source])]
    return 0, other


@_step
def _tally(
    sums: Sums, sets: NDArray, taken: NDArray, work: Scratch, count: int, module: int, other: int
) -> int:
    """Note what an exchange adds to each row, and return how many rows it touches."""
    reached, width = 0, len(sets) + taken.shape[1]
    for side in range(1 + (other != _POOL)):
        place, way = (other, -1) if side else (module, 1)
        for k in range(count):
            sign, group, variable = way * work.signs[k], sets[work.moved[k]], work.moved[k]
            if group >= 0:
                taken[place, group] += sign
            for _ in range(
                1 + (group >= 0 and taken[place, group] == (sign > 0))
            ):  # the set opens or closes too
                for entry in range(
                    sums.starts[place * width + variable], sums.starts[place * width + variable + 1]
                ):
                    row = sums.rows[entry]
                    if not work.seen[row]:
                        work.seen[row], work.change[row], work.touched[reached] = 1, 0.0, row
                        reached += 1
                    work.change[row] += sign * sums.values[entry]
                variable = len(sets) + group
    return reached


@_step
def _cost(sums: Sums, work: Scratch, reached: int, temperature: float) -> float:
    """A rule costs something however slightly it is broken; a goal costs the square of its distance."""
    rules = goals = 0.0
    for k in range(reached):
        row = work.touched[k]
        work.seen[row] = 0
        before = _excess(sums.totals[row], sums.low[row], sums.high[row])
        after = _excess(sums.totals[row] + work.change[row], sums.low[row], sums.high[row])
        if row < sums.first_goal:
            rules += sums.weights[row] * (
                after - before + 0.2 * (after > _ROUNDING) - 0.2 * (before > _ROUNDING)
            )
        else:
            goals += sums.weights[row] * (after * after - before * before)
    return rules + goals / temperature


@_step
def _settle(
    sets: NDArray, filling: Filling, work: Scratch, count: int, module: int, other: int, accepted: bool
) -> None:
    """Carry out an exchange, or undo its tally of sets."""
    lengths, members, held, taken = filling
    for side in range(2):
        place, way = (other, -1) if side else (module, 1)
        for k in range(count):
            if accepted:
                held[place, work.moved[k]] += way * work.signs[k]
            elif sets[work.moved[k]] >= 0 and place != _POOL:
                taken[place, sets[work.moved[k]]] -= way * work.signs[k]
        k = 0
        for slot in range(lengths[place] if accepted and place != _POOL else 0):
            if not held[place, members[place, slot]]:
                while work.signs[k] != way:
                    k += 1
                members[place, slot] = work.moved[k]
                k += 1


@_step
def _review(sums: Sums, work: Scratch, row: int, bar: float, short: int) -> int:
    """Keep the list of rows that fall `short` up to date for one row, and return its new length."""
    fails = _excess(sums.totals[row], sums.low[row], sums.high[row]) > (
        _ROUNDING if row < sums.first_goal else bar
    )
    if fails == (work.place[row] > 0):
        return short
    if fails:
        work.failing[short], work.place[row] = row, short + 1
    else:
        last = work.failing[short - 1]
        work.failing[work.place[row] - 1], work.place[last] = last, work.place[row]
        work.place[row] = 0
    for k in range(sums.owner_starts[row], sums.owner_starts[row + 1]):
        work.faults[sums.owners[k]] += 2 * fails - 1
    return short + 2 * fails - 1


@numba.njit(cache=True, nogil=True, error_model="numpy", **NO_ALLOCATION)
def anneal(
    sums: Sums, supply: Supply, filling: Filling, work: Scratch, temperature: float, bar: float, moves: int
) -> int:
    """Try exchanges until every rule holds and every goal is within `bar`. Returns the `moves` left, or -1.

    Only modules that fall short start an exchange, so those that are good enough mostly stay as they are.
    """
    short = module = np.int64(0)
    for row in range(len(sums.low)):
        short = _review(sums, work, row, bar, short)
    while short and moves > 0:
        moves -= 1
        if moves % 32 == 0 or not work.faults[module]:
            row = work.failing[_below(work.stream, short)]
            first, end = sums.owner_starts[row], sums.owner_starts[row + 1]
            if end > first:
                module = sums.owners[first + _below(work.stream, end - first)]
        for k in range(short if moves % 128 == 0 else 0):
            rise, most = (1.2, 1e7) if work.failing[k] < sums.first_goal else (1.005, 8.0)
            if sums.weights[work.failing[k]] < most:
                sums.weights[work.failing[k]] *= rise
        count, other = _propose(supply, filling, work, module)
        if count:
            reached = _tally(sums, supply.sets, filling.taken, work, count, module, other)
            cost = _cost(sums, work, reached, temperature)
            accepted = cost < 20 and _below(work.stream, np.int64(2**30)) < 2**30 * np.exp(-cost)
            _settle(supply.sets, filling, work, count, module, other, accepted)
            for k in range(reached * accepted):
                sums.totals[work.touched[k]] += work.change[work.touched[k]]
                short = _review(sums, work, work.touched[k], bar, short)
    return -1 if short else moves
