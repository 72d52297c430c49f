"""How the steps are compiled.

A step is a plain Python function, which can be called, tested and stepped through alone. Numba compiles it
only as part of a sweep, and keeps the whole sweep on disk.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import register_jitable

# Without reference counts (`_nrt`) a step cannot allocate, but passing it the state costs nothing.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled[Function](function: Function) -> Function:
    """Let sweeps call this function."""
    return register_jitable(**_OPTIONS)(function)


def vectorised[Function](function: Function) -> Function:
    """Like `compiled`, for loops over cells: sums may be reordered, and every value must be finite."""
    return register_jitable(fastmath=True, forceinline=True, **_OPTIONS)(function)


def repeated(sweep: Callable[..., None]) -> Callable[..., None]:
    """Compile `sweep(rng, state, data, priors, tuning)`, to be called with a count before those arguments."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    sources = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()

    def run(count: int, rng: Any, state: Any, data: Any, priors: Any, tuning: Any) -> None:
        # Numba's cache watches one file, but its key includes closure variables: this one covers the rest.
        _ = sources
        for _count in range(count):
            sweep(rng, state, data, priors, tuning)

    run.__qualname__ = sweep.__name__
    return numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, pipeline_class=_SelfContained)(run)


class _PrivateSteps(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                # Not `internal`: that keeps the name, and later code would call a copy with other arguments.
                function.linkage = Linkage.private
        super()._optimize_final_module()


class _SelfContained(Compiler):
    """Makes a sweep call its own copies of the steps, so that one seed gives one fit in every process.

    The process that compiles it would otherwise call the steps as they were first compiled, and processes
    that load it would call copies that were optimised again, whose sums round differently.
    """

    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        library = _PrivateSteps(target.codegen(), "sweep")
        library.enable_object_caching()
        super().__init__(typing, target, library, *rest)
