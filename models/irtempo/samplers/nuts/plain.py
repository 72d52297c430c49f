"""NUTS for a model that declares itself in PyMC: nothing is integrated out, and nutpie learns the scales."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.graph import clone_replace

from irtempo._compiled.flat import FlatModel, bound, joined
from irtempo._compiled.functions import Graph
from irtempo.other_models.standalone import RAW, StandaloneProblem
from irtempo.samplers.base import Arrays, Draws


class PlainTarget(FlatModel):
    """The log posterior, its gradient and the values to record, with no change of variable."""

    def __init__(self, problem: StandaloneProblem) -> None:
        self.problem, model = problem, problem.to_pymc()
        super().__init__(
            model, {}, [x for x in (*model.free_RVs, *model.deterministics) if not x.name.endswith(RAW)]
        )
        self._function = self.compile(self._of_a_vector, [], [PlainTarget])

    def __reduce__(self) -> tuple[Any, ...]:
        return PlainTarget, (self.problem,)  # a worker process compiles its own, from the disk cache

    @property
    def target(self) -> Self:
        """As a `Density`, it is its own target."""
        return self

    def function(self) -> Callable[[NDArray], Any]:
        """point -> (log posterior, gradient, recorded values)."""
        return bound(self._function, self.data())

    def first_point(self, rng: np.random.Generator) -> NDArray:
        """A point near the centre of the priors."""
        return self.start + rng.uniform(-0.3, 0.3, len(self.start))

    def draws(self, values: Arrays, stats: Arrays) -> Draws:
        """Set the persons apart from the rest."""
        persons = {name: x for name, x in values.items() if self.dims.get(name) == ("person",)}
        posterior = {name: x for name, x in values.items() if name not in persons}
        return Draws(
            posterior=posterior, dims=self.dims, coords=self.coords, stats=stats, persons=lambda: [persons]
        )

    def _of_a_vector(self) -> Graph:
        point, (logp, values) = pt.dvector("point"), self.graphs()
        logp, *recorded = clone_replace([logp, *values.values()], self.pieces(point))
        return [point], [logp, pt.grad(logp, point), joined(recorded)]
