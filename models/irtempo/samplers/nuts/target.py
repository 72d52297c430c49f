"""The marginal PyMC model after the changes of variable, which stay outside its graph."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray

from irtempo._compiled.tape.graphs import Reader
from irtempo._compiled.tape.recording import Tape, span
from irtempo._compiled.tensors import TENSORS
from irtempo.graph.declaration import AUXILIARY, declare, starting_values
from irtempo.graph.marginal import GRID
from irtempo.model import Array, Problem
from irtempo.persons.integrated.ability import AbilityGrid
from irtempo.samplers.nuts.flat import FlatModel, Recording
from irtempo.samplers.nuts.reparameterise.guessing import Valleys
from irtempo.samplers.nuts.reparameterise.items import Transport


class Target(FlatModel):
    """The log posterior and the values to keep, as functions of the vector that NUTS moves.

    In that vector, the place of the item parameters is taken by their offsets under a `Transport`.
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
        self._transport = Transport(*map(_like, self.untransported))
        self._kept: dict = {}
        self._latest: tuple[AbilityGrid, NDArray, Recording] | None = None

    def at(self, transport: Transport, valleys: Valleys, grid: AbilityGrid) -> Recording:
        """The recording for given maps and ability grid. Another transport needs no new tape."""
        if (
            self._latest is None
            or self._latest[0] != grid
            or not np.array_equal(self._latest[1], valleys.stairs)
        ):
            self._latest = grid, valleys.stairs, self._record(valleys, grid)
        recording = self._latest[2]
        return replace(
            recording,
            settings=[(place, x) for (place, _), x in zip(recording.settings, transport, strict=True)],
        )

    def _record(self, valleys: Valleys, grid: AbilityGrid) -> Recording:
        tape = Tape()
        point = tape.new(self.start.shape, smooth=True)
        arrays = [tape.new(array.shape, smooth=False) for array in self.untransported]
        given = self.by_variable(self.pieces(point))
        changed, log_jacobian = self._maps(valleys)
        reader = Reader(given | dict(zip(self._transport, arrays, strict=True)), self._kept)
        *values, extra = reader.read([*changed.values(), log_jacobian])
        given |= self.by_variable(dict(zip(changed, values, strict=True)))
        given |= {self.model[GRID]: grid.nodes} if GRID in self.model.named_vars else {}
        recording = self.recorded(point, reader.given(given), extra)
        return replace(recording, settings=[*zip(map(span, arrays), self.untransported, strict=True)])

    def _maps(self, valleys: Valleys) -> tuple[dict[str, Array], Array]:
        """Graphs of the variables that the maps change, and of the log Jacobian, in terms of the offsets."""
        (offset, working, log_jacobian), prior = self._transported, self.guessing_prior
        changed = {}
        if prior and len(item := valleys.item):
            own = self.model.rvs_to_values[self.model[prior.variable]]
            slope, intercept, logit, extra = valleys.apply(
                own[item], offset[item, 1], offset[item, 0], TENSORS
            )
            changed[prior.variable] = own[item].inc(
                (logit - TENSORS.logit(self.graphs["guessing"][item])) / prior.sd
            )
            working, log_jacobian = (
                working[item, :2].set(pt.stack([slope, intercept], axis=1)),
                log_jacobian + extra,
            )
        free = np.nonzero(~self.problem.fixed)
        return changed | {
            self.item_matrix: working[free] if self.problem.fixed.any() else working
        }, log_jacobian

    @cached_property
    def _transported(self) -> tuple[Array, Array, Array]:
        """Graphs of the offsets and the working coordinates, as items x coordinates, and the log Jacobian."""
        fixed, graphs = self.problem.fixed, self.graphs
        offset = self.model.rvs_to_values[self.model[self.item_matrix]]
        offset = pt.zeros(fixed.shape)[np.nonzero(~fixed)].set(offset) if fixed.any() else offset
        domain = (
            graphs["item_mean"][None],
            graphs["item_covariance"],
            graphs["guessing"] if self.guessing_prior else None,
        )
        return offset, *self._transport.apply(self.problem.model.coordinates, offset, *domain)


def _like(array: NDArray) -> Array:
    return pt.tensor(shape=(None,) * array.ndim)
