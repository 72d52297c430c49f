"""How compiled functions call each other, where the usual way of numba will not do."""

from pathlib import Path
from typing import Any

from filelock import FileLock
from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


def compiling_alone(cache_folder: str, name: str) -> FileLock:
    """A lock under which to load or compile a function, so that first runs at once all use one compilation.

    Two compilations can round differently, as numba reuses helpers that a process has compiled before.
    """
    return FileLock(Path(cache_folder, f"{name}.lock"))


class SelfContained(Compiler):
    """Gives a function its own copies of its callees, so that one seed gives one fit in every process.

    The process that compiles it would otherwise call them as they were first compiled, and processes that
    load it would call copies that were optimised again, whose sums round differently.
    """

    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        library = _PrivateCallees(target.codegen(), "irtempo")
        library.enable_object_caching()
        super().__init__(typing, target, library, *rest)


class _PrivateCallees(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                # Not `internal`: that keeps the name, and later code would call a copy with other arguments.
                function.linkage = binding.Linkage.private
        super()._optimize_final_module()
