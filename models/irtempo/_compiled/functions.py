"""Compiling a PyTensor graph so that it releases the GIL, and later processes need not even rewrite it.

This reaches into the internals of PyTensor and numba, which is why their versions are bounded.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
import pymc
import pytensor
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numpy.typing import NDArray
from pymc.pytensorf import compile as compile_graph
from pytensor.compile.mode import Mode, get_mode
from pytensor.graph import Constant
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import toposort
from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS, compile_numba_function_src

from irtempo import __version__
from irtempo._compiled.linking import SelfContained, compiling_alone
from irtempo._compiled.tensors import Kernel
from irtempo.model import Array

type Graph = tuple[Sequence[Array], Sequence[Array]]

BROKEN = ["local_subtensor_SpecifyShape_lift"]
"""Rewrites that print a traceback on shapes that are only partly known."""

_LOADED: dict[tuple[str, tuple], Any] = {}


def compiled(key: str, example: Sequence[NDArray], build: Callable[[], Graph]) -> Callable[..., Any]:
    """The function with the inputs and outputs that `build` gives, which is called only if `key` is new.

    The function does not check its arguments: they must have the types and layout of `example`.
    """
    types = tuple(numba.typeof(argument) for argument in example)
    with global_compiler_lock:
        if (key, types) not in _LOADED:
            for kernel in Kernel.registry.values():
                kernel.link()
            place = compile_numba_function_src(
                "def irtempo(): pass", "irtempo", {"__name__": __name__}, cache_key=key
            )
            cache = FunctionCache(place)
            with compiling_alone(cache.cache_path, key):
                result = cache.load_overload(types, cpu_target.target_context)
                if result is None:
                    result = _compile(*build(), types)
                    cache.save_overload(types, result)
            _LOADED[key, types] = result
        return _LOADED[key, types].entry_point


def _compile(inputs: Sequence[Array], outputs: Sequence[Array], types: tuple) -> Any:
    mode = get_mode("NUMBA").excluding(*BROKEN)
    function = compile_graph(
        list(inputs), list(outputs), mode=mode, on_unused_input="ignore"
    ).vm.jit_fn.py_func
    if (
        function in CACHED_SRC_FUNCTIONS
    ):  # a wrapper, through which numba would optimise the whole graph again
        function = function.__globals__["jitable_func"].py_func
    dispatcher = numba.njit(
        nogil=True, no_cfunc_wrapper=True, error_model="numpy", pipeline_class=SelfContained
    )(function)
    dispatcher.compile(types)
    return dispatcher.overloads[types]


def fingerprint(outputs: Sequence[Array], names: Sequence[str], code: Sequence[Any]) -> str:
    """A hash of a graph's operations and constants, of some names, and of the code that will transform it."""
    sources = [
        inspect.getsource(sys.modules[module]) for module in (__name__, *(each.__module__ for each in code))
    ]
    described = (__version__, pymc.__version__, pytensor.__version__, sources, names, _described(outputs))
    return hashlib.sha256(repr(described).encode()).hexdigest()


def _described(outputs: Sequence[Array]) -> list[Any]:
    numbers: dict[Array, int] = {}

    def variable(x: Array) -> Any:
        if isinstance(x, Constant):
            return str(x.type), x.data.tobytes() if isinstance(x.data, np.ndarray) else repr(x.data)
        return numbers.setdefault(x, len(numbers)), str(x.type), None if x.owner else x.name

    def operation(op: Any) -> Any:
        return (
            type(op).__name__,
            str(op),
            _described(op.inner_outputs) if isinstance(op, HasInnerGraph) else None,
        )

    nodes = [(operation(node.op), *map(variable, node.inputs + node.outputs)) for node in toposort(outputs)]
    return [*nodes, *map(variable, outputs)]


def evaluate_once(outputs: Sequence[Array]) -> list[Any]:
    """The values of small graphs, without the cost of compiling them."""
    return compile_graph([], list(outputs), mode=Mode(linker="py", optimizer=None), random_seed=0)()
