"""NUTS for a model that declares itself in PyMC: nothing is integrated out, and nutpie learns the scales."""

import numpy as np
import pymc as pm

from irtempo.graph.dims import dims_of
from irtempo.model import Array, Problem
from irtempo.other_models.standalone import RAW
from irtempo.samplers.base import Arrays, Draws, History, MarkovSampler
from irtempo.samplers.nuts.density import Density
from irtempo.samplers.nuts.flat import FlatModel
from irtempo.samplers.nuts.reparameterise.whitening import Whitening
from irtempo.samplers.nuts.restarts import acceptance_rates


class Plain:
    """The `Route` with no change of variable."""

    most_steps = np.inf

    def __init__(self, problem: Problem, sampler: MarkovSampler, target_accept: float | None) -> None:
        self._model = model = problem.standalone.declared(problem)
        flat = FlatModel(model, {}, reported(model))
        self.density = Density(flat.plain_recording(), Whitening.scattering(flat.start), flat.by_person)
        self.attempts = [
            {"tune": sampler.tune or 400} | attempt for attempt in acceptance_rates(target_accept)
        ]

    def refine(self, values: Arrays) -> bool:
        """There is no quadrature to improve."""
        return False

    def draws(self, values: Arrays, stats: Arrays, seed: np.random.SeedSequence, history: History) -> Draws:
        """The persons are among the values already."""
        return with_own_persons(self._model, values, stats, history)


def reported(model: pm.Model) -> list[Array]:
    """The variables that a fit keeps."""
    return [x for x in (*model.free_RVs, *model.deterministics) if not x.name.endswith(RAW)]


def with_own_persons(model: pm.Model, values: Arrays, stats: Arrays, history: History) -> Draws:
    """The draws of a model that samples its persons, who are set apart from the rest."""
    dims = {name: dims_of(model, name, model[name].ndim) for name in values}
    coords = {dim: labels for dim, labels in model.coords.items() if labels}
    persons = {name: x for name, x in values.items() if dims[name] == ("person",)}
    posterior = {name: x for name, x in values.items() if name not in persons}
    return Draws(
        posterior=posterior,
        dims=dims,
        coords=coords,
        stats=stats,
        persons=lambda: [persons],
        history=history,
    )
