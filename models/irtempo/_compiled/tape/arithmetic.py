"""Functions of arrays that may be on a tape. Those of constants alone are worked out at once.

A few are instructions, each given here with its derivatives. The rest are written in terms of those.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo._compiled.tape import playing
from irtempo._compiled.tape.recording import Recorded, Tape, Value, is_smooth, shape_of

type Function = Callable[..., Value]


def tape_of(values: Sequence[Value]) -> Tape | None:
    """The tape that any of the values is on."""
    return next((value.tape for value in values if isinstance(value, Recorded)), None)


def _plain(value: Recorded) -> Recorded:
    return value._replace(smooth=False)


def _is(value: Value, number: float, other: Value) -> bool:
    """Whether a value is this number throughout, and leaves the shape of the other as it is."""
    if isinstance(value, Recorded) or not np.all(value == number):
        return False
    return np.broadcast_shapes(np.shape(value), shape_of(other)) == shape_of(other)


def _instruction(operation: int, on_constants: Callable[..., Any], *slopes: Function | None) -> Function:
    """`slopes` give the derivative in each operand, from the result and the operands."""

    def function(*operands: Value) -> Value:
        if (tape := tape_of(operands)) is None:
            return np.asarray(on_constants(*operands), dtype=float)
        flowing = [k for k, slope in enumerate(slopes) if slope and is_smooth(operands[k])]
        out, read = tape.apply(operation, operands, smooth=bool(flowing))
        known = [
            _plain(each) if isinstance(given, Recorded) else given
            for given, each in zip(operands, read, strict=True)
        ]
        for k in flowing:
            tape.flows(out, read[k], slopes[k](_plain(out), *known))  # type: ignore[misc]
        return out

    return function


_add = _instruction(playing.ADD, np.add, lambda *_: 1.0, lambda *_: 1.0)
_subtract = _instruction(playing.SUBTRACT, np.subtract, lambda *_: 1.0, lambda *_: -1.0)
_multiply = _instruction(playing.MULTIPLY, np.multiply, lambda _, a, b: b, lambda _, a, b: a)
_divide = _instruction(
    playing.DIVIDE, np.divide, lambda _, a, b: divide(1.0, b), lambda y, a, b: divide(y, negative(b))
)
less = _instruction(playing.LESS, np.less)
equal = _instruction(playing.EQUAL, np.equal)
_where = _instruction(
    playing.SELECT, np.where, None, lambda _, c, a, b: c, lambda _, c, a, b: subtract(1.0, c)
)
exp = _instruction(playing.EXP, np.exp, lambda y, x: y)
log = _instruction(playing.LOG, np.log, lambda y, x: divide(1.0, x))
sqrt = _instruction(playing.SQRT, np.sqrt, lambda y, x: divide(0.5, y))
log1p = _instruction(playing.LOG1P, np.log1p, lambda y, x: divide(1.0, add(x, 1.0)))
expm1 = _instruction(playing.EXPM1, np.expm1, lambda y, x: add(y, 1.0))


def add(a: Value, b: Value) -> Value:
    """a + b."""
    return a if _is(b, 0, a) else b if _is(a, 0, b) else _add(a, b)


def subtract(a: Value, b: Value) -> Value:
    """a - b."""
    return a if _is(b, 0, a) else _subtract(a, b)


def multiply(a: Value, b: Value) -> Value:
    """a b. A factor that is 0 throughout, such as guessing where there is none, spares the other."""
    if _is(a, 0, b) or _is(b, 0, a):
        return np.zeros(np.broadcast_shapes(shape_of(a), shape_of(b)))
    return a if _is(b, 1, a) else b if _is(a, 1, b) else _multiply(a, b)


def divide(a: Value, b: Value) -> Value:
    """a / b. A divisor that is constant or is broadcast is inverted first, as multiplying is quicker."""
    if isinstance(a, Recorded) and (not isinstance(b, Recorded) or b.at.size < a.at.size):
        return multiply(a, _divide(1.0, b))
    return _divide(a, b)


def negative(x: Value) -> Value:
    """-x."""
    return _multiply(x, -1.0)


def where(condition: Value, a: Value, b: Value) -> Value:
    """`a` where the condition is 1, and `b` where it is 0."""
    if isinstance(condition, Recorded):
        return _where(condition, a, b)
    return rearranged(partial(np.where, condition), a, b)


def rearranged(change: Callable[..., Any], *values: Value) -> Any:
    """Apply a NumPy function that only moves entries about."""
    if (tape := tape_of(values)) is None:
        return change(*values)
    return Recorded(
        tape, np.asarray(change(*(tape.placed(value).at for value in values))), any(map(is_smooth, values))
    )


def absolute(x: Value) -> Value:
    """|x|, with the slope 1 at 0."""
    return multiply(x, where(less(x, 0.0), -1.0, 1.0))


def maximum(a: Value, b: Value) -> Value:
    """The greater."""
    return where(less(a, b), b, a)


def minimum(a: Value, b: Value) -> Value:
    """The lesser."""
    return where(less(b, a), b, a)


def power(x: Value, exponent: Value) -> Value:
    """x to a power. Small whole powers are products, and so allow a negative x."""
    number = (
        np.nan if isinstance(exponent, Recorded) or np.size(exponent) != 1 else np.asarray(exponent).item()
    )
    if number < 0:
        return divide(1.0, power(x, -number))
    if number == 0.5:
        return sqrt(x)
    if number in range(1, 17):
        half = power(x, number // 2) if number > 1 else 1.0
        return multiply(multiply(half, half), x if number % 2 else 1.0)
    return _power(x, exponent)


def sigmoid(x: Value) -> Value:
    """The logistic function."""
    return _with_slope(
        lambda x: divide(1.0, add(exp(negative(x)), 1.0)), lambda y, x: multiply(y, subtract(1.0, y)), x
    )


def softplus(x: Value) -> Value:
    """ln(1 + exp(x))."""
    return _with_slope(
        lambda x: add(maximum(x, 0.0), log1p(exp(negative(absolute(x))))), lambda y, x: exp(subtract(x, y)), x
    )


def _with_slope(function: Function, slope: Function, x: Value) -> Value:
    """A function of several instructions whose derivative takes fewer than theirs would."""
    if not (isinstance(x, Recorded) and x.smooth):
        return function(x)
    x = x.tape.in_runs(x)
    out = cast(Recorded, function(_plain(x)))._replace(smooth=True)
    x.tape.flows(out, x, slope(_plain(out), _plain(x)))
    return out


def normal_tails(x: Recorded) -> tuple[Recorded, Recorded]:
    """Phi(x) and Phi(-x)."""
    tape, x = x.tape, x.tape.contiguous(x)
    below, above, density = (tape.new(x.at.shape, smooth=smooth) for smooth in (x.smooth, x.smooth, False))
    tape.instruct(playing.TAILS, below, x, above, density)
    if x.smooth:
        flat = [each.moved(np.ravel) for each in (x, below, above, density)]
        tape.flows(flat[1], flat[0], flat[3])
        tape.flows(flat[2], flat[1], -1.0)  # played first
    return below, above


def _outside(ufunc: Callable[..., Any], *slopes: Function) -> Function:
    """A function that is too rare to be an instruction, and that NumPy or SciPy computes."""

    def function(*operands: Value) -> Value:
        if (tape := tape_of(operands)) is None:
            return ufunc(*operands)
        shape = np.broadcast_shapes(*map(shape_of, operands))
        whole = [
            tape.contiguous(rearranged(lambda x: np.broadcast_to(x, shape).ravel(), x)) for x in operands
        ]
        out = tape.new([math.prod(shape)], smooth=any(map(is_smooth, whole)))
        tape.call(partial(_quietly, ufunc), *whole, out)
        for operand, slope in zip(whole, slopes, strict=False):
            if operand.smooth:
                tape.flows(out, operand, slope(_plain(out), *map(_plain, whole)))
        return out.moved(lambda at: at.reshape(shape))

    return function


def _quietly(ufunc: Callable[..., Any], *arrays: NDArray) -> None:
    with np.errstate(all="ignore"):
        ufunc(*arrays)


_ROOT_PI = math.sqrt(math.pi)
_power: Function = _outside(
    np.power, lambda y, x, p: multiply(p, _power(x, subtract(p, 1.0))), lambda y, x, p: multiply(y, log(x))
)
_zeta = _outside(special.zeta)
digamma = _outside(special.psi, lambda y, x: _zeta(2.0, x))
gammaln = _outside(special.gammaln, lambda y, x: digamma(x))
erfc = _outside(special.erfc, lambda y, x: multiply(exp(negative(multiply(x, x))), -2 / _ROOT_PI))
erfcx = _outside(special.erfcx, lambda y, x: multiply(subtract(multiply(x, y), 1 / _ROOT_PI), 2.0))
erfcinv = _outside(special.erfcinv, lambda y, x: multiply(exp(multiply(y, y)), -_ROOT_PI / 2))


def summed(x: Recorded, axes: Sequence[int]) -> Recorded:
    """The sum over some axes."""
    if all(x.at.shape[axis] == 1 for axis in axes):
        return x.moved(lambda at: at.squeeze(tuple(axes)))
    return x.tape.sum_of_products(x, 1.0, axes).moved(lambda at: at.squeeze(tuple(axes)))


def folded(combine: Function, x: Recorded, axes: Sequence[int]) -> Recorded:
    """Reduce some axes by another function than the sum, in halves."""
    x = x.moved(lambda at: np.moveaxis(at, axes, range(-len(axes), 0)))
    x = x.moved(lambda at: at.reshape(*at.shape[: at.ndim - len(axes)], -1))
    while half := x.at.shape[-1] // 2:
        first, second, odd = (x._replace(at=part) for part in np.split(x.at, [half, 2 * half], axis=-1))
        x = rearranged(lambda *parts: np.concatenate(parts, axis=-1), combine(first, second), odd)
    return x.moved(lambda at: at[..., 0])


def matmul(a: Value, b: Value) -> Value:
    """The product of matrices, or of stacks of them."""
    left, right = rearranged(lambda x: x[..., None], a), rearranged(lambda x: x[..., None, :, :], b)
    tape, ndim = tape_of([a, b]), max(len(shape_of(left)), len(shape_of(right)))
    assert tape is not None
    return tape.sum_of_products(left, right, [ndim - 2]).moved(lambda at: at[..., 0, :])


def entry(x: Value, *index: Any) -> Value:
    """Index the last axes."""
    return rearranged(lambda array: array[..., *index], x)


def stacked(values: Sequence[Value], axis: int) -> Value:
    """`np.stack`, with broadcasting."""
    return rearranged(lambda *arrays: np.stack(np.broadcast_arrays(*arrays), axis), *values)


def cholesky(matrix: Value) -> Value:
    """The lower Cholesky factors of a stack of small matrices."""
    size = shape_of(matrix)[-1]
    root: list[list[Value]] = [[0.0] * size for _ in range(size)]
    for i in range(size):
        for j in range(i + 1):
            left = reduce(subtract, (multiply(root[i][k], root[j][k]) for k in range(j)), entry(matrix, i, j))
            root[i][j] = sqrt(left) if i == j else divide(left, root[j][j])
    return stacked([stacked([_like(x, root[0][0]) for x in row], -1) for row in root], -2)


def _like(x: Value, other: Value) -> Value:
    return rearranged(lambda array: np.broadcast_to(array, shape_of(other)), x)


def solve_triangular(matrix: Value, right: Value, *, lower: bool) -> Value:
    """Solve with a stack of small triangular matrices. The right side is a stack of matrices too."""
    order = range(shape_of(matrix)[-1])[:: 1 if lower else -1]
    rows: dict[int, Value] = {}
    for i in order:
        products = (multiply(entry(matrix, i, k, None), row) for k, row in rows.items())
        rows[i] = divide(reduce(subtract, products, entry(right, i, slice(None))), entry(matrix, i, i, None))
    return stacked([rows[i] for i in sorted(rows)], -2)
