"""A PyMC model seen as a function of one flat vector, with every size and every datum an argument.

Nothing about a particular data set is then in the compiled code, so one compilation serves them all.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.initial_point import make_initial_point_expression
from pytensor.compile import SharedVariable
from pytensor.graph import graph_replace, rewrite_graph
from pytensor.graph.traversal import graph_inputs

from irtempo._compiled.functions import BROKEN, Graph, compiled, evaluate_once, fingerprint
from irtempo.model import Array


@dataclass(frozen=True)
class Slots:
    """Where named arrays lie in a flat vector."""

    shapes: Mapping[str, tuple[int, ...]]

    @cached_property
    def slices(self) -> dict[str, slice]:
        """The stretch of each array."""
        ends = np.cumsum([math.prod(shape) for shape in self.shapes.values()]).tolist()
        return dict(zip(self.shapes, map(slice, [0, *ends], ends), strict=False))

    def split(self, flat: NDArray) -> dict[str, NDArray]:
        """The arrays in the last axis of `flat`."""
        return {
            name: flat[..., at].reshape(flat.shape[:-1] + self.shapes[name])
            for name, at in self.slices.items()
        }


class FlatModel:
    """A model's unconstrained variables and the values to record, each laid out in a vector.

    Parameters
    ----------
    starting_values
        By name. Other variables start at the centre of their prior.
    recorded
        Free variables and deterministics.
    """

    def __init__(
        self, model: pm.Model, starting_values: Mapping[str, Array], recorded: Sequence[Array]
    ) -> None:
        self.model = model
        start = _unconstrained(model, starting_values)
        self.start = np.concatenate([value.ravel() for value in start.values()])
        self.variables = Slots({name: value.shape for name, value in start.items()})
        self.dims = {name: tuple(dims) for name, dims in model.named_vars_to_dims.items()}
        self.coords = {dim: labels for dim, labels in model.coords.items() if labels}
        self.recorded = Slots({variable.name: self._shape(variable) for variable in recorded})
        self._graphs = [model.logp(), *model.replace_rvs_by_values(recorded)]
        self._shared = [x for x in graph_inputs(self._graphs) if isinstance(x, SharedVariable)]
        self._sizes = pt.lvector("sizes")

    def graphs(self) -> tuple[Array, dict[str, Array]]:
        """The log density and the recorded values, in terms of the model's value variables."""
        logp, *values = rewrite_graph(self._graphs, include=("canonicalize", "stabilize"), exclude=BROKEN)
        return logp, dict(zip(self.recorded.shapes, values, strict=True))

    def value_variable(self, name: str) -> Array:
        """What stands for a free variable in `graphs`."""
        return self.model.rvs_to_values[self.model[name]]

    def pieces(self, point: Array) -> dict[Array, Array]:
        """Cut a symbolic vector into the value variables."""
        pieces, begin, axis = {}, 0, 0
        for variable in map(self.value_variable, self.variables.shapes):
            shape = [self._sizes[axis + k] if n is None else n for k, n in enumerate(variable.type.shape)]
            end, axis = begin + math.prod(shape), axis + len(shape)
            piece = point[begin:end].reshape(shape) if shape else point[begin]
            pieces[variable], begin = pt.specify_shape(piece, variable.type.shape), end
        return pieces

    def compile(
        self,
        build: Callable[[], Graph],
        example: Sequence[NDArray],
        code: Sequence[Any],
        tags: Sequence[str] = (),
    ) -> Callable[..., Any]:
        """Compile a function of the point, of arguments like `example`, and then of `data()`.

        `build` gives its inputs and outputs, without the data. It is not called if a function was cached for
        the same model graph, the same `tags`, and the same source of the modules that define `code`.
        """

        def with_data() -> Graph:
            inputs, outputs = build()
            data = {variable: variable.type() for variable in self._shared}
            return [*inputs, *data.values(), self._sizes], graph_replace(outputs, data, strict=False)

        key = fingerprint(
            self._graphs, [*self.variables.shapes, *self.recorded.shapes, *tags], [FlatModel, *code]
        )
        return compiled(key, contiguous([self.start, *example, *self.data()]), with_data)

    def data(self, **replacements: NDArray) -> list[NDArray]:
        """The last arguments of a compiled function, with some of the model's data replaced by name."""
        sizes = np.array([n for shape in self.variables.shapes.values() for n in shape], dtype=np.int64)
        return [*(replacements.get(str(x.name), x.get_value(borrow=True)) for x in self._shared), sizes]

    def _shape(self, variable: Array) -> tuple[int, ...]:
        if variable.name not in self.dims:
            return variable.type.shape
        lengths = [self.model.dim_lengths[dim] for dim in self.dims[variable.name]]
        return tuple(
            int(n.get_value() if isinstance(n, SharedVariable) else evaluate_once([n])[0]) for n in lengths
        )


def contiguous(arrays: Sequence[NDArray]) -> list[NDArray]:
    """Arrays in the layout that compiled functions assume."""
    return [np.require(array, requirements=["C", "W"]) for array in arrays]


def bound(function: Callable[..., Any], arguments: Sequence[NDArray]) -> Callable[[NDArray], Any]:
    """A compiled function with all its arguments given but the point."""
    rest = contiguous(arguments)
    return lambda point: function(np.ascontiguousarray(point, dtype=np.float64), *rest)


def joined(values: Sequence[Array]) -> Array:
    """Symbolic arrays as one vector."""
    return pt.concatenate([value.ravel() for value in values])


def _unconstrained(model: pm.Model, values: Mapping[str, Array]) -> dict[str, NDArray]:
    expressions = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies={
            rv: np.asarray(values[rv.name], dtype=float) for rv in model.free_RVs if rv.name in values
        },
        return_transformed=True,
    )
    return {
        rv.name: np.asarray(v, dtype=float)
        for rv, v in zip(model.free_RVs, evaluate_once(expressions), strict=True)
    }
