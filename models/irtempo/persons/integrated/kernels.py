"""The compiled inner loops of the integral over ability.

They share one file with what they call, because numba's cache notices edits only in the file of the cached
function. `irtempo._compiled.tensors` makes PyTensor operations of them.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model
from numpy.polynomial import chebyshev
from numpy.typing import NDArray
from scipy import special

kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
inlined = numba.njit(inline="always", error_model="numpy", fastmath={"contract"})

# Eight doubles in registers. A row of the table is too short for numba's own vectoriser, whose set-up for
# each loop would cost more than the loop.

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("irtempo.lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """Eight entries of a contiguous array, from a flat offset."""
    return _lanes(array, types.intp), lambda *call: call[1].load(_address(*call), typ=_VECTOR, align=8)


@intrinsic
def store(_: Any, array: Any, offset: Any, values: Any) -> Any:
    """The inverse of `load`."""

    def generate(*call: Any) -> None:
        call[1].store(call[3][2], _address(*call), align=8)

    return types.none(array, types.intp, _lanes), generate


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _binary(instruction: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return instruction(builder, *(_spread(builder, argument) for argument in arguments))

        return _lanes(left, right), generate

    return operation


def _overload(function: Any, operation: Any) -> None:
    overload(function)(lambda a, b: (lambda a, b: operation(a, b)) if _lanes in (a, b) else None)


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


greater = _binary(_greater)
_overload(operator.add, _binary(lambda builder, a, b: builder.fadd(a, b, flags=["contract"])))
_overload(operator.sub, _binary(lambda builder, a, b: builder.fsub(a, b, flags=["contract"])))
_overload(operator.mul, _binary(lambda builder, a, b: builder.fmul(a, b, flags=["contract"])))
_overload(operator.truediv, _binary(lambda builder, a, b: builder.fdiv(a, b)))


def _reduction(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def reduce(_: Any, values: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            (vector,) = arguments
            for distance in (4, 2, 1):
                partner = ir.VectorType(ir.IntType(32), LANES)([lane ^ distance for lane in range(LANES)])
                vector = combine(builder, vector, builder.shuffle_vector(vector, vector, partner))
            return builder.extract_element(vector, cgutils.int32_t(0))

        return types.float64(_lanes), generate

    return reduce


total = _reduction(lambda builder, a, b: builder.fadd(a, b))
largest = _reduction(_greater)

# Elementary functions without branches or library calls, so that they run on whole registers.


@inlined
def exp_of_negative(x: Any) -> Any:
    """exp(x) for x in [-700, 0], to 1e-12 down to -50: a Taylor series at x / 1024, squared ten times."""
    y = x * (1 / 1024)
    y = 1.0 + y * (
        1.0 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720 + y * (1 / 5040))))))
    )
    for _ in range(10):
        y = y * y
    return y


@kernel
def logarithms(values: NDArray) -> NDArray:
    """ln of positive, normal numbers: the exponent from the bits, and the mantissa by the atanh series."""
    bits = np.ascontiguousarray(values).ravel().view(np.int64)
    result = np.empty(bits.size)
    for k in range(bits.size):
        exponent = np.int32((bits[k] - 0x3FE6A09E667F3BCD) >> 32) >> 20  # puts the mantissa in [.707, 1.414)
        mantissa = np.int64(bits[k] - (np.int64(exponent) << 52)).view(np.float64)
        s = (mantissa - 1) / (mantissa + 1)
        series = 0.0
        for power in (17, 15, 13, 11, 9, 7, 5, 3, 1):
            series = series * (s * s) + 2 / power
        result[k] = s * series + np.float64(np.int32(exponent)) * math.log(2)
    return result.reshape(values.shape)


def _tail_series() -> NDArray:
    """Coefficients, highest first, of Phi(-x) exp(x^2 / 2) / t as a polynomial in 2t - 1, t = 4 / (4 + x)."""

    def scaled_tail(u: Any) -> Any:
        t = (u + 1) / 2
        return special.erfcx((4 / t - 4) / math.sqrt(2)) / (2 * t)

    return chebyshev.cheb2poly(chebyshev.chebinterpolate(scaled_tail, 18))[::-1].copy()


_TAIL_SERIES = _tail_series()


@kernel
def normal_tails(values: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Phi(x), Phi(-x) and phi(x)."""
    size = values.size
    x = np.zeros(size + LANES)
    flat = np.ascontiguousarray(values).ravel()
    for k in range(size):
        x[k] = flat[k]
    below, above, density = np.empty(x.size), np.empty(x.size), np.empty(x.size)
    for k in range(0, size, LANES):
        distance = 0.0 - greater(0.0 - greater(load(x, k), 0.0 - load(x, k)), -36.0)
        t = 4.0 / (4.0 + distance)
        u, series = 2.0 * t - 1.0, 0.0 * t
        for power in range(len(_TAIL_SERIES)):
            series = series * u + _TAIL_SERIES[power]
        bell = exp_of_negative(-0.5 * distance * distance)
        store(below, k, bell * t * series)
        store(density, k, bell * (1 / math.sqrt(2 * math.pi)))
    for k in range(size):
        lesser = below[k]
        below[k], above[k] = (1 - lesser, lesser) if x[k] > 0 else (lesser, 1 - lesser)
    shape = values.shape
    return below[:size].reshape(shape), above[:size].reshape(shape), density[:size].reshape(shape)


