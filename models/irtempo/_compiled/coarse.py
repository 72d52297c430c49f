"""The integral over speed of the times that are known only as intervals: cut off at a limit, or rounded.

Cells with the same item and interval are of one *kind*. A table holds each kind's log probability on even
nodes of speed, and a person's log likelihood is a sum of its rows, as for ability. That sum is concave, so
only a window around each person's mode is needed, and only the part of the table that some window reaches.

`kinds` has four rows, in residual SDs: the ends of each kind's interval at speed 0, a likely point within it,
and how far a unit of speed moves those. `order` lists the persons who have any such cell, and `merges`,
`starts` and `rows` are their `Patterns`. Only the kinds in `tabled` have a row: a rare kind k is written ~k,
and is worked out on its person's window. The population and a person's other times make speed normal, with a
`precision` and the mean `evidence` / `precision`. The sums are taken in the number type of the empty array
`like`.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.lanes import (
    LANES,
    PADDING,
    WIDE,
    aligned,
    finite_exp,
    finite_log,
    greater,
    helper,
    kernel,
    largest,
    load,
    load_wide,
    normal_tails,
    spread,
    spread_wide,
    store,
    total,
)

SPACING = 1.3, 1.1
"""In SDs of the narrowest posterior that the cells could give, for single and for double precision. A sum
then errs by at most 2e-5 and 2e-7."""

NEGLIGIBLE = -11.0, -14.0
"""Likewise. A window grows until the log density at both its ends lies this far below the mode."""

FARTHEST, _HAZARD = 25.0, 25.0399
"""In SDs. Further out, the log probability of an interval goes on as a parabola, with the slope it had."""

ENDLESS = 40.0
"""An interval that reaches so many SDs beyond its likely point has no upper end."""

MOST_NODES = 2048

BLOCK = 4 * LANES
"""So many persons' sums are turned into results together, in lanes."""

_STEPS = np.arange(float(WIDE))


@helper
def _room(size: int, like: NDArray) -> tuple[NDArray, Any]:
    """An empty array, and wide lanes of its precision that count from 0."""
    room = aligned(np.empty(size + PADDING, like.dtype))
    for at in range(0, WIDE, LANES):
        store(room, at, load(_STEPS, at))
    return room, load_wide(room, 0)


@helper
def _interval(kinds: NDArray, k: int, speed: Any) -> tuple[Any, Any, Any]:
    """The log probability of a kind, and its slopes in the two ends."""
    low, high = speed * kinds[3, k] + kinds[0, k], speed * kinds[3, k] + kinds[1, k]
    over, under = greater(low - FARTHEST, 0.0), greater(-FARTHEST - high, 0.0)
    below_low, above_low, at_low = normal_tails(low - over + under)
    below_high, above_high, at_high = spread(1.0), spread(0.0), spread(0.0)
    if not kinds[1, k] - kinds[2, k] > ENDLESS:
        below_high, above_high, at_high = normal_tails(high - over + under)
    mass, beyond = greater(1e-300, below_high * above_low - below_low * above_high), over + under
    log = finite_log(mass) - beyond * (beyond * 0.5 + _HAZARD)
    return log, at_low * (-1.0 / mass) - over, under - at_high * (-1.0 / mass)


@helper
def _fill(
    kinds: NDArray,
    tabled: NDArray,
    merges: NDArray,
    speed: Any,
    table: NDArray,
    node: int,
    width: int,
    ends: NDArray,
) -> None:
    """Eight columns of the table; and of its slopes in either of the `ends`, if that is not empty."""
    count = len(tabled)
    for k in range(count):
        log, at_low, at_high = _interval(kinds, tabled[k], speed)
        store(table, k * width + node, log)
        if len(ends):
            store(ends, 2 * k * width + node, at_low)
            store(ends, (2 * k + 1) * width + node, at_high)
    for k in range(len(merges)):
        merged = load(table, merges[k, 0] * width + node) + load(table, merges[k, 1] * width + node)
        store(table, (count + k) * width + node, merged)


@helper
def _heights(
    table: NDArray,
    width: int,
    node: int,
    rows: NDArray,
    cells: Any,
    kinds: NDArray,
    speed: float,
    step: float,
    rare: NDArray,
) -> Any:
    """The sum of some rows on a window, from a node with this speed. `rare` is room for one window."""
    heights = spread_wide(table, 0.0)
    for k in cells:
        row = rows[k]
        if row >= 0:
            heights = heights + load_wide(table, row * width + node)
            continue
        for at in range(0, WIDE, LANES):
            store(rare, at, _interval(kinds, ~row, load(_STEPS, at) * step + speed)[0])
        heights = heights + load_wide(rare, 0)
    return heights


