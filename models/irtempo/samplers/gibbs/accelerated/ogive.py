"""The likelihood of the answers, with its slope and information, eight cells at a time.

Library functions for Phi and the logarithm take one number at a time. Here Phi is a polynomial in single
precision, without branches, and one logarithm serves a block of cells. A cell's log likelihood is right to
about one part in a million.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy import float32, int32
from numpy.polynomial import Chebyshev, Polynomial
from numpy.typing import NDArray
from scipy import special

from irtempo._compiled.steps import compiled, vectorised
from irtempo.samplers.gibbs.accelerated.state import ABILITY, BLOCK, ChainState, Rows

ZERO, ONE = float32(0), float32(1)
FARTHEST = float32(12)
"""Beyond this the normal density would underflow."""
BEND = float32(0.25)
HALF_LOG2_E = float32(0.5 / math.log(2))
ROOT_HALF_BITS = int(float32(math.sqrt(0.5)).view(int32))


def _polynomial(function: Callable[[NDArray], NDArray], degree: int, low: float, high: float) -> tuple:
    """The coefficients, highest first, of the polynomial through a function's values at Chebyshev nodes."""
    fitted = Chebyshev.interpolate(function, degree, domain=(low, high))
    return tuple(fitted.convert(kind=Polynomial).coef[::-1].astype(float32))


def _mills_ratio(x: NDArray) -> NDArray:
    return math.sqrt(math.pi / 2) * special.erfcx(x / math.sqrt(2))


DENSITY = _polynomial(lambda x: 2**x / math.sqrt(2 * math.pi), 5, 0, 1)
MILLS = _polynomial(lambda u: _mills_ratio((1 / u - 1) / BEND) / u, 7, 0.25, 1)


@vectorised
def _evaluate(coefficients: tuple, x: float32) -> float32:
    """Horner's rule on the odd and the even terms apart, which halves the wait for each product."""
    odd, even = coefficients[0], coefficients[1]
    for k in range(2, len(coefficients), 2):
        odd, even = odd * (x * x) + coefficients[k], even * (x * x) + coefficients[k + 1]
    return odd * x + even


@vectorised
def _normal(eta: float32) -> tuple[float32, float32]:
    """phi(eta) and Phi(-|eta|)."""
    distance = min(abs(eta), FARTHEST)
    exponent = -HALF_LOG2_E * distance * distance
    power = np.floor(exponent)
    density = _evaluate(DENSITY, exponent - power) * int32((int32(power) + 127) << 23).view(float32)
    u = ONE / (ONE + BEND * distance)
    return density, density * u * _evaluate(MILLS, u)


@vectorised
def _answer(eta: float32, tail: float32, c: float32, sign: float32) -> tuple:
    """One answer under P = c + (1 - c) Phi(eta). Padding has probability 1 and no weight.

    Returns
    -------
    factor, power
        The answer's probability is factor 2^power, with the factor near 1.
    score, weight
        The derivative of its logarithm with respect to P, and the information about P.
    does_not
        1 - Phi(eta).
    """
    knows, does_not = (ONE - tail, tail) if eta > ZERO else (tail, ONE - tail)
    right, wrong = knows + c * does_not, max((ONE - c) * does_not, float32(1e-37))
    weight = sign * sign / (right * wrong)
    probability, other = (right, wrong) if sign > ZERO else (wrong, right)
    probability = probability if sign else ONE
    beyond = max(eta * eta - FARTHEST * FARTHEST, ZERO) if probability < float32(1e-30) else ZERO
    bits = float32(probability).view(int32)
    power = int32(bits - ROOT_HALF_BITS) >> 23
    factor = int32(bits - (power << 23)).view(float32)
    return factor, float32(int32(power)) - HALF_LOG2_E * beyond, sign * other * weight, weight, does_not


