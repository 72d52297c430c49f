"""The inner loops of the integral over ability.

`table` holds the probabilities of categories x items x nodes, and `merges`, `starts` and `rows` are the
fields of `Patterns`. A person's prior is Normal(mean, variance).
"""

import math

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.lanes import (
    LANES,
    aligned_zeros,
    finite_exp,
    finite_log,
    greater,
    helper,
    kernel,
    largest,
    load,
    normal_tails,
    spread,
    store,
    total,
)

NEGLIGIBLE = -27.0
"""Nodes whose log density lies this far below the person's mode are left out of the integral."""


@helper
def _log_rows(table: NDArray, merges: NDArray) -> NDArray:
    """The log table, flat, followed by the sum of each merged pair of rows."""
    width = table.shape[2]
    logs = aligned_zeros(table.size + len(merges) * width)
    for node in range(0, table.size, LANES):
        store(logs, node, finite_log(load(table, node)))
    for k in range(len(merges)):
        left, right, merged = merges[k, 0] * width, merges[k, 1] * width, table.size + k * width
        for node in range(0, width, LANES):
            store(logs, merged + node, load(logs, left + node) + load(logs, right + node))
    return logs


@helper
def _posterior(
    logs: NDArray,
    nodes: NDArray,
    mean: float,
    variance: float,
    rows: NDArray,
    begin: int,
    end: int,
    out: NDArray,
) -> tuple[int, int, float, float]:
    """Fill `out[low:high]` with one person's posterior, scaled to 1 at its mode.

    Returns low, high, the sum of that stretch and the log of the scale.
    """
    width, curvature = len(nodes), -0.5 / variance
    highest = spread(-np.inf)
    for node in range(0, width, 2 * LANES):
        left, right = load(nodes, node) - mean, load(nodes, node + LANES) - mean
        left, right = left * left * curvature, right * right * curvature
        for k in range(begin, end):
            at = rows[np.uintp(k)] * width + node
            left, right = left + load(logs, at), right + load(logs, at + LANES)
        store(out, node, left)
        store(out, node + LANES, right)
        highest = greater(highest, greater(left, right))
    top, low, high = largest(highest), 0, width
    while low < width - LANES and largest(load(out, low)) < top + NEGLIGIBLE:
        low += LANES
    while high > low + LANES and largest(load(out, high - LANES)) < top + NEGLIGIBLE:
        high -= LANES
    sums = spread(0.0)
    for node in range(low, high, LANES):
        weights = finite_exp(greater(load(out, node) - top, -60.0))
        store(out, node, weights)
        sums = sums + weights
    return low, high, total(sums), top


@helper
def _log_integral(mass: float, mode: float, variance: float, nodes: NDArray) -> float:
    return mode + 0.5 * math.log((mass * (nodes[1] - nodes[0])) ** 2 / (2 * math.pi * variance))


@kernel
def ability_density(
    table: NDArray,
    nodes: NDArray,
    mean: NDArray,
    variance: NDArray,
    merges: NDArray,
    starts: NDArray,
    rows: NDArray,
    out: NDArray,
) -> NDArray:
    """Each person's log probability of their responses, with ability integrated out.

    Their posterior masses are added to their row of `out`, unless it has no rows.
    """
    logs, weights, integrals = _log_rows(table, merges), aligned_zeros(len(nodes)), np.zeros(len(mean))
    for j in range(len(mean)):
        low, high, mass, mode = _posterior(
            logs, nodes, mean[j], variance[j], rows, starts[j], starts[j + 1], weights
        )
        integrals[j] = _log_integral(mass, mode, variance[j], nodes)
        for node in range(low, high if len(out) else low, LANES):
            at = j * len(nodes) + node
            store(out, at, load(out, at) + load(weights, node) * (1 / mass))
    return integrals


@kernel
def ability_integral_gradient(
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
    width, value[0] = len(nodes), 0.0
    logs, weights = _log_rows(table, merges), aligned_zeros(width)
    counts = aligned_zeros(logs.size)  # the expected number of persons at each node of each row
    for j in range(len(mean)):
        begin, end = starts[j], starts[j + 1]
        low, high, mass, mode = _posterior(logs, nodes, mean[j], variance[j], rows, begin, end, weights)
        first = second = spread(0.0)
        for node in range(low, high, LANES):
            share, distance = load(weights, node) * (counted[j] / mass), load(nodes, node) - mean[j]
            first, second = first + share * distance, second + share * distance * distance
            for k in range(begin, end):
                at = rows[np.uintp(k)] * width + node
                store(counts, at, load(counts, at) + share)
        value[0] += counted[j] * _log_integral(mass, mode, variance[j], nodes)
        d_mean[j] = total(first) / variance[j]
        d_variance[j] = (total(second) / variance[j] - counted[j]) / (2 * variance[j])
    for k in range(len(merges) - 1, -1, -1):
        for side in range(2):
            for node in range(0, width, LANES):
                at = merges[k, side] * width + node
                store(counts, at, load(counts, at) + load(counts, table.size + k * width + node))
    for at in range(0, table.size, LANES):
        store(d_table, at, load(counts, at) / load(table, at))


@kernel
def ability_draws(
    table: NDArray,
    nodes: NDArray,
    mean: NDArray,
    variance: NDArray,
    merges: NDArray,
    starts: NDArray,
    rows: NDArray,
    rng: np.random.Generator,
) -> NDArray:
    """A draw from each person's posterior, not confined to the nodes.

    Between nodes, the log density is the parabola through the nearest three, which is exact for a normal
    posterior. Rejection sampling picks a node by its mass, then a point within half a step of it.
    """
    logs, weights = _log_rows(table, merges), aligned_zeros(len(nodes))
    bounds, draws, spacing = np.zeros(len(nodes)), np.zeros(len(mean)), nodes[1] - nodes[0]
    for j in range(len(mean)):
        low, high, _, _ = _posterior(
            logs, nodes, mean[j], variance[j], rows, starts[j], starts[j + 1], weights
        )
        reach, draws[j] = 0.0, nodes[low]
        for q in range(low + 1, high):  # the mode is kept only if the grid cannot resolve the posterior
            draws[j] = nodes[q] if weights[q] > 0.999 else draws[j]
        for q in range(low + 1, high - 1):
            reach += weights[q] + 0.5 * max(weights[q - 1], weights[q + 1])
            bounds[q] = reach
        for _ in range(100):
            target, q = reach * rng.random(), low + 1
            while bounds[q] < target:
                q += 1
            down, up, offset = (
                math.log(weights[q - 1] / weights[q]),
                math.log(weights[q + 1] / weights[q]),
                rng.random() - 0.5,
            )
            height = weights[q] * math.exp(offset * (up - down + offset * (up + down)) / 2)
            if bounds[q] - target < height:
                draws[j] = nodes[q] + spacing * offset
                break
    return draws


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
