"""Settling `Population(shape="auto")` before sampling, from the geometry that sampling needs anyway.

The test is made near the bulk as reached from classical estimates. A chain may go on from there until
guessing has absorbed the skew, and its draws would then hide much of it.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from irtempo.model import Problem
from irtempo.model.first_level import item_parameters
from irtempo.persons import posterior
from irtempo.persons.normality import Normality
from irtempo.samplers.nuts.geometry import Geometry
from irtempo.samplers.nuts.target import Target

DRAWS = 8
"""From the normal curve. They show which parameters are estimated, and how much the items differ."""


def _is_open(problem: Problem) -> bool:
    """Whether the data are to decide the shape of ability."""
    model = problem.model
    single = model.response is not None and not model.dimensions
    return single and model.population.shape == "auto" and problem.edit is None


def settled(target: Target, find: Callable[[Target], Geometry]) -> Geometry:
    """The geometry of the target or, if ability is far from normal, of its model with a flexible shape."""
    geometry, problem = find(target), target.problem
    if not (_is_open(problem) and normality(geometry).is_untenable):
        return geometry
    population = replace(problem.model.population, shape="flexible")
    return find(Target(replace(problem, model=replace(problem.model, population=population))))


def normality(geometry: Geometry) -> Normality:
    """The signs of another shape, at the centre of the geometry of a normal model."""
    problem, centre, function = geometry.target.problem, geometry.mode(), geometry.function()
    assert problem.model.response is not None
    names, points = (
        problem.model.response.names,
        np.random.default_rng(0).normal(size=(DRAWS, len(geometry.origin))),
    )
    each = [[values[name].copy() for name in names] for values in map(function.values, points)]
    return Normality(
        problem.model.response,
        item_parameters(problem.model, centre),
        problem.cohort(centre),
        problem.cells,
        lambda cells, cohort: posterior(problem.model, centre, cohort, cells),
        dict(zip(names, map(np.array, zip(*each, strict=True)), strict=True)),
        problem.weights,
    )
