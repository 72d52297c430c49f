"""Reading a PyTensor graph onto a tape.

Whatever does not depend on the tape's inputs is worked out at once. An operation that is not known here is
compiled by PyTensor on its own, with its gradient, so every differentiable model can be recorded.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.logprob.utils import CheckParameterValue
from pytensor.compile import SharedVariable
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import Apply, Constant, Variable
from pytensor.graph.traversal import toposort

from irtempo._compiled.tape import arithmetic as on
from irtempo._compiled.tape.recording import Recorded, Value, shape_of, span

MOST_ROWS = 12
"""Larger matrices are left to LAPACK, as writing out their factors would take longer than compiling."""


def _not(x: Value) -> Value:
    return on.subtract(1.0, x)


def _cosh(x: Value) -> Value:
    return on.multiply(on.add(on.exp(x), on.exp(on.negative(x))), 0.5)


def _tanh(x: Value) -> Value:
    growth = on.expm1(on.multiply(on.minimum(x, 20.0), 2.0))
    return on.divide(growth, on.add(growth, 2.0))


_ELEMENTWISE: dict[str, on.Function] = {
    "Add": lambda *x: reduce(on.add, x),
    "Sub": on.subtract,
    "Mul": lambda *x: reduce(on.multiply, x),
    "TrueDiv": on.divide,
    "Neg": on.negative,
    "Reciprocal": partial(on.divide, 1.0),
    "Sqr": lambda x: on.multiply(x, x),
    "Sqrt": on.sqrt,
    "Pow": on.power,
    "Exp": on.exp,
    "Expm1": on.expm1,
    "Log": on.log,
    "Log1p": on.log1p,
    "Sigmoid": on.sigmoid,
    "Softplus": on.softplus,
    "Tanh": _tanh,
    "Cosh": _cosh,
    "GammaLn": on.gammaln,
    "Psi": on.digamma,
    "Erf": lambda x: _not(on.erfc(x)),
    "Erfc": on.erfc,
    "Erfcx": on.erfcx,
    "Erfcinv": on.erfcinv,
    "Abs": on.absolute,
    "Sign": lambda x: on.subtract(on.less(0.0, x), on.less(x, 0.0)),
    "Maximum": lambda *x: reduce(on.maximum, x),
    "Minimum": lambda *x: reduce(on.minimum, x),
    "Clip": lambda x, low, high: on.minimum(on.maximum(x, low), high),
    "LT": on.less,
    "GT": lambda a, b: on.less(b, a),
    "LE": lambda a, b: on.add(on.less(a, b), on.equal(a, b)),
    "GE": lambda a, b: on.add(on.less(b, a), on.equal(a, b)),
    "EQ": on.equal,
    "NEQ": lambda a, b: _not(on.equal(a, b)),
    "IsNan": lambda x: _not(on.equal(x, x)),
    "IsInf": lambda x: on.equal(on.absolute(x), np.inf),
    "Identity": lambda x: x,
    "Second": lambda like, x: _broadcast(x, np.broadcast_shapes(shape_of(like), shape_of(x))),
}
_ON_TRUTHS: dict[str, on.Function] = {
    "AND": lambda *x: reduce(on.multiply, x),
    "OR": lambda *x: reduce(on.maximum, x),
    "Invert": _not,
}
_REARRANGING = {"DimShuffle", "Reshape", "JoinDims", "SplitDims", "ExtractDiag", "Split", "Alloc", "Repeat"}
_INDEXING = {"Subtensor", "AdvancedSubtensor"}
_UNCHANGING = {
    "ViewOp",
    "DeepCopyOp",
    "SpecifyShape",
    "ScalarFromTensor",
    "TensorFromScalar",
    "Assert",
    "CheckAndRaise",
}


class Reader:
    """Works out the variables of a graph, each once, given the values of some.

    Parameters
    ----------
    given
        Values on a tape, or constants. Shared variables that are not given have their present values.
    kept
        What outlasts this reading, to save a later reading of the same graph the work.
    """

    def __init__(self, given: Mapping[Variable, Value], kept: dict[Any, Any] | None = None) -> None:
        self._values: dict[Variable, Any] = dict(given)
        self._results: dict[tuple, Any] = {}
        self.kept = {} if kept is None else kept

    def given(self, values: Mapping[Variable, Value]) -> "Reader":
        """A reader with other values given, which repeats no operation on the same operands."""
        reader = Reader(values, self.kept)
        reader._results = self._results
        return reader

    def read(self, outputs: Sequence[Variable]) -> list[Any]:
        """The values of these variables."""
        with np.errstate(all="ignore"):
            for node in toposort(outputs, blockers=self._values):
                inputs = [self._value(x) for x in node.inputs]
                key = (node.op, *map(_identity, inputs))
                if key not in self._results:  # the inputs are kept too, so that their ids stay theirs
                    self._results[key] = self._apply(node, inputs), inputs
                self._values.update(zip(node.outputs, self._results[key][0], strict=True))
        return [self._value(x) for x in outputs]

    def _value(self, variable: Variable) -> Any:
        if variable in self._values:
            return self._values[variable]
        if isinstance(variable, Constant):
            return variable.data
        if isinstance(variable, SharedVariable):
            return variable.get_value(borrow=True)
        raise ValueError(f"The model's density depends on {variable}, which has no value.")

    def _apply(self, node: Apply, inputs: list[Any]) -> Sequence[Any]:
        op, recorded = node.op, on.tape_of(inputs) is not None
        if recorded and hasattr(op, "record"):
            return op.record(self.kept, *inputs)
        if isinstance(op, OpFromGraph):
            return Reader(dict(zip(op.inner_inputs, inputs, strict=True)), self.kept).read(op.inner_outputs)
        if isinstance(op, CheckParameterValue):
            return [on.where(reduce(on.multiply, inputs[1:]), inputs[0], -np.inf)]
        if not recorded:
            return _performed(node, inputs)
        if (result := _known(node, inputs)) is not None:
            return result if len(node.outputs) > 1 else [result]
        return self._foreign(node, inputs)

    def _foreign(self, node: Apply, inputs: list[Any]) -> list[Recorded]:
        tape = on.tape_of(inputs)
        assert tape is not None
        places = tuple(k for k, x in enumerate(inputs) if isinstance(x, Recorded))
        flowing = tuple(k for k in places if inputs[k].smooth and node.inputs[k].dtype.startswith("float"))
        if (node, places, flowing) not in self.kept:
            self.kept[node, places, flowing] = _Foreign(node, flowing)
        foreign, constants = (
            self.kept[node, places, flowing],
            [None if k in places else x for k, x in enumerate(inputs)],
        )
        read = {k: tape.contiguous(inputs[k]) for k in places}
        stand_ins = [
            np.ones(shape_of(x), node.inputs[k].dtype) if k in places else x for k, x in enumerate(inputs)
        ]
        shapes = Reader(dict(zip(foreign.inputs, stand_ins, strict=True))).read(foreign.shapes)
        outputs = [
            tape.new([*map(int, shape)], smooth=bool(flowing) and x.dtype.startswith("float"))
            for x, shape in zip(node.outputs, shapes, strict=True)
        ]
        tape.call(partial(foreign.forward, constants), *read.values(), *outputs)
        if ends := [x for x in outputs if x.smooth]:
            gradients = [span(x, of_gradient=True) for x in (*ends, *(read[k] for k in flowing))]
            tape.call_back(partial(foreign.backward, constants), *map(span, read.values()), *gradients)
        return outputs


def evaluate(outputs: Sequence[Variable], given: Mapping[Variable, Value] | None = None) -> list[Any]:
    """The values of graphs, without the cost of compiling them."""
    return Reader(given or {}).read(outputs)


def _identity(value: Any) -> Any:
    small = isinstance(value, np.ndarray | np.generic) and value.size <= 1
    return (value.dtype, value.shape, value.tobytes()) if small else id(value)


def _performed(node: Apply, inputs: Sequence[Any]) -> list[Any]:
    cells: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.prepare_node(node, None, None, "py")
    node.op.perform(node, list(inputs), cells)
    return [cell[0] for cell in cells]


def _broadcast(x: Value, shape: Sequence[int]) -> Value:
    return on.rearranged(lambda array: np.broadcast_to(array, shape), x)


def _known(node: Apply, inputs: list[Any]) -> Any:
    """The result of an operation on recorded values, or None if it is not one of those known here."""
    op, (x, *rest) = node.op, inputs
    kind, settled = type(op).__name__, on.tape_of(rest) is None
    if kind == "Elemwise":
        return _elementwise(node, inputs)
    if kind in _UNCHANGING:
        return x
    if kind in ("Shape", "Shape_i"):
        return np.array(x.at.shape[op.i] if kind == "Shape_i" else x.at.shape, dtype=np.int64)
    if kind == "Alloc" and settled:
        return _broadcast(x, [*map(int, rest)])
    if kind in _REARRANGING | _INDEXING and settled:
        moved = [x._replace(at=np.asarray(at)) for at in _performed(node, [x.at, *rest])]
        return moved if len(moved) > 1 else moved[0]
    if kind == "MakeVector":
        return on.stacked(inputs, 0)
    if kind == "Join":
        return on.rearranged(lambda *parts: np.concatenate(parts, op.axis), *inputs)
    if kind in ("IncSubtensor", "AdvancedIncSubtensor") and on.tape_of(rest[1:]) is None:
        return _updated(node, *inputs)
    if kind in ("Sum", "Prod", "Max", "Min", "All", "Any"):
        axes = range(x.at.ndim) if op.axis is None else op.axis
        if kind == "Sum":
            return on.summed(x, axes)
        combine = {"Max": on.maximum, "Any": on.maximum, "Min": on.minimum}.get(kind, on.multiply)
        return on.folded(combine, _truth(x, node.inputs[0]) if kind in ("All", "Any") else x, axes)
    if kind == "CumOp" and op.mode == "add":
        ones = np.triu(np.ones((x.at.shape[op.axis],) * 2))
        sums = on.matmul(x.moved(lambda at: np.moveaxis(at, op.axis, -1)[..., None, :]), ones)
        return on.rearranged(lambda at: np.moveaxis(at[..., 0, :], -1, op.axis), sums)
    return _algebra(getattr(op, "core_op", op), *inputs)


def _elementwise(node: Apply, inputs: list[Any]) -> Any:
    name, types = type(node.op.scalar_op).__name__, [x.dtype for x in (*node.inputs, *node.outputs)]
    if name == "Switch":
        return on.where(_truth(inputs[0], node.inputs[0]), *inputs[1:])
    if name == "Cast" and (types[0] == "bool" or types[1] == "float64"):
        return inputs[0]
    if name in _ON_TRUTHS and set(types) == {"bool"}:
        return _ON_TRUTHS[name](*inputs)
    return _ELEMENTWISE[name](*inputs) if name in _ELEMENTWISE else None


def _truth(x: Any, variable: Variable) -> Any:
    return x if variable.dtype == "bool" else _not(on.equal(x, 0.0))


def _updated(node: Apply, x: Value, y: Value, *indices: Any) -> Value:
    """`x` with some entries set to `y`, or increased by it."""
    reading = (
        pt.subtensor.Subtensor if type(node.op).__name__ == "IncSubtensor" else pt.subtensor.AdvancedSubtensor
    )
    places = np.arange(np.prod(shape_of(x), dtype=int)).reshape(shape_of(x))
    chosen = np.asarray(
        _performed(reading(node.op.idx_list).make_node(node.inputs[0], *node.inputs[2:]), [places, *indices])[
            0
        ]
    )
    y = _broadcast(y, chosen.shape)

    def put(whole: NDArray, part: NDArray) -> NDArray:
        whole = whole.copy()
        whole.flat[chosen] = part
        return whole

    if node.op.set_instead_of_inc:
        return on.rearranged(put, x, y)
    if len(np.unique(chosen)) == chosen.size:
        return on.rearranged(put, x, on.add(on.rearranged(lambda whole: whole.ravel()[chosen], x), y))
    if not isinstance(y, Recorded):
        return on.add(x, np.bincount(chosen.ravel(), np.ravel(y), places.size).reshape(places.shape))
    return on.add(x, y.tape.binned(chosen.ravel(), y, places.size).moved(lambda at: at.reshape(places.shape)))


def _algebra(op: Any, matrix: Value, *rest: Value) -> Value | None:
    kind = type(op).__name__
    if kind == "Dot":
        return on.matmul(matrix, *rest)
    if kind not in ("Cholesky", "SolveTriangular") or shape_of(matrix)[-1] > MOST_ROWS:
        return None
    if kind == "Cholesky":
        return on.cholesky(matrix) if op.lower else None
    if op.unit_diagonal:
        return None
    right = on.entry(rest[0], None) if op.b_ndim == 1 else rest[0]
    solution = on.solve_triangular(matrix, right, lower=op.lower)
    return on.entry(solution, 0) if op.b_ndim == 1 else solution


class _Foreign:
    """One operation and its gradient, as PyTensor compiles them. Threads take turns at it."""

    _lock = threading.Lock()

    def __init__(self, node: Apply, flowing: Sequence[int]) -> None:
        self.inputs = [x.type() for x in node.inputs]
        outputs = node.op.make_node(*self.inputs).outputs
        self.shapes = [x.shape for x in outputs]
        cotangents = {x: x.type() for x in outputs if flowing and x.dtype.startswith("float")}
        compiled: Callable[..., Any] = partial(pytensor.function, on_unused_input="ignore")
        self._forward = compiled(self.inputs, outputs)
        if cotangents:
            gradients = pt.grad(
                None, [self.inputs[k] for k in flowing], known_grads=cotangents, disconnected_inputs="ignore"
            )
            self._backward = compiled([*self.inputs, *cotangents.values()], gradients)
        self._ends = len(cotangents)

    def forward(self, constants: Sequence[Any], *arrays: NDArray) -> None:
        inputs, outputs = self._inputs(constants, arrays)
        with self._lock:
            for output, result in zip(outputs, self._forward(*inputs), strict=True):
                output[...] = result

    def backward(self, constants: Sequence[Any], *arrays: NDArray) -> None:
        inputs, rest = self._inputs(constants, arrays)
        ends, gradients = rest[: self._ends], rest[self._ends :]
        with self._lock:
            for gradient, result in zip(gradients, self._backward(*inputs, *ends), strict=True):
                gradient += np.where(np.isnan(result), 0, result)  # from a branch that was not taken

    def _inputs(self, constants: Sequence[Any], arrays: Sequence[NDArray]) -> tuple[list[Any], list[NDArray]]:
        given = iter(arrays)
        pairs = zip(constants, self.inputs, strict=True)
        return [next(given).astype(x.dtype, copy=False) if value is None else value for value, x in pairs], [
            *given
        ]
