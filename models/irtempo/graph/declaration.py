"""The model in PyMC: the second level once, then either the full first level or the integrated one."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Interval

from irtempo._compiled.tensors import TENSORS
from irtempo.graph.item_priors import declare_drift, declare_locations
from irtempo.graph.items import declare_item_matrix
from irtempo.graph.linear import declare_pace, declare_traits, weigh_unanswered
from irtempo.graph.marginal import declare_marginal
from irtempo.graph.observed import declare_terms, observe_responses, observe_times
from irtempo.graph.priors import declaring
from irtempo.graph.rapid import of_slow_cells, weigh_guesses
from irtempo.graph.sampled import ability_prior, check_sampled, floor_of_speed
from irtempo.graph.shape_priors import with_shape_priors
from irtempo.model.arrays import Array, Items
from irtempo.model.cohort import Cohort
from irtempo.model.problem import Problem
from irtempo.model.terms.rapid_guessing import mixing
from irtempo.model.variables import SHIFT
from irtempo.persons.fast_cells import FastCells


def declare(problem: Problem, *, marginal: bool) -> pm.Model:
    """Build the PyMC model."""
    if marginal:
        check_sampled(problem)
    coords = {dim: list(labels) for dim, labels in problem.coords.items()}
    response = _without_idle_priors(problem, problem.model.response)
    with declaring(coords, with_shape_priors(problem, response)) as model:
        items = _declare_items(problem)
        cohort = _declare_population(problem)
        declare_traits(problem, items, cohort)
        if marginal:
            declare_marginal(problem, items, cohort)
        else:
            _declare_full(problem, items, cohort)
    return model


def _declare_items(problem: Problem) -> Items:
    model, coordinates = problem.model, problem.model.coordinates
    size, count = len(coordinates.labels), pm.modelcontext(None).dim_lengths["item"]
    centre = pm.Data("item_prior_mean", problem.prior_mean, dims="parameter")
    mean, covariance = model.item_domain.declare(coordinates, centre)
    shift = np.zeros((len(problem.data.items), size))
    mean = declare_locations(problem, mean + pm.Data(SHIFT, shift, dims=("item", "parameter")))
    if problem.drift is not None:
        mean, covariance = declare_drift(problem, mean, covariance)
    if problem.fixed.any():
        matrix = _declare_partly_known(problem, mean, covariance)
    else:
        matrix = declare_item_matrix(coordinates, mean, covariance)
    items = coordinates.to_items(matrix, TENSORS)
    for plugin in (_without_idle_priors(problem, plugin) for plugin in model.plugins):
        for name in plugin.shared:
            if name in problem.known:
                items[name] = pm.Data(f"anchored_{name}", np.nanmedian(problem.known[name]))
            else:
                items[name] = plugin.declare_shared(name, problem.classical)
        items |= plugin.declare(items, problem.classical)
    for name in (name for term in model.terms for name in term.centred if name not in problem.known):
        items[name] = _centred(problem, name, items[name])
    for name in model.item_names:
        value = pt.as_tensor(items[name])
        value = value if value.ndim else pt.full((count,), value)
        if name in problem.known:
            value = _with_known(problem, name, value)
        items[name] = pm.Deterministic(name, value, dims=("item", f"{name}_entry")[: value.ndim])
    return items


def _centred(problem: Problem, name: str, values: Array) -> Array:
    """The values less their mean over the timed items.

    The likelihood does not see that mean, so it is held about as firmly as times would have held it. That
    changes no other posterior, and leaves NUTS no direction to explore that is unlike the rest.
    """
    item = problem.data.times.item
    mean = values[np.unique(item)].mean()
    pm.Potential(f"centred_{name}", -len(item) * (mean / problem.classical.residual_sd.mean()) ** 2 / 2)
    return values - mean


def _without_idle_priors(problem: Problem, plugin: Any) -> Any:
    """Where a drifting bank holds every item's guessing, its skewed prior would only slow the sampler."""
    idle = problem.drift and getattr(plugin, "guessing_prior", None) and problem.is_known("guessing").all()
    return replace(plugin, guessing=0.0) if idle else plugin