@helper
def _nodes(
    tabled: NDArray,
    order: NDArray,
    merges: NDArray,
    starts: NDArray,
    rows: NDArray,
    kinds: NDArray,
    precision: NDArray,
    evidence: NDArray,
    spacing: float,
    guesses: NDArray,
) -> tuple[float, float, int]:
    """The first, the step and the count, which is 0 for wild values.

    A person's mode is guessed as if their likely times were exact.
    """
    count = len(tabled)
    sums = np.empty((count + len(merges) + kinds.shape[1], 2))  # by row, and then by kind from the end
    for k in range(kinds.shape[1]):
        sums[~k, 0], sums[~k, 1] = kinds[3, k] * kinds[3, k], -kinds[3, k] * kinds[2, k]
    for k in range(count):
        sums[k, 0], sums[k, 1] = sums[~tabled[k], 0], sums[~tabled[k], 1]
    for k in range(len(merges)):
        for column in range(2):
            sums[count + k, column] = sums[merges[k, 0], column] + sums[merges[k, 1], column]
    least, most, flattest, sharpest, check = np.inf, -np.inf, np.inf, 0.0, 0.0
    for j in range(np.uintp(len(order))):
        own, pull = precision[np.uintp(order[j])], evidence[np.uintp(order[j])]
        centre, flattest = pull / own, min(flattest, own)
        for k in range(np.uintp(starts[j]), np.uintp(starts[j + np.uintp(1)])):
            own, pull = own + sums[rows[k], 0], pull + sums[rows[k], 1]
        guesses[j] = guess = pull / own
        least, most = min(least, min(guess, centre)), max(most, max(guess, centre))
        sharpest, check = max(sharpest, own), check + guess + centre
    span = most - least + 16 / math.sqrt(flattest)
    step = max(spacing / math.sqrt(sharpest), span / MOST_NODES)
    # Were rounding to move a guess by whole steps, its window could lie outside the table.
    if not (math.isfinite(check + span + step) and step > 1e-12 * max(-least, most)):
        return np.nan, np.nan, 0
    width = (int(span / step) // LANES + 4) * LANES | LANES  # a power of two would crowd the cache
    return (least + most - step * width) / 2, step, width


@kernel
def interval_integral(
    like: NDArray,
    tabled: NDArray,
    order: NDArray,
    merges: NDArray,
    starts: NDArray,
    rows: NDArray,
    kinds: NDArray,
    precision: NDArray,
    evidence: NDArray,
    found: NDArray,
    windows: NDArray,
) -> None:
    """Fill in three rows of `found`, for the persons in `order`.

    They are the log probability of the intervals, and the precision and the evidence that would give speed
    the same mean and variance as they do. `windows` has two rows and a column more than `order`. It gets
    each window's start and length, and lastly the nodes, for the pullback.
    """
    spacing, negligible = SPACING[like.itemsize // 8], NEGLIGIBLE[like.itemsize // 8]
    origin, step, width = _nodes(
        tabled, order, merges, starts, rows, kinds, precision, evidence, spacing, windows[0]
    )
    windows[0, -1], windows[1, -1] = origin, step
    if not width:
        found[0, order[0]] = np.nan
        return
    table, (heights, steps) = _room((len(tabled) + len(merges)) * width, like)[0], _room(width, like)
    sums, rare, per_step = np.ones((4, BLOCK)), _room(WIDE, like)[0], 1 / step
    ready = unready = int((windows[0, 0] - origin) * per_step) // LANES * LANES
    for first in range(0, len(order), BLOCK):
        block = range(np.uintp(first), np.uintp(min(first + BLOCK, len(order))))
        for j in block:
            person, b = np.uintp(order[j]), j - np.uintp(first)
            centre = (evidence[person] / precision[person] - origin) * per_step
            curvature = -0.5 * step * step * precision[person]
            low = high = node = int((windows[0, j] - origin) * per_step) - LANES + 1
            top, cells = -np.inf, range(np.uintp(starts[j]), np.uintp(starts[j + np.uintp(1)]))
            while True:
                while node < ready or node + WIDE > unready:
                    column = ready - LANES if node < ready else unready
                    speed = (load(_STEPS, 0) + float(column)) * step + origin
                    _fill(kinds, tabled, merges, speed, table, column, width, like)
                    ready, unready = min(ready, column), max(unready, column + LANES)
                distance = steps + (node - centre)
                height = _heights(table, width, node, rows, cells, kinds, origin + node * step, step, rare)
                height = height + distance * distance * curvature
                store(heights, node, height)
                top, low, high = max(top, largest(height)), min(low, node), max(high, node + WIDE)
                if heights[np.uintp(low)] > top + negligible and low >= WIDE:
                    node = low - WIDE
                elif heights[np.uintp(high - 1)] > top + negligible and high + WIDE <= width:
                    node = high
                else:
                    break
            mass = moment = square = spread_wide(like, 0.0)
            for node in range(low, high, WIDE):
                weight = finite_exp(greater(load_wide(heights, node) - top, -60.0))
                distance = steps + (node - (low + high) / 2)
                mass, moment = mass + weight, moment + weight * distance
                square = square + weight * distance * distance
            sums[0, b], sums[1, b], sums[2, b], sums[3, b] = (
                total(mass),
                total(moment),
                total(square),
                curvature,
            )
            found[0, person], windows[0, j], windows[1, j] = top, low, high
        for at in range(0, BLOCK, LANES):
            scale = 1.0 / load(sums, at)
            shift = load(sums, BLOCK + at) * scale
            own = greater(load(sums, 2 * BLOCK + at) * scale - shift * shift, 0.01)
            store(sums, at, finite_log(scale * scale * -math.pi / load(sums, 3 * BLOCK + at)) * -0.5)
            store(sums, BLOCK + at, shift)
            store(sums, 2 * BLOCK + at, per_step * per_step / own)
        for j in block:
            person, b = np.uintp(order[j]), j - np.uintp(first)
            place = sums[1, b] + (windows[0, j] + windows[1, j]) / 2
            found[0, person] += sums[0, b]
            found[1, person] = sums[2, b] - precision[person]
            found[2, person] = sums[2, b] * (origin + step * place) - evidence[person]


@kernel
def interval_integral_pullback(
    like: NDArray,
    tabled: NDArray,
    order: NDArray,
    merges: NDArray,
    starts: NDArray,
    rows: NDArray,
    kinds: NDArray,
    precision: NDArray,
    evidence: NDArray,
    found: NDArray,
    windows: NDArray,
    d_found: NDArray,
    d_kinds: NDArray,
    d_precision: NDArray,
    d_evidence: NDArray,
) -> None:
    """Add to the last three arguments the gradient that `d_found` implies."""
    origin, step, count = windows[0, -1], windows[1, -1], len(tabled)
    if math.isnan(step):
        return
    least, most = np.inf, 0.0
    for j in range(np.uintp(len(order))):
        least, most = min(least, windows[0, j]), max(most, windows[1, j])
    origin, width = origin + step * least, (int(most - least) + WIDE - 1) // WIDE * WIDE
    size, used = (count + len(merges)) * width, range(0, int(most - least), LANES)
    (table, steps), slopes = _room(size, like), _room(size, like)[0]
    ends, rare = _room(2 * count * width, like)[0], _room(WIDE, like)[0]
    for node in used:
        _fill(
            kinds, tabled, merges, (load(_STEPS, 0) + float(node)) * step + origin, table, node, width, ends
        )
    for at in range(0, size, WIDE):
        store(slopes, at, spread_wide(like, 0.0))
    for j in range(np.uintp(len(order))):
        person, cells = np.uintp(order[j]), range(np.uintp(starts[j]), np.uintp(starts[j + np.uintp(1)]))
        prior, variance = precision[person], 1 / precision[person]
        centre = evidence[person] * variance
        after, of_log, of_evidence = found[1, person] + prior, d_found[0, person], d_found[2, person]
        shift = (found[2, person] - centre * found[1, person]) / after
        # A node's height acts on the results by its weight times a parabola about the posterior mean.
        bend = -(d_found[1, person] + of_evidence * (centre + shift)) * after
        level, slope, bend = of_log - bend, of_evidence * after, bend * after
        scale, first, second = step * math.sqrt(prior / (2 * math.pi)), 0.0, 0.0
        for node in range(int(windows[0, j] - least), int(windows[1, j] - least), WIDE):
            lowest = origin + node * step
            distance = steps * step + (lowest - centre)
            height = _heights(table, width, node, rows, cells, kinds, lowest, step, rare)
            height = height + distance * distance * (-0.5 * prior)
            weight = finite_exp(greater(height - found[0, person], -60.0)) * scale
            weight = weight * (((distance - shift) * bend + slope) * (distance - shift) + level)
            first, second = first + total(weight * distance), second + total(weight * distance * distance)
            for k in cells:
                if rows[k] >= 0:
                    at = rows[k] * width + node
                    store(slopes, at, load_wide(slopes, at) + weight)
                    continue
                store(rare, 0, weight)
                for at in range(0, WIDE, LANES):
                    speed = load(_STEPS, at) * step + lowest
                    _, at_low, at_high = _interval(kinds, ~rows[k], speed)
                    _add_slopes(d_kinds, ~rows[k], load(rare, at) * at_low, load(rare, at) * at_high, speed)
        d_evidence[person] += first - of_evidence
        d_precision[person] += (of_log * variance - second) / 2 - first * centre - d_found[1, person]
    for k in range(len(merges) - 1, -1, -1):
        for side in range(2):
            for node in range(0, width, WIDE):
                at = merges[k, side] * width + node
                store(slopes, at, load_wide(slopes, at) + load_wide(slopes, (count + k) * width + node))
    for k in range(count):
        for node in used:
            speed, share = (load(_STEPS, 0) + float(node)) * step + origin, load(slopes, k * width + node)
            at_low, at_high = load(ends, 2 * k * width + node), load(ends, (2 * k + 1) * width + node)
            _add_slopes(d_kinds, tabled[k], share * at_low, share * at_high, speed)


@helper
def _add_slopes(d_kinds: NDArray, k: int, of_low: Any, of_high: Any, speed: Any) -> None:
    d_kinds[0, k] += total(of_low)
    d_kinds[1, k] += total(of_high)
    d_kinds[3, k] += total((of_low + of_high) * speed)
