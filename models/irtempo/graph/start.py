"""Where sampling starts."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
from numpy.typing import NDArray
from pymc.initial_point import make_initial_point_expression

from irtempo._compiled.tape.graphs import evaluate
from irtempo.graph.item_priors import own_priors_start
from irtempo.graph.transforms import PartialCorrelations
from irtempo.model import Array, Problem


def starting_values(problem: Problem) -> dict[str, Array]:
    """Classical estimates of the PyMC variables, by name. Names that a form lacks are to be ignored."""
    coordinates, classical = problem.model.coordinates, problem.classical
    matrix = coordinates.to_matrix(problem.start)
    speed_sd, count = classical.speed_sd, len(problem.model.dimensions)
    return {
        "ability": np.multiply.outer(classical.ability, np.ones(count)) if count else classical.ability,
        "speed": classical.speed / (1.0 if "speed_sd" in problem.estimated else speed_sd),
        "population_speed_sd": speed_sd,
        "speed_residual_variance": speed_sd**2,
        "item_parameters": matrix,
        "free_item_parameters": coordinates.to_matrix(problem.start, working=True)[~problem.fixed],
        **problem.model.item_domain.start(matrix),
        **own_priors_start(problem, matrix),
        **problem.start,
    }


def unconstrained(model: pm.Model, values: Mapping[str, Array]) -> dict[str, NDArray]:
    """The model's starting point on the sampler's scales, from its own initial values or else these."""
    strategies = {  # PyMC would compile a loop that draws such a matrix, only to learn its size
        rv: np.eye(model.rvs_to_transforms[rv].size)
        for rv in model.free_RVs
        if isinstance(model.rvs_to_transforms[rv], PartialCorrelations)
    }
    strategies |= {rv: np.asarray(values[rv.name], dtype=float) for rv in model.free_RVs if rv.name in values}
    strategies |= {rv: value for rv, value in model.rvs_to_initial_values.items() if value is not None}
    expressions = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies=strategies,
        return_transformed=True,
    )
    start = (np.array(value, dtype=float) for value in evaluate(expressions))
    # A classical estimate can lie outside the bounds of a user's prior.
    return {rv.name: np.where(np.isfinite(x), x, 0.0) for rv, x in zip(model.free_RVs, start, strict=True)}


def constrained(model: pm.Model, values: Mapping[str, Array]) -> dict[str, NDArray]:
    """The same point on the variables' own scales, as `pm.sample` takes it."""
    start = unconstrained(model, values)
    point = {model.rvs_to_values[model[name]]: x for name, x in start.items()}
    return dict(zip(start, evaluate(model.replace_rvs_by_values(model.free_RVs), point), strict=True))
