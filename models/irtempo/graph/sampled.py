"""Persons who cannot be integrated out, declared so that NUTS hardly notices them.

A person's parameter is written as the mean of its posterior plus an offset in posterior SDs, where both come
from the current population and a normal approximation of the person's likelihood, made at the start and
narrowed as the items sharpen. That is an exact change of variables however rough the approximation. But the
offsets are nearly independent of all else, so there is no funnel, and the posterior's mode neither shrinks
the population to a point nor lets one item explain the persons perfectly.
"""

from typing import NamedTuple, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray

from irtempo._compiled.tensors import TENSORS
from irtempo.advice import use
from irtempo.errors import DataError
from irtempo.graph.observed import least_speed
from irtempo.model.arrays import NUMPY, Array, Items, take
from irtempo.model.cohort import Cohort, MultiCohort
from irtempo.model.plugin import Plugin
from irtempo.model.problem import Problem
from irtempo.persons import Posterior, posterior

MOST_SAMPLED = 50_000
"""Speeds and abilities together. Every draw of each is held in memory: 800 MB for 4 chains of 1,000."""


def check_sampled(problem: Problem) -> None:
    """Refuse more persons than can be sampled one by one."""
    model, persons = problem.model, len(problem.data.persons)
    each = len(model.dimensions) + (model.time is not None and not problem.speed_in_closed_form)
    if each and problem.weights is not None:
        raise DataError(
            "Sampling weights are right only with persons integrated out, which needs lognormal times. "
            "Leave out the weights, or the times with " + use(time=None) + "."
        )
    if each * persons > MOST_SAMPLED:
        cause = "several abilities" if model.dimensions else "times that are not lognormal"
        raise DataError(
            f"With {cause}, NUTS must hold every person's draws in memory, and takes at most "
            f"{MOST_SAMPLED // each:,} persons; these data have {persons:,}. Calibrate on a part of them "
            "with data.subset(), then score everybody from the bank."
        )


class AbilityLikelihood(NamedTuple):
    """A normal curve like each person's likelihood of several abilities.

    Attributes
    ----------
    information
        One matrix for everybody, which keeps the algebra small.
    evidence
        Persons x dimensions: the information times the place of the mode.
    """

    information: Array
    evidence: Array

    @classmethod
    def of(cls, problem: Problem, items: Items) -> Self:
        """Add the data of the approximation to the enclosing PyMC model."""
        response, persons = problem.model.response, len(problem.data.persons)
        assert response is not None
        start, answers = problem.rough_items, problem.data.answers
        size = len(response.dimensions)
        cohort = MultiCohort.extending(Cohort(), (np.eye(size) + 1) / 2, size)
        modes = _at_start(problem, cohort).without_times.modes
        each = response.information(take(start, answers.item), modes.abilities[answers.person])
        per_item = np.bincount(answers.item, np.einsum("caa->c", each), len(problem.data.items)) / persons
        weights = pm.Data("ability_weights", per_item / (response.sharpness(start, NUMPY) ** 2).sum(axis=1))
        evidence = modes.abilities @ modes.precision.mean(axis=0)
        slopes, unit = response.sharpness(items, TENSORS), _growth(problem, response, items)
        return cls((slopes.T * weights) @ slopes, unit * pm.Data("ability_evidence", evidence))

    def roots(self, covariance: Array, size: int) -> tuple[Array, Array]:
        """R, where R'R is the prior's precision, and S, where S'S is the posterior's covariance."""
        prior_root = _inverse_root(covariance, size)
        return prior_root, _inverse_root(prior_root.T @ prior_root + self.information, size)


def offset_speed(
    problem: Problem, items: Items, cohort: Cohort, abilities: AbilityLikelihood | None
) -> Array:
    """Add `speed` with its prior to the enclosing PyMC model. Without several, `abilities` is None."""
    plugin = problem.model.time
    assert plugin is not None
    precision, evidence = _speed_likelihood(problem)
    at_start = np.mean(plugin.sharpness(problem.rough_items, NUMPY) ** 2)
    narrowing = pt.mean(plugin.sharpness(items, TENSORS) ** 2)
    centre, spread = _speed_given_responses(problem, cohort, abilities)
    variance = 1 / (1 / spread + narrowing * pm.Data("speed_precision", precision / at_start))
    pull = narrowing / _growth(problem, plugin, items) * pm.Data("speed_evidence", evidence / at_start)
    mean = variance * (centre / spread + pull)
    sd = pt.sqrt(variance)
    speed, log_slope = mean + sd * pm.Flat("speed_offset", dims="person"), pt.log(sd)
    if (floor := floor_of_speed(problem, items, cohort)) is not None:
        room = (speed - floor) / sd  # bend the line so that it never reaches the floor
        speed, log_slope = floor + sd * pt.softplus(room), log_slope - pt.softplus(-room)
    prior = pm.logp(pm.Normal.dist(cohort.speed_mean, cohort.speed_sd), speed)
    pm.Potential("speed_prior", (prior + log_slope).sum())
    return pm.Deterministic("speed", speed, dims="person")


