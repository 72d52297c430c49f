"""Compiling PyTensor graphs so that the result is cached across processes and releases the GIL.

This is the one module that reaches into PyTensor's internals, which is why its version is bounded.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numba
from pymc.pytensorf import compile as compile_graph
from pytensor.compile.mode import Mode, get_mode
from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS, compile_numba_function_src

from irtempo.model import Array


def compile_without_gil(inputs: Sequence[Array], outputs: Sequence[Array]) -> Callable[..., Any]:
    """A numba function of `inputs`. The graph must hold no shared variables."""
    function = compile_graph(list(inputs), list(outputs), mode=get_mode("NUMBA"), on_unused_input="ignore")
    inner = function.vm.jit_fn  # holds the GIL, so that chains would take turns
    key = CACHED_SRC_FUNCTIONS.get(inner.py_func)
    wrapper = compile_numba_function_src(
        "def run(*args): return inner(*args)",
        "run",
        {"__name__": __name__, "inner": inner},
        cache_key=key and f"{key}_nogil",
    )
    return numba.njit(nogil=True, cache=key is not None)(wrapper)


def evaluate_once(outputs: Sequence[Array]) -> list[Any]:
    """The values of small graphs, without the cost of compiling them."""
    return compile_graph([], list(outputs), mode=Mode(linker="py", optimizer=None), random_seed=0)()
