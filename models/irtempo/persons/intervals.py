"""Normal curves that stand in for times of which only an interval is known (Minka's expectation propagation).

Such a time was cut off by a limit, or rounded. Its likelihood is a smooth function of the person's *pace* in
that cell, which is what they take off its log time. The stand-in is the curve that leaves the same
probability, and the same mean and variance of pace, given the person's other times.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from irtempo.model import Array, Namespace
from irtempo.model.responses.base import TINY

FARTHEST = 25.0
"""In SDs. An interval further out is moved here, where its probability is still a number."""


class Chance(NamedTuple):
    """The log probability of an interval, its slope in the mean pace, and minus its second derivative."""

    log: Array
    slope: Array
    curvature: Array

    @classmethod
    def between(cls, low: Array, high: Array, variance: Array, xp: Namespace) -> Self:
        """For a log time of this variance, and ends that count from its mean."""
        unit = 1 / xp.sqrt(variance)
        low, high = low * unit, high * unit
        beyond = xp.maximum(low - FARTHEST, 0.0) + xp.minimum(high + FARTHEST, 0.0)
        low, high = low - beyond, high - beyond
        (below_low, above_low), (below_high, above_high) = xp.normal_tails(low), xp.normal_tails(high)
        mass = below_high * above_low - below_low * above_high + TINY  # accurate in either tail
        scale = (2 * np.pi) ** -0.5 / mass
        at_low, at_high = xp.exp(-0.5 * low**2) * scale, xp.exp(-0.5 * high**2) * scale
        mean = at_low - at_high
        lost = mean**2 + high * at_high - low * at_low
        distance = abs(beyond)
        return cls(
            xp.log(mass) - distance * (FARTHEST + distance / 2), -(mean + beyond) * unit, lost / variance
        )

    @classmethod
    def of_either(
        cls, each: Sequence["Chance"], weights: Sequence[Array], xp: Namespace
    ) -> tuple[Self, list[Array]]:
        """The sum of two, with its slope and curvature under these weights; and their log shares."""
        top = xp.maximum(each[0].log, each[1].log)
        relative = [xp.exp(one.log - top) for one in each]
        masses = [weight * part for weight, part in zip(weights, relative, strict=True)]
        total, both = sum(masses) + TINY, top + xp.log(sum(relative))
        slope = sum(mass * one.slope for mass, one in zip(masses, each, strict=True)) / total
        second = sum(mass * (one.curvature - one.slope**2) for mass, one in zip(masses, each, strict=True))
        curvature = xp.maximum(second / total + slope**2, 0.0)
        return cls(both, slope, curvature), [one.log - both for one in each]


class StandIn(NamedTuple):
    """The curve exp(log_height + evidence x pace - precision x pace^2 / 2)."""

    precision: Array
    evidence: Array
    log_height: Array = 0.0

    def left_out(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """The mean and variance of pace without this curve, from those with it."""
        widening = 1 / (1 - self.precision * variance)
        return (mean - self.evidence * variance) * widening, variance * widening

    @classmethod
    def matching(cls, chance: Chance, mean: Array, variance: Array, xp: Namespace) -> Self:
        """For a cell whose pace has this mean and variance by the person's other times."""
        widening = 1 / (1 - variance * chance.curvature)
        precision, pull = chance.curvature * widening, chance.slope * widening
        middle = precision * mean
        area = (variance * chance.slope * pull - xp.log(widening)) / 2 + mean * (pull + middle / 2)
        return cls(precision, pull + middle, chance.log - area)