def _with_known(problem: Problem, name: str, value: Array) -> Array:
    """Put known values in. Vectors go in whole, and whichever side is narrower is padded with NaN."""
    known, is_known, shape = problem.known[name], problem.is_known(name), value.type.shape
    if value.ndim == 2:
        model, dim = pm.modelcontext(None), f"{name}_entry"
        if (extra := known.shape[1] - len(model.coords[dim])) > 0:
            value, shape = (
                pt.concatenate([value, pt.full((value.shape[0], extra), np.nan)], axis=1),
                (None, None),
            )
            model.set_dim(dim, known.shape[1], range(1, known.shape[1] + 1))
        known = np.pad(known, [(0, 0), (0, max(0, -extra))], constant_values=np.nan)
    mask = pm.Data(f"is_known_{name}", is_known)
    given = pm.Data(f"known_{name}", np.nan_to_num(known))  # PyMC takes NaN for missing data
    if value.ndim == 2:
        mask, given = mask[:, None], pt.where(pm.Data(f"is_entry_{name}", ~np.isnan(known)), given, np.nan)
    return pt.specify_shape(pt.where(mask, given, value), shape)


def _declare_partly_known(problem: Problem, mean: Array, covariance: Array) -> Array:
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
    density = pm.logp(pm.MvNormal.dist(mean, cov=covariance), matrix).sum()
    pm.Potential("item_domain", density + log_slopes[rows, columns].sum())
    return matrix


def _declare_population(problem: Problem) -> Cohort:
    values, covariates = problem.model.population.declare(problem.estimated, problem.model.traits), None
    values |= problem.model.population.declare_departures(problem.model.sides)
    if problem.design is not None:
        table, prior_sd = problem.design
        covariates = pm.Data("covariates", table.to_numpy(), dims=("person", "covariate"))
        prior_sd = pm.Data("coefficient_prior_sd", prior_sd, dims="covariate")
        for trait, plugin in (("ability", problem.model.response), ("speed", problem.model.time)):
            if plugin is not None:
                values[f"{trait}_coefficient"] = pm.Normal(
                    f"{trait}_coefficient", 0, prior_sd, dims="covariate"
                )
    return problem.model.cohort(values, covariates, TENSORS)


def _declare_full(problem: Problem, items: Items, cohort: Cohort) -> None:
    slots, speed, ability, score = declare_terms(problem, items), None, None, None
    if term := mixing(problem.model.terms):
        problem = of_slow_cells(problem, fast := FastCells.of(problem.cells, term))
    if problem.model.time is not None:
        speed = _declare_speed(cohort, floor_of_speed(problem, items, cohort))
    if problem.model.response is not None:
        mean, variance = ability_prior(cohort, speed)
        if problem.model.dimensions:
            ability = pm.MvNormal("ability", mean, variance, dims=("person", "dimension"))
        elif cohort.shape is not None:
            score = pm.Normal("ability_normal_score", mean, pt.sqrt(variance), dims="person")
            ability = pm.Deterministic("ability", cohort.ability_at(score, TENSORS), dims="person")
        else:
            ability = score = pm.Normal("ability", mean, pt.sqrt(variance), dims="person")
    if speed is not None:
        pace = declare_pace(problem, slots, score, speed)
        observe_times(problem, slots, speed, pace)
        if problem.cells.unanswered.any():
            weigh_unanswered(problem, slots, ability, speed, pace)
    if ability is not None:
        observe_responses(problem, slots, ability)
    if term:
        weigh_guesses(problem, fast, slots, ability, speed)


def _declare_speed(cohort: Cohort, floor: Array | None) -> Array:
    """Speeds as they are, or with a transform that keeps samplers above the floor that the times set."""
    if floor is None:
        return pm.Normal("speed", cohort.speed_mean, cohort.speed_sd, dims="person")
    return pm.CustomDist(
        "speed",
        cohort.speed_mean,
        cohort.speed_sd,
        floor,
        logp=lambda speed, mean, sd, _: pm.logp(pm.Normal.dist(mean, sd), speed),
        random=lambda mean, sd, _, rng, size: rng.normal(mean, sd, size),
        support_point=lambda _, size, mean, sd, floor: pt.maximum(mean, floor + sd),
        default_transform=Interval(bounds_fn=lambda *inputs: (inputs[-1], None)),
        dims="person",
    )
