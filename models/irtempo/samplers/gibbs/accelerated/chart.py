"""Coordinates for an item's curve in which its likelihood is close to normal.

The answers pin down an item's proportion correct, and then how that rises with ability. They say
little about c, so (a, d, c) lie near a bent ridge, which straight steps soon leave. The chart straightens it.
For standard normal abilities, with z = -d / sqrt(1 + a^2), it holds

    steepness = ln(a (1 - c) phi(z)),    easiness = logit(c + (1 - c) Phi(z)),    logit c.

Any one-to-one map would keep the sampler exact; this one makes it quick.
"""

import math
from typing import NamedTuple

from irtempo._compiled.steps import compiled

type Vector = tuple[float, float, float]


class Place(NamedTuple):
    """A point of the chart, and the derivatives of its first two coordinates by (a, d, logit c)."""

    steepness: float
    easiness: float
    steepness_by: Vector
    easiness_by: Vector


@compiled
def locate(a: float, d: float, c: float) -> Place:
    """Where a curve lies on the chart."""
    norm = math.sqrt(1 + a * a)
    z = -d / norm
    z_by_a, z_by_d = -z * a / norm**2, -1 / norm
    knows, does_not = math.erfc(-z / math.sqrt(2)) / 2, math.erfc(z / math.sqrt(2)) / 2
    right = knows + c * does_not
    by_z = math.exp(-z * z / 2) / math.sqrt(2 * math.pi) / (right * does_not)
    return Place(
        math.log(a * (1 - c)) - z * z / 2,
        math.log(right / ((1 - c) * does_not)),
        (1 / a - z * z_by_a, -z * z_by_d, -c),
        (by_z * z_by_a, by_z * z_by_d, c / right),
    )


@compiled
def curve_at(steepness: float, easiness: float, c: float) -> tuple[float, float]:
    """a and d at a point of the chart; NaN where guessing alone would give more right answers."""
    does_not, knows = 1 / (1 + math.exp(easiness)) / (1 - c), (1 / (1 + math.exp(-easiness)) - c) / (1 - c)
    z = normal_quantile(knows, does_not)
    a = math.exp(steepness + z * z / 2) / (1 - c)
    return a, -z * math.sqrt(1 + a * a)


@compiled
def volume(place: Place) -> float:
    """The absolute determinant of the chart's derivatives."""
    return abs(place.steepness_by[0] * place.easiness_by[1] - place.steepness_by[1] * place.easiness_by[0])


@compiled
def along(place: Place, step: Vector) -> tuple[float, float]:
    """The changes in steepness and easiness that a small step in (a, d, logit c) would make."""
    s, e = place.steepness_by, place.easiness_by
    return s[0] * step[0] + s[1] * step[1] + s[2] * step[2], e[0] * step[0] + e[1] * step[1] + e[2] * step[2]


@compiled
def step_for(place: Place, steepness: float, easiness: float, logit: float) -> Vector:
    """The inverse of `along`: the step in (a, d, logit c) for these changes on the chart."""
    s, e = place.steepness_by, place.easiness_by
    first, second, determinant = steepness - s[2] * logit, easiness - e[2] * logit, s[0] * e[1] - s[1] * e[0]
    return (e[1] * first - s[1] * second) / determinant, (s[0] * second - e[0] * first) / determinant, logit


@compiled
def normal_quantile(below: float, above: float) -> float:
    """Phi^-1, from the smaller of its two tails, by Newton's method on ln Phi, which is concave."""
    share, side = (below, 1.0) if below < 0.5 else (above, -1.0)
    if not share > 1e-100:
        return math.nan
    z = -math.sqrt(-math.pi / 2 * math.log(4 * share * (1 - share)))
    for _ in range(20):
        tail = math.erfc(-z / math.sqrt(2)) / 2
        step = math.log(share / tail) * tail * math.sqrt(2 * math.pi) * math.exp(z * z / 2)
        z += step
        if abs(step) < 1e-8:
            break
    return side * z
