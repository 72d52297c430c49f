"""Running a tape: the instructions, and the one compiled loop that carries them out."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled import lanes
from irtempo._compiled.lanes import LANES, is_equal, is_less, kernel, load, select, spread, store

ADD, SUBTRACT, MULTIPLY, DIVIDE, LESS, EQUAL, SELECT, EXP, LOG, TAILS = range(10)
ACCUMULATE, ASSIGN, ZERO, SQRT, LOG1P, EXPM1, GATHER, GATHER_ADD, SCATTER_ADD = range(10, 19)

FIELDS = ("operation", "length", "out", "a", "b", "c", "single")
"""An instruction works on `length` consecutive numbers at each of four addresses. The bits of `single` mark
those addresses that hold one number instead: an operand that serves the whole run, or a total."""

ONES = 3 * LANES
RESERVED = 5 * LANES
"""Memory begins with a register for each operand, and then eight ones and eight zeros."""


@kernel
def play(code: NDArray, index: NDArray, values: NDArray, memory: NDArray) -> None:
    """Carry out instructions on `memory`, which is `values` itself, or the gradient with respect to them.

    Arithmetic goes by whole lanes, and overruns into memory that is written later or is padding.
    """
    for row in range(len(code)):
        operation, length, single = code[row, 0], np.intp(code[row, 1]), code[row, 6]
        out, a, b, c = (
            np.intp(code[row, 2]),
            np.intp(code[row, 3]),
            np.intp(code[row, 4]),
            np.intp(code[row, 5]),
        )
        if operation > ZERO:
            for k in range(length):
                here, there = np.uintp(out + k), np.uintp(a + k)
                if operation == GATHER:
                    memory[here] = memory[np.uintp(index[there])]
                elif operation == GATHER_ADD:
                    memory[here] += memory[np.uintp(index[there])]
                elif operation == SCATTER_ADD:
                    memory[np.uintp(index[there])] += memory[here]
                elif operation == SQRT:
                    memory[here] = math.sqrt(memory[there])
                elif operation == LOG1P:
                    memory[here] = math.log1p(memory[there])
                else:
                    memory[here] = math.expm1(memory[there])
            continue
        in_a = in_b = in_c = -1  # masks on the position in the run
        if single & 2:
            store(memory, 0, spread(memory[np.uintp(a)]))
            a, in_a = np.intp(0), 0
        if single & 4:
            store(values, LANES, spread(values[np.uintp(b)]))
            b, in_b = np.intp(LANES), 0
        if single & 8:
            store(values, 2 * LANES, spread(values[np.uintp(c)]))
            c, in_c = np.intp(2 * LANES), 0
        k = 0
        if operation == ACCUMULATE:
            # Where a is 0 nothing is added, so that a branch that was not taken cannot spoil a gradient.
            sums = spread(0.0)
            while k < length:
                x = load(memory, a + (k & in_a))
                if k + LANES > length:
                    x = select(load(values, ONES + LANES - (length - k)), x, 0.0)
                x = select(x, x * load(values, b + (k & in_b)), 0.0)
                if single & 1:
                    sums = sums + x
                else:
                    store(memory, out + k, load(memory, out + k) + x)
                k += LANES
            if single & 1:
                memory[np.uintp(out)] += lanes.total(sums)
            continue
        while k < length:
            x, y = load(memory, a + (k & in_a)), load(values, b + (k & in_b))
            if operation == MULTIPLY:
                x = x * y
            elif operation == ASSIGN:  # as ACCUMULATE, but to memory that need not be cleared first
                x = select(x, x * y, 0.0)
            elif operation == ADD:
                x = x + y
            elif operation == SUBTRACT:
                x = x - y
            elif operation == ZERO:
                x = spread(0.0)
            elif operation == DIVIDE:
                x = x / y
            elif operation == LESS:
                x = is_less(x, y)
            elif operation == EQUAL:
                x = is_equal(x, y)
            elif operation == SELECT:
                x = select(x, y, load(values, c + (k & in_c)))
            elif operation == EXP:
                x = lanes.exp(x)
            elif operation == LOG:
                x = lanes.log(x)
            else:  # TAILS, which has three results
                x, above, density = lanes.normal_tails(x)
                store(values, b + k, above)
                store(values, c + k, density)
            store(memory, out + k, x)
            k += LANES


class Span(NamedTuple):
    """Where a contiguous array lies, among the values or in the gradient with respect to them."""

    start: int
    shape: tuple[int, ...]
    of_gradient: bool = False


class Call(NamedTuple):
    """A step outside the loop: a function that reads some arrays and writes others in place.

    A `rough` form of it is quicker, but has only single precision.
    """

    function: Callable[..., Any]
    spans: Sequence[Span]
    rough: Callable[..., Any] | None = None


class Code(NamedTuple):
    """Instructions, with a column for each of `FIELDS`."""

    rows: NDArray[np.int32]
    of_gradient: bool = False


def instruction(operation: int, length: int, out: int, a: int, of_gradient: bool = False) -> Code:
    """A single one, with at most one operand."""
    return Code(np.array([[operation, length, out, a, 0, 0, 0]], dtype=np.int32), of_gradient)


@dataclass(frozen=True)
class Program:
    """A finished tape. It is plain data, which threads can share and which can go to another process."""

    size: int
    constants: Sequence[tuple[Span, NDArray]]
    index: NDArray[np.int32]
    parts: Sequence[Sequence[Code | Call]]


class Player:
    """A program with memory of its own, for one thread. If `rough`, it takes that form of any `Call`.

    Attributes
    ----------
    parts
        For each part of the program, the calls that run it from its start to the end of that part.
    """

    def __init__(self, program: Program, *, rough: bool = False) -> None:
        self._memories = [_zeros(program.size), _zeros(program.size)]
        for memory in self._memories:
            memory[ONES : ONES + LANES] = 1
        for span, values in program.constants:
            self[span][...] = values
        self.parts = [[self._bound(step, program.index, rough) for step in part] for part in program.parts]

    def __getitem__(self, span: Span) -> NDArray:
        """An array in this memory, to write before playing or to read after."""
        return self._memories[span.of_gradient][span.start :][: math.prod(span.shape)].reshape(span.shape)

    def _bound(self, step: Code | Call, index: NDArray, rough: bool) -> Callable[[], Any]:
        if isinstance(step, Call):
            function = step.rough if rough and step.rough else step.function
            return partial(function, *(self[span] for span in step.spans))
        return partial(play, step.rows, index, self._memories[0], self._memories[step.of_gradient])


def _zeros(size: int) -> NDArray:
    """As `lanes.aligned_zeros`, but from NumPy, which takes no memory for the parts that are never used."""
    return lanes.aligned.py_func(np.zeros(size + lanes.PADDING))
