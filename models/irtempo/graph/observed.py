"""The first level in PyMC, given each person's speed and ability."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray

from irtempo._compiled.tensors import TENSORS
from irtempo.model.arrays import Array, Items, take
from irtempo.model.plugin import Plugin
from irtempo.model.problem import Problem
from irtempo.model.responses.base import TINY
from irtempo.model.rounded import rounded
from irtempo.model.terms.testlets import LOADING, numbers_of
from irtempo.model.variables import TESTLET_EFFECT

LONGEST = 1e30
"""Drawn times stay between this many seconds and its inverse. The far tails of vague priors pass what a
float can hold, and one infinite or zero time would spoil every summary of the draws."""


def declare_terms(problem: Problem, items: Items) -> Items:
    """Add any likelihood of the terms' own. Return the parameters by slot, which all else here takes."""
    if (extra := problem.cells.extra) is not None:
        counts = np.bincount(extra.slot, problem.counted[extra.person])
        pm.Potential("terms", (counts * extra.slots.log_likelihood(items, TENSORS)).sum())
    return problem.cells.parameters(items, TENSORS)


def observe_times(problem: Problem, items: Items, speed: Array, pace: Array | None = None) -> None:
    """Add the observed variable `time`, with an entry for each time that is not censored.

    `pace` is what terms take off each log time, censored or not.
    """
    plugin, times = problem.recorded_time, problem.cells.times
    assert plugin is not None

    def named(values: tuple[Array, ...]) -> Items:
        pairs = zip(own.items(), values, strict=False)  # PyMC forgets the static widths of vectors
        return {k: pt.specify_shape(v, (*[None] * (v.ndim - 1), old.type.shape[-1])) for (k, old), v in pairs}

    def log_density(seconds: Array, speed: Array, *values: Array) -> Array:
        return plugin.log_density(named(values), speed, seconds, TENSORS)

    def random(speed: NDArray, *values: NDArray, rng: np.random.Generator, size: Any) -> NDArray:
        uniform = rng.random(np.shape(speed) if size is None else size)
        with np.errstate(over="ignore", divide="ignore"):
            seconds = plugin.quantile(dict(zip(plugin.names, values, strict=True)), speed, uniform)
        return rounded(np.clip(seconds, 1 / LONGEST, LONGEST), problem.data.time_resolution)

    person, item, seconds = (
        pm.Data(f"time_{k}", getattr(times, k)[~times.censored]) for k in times._fields[:3]
    )
    own = _of_cells(plugin, items, item)
    if pace is not None:
        own = {**own, plugin.location: own[plugin.location] - pace[np.flatnonzero(~times.censored)]}
    signature = ",".join(["()", *("()" if v.ndim == 1 else f"({k})" for k, v in own.items())]) + "->()"
    pm.CustomDist(
        "time",
        speed[person],
        *own.values(),
        logp=log_density,
        random=random,
        signature=signature,
        observed=seconds,
    )
    _weigh_times(problem, items, speed, censored=True, pace=pace)


def observe_responses(problem: Problem, items: Items, ability: Array) -> None:
    """Add the observed variable `response`."""
    plugin = problem.model.response
    assert plugin is not None
    person, item, category = (pm.Data(f"response_{k}", v) for k, v in problem.cells.answers._asdict().items())
    ability = ability[person]
    if (testlet := numbers_of(problem.cells.slots)) is not None:
        effects = pm.Normal(TESTLET_EFFECT, dims=("person", "testlet"))
        ability += items[LOADING][item] * effects[person, pt.as_tensor(np.maximum(testlet, 0))[item]]
    probabilities = plugin.probabilities(_of_cells(plugin, items, item), ability, TENSORS)
    pm.Categorical("response", p=probabilities.T + TINY, observed=category)


def weigh_times(problem: Problem, items: Items, speed: Array) -> None:
    """Add the same density as `observe_times`, as potentials that are several times quicker to compute."""
    for censored in (False, True):
        _weigh_times(problem, items, speed, censored)


