"""Compiled sums over the items that each person has a time for.

`runs` has a row (person, first item, length) for each stretch of consecutive items, so that complete and
multistage designs are summed on whole registers. In an adaptive test nearly every stretch is one item, which
has a shorter way.
"""

import numba
import numpy as np
from numpy.typing import NDArray

kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"})


@kernel
def time_sums(
    precision: NDArray, evidence: NDArray, slope: NDArray, runs: NDArray, log_time: NDArray, persons: NDArray
) -> tuple[NDArray, NDArray]:
    """For each person, the sums over their items of `precision` and of `evidence - slope * log_time`."""
    precision_sum, evidence_sum = np.zeros(len(persons)), np.zeros(len(persons))
    before = np.zeros((len(slope) + 1, 2))
    before[1:, 0], before[1:, 1] = np.cumsum(precision), np.cumsum(evidence)
    k = cell = np.uintp(0)
    while k < len(runs):
        j, own_precision, own_evidence = runs[k, 0], 0.0, 0.0
        while k < len(runs) and runs[k, 0] == j:
            first, length = np.uintp(runs[k, 1]), np.uintp(runs[k, 2])
            if length == 1:
                own_precision += precision[first]
                own_evidence += evidence[first] - slope[first] * log_time[cell]
            else:
                weighted = 0.0
                for step in range(length):
                    weighted += slope[first + step] * log_time[cell + step]
                own_precision += before[first + length, 0] - before[first, 0]
                own_evidence += before[first + length, 1] - before[first, 1] - weighted
            k, cell = k + np.uintp(1), cell + length
        precision_sum[j], evidence_sum[j] = own_precision, own_evidence
    return precision_sum, evidence_sum


@kernel
def time_sums_pullback(
    d_precision: NDArray, d_evidence: NDArray, slope: NDArray, runs: NDArray, log_time: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """The transpose of `time_sums`, which is linear."""
    changes, singles = np.zeros((len(slope) + 1, 2)), np.zeros((len(slope), 2))
    d_slope, cell = np.zeros(len(slope)), np.uintp(0)
    for k in range(len(runs)):
        j, first, length = np.uintp(runs[k, 0]), np.uintp(runs[k, 1]), np.uintp(runs[k, 2])
        precision, evidence = d_precision[j], d_evidence[j]
        if length == 1:
            singles[first, 0] += precision
            singles[first, 1] += evidence
            d_slope[first] -= evidence * log_time[cell]
        else:
            changes[first, 0] += precision
            changes[first, 1] += evidence
            changes[first + length, 0] -= precision
            changes[first + length, 1] -= evidence
            for step in range(length):
                d_slope[first + step] -= evidence * log_time[cell + step]
        cell += length
    return np.cumsum(changes[:-1, 0]) + singles[:, 0], np.cumsum(changes[:-1, 1]) + singles[:, 1], d_slope