@compiled
def gather(state: ChainState, rows: Rows, row: int, values: int) -> None:
    """Put the values in `state.table` that a row's cells need into `state.row`, unless they are in order."""
    partner = rows.partner[rows.start[row] : rows.start[row + 1]]
    for k in range(0 if rows.complete[row] else values):
        source, target = state.table[k], state.row[k]
        for position in range(len(partner)):
            target[position] = source[partner[position]]


@compiled
def tabulate_abilities(state: ChainState) -> None:
    """Put the abilities into `state.table`, for the items' likelihoods."""
    for j in range(state.persons.shape[1]):
        state.table[0, j] = state.persons[ABILITY, j]


@vectorised
def person_likelihood(state: ChainState, rows: Rows, j: int, ability: float) -> tuple[float, float, float]:
    """The log likelihood of a person's ability, its derivative and the information.

    `state.table` holds the items' a, d and c, and `gather` has been called for the person.
    """
    values, density, tail = state.table if rows.complete[j] else state.row, state.block[0], state.block[1]
    signs, theta = rows.value[rows.start[j] : rows.start[j + 1]], float32(ability)
    total, slope, information = 0.0, ZERO, ZERO
    for first in range(0, len(signs), BLOCK):
        sign, product, powers = signs[first : first + BLOCK], ONE, ZERO
        a, d, c = values[0, first:], values[1, first:], values[2, first:]
        for k in range(len(sign)):
            density[k], tail[k] = _normal(a[k] * theta - d[k])
        for k in range(len(sign)):
            factor, power, score, weight, _ = _answer(a[k] * theta - d[k], tail[k], c[k], float32(sign[k]))
            by_theta = (ONE - c[k]) * density[k] * a[k]
            product, powers = product * factor, powers + power
            slope, information = slope + score * by_theta, information + weight * by_theta * by_theta
        total += math.log(np.float64(product)) + math.log(2) * np.float64(powers)
    return total, np.float64(slope), np.float64(information)


@vectorised
def item_likelihood(
    state: ChainState, rows: Rows, i: int, slope: float, intercept: float, guessing: float, pivot: float
) -> tuple[float, tuple, tuple]:
    """The log likelihood of an item with eta = a (theta - pivot) - d, and its gradient and information.

    The derivatives are by (a, d, c), and the information is the lower triangle, row by row. Those that a
    caller ignores cost nothing. `state.table` holds the abilities, and `gather` has been called for the item.
    """
    abilities = state.table[0] if rows.complete[i] else state.row[0]
    signs, density, tail = rows.value[rows.start[i] : rows.start[i + 1]], state.block[0], state.block[1]
    a, d, c, origin = float32(slope), float32(intercept), float32(guessing), float32(pivot)
    total = 0.0
    ga = gd = gc = aa = da = dd = ca = cd = cc = ZERO
    for first in range(0, len(signs), BLOCK):
        sign, theta, product, powers = signs[first : first + BLOCK], abilities[first:], ONE, ZERO
        for k in range(len(sign)):
            density[k], tail[k] = _normal(a * (theta[k] - origin) - d)
        for k in range(len(sign)):
            x, by_eta = theta[k] - origin, (ONE - c) * density[k]
            factor, power, score, weight, by_c = _answer(a * x - d, tail[k], c, float32(sign[k]))
            product, powers = product * factor, powers + power
            ga, gd, gc = ga + score * by_eta * x, gd - score * by_eta, gc + score * by_c
            own, shared = weight * by_eta * by_eta, weight * by_eta * by_c
            aa, da, dd = aa + own * x * x, da - own * x, dd + own
            ca, cd, cc = ca + shared * x, cd - shared, cc + weight * by_c * by_c
        total += math.log(np.float64(product)) + math.log(2) * np.float64(powers)
    return total, (ga, gd, gc), (aa, da, dd, ca, cd, cc)


@compiled
def log_item_likelihood(state: ChainState, rows: Rows, i: int, a: float, d: float, c: float) -> float:
    """The same without derivatives."""
    return item_likelihood(state, rows, i, a, d, c, 0.0)[0]
