"""The array namespace that builds PyTensor graphs, and compiled kernels as operations in them."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numba
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor import config
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

from irtempo._compiled.linking import by_address
from irtempo.model.arrays import Array, Namespace
from irtempo.persons.integrated import kernels, time_kernels

# Otherwise PyTensor leaves thousands of generated files in the system's temporary folder.
config.generated_src_dir = config.generated_src_dir or str(config.base_compiledir / "generated")

type Pullback = Callable[[Sequence[Array], Sequence[Array], Sequence[Array]], dict[int, Array]]


class Kernel(Op):
    """A numba function of contiguous arrays as an operation, which `TENSORS.call` then finds.

    Parameters
    ----------
    function
        It returns a new float64 array, or a tuple of several.
    arguments
        The type of each argument: "f2" is a matrix of float64, "i1" a vector of int32.
    like
        For each result, the position of the argument whose shape it has, or None for a single entry.
    pullback
        Given the inputs, the outputs and the outputs' cotangents, the gradient for each differentiable input.
    """

    __props__ = ("path",)
    registry: ClassVar[dict[str, "Kernel"]] = {}

    def __init__(
        self, function: Any, arguments: str, like: Sequence[int | None], pullback: Pullback | None = None
    ) -> None:
        self.path = f"{function.__module__}.{function.__name__}"
        self.function, self.like, self._pullback = function, like, pullback
        self.types = [
            ({"f": "float64", "i": "int32"}[kind], int(ndim)) for kind, ndim in map(tuple, arguments.split())
        ]
        Kernel.registry[self.path] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _registered, (self.path,)

    def link(self) -> tuple[Any, int]:
        """Load the kernel and publish its address, which must precede loading any graph that calls it."""
        return by_address(
            self.function, [numba.types.Array(getattr(numba, t), n, "C") for t, n in self.types]
        )

    def make_node(self, *arguments: Array) -> Apply:
        inputs = [pt.as_tensor(x, ndim=n).astype(t) for x, (t, n) in zip(arguments, self.types, strict=True)]
        shapes = [(1,) if k is None else inputs[k].type.shape for k in self.like]
        return Apply(self, inputs, [pt.tensor(dtype="float64", shape=shape) for shape in shapes])

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return [(1,) if k is None else arguments[-1][k] for k in self.like]

    def perform(self, node: Apply, inputs: Sequence[Array], outputs: Sequence[list]) -> None:
        results = self.function(*map(np.ascontiguousarray, inputs))
        for cell, result in zip(outputs, results if len(outputs) > 1 else [results], strict=True):
            cell[0] = result

    def pullback(
        self, inputs: Sequence[Array], outputs: Sequence[Array], cotangents: Sequence[Array]
    ) -> list:
        pairs = zip(outputs, cotangents, strict=True)
        cotangents = [pt.zeros_like(out) if isinstance(g.type, DisconnectedType) else g for out, g in pairs]
        gradients = self._pullback(inputs, outputs, cotangents) if self._pullback else {}
        return [
            gradients[k] if k in gradients else grad_not_implemented(self, k, x) for k, x in enumerate(inputs)
        ]


@register_funcify_default_op_cache_key(Kernel)
def _in_numba(op: Kernel, node: Apply, **_: Any) -> tuple[Any, int]:
    call, identity = op.link()
    names = [f"x{k}" for k in range(len(node.inputs))]
    contiguous = "".join(f"np.ascontiguousarray({x}), " for x in names)
    name = f"apply_{op.function.__name__}"
    source = f"def {name}({', '.join(names)}): return call(({contiguous}))"
    return numba_njit(compile_numba_function_src(source, name, {"np": np, "call": call})), identity


def _registered(path: str) -> Kernel:
    return Kernel.registry[path]


_normal_tails = Kernel(kernels.normal_tails, "f2", [0, 0, 0], lambda _, out, g: {0: (g[0] - g[1]) * out[2]})
_time_sums_pullback = Kernel(time_kernels.time_sums_pullback, "f1 f1 f1 i2 f1", [2, 2, 2])
Kernel(
    time_kernels.time_sums,
    "f1 f1 f1 i2 f1 f1",
    [5, 5],
    lambda x, _, g: dict(enumerate(_time_sums_pullback(*g, *x[2:5]))),
)
Kernel(
    kernels.ability_integral_gradient,
    "f3 f1 f1 f1 i2 i1 i1",
    [None, 0, 2, 3],
    lambda _, out, g: {0: g[0][0] * out[1], 2: g[0][0] * out[2], 3: g[0][0] * out[3]},
)


class Tensors(Namespace):
    """The functions of `pytensor.tensor`, under the names that NumPy and SciPy give them."""

    def __getattr__(self, name: str) -> Any:
        return getattr(pt if hasattr(pt, name) else pt.special, name)

    def normal_tails(self, x: Array) -> tuple[Array, Array]:
        below, above, _ = _normal_tails(x if x.ndim == 2 else x.ravel()[None])
        return (below, above) if x.ndim == 2 else (below.reshape(x.shape), above.reshape(x.shape))

    def ndtr(self, x: Array) -> Array:
        """The standard normal cdf."""
        return pt.erfc(-x / np.sqrt(2)) / 2

    def log_ndtr(self, x: Array) -> Array:
        """The log of the standard normal cdf, finite far into the tails."""
        return pm.logcdf(pm.Normal.dist(), x)

    def ndtri(self, probability: Array) -> Array:
        """The standard normal quantile function."""
        return -np.sqrt(2) * pt.erfcinv(2 * probability)

    def logit(self, probability: Array) -> Array:
        """The log odds."""
        return pt.log(probability) - pt.log1p(-probability)

    def stdtr(self, df: Array, x: Array) -> Array:
        """The cdf of Student's t."""
        lesser = pt.betainc(df / 2, 0.5, df / (df + x**2)) / 2
        return pt.where(x < 0, lesser, 1 - lesser)

    def stdtrit(self, df: Array, probability: Array) -> Array:
        """The quantile function of Student's t."""
        share = pt.betaincinv(df / 2, 0.5, 2 * pt.minimum(probability, 1 - probability))
        return pt.sign(probability - 0.5) * pt.sqrt(df * (1 / share - 1))

    def unstack(self, x: Array, axis: int) -> list[Array]:
        """The slices along an axis of static length."""
        return [x[(*[slice(None)] * (axis % x.ndim), k)] for k in range(x.type.shape[axis])]

    def data(self, name: str, values: Array) -> Array:
        return pm.Data(name, values)

    def call(self, kernel: Callable[..., Any], *arguments: Array) -> Any:
        return _registered(f"{kernel.__module__}.{kernel.__name__}")(*arguments)


TENSORS = Tensors()
