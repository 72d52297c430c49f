"""The integral over ability, speed and the rate of guessing, for persons with answers that may be guesses.

A person's slow cells give them a posterior: ability on the `nodes`, and speed normal given ability. Under it,
the kernel averages the product over their fast cells of

    rate + (1 - rate) P(answer | ability) exp(log_odds - precision (speed - centre)^2 / 2)

and sums that over the rates. Speed gets even nodes of the person's own, fine enough for all their cells to be
engaged. With P = 1 the product is cheap, and bounds the true one. So only the few pairs of a speed and a rate
that can matter are taken to the ability grid.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.lanes import (
    LANES,
    aligned_zeros,
    finite_exp,
    finite_log,
    greater,
    helper,
    is_less,
    kernel,
    largest,
    load,
    select,
    spread,
    store,
    total,
)

SPACING, REACH, MOST_SPEEDS = 1.25, 5.5, 256
"""The first two are in posterior SDs. A sum then errs by at most 7e-6."""

NEGLIGIBLE = 1e-6
"""The share of the integral below which a term is left out."""

FLOOR = 1e-140
"""Products stay above this, as subnormal numbers are slow."""

_STEPS = np.arange(float(MOST_SPEEDS))

_RUN = 64
"""So many factors can be multiplied before their logarithm must be taken."""


@helper
def _add(array: NDArray, at: int, values: Any) -> None:
    store(array, at, load(array, at) + values)


@helper
def _exp(x: Any) -> Any:
    return finite_exp(greater(x, -300.0))


@helper
def _slow_posterior(
    logs: NDArray, nodes: NDArray, mean: float, variance: float, rows: NDArray, out: NDArray
) -> tuple[int, int, float, float]:
    """Fill `out[low:high]` with the masses of ability. Returns low, high, and their mean and variance."""
    width, highest = len(nodes), spread(-np.inf)
    for node in range(0, width, LANES):
        height = load(nodes, node) - mean
        height = height * height * (-0.5 / variance)
        for k in range(len(rows)):
            height = height + load(logs, rows[k] * width + node)
        store(out, node, height)
        highest = greater(highest, height)
    top, low, high = largest(highest), 0, width
    while low < width - LANES and largest(load(out, low)) < top - 27:
        low += LANES
    while high > low + LANES and largest(load(out, high - LANES)) < top - 27:
        high -= LANES
    mass = first = second = spread(0.0)
    for node in range(low, high, LANES):
        weight, ability = finite_exp(greater(load(out, node) - top, -60.0)), load(nodes, node)
        store(out, node, weight)
        mass, first, second = mass + weight, first + weight * ability, second + weight * ability * ability
    scale = 1 / total(mass)
    for node in range(low, high, LANES):
        store(out, node, load(out, node) * scale)
    return low, high, total(first) * scale, max(total(second) * scale - (total(first) * scale) ** 2, 0.0)


@helper
def _speed_nodes(cells: NDArray, mean: float, variance: float, given: float) -> tuple[float, float, int]:
    """The first, the step and the count, for a speed of this `variance`, or of that `given` ability."""
    down = up = 0.0
    below = above = 1 / variance
    sharpest = 1 / given
    for k in range(len(cells)):
        pull, precision = cells[k, 2] * (cells[k, 1] - mean), cells[k, 2]
        sharpest += precision
        if pull > 0:
            up, above = up + pull, above + precision
        else:
            down, below = down + pull, below + precision
    margin = REACH * math.sqrt(variance)
    span = up / above - down / below + 2 * margin
    step = max(SPACING / math.sqrt(sharpest), span / (MOST_SPEEDS - 2))
    count = int(span / step) + 2 if span / step < MOST_SPEEDS else 1
    return mean + down / below - margin, step, count


@helper
def _bounds(
    cells: NDArray,
    rates: NDArray,
    classes: NDArray,
    speeds: NDArray,
    priors: NDArray,
    count: int,
    odds: NDArray,
    bounds: NDArray,
) -> tuple[float, int]:
    """Fill in `bounds`, rates x speeds, scaled to a highest of 1. Returns the log scale and that place.

    For each cell and speed, `odds` gets the densities of being engaged and of guessing, the greater being 1.
    """
    size, highest = (count + LANES - 1) // LANES * LANES, spread(-np.inf)
    for at in range(0, size, LANES):
        speed, scale = load(speeds, at), load(priors, at)
        never = scale + classes[0]
        for k in range(len(cells)):
            gap = speed - cells[k, 1]
            log_odds = cells[k, 0] - gap * gap * (cells[k, 2] / 2)
            engaged, excess = is_less(0.0, log_odds), greater(log_odds, 0.0)
            lesser = finite_exp(greater(log_odds - 2.0 * excess, -60.0))
            store(odds, 2 * k * size + at, select(engaged, 1.0, lesser))
            store(odds, (2 * k + 1) * size + at, select(engaged, lesser, 1.0))
            scale, never = scale + excess, never + log_odds
        store(bounds, at, never)
        highest = greater(highest, never)
        for c in range(1, len(rates)):
            height, product = scale + classes[c], spread(1.0)
            for k in range(len(cells)):
                factor = load(odds, 2 * k * size + at) * (1 - rates[c])
                product = product * (factor + load(odds, (2 * k + 1) * size + at) * rates[c])
                if k % _RUN == _RUN - 1 or k == len(cells) - 1:
                    height, product = height + finite_log(product), spread(1.0)
            store(bounds, c * size + at, height)
            highest = greater(highest, height)
    top, best = largest(highest), spread(0.0)
    for at in range(0, len(rates) * size, LANES):
        height = load(bounds, at)
        best = select(is_less(height, top), best, load(_STEPS, 0) + float(at))
        store(bounds, at, _exp(height - top))
    return top, int(largest(best))


@helper
def _stride(bounds: NDArray, rates: int, size: int) -> int:
    """How many steps apart the speeds may be. After nothing but guesses, the posterior is wide."""
    for at in range(0, size, LANES):
        sums = spread(0.0)
        for c in range(rates):
            sums = sums + load(bounds, c * size + at)
        store(bounds, rates * size + at, sums)
    for stride in range(min(size // 8, 6), 2, -1):
        least, most = np.inf, 0.0
        for offset in range(stride):
            part = 0.0
            for s in range(offset, size, stride):
                part += bounds[rates * size + s]
            least, most = min(least, part), max(most, part)
        if most - least < 10 * NEGLIGIBLE * most:
            return stride
    return 1


@kernel
def rapid_integral(
    rates: NDArray,
    starts: NDArray,
    rows: NDArray,
    firsts: NDArray,
    fast_rows: NDArray,
    counted: NDArray,
    uniform: NDArray,
    found: NDArray,
    table: NDArray,
    nodes: NDArray,
    prior: NDArray,
    cells: NDArray,
    classes: NDArray,
    values: NDArray,
    d_table: NDArray,
    d_prior: NDArray,
    d_cells: NDArray,
    d_classes: NDArray,
) -> None:
    """Fill in the log of each person's average, times how often they are `counted`, and its gradient.

    The gradient in a cell's `log_odds` is its probability of being engaged, and that in `classes` is the
    posterior of the rates.

    Parameters
    ----------
    rates
        The first is 0.
    starts, rows, firsts, fast_rows
        Person j gave the slow answers `rows[starts[j]:starts[j + 1]]`, and has the fast cells from
        `firsts[j]` on. A fast cell without an answer has the row after the table's last.
    uniform
        If it has a number for each person, no gradient is found. A speed, a rate and an ability are drawn
        instead, and `d_cells` gets the probabilities of being engaged given those.
    found
        Unless it has no rows, it gets each person's masses of ability, then the mean and variance of speed.
    table
        The probabilities of rows x nodes.
    prior
        By person, given the slow times: the mean and variance of ability; then the intercept, the slope and
        the residual variance of speed in its regression on ability.
    cells
        By fast cell: `log_odds`, `centre` and `precision`.
    classes
        Persons x rates: the log probability of the rate, and of no guess among the slow cells.
    """
    width, longest = len(nodes), 1
    for j in range(len(values)):
        longest = max(longest, firsts[j + 1] - firsts[j])
    chances, logs = aligned_zeros(table.size + width), aligned_zeros(table.size)
    counts = aligned_zeros(table.size + width)  # the persons that the fast cells add at each node of each row
    for at in range(0, table.size + width, LANES):
        store(chances, at, load(table, at) if at < table.size else spread(1.0))
    for at in range(0, table.size, LANES):
        store(logs, at, finite_log(load(table, at)))
        store(chances, at, greater(load(chances, at), FLOOR))
    slow, joint, here = aligned_zeros(width), aligned_zeros(width), aligned_zeros(width)
    masses, after, drawn = aligned_zeros(width), aligned_zeros(width), aligned_zeros(width)
    before, engaged = aligned_zeros((longest + 1) * width), aligned_zeros(longest * width)
    moments, odds = aligned_zeros(longest * 2 * LANES), np.empty(2 * longest * MOST_SPEEDS)
    speeds, priors = aligned_zeros(MOST_SPEEDS), aligned_zeros(MOST_SPEEDS)
    bounds = aligned_zeros((len(rates) + 1) * MOST_SPEEDS)
    open_cells, shares = np.empty(longest, np.intp), np.empty((longest, 2))

    for j in range(len(values)):
        mean, variance, intercept, slope, given = (
            prior[j, 0],
            prior[j, 1],
            prior[j, 2],
            prior[j, 3],
            prior[j, 4],
        )
        first, own, answers = firsts[j], cells[firsts[j] : firsts[j + 1]], rows[starts[j] : starts[j + 1]]
        low, high, slow_mean, slow_variance = _slow_posterior(logs, nodes, mean, variance, answers, slow)
        centre, whole = intercept + slope * slow_mean, given + slope**2 * slow_variance
        lowest, step, count = _speed_nodes(own, centre, whole, given)
        size = (count + LANES - 1) // LANES * LANES
        for at in range(0, size, LANES):
            speed = load(_STEPS, at) * step + lowest
            store(speeds, at, speed)
            store(priors, at, (speed - centre) * (speed - centre) * (-0.5 / whole))
        top, best = _bounds(own, rates, classes[j], speeds, priors, count, odds, bounds)
        stride = _stride(bounds, len(rates), size)

        for node in range(low, high, LANES):
            store(masses, node, spread(0.0))
            for k in range(len(own)):
                store(engaged, k * width + node, spread(0.0))
        for at in range(0, 2 * len(own) * LANES, LANES):
            store(moments, at, spread(0.0))
        for c in range(len(rates)):
            d_classes[j, c] = 0.0
        mass = speed_sum = speed_squares = 0.0
        crossed = squared = spread(0.0)
        luck, drawn_at = uniform[j] if len(uniform) else 0.0, best
        # From the highest bound on, so that the sum so far shows what is negligible.
        s, best_rate = best % size, best // size
        for _ in range((size - 1 - s % stride) // stride + 1):
            shift, earlier, ready = speeds[s] - centre, mass, False
            for turn in range(len(rates)):
                c = best_rate + turn - len(rates) * (best_rate + turn >= len(rates))
                if not bounds[c * size + s] > NEGLIGIBLE * mass:
                    continue
                if not ready:
                    for node in range(low, high, LANES):
                        residual = speeds[s] - intercept - load(nodes, node) * slope
                        height = 0.0 - greater(residual * residual * (0.5 / given) + priors[s], -300.0)
                        store(joint, node, load(slow, node) * _exp(height))
                        store(here, node, spread(0.0))
                    ready = True
                used = 0
                for k in range(len(own)):
                    yes, no = odds[2 * k * size + s] * (1 - rates[c]), odds[(2 * k + 1) * size + s] * rates[c]
                    if yes > 0.1 * NEGLIGIBLE * no:
                        open_cells[used], shares[used, 0], shares[used, 1] = (
                            k,
                            yes / (yes + no),
                            no / (yes + no),
                        )
                        used += 1
                for node in range(low, high, LANES):
                    store(before, node, greater(load(joint, node) * bounds[c * size + s], FLOOR))
                for k in range(used):
                    row, yes, no = fast_rows[first + open_cells[k]] * width, shares[k, 0], shares[k, 1]
                    for node in range(low, high, LANES):
                        product = load(before, k * width + node) * (load(chances, row + node) * yes + no)
                        store(before, (k + 1) * width + node, greater(product, FLOOR))
                sums = spread(0.0)
                for node in range(low, high, LANES):
                    weight = load(before, used * width + node)
                    sums = sums + weight
                    _add(here, node, weight)
                    store(after, node, spread(1.0))
                part = total(sums)
                mass += part
                d_classes[j, c] += part
                if len(uniform):  # each term replaces the draw in proportion to its share of the sum so far
                    if luck * mass < part:
                        luck, drawn_at = luck * mass / part, c * size + s
                        for node in range(low, high, LANES):
                            store(drawn, node, load(before, used * width + node) * (1 / part))
                    else:
                        luck = (luck * mass - part) / (mass - part)
                    continue
                for k in range(used - 1, -1, -1):
                    cell, yes, no, sums = open_cells[k], shares[k, 0], shares[k, 1], spread(0.0)
                    row = fast_rows[first + cell] * width
                    for node in range(low, high, LANES):
                        chance, rest = load(chances, row + node) * yes, load(after, node)
                        weight = load(before, k * width + node) * rest * chance
                        sums = sums + weight
                        _add(engaged, cell * width + node, weight)
                        store(after, node, greater(rest * (chance + no), FLOOR))
                    _add(moments, 2 * cell * LANES, sums * shift)
                    _add(moments, (2 * cell + 1) * LANES, sums * (shift * shift))
            if ready:
                speed_sum += (mass - earlier) * shift
                speed_squares += (mass - earlier) * shift * shift
                for node in range(low, high, LANES):
                    weight, ability = load(here, node), load(nodes, node)
                    residual = speeds[s] - intercept - ability * slope
                    crossed, squared = (
                        crossed + weight * residual * ability,
                        squared + weight * residual * residual,
                    )
                    _add(masses, node, weight)
            s = s + stride if s + stride < size else s % stride

        values[j] = counted[j] * (top + math.log(mass * stride * step / math.sqrt(2 * math.pi * given)))
        if len(uniform):
            c, s, node = drawn_at // size, drawn_at % size, low
            while node < high - 1 and luck > drawn[node]:
                luck, node = luck - drawn[node], node + 1
            for k in range(len(own)):
                yes = odds[2 * k * size + s] * (1 - rates[c]) * chances[fast_rows[first + k] * width + node]
                d_cells[first + k, 0] = yes / (yes + odds[(2 * k + 1) * size + s] * rates[c])
            continue

        scale, pulled = counted[j] / mass, 0.0
        moved = widened = spread(0.0)
        for node in range(low, high, LANES):
            change, distance = (
                load(masses, node) * scale - load(slow, node) * counted[j],
                load(nodes, node) - mean,
            )
            moved, widened = moved + change * distance, widened + change * distance * distance
            for k in range(len(answers)):
                _add(counts, answers[k] * width + node, change)
            if len(found):
                store(found, j * (width + 2) + node, load(masses, node) * (1 / mass))
        for k in range(len(own)):
            sums = spread(0.0)
            for node in range(low, high, LANES):
                weight = load(engaged, k * width + node) * scale
                sums = sums + weight
                _add(counts, fast_rows[first + k] * width + node, weight)
            share, gap = total(sums), own[k, 1] - centre
            one, two = (
                total(load(moments, 2 * k * LANES)) * scale,
                total(load(moments, (2 * k + 1) * LANES)) * scale,
            )
            d_cells[first + k, 0], d_cells[first + k, 1] = share, own[k, 2] * (one - gap * share)
            d_cells[first + k, 2] = gap * one - (two + gap * gap * share) / 2
            pulled -= d_cells[first + k, 1]
        d_prior[j, 0], d_prior[j, 1] = total(moved) / variance, total(widened) / (2 * variance**2)
        d_prior[j, 2], d_prior[j, 3] = pulled, total(crossed) * scale / given
        d_prior[j, 4] = (total(squared) * scale / given - counted[j]) / (2 * given)
        for c in range(len(rates)):
            d_classes[j, c] *= scale
        if len(found):
            found[j, width] = centre + speed_sum / mass
            found[j, width + 1] = speed_squares / mass - (speed_sum / mass) ** 2
    for at in range(0, table.size, LANES):
        store(d_table, at, load(counts, at) / load(table, at))
