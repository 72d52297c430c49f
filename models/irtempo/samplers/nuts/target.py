"""The PyMC model as one compiled function of a flat, whitened vector."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.initial_point import make_initial_point_expression
from pytensor.compile import SharedVariable
from pytensor.graph import clone_replace, graph_replace, rewrite_graph
from pytensor.graph.traversal import graph_inputs

from irtempo.model import Array, Problem
from irtempo.model.declaration import AUXILIARY, declare, starting_values
from irtempo.model.tensors import register
from irtempo.samplers.nuts import maps
from irtempo.samplers.nuts.compiled import compile_without_gil, evaluate_once
from irtempo.samplers.nuts.maps import Transport, Whitening

ITEM_MATRIX = ("item_parameters", "free_item_parameters")

_colour_pullback = register(maps.colour_pullback, [0])
_colour = register(maps.colour, [0], lambda x, _, g: {0: _colour_pullback(g[0], *x[2:])})
_transport_pullback = register(maps.transport_pullback, [4, 5, 6])
_transport = register(
    maps.transport,
    [3, None, 5, 3],
    lambda x, out, g: dict(enumerate(_transport_pullback(*g[:2], *out[2:], *x[:3], *x[4:6]))),
)


@dataclass(frozen=True)
class Slots:
    """Where named arrays lie in a flat vector."""

    shapes: Mapping[str, tuple[int, ...]]

    @cached_property
    def slices(self) -> dict[str, slice]:
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self.shapes.values()]).tolist()
        return dict(zip(self.shapes, map(slice, [0, *ends], ends), strict=False))

    def split(self, flat: NDArray) -> dict[str, NDArray]:
        """The arrays in the last axis of `flat`."""
        return {
            name: flat[..., at].reshape(flat.shape[:-1] + self.shapes[name])
            for name, at in self.slices.items()
        }


class Target:
    """The log posterior and its gradient, and the values to record, at a whitened point.

    The compiled function takes every size and every number of the data as an argument, so that one
    compilation serves all data sets and all later processes.

    Attributes
    ----------
    start : ndarray
        The starting values of the model's unconstrained variables, with 0 for the items' offsets.
    variables, recorded : Slots
        The layout of those variables, and of the recorded values.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        model = declare(problem, marginal=True)
        start = _unconstrained(model, starting_values(problem))
        self.variables = Slots({name: value.shape for name, value in start.items()})
        self.item_matrix = next(name for name in ITEM_MATRIX if name in start)
        start[self.item_matrix] = np.zeros_like(start[self.item_matrix])
        self.start = np.concatenate([value.ravel() for value in start.values()])
        self.dims = {name: tuple(dims) for name, dims in model.named_vars_to_dims.items()}
        self.coords = {
            dim: labels for dim, labels in model.coords.items() if labels and dim not in problem.coords
        }
        self._function, self._data, shapes = _compile(model, self)
        self.recorded = Slots(shapes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Target, (self.problem,)  # a worker process compiles its own, from the disk cache

    def at(self, whitening: Whitening, transport: Transport, nodes: NDArray) -> Callable[[NDArray], Any]:
        """The function z -> (log posterior, gradient, recorded values), for given maps and ability grid."""
        data = [nodes if name == "ability_grid" else value for name, value in self._data]
        arguments = [np.require(array, requirements="CW") for array in (*whitening, *transport, *data)]
        function = self._function
        return lambda z: function(z, *arguments)


def _unconstrained(model: pm.Model, values: Mapping[str, Array]) -> dict[str, NDArray]:
    """Starting values on the sampler's scale; variables without one start at their prior's centre."""
    strategies = {rv: values.get(rv.name) for rv in model.free_RVs}
    expressions = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies={
            rv: v if v is None else np.asarray(v, dtype=float) for rv, v in strategies.items()
        },
        return_transformed=True,
    )
    return {
        rv.name: np.asarray(v, dtype=float)
        for rv, v in zip(model.free_RVs, evaluate_once(expressions), strict=True)
    }


def _compile(
    model: pm.Model, target: Target
) -> tuple[Any, list[tuple[str, NDArray]], dict[str, tuple[int, ...]]]:
    own = [
        rv for rv in model.free_RVs if rv.name not in AUXILIARY and "item" not in target.dims.get(rv.name, ())
    ]
    recorded = [*own, *model.deterministics]
    names = [variable.name for variable in recorded]
    logp, *values = rewrite_graph(
        [model.logp(), *model.replace_rvs_by_values(recorded)], include=("canonicalize", "stabilize")
    )

    z = pt.dvector("z")
    whitening = [
        pt.as_tensor(a).type.clone(shape=(None,) * a.ndim)() for a in Whitening.identity(np.zeros(2))
    ]
    transport = [pt.tensor(shape=(None,) * a.ndim) for a in Transport.identity(np.zeros((2, 2)))]
    point, pieces, sizes, begin = _colour(z, *whitening), {}, {}, 0
    for rv in model.free_RVs:
        variable, shape = model.rvs_to_values[rv], target.variables.shapes[rv.name]
        if None in variable.type.shape:
            sizes[size := pt.tensor(dtype="int64", shape=(len(shape),))] = np.array(shape)
            shape = tuple(size[k] if fixed is None else fixed for k, fixed in enumerate(variable.type.shape))
        end = begin + np.prod(shape, dtype=object)
        pieces[variable] = (
            pt.specify_shape(point[begin:end].reshape(shape), variable.type.shape) if shape else point[begin]
        )
        begin = end

    matrix = model.rvs_to_values[model[target.item_matrix]]
    mean, root = clone_replace(
        [values[names.index(name)] for name in ("item_mean", "item_covariance_root")], pieces
    )
    inverse_root = pt.linalg.solve_triangular(root, pt.eye(root.shape[0]), lower=True)
    if matrix.ndim == 2:
        offset = pieces[matrix].T
    else:
        free = model["free_columns"], model["free_rows"]
        offset = pt.zeros_like(transport[0])[free].set(pieces[matrix])
    working, log_jacobian, _, _ = _transport(offset, mean, inverse_root.T @ inverse_root, *transport)
    pieces[matrix] = pt.specify_shape(working.T if matrix.ndim == 2 else working[free], matrix.type.shape)
    logp, *values = clone_replace([logp, *values], pieces)
    logp += log_jacobian[0]
    outputs = [logp, pt.grad(logp, z), pt.concatenate([value.ravel() for value in values])]

    shared = {v: v.type() for v in graph_inputs(outputs) if isinstance(v, SharedVariable)}
    function = compile_without_gil(
        [z, *whitening, *transport, *sizes, *shared.values()], graph_replace(outputs, shared)
    )
    data = [("", size) for size in sizes.values()] + [(v.name, v.get_value(borrow=True)) for v in shared]
    lengths = {
        dim: int(length.eval() if not isinstance(length, SharedVariable) else length.get_value())
        for dim, length in model.dim_lengths.items()
    }
    shapes = {
        v.name: tuple(lengths[dim] for dim in target.dims[v.name]) if v.name in target.dims else v.type.shape
        for v in recorded
    }
    return function, data, shapes
