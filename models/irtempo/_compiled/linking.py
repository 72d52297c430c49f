"""How compiled functions call each other, where the usual way of numba will not do."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from llvmlite import binding
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import intrinsic


def by_address(kernel: Any, argument_types: Sequence[Any]) -> tuple[Any, int]:
    """A function for numba code to call with a tuple of such arguments, and a number that identifies it.

    Normally numba copies a callee into its caller and optimises both again. PyTensor nests its functions
    several deep, so our kernels would be compiled anew for every model, which takes minutes. Called by
    address, each is compiled once.

    The address is looked up by name when the caller is loaded, so callers can be cached on disk, and they
    need no recompiling when the kernel's body changes.
    """
    kernel.compile(tuple(argument_types))
    compiled = kernel.overloads[tuple(argument_types)]
    signature = compiled.signature
    identity = zlib.crc32(f"{kernel.__module__}.{kernel.__name__}{signature}".encode())
    symbol = f"irtempo_{kernel.__name__}_{identity}"
    binding.add_symbol(symbol, compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        convention, types = context.call_conv, (signature.return_type, signature.args)
        function = cgutils.get_or_insert_function(
            builder.module, convention.get_function_type(*types), symbol
        )
        status, result = convention.call_function(
            builder, function, *types, cgutils.unpack_tuple(builder, arguments[0])
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    @intrinsic
    def call(_: Any, arguments: Any) -> Any:
        return signature.return_type(numba.types.Tuple(signature.args)), generate

    return call, identity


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
