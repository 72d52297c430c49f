"""The model in PyMC: the second level once, then either the full first level or the integrated one."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from irtempo.model.arrays import Array, Items, take
from irtempo.model.cohort import Cohort
from irtempo.model.coordinates import Coordinates
from irtempo.model.integrated.ability import AbilityGrid
from irtempo.model.integrated.likelihood import IntegratedLikelihood
from irtempo.model.problem import Problem
from irtempo.model.tensors import TENSORS

AUXILIARY = {
    "item_parameters",
    "free_item_parameters",
    "item_covariance_root",
    "item_correlation_root",
    "bartlett_diagonal",
    "bartlett_below",
    "correlation_share",
    "speed_residual_variance",
    "speed_slope",
}
"""Variables that only serve to build others, and that a fit does not report."""


def declare(problem: Problem, *, marginal: bool, grid: AbilityGrid | None = None) -> pm.Model:
    """Build the PyMC model. Every number that comes from the data is a `pm.Data`."""
    with pm.Model(coords={dim: list(labels) for dim, labels in problem.coords.items()}) as model:
        items = _declare_items(problem)
        cohort = _declare_population(problem)
        if marginal:
            _declare_integrated(problem, items, cohort, grid or AbilityGrid(size=96))
        else:
            _declare_full(problem, items, cohort)
    return model


def starting_values(problem: Problem) -> dict[str, Array]:
    """Classical estimates of the PyMC variables, by name. Names that a form lacks are to be ignored."""
    coordinates, classical = problem.model.coordinates, problem.classical
    matrix = coordinates.to_matrix(problem.start)
    speed_sd = np.hypot(classical.speed.std(), 0.05)
    return {
        "ability": classical.ability,
        "speed": classical.speed / (1.0 if "speed_sd" in problem.estimated else speed_sd),
        "population_speed_sd": speed_sd,
        "speed_residual_variance": speed_sd**2,
        "item_parameters": matrix,
        "free_item_parameters": coordinates.to_matrix(problem.start, working=True)[~problem.fixed],
        **problem.model.item_domain.start(matrix),
        **problem.start,
    }


class Working(Transform):
    """Lets samplers move in the working coordinates, whichever the prior is stated in."""

    name = "working"
    ndim_supp = 1

    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates = coordinates

    def forward(self, value: Array, *inputs: Any) -> Array:
        return self.coordinates.to_matrix(self.coordinates.to_items(value, TENSORS), TENSORS, working=True)

    def backward(self, value: Array, *inputs: Any) -> Array:
        return self.coordinates.from_working(value, TENSORS)[0]

    def log_jac_det(self, value: Array, *inputs: Any) -> Array:
        return self.coordinates.from_working(value, TENSORS)[1].sum(axis=-1)


def _declare_items(problem: Problem) -> Items:
    model, coordinates = problem.model, problem.model.coordinates
    size, count = len(coordinates.labels), pm.modelcontext(None).dim_lengths["item"]
    centre = pm.Data("item_prior_mean", problem.prior_mean, dims="parameter")
    mean, factor = model.item_domain.declare(size, centre)
    factor = pm.Deterministic("item_covariance_root", factor, dims=("parameter", "other_parameter"))
    if problem.fixed.any():
        matrix = _declare_partly_known(problem, mean, factor)
    else:
        dims, transform = ("item", "parameter"), Working(coordinates)
        matrix = pm.MvNormal(
            "item_parameters", mean, chol=factor, dims=dims, shape=(count, size), default_transform=transform
        )
    items = coordinates.to_items(matrix, TENSORS)
    for plugin in model.plugins:
        items |= plugin.declare(items, problem.classical)
    for name in model.item_names:
        value = pt.as_tensor(items[name])
        value = value if value.ndim else pt.full((count,), value)
        if name in problem.known:
            known = pm.Data(f"known_{name}", np.nan_to_num(problem.known[name]))
            value = pt.where(pm.Data(f"is_known_{name}", ~np.isnan(problem.known[name])), known, value)
        if value.ndim == 2 and f"{name}_entry" not in pm.modelcontext(None).dim_lengths:
            pm.modelcontext(None).add_coord(f"{name}_entry", length=value.shape[1])
        items[name] = pm.Deterministic(name, value, dims=("item", f"{name}_entry")[: value.ndim])
    return items


def _declare_partly_known(problem: Problem, mean: Array, factor: Array) -> Array:
    """The item matrix when some entries are known. They still count as observations of the item domain."""
    coordinates, fixed = problem.model.coordinates, problem.fixed
    rows, columns = (
        pm.Data(f"free_{k}", v) for k, v in zip(("rows", "columns"), np.nonzero(~fixed), strict=True)
    )
    start = pm.Data("known_working", coordinates.to_matrix(problem.start, working=True))
    working = start[rows, columns].set(pm.Flat("free_item_parameters", shape=rows.shape[0]))
    matrix, log_slopes = coordinates.from_working(working, TENSORS)
    matrix = pt.where(
        pm.Data("is_known", fixed), pm.Data("known", coordinates.to_matrix(problem.start)), matrix
    )
    density = pm.logp(pm.MvNormal.dist(mean, chol=factor), matrix).sum()
    pm.Potential("item_domain", density + log_slopes[rows, columns].sum())
    return matrix


def _declare_population(problem: Problem) -> Cohort:
    values, covariates = problem.model.population.declare(problem.estimated), None
    if problem.design is not None:
        table, prior_sd = problem.design
        covariates = pm.Data("covariates", table.to_numpy(), dims=("person", "covariate"))
        prior_sd = pm.Data("coefficient_prior_sd", prior_sd, dims="covariate")
        for trait, plugin in (("ability", problem.model.response), ("speed", problem.model.time)):
            if plugin is not None:
                values[f"{trait}_coefficient"] = pm.Normal(
                    f"{trait}_coefficient", 0, prior_sd, dims="covariate"
                )
    return Cohort.from_values(values, covariates)


def _declare_speed(problem: Problem, cohort: Cohort) -> Array | None:
    if problem.model.time is None:
        return None
    return pm.Normal("speed", cohort.speed_mean, cohort.speed_sd, dims="person")


def _declare_times(problem: Problem, items: Items, speed: Array) -> None:
    plugin, times = problem.model.time, problem.data.times
    assert plugin is not None

    def cells(name: str, chosen: Array) -> tuple[Items, Array, Array]:
        person, item, seconds = (pm.Data(f"{name}_{k}", getattr(times, k)[chosen]) for k in times._fields[:3])
        return take({key: items[key] for key in plugin.names}, item), speed[person], seconds

    def log_density(seconds: Array, speed: Array, *values: Array) -> Array:
        return plugin.log_density(dict(zip(plugin.names, values, strict=True)), speed, seconds, TENSORS)

    def random(speed: Array, *values_and_size: Array) -> Array:
        uniform = pm.Uniform.dist(shape=speed.shape)
        return plugin.quantile(
            dict(zip(plugin.names, values_and_size, strict=False)), speed, uniform, TENSORS
        )

    own, own_speed, seconds = cells("time", ~times.censored)
    signature = ",".join(["()", *("()" if v.ndim == 1 else f"({k})" for k, v in own.items())]) + "->()"
    pm.CustomDist(
        "time", own_speed, *own.values(), logp=log_density, dist=random, signature=signature, observed=seconds
    )
    if times.censored.any():
        pm.Potential("timed_out", plugin.log_survival(*cells("timed_out", times.censored), TENSORS).sum())


def _declare_full(problem: Problem, items: Items, cohort: Cohort) -> None:
    speed = _declare_speed(problem, cohort)
    if speed is not None:
        _declare_times(problem, items, speed)
    if (plugin := problem.model.response) is not None:
        mean, variance = cohort.ability_given_speed(cohort.speed_mean if speed is None else speed)
        ability = pm.Normal("ability", mean, pt.sqrt(variance), dims="person")
        answers = problem.data.answers
        person, item, category = (pm.Data(f"response_{k}", v) for k, v in answers._asdict().items())
        own = take({name: items[name] for name in plugin.names}, item)
        pm.Categorical("response", p=plugin.probabilities(own, ability[person], TENSORS).T, observed=category)


def _declare_integrated(problem: Problem, items: Items, cohort: Cohort, grid: AbilityGrid) -> None:
    speed = None if problem.speed_in_closed_form else _declare_speed(problem, cohort)
    if speed is not None:
        _declare_times(problem, items, speed)
    likelihood = IntegratedLikelihood.of(problem, grid, xp=TENSORS)
    pm.Potential("persons_integrated_out", pt.as_tensor(likelihood.total(items, cohort, speed)))
