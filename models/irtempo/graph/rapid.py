"""Rapid guessing in PyMC: the factor that the fast cells add to the marginal form, and the full form."""

from copy import copy

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from irtempo._compiled.latent import RapidIntegral
from irtempo._compiled.tensors import TENSORS
from irtempo.model import Array, Cohort, Items, Problem, take
from irtempo.model.terms.rapid_guessing import RATES, highest_categories
from irtempo.persons.compiled import resolvable, response_table
from irtempo.persons.fast_cells import FastCells, regression


def of_slow_cells(problem: Problem, fast: FastCells) -> Problem:
    """The problem with only the cells that are certainly engaged, in the same slots."""
    slow = copy(problem)
    vars(slow)["cells"] = fast.slow
    return slow


def integrate_guesses(
    problem: Problem, fast: FastCells, items: Items, cohort: Cohort, joint: Cohort, nodes: Array
) -> None:
    """Add what the slow cells' likelihood lacks. `joint` is each person given their slow times."""
    centre, unit = cohort.grid_scale
    table = _table(problem, items, cohort.ability_at(centre + unit * nodes, TENSORS))
    classes, of_others = fast.log_rates(fast.term.common_values(items), TENSORS)
    total = problem.total(of_others)
    if fast.hasty.size:
        cells, as_guess = _odds(problem, fast, items, table)
        mean, variance, *rest = (
            (x + pt.zeros(fast.slow.persons))[fast.hasty] for x in regression(joint, centre, unit)
        )
        prior = pt.stack([mean, resolvable(variance, nodes, TENSORS), *rest], axis=1)
        data = RATES, *fast.places(problem.categories), problem.counted[fast.hasty]
        total += RapidIntegral()(table.reshape((-1, nodes.shape[0])), nodes, prior, cells, classes, *data)
        total += problem.total(as_guess, fast.times.person)
    pm.Potential("rapid_guessing", total)


def weigh_guesses(problem: Problem, fast: FastCells, items: Items, ability: Array, speed: Array) -> None:
    """The same given the persons' variables. Only the classes of cells and of persons are summed out."""
    response, (person, slot, *_) = problem.model.response, fast.times
    assert response is not None
    classes, of_others = fast.log_rates(fast.term.common_values(items), TENSORS)
    total = of_others.sum()
    if fast.hasty.size:
        cells, as_guess = _odds(problem, fast, items, _table(problem, items, np.linspace(-4, 4, 5)))
        own = take({name: items[name] for name in response.names}, slot)
        answers = response.log_probabilities(own, ability[person], TENSORS)
        engaged = answers[np.maximum(fast.category, 0), np.arange(len(slot))] * (fast.category >= 0)
        engaged += cells[:, 0] - cells[:, 2] * (speed[person] - cells[:, 1]) ** 2 / 2
        guessing = pt.logaddexp(np.log(RATES[1:]), np.log1p(-RATES[1:]) + engaged[:, None])
        logs = classes[np.searchsorted(fast.hasty, person)].inc(
            pt.concatenate([engaged[:, None], guessing], axis=1)
        )
        total += pt.logsumexp(logs, axis=1).sum() + as_guess.sum()
    pm.Potential("rapid_guessing", total)


def _table(problem: Problem, items: Items, abilities: Array) -> Array:
    assert problem.model.response is not None
    return response_table(problem.model.response, items, abilities, TENSORS)


def _odds(problem: Problem, fast: FastCells, items: Items, table: Array) -> tuple[Array, Array]:
    assert problem.model.time is not None
    common, form = fast.term.common_values(items), problem.model.time.normal_form(items, TENSORS)
    assert form is not None
    highest = highest_categories(table) if problem.categories > 2 else np.ones(fast.slow.items)
    return fast.odds(
        common, form, fast.term.log_answers(common, highest, problem.categories, TENSORS), TENSORS
    )
