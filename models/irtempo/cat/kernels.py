"""The compiled inner loops. Each treats persons one by one, so that no result depends on the batch."""

from enum import IntEnum

import numba
import numpy as np
from numpy.typing import NDArray

_BARRED = np.int32(-(2**31))
_INFINITY = 0x7F800000

_compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})


class Stream(IntEnum):
    """The uses of a person's random numbers. Stored sessions rely on these values."""

    TIE = 1
    RANK = 2
    EXPOSURE = 3
    RESPONSE = 4
    TIME = 5
    PLAN = 6
    OPENING = 7
    ELIGIBILITY = 8
    PRETEST_ITEM = 9
    PRETEST_PLACE = 10


@_compiled
def _mix(state: np.uint64, word: int) -> np.uint64:
    """Output number `word` of SplitMix64 (Steele, Lea and Flood, 2014)."""
    z = state + np.uint64(word + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@_compiled
def _uniform(seed: int, stream: int, counter: int) -> float:
    return (float(_mix(_mix(np.uint64(seed), stream), counter) >> np.uint64(12)) + 0.5) / 2**52


@_compiled
def uniforms(seeds: NDArray[np.int64], stream: int, counters: NDArray[np.int64]) -> NDArray:
    """Numbers in (0, 1) that depend on nothing but seed, stream and counter, so there is no state to keep."""
    numbers = np.empty(len(seeds))
    for k in range(len(seeds)):
        numbers[k] = _uniform(seeds[k], stream, counters[k])
    return numbers


@_compiled
def uniform_table(seeds: NDArray[np.int64], stream: int, first: int, count: int) -> NDArray:
    """As `uniforms`, with a row for each seed and a column for each of `count` counters from `first` on."""
    numbers = np.empty((len(seeds), count))
    for person in range(len(seeds)):
        for k in range(count):
            numbers[person, k] = _uniform(seeds[person], stream, first + k)
    return numbers


@_compiled
def systematic_lottery(seeds: NDArray[np.int64], chances: NDArray, runs: NDArray[np.int64]) -> NDArray:
    """Draw each unit with its chance, so that any stretch of runs gets its expected number to within one.

    This is systematic sampling (Madow, 1949). Each run, from ``runs[k]`` to ``runs[k + 1]``, is shuffled.
    """
    drawn, order = np.empty((len(seeds), len(chances)), np.bool_), np.empty(len(chances), np.int64)
    for person in range(len(seeds)):
        seed = seeds[person]
        for run in range(len(runs) - 1):
            for k in range(runs[run], runs[run + 1]):
                other = runs[run] + int(_uniform(seed, Stream.ELIGIBILITY.value, k) * (k - runs[run] + 1))
                order[k] = order[other]
                order[other] = k
        credit = _uniform(seed, Stream.ELIGIBILITY.value, len(chances))
        for unit in order:
            credit += chances[unit]
            drawn[person, unit] = credit >= 1
            credit -= drawn[person, unit]
    return drawn


@_compiled
def lottery(seeds: NDArray[np.int64], probabilities: NDArray) -> NDArray[np.bool_]:
    """Admit each item to each person's test with its probability."""
    admitted = np.ones((len(seeds), len(probabilities)), np.bool_)
    for item in np.flatnonzero(probabilities < 1):
        for person in range(len(seeds)):
            admitted[person, item] = (
                _uniform(seeds[person], Stream.EXPOSURE.value, item) < probabilities[item]
            )
    return admitted


@_compiled
def interpolate(table: NDArray[np.float32], place: NDArray) -> NDArray[np.float32]:
    """Rows of a table at fractional row numbers, by cubic interpolation; constant beyond the ends."""
    rows = np.empty((len(place), table.shape[1]), np.float32)
    for person in range(len(place)):
        x = min(max(place[person], 0.0), len(table) - 1.0)
        k = min(max(int(x), 1), len(table) - 3)
        t = x - k
        wa, wb = np.float32(-t * (t - 1) * (t - 2) / 6), np.float32((t + 1) * (t - 1) * (t - 2) / 2)
        wc, wd = np.float32(-(t + 1) * t * (t - 2) / 2), np.float32((t + 1) * t * (t - 1) / 6)
        a, b, c, d, row = table[k - 1], table[k], table[k + 1], table[k + 2], rows[person]
        for item in range(len(row)):
            row[item] = wa * a[item] + wb * b[item] + wc * c[item] + wd * d[item]
    return rows


@_compiled
def pick(
    index: NDArray[np.int32], eligible: NDArray[np.bool_], seeds: NDArray[np.int64], position: int, top: int
) -> NDArray[np.int64]:
    """For each person, one of the `top` eligible items with the largest index, at random; likewise for ties.

    `index` is the bit pattern of float32 values. Ordered as integers, they compare many at a time, and NaN
    can be put below all numbers.
    """
    items = index.shape[1]
    chosen, keys = np.empty(len(index), np.int64), np.empty(items, np.int32)
    for person in range(len(index)):
        bits, allowed, seed = index[person], eligible[person], seeds[person]
        for item in range(items):
            size = np.int32(bits[item] & 0x7FFFFFFF)
            key = np.int32(-size) if (bits[item] < 0) | (size > _INFINITY) else size
            keys[item] = key if allowed[item] else _BARRED
        passed_over = 0
        if top > 1:
            passed_over = int(_uniform(seed, Stream.RANK.value, position) * min(top, allowed.sum()))
        for turn in range(passed_over + 1):
            chosen[person] = _largest(keys, _uniform(seed, Stream.TIE.value, position + (turn << 32)))
            keys[chosen[person]] = _BARRED
    return chosen


@_compiled
def _largest(keys: NDArray[np.int32], uniform: float) -> int:
    best, ties, place = _BARRED, np.int32(0), np.int32(0)
    for item in range(len(keys)):
        best = max(best, keys[item])
    for item in range(len(keys)):
        tied = keys[item] == best
        ties = np.int32(ties + tied)
        place = np.int32(place + (np.int32(item) if tied else np.int32(0)))
    if ties == 1:
        return int(place)
    wanted, item = int(uniform * ties), -1
    while wanted >= 0:
        item += 1
        wanted -= keys[item] == best
    return item


@_compiled
def squared_coincidences(starts: NDArray[np.int64], item: NDArray[np.int32], items: int) -> int:
    """The sum over pairs of items (i, k) of the squared number of tests that hold both.

    Test j consists of ``item[starts[j]:starts[j + 1]]``. Memory grows with the cells, not with the pairs.
    """
    ends = np.cumsum(np.bincount(item, minlength=items))
    cursor, tests = ends.copy(), np.empty(len(item), np.int32)
    for test in range(len(starts) - 1):
        for member in item[starts[test] : starts[test + 1]]:
            cursor[member] -= 1
            tests[cursor[member]] = test
    total, together = 0, np.zeros(items, np.int64)
    for one in range(items):
        for test in tests[cursor[one] : ends[one]]:
            for other in item[starts[test] : starts[test + 1]]:
                total += 2 * together[other] + 1
                together[other] += 1
        together[:] = 0
    return total
