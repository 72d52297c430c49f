"""Eight doubles in registers, and elementary functions on them without branches or library calls.

Our loops are too short for numba's own vectoriser, whose set-up would cost more than the loop itself.
Sums are never reordered, so that a function rounds alike whether it was just compiled or was loaded.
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

from irtempo._compiled.cache import cached_njit

kernel = cached_njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
helper = numba.njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_BITS = ir.VectorType(ir.IntType(64), LANES)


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


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One number in every lane."""
    return _lanes(types.float64), lambda *call: _spread(call[1], call[3][0])


@intrinsic
def select(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes where `condition` is not 0, and `other` in the rest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        condition, *choices = (_spread(builder, argument) for argument in arguments)
        return builder.select(builder.fcmp_unordered("!=", condition, _VECTOR(None)), *choices)

    return _lanes(condition, chosen, other), generate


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


def _comparison(relation: str) -> Any:
    return _binary(lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(relation, a, b), _VECTOR))


def _on_bits(change: Callable[..., Any]) -> Any:
    def instruction(builder: Any, a: Any, b: Any) -> Any:
        return builder.bitcast(change(builder, builder.bitcast(a, _BITS), builder.bitcast(b, _BITS)), _VECTOR)

    return _binary(instruction)


greater, is_less, is_equal = _binary(_greater), _comparison("<"), _comparison("==")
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


_SHIFT = _BITS([52] * LANES)
_as_exponent = _on_bits(lambda builder, a, _: builder.shl(a, _SHIFT))
_exponent_into = _on_bits(lambda builder, a, b: builder.or_(builder.lshr(a, _SHIFT), b))

_BIASED = 2.0**52 + 1023
"""Adding this rounds a number to a whole one, and leaves it in the low bits as a double's exponent has it."""

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_EXP_SERIES = np.array([1 / math.factorial(power) for power in range(12, -1, -1)])
_ATANH_SERIES = 2 / np.arange(19.0, 0, -2)


def _tail_series() -> NDArray:
    """Coefficients, highest first, of Phi(-x) exp(x^2 / 2) / t as a polynomial in 2t - 1, t = 4 / (4 + x)."""

    def scaled_tail(u: Any) -> Any:
        t = (u + 1) / 2
        return special.erfcx((4 / t - 4) / math.sqrt(2)) / (2 * t)

    return chebyshev.cheb2poly(chebyshev.chebinterpolate(scaled_tail, 18))[::-1].copy()


_TAIL_SERIES = _tail_series()


@helper
def _polynomial(coefficients: NDArray, x: Any) -> Any:
    """Horner's rule, on the even and the odd powers side by side so that neither waits for the other."""
    last, square = len(coefficients) - 1, x * x
    even = odd = spread(0.0)
    for k in range(last % 2, last + 1, 2):
        even = even * square + coefficients[k]
    for k in range(1 - last % 2, last, 2):
        odd = odd * square + coefficients[k]
    return even + odd * x


@helper
def finite_exp(x: Any) -> Any:
    """exp(x) for x in [-708, 709]: a power of two times a Taylor series."""
    biased = x * (1 / math.log(2)) + _BIASED
    power = biased - _BIASED
    return _as_exponent(biased, biased) * _polynomial(_EXP_SERIES, x - power * _LN2_HIGH - power * _LN2_LOW)


@helper
def exp(x: Any) -> Any:
    """exp(x) for any x, without subnormal results."""
    return select(is_less(x, -708.0), 0.0, select(is_less(709.0, x), np.inf, finite_exp(x)))


@helper
def finite_log(x: Any) -> Any:
    """ln(x) for x in [1e-307, 1e307]: the exponent from the bits, and the mantissa by the atanh series."""
    power = _exponent_into(x * math.sqrt(2), 2.0**52) - _BIASED
    mantissa = x * _as_exponent(_BIASED - power, power)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return s * _polynomial(_ATANH_SERIES, s * s) + power * math.log(2)


@helper
def log(x: Any) -> Any:
    """ln(x) for any x. Subnormal numbers count as 0."""
    inside = select(is_less(x, 1e307), finite_log(x), x * np.inf)
    return select(is_less(x, 1e-307), select(is_less(x, 0.0), np.nan, -np.inf), inside)


@helper
def normal_tails(x: Any) -> tuple[Any, Any, Any]:
    """Phi(x), Phi(-x) and phi(x). Beyond 36 they stay as they are there."""
    distance = 0.0 - greater(-36.0, 0.0 - greater(0.0 - x, x))
    t, bell = 4.0 / (4.0 + distance), finite_exp(-0.5 * distance * distance)
    lesser, positive = bell * t * _polynomial(_TAIL_SERIES, 2.0 * t - 1.0), is_less(0.0, x)
    return (
        select(positive, 1.0 - lesser, lesser),
        select(positive, lesser, 1.0 - lesser),
        bell * (1 / math.sqrt(2 * math.pi)),
    )


@helper
def aligned_zeros(size: int) -> NDArray:
    """Zeros that start on a cache line, with room for the last lanes to overrun."""
    padded = np.zeros(size + 2 * LANES)
    start = -(padded.ctypes.data // 8) % LANES
    return padded[start : start + size]
