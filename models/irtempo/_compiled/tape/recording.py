"""Writing array operations on a tape, each with the instructions that carry its gradient back.

An array on the tape is an array of addresses. Indexing, reshaping and joining only rearrange those, and so
cost nothing when the tape is played.
"""

import math
from collections.abc import Callable, Sequence
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.lanes import LANES
from irtempo._compiled.tape import playing
from irtempo._compiled.tape.backward import shortened
from irtempo._compiled.tape.playing import Call, Code, Program, Span, instruction

LONG = 16
"""A last axis of this length makes runs that are worth an instruction each. If shorter, the longest does."""

MOST_NUMBERS = 2**31 - 1
_ONE = np.array([playing.ONES])


class Recorded(NamedTuple):
    """An array on a tape: the address of each entry, and whether the gradient flows through it."""

    tape: "Tape"
    at: NDArray[np.int32]
    smooth: bool

    def moved(self, change: Callable[[NDArray], NDArray]) -> "Recorded":
        """The same numbers, rearranged."""
        return Recorded(self.tape, np.asarray(change(self.at)), self.smooth)


type Function = Callable[..., Any]
type Value = Recorded | NDArray | float
"""An array on the tape, or a constant."""


def is_smooth(value: Value) -> bool:
    """Whether the gradient flows through a value."""
    return isinstance(value, Recorded) and value.smooth


def shape_of(value: Value) -> tuple[int, ...]:
    """The shape of any value."""
    return np.shape(value.at if isinstance(value, Recorded) else value)


