"""Compiled sums over the items that each person has a time for.

`runs` has a row (person, first item, length) for each stretch of consecutive items, so that complete and
multistage designs are summed on whole registers. In an adaptive test nearly every stretch is one item, which
has a shorter way.
"""

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.lanes import LANES, kernel, load, spread, store, total


@kernel
def time_sums(
    runs: NDArray,
    log_time: NDArray,
    precision: NDArray,
    evidence: NDArray,
    slope: NDArray,
    precision_sum: NDArray,
    evidence_sum: NDArray,
) -> None:
    """Fill in each person's sums over their items of `precision` and of `evidence - slope * log_time`."""
    before = np.zeros((len(slope) + 1, 2))
    for i in range(len(slope)):
        before[i + 1, 0], before[i + 1, 1] = before[i, 0] + precision[i], before[i, 1] + evidence[i]
    k = cell = np.uintp(0)
    for j in range(len(precision_sum)):
        own_precision = own_evidence = 0.0
        while k < len(runs) and runs[k, 0] == j:
            first, length = np.uintp(runs[k, 1]), np.uintp(runs[k, 2])
            if length == 1:
                own_precision += precision[first]
                own_evidence += evidence[first] - slope[first] * log_time[cell]
            else:
                whole, products = length - length % np.uintp(LANES), spread(0.0)
                for step in range(0, np.intp(whole), LANES):
                    products = products + load(slope, np.intp(first) + step) * load(
                        log_time, np.intp(cell) + step
                    )
                weighted = total(products)
                for rest in range(whole, length):
                    weighted += slope[first + rest] * log_time[cell + rest]
                own_precision += before[first + length, 0] - before[first, 0]
                own_evidence += before[first + length, 1] - before[first, 1] - weighted
            k, cell = k + np.uintp(1), cell + length
        precision_sum[j], evidence_sum[j] = own_precision, own_evidence


@kernel
def time_sums_pullback(
    runs: NDArray,
    log_time: NDArray,
    d_precision_sum: NDArray,
    d_evidence_sum: NDArray,
    d_precision: NDArray,
    d_evidence: NDArray,
    d_slope: NDArray,
) -> None:
    """Add the transpose of `time_sums`, which is linear, to the last three arguments."""
    changes, cell = np.zeros((len(d_slope) + 1, 2)), np.uintp(0)
    for k in range(len(runs)):
        j, first, length = np.uintp(runs[k, 0]), np.uintp(runs[k, 1]), np.uintp(runs[k, 2])
        precision, evidence = d_precision_sum[j], d_evidence_sum[j]
        if length == 1:
            d_precision[first] += precision
            d_evidence[first] += evidence
            d_slope[first] -= evidence * log_time[cell]
        else:
            changes[first, 0] += precision
            changes[first, 1] += evidence
            changes[first + length, 0] -= precision
            changes[first + length, 1] -= evidence
            whole = length - length % np.uintp(LANES)
            for step in range(0, np.intp(whole), LANES):
                at = np.intp(first) + step
                store(d_slope, at, load(d_slope, at) - evidence * load(log_time, np.intp(cell) + step))
            for rest in range(whole, length):
                d_slope[first + rest] -= evidence * log_time[cell + rest]
        cell += length
    precision = evidence = 0.0
    for i in range(len(d_slope)):
        precision, evidence = precision + changes[i, 0], evidence + changes[i, 1]
        d_precision[i] += precision
        d_evidence[i] += evidence
