"""Numbers side by side in registers, and elementary functions on them without branches or library calls.

Our loops are too short for numba's own vectoriser, whose set-up would cost more than the loop itself.
Sums are never reordered, so that a function rounds alike whether it was just compiled or was loaded.

Lanes are eight doubles. *Wide* lanes are sixteen numbers in the precision of the array that they came from,
so that one loop serves both precisions; of the elementary functions they have only `finite_exp`.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic, models, overload, register_model
from numpy.polynomial import chebyshev
from numpy.typing import NDArray
from scipy import special

from irtempo._compiled.cache import cached_njit

kernel = cached_njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
helper = numba.njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)

LANES, WIDE = 8, 16
PADDING = 2 * WIDE
_INDEX = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"irtempo.lanes({count} {dtype})")


def _vector(dtype: Any, count: int) -> Any:
    return ir.VectorType(ir.DoubleType() if dtype == types.float64 else ir.FloatType(), count)


def _is_double(vector: Any) -> bool:
    return bool(vector.element == ir.DoubleType())


_lanes = _Lanes(types.float64, LANES)
register_model(_Lanes)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _vector(kind.dtype, kind.count))
)


def _converted(builder: Any, value: Any, vector: Any) -> Any:
    """A number or lanes, as lanes of some precision."""
    if not isinstance(value.type, ir.VectorType):
        size = vector.count
        first = builder.insert_element(ir.VectorType(value.type, size)(None), value, _INDEX(0))
        value = builder.shuffle_vector(first, first, ir.VectorType(_INDEX, size)(None))
    if value.type == vector:
        return value
    return (builder.fpext if _is_double(vector) else builder.fptrunc)(value, vector)


def _address(call: Any, vector: Any) -> Any:
    context, builder, signature, arguments = call
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), vector.as_pointer())


def _loading(array: Any, kind: _Lanes) -> Any:
    def generate(*call: Any) -> Any:
        stored = _vector(array.dtype, kind.count)
        values = call[1].load(_address(call, stored), typ=stored, align=4)
        return _converted(call[1], values, _vector(kind.dtype, kind.count))

    return kind(array, types.intp), generate


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """Eight entries of a contiguous array, from a flat offset."""
    return _loading(array, _lanes)


@intrinsic
def load_wide(_: Any, array: Any, offset: Any) -> Any:
    """Sixteen entries, in the array's precision."""
    return _loading(array, _Lanes(array.dtype, WIDE))


@intrinsic
def store(_: Any, array: Any, offset: Any, values: Any) -> Any:
    """The inverse of `load` and of `load_wide`."""

    def generate(*call: Any) -> None:
        stored = _vector(array.dtype, values.count)
        call[1].store(_converted(call[1], call[3][2], stored), _address(call, stored), align=4)

    return types.none(array, types.intp, values), generate


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One number in every lane."""
    return _lanes(types.float64), lambda *call: _converted(call[1], call[3][0], _vector(types.float64, LANES))


@intrinsic
def spread_wide(_: Any, array: Any, value: Any) -> Any:
    """One number in wide lanes like those of an array."""
    kind, vector = _Lanes(array.dtype, WIDE), _vector(array.dtype, WIDE)
    return kind(array, types.float64), lambda *call: _converted(call[1], call[3][1], vector)


def _on_lanes(instruction: Callable[..., Any], *operands: Any) -> Any:
    """The signature and code of an instruction whose operands are numbers, or lanes of one kind."""
    (kind,) = {each for each in operands if isinstance(each, _Lanes)} or {_lanes}

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _vector(kind.dtype, kind.count)
        return instruction(builder, *(_converted(builder, argument, vector) for argument in arguments))

    return kind(*operands), generate


@intrinsic
def select(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes where `condition` is not 0, and `other` in the rest."""

    def instruction(builder: Any, condition: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_unordered("!=", condition, condition.type(None)), *choices)

    return _on_lanes(instruction, condition, chosen, other)


def _binary(instruction: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, left, right: _on_lanes(instruction, left, right))


def _overload(function: Any, operation: Any) -> None:
    @overload(function, strict=False)
    def on_lanes(a: Any, b: Any) -> Any:
        return (lambda a, b: operation(a, b)) if _Lanes in (type(a), type(b)) else None


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=["contract"])


def _multiply(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b, flags=["contract"])


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _comparison(relation: str) -> Any:
    return _binary(lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(relation, a, b), a.type))


