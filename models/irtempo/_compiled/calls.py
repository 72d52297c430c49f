"""Several calls of kernels made as one, so that chains on different threads do not queue for the interpreter.

A small model's gradient is about ten calls of a few microseconds. Handing the interpreter from one thread to
another around each takes longer than that, so two chains would be slower together than in turn. But the
arguments always lie at the same addresses. They are therefore listed once, as the machine words that numba's
calling convention makes of them, and a compiled loop goes through the list.
"""

import ctypes
import threading
from collections.abc import Callable, Iterable
from functools import partial
from itertools import groupby
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, is_jitted
from numpy.typing import NDArray

from irtempo._compiled.lanes import kernel

WORDS = 128
"""Every kernel is passed this many. The caller clears them away, so any that are not read do no harm."""

type Step = Callable[[], Any]


class ForeignThread(threading.local):
    """A thread that another library started, and from which it calls Python again and again.

    Unless told to remember the thread, Python maps and unmaps memory for it at every call, which also stalls
    the other cores.
    """

    _state: int | None = None

    def remember(self, wanted: bool) -> None:
        """Start or stop remembering the calling thread."""
        if wanted and self._state is None:
            self._state = ctypes.pythonapi.PyGILState_Ensure()
        elif not wanted and self._state is not None:
            ctypes.pythonapi.PyGILState_Release(self._state)
            self._state = None


def joined(steps: Iterable[Step]) -> Step:
    """One function that makes these calls in turn, and drops their results.

    Those that are a `partial` of a kernel, with only arrays and integers, follow each other in compiled code.
    """
    calls: list[Step] = []
    listed = [(step, _words(step)) for step in steps]
    for compiled, group in groupby(listed, lambda pair: pair[1] is not None):
        alike, rows = zip(*group, strict=True)
        calls += [partial(_in_turn, np.array(rows, dtype=np.int64), alike)] if compiled else alike

    def call() -> None:
        for each in calls:
            each()

    return calls[0] if len(calls) == 1 else call


def _in_turn(rows: NDArray, steps: tuple[Step, ...]) -> None:
    """The `steps` keep their arrays alive. Kernels check nothing, so they fail only for want of memory."""
    if _call_rows(rows) < len(steps):
        raise MemoryError("There is not enough memory to evaluate the model.")


def _words(step: Step) -> list[int] | None:
    """The address of a kernel, then its arguments; or None if the step must be called from Python."""
    if not (isinstance(step, partial) and is_jitted(step.func)) or step.keywords:
        return None
    words: list[int] = []
    for x in step.args:
        if isinstance(x, np.ndarray):  # the zeros say that numba owns neither the memory nor a Python object
            words += [0, 0, x.size, x.itemsize, x.ctypes.data, *x.shape, *x.strides]
        elif type(x) is int:
            words.append(x)
        else:
            return None
    function: Any = step.func
    function.compile(signature := tuple(map(numba.typeof, step.args)))
    compiled = function.overloads[signature]
    if len(words) > WORDS or compiled.signature.return_type != numba.none:
        return None
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return [address, *words, *[0] * (WORDS - len(words))]


@intrinsic
def _call(_: Any, row: Any) -> Any:
    """Call a kernel with places for its result and its error, and then the words. Returns its status."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, word = context.make_array(row)(context, builder, arguments[0]).data, ir.IntType(64)
        address, *words = (builder.load(builder.gep(data, [word(k)])) for k in range(WORDS + 1))
        with builder.goto_entry_block():
            passed = [builder.alloca(word), builder.alloca(word), *words]
        kind = ir.FunctionType(ir.IntType(32), [each.type for each in passed])
        return builder.call(builder.inttoptr(address, kind.as_pointer()), passed)

    return numba.int32(row), generate


@kernel
def _call_rows(rows: NDArray) -> int:
    """Make the calls until one fails, and say how many were done."""
    for k in range(len(rows)):
        if _call(rows[k]) not in (0, -2):  # numba's codes for success, and for success without a result
            return k
    return len(rows)
