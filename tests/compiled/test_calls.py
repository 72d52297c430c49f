"""Joined calls must do what the same calls do one by one."""

from functools import partial

import numba
import numpy as np
import pytest

from irtempo._compiled.calls import joined


@numba.njit(nogil=True)
def mix(table, rows, times, out):
    for k, row in enumerate(rows):
        out[k] += times * table[row].sum()


@numba.njit(nogil=True)
def scale(values, factor):
    values *= factor


@numba.njit(nogil=True)
def hoard(size, out):
    out[0] = np.ones(size).sum()


def test_calls_of_every_kind_keep_their_order_and_their_arguments():
    table = np.random.default_rng(1).normal(size=(6, 5, 4)).astype(np.float32)[::2, ::-1].T
    rows, out = np.array([3, 0, 3], np.int32), np.zeros(6)[::2]
    call = joined(
        [
            partial(mix, table, rows, -2, out),
            partial(mix, table, rows[::-1], 3, out),
            partial(scale, out, 0.5),
            partial(np.negative, out, out),
            partial(mix, table, rows, 1, out),
        ]
    )
    table += 1  # the arrays are read at the call
    call()
    sums = table.sum(axis=(1, 2))
    np.testing.assert_allclose(out, 2 * sums[rows] - 1.5 * sums[rows[::-1]], rtol=1e-5)


def test_a_kernel_without_memory_raises_and_stops_the_rest():
    out = np.zeros(1)
    with pytest.raises(MemoryError):
        joined([partial(hoard, 2**55, out), partial(hoard, 3, out)])()
    assert out[0] == 0
