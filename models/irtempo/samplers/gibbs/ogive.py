"""The likelihood of the answers, with its slope and information, eight cells at a time.

Library functions for Phi and the logarithm take one number at a time. Here they are polynomials in single
precision, without branches, and a cell's log likelihood is right to about one part in a million.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy import float32, int32
from numpy.polynomial import Chebyshev, Polynomial
from numpy.typing import NDArray
from scipy import special

from irtempo.samplers.gibbs.compiler import compiled, vectorised
from irtempo.samplers.gibbs.state import ABILITY, Rows, State

BLOCK = 512
"""Log likelihoods are summed in single precision over this many cells, and in double precision beyond."""

ZERO, HALF, ONE = float32(0), float32(0.5), float32(1)
FARTHEST = float32(12)
"""Beyond this the normal density would underflow."""
BEND = float32(0.25)
LN2, LOG2_E = float32(math.log(2)), float32(1 / math.log(2))
ROOT_HALF_BITS = int(float32(math.sqrt(0.5)).view(int32))


def _polynomial(function: Callable[[NDArray], NDArray], degree: int, low: float, high: float) -> tuple:
    """The coefficients, highest first, of the polynomial through a function's values at Chebyshev nodes."""
    fitted = Chebyshev.interpolate(function, degree, domain=(low, high))
    return tuple(fitted.convert(kind=Polynomial).coef[::-1].astype(float32))


DENSITY = _polynomial(lambda x: 2**x / math.sqrt(2 * math.pi), 5, 0, 1)
MILLS = _polynomial(
    lambda u: math.sqrt(math.pi / 2) * special.erfcx((1 / u - 1) * 4 / 2**0.5) / u, 8, 0.25, 1
)
LOG = _polynomial(lambda x: np.log1p(x) / x, 7, math.sqrt(0.5) - 1, math.sqrt(2) - 1)


@vectorised
def _horner(coefficients: tuple, x: float32) -> float32:
    total = coefficients[0]
    for k in range(1, len(coefficients)):
        total = total * x + coefficients[k]
    return total


@vectorised
def _log(x: float32) -> float32:
    """Split x into a power of two and a factor near 1."""
    bits = float32(x).view(int32)
    power = int32(bits - ROOT_HALF_BITS) >> 23
    rest = int32(bits - (power << 23)).view(float32) - ONE
    return float32(int32(power)) * LN2 + rest * _horner(LOG, rest)


@vectorised
def cell(eta: float32, c: float32, sign: float32) -> tuple[float32, float32, float32, float32, float32]:
    """One answer under P = c + (1 - c) Phi(eta), or zeros for padding.

    Returns
    -------
    log_likelihood
    score, weight
        Its derivative with respect to P, and the information about P.
    by_eta, by_c
        The derivatives of P.
    """
    distance = min(abs(eta), FARTHEST)
    exponent = -HALF * LOG2_E * distance * distance
    power = np.floor(exponent)
    density = _horner(DENSITY, exponent - power) * int32((int32(power) + 127) << 23).view(float32)
    u = ONE / (ONE + BEND * distance)
    tail = density * u * _horner(MILLS, u)
    knows, does_not = (ONE - tail, tail) if eta > ZERO else (tail, ONE - tail)
    right, wrong = knows + c * does_not, max((ONE - c) * does_not, float32(1e-37))
    present = sign * sign
    weight = present / (right * wrong)
    probability, other = (right, wrong) if sign > ZERO else (wrong, right)
    beyond = HALF * (eta * eta - distance * distance) if probability < float32(1e-30) else ZERO
    return (
        present * (_log(probability) - beyond),
        sign * other * weight,
        weight,
        (ONE - c) * density,
        does_not,
    )


@compiled
def gather(state: State, rows: Rows, row: int, values: int) -> int:
    """Put the values in `state.table` that a row's cells need into `state.row`, unless they are in order."""
    partner = rows.partner[rows.start[row] : rows.start[row + 1]]
    for k in range(0 if rows.complete[row] else values):
        source, target = state.table[k], state.row[k]
        for position in range(len(partner)):
            target[position] = source[partner[position]]
    return len(partner)


@compiled
def tabulate_abilities(state: State) -> None:
    """Put the abilities into `state.table`, for the items' likelihoods."""
    for j in range(state.persons.shape[1]):
        state.table[0, j] = state.persons[ABILITY, j]


@vectorised
def person_likelihood(state: State, rows: Rows, j: int, ability: float) -> tuple[float, float, float]:
    """The log likelihood of a person's ability, its derivative and the information.

    `state.table` holds the items' a, d and c, and `gather` has been called for this person.
    """
    values = state.table if rows.complete[j] else state.row
    signs, theta = rows.value[rows.start[j] : rows.start[j + 1]], float32(ability)
    total, slope, information = 0.0, ZERO, ZERO
    for first in range(0, len(signs), BLOCK):
        sign, block = signs[first : first + BLOCK], ZERO
        a, d, c = values[0, first:], values[1, first:], values[2, first:]
        for k in range(len(sign)):
            log_likelihood, score, weight, by_eta, _ = cell(a[k] * theta - d[k], c[k], float32(sign[k]))
            block += log_likelihood
            slope += score * by_eta * a[k]
            information += (weight * by_eta) * (by_eta * a[k] * a[k])
        total += float(block)
    return total, float(slope), float(information)


@vectorised
def item_likelihood(
    state: State, rows: Rows, i: int, slope: float, intercept: float, guessing: float, pivot: float
) -> tuple[float, tuple, tuple]:
    """The log likelihood of an item with eta = a (theta - pivot) - d, and its gradient and information.

    The derivatives are by (a, d, c), and the information is the lower triangle, row by row. Those that a
    caller ignores cost nothing. `state.table` holds the abilities, and `gather` has been called for the item.
    """
    abilities = state.table[0] if rows.complete[i] else state.row[0]
    signs = rows.value[rows.start[i] : rows.start[i + 1]]
    a, d, c, origin = float32(slope), float32(intercept), float32(guessing), float32(pivot)
    total = 0.0
    ga = gd = gc = aa = da = dd = ca = cd = cc = ZERO
    for first in range(0, len(signs), BLOCK):
        sign, theta, block = signs[first : first + BLOCK], abilities[first:], ZERO
        for k in range(len(sign)):
            x = theta[k] - origin
            log_likelihood, score, weight, by_eta, by_c = cell(a * x - d, c, float32(sign[k]))
            block += log_likelihood
            ga, gd, gc = ga + score * by_eta * x, gd - score * by_eta, gc + score * by_c
            own, shared = weight * by_eta * by_eta, weight * by_eta * by_c
            aa, da, dd = aa + own * x * x, da - own * x, dd + own
            ca, cd, cc = ca + shared * x, cd - shared, cc + weight * by_c * by_c
        total += float(block)
    return total, (ga, gd, gc), (aa, da, dd, ca, cd, cc)
