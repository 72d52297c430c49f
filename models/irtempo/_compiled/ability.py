"""The inner loops of the integral over ability.

`table` holds the probabilities of categories x items x nodes, and `sources` to `rows` are the
fields of `Patterns`. A person's prior is Normal(mean, variance). The sums are taken in the precision of the
empty array `like`. Single precision halves the memory that they go through.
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
    aligned_zeros,
    exp,
    finite_exp,
    finite_log,
    greater,
    helper,
    is_less,
    kernel,
    largest,
    load,
    load_wide,
    log,
    normal_tails,
    spread_wide,
    store,
    total,
)

NEGLIGIBLE = -27.0
"""Nodes whose log density lies this far below the person's mode are left out of the integral."""


BLOCK = 4 * LANES
"""Persons go through each step in blocks. One person's steps all wait for each other, but theirs overlap."""

DOUBLE, SINGLE = np.empty(0), np.empty(0, np.float32)

# Where the numbers of a block's persons lie in one array: for their posteriors, and then for their draws.
MODE, MASS, FIRST, SECOND, VARIANCE = range(0, 5 * BLOCK, BLOCK)
NODE, OFFSET, DOWN, UP, HEIGHT = range(0, 5 * BLOCK, BLOCK)


@helper
def _prepared(
    table: NDArray,
    nodes: NDArray,
    sources: NDArray,
    shares: NDArray,
    merges: NDArray,
    like: NDArray,
    spare: int,
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """The rows of logs, the nodes, room for a block's posteriors, and room for `spare` times those rows.

    The rows are the table's, any blends of them, and then the sum of each merged pair.
    """
    width = len(nodes)
    plain = table.size + len(table) * len(sources) * width
    size = plain + len(merges) * width
    space = aligned(np.empty((1 + spare) * size + (1 + BLOCK) * width + PADDING, like.dtype))
    for node in range(0, table.size, LANES):
        store(space, node, finite_log(load(table, node)))
    for category in range(len(table)):
        for k in range(len(sources)):
            for node in range(0, width, WIDE):
                blend, at = spread_wide(space, 0.0), category * table.shape[1] * width + node
                for r in range(sources.shape[1]):
                    blend = blend + load_wide(space, at + sources[k, r] * width) * shares[k, r]
                store(space, table.size + (category * len(sources) + k) * width + node, blend)
    for k in range(len(merges)):
        left, right, merged = merges[k, 0] * width, merges[k, 1] * width, plain + k * width
        for node in range(0, width, WIDE):
            store(space, merged + node, load_wide(space, left + node) + load_wide(space, right + node))
    for node in range(0, width, LANES):
        store(space, size + node, load(nodes, node))
    weights, rest = size + width, size + (1 + BLOCK) * width
    return space[:size], space[size:weights], space[weights:rest], space[rest:]


@helper
def _posteriors(
    logs: NDArray,
    nodes: NDArray,
    mean: NDArray,
    variance: NDArray,
    starts: NDArray,
    rows: NDArray,
    first: int,
    weights: NDArray,
    ends: NDArray,
    sums: NDArray,
) -> int:
    """Work out the posteriors of a block of persons from the `first` on, and return how many it has.

    A person's row of `weights` is filled between their two `ends`, and is 1 at the mode. `sums` has the log
    of that scale, their sum, and their first and second moments about the prior mean.
    """
    width, count = len(nodes), min(BLOCK, len(mean) - first)
    for b in range(count):
        j = np.uintp(first + b)
        centre, curvature = spread_wide(logs, mean[j]), spread_wide(logs, -0.5 / variance[j])
        begin, end, highest = (
            np.uintp(starts[j]),
            np.uintp(starts[j + np.uintp(1)]),
            spread_wide(logs, -np.inf),
        )
        for node in range(0, width, 2 * WIDE):
            other = min(node + WIDE, width - WIDE)
            left, right = load_wide(nodes, node) - centre, load_wide(nodes, other) - centre
            left, right = left * left * curvature, right * right * curvature
            for k in range(begin, end):
                at = rows[k] * width
                left, right = left + load_wide(logs, at + node), right + load_wide(logs, at + other)
            store(weights, b * width + node, left)
            store(weights, b * width + other, right)
            highest = greater(highest, greater(left, right))
        sums[np.uintp(MODE + b)] = largest(highest)
    for b in range(count):
        top, row, low, high = sums[np.uintp(MODE + b)], b * width, 0, width
        while high - low > 3 * WIDE and largest(load_wide(weights, row + low)) < top + NEGLIGIBLE:
            low += WIDE
        while high - low > 3 * WIDE and largest(load_wide(weights, row + high - WIDE)) < top + NEGLIGIBLE:
            high -= WIDE
        mass = moment = square = spread_wide(logs, 0.0)
        for node in range(low, high, WIDE):
            weight = finite_exp(greater(load_wide(weights, row + node) - top, -60.0))
            store(weights, row + node, weight)
            distance = load_wide(nodes, node) - mean[np.uintp(first + b)]
            mass, moment, square = (
                mass + weight,
                moment + weight * distance,
                square + weight * distance * distance,
            )
        ends[np.uintp(b), 0], ends[np.uintp(b), 1] = low, high
        sums[np.uintp(MASS + b)] = total(mass)
        sums[np.uintp(FIRST + b)], sums[np.uintp(SECOND + b)] = total(moment), total(square)
    return count


@helper
def _log_integrals(sums: NDArray, variance: NDArray, spacing: float) -> None:
    """Put each person's log probability in the place of their `MODE`."""
    for b in range(len(variance)):
        sums[VARIANCE + b] = variance[b]
    for b in range(0, BLOCK, LANES):
        mass, scale = load(sums, MASS + b) * spacing, load(sums, VARIANCE + b) * (2 * math.pi)
        store(sums, MODE + b, load(sums, MODE + b) + log(mass * mass / scale) * 0.5)


@kernel
def ability_density(
    table: NDArray,
    nodes: NDArray,
    mean: NDArray,
    variance: NDArray,
    sources: NDArray,
    shares: NDArray,
    merges: NDArray,
    starts: NDArray,
    rows: NDArray,
    out: NDArray,
) -> NDArray:
    """Each person's log probability of their responses, with ability integrated out.

    Their posterior masses are added to their row of `out`, unless it has no rows.
    """
    logs, places, weights, _ = _prepared(table, nodes, sources, shares, merges, table, 0)
    ends, sums, integrals = np.zeros((BLOCK, 2), np.intp), np.zeros(5 * BLOCK), np.zeros(len(mean))
    for first in range(0, len(mean), BLOCK):
        count = _posteriors(logs, places, mean, variance, starts, rows, first, weights, ends, sums)
        _log_integrals(sums, variance[first : first + count], nodes[1] - nodes[0])
        for b in range(count):
            integrals[first + b] = sums[MODE + b]
            for node in range(ends[b, 0], ends[b, 1] if len(out) else 0, LANES):
                at, weight = (first + b) * len(nodes) + node, load(weights, b * len(nodes) + node)
                store(out, at, load(out, at) + weight * (1 / sums[MASS + b]))
    return integrals


@kernel
def ability_integral_gradient(
    like: NDArray,
    sources: NDArray,
    shares: NDArray,
    merges: NDArray,
    starts: NDArray,
    rows: NDArray,
    counted: NDArray,
    table: NDArray,
    nodes: NDArray,
    mean: NDArray,
    variance: NDArray,
    value: NDArray,
    d_table: NDArray,
    d_mean: NDArray,
    d_variance: NDArray,
) -> None:
    """Fill in the sum of the log probabilities, and its gradient in the table, means and variances.

    Each person is `counted` so many times.
    """
    width, summed = len(nodes), 0.0
    logs, places, weights, counts = _prepared(table, nodes, sources, shares, merges, like, 1)
    ends, sums = np.zeros((BLOCK, 2), np.intp), np.zeros(5 * BLOCK)
    for at in range(0, len(counts), WIDE):  # the expected number of persons at each node of each row
        store(counts, at, spread_wide(counts, 0.0))
    for first in range(0, len(mean), BLOCK):
        count = _posteriors(logs, places, mean, variance, starts, rows, first, weights, ends, sums)
        _log_integrals(sums, variance[first : first + count], nodes[1] - nodes[0])
        for b in range(count):
            j = np.uintp(first + b)
            factor, precision = counted[j] / sums[np.uintp(MASS + b)], 1 / variance[j]
            summed += counted[j] * sums[np.uintp(MODE + b)]
            d_mean[j] = sums[np.uintp(FIRST + b)] * factor * precision
            d_variance[j] = (sums[np.uintp(SECOND + b)] * factor * precision - counted[j]) * precision / 2
            sums[np.uintp(MASS + b)] = factor
        for b in range(count):
            begin, end = np.uintp(starts[np.uintp(first + b)]), np.uintp(starts[np.uintp(first + b + 1)])
            for node in range(ends[np.uintp(b), 0], ends[np.uintp(b), 1], WIDE):
                share = load_wide(weights, b * width + node) * sums[np.uintp(MASS + b)]
                for k in range(begin, end):
                    at = rows[k] * width + node
                    store(counts, at, load_wide(counts, at) + share)
    plain = len(logs) - len(merges) * width
    for k in range(len(merges) - 1, -1, -1):
        for side in range(2):
            for node in range(0, width, WIDE):
                at = merges[k, side] * width + node
                store(counts, at, load_wide(counts, at) + load_wide(counts, plain + k * width + node))
    for category in range(len(table)):
        for k in range(len(sources)):
            for node in range(0, width, WIDE):
                blend = load_wide(counts, table.size + (category * len(sources) + k) * width + node)
                for r in range(sources.shape[1]):
                    at = (category * table.shape[1] + sources[k, r]) * width + node
                    store(counts, at, load_wide(counts, at) + blend * shares[k, r])
    for at in range(0, table.size, LANES):
        store(d_table, at, load(counts, at) / load(table, at))
    value[0] = summed


@kernel
def ability_draws(
    table: NDArray,
    nodes: NDArray,
    mean: NDArray,
    variance: NDArray,
    sources: NDArray,
    shares: NDArray,
    merges: NDArray,
    starts: NDArray,
    rows: NDArray,
    rng: np.random.Generator,
) -> NDArray:
    """A draw from each person's posterior, not confined to the nodes.

    Between nodes, the log density is the parabola through the nearest three, which is exact for a normal
    posterior. Rejection sampling picks a node by its mass, then a point within half a step of it.
    """
    logs, places, weights, _ = _prepared(table, nodes, sources, shares, merges, SINGLE, 0)
    ends, sums, draws = np.zeros((BLOCK, 2), np.intp), np.zeros(5 * BLOCK), np.zeros(len(mean))
    width, bounds, waiting = len(nodes), np.zeros(len(weights), np.float32), np.zeros(BLOCK, np.intp)
    for first in range(0, len(mean), BLOCK):
        count = _posteriors(logs, places, mean, variance, starts, rows, first, weights, ends, sums)
        for b in range(count):
            waiting[b] = b
            _accumulate(weights, b * width + ends[b, 0], b * width + ends[b, 1], bounds)
        for _ in range(100):
            if not count:
                break
            _try_points(weights, bounds, width, ends, waiting[:count], rng, sums)
            tried, count = count, 0
            for k in range(tried):
                b = waiting[k]
                draws[first + b], waiting[count] = sums[NODE + k] + sums[OFFSET + k], b
                count += not sums[HEIGHT + k] > 0
        for b in waiting[:count]:  # the grid cannot resolve these posteriors, so their modes are kept
            for node in range(ends[b, 0], ends[b, 1]):
                draws[first + b] = node if weights[b * width + node] > 0.999 else draws[first + b]
    for j in range(len(draws)):
        draws[j] = nodes[0] + draws[j] * (nodes[1] - nodes[0])
    return draws


@helper
def _accumulate(weights: NDArray, low: int, high: int, bounds: NDArray) -> None:
    """The running sum of a bound on the density around each node. The nodes at the ends add nothing."""
    for at in range(low, high, WIDE):
        neighbour = greater(load_wide(weights, at - 1), load_wide(weights, at + 1))
        store(bounds, at, load_wide(weights, at) + neighbour * 0.5)
    reach = bounds[low] = bounds[high - 1] = np.float32(0)
    for at in range(np.uintp(low), np.uintp(high)):
        reach += bounds[at]
        bounds[at] = reach


@helper
def _try_points(
    weights: NDArray, bounds: NDArray, width: int, ends: NDArray, persons: NDArray, rng: Any, out: NDArray
) -> None:
    """Propose a `NODE` and an `OFFSET` for each person. It is accepted if its `HEIGHT` is positive."""
    for k in range(len(persons)):
        row = persons[k] * width
        low, high = row + ends[persons[k], 0], row + ends[persons[k], 1]
        target, passed = np.float32(bounds[np.uintp(high - 1)] * rng.random()), spread_wide(bounds, 0.0)
        for at in range(low, high, WIDE):
            passed = passed + is_less(load_wide(bounds, at), target)
        q = low + max(int(total(passed)), 1)
        weight = weights[np.uintp(q)]
        out[NODE + k], out[OFFSET + k] = q - row, rng.random() - 0.5
        out[DOWN + k], out[UP + k] = weights[np.uintp(q - 1)] / weight, weights[np.uintp(q + 1)] / weight
        out[HEIGHT + k] = (bounds[np.uintp(q)] - target) / weight
    for k in range(0, len(persons), LANES):
        down, up, offset = log(load(out, DOWN + k)), log(load(out, UP + k)), load(out, OFFSET + k)
        density = exp(offset * (up - down + offset * (up + down)) * 0.5)
        store(out, HEIGHT + k, density - load(out, HEIGHT + k))


@kernel
def both_tails(values: NDArray) -> tuple[NDArray, NDArray]:
    """Phi(x) and Phi(-x) of a vector."""
    x, below, above = aligned_zeros(len(values)), aligned_zeros(len(values)), aligned_zeros(len(values))
    for k in range(len(values)):
        x[k] = values[k]
    for k in range(0, len(values), LANES):
        lower, upper, _ = normal_tails(load(x, k))
        store(below, k, lower)
        store(above, k, upper)
    return below, above
