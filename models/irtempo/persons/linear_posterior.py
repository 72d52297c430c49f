"""The persons' posterior where their times go through `LinearTimes`."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.model import Cohort, take
from irtempo.persons.ability import AbilityPrior
from irtempo.persons.engine import Posterior
from irtempo.persons.intervals import FARTHEST, StandIn
from irtempo.persons.linear import Integrated, LinearTimes
from irtempo.persons.mixtures import Moments
from irtempo.persons.speed import SpeedPosterior, time_terms
from irtempo.persons.time_layout import log_ends
from irtempo.persons.unanswered import WithTimeOuts, chances_at, with_further_answers

ABILITY, SPEED = {"ability": 1.0}, {"speed": 1.0}

FLAT = 30.0
"""A prior of speed that is so many times as wide as the population counts as none."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearPosterior(Posterior):
    """As `plain` for all that ignores times. `response` and `cells` allow for unanswered time-outs."""

    plain: Posterior
    times: LinearTimes
    chances: list[NDArray] | None = None
    known: Integrated | None = None

    @classmethod
    def of(cls, plain: Posterior) -> LinearPosterior:
        """For the same persons under the same parameters."""
        assert plain.time is not None
        times = LinearTimes(plain.time, plain.items, plain.cells, compiled=plain.grid is not None)
        given: dict[str, Any] = {field.name: getattr(plain, field.name) for field in fields(plain)}
        if (late := times.layout.unanswered) is not None:
            assert plain.response is not None
            chances = chances_at(plain.response, plain.items, late, plain.without_times.ability[0])
            known = times.integrated(plain.cohort, chances)
            assert known.answer_weights is not None
            given |= {
                "response": WithTimeOuts(plain.response, late.slot, known.answer_weights),
                "cells": with_further_answers(plain.cells),
                "chances": chances,
                "known": known,
            }
        return cls(**given, plain=plain, times=times)

    @property
    def without_times(self) -> Posterior:
        return self.plain.without_times

    def answers_left_out(self) -> NDArray:
        return self.plain.answers_left_out()

    def draws(self, rng: np.random.Generator) -> dict[str, NDArray]:
        """One draw of `ability`, `speed` and any further traits."""
        normal, persons, drawn = self._integrated.normal, self.cells.persons, {}
        values = normal.draw(rng, persons)
        if self.response is not None:
            mean, variance = normal.moments(ABILITY)
            score = self._on_grid.draws(AbilityPrior.normal(mean, variance, persons), rng)
            surprise = (score - values["ability"]) / variance
            values = {k: values[k] + each * surprise for k, each in normal.covariances(ABILITY).items()}
            drawn["ability"] = self.cohort.ability_at(score)
        return drawn | {"speed": values["speed"]} | {k: t.at(values) for k, t in self.times.traits.items()}

    def further_traits(self, ability: Moments | None = None) -> dict[str, Moments]:
        normal, moments = self._integrated.normal, {}
        prior_mean, prior_variance = normal.moments(ABILITY)
        for name, (level, coefficients) in self.times.traits.items():
            mean, variance = normal.moments(coefficients)
            if ability is not None:
                gain = normal.covariance(coefficients, ABILITY) / prior_variance
                mean = mean + gain * (ability[0] - prior_mean)
                variance = variance + gain**2 * (ability[1] ** 2 - prior_variance)
            moments[name] = level + mean, np.sqrt(variance)
        return moments

    def times_left_out(self) -> NDArray:
        """As `left_out.times`. A rounded time gets the score of a random point of its interval."""
        cells, cohort = self.plain.cells, self.cohort
        flat = replace(cohort, speed_sd=FLAT * cohort.speed_sd, correlation=0.0)
        by_cell = replace(self.times, compiled=False)
        score, median, _ = self._left_out(by_cell.integrated(flat, self.chances))
        innovation, _, speed = self._left_out(self.known or by_cell.integrated(cohort))
        columns = np.array([score, median, speed, innovation])
        columns[:, cells.time_counts[cells.times.person] < 2] = np.nan
        return columns

    def _left_out(self, known: Integrated) -> tuple[NDArray, NDArray, NDArray]:
        """Each time's normal score, its median and the person's speed, all by their other times."""
        times, cells, normal = self.times, self.plain.cells, known.normal
        (person, slot, _, late), points = cells.times, times.layout.points.times
        precision, intensity = times.point_form.precision[points.item], times.form.intensity[slot]
        own = StandIn(precision, precision * (intensity - np.log(points.seconds)))
        for batch, stand_in in zip(times.layout.intervals, known.stand_ins, strict=True):
            own.precision[batch.cell], own.evidence[batch.cell] = stand_in[:2]
        pace, at = take(times.loadings, slot), times.places(slice(None))
        mean, variance = normal.moments(pace, at)
        others, doubt = own.left_out(mean, variance)
        pull = normal.covariance(pace, SPEED, at) / variance
        speed = normal.moments(SPEED)[0][person] - pull * (mean - others)
        sd = np.sqrt(1 / times.form.precision[slot] + doubt)
        low, high = ((end - intensity + others) / sd for end in log_ends(cells.times, cells.resolution))
        score = np.where(late, low, _between(low, high)) if cells.resolution else low
        return score, np.exp(np.minimum(intensity - others, 700)), speed

    def _speed(self, *, evidence: bool) -> SpeedPosterior:
        normal, zeros = self._integrated.normal, np.zeros(self.cells.persons)
        (ability, ability_variance), (speed, variance) = normal.moments(ABILITY), normal.moments(SPEED)
        joint = Cohort(
            ability_mean=ability + zeros,
            ability_sd=np.sqrt(ability_variance) + zeros,
            speed_mean=speed + zeros,
            speed_sd=np.sqrt(variance) + zeros,
            correlation=normal.covariance(ABILITY, SPEED) / np.sqrt(ability_variance * variance) + zeros,
        )
        log_evidence = zeros + np.nan
        if evidence:
            at_zero = self.times.layout.points.sum_by_time(time_terms(self.times.point_form)[2])
            log_evidence = at_zero + self._integrated.log_evidence
        return SpeedPosterior.normal(joint.speed_mean, variance + zeros, log_evidence)._replace(joint=joint)

    @cached_property
    def _integrated(self) -> Integrated:
        return self.known or self.times.integrated(self.cohort)


def _between(low: NDArray, high: NDArray) -> NDArray:
    """Standard normal values within these bounds. The same bounds give the same values."""
    side, share = np.where(low + high > 0, -1, 1), np.random.default_rng(0).random(len(low))
    ends = special.ndtr(np.clip(side * np.array([low, high]), -FARTHEST, FARTHEST))
    return np.clip(side * special.ndtri(share * ends[0] + (1 - share) * ends[1]), low, high)
