"""Compiled sums over the items that each person has a time for.

`starts`, `first` and `log_times` are what `patterns.time_blocks` makes of the cells. The sums are taken in
the precision of `log_times`.
"""

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.lanes import (
    PADDING,
    WIDE,
    aligned,
    helper,
    is_equal,
    kernel,
    load_wide,
    select,
    spread_wide,
    store,
    total,
)


@helper
def _by_item(items: int, like: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Three arrays of zeros that hold whole blocks."""
    size = -(-items // WIDE) * WIDE
    space = aligned(np.zeros(3 * size + PADDING, like.dtype))
    return space[:size], space[size : 2 * size], space[2 * size :]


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
    precisions, evidences, slopes = _by_item(len(slope), log_times)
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
            ones = others = spread_wide(log_times, 0.0)
            for k in blocks:
                at, logs = first[k], load_wide(log_times, np.intp(k) * WIDE)
                timed = is_equal(logs, logs)
                ones = ones + select(timed, load_wide(precisions, at), 0.0)
                others = others + select(timed, load_wide(evidences, at) - load_wide(slopes, at) * logs, 0.0)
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
    for i in range(len(d_slope)):
        d_precision[i] += precisions[i]
        d_evidence[i] += evidences[i]
        d_slope[i] += slopes[i]
