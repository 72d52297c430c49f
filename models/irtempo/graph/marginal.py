"""The first level in PyMC with persons integrated out: speed in closed form, and ability on a grid."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from irtempo._compiled.latent import PatternMeans
from irtempo._compiled.tensors import TENSORS, AbilityIntegral, TimeSums
from irtempo.graph.linear import integrate_linear
from irtempo.graph.observed import declare_terms, weigh_responses, weigh_times
from irtempo.graph.rapid import integrate_guesses, of_slow_cells
from irtempo.graph.sampled import AbilityLikelihood, ability_prior, offset_abilities, offset_speed
from irtempo.model.arrays import Array, Items, take
from irtempo.model.cells import selected
from irtempo.model.cohort import Cohort
from irtempo.model.problem import Problem
from irtempo.model.terms.rapid_guessing import mixing
from irtempo.persons import Grid
from irtempo.persons.compiled import resolvable, response_table
from irtempo.persons.fast_cells import FastCells, joint_normal
from irtempo.persons.linear import AnswerWeight
from irtempo.persons.linear_posterior import ABILITY, SPEED
from irtempo.persons.speed import time_terms
from irtempo.persons.testlets import Bundles
from irtempo.persons.time_layout import kinds_of_time_outs, layout_of
from irtempo.persons.unanswered import further_answers, further_rows

GRID = "ability_grid"
"""The name of the nodes among the model's data. NUTS puts in their place as many as the posterior needs."""


def declare_marginal(problem: Problem, items: Items, cohort: Cohort) -> None:
    """Add the likelihood to the enclosing PyMC model. Persons who cannot be integrated out are sampled."""
    model, size = problem.model, len(problem.model.dimensions)
    slots = declare_terms(problem, items)
    abilities = AbilityLikelihood.of(problem, items) if size else None
    answer_weights, fast = None, None
    if term := mixing(model.terms):
        fast = FastCells.of(problem.cells, term)
        problem = of_slow_cells(problem, fast)
    if problem.is_linear:
        known = integrate_linear(problem, slots, cohort)
        prior, answer_weights = known.normal.moments(ABILITY), known.answer_weights
        speed, both = known.normal.moments(SPEED), known.normal.covariance(ABILITY, SPEED)
    elif problem.speed_in_closed_form:
        sums = _integrate_speed(problem, slots, cohort)
        prior, speed = cohort.ability_given_times(*sums), cohort.speed_given_times(*sums)
        both = cohort.correlation * cohort.ability_sd / cohort.speed_sd * speed[1]
    elif model.time is not None:
        speed = offset_speed(problem, items, cohort, abilities)
        weigh_times(problem, slots, speed)
        prior = ability_prior(cohort, speed)
    else:
        prior = ability_prior(cohort, None)
    if abilities is not None:
        weigh_responses(problem, slots, offset_abilities(abilities, *prior, size))
    elif model.response is not None:
        _integrate_ability(problem, slots, cohort, *prior, answer_weights)
    if fast is not None:
        joint = joint_normal(prior, speed, both)
        integrate_guesses(problem, fast, slots, cohort, joint, pm.modelcontext(None)[GRID])


def _integrate_ability(
    problem: Problem,
    items: Items,
    cohort: Cohort,
    mean: Array,
    variance: Array,
    answer_weights: list[AnswerWeight] | None,
) -> None:
    """Add the probability of the responses, given each person's normal prior."""
    assert problem.model.response is not None
    nodes, zeros = pm.Data(GRID, Grid.standard(size=96).nodes), pt.zeros(len(problem.data.persons))
    centre, sd = cohort.grid_scale
    abilities = cohort.ability_at(centre + sd * nodes, TENSORS)
    if bundles := Bundles.of(problem.cells):
        table = bundles.table(
            problem.model.response,
            items,
            abilities,
            lambda chances, weights: PatternMeans()(chances, weights, bundles.pattern, bundles.rows),
            TENSORS,
        )
        answers, blends = bundles.answers(problem.categories), []
    else:
        slots, merged = problem.cells.of_responses(problem.model.response.names)
        items, answers = take(items, slots) if problem.cells.slots else items, merged.answers
        table = response_table(problem.model.response, items, abilities, TENSORS)
        blends = [*merged.blends]
    if answer_weights is not None:
        late = layout_of(problem.cells).unanswered
        assert late is not None
        assert problem.cells.slots is not None
        kind = problem.cells.slots.merged(problem.model.response.names)[1]
        table = further_rows(table, abilities, kind[late.slot], answer_weights, TENSORS)
        answers = further_answers(answers, late, merged.items)
    cells = (pm.Data(f"response_{k}", v) for k, v in answers._asdict().items())
    standard = (mean - centre) / sd + zeros, resolvable(variance / sd**2, nodes, TENSORS) + zeros
    pm.Potential("response", AbilityIntegral()(table, nodes, *standard, *cells, problem.counted, *blends))


def _integrate_speed(problem: Problem, items: Items, cohort: Cohort) -> tuple[Array, Array]:
    """Add the density of the times. Return each person's precision and evidence, as `Cohort` defines them."""
    assert problem.model.time is not None
    form, times = problem.model.time.normal_form(items, TENSORS), problem.cells.times
    person, item, seconds, _ = selected(times, ~times.censored)
    assert form is not None
    (of_precision,), (of_evidence, slope), of_density = time_terms(form, TENSORS)
    columns = {"person": person, "item": item, "log_seconds": np.log(seconds)}
    cells = (pm.Data(f"time_{name}", values) for name, values in columns.items())
    precision, evidence = TimeSums()(of_precision, of_evidence, -slope, *cells, problem.cells.persons)
    totals = (problem.counted @ power for power in problem.cells.log_time_powers)
    at_zero = sum(total * term for total, term in zip(totals, of_density, strict=True))
    pm.Potential(
        "time", pt.sum(at_zero) + problem.total(cohort.log_speed_integral(precision, evidence, TENSORS))
    )
    if times.censored.any():
        speed = cohort.with_prior_of_speed(precision, evidence)
        found = problem.cells.derived(kinds_of_time_outs).integrated(form, *speed, TENSORS)
        pm.Potential("timed_out", problem.total(found[0]))
        return precision + found[1], evidence + found[2]
    return precision, evidence
