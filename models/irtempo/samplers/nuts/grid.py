"""Making the ability grid follow the data."""

from collections.abc import Sequence

import numpy as np

from irtempo.model import Items, Problem
from irtempo.persons import Grid, Posterior, posterior

MOST_NODES = 1024


def at_draw(problem: Problem, draw: Items, grid: Grid) -> Posterior:
    """Everybody's posterior given one draw of what NUTS samples, which may include their speeds."""
    options = {"grid": grid, "known_speed": draw.get("speed"), "normal_speed": True}
    return posterior(problem.model, draw, problem.cohort(draw), problem.cells, **options)


def adequate(problem: Problem, grid: Grid, draws: Sequence[Items], *, tolerance: float) -> Grid:
    """The given grid if it is good enough at these draws, or else a finer or wider one that is.

    A grid is judged against one twice as fine and against one that reaches further. The error is the root
    sum of squares of the changes in the persons' log likelihoods, averaged over the draws.
    """

    def integrals(on: Grid) -> np.ndarray:
        return np.array([at_draw(problem, draw, on).log_evidence for draw in draws])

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