class Tape:
    """Instructions in the order in which they were recorded, and those of the gradient."""

    def __init__(self) -> None:
        self._size = playing.RESERVED
        self._constants: list[tuple[Span, NDArray]] = []
        self._numbers: dict[bytes, NDArray] = {}
        self._index: list[NDArray] = [np.empty(0, np.int32)]
        self._indexed = 0
        self._parts: list[list[Code | Call]] = [[]]
        self._backward: list[Code | Call] = []
        self._arrays: dict[int, int] = {}

    def new(self, shape: Sequence[int], *, smooth: bool, axis: int = -1) -> Recorded:
        """Memory for an array whose entries are consecutive along `axis`."""
        start, count = self._size, math.prod(shape)
        self._size += (count // LANES + 1 + (len(shape) > 1 and count > 1)) * LANES  # with room to overrun
        self._arrays[start] = count
        if self._size > MOST_NUMBERS:
            raise MemoryError("The model needs more than 16 GB for one evaluation.")
        at = np.arange(start, start + count, dtype=np.int32)
        if axis in (-1, len(shape) - 1):
            return Recorded(self, at.reshape(shape), smooth)
        others = [n for k, n in enumerate(shape) if k != axis]
        return Recorded(self, np.moveaxis(at.reshape(*others, shape[axis]), -1, axis), smooth)

    def in_runs(self, value: Recorded) -> Recorded:
        """The value laid out as an instruction on it alone reads it."""
        laid_out = self._in_runs([value])[2][0]
        return laid_out.moved(lambda at: np.broadcast_to(at, value.at.shape) if value.at.ndim else at[0])

    def placed(self, value: Value, axis: int = -1) -> Recorded:
        """Any value as one on the tape."""
        if isinstance(value, Recorded):
            return value
        value = np.asarray(value, dtype=float)
        if value.size == 1 and value.tobytes() in self._numbers:
            return Recorded(self, self._numbers[value.tobytes()].reshape(value.shape), False)
        result = self.new(value.shape, smooth=False, axis=axis)
        laid_out = np.moveaxis(value, axis, -1) if value.ndim else value
        self._constants.append((Span(_first(result.at), laid_out.shape), laid_out))
        if value.size == 1:
            self._numbers[value.tobytes()] = result.at
        return result

    def apply(
        self, operation: int, operands: Sequence[Value], *, smooth: bool
    ) -> tuple[Recorded, list[Recorded]]:
        """Record an elementwise instruction. Return its result, and the operands as it reads them."""
        whole = np.broadcast_shapes(*map(shape_of, operands))
        shape, axis, read = self._in_runs(operands)
        out = self.new(shape, smooth=smooth, axis=axis)
        self._parts[-1].append(_code(operation, axis, out.at, *(each.at for each in read)))
        return out.moved(lambda at: np.broadcast_to(at, whole) if whole else at[0]), read

    def flows(self, out: Recorded, operand: Recorded, slope: Value) -> None:
        """Let the gradient of `out` flow back to an operand, which lies in runs, times this slope."""
        _, axis, (source, target, factor) = self._in_runs([out, operand, slope])
        self._backward.append(
            _code(playing.ACCUMULATE, axis, target.at, source.at, factor.at, of_gradient=True)
        )

    def sum_of_products(self, left: Value, right: Value, axes: Sequence[int]) -> Recorded:
        """The products, summed over some axes, which stay with length 1."""
        shape, axis, (a, b) = self._in_runs([left, right], compact=False)
        out = self.zeros([1 if k in axes else n for k, n in enumerate(shape)], a.smooth or b.smooth, axis)
        self._parts[-1].append(_code(playing.ACCUMULATE, axis, out.at, a.at, b.at, shape=shape))
        for one, other in ((a, b), (b, a)):
            if one.smooth:
                back = _code(
                    playing.ACCUMULATE, axis, one.at, out.at, other.at, shape=shape, of_gradient=True
                )
                self._backward.append(back)
        return out

    def zeros(self, shape: Sequence[int], smooth: bool, axis: int = -1) -> Recorded:
        """Memory that is cleared whenever the tape comes here."""
        out = self.new(shape, smooth=smooth, axis=axis)
        self._parts[-1].append(instruction(playing.ZERO, out.at.size, _first(out.at), 0))
        return out

    def binned(self, positions: NDArray, values: Recorded, size: int) -> Recorded:
        """The sum of the values at each position, as from `np.bincount`."""
        values, out = self.contiguous(values), self.zeros([size], values.smooth)
        place = self._indexing(out.at[positions])
        self._parts[-1].append(instruction(playing.SCATTER_ADD, positions.size, _first(values.at), place))
        if values.smooth:
            self._backward.append(
                instruction(playing.GATHER_ADD, positions.size, _first(values.at), place, True)
            )
        return out

    def contiguous(self, value: Value) -> Recorded:
        """The value in one stretch of memory, in C order."""
        value = self.placed(value)
        if value.at.size < 2 or (np.diff(value.at.ravel()) == 1).all():
            return value
        if value.at.shape[-1] < LONG or not _runs_along(value.at, -1):
            return self._gathered(value, -1)
        out, zero, one = self.new(value.at.shape, smooth=value.smooth), self.placed(0.0), self.placed(1.0)
        self._parts[-1].append(_code(playing.ADD, -1, out.at, value.at, zero.at))
        if value.smooth:
            self._backward.append(_code(playing.ACCUMULATE, -1, value.at, out.at, one.at, of_gradient=True))
        return out

    def call(self, function: Function, *arrays: Recorded, rough: Function | None = None) -> None:
        """Record a `Call` on contiguous arrays, some of which it fills in."""
        self._parts[-1].append(Call(function, [span(array) for array in arrays], rough))

    def call_back(self, function: Function, *spans: Span, rough: Function | None = None) -> None:
        """Record a call that carries the gradient back, by adding to some of these arrays."""
        self._backward.append(Call(function, spans, rough))

    def instruct(self, operation: int, *arrays: Recorded) -> None:
        """Record one instruction on contiguous arrays of one size."""
        self._parts[-1].append(_code(operation, -1, *(array.at.ravel() for array in arrays)))

    def end_part(self) -> None:
        """Let what has been recorded so far be played without the rest."""
        self._parts.append([])

    def program(self, differentiated: Value | None = None) -> Program:
        """The finished tape. Its last part goes on to find the gradient of a number, if one is given."""
        parts = [[*chain(*self._parts[: end + 1])] for end in range(len(self._parts))]
        if isinstance(differentiated, Recorded):
            one = _first(self.placed(1.0).at)
            seed = _code(playing.ACCUMULATE, -1, differentiated.at.ravel(), _ONE, _ONE, of_gradient=True)
            steps = [
                step for step in (seed, *reversed(self._backward)) if isinstance(step, Call) or len(step.rows)
            ]
            parts[-1] += shortened(steps, self._arrays, np.concatenate(self._index), one)
        return Program(self._size, self._constants, np.concatenate(self._index), [_joined(p) for p in parts])

    def _in_runs(
        self, operands: Sequence[Value], compact: bool = True
    ) -> tuple[tuple[int, ...], int, list[Recorded]]:
        """The shape to work on, the axis of the runs, and the operands laid out in runs along it."""
        ndim = max(1, *(len(shape_of(each)) for each in operands))

        def bare(array: Any) -> NDArray:
            array = np.asarray(array)
            return _compact(array[(None,) * (ndim - array.ndim)])

        arrays = [each.moved(bare) if isinstance(each, Recorded) else bare(each) for each in operands]
        shape = np.broadcast_shapes((1,), *map(shape_of, arrays if compact else operands))
        axis = ndim - 1 if shape[-1] >= min(LONG, max(shape)) else shape.index(max(shape))
        placed = (self.placed(each, axis) for each in arrays)
        return (
            shape,
            axis,
            [each if _runs_along(each.at, axis) else self._gathered(each, axis) for each in placed],
        )

    def _gathered(self, value: Recorded, axis: int) -> Recorded:
        out = self.new(value.at.shape, smooth=value.smooth, axis=axis)
        place = self._indexing(np.moveaxis(value.at, axis, -1))
        self._parts[-1].append(instruction(playing.GATHER, out.at.size, _first(out.at), place))
        if value.smooth:
            self._backward.append(instruction(playing.SCATTER_ADD, out.at.size, _first(out.at), place, True))
        return out

    def _indexing(self, addresses: NDArray) -> int:
        self._index.append(addresses.ravel())
        self._indexed += addresses.size
        return self._indexed - addresses.size


def span(array: Recorded, *, of_gradient: bool = False) -> Span:
    """Where a contiguous array lies, or the gradient with respect to it."""
    return Span(_first(array.at), array.at.shape, of_gradient)


def _first(at: NDArray) -> int:
    return int(at.flat[0]) if at.size else 0


def _compact(array: NDArray) -> NDArray:
    """Without the repetition that broadcasting brought, even if the array has been indexed since."""
    if array.size > 1 and array.flat[0] == array.flat[-1] and (array == array.flat[0]).all():
        return array[(slice(1),) * array.ndim]
    if 0 not in array.strides:
        return array
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]


