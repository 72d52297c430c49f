"""`LinearTimes` in PyMC: integrated in the marginal form, and with the effects sampled in the full one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray

from irtempo._compiled.tensors import TENSORS, RowSums
from irtempo.model import Array, Cohort, Items, Namespace, Problem, take
from irtempo.model.terms.base import TRAITS, effects_of, traits_of_terms
from irtempo.model.terms.testlets import numbers_of
from irtempo.model.variables import EFFECTS, TESTLET_TIME_EFFECT
from irtempo.persons import posterior
from irtempo.persons.linear import Integrated, LinearTimes
from irtempo.persons.speed import time_terms
from irtempo.persons.time_layout import TimeLayout, layout_of
from irtempo.persons.unanswered import chances_at


@dataclass(frozen=True, eq=False)
class _InGraph(LinearTimes):
    compiled: bool = True
    xp: Namespace = TENSORS

    def binned(self, index: NDArray, values: Array, count: int) -> Array:
        return pt.zeros(count)[index].inc(values)

    def over_points(self, layout: TimeLayout, plain: list[Array], timed: list[Array]) -> Sequence[Array]:
        sums = RowSums()(pt.stack([*plain, *timed]), *layout.by_person, len(plain))
        return [sums[k] for k in range(len(plain) + len(timed))]


def integrate_linear(problem: Problem, items: Items, cohort: Cohort) -> Integrated:
    """Add the density of the times to the enclosing PyMC model, given the parameters by slot."""
    model, chances = problem.model, None
    assert model.time is not None
    times = _InGraph(model.time, items, problem.cells)
    if (late := times.layout.unanswered) is not None:
        assert model.response is not None
        rough = posterior(model, problem.rough_items, Cohort(), problem.cells).without_times.ability[0]
        chances = chances_at(model.response, items, late, rough, TENSORS)
    known = times.integrated(cohort, chances)
    totals = (problem.counted @ power for power in times.layout.points.log_time_powers)
    of_density = time_terms(times.point_form, TENSORS)[2]
    at_zero = sum(total * term for total, term in zip(totals, of_density, strict=True))
    pm.Potential("time", pt.sum(at_zero) + problem.total(known.log_evidence))
    return known


def declare_pace(problem: Problem, items: Items, ability: Array | None, speed: Array) -> Array | None:
    """Add the terms' effects as variables. Return what the terms take off each log time, if anything."""
    slots, (person, slot, *_) = problem.cells.slots, problem.cells.times
    if slots is None or not (loadings := slots.loadings(items, TENSORS)):
        return None
    values: dict[str, Array] = {"ability": ability, "speed": speed}
    if names := effects_of(slots.terms):
        pm.modelcontext(None).add_coord("effect", names)
        effects = pm.Normal(EFFECTS, dims=("person", "effect"))
        values |= {name: effects[:, k] for k, name in enumerate(names)}
    values = {name: value[person] for name, value in values.items() if name in loadings}
    if (testlet := numbers_of(slots, TESTLET_TIME_EFFECT)) is not None:
        effects = pm.Normal(TESTLET_TIME_EFFECT, dims=("person", "testlet"))
        values[TESTLET_TIME_EFFECT] = effects[person, np.maximum(testlet, 0)[slot]]
    return sum(loading[slot] * values[name] for name, loading in loadings.items())


def weigh_unanswered(
    problem: Problem, items: Items, ability: Array, speed: Array, pace: Array | None
) -> None:
    """Add the probability of the time-outs whose answer matters and is unknown."""
    (response, time), late = (problem.model.response, problem.model.time), layout_of(problem.cells).unanswered
    assert response is not None
    assert time is not None
    assert late is not None
    assert late.slot_if is not None
    total = 0.0
    for chance, slot in zip(chances_at(response, items, late, ability, TENSORS), late.slot_if, strict=True):
        own = take({name: items[name] for name in time.names}, slot)
        own[time.location] -= 0.0 if pace is None else pace[late.cell]
        total += chance * pt.exp(time.log_survival(own, speed[late.person], np.exp(late.low), TENSORS))
    pm.Potential("unanswered", pt.log(total).sum())


def declare_traits(problem: Problem, items: Items, cohort: Cohort) -> None:
    """Report the SD of each trait that a term adds, and its correlations with all the others.

    Where groups differ, they are those within the average group.
    """
    if not (further := traits_of_terms(problem.model.terms, items, TENSORS)):
        return
    ability, speed, both = (
        pt.mean(pt.as_tensor(x))
        for x in (
            cohort.ability_sd**2,
            cohort.speed_sd**2,
            cohort.correlation * cohort.ability_sd * cohort.speed_sd,
        )
    )
    among = {("ability", "ability"): ability, ("speed", "speed"): speed}
    among |= {("ability", "speed"): both, ("speed", "ability"): both}
    sums = {name: {name: 1.0} for name in TRAITS if name == "speed" or problem.model.response}
    sums |= {name: dict(trait.coefficients) for name, trait in further.items()}

    def covariance(one: str, other: str) -> Array:
        pairs = ((a, b) for a in sums[one] for b in sums[other] if a == b or (a, b) in among)
        return sum(sums[one][a] * sums[other][b] * among.get((a, b), 1.0) for a, b in pairs)

    sd = {name: pt.sqrt(covariance(name, name)) for name in sums}
    for name in further:
        pm.Deterministic(f"population_{name}_sd", sd[name])
    for one, other in (pair for pair in combinations(sums, 2) if pair[1] in further):
        pm.Deterministic(f"{one}_{other}_correlation", covariance(one, other) / (sd[one] * sd[other]))
