"""NUTS for a model that declares itself in PyMC: nothing is integrated out, and nutpie learns the scales."""

import numpy as np

from irtempo.model import Problem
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
        model = problem.standalone.declared(problem)
        kept = [x for x in (*model.free_RVs, *model.deterministics) if not x.name.endswith(RAW)]
        self._flat = flat = FlatModel(model, {}, kept)
        self.density = Density(flat.plain_recording(), Whitening.scattering(flat.start), flat.by_person)
        self.attempts = [
            {"tune": sampler.tune or 400} | attempt for attempt in acceptance_rates(target_accept)
        ]

    def refine(self, values: Arrays) -> bool:
        """There is no quadrature to improve."""
        return False

    def draws(self, values: Arrays, stats: Arrays, seed: np.random.SeedSequence, history: History) -> Draws:
        """Set the persons apart from the rest."""
        dims, coords = self._flat.dims, self._flat.coords
        persons = {name: x for name, x in values.items() if dims.get(name) == ("person",)}
        posterior = {name: x for name, x in values.items() if name not in persons}
        return Draws(
            posterior=posterior,
            dims=dims,
            coords=coords,
            stats=stats,
            persons=lambda: [persons],
            history=history,
        )
