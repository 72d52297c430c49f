"""The marginal PyMC model after the changes of variable, which stay outside its graph."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.graph import graph_replace
from pytensor.graph.traversal import ancestors

from irtempo._compiled.tape.graphs import Reader
from irtempo._compiled.tape.recording import Tape, span
from irtempo._compiled.tensors import TENSORS
from irtempo.graph.declaration import declare
from irtempo.graph.marginal import GRID
from irtempo.graph.start import starting_values
from irtempo.model import Array, Problem
from irtempo.model.shape import SHAPE
from irtempo.model.variables import AUXILIARY, FAMILY_FACTOR, FAMILY_OFFSET, OFFSETS, UNKEPT
from irtempo.persons import Grid
from irtempo.samplers.nuts.domain import Domain
from irtempo.samplers.nuts.flat import FlatModel, Recording
from irtempo.samplers.nuts.reparameterise.families import family_offsets
from irtempo.samplers.nuts.reparameterise.guessing import Ridges
from irtempo.samplers.nuts.reparameterise.items import Transport


class Target(FlatModel):
    """The log posterior and the values to keep, as functions of the vector that NUTS moves.

    In that vector, the place of the item parameters is taken by their offsets under a `Transport`. The
    maps act on the variables that they know, and only where an edit has left those as they were.
    """

    def __init__(self, problem: Problem) -> None:
        edit, coordinates = problem.edit, problem.model.coordinates
        model = declare(problem, marginal=True) if edit is None else edit.pymc_model
        prior = problem.model.response and problem.model.response.guessing_prior
        changed, added = ((), ()) if edit is None else (edit.changed, edit.added)
        # What the other variables imply need not be kept, unless an edit may have broken that link.
        implied = {*AUXILIARY, *([prior.variable] if prior else [])} if edit is None else OFFSETS
        kept = [rv for rv in model.free_RVs if rv.name not in implied - {FAMILY_OFFSET}]
        kept += [x for x in model.deterministics if x.name not in UNKEPT]
        kept += [
            model[name] for name in changed if model.named_vars.get(name) in model.data_vars
        ]  # fixed by pm.do
        super().__init__(model, starting_values(problem), kept)
        self.problem, self.domain = problem, Domain.of(model)
        self.added = [name for name in (*added, SHAPE) if name in self.variables.shapes]
        self.item_matrix: str | None = "free_item_parameters" if problem.fixed.any() else "item_parameters"
        estimated = prior and not problem.is_known("guessing").all()
        self.guessing_prior = (
            prior if prior and estimated and not {"guessing", prior.variable} & {*changed} else None
        )
        self.has_usual_items = not {*problem.model.item_names} & {*changed}
        self.untransported = Transport.identity(
            coordinates, coordinates.to_matrix(problem.start, working=True)
        )
        self._transport = Transport(*map(_like, self.untransported))
        self._kept: dict = {}
        self._latest: tuple[Grid, NDArray, Recording] | None = None
        if self._can_transport():
            self.start[self.variables.slices[self.item_matrix]] = 0
        else:
            self.item_matrix = self.guessing_prior = None

    @property
    def has_grid(self) -> bool:
        """Whether ability is integrated on a grid."""
        return GRID in self.model.named_vars

    def at(self, transport: Transport, ridges: Ridges, grid: Grid) -> Recording:
        """The recording for given maps and ability grid. Another transport needs no new tape."""
        if (
            self._latest is None
            or self._latest[0] != grid
            or not np.array_equal(self._latest[1], ridges.stairs)
        ):
            self._latest = grid, ridges.stairs, self._record(ridges, grid)
        recording = self._latest[2]
        return replace(
            recording,
            settings=[(place, x) for (place, _), x in zip(recording.settings, transport, strict=True)],
        )

    def _record(self, ridges: Ridges, grid: Grid) -> Recording:
        tape = Tape()
        point = tape.new(self.start.shape, smooth=True)
        arrays = [tape.new(array.shape, smooth=False) for array in self.untransported]
        given = self.by_variable(self.pieces(point))
        changed, working, log_jacobian = self._maps(ridges)
        reader = Reader(given | dict(zip(self._transport, arrays, strict=True)), self._kept)
        *values, working, extra = reader.read([*changed.values(), working, log_jacobian])
        given |= self.by_variable(dict(zip(changed, values, strict=True)))
        given |= {self.model[GRID]: grid.nodes} if self.has_grid else {}
        recording = self.recorded(point, reader.given(given), extra, working=working)
        return replace(recording, settings=[*zip(map(span, arrays), self.untransported, strict=True)])

    def _maps(self, ridges: Ridges) -> tuple[dict[str, Array], Array, Array]:
        """Graphs of the variables that change, of the items' working coordinates and of the log Jacobian."""
        if self.item_matrix is None:
            return {}, pt.zeros(()), pt.zeros(())
        (offset, working, log_jacobian), prior, fixed = (
            self._transported,
            self.guessing_prior,
            self.problem.fixed,
        )
        changed = {}
        if self._families is not None:
            changed[FAMILY_OFFSET], log_jacobian = self._families[0], log_jacobian + self._families[1]
        if prior and len(item := ridges.item):
            own = self.unconstrained(prior.variable)
            slope, intercept, logit, extra = ridges.apply(
                own[item], offset[item, 1], offset[item, 0], TENSORS
            )
            changed[prior.variable] = own[item].inc(
                (logit - TENSORS.logit(self.graphs["guessing"][item])) / prior.sd
            )
            working, log_jacobian = (
                working[item, :2].set(pt.stack([slope, intercept], axis=1)),
                log_jacobian + extra,
            )
        changed[self.item_matrix] = working[np.nonzero(~fixed)] if fixed.any() else working
        return changed, working, log_jacobian

    @cached_property
    def _transported(self) -> tuple[Array, Array, Array]:
        """Graphs of the offsets and the working coordinates, as items x coordinates, and the log Jacobian."""
        assert self.item_matrix is not None
        fixed, offset = self.problem.fixed, self.unconstrained(self.item_matrix)
        offset = pt.zeros(fixed.shape)[np.nonzero(~fixed)].set(offset) if fixed.any() else offset
        guessing = self.graphs["guessing"] if self.guessing_prior else None
        priors = self._domain[2:]
        if self._families is not None:
            priors = graph_replace(
                priors, {self.unconstrained(FAMILY_OFFSET): self._families[0]}, strict=False
            )
        return offset, *self._transport.apply(
            self.problem.model.coordinates, offset, priors[0], priors[1], guessing
        )

    @cached_property
    def _families(self) -> tuple[Array, Array] | None:
        """Graphs of the families' offsets and of the log Jacobian, if a map sets them."""
        if not self.transports_families:
            return None
        sampled, (location, covariance, *_) = self.unconstrained(FAMILY_OFFSET), self._domain
        zeros = pt.zeros(self.variables.shapes[FAMILY_OFFSET])
        mean = graph_replace(location, {sampled: zeros}, strict=False)
        (factor,) = self.model.replace_rvs_by_values([self.model[FAMILY_FACTOR]])
        return family_offsets(self.problem, self._transport, sampled, mean, covariance, factor)

    @property
    def transports_families(self) -> bool:
        """Whether the place of the families' offsets in the vector is taken by other ones."""
        edit = self.problem.edit
        touched = edit and {"item_covariance", FAMILY_FACTOR, FAMILY_OFFSET} & {*edit.changed}
        return bool(self.item_matrix and FAMILY_OFFSET in self.variables.shapes and not touched)

    @cached_property
    def _domain(self) -> list[Array]:
        """Graphs of the item domain's mean and covariance, and then of the items' own."""
        domain = self.domain
        assert domain is not None
        graphs = [domain.location, domain.covariance, domain.own_mean, domain.own_covariance]
        return self.model.replace_rvs_by_values(graphs)

    def _can_transport(self) -> bool:
        """Whether the items are still variables, with a domain that depends on nothing that maps change."""
        if self.item_matrix not in self.variables.shapes or self.domain is None:
            return False
        moved = [str(self.item_matrix), *([self.guessing_prior.variable] if self.guessing_prior else [])]
        return not {*map(self.unconstrained, moved)} & {*ancestors(self._domain)}


def _like(array: NDArray) -> Array:
    return pt.tensor(shape=(None,) * array.ndim)