def _on_bits(change: Callable[..., Any]) -> Any:
    def instruction(builder: Any, a: Any, b: Any) -> Any:
        size, fraction = (64, 52) if _is_double(a.type) else (32, 23)
        bits = ir.VectorType(ir.IntType(size), a.type.count)
        shift = bits([fraction] * bits.count)
        return builder.bitcast(change(builder, *(builder.bitcast(x, bits) for x in (a, b)), shift), a.type)

    return _binary(instruction)


greater, is_less, is_equal = _binary(_greater), _comparison("<"), _comparison("==")
_overload(operator.add, _binary(_add))
_overload(operator.sub, _binary(lambda builder, a, b: builder.fsub(a, b, flags=["contract"])))
_overload(operator.mul, _binary(_multiply))
_overload(operator.truediv, _binary(lambda builder, a, b: builder.fdiv(a, b)))


def _reduction(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def reduce(_: Any, values: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            (vector,) = arguments
            while (half := vector.type.count // 2) > 0:
                halves = (ir.VectorType(_INDEX, half)([*range(first, first + half)]) for first in (0, half))
                vector = combine(builder, *(builder.shuffle_vector(vector, vector, each) for each in halves))
            return context.cast(
                builder, builder.extract_element(vector, _INDEX(0)), values.dtype, types.float64
            )

        return types.float64(values), generate

    return reduce


total = _reduction(lambda builder, a, b: builder.fadd(a, b))
largest = _reduction(_greater)


_as_exponent = _on_bits(lambda builder, a, _, shift: builder.shl(a, shift))
_exponent_into = _on_bits(lambda builder, a, b, shift: builder.or_(builder.lshr(a, shift), b))

_BIASED = 2.0**52 + 1023
"""Adding this rounds a number to a whole one, and leaves it in the low bits as a double's exponent has it."""


def _polynomial(double: Sequence[float], single: Sequence[float] = ()) -> Any:
    """The function with these coefficients, lowest first, in either precision.

    Estrin's rule adds the terms in pairs, and those in pairs, so that few steps wait for each other.
    """

    def instruction(builder: Any, x: Any) -> Any:
        terms = [x.type([float(each)] * x.type.count) for each in (double if _is_double(x.type) else single)]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            sums = [_add(builder, low, _multiply(builder, high, x)) for low, high in pairs]
            terms, x = sums + terms[2 * len(sums) :], _multiply(builder, x, x)
        return terms[0]

    return intrinsic(lambda _, x: _on_lanes(instruction, x))


def _tail_coefficients() -> Sequence[float]:
    """Those of Phi(-x) exp(x^2 / 2) / t as a polynomial in 2t - 1, where t = 4 / (4 + x)."""

    def scaled_tail(u: Any) -> Any:
        t = (u + 1) / 2
        return special.erfcx((4 / t - 4) / math.sqrt(2)) / (2 * t)

    return chebyshev.cheb2poly(chebyshev.chebinterpolate(scaled_tail, 18)).tolist()


_exp_series = _polynomial(*([1 / math.factorial(power) for power in range(terms)] for terms in (13, 7)))
_atanh_series = _polynomial([2 / power for power in range(1, 20, 2)])
_tail_series = _polynomial(_tail_coefficients())

_EXP = {
    types.float64: (_BIASED, 0.6931471803691238, 1.9082149292705877e-10),
    types.float32: (2.0**23 + 127, 0.693359375, math.log(2) - 0.693359375),
}
"""By precision: the bias, and ln 2 in two parts of which the first has few digits."""


def finite_exp(x: Any) -> Any:
    """exp(x) for x in [-708, 709], or [-87, 88] in single precision: a power of two times a Taylor series."""


@overload(finite_exp, jit_options={"forceinline": True})
def _finite_exp(x: Any) -> Any:
    bias, high, low = _EXP[x.dtype]

    def exp(x: Any) -> Any:
        biased = x * (1 / math.log(2)) + bias
        power = biased - bias
        return _as_exponent(biased, biased) * _exp_series(x - power * high - power * low)

    return exp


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
    return s * _atanh_series(s * s) + power * math.log(2)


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
    lesser, positive = bell * t * _tail_series(2.0 * t - 1.0), is_less(0.0, x)
    return (
        select(positive, 1.0 - lesser, lesser),
        select(positive, lesser, 1.0 - lesser),
        bell * (1 / math.sqrt(2 * math.pi)),
    )


@helper
def aligned(padded: NDArray) -> NDArray:
    """All but `PADDING` entries of an array, which start on a cache line and have room to overrun."""
    start = -(padded.ctypes.data // padded.itemsize) % WIDE
    return padded[start : start + len(padded) - PADDING]


@helper
def aligned_zeros(size: int) -> NDArray:
    """Doubles that are `aligned`."""
    return aligned(np.zeros(size + PADDING))