def offset_abilities(likelihood: AbilityLikelihood, mean: Array, covariance: Array, size: int) -> Array:
    """Add `ability`, persons x `size`, with this normal prior to the enclosing PyMC model."""
    prior_root, root = likelihood.roots(covariance, size)
    offset = pm.Flat("ability_offset", dims=("person", "dimension"))
    ability = ((mean @ prior_root.T @ prior_root + likelihood.evidence) @ root.T + offset) @ root
    log_determinants = (
        pt.log(pt.diagonal(root) * pt.diagonal(prior_root)).sum() - size * np.log(2 * np.pi) / 2
    )
    pm.Potential(
        "ability_prior",
        offset.shape[0] * log_determinants - (((ability - mean) @ prior_root.T) ** 2).sum() / 2,
    )
    return pm.Deterministic("ability", ability, dims=("person", "dimension"))


def ability_prior(cohort: Cohort, speed: Array | None) -> tuple[Array, Array]:
    """The mean and variance of ability given speed. Without times there is no correlation, so any will do."""
    return cohort.ability_given_speed(
        pt.zeros(pm.modelcontext(None).dim_lengths["person"]) if speed is None else speed
    )


def floor_of_speed(problem: Problem, items: Items, cohort: Cohort) -> Array | None:
    """`least_speed`, made finite for everybody by a floor that the population never reaches."""
    floor = least_speed(problem, problem.cells.parameters(items, TENSORS))
    return None if floor is None else pt.maximum(floor, cohort.speed_mean - 12 * cohort.speed_sd)


def _speed_given_responses(
    problem: Problem, cohort: Cohort, abilities: AbilityLikelihood | None
) -> tuple[Array, Array]:
    """Roughly, its mean and variance. Without this, weak times would draw the mode to a correlation of 1."""
    response, (person, item, _) = problem.model.response, problem.data.answers
    if response is None:
        return cohort.speed_mean, cohort.speed_sd**2
    if abilities is not None:
        assert isinstance(cohort, MultiCohort)
        prior_root, root = abilities.roots(cohort.ability_correlation, len(response.dimensions))
        explained = prior_root @ cohort.correlation
        unseen = root @ (explained @ prior_root)
        mean = cohort.speed_mean + cohort.speed_sd * (abilities.evidence @ (unseen @ root))
        return mean, cohort.speed_sd**2 * (1 - (explained**2).sum() + (unseen**2).sum())
    ability = problem.classical.ability
    each = response.information(take(problem.rough_items, item), ability[person])
    reliability = 1 - 1 / (1 + np.bincount(person, each, len(ability)))
    slope = cohort.correlation * cohort.speed_sd
    mean = cohort.speed_mean + slope * pm.Data("rough_ability", np.sqrt(reliability) * ability)
    return mean, cohort.speed_sd**2 - slope**2 * pm.Data("rough_reliability", reliability)


def _speed_likelihood(problem: Problem) -> tuple[NDArray, NDArray]:
    """Precision and evidence, as `Cohort` defines them, of a normal curve like each person's likelihood."""
    plugin = problem.model.time
    assert plugin is not None
    cohort = Cohort(speed_sd=1.0 if plugin.scale else problem.classical.speed_sd)
    mean, sd = _at_start(problem, cohort).given_times.moments
    return np.maximum(sd**-2 - cohort.speed_sd**-2, 0), mean / sd**2


def _at_start(problem: Problem, cohort: Cohort) -> Posterior:
    return posterior(problem.model, problem.rough_items, cohort, problem.cells)


def _growth(problem: Problem, plugin: Plugin, items: Items) -> Array:
    """How much steeper the items are than at the start. Persons move towards 0 in proportion."""
    if plugin.scale is None:
        return 1.0
    start = pm.Data(f"starting_{plugin.scale}", problem.start[plugin.scale])
    return pt.exp(pt.log(items[plugin.scale] / start).mean())


def _inverse_root(matrix: Array, size: int) -> Array:
    """The inverse of the Cholesky factor."""
    return pt.linalg.solve_triangular(pt.linalg.cholesky(matrix), pt.eye(size), lower=True)
