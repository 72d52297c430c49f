"""Lognormal times that were cut off at a limit, with speed integrated out all the same.

A person's other times give their speed a normal posterior. Their censored times tilt it by a smooth factor,
which a few Gauss-Hermite nodes integrate. The tilted posterior is then replaced by the normal one with the
same mean and variance, so that the rest of the likelihood keeps its closed form. Only its slight skew is
lost, and little of that would reach ability. Persons without a censored time are left as they are.
"""

import numpy as np
import pytensor.tensor as pt

from irtempo._compiled.tape.graphs import evaluate
from irtempo._compiled.tensors import TENSORS
from irtempo.data import Times
from irtempo.model import Array, Cohort, Problem
from irtempo.model.cells import selected
from irtempo.model.times.base import NormalForm
from irtempo.persons.speed import speed_posterior, time_sums

NODES = 3

MOST_SAMPLED = 2000
"""Up to so many persons, sampling their speeds is as quick, and is exact."""

TOLERANCE = 0.02
"""For the mean error in a person's log likelihood times the root of their number, which is about the bias in
posterior SDs. Beyond it, as when a third of the times are censored, speeds are sampled."""


def integrates_speed(problem: Problem) -> bool:
    """Whether NUTS does without sampled speeds: in closed form, or by this quadrature if it is accurate."""
    time, persons = problem.model.time, len(problem.data.persons)
    if problem.speed_in_closed_form:
        return True
    if (
        time is None
        or problem.model.dimensions
        or (persons <= MOST_SAMPLED and problem.weights is None)
        or not time.normal_form(problem.start)
    ):
        return False
    cells = problem.cells.take(np.arange(0, persons, -(-persons // 5000)))
    items = cells.parameters(problem.rough_items)
    cohort = Cohort(speed_sd=1.0 if time.scale else problem.classical.speed_sd)
    form, censored = time.normal_form(items), selected(cells.times, cells.times.censored)
    assert form is not None
    sums = time_sums(form, cells)
    exact = speed_posterior(time, items, cohort, cells).log_evidence
    exact -= sums.log_density + cohort.log_speed_integral(sums.precision, sums.evidence)
    found = tilted(NormalForm(*map(pt.as_tensor, form)), cohort, censored, *map(pt.as_tensor, sums[:2]))[2]
    errors = evaluate([found])[0] - exact[np.unique(censored.person)]
    return bool(np.abs(errors).sum() / cells.persons * np.sqrt(persons) < TOLERANCE)


def tilted(
    form: NormalForm, cohort: Cohort, times: Times, precision: Array, evidence: Array
) -> tuple[Array, Array, Array]:
    """Everybody's precision and evidence with the censored `times` too, and their log probabilities."""
    (rows, person), item, log_limit = (
        np.unique(times.person, return_inverse=True),
        times.item,
        np.log(times.seconds),
    )
    root = pt.sqrt(form.precision)
    steepness, at_zero = (root * form.loading)[item], (root * form.intensity)[item] - root[item] * log_limit
    mean, variance = (x[rows] for x in cohort.speed_given_times(precision, evidence))

    def by_person(terms: Array) -> Array:
        return pt.zeros(len(rows))[person].inc(terms)

    def longer(speed: Array) -> tuple[Array, Array]:
        """For each cell, the z of needing longer than the limit, and its probability."""
        z = at_zero - steepness * speed[person]
        return z, TENSORS.normal_tails(z)[0]

    # One Newton step centres the nodes, as the log of the factor is close to a parabola.
    z, chance = longer(mean)
    hazard = pt.exp(-(pt.maximum(z, -36.0) ** 2) / 2) / (np.sqrt(2 * np.pi) * chance)
    spread = 1 / (1 / variance + by_person(steepness**2 * pt.clip(hazard * (hazard + z), 0, 1)))
    shift, sd = -spread * by_person(steepness * hazard), pt.sqrt(spread)

    nodes, weights = np.polynomial.hermite_e.hermegauss(NODES)
    moves = [shift + sd * node for node in nodes]
    heights = [by_person(pt.log(longer(mean + move)[1])) - move**2 / (2 * variance) for move in moves]
    middle = heights[NODES // 2]
    masses = [
        w / weights.sum() * pt.exp(h - middle + x**2 / 2)
        for h, x, w in zip(heights, nodes, weights, strict=True)
    ]
    total, first, second = (
        sum(m * x**power for m, x in zip(masses, nodes, strict=True)) for power in range(3)
    )
    new_mean, new_variance = (
        mean + shift + sd * first / total,
        spread * (second / total - (first / total) ** 2),
    )
    return (
        precision[rows].inc(1 / new_variance - 1 / variance),
        evidence[rows].inc(new_mean / new_variance - mean / variance),
        middle + pt.log(total * sd / pt.sqrt(variance)),
    )
