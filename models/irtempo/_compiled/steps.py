"""How the steps are compiled.

A step is a plain Python function, which can be called, tested and stepped through alone. Numba compiles it
only as part of a sweep, and keeps the whole sweep on disk.
"""

import hashlib
import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import register_jitable

from irtempo._compiled.cache import cached_njit
from irtempo._compiled.linking import SelfContained, compiling_alone
from irtempo._compiled.options import NO_ALLOCATION


class _LinkedOnly(Compiler):
    """Translates a step for sweeps to copy in, but makes no machine code of it.

    Numba would optimise and assemble each step with all that it calls, and then again within every caller.
    """

    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        super().__init__(typing, target, _Unassembled(target.codegen(), "step"), *rest)


class _Unassembled(JITCodeLibrary):
    _final_module: Any

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        # Numba writes to each function's environment variable, so those alone must be loaded.
        code = self._final_module
        environments = (str(variable) for variable in code.global_variables if "NumbaEnv" in variable.name)
        self._final_module = self._loaded = binding.parse_assembly("\n".join(environments))
        super()._finalize_final_module()
        self._final_module = code


_OPTIONS = {**NO_ALLOCATION, "error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": _LinkedOnly}


def compiled[Function](function: Function) -> Function:
    """Let sweeps call this function."""
    return register_jitable(**_OPTIONS)(function)


def vectorised[Function](function: Function) -> Function:
    """Like `compiled`, for loops over cells: sums may be reordered, and every value must be finite."""
    return register_jitable(fastmath=True, forceinline=True, **_OPTIONS)(function)


def repeated(sweep: Callable[..., None]) -> Callable[..., None]:
    """Compile `sweep(rng, state, data, priors, tuning)`, to be called with a count before those arguments."""
    files = [Path(__file__), *sorted(Path(inspect.getfile(sweep)).parent.glob("*.py"))]
    sources = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()

    def run(count: int, rng: Any, state: Any, data: Any, priors: Any, tuning: Any) -> None:
        # Numba's cache watches one file, but its key includes closure variables: this one covers the rest.
        _ = sources
        for _count in range(count):
            sweep(rng, state, data, priors, tuning)

    run.__qualname__ = sweep.__name__
    function = cached_njit(nogil=True, no_cfunc_wrapper=True, pipeline_class=SelfContained)(run)

    @wraps(function, updated=())
    def sweeps(count: int, *arguments: Any) -> None:
        if not function.overloads:
            with compiling_alone(function.stats.cache_path, sweep.__name__):
                function(0, *arguments)
        function(count, *arguments)

    return sweeps
