"""Compiled sums over the items that each person has a time for.

`starts`, `first` and `log_times` are what `patterns.time_blocks` makes of the cells.
"""

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.lanes import LANES, is_equal, kernel, load, select, spread, store, total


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
    """Fill in each person's sums over their items of `precision` and of `evidence - slope * log_time`.

    The three arrays by item must leave room for a block to overrun them.
    """
    for j in range(len(precision_sum)):
        blocks = range(np.uintp(starts[j]), np.uintp(starts[j + 1]))
        if log_times.shape[1] == 1:
            one = other = 0.0
            for k in blocks:
                i = np.uintp(first[k])
                one, other = one + precision[i], other + (evidence[i] - slope[i] * log_times[k, 0])
        else:
            ones = others = spread(0.0)
            for k in blocks:
                at, logs = first[k], load(log_times, np.intp(k) * LANES)
                timed = is_equal(logs, logs)
                ones = ones + select(timed, load(precision, at), 0.0)
                others = others + select(timed, load(evidence, at) - load(slope, at) * logs, 0.0)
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
    for j in range(len(d_precision_sum)):
        precision, evidence = d_precision_sum[j], d_evidence_sum[j]
        blocks = range(np.uintp(starts[j]), np.uintp(starts[j + 1]))
        if log_times.shape[1] == 1:
            for k in blocks:
                i = np.uintp(first[k])
                d_precision[i] += precision
                d_evidence[i] += evidence
                d_slope[i] -= evidence * log_times[k, 0]
        else:
            for k in blocks:
                at, logs = first[k], load(log_times, np.intp(k) * LANES)
                timed = is_equal(logs, logs)
                store(d_precision, at, load(d_precision, at) + select(timed, precision, 0.0))
                store(d_evidence, at, load(d_evidence, at) + select(timed, evidence, 0.0))
                store(d_slope, at, load(d_slope, at) - select(timed, logs * evidence, 0.0))