# Ability on a grid. `table` holds the probabilities of categories x items x nodes, and `merges`, `starts` and
# `rows` are the fields of `Patterns`. A person's prior is Normal(mean, variance).

NEGLIGIBLE = -27.0
"""Nodes whose log density lies this far below the person's peak are left out of the integral."""


@inlined
def _aligned_zeros(size: int) -> NDArray:
    padded = np.zeros(size + LANES)
    start = -(padded.ctypes.data // 8) % LANES
    return padded[start : start + size]


@kernel
def _log_rows(table: NDArray, merges: NDArray) -> NDArray:
    """The log table, flat, followed by the sum of each merged pair of rows."""
    width = table.shape[2]
    logs = _aligned_zeros(table.size + len(merges) * width)
    first = logarithms(table)
    for node in range(0, table.size, LANES):
        store(logs, node, load(first, node))
    for k in range(len(merges)):
        left, right, merged = merges[k, 0] * width, merges[k, 1] * width, table.size + k * width
        for node in range(0, width, LANES):
            store(logs, merged + node, load(logs, left + node) + load(logs, right + node))
    return logs


@inlined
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
    """Fill `out[low:high]` with one person's posterior, scaled to a peak of 1.

    Returns low, high, the sum of that stretch and the log of the scale.
    """
    width, curvature = len(nodes), -0.5 / variance
    peaks = load(nodes, 0) * 0.0 - np.inf
    for node in range(0, width, 2 * LANES):
        left, right = load(nodes, node) - mean, load(nodes, node + LANES) - mean
        left, right = left * left * curvature, right * right * curvature
        for k in range(begin, end):
            at = rows[np.uintp(k)] * width + node
            left, right = left + load(logs, at), right + load(logs, at + LANES)
        store(out, node, left)
        store(out, node + LANES, right)
        peaks = greater(peaks, greater(left, right))
    peak, low, high = largest(peaks), 0, width
    while low < width - LANES and largest(load(out, low)) < peak + NEGLIGIBLE:
        low += LANES
    while high > low + LANES and largest(load(out, high - LANES)) < peak + NEGLIGIBLE:
        high -= LANES
    sums = load(nodes, 0) * 0.0
    for node in range(low, high, LANES):
        weights = exp_of_negative(greater(load(out, node) - peak, -60.0))
        store(out, node, weights)
        sums = sums + weights
    return low, high, total(sums), peak


@kernel
def _log_integrals(masses: NDArray, peaks: NDArray, variance: NDArray, spacing: float) -> NDArray:
    return peaks + 0.5 * logarithms(masses**2 * (spacing**2 / (2 * math.pi)) / variance)


@kernel
def ability_integrals(
    table: NDArray,
    nodes: NDArray,
    mean: NDArray,
    variance: NDArray,
    merges: NDArray,
    starts: NDArray,
    rows: NDArray,
) -> NDArray:
    """Each person's log probability of their responses, with ability integrated out."""
    logs, weights = _log_rows(table, merges), _aligned_zeros(len(nodes))
    masses, peaks = np.empty(len(mean)), np.empty(len(mean))
    for j in range(len(mean)):
        _, _, masses[j], peaks[j] = _posterior(
            logs, nodes, mean[j], variance[j], rows, starts[j], starts[j + 1], weights
        )
    return _log_integrals(masses, peaks, variance, nodes[1] - nodes[0])


@kernel
def ability_integral_gradient(
    table: NDArray,
    nodes: NDArray,
    mean: NDArray,
    variance: NDArray,
    merges: NDArray,
    starts: NDArray,
    rows: NDArray,
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """The sum of `ability_integrals`, and its gradient in the table, the means and the variances."""
    width, persons = len(nodes), len(mean)
    logs, weights = _log_rows(table, merges), _aligned_zeros(width + LANES)
    counts = _aligned_zeros(logs.size)  # the expected number of persons at each node of each row
    masses, peaks, d_mean, d_variance = (
        np.empty(persons),
        np.empty(persons),
        np.empty(persons),
        np.empty(persons),
    )
    for j in range(persons):
        begin, end = starts[j], starts[j + 1]
        low, high, masses[j], peaks[j] = _posterior(
            logs, nodes, mean[j], variance[j], rows, begin, end, weights
        )
        first = second = load(nodes, 0) * 0.0
        for node in range(low, high, LANES):
            share, distance = load(weights, node) * (1 / masses[j]), load(nodes, node) - mean[j]
            first, second = first + share * distance, second + share * distance * distance
            for k in range(begin, end):
                at = rows[np.uintp(k)] * width + node
                store(counts, at, load(counts, at) + share)
        d_mean[j] = total(first) / variance[j]
        d_variance[j] = (total(second) / variance[j] - 1) / (2 * variance[j])
    for k in range(len(merges) - 1, -1, -1):
        for side in range(2):
            for node in range(0, width, LANES):
                at = merges[k, side] * width + node
                store(counts, at, load(counts, at) + load(counts, table.size + k * width + node))
    value = _log_integrals(masses, peaks, variance, nodes[1] - nodes[0]).sum()
    d_table = counts[: table.size] / np.ascontiguousarray(table).ravel()
    return np.array([value]), d_table.reshape(table.shape), d_mean, d_variance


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
) -> None:
    """Add each person's posterior masses to a row of `out`."""
    logs, weights = _log_rows(table, merges), _aligned_zeros(len(nodes))
    for j in range(len(mean)):
        low, high, mass, _ = _posterior(
            logs, nodes, mean[j], variance[j], rows, starts[j], starts[j + 1], weights
        )
        for node in range(low, high, LANES):
            store(
                out,
                j * len(nodes) + node,
                load(out, j * len(nodes) + node) + load(weights, node) * (1 / mass),
            )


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
    logs, weights = _log_rows(table, merges), _aligned_zeros(len(nodes))
    bounds, draws, spacing = np.empty(len(nodes)), np.empty(len(mean)), nodes[1] - nodes[0]
    for j in range(len(mean)):
        low, high, _, _ = _posterior(
            logs, nodes, mean[j], variance[j], rows, starts[j], starts[j + 1], weights
        )
        reach = 0.0
        for q in range(low + 1, high - 1):
            reach += weights[q] + 0.5 * max(weights[q - 1], weights[q + 1])
            bounds[q] = reach
        draws[j] = nodes[
            low + np.argmax(weights[low:high])
        ]  # kept only if the grid cannot resolve the posterior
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
