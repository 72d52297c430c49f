"""Making the ability grid follow the data."""

from collections.abc import Sequence

import numpy as np

from irtempo.model import Items, Problem
from irtempo.persons.integrated.ability import AbilityGrid
from irtempo.persons.integrated.likelihood import IntegratedLikelihood

MOST_NODES = 1024


def adequate(problem: Problem, grid: AbilityGrid, draws: Sequence[Items], *, tolerance: float) -> AbilityGrid:
    """The given grid if it is good enough at these draws, or else a finer or wider one that is.

    A grid is judged against one twice as fine and against one that reaches further. The error is the root
    sum of squares of the changes in the persons' log likelihoods, averaged over the draws.
    """
    likelihood = IntegratedLikelihood.of(problem, grid)

    def integrals(on: AbilityGrid) -> np.ndarray:
        there = likelihood.on(on)
        return np.array(
            [there.ability_integrals(draw, problem.cohort(draw), draw.get("speed")) for draw in draws]
        )

    while grid.size < MOST_NODES:
        here = integrals(grid)
        coarse, narrow = (
            np.linalg.norm(integrals(better) - here, axis=1).mean() > tolerance
            for better in (grid.with_size(2 * grid.size), grid.widened())
        )
        if not (coarse or narrow):
            break
        grid = grid.with_size(1.15 * grid.size) if coarse else grid.widened()
    return grid
