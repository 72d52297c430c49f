"""Improving a shadow test by branch and bound, within a fixed amount of work.

A general solver spends milliseconds on setting a problem up, which is more than an adaptive step may take.
These problems have few rows that matter, so a small dense tableau serves, to which a row is added only once
it is broken. Every variable has two bounds, so any basis suits the dual simplex method, and going back up the
tree needs no copy. A test is accepted only after its rows have been summed afresh: rounding may cost
information, but cannot break a rule. Work is counted in pivots, never in seconds, so that results repeat.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.cache import cached_njit

_compiled = cached_njit(nogil=True, error_model="numpy")

ROUNDING = 1e-7
"""By how much a row, scaled to a largest weight of 1, may be broken."""

_FEW_ROWS, _MOST_ROWS = 48, 2048
_PATIENCE = 60
"""The gap that is accepted grows by its first size with every so many pivots."""

_HEIGHT, _WIDTH, _PIVOTS = 0, 1, 2


class Rows(NamedTuple):
    """``low <= matrix @ x <= high``, with the matrix in compressed sparse rows."""

    starts: NDArray[np.int64]
    columns: NDArray[np.int64]
    weights: NDArray
    low: NDArray
    high: NDArray


class _Tableau(NamedTuple):
    """How the `basic` variables change with the `free` ones. Row 0 is the objective.

    The variables are those of the problem, then the sum of each row, then the objective. A free variable lies
    at a bound, and its `side` is the direction in which it can leave, or 0. `row` and `column` give each
    variable's place, or -1.
    """

    slopes: NDArray
    basic: NDArray
    free: NDArray
    side: NDArray
    row: NDArray
    column: NDArray
    value: NDArray
    low: NDArray
    high: NDArray
    counts: NDArray


@_compiled
def improve(
    rows: Rows,
    worth: NDArray,
    lower: NDArray[np.bool_],
    upper: NDArray[np.bool_],
    gap: float,
    first_set: int,
    most_pivots: int,
    best: NDArray[np.bool_],
) -> bool:
    """Replace `best` by the best 0-1 solution that is found, and say whether it meets the rows.

    `best` need not meet them at first. The search ends when nothing can be better by more than
    ``gap * abs(worth) @ x``, where x is the relaxed solution. Variables from `first_set` on branch first.
    """
    size = len(worth)
    t = _start(rows, worth, lower, upper)
    record = _worth_of(rows, worth, lower, upper, best)
    if not _relax(t, rows, record, most_pivots):
        return record > -np.inf
    bound, slack, loss = t.value[-1], 0.0, np.zeros(size)
    for j in range(size):
        slack += gap * abs(worth[j]) * t.value[j]
        if t.column[j] >= 0:
            loss[j] = t.slopes[0, t.column[j]]
    path, trial = np.empty(size, np.int64), np.empty(size, np.bool_)
    depth, promising, sieved = 0, True, np.inf
    while True:
        j = _fractional(t.value, size, first_set) if promising else -1
        if promising and j < 0:
            for k in range(size):
                trial[k] = t.value[k] > 0.5
            found = _worth_of(rows, worth, lower, upper, trial)
            if found > record:
                record = found
                for k in range(size):
                    best[k] = trial[k]
        cutoff = record + slack * (1 + t.counts[_PIVOTS] / _PATIENCE)
        if bound <= cutoff or t.counts[_PIVOTS] >= most_pivots:
            break
        if bound - cutoff < 0.8 * sieved:
            sieved = bound - cutoff
            _drop_hopeless(t, loss, sieved)
        if j >= 0:
            path[depth] = j
            depth += 1
            _restrict(t, j, 1.0, 1.0)
        else:
            while depth and t.high[path[depth - 1]] == 0:
                depth -= 1
                _restrict(t, path[depth], 0.0, 1.0)
            if not depth:
                break
            _restrict(t, path[depth - 1], 0.0, 0.0)
        t.counts[_PIVOTS] += 1
        promising = _relax(t, rows, cutoff, most_pivots)
    return record > -np.inf


@_compiled
def _worth_of(rows: Rows, worth: NDArray, lower: NDArray, upper: NDArray, test: NDArray) -> float:
    """Minus infinity if the test breaks a rule."""
    total = 0.0
    for j in range(len(test)):
        if (lower[j] and not test[j]) or (test[j] and not upper[j]):
            return -np.inf
        total += worth[j] * test[j]
    for r in range(len(rows.low)):
        held = 0.0
        for k in range(rows.starts[r], rows.starts[r + 1]):
            if test[rows.columns[k]]:
                held += rows.weights[k]
        if not rows.low[r] - ROUNDING <= held <= rows.high[r] + ROUNDING:
            return -np.inf
    return total


@_compiled
def _start(rows: Rows, worth: NDArray, lower: NDArray, upper: NDArray) -> _Tableau:
    """No rows yet, and every variable at its better bound."""
    size, width = len(worth), 0
    every, height = size + len(rows.low) + 1, min(len(rows.low), _MOST_ROWS) + 1
    row, column = np.empty(every, np.int64), np.empty(every, np.int64)
    value, low, high = np.zeros(every), np.zeros(every), np.zeros(every)
    for j in range(every):
        row[j], column[j] = -1, -1
    for j in range(size):
        low[j], high[j] = lower[j], upper[j]
        value[j] = high[j] if worth[j] > 0 else low[j]
        value[-1] += worth[j] * value[j]
        if low[j] < high[j]:
            column[j] = width
            width += 1
    slopes, side = np.empty((height, width)), np.empty(width)
    basic, free, counts = np.empty(height, np.int64), np.empty(width, np.int64), np.empty(3, np.int64)
    for j in range(size):
        c = column[j]
        if c >= 0:
            free[c], slopes[0, c], side[c] = j, worth[j], 1 - 2 * value[j]
    basic[0], counts[_HEIGHT], counts[_WIDTH], counts[_PIVOTS] = every - 1, 1, width, 0
    return _Tableau(slopes, basic, free, side, row, column, value, low, high, counts)


@_compiled
def _relax(t: _Tableau, rows: Rows, cutoff: float, most_pivots: int) -> bool:
    """Solve the linear relaxation. False if it cannot beat `cutoff`, or the work runs out."""
    ratios, places = np.empty(len(t.free)), np.empty(len(t.free), np.int64)
    while t.value[-1] > cutoff and t.counts[_PIVOTS] < most_pivots:
        worst, need = 0, ROUNDING / 2
        for i in range(1, t.counts[_HEIGHT]):
            j = t.basic[i]
            excess = max(t.low[j] - t.value[j], t.value[j] - t.high[j])
            if excess > need:
                worst, need = i, excess
        if worst:
            if not _mend(t, worst, need, ratios, places):
                return False
        else:
            added = _add_broken(t, rows)
            if added <= 0:
                return added == 0
    return False


@_compiled
def _add_broken(t: _Tableau, rows: Rows) -> int:
    """Bring in the rows that the solution breaks. Returns their number, or -1 if there is no room."""
    slopes, value, width = t.slopes, t.value, t.counts[_WIDTH]
    size, added = len(value) - len(rows.low) - 1, 0
    for r in range(len(rows.low)):
        own = size + r
        if t.row[own] >= 0 or t.column[own] >= 0:
            continue
        held = 0.0
        for k in range(rows.starts[r], rows.starts[r + 1]):
            held += rows.weights[k] * value[rows.columns[k]]
        if rows.low[r] - ROUNDING / 2 <= held <= rows.high[r] + ROUNDING / 2:
            continue
        if not added and t.counts[_HEIGHT] > _FEW_ROWS:
            _drop_idle(t, size)
        new = t.counts[_HEIGHT]
        if new == len(slopes):
            return added if added else -1
        for c in range(width):
            slopes[new, c] = 0
        for k in range(rows.starts[r], rows.starts[r + 1]):
            j, weight = rows.columns[k], rows.weights[k]
            if t.column[j] >= 0:
                slopes[new, t.column[j]] += weight
            elif t.row[j] >= 0:
                _add_multiple(slopes[new], slopes[t.row[j]], weight, width)
        t.basic[new], t.row[own] = own, new
        value[own], t.low[own], t.high[own] = held, rows.low[r], rows.high[r]
        t.counts[_HEIGHT] += 1
        added += 1
    return added


@_compiled
def _drop_idle(t: _Tableau, size: int) -> None:
    """Take out the rows that hold without effort. They come back if they are broken again."""
    for i in range(t.counts[_HEIGHT] - 1, 0, -1):
        j = t.basic[i]
        if j >= size:
            t.counts[_HEIGHT] -= 1
            last = t.counts[_HEIGHT]
            for c in range(t.counts[_WIDTH]):
                t.slopes[i, c] = t.slopes[last, c]
            t.basic[i] = t.basic[last]
            t.row[t.basic[i]] = i
            t.row[j] = -1


@_compiled
def _mend(t: _Tableau, i: int, need: float, ratios: NDArray, places: NDArray) -> bool:
    """Bring row `i` to its bound at the least loss, flipping whole variables while that is too little."""
    slopes, side, leaving = t.slopes, t.side, t.basic[i]
    up = t.value[leaving] < t.low[leaving]
    sign, able = 1.0 if up else -1.0, 0
    for c in range(t.counts[_WIDTH]):
        places[able] = c
        able += sign * side[c] * slopes[i, c] > 1e-9
    for k in range(able):
        ratios[k] = (abs(slopes[0, places[k]]) + 1e-12) / abs(slopes[i, places[k]])
    left = able
    while True:
        if not left:
            return False
        cheapest, least = 0, ratios[0]
        for k in range(1, left):
            if ratios[k] < least:
                cheapest, least = k, ratios[k]
        c = places[cheapest]
        need -= abs(slopes[i, c]) * (t.high[t.free[c]] - t.low[t.free[c]])
        if need <= ROUNDING / 4:
            break
        left -= 1
        ratios[cheapest], places[cheapest], places[left] = ratios[left], places[left], c
    for k in range(left, able):
        flipped = places[k]
        _move(t, flipped, t.high[t.free[flipped]] if side[flipped] > 0 else t.low[t.free[flipped]])
        side[flipped] = -side[flipped]
    entering, target = t.free[c], t.low[leaving] if up else t.high[leaving]
    _move(t, c, t.value[entering] + (target - t.value[leaving]) / slopes[i, c])
    t.value[leaving], side[c] = target, sign * (t.low[leaving] < t.high[leaving])
    t.basic[i], t.row[entering], t.column[entering] = entering, i, -1
    t.free[c], t.row[leaving], t.column[leaving] = leaving, -1, c
    _pivot(slopes, i, c, t.counts[_HEIGHT], t.counts[_WIDTH])
    t.counts[_PIVOTS] += 1
    return True


@_compiled
def _pivot(slopes: NDArray, i: int, c: int, height: int, width: int) -> None:
    scale, own = -1 / slopes[i, c], slopes[i]
    for k in range(width):
        own[k] *= scale
    own[c] = -scale
    for other in range(height):
        if other != i:
            factor, slopes[other, c] = slopes[other, c], 0
            if abs(factor) > 1e-13:
                _add_multiple(slopes[other], own, factor, width)


@_compiled
def _add_multiple(target: NDArray, source: NDArray, factor: float, width: int) -> None:
    for k in range(width):
        target[k] += factor * source[k]


@_compiled
def _move(t: _Tableau, c: int, to: float) -> None:
    """Give a free variable another value, and take the basic ones along."""
    change, t.value[t.free[c]] = to - t.value[t.free[c]], to
    for i in range(t.counts[_HEIGHT]):
        t.value[t.basic[i]] += t.slopes[i, c] * change


@_compiled
def _restrict(t: _Tableau, j: int, low: float, high: float) -> None:
    t.low[j], t.high[j], c = low, high, t.column[j]
    if c >= 0:
        gains = t.slopes[0, c] > 0
        _move(t, c, high if gains else low)
        t.side[c] = (low - high) if gains else (high - low)


@_compiled
def _drop_hopeless(t: _Tableau, loss: NDArray, room: float) -> None:
    """Fix the variables whose change from the first relaxation would alone cost more than the `room`."""
    for c in range(t.counts[_WIDTH] - 1, -1, -1):
        j = t.free[c]
        if j < len(loss) and -loss[j] * t.side[c] > room:
            t.counts[_WIDTH] -= 1
            last = t.counts[_WIDTH]
            for i in range(t.counts[_HEIGHT]):
                t.slopes[i, c] = t.slopes[i, last]
            t.free[c], t.side[c] = t.free[last], t.side[last]
            t.column[t.free[c]] = c
            t.column[j] = -1


@_compiled
def _fractional(value: NDArray, size: int, first_set: int) -> int:
    """The variable to branch on: the largest fraction, of a set if there is one; or -1."""
    chosen, highest = -1, 0.0
    for j in range(size):
        if 1e-6 < value[j] < 1 - 1e-6 and value[j] + (j >= first_set) > highest:
            chosen, highest = j, value[j] + (j >= first_set)
    return chosen