def weigh_responses(problem: Problem, items: Items, ability: Array) -> None:
    """Likewise for `observe_responses`."""
    plugin, answers = problem.model.response, problem.cells.answers
    assert plugin is not None
    cell, weight = rows_by_group(answers.item)
    own = _of_cells(plugin, items, (pm.Data("response_item", answers.item[cell[:, 0]]), None))
    probabilities = plugin.probabilities(
        own, ability[pm.Data("response_person", answers.person[cell])], TENSORS
    )
    marks = np.equal.outer(np.arange(problem.categories), answers.category[cell])
    chosen = (probabilities * pm.Data("response_marks", marks.astype(float))).sum(axis=0)
    pm.Potential("response", (pm.Data("response_weight", weight) * pt.log(chosen + TINY)).sum())


def least_speed(problem: Problem, items: Items) -> Array | None:
    """Each person's floor: the speed below which one of their times is impossible. None if there is none."""
    plugin, times = problem.recorded_time, problem.cells.times
    assert plugin is not None
    if plugin.least_speed(items, pt.ones(()), TENSORS) is None or times.censored.all():
        return None
    seen = np.flatnonzero(~times.censored)
    cell = seen[rows_by_group(times.person[seen], whole=True)[0]]
    item, seconds = pm.Data("floor_item", times.item[cell]), pm.Data("floor_seconds", times.seconds[cell])
    floor = pt.max(plugin.least_speed(_of_cells(plugin, items, item), seconds, TENSORS), axis=1)
    everyone = pt.full((pm.modelcontext(None).dim_lengths["person"],), -np.inf, dtype="float64")
    return everyone[pm.Data("floor_person", times.person[cell[:, 0]])].set(floor)


def rows_by_group(group: NDArray, *, whole: bool = False) -> tuple[NDArray, NDArray]:
    """Positions in `group` as a matrix whose rows each stay within a group, and weights of 0 for padding.

    A formula then works out an item's terms once for a row, not once for a cell. Groups of very unequal size
    are spread over several rows, unless they must stay `whole`.
    """
    order, counts = np.argsort(group, kind="stable"), np.bincount(group)
    widths = [int(counts.max())] if whole else [int(counts.max()), 256, 64, 16, 4]
    width = min(widths, key=lambda width: np.ceil(counts / width).sum() * (width + 8))
    rows, ends = -(-counts // width), np.cumsum(counts)
    first = np.repeat(ends - counts - width * (np.cumsum(rows) - rows), rows) + width * np.arange(rows.sum())
    place, end = first[:, None] + np.arange(width), np.repeat(ends, rows)[:, None]
    return order[np.minimum(place, end - 1)], (place < end).astype(float)


def _weigh_times(
    problem: Problem, items: Items, speed: Array, censored: bool, pace: Array | None = None
) -> None:
    plugin, times, name = problem.recorded_time, problem.cells.times, "timed_out" if censored else "time"
    assert plugin is not None
    if not (chosen := np.flatnonzero((times.censored == censored) & ~problem.cells.unanswered)).size:
        return
    place, weight = rows_by_group(times.item[chosen])
    person, item, seconds, _ = (column[chosen[place]] for column in times)
    own = _of_cells(plugin, items, (pm.Data(f"{name}_item", item[:, 0]), None))
    if pace is not None:
        own = {**own, plugin.location: own[plugin.location] - pace[chosen[place]]}
    formula = plugin.log_survival if censored else plugin.log_density
    terms = formula(
        own, speed[pm.Data(f"{name}_person", person)], pm.Data(f"{name}_seconds", seconds), TENSORS
    )
    pm.Potential(name, (pm.Data(f"{name}_weight", weight) * terms).sum())


def _of_cells(plugin: Plugin, items: Items, index: Any) -> Items:
    return take({name: items[name] for name in plugin.names}, index)
