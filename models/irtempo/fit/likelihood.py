"""Each person's log likelihood in each draw, with their ability and speed integrated out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from irtempo.fit.draws import Draw, each_draw, without_persons
from irtempo.fit.rival_likelihood import rival_log_likelihood
from irtempo.model.cells import Cells
from irtempo.other_models import Standalone
from irtempo.persons import Grid, Points, posterior
from irtempo.samplers.nuts.grid import adequate

if TYPE_CHECKING:
    from irtempo.fit.fit import Fit

POINTS = 256
"""For each person with several abilities."""

QUADRATURE_WORK = 30
"""How much more a cell costs where speed has no closed form."""


@dataclass(frozen=True)
class PersonLikelihood:
    """What leaving out a person rests on. Times count as densities of seconds under every model."""

    fit: "Fit"

    @cached_property
    def measured(self) -> NDArray:
        """The persons who have data that the model describes."""
        cells = self.fit.problem.cells
        return np.flatnonzero(cells.answer_counts + cells.time_counts)

    @property
    def work(self) -> int:
        """What one draw costs, in cells of the default model."""
        problem, cells = self.fit.problem, len(self.fit.problem.data.item)
        if isinstance(problem.model, Standalone) or problem.model.dimensions:
            return cells * POINTS
        closed = problem.is_linear or (problem.speed_in_closed_form and not problem.data.times.censored.any())
        return cells * (1 if problem.model.time is None or closed else QUADRATURE_WORK)

    def blocks(self, draws: xr.Dataset, rows: NDArray) -> Iterator[NDArray]:
        """Arrays of draws x persons, for one block of the persons in `rows` after another."""
        problem, each = self.fit.problem, [draw for _, draw in each_draw(without_persons(draws))]
        if problem.edit is not None:
            problem.edit.require_whole_likelihood("leave-one-out values")
        options = {}
        if (
            not isinstance(problem.model, Standalone)
            and problem.model.response
            and not problem.model.dimensions
        ):
            options["grid"] = adequate(problem, Grid.standard(), each[:: len(each) // 4], tolerance=0.01)
        for some, cells in problem.cells.take(rows).blocks():
            yield self._of_block(each, rows[some], cells, options)

    def _of_block(self, draws: list[Draw], rows: NDArray, cells: Cells, options: dict[str, Any]) -> NDArray:
        problem, model = self.fit.problem, self.fit.model
        if isinstance(model, Standalone):
            return rival_log_likelihood(self.fit, draws, rows)
        if model.dimensions:
            first = posterior(model, draws[0], problem.cohort(draws[0]).of(rows), cells)
            options = {"points": Points.even(len(model.dimensions), POINTS), "known_modes": first.modes}
        return np.array(
            [posterior(model, d, problem.cohort(d).of(rows), cells, **options).log_evidence for d in draws]
        )
