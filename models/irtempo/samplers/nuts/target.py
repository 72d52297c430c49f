"""The integrated PyMC model as one compiled function of a whitened vector."""

from collections.abc import Callable
from typing import Any

import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.graph import clone_replace, graph_replace

from irtempo._compiled.flat import FlatModel, bound, joined
from irtempo._compiled.functions import Graph
from irtempo._compiled.tensors import TENSORS, Kernel
from irtempo.graph.declaration import AUXILIARY, declare, starting_values
from irtempo.model import Array, Problem
from irtempo.samplers.nuts.reparameterise import maps
from irtempo.samplers.nuts.reparameterise.maps import Whitening
from irtempo.samplers.nuts.reparameterise.transport import Transport
from irtempo.samplers.nuts.reparameterise.valley import Valleys

_colour = Kernel(maps.colour, "f1 f1 i1 i1 f1 f2 f1", [0])
_colour_pullback = Kernel(maps.colour_pullback, "f1 i1 i1 f1 f2 f1", [0])


class Target(FlatModel):
    """The log posterior, its gradient and the values to record, after the changes of variable.

    In the flat vector, the place of the item parameters is taken by their offsets under a `Transport`.
    """

    def __init__(self, problem: Problem) -> None:
        model = declare(problem, marginal=True)
        of_items = {name for name, dims in model.named_vars_to_dims.items() if "item" in dims}
        own = [rv for rv in model.free_RVs if rv.name not in AUXILIARY | of_items]
        super().__init__(model, starting_values(problem), [*own, *model.deterministics])
        self.problem, coordinates = problem, problem.model.coordinates
        self.guessing_prior = problem.model.response and problem.model.response.guessing_prior
        self.item_matrix = "free_item_parameters" if problem.fixed.any() else "item_parameters"
        self.start[self.variables.slices[self.item_matrix]] = 0
        self.untransported = Transport.identity(
            coordinates, coordinates.to_matrix(problem.start, working=True)
        )
        example = [*Whitening.identity(self.start), *self.untransported, *Valleys.none()]
        code = [Target, Kernel, Transport, Valleys, type(coordinates)]
        self._function = self.compile(self._whitened, example, code, coordinates.labels)

    def __reduce__(self) -> tuple[Any, ...]:
        return Target, (self.problem,)  # a worker process compiles its own, from the disk cache

    def at(
        self, whitening: Whitening, transport: Transport, valleys: Valleys, nodes: NDArray
    ) -> Callable[[NDArray], Any]:
        """The function z -> (log posterior, gradient, recorded values), for given maps and ability grid."""
        return bound(self._function, [*whitening, *transport, *valleys, *self.data(ability_grid=nodes)])

    def _whitened(self) -> Graph:
        z, point = pt.dvector("z"), pt.dvector("point")
        whitening = Whitening(*map(_like, Whitening.identity(self.start)))
        transport, valleys = Transport(*map(_like, self.untransported)), Valleys(*map(_like, Valleys.none()))
        (logp, values), pieces, prior = self.graphs(), self.pieces(point), self.guessing_prior

        matrix = self.value_variable(self.item_matrix)
        free = (self.model["free_rows"], self.model["free_columns"]) if matrix.ndim == 1 else None
        offset = pt.zeros_like(transport.centre.T)[free].set(pieces[matrix]) if free else pieces[matrix]
        given = ["item_mean", "item_covariance", *(["guessing"] if prior else [])]
        domain = clone_replace([values[name] for name in given], pieces)
        working, log_jacobian = transport.apply(self.problem.model.coordinates, offset, *domain)
        if prior:
            own, item = self.value_variable(prior.variable), valleys.item
            slope, intercept, logit, extra = valleys.apply(
                pieces[own][item], offset[item, 1], offset[item, 0], TENSORS
            )
            pieces[own] = pieces[own][item].inc((logit - TENSORS.logit(domain[2][item])) / prior.sd)
            working, log_jacobian = (
                working[item, :2].set(pt.stack([slope, intercept], axis=1)),
                log_jacobian + extra,
            )
        pieces[matrix] = pt.specify_shape(working[free] if free else working, matrix.type.shape)

        logp, *recorded = clone_replace([logp, *values.values()], pieces)
        logp += log_jacobian
        force = pt.grad(logp, point)
        if prior:
            positions = self.pieces(pt.arange(point.size))[own][item]
            force = force[positions].set(pt.clip(force[positions], -valleys.steepest, valleys.steepest))
        outputs = [logp, _colour_pullback(force, *whitening[1:]), joined(recorded)]
        return [z, *whitening, *transport, *valleys], graph_replace(outputs, {point: _colour(z, *whitening)})


def _like(array: NDArray) -> Array:
    return pt.tensor(dtype=array.dtype, shape=(None,) * array.ndim)
