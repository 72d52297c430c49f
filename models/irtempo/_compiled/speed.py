"""Compiled sums over the items that each person has a time for.

`starts`, `first` and `log_times` are what `patterns.time_blocks` makes of the cells. The log times may be in
single precision, and the gradient is then summed in it too. The sums themselves never are: an item's rounding
error would be shared by all persons, and would grow with their number.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.lanes import (
    LANES,
    PADDING,
    WIDE,
    aligned,
    helper,
    is_equal,
    kernel,
    load,
    load_wide,
    select,
    spread,
    store,
    total,
)

CARRY = 512
"""Sums in single precision are carried over after so many persons, before they outgrow their terms."""


@helper
def _by_item(items: int, like: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Three arrays of zeros that hold whole blocks."""
    size = -(-items // WIDE) * WIDE
    space = aligned(np.zeros(3 * size + PADDING, like.dtype))
    return space[:size], space[size : 2 * size], space[2 * size :]


@helper
def _terms(precision: NDArray, evidence: NDArray, slope: NDArray, at: int, logs: Any) -> tuple[Any, Any]:
    timed, term = is_equal(logs, logs), load(evidence, at) - load(slope, at) * logs
    return select(timed, load(precision, at), 0.0), select(timed, term, 0.0)


@kernel
def time_sums(
    starts: NDArray,
    first: NDArray,
    log_times: NDArray,
    precision: NDArray,
    evidence: NDArray,
    slope: NDArray,
    precision_sum: NDArray,
    evidence_sum: NDArray,
) -> None:
    """Fill in each person's sums over their items of `precision` and of `evidence - slope * log_time`."""
    precisions, evidences, slopes = _by_item(len(slope), slope)
    for i in range(len(slope)):
        precisions[i], evidences[i], slopes[i] = precision[i], evidence[i], slope[i]
    for j in range(len(precision_sum)):
        blocks = range(np.uintp(starts[j]), np.uintp(starts[j + 1]))
        if log_times.shape[1] == 1:
            one = other = 0.0
            for k in blocks:
                item = np.uintp(first[k])
                one, other = one + precision[item], other + (evidence[item] - slope[item] * log_times[k, 0])
        else:
            ones = others = spread(0.0)
            for k in blocks:
                at, cell = first[k], np.intp(k) * WIDE
                low = _terms(precisions, evidences, slopes, at, load(log_times, cell))
                high = _terms(precisions, evidences, slopes, at + LANES, load(log_times, cell + LANES))
                ones, others = ones + (low[0] + high[0]), others + (low[1] + high[1])
            one, other = total(ones), total(others)
        precision_sum[j], evidence_sum[j] = one, other


@kernel
def time_sums_pullback(
    starts: NDArray,
    first: NDArray,
    log_times: NDArray,
    d_precision_sum: NDArray,
    d_evidence_sum: NDArray,
    d_precision: NDArray,
    d_evidence: NDArray,
    d_slope: NDArray,
) -> None:
    """Add the transpose of `time_sums`, which is linear, to the last three arguments."""
    precisions, evidences, slopes = _by_item(len(d_slope), log_times)
    for j in range(len(d_precision_sum)):
        precision, evidence = d_precision_sum[j], d_evidence_sum[j]
        blocks = range(np.uintp(starts[j]), np.uintp(starts[j + 1]))
        if log_times.shape[1] == 1:
            for k in blocks:
                item = np.uintp(first[k])
                d_precision[item] += precision
                d_evidence[item] += evidence
                d_slope[item] -= evidence * log_times[k, 0]
        else:
            for k in blocks:
                at, logs = first[k], load_wide(log_times, np.intp(k) * WIDE)
                timed = is_equal(logs, logs)
                store(precisions, at, load_wide(precisions, at) + select(timed, precision, 0.0))
                store(evidences, at, load_wide(evidences, at) + select(timed, evidence, 0.0))
                store(slopes, at, load_wide(slopes, at) - select(timed, logs * evidence, 0.0))
        if (len(d_precision_sum) - 1 - j) % CARRY == 0:
            for i in range(len(d_slope)):
                d_precision[i] += precisions[i]
                d_evidence[i] += evidences[i]
                d_slope[i] += slopes[i]
                precisions[i] = evidences[i] = slopes[i] = 0