def _runs_along(at: NDArray, axis: int) -> bool:
    return at.shape[axis] == 1 or bool((np.diff(at, axis=axis) == 1).all())


def _code(
    operation: int, axis: int, *arrays: NDArray, shape: Sequence[int] | None = None, of_gradient: bool = False
) -> Code:
    """An instruction for each run of the result and its operands, joining runs that continue each other."""
    whole = list(np.broadcast_shapes(*(at.shape for at in arrays)) if shape is None else shape)
    length, whole[axis] = whole[axis], 1
    rows = np.zeros((*whole, len(playing.FIELDS)), dtype=np.int32)
    if not length * rows.size:
        return Code(rows.reshape(-1, rows.shape[-1])[:0], of_gradient)
    steps = [length * (at.ndim > 0 and at.shape[axis] == length) or int(length == 1) for at in arrays]
    for column, at in enumerate(arrays, 2):
        rows[..., column] = at.take([0], axis) if at.ndim else at
    rows = rows.reshape(-1, rows.shape[-1])
    rows[:, 0], rows[:, 1], rows[:, 6] = (
        operation,
        length,
        sum(1 << k for k, step in enumerate(steps) if not step),
    )
    if len(rows) > 1:
        begins = np.flatnonzero(
            np.r_[True, (np.diff(rows[:, 2 : 2 + len(arrays)], axis=0) != steps).any(axis=1)]
        )
        lengths, rows = length * np.diff(begins, append=len(rows)), rows[begins]
        rows[:, 1] = lengths
    return Code(rows, of_gradient)


def _joined(steps: Sequence[Code | Call]) -> list[Code | Call]:
    """Neighbouring instructions as one array, which one call of the compiled loop then plays."""
    joined: list[Code | Call] = []
    for kind, group in groupby(steps, lambda step: step.of_gradient if isinstance(step, Code) else None):
        alike = list(group)
        joined += alike if kind is None else [Code(np.concatenate([step[0] for step in alike]), kind)]
    return joined
