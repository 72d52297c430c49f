"""The first level in PyMC with persons integrated out: speed in closed form, and ability on a grid."""

import pymc as pm
import pytensor.tensor as pt

from irtempo._compiled.tensors import TENSORS, AbilityIntegral, TimeSums
from irtempo.graph.observed import weigh_responses, weigh_times
from irtempo.graph.sampled import AbilityLikelihood, ability_prior, offset_abilities, offset_speed
from irtempo.model.arrays import Array, Items
from irtempo.model.cohort import Cohort
from irtempo.model.problem import Problem
from irtempo.persons.integrated.ability import AbilityGrid
from irtempo.persons.integrated.likelihood import on_grid
from irtempo.persons.integrated.speed import LogTimes

GRID = "ability_grid"
"""The name of the nodes among the model's data. NUTS puts in their place as many as the posterior needs."""


def declare_marginal(problem: Problem, items: Items, cohort: Cohort) -> None:
    """Add the likelihood to the enclosing PyMC model. Persons who cannot be integrated out are sampled."""
    model, size = problem.model, len(problem.model.dimensions)
    abilities = AbilityLikelihood.of(problem, items) if size else None
    if problem.speed_in_closed_form:
        prior = cohort.ability_given_times(*_integrate_speed(problem, items, cohort))
    elif model.time is not None:
        speed = offset_speed(problem, items, cohort, abilities)
        weigh_times(problem, items, speed)
        prior = ability_prior(cohort, speed)
    else:
        prior = ability_prior(cohort, None)
    if abilities is not None:
        weigh_responses(problem, items, offset_abilities(abilities, *prior, size))
    elif model.response is not None:
        nodes, zeros = pm.Data(GRID, AbilityGrid(size=96).nodes), pt.zeros(len(problem.data.persons))
        cells = (pm.Data(f"response_{k}", v) for k, v in problem.data.answers._asdict().items())
        arguments = on_grid(model.response, items, cohort, prior, nodes, zeros, TENSORS)
        pm.Potential("response", AbilityIntegral()(*arguments, *cells))


def _integrate_speed(problem: Problem, items: Items, cohort: Cohort) -> tuple[Array, Array]:
    """Add the density of the times. Return each person's precision and evidence, as `Cohort` defines them."""
    assert problem.model.time is not None
    form, times = problem.model.time.normal_form(items, TENSORS), LogTimes.of(problem.data)
    assert form is not None
    cells = (pm.Data(f"time_{name}", getattr(times, name)) for name in ("person", "item", "deviation"))
    precision, evidence = TimeSums()(*times.terms(form), *cells, times.persons)
    at_zero = times.log_density_at_zero_speed(form, TENSORS)
    pm.Potential("time", at_zero + cohort.log_speed_integral(precision, evidence, TENSORS).sum())
    return precision, evidence
