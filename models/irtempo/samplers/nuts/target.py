"""The PyMC model as one compiled function of a flat, whitened vector."""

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
from pytensor.graph import clone_replace, graph_replace, rewrite_graph
from pytensor.graph.traversal import graph_inputs

from irtempo.model import Array, Problem
from irtempo.model.declaration import AUXILIARY, declare, starting_values
from irtempo.model.tensors import TENSORS, Kernel
from irtempo.samplers.nuts import maps, valley
from irtempo.samplers.nuts.compiled import compiled, evaluate_once, fingerprint
from irtempo.samplers.nuts.maps import Whitening
from irtempo.samplers.nuts.transport import Transport
from irtempo.samplers.nuts.valley import Valleys

ITEM_MATRIX = ("item_parameters", "free_item_parameters")

_colour_pullback = Kernel(maps.colour_pullback, "f1 i1 i1 f1 f2 f1", [0])
_colour = Kernel(maps.colour, "f1 f1 i1 i1 f1 f2 f1", [0])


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
        self.guessing_prior = problem.model.response and problem.model.response.guessing_prior
        coordinates = problem.model.coordinates
        self.untransported = Transport.identity(coordinates, coordinates.to_matrix(problem.start, working=True))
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

        own = [
            rv
            for rv in model.free_RVs
            if rv.name not in AUXILIARY and "item" not in self.dims.get(rv.name, ())
        ]
        recorded = [*own, *model.deterministics]
        self.recorded = Slots({variable.name: _shape(model, variable) for variable in recorded})
        graphs = [model.logp(), *model.replace_rvs_by_values(recorded)]
        shared = [variable for variable in graph_inputs(graphs) if isinstance(variable, SharedVariable)]
        self._data = [(variable.name, variable.get_value(borrow=True)) for variable in shared]
        self._data.append(("sizes", np.array([n for shape in self.variables.shapes.values() for n in shape])))
        example = self._arguments(
            Whitening.identity(self.start), self.untransported, Valleys.none(), np.zeros(2)
        )
        key = fingerprint(
            graphs, [*self.variables.shapes, *self.recorded.shapes, *coordinates.labels], [Target, Kernel, Transport, Valleys, type(coordinates)]
        )
        self._function = compiled(key, [self.start, *example], lambda: self._whitened(model, graphs, shared))

    def __reduce__(self) -> tuple[Any, ...]:
        return Target, (self.problem,)  # a worker process compiles its own, from the disk cache

    def at(self, whitening: Whitening, transport: Transport, valleys: Valleys, nodes: NDArray) -> Callable[[NDArray], Any]:
        """The function z -> (log posterior, gradient, recorded values), for given maps and ability grid."""
        function, arguments = self._function, self._arguments(whitening, transport, valleys, nodes)
        return lambda z: function(np.ascontiguousarray(z, dtype=np.float64), *arguments)

    def _arguments(self, whitening: Whitening, transport: Transport, valleys: Valleys, nodes: NDArray) -> list[NDArray]:
        data = [nodes if name == "ability_grid" else value for name, value in self._data]
        limit = np.full(len(self.start), np.inf)
        if self.guessing_prior:
            limit[self.variables.slices[self.guessing_prior.variable].start + valleys.item] = valley.STEEPEST
        return [np.require(array, requirements="CW") for array in (*whitening, *transport, *valleys, limit, *data)]

    def _whitened(
        self, model: pm.Model, graphs: list[Array], shared: list[Array]
    ) -> tuple[list[Array], list[Array]]:
        """The inputs and outputs of the function, given the model's log density and recorded values."""
        z, limit, sizes = pt.dvector("z"), pt.dvector("limit"), pt.lvector("sizes")
        whitening = [pt.tensor(dtype=dtype, shape=(None,) * ndim) for dtype, ndim in _colour.types[1:]]
        transport = Transport(*(pt.tensor(shape=(None,) * a.ndim) for a in self.untransported))
        valleys = Valleys(pt.lvector(), pt.dtensor3(), pt.dtensor3(), pt.dmatrix())
        point = pt.dvector("point")
        pieces = _pieces(point, [model.rvs_to_values[rv] for rv in model.free_RVs], sizes)
        logp, *values = rewrite_graph(graphs, include=("canonicalize", "stabilize"))

        named = dict(zip(self.recorded.shapes, values, strict=True))
        mean, covariance = clone_replace([named["item_mean"], named["item_covariance"]], pieces)
        matrix = model.rvs_to_values[model[self.item_matrix]]
        free = (model["free_rows"], model["free_columns"]) if matrix.ndim == 1 else None
        offset = pt.zeros_like(transport.centre.T)[free].set(pieces[matrix]) if free else pieces[matrix]
        prior = self.guessing_prior
        guessing = clone_replace(named["guessing"], pieces) if prior else None
        working, log_jacobian = transport.apply(self.problem.model.coordinates, offset, mean, covariance, guessing)
        if prior:
            own, item = model.rvs_to_values[model[prior.variable]], valleys.item
            slope, intercept, logit, extra = valleys.apply(pieces[own][item], offset[item, 1], offset[item, 0], TENSORS)
            pieces[own] = pieces[own][item].inc((logit - TENSORS.logit(guessing[item])) / prior.sd)  # type: ignore[index]
            working, log_jacobian = working[item, :2].set(pt.stack([slope, intercept], axis=1)), log_jacobian + extra
        pieces[matrix] = pt.specify_shape(working[free] if free else working, matrix.type.shape)

        logp, *values = clone_replace([logp, *values], pieces)
        logp += log_jacobian
        force = pt.grad(logp, point)
        if prior:
            force = pt.clip(force, -limit, limit)
        outputs = [logp, _colour_pullback(force, *whitening[1:]), pt.concatenate([value.ravel() for value in values])]
        data = {variable: variable.type() for variable in shared}
        return [z, *whitening, *transport, *valleys, limit, *data.values(), sizes], graph_replace(outputs, data | {point: _colour(z, *whitening)}, strict=False)


def _pieces(point: Array, variables: Sequence[Array], sizes: Array) -> dict[Array, Array]:
    """Cut a flat vector into the variables. `sizes` lists all their dimensions, of which some are static."""
    pieces, begin, axis = {}, 0, 0
    for variable in variables:
        shape = [sizes[axis + k] if fixed is None else fixed for k, fixed in enumerate(variable.type.shape)]
        end, axis = begin + math.prod(shape), axis + len(shape)
        piece = point[begin:end].reshape(shape) if shape else point[begin]
        pieces[variable], begin = pt.specify_shape(piece, variable.type.shape), end
    return pieces


def _shape(model: pm.Model, variable: Array) -> tuple[int, ...]:
    if variable.name not in model.named_vars_to_dims:
        return variable.type.shape
    lengths = [model.dim_lengths[dim] for dim in model.named_vars_to_dims[variable.name]]
    return tuple(
        int(n.get_value() if isinstance(n, SharedVariable) else evaluate_once([n])[0]) for n in lengths
    )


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
