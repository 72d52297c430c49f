"""Steps 1 to 5 of van der Linden (2007): the response model, through latent variables.

Person j knows the answer to item i (w = 1) if z ~ Normal(eta, 1) is positive, where eta = a theta - d, and
otherwise guesses it with probability c. Below, (m, v) is the mean and variance of a parameter under the
second level, given the other parameters of the same person or item.
"""

import math

from numpy.random import Generator

from irtempo._compiled.steps import compiled
from irtempo.samplers.gibbs.accelerated.densities import item_pull, log_item_prior, person_prior
from irtempo.samplers.gibbs.accelerated.draws import normal, normal_above, slice_step
from irtempo.samplers.gibbs.accelerated.state import ABILITY, SPEED, A, B, C, ChainState, Data, Priors, curve


@compiled
def draw_knowledge(rng: Generator, state: ChainState, data: Data, priors: Priors) -> None:
    """Step 1. w = 0 after a wrong answer; after a right one, P(w = 1) = Phi(eta) / (Phi(eta) + c Phi(-eta)).

    This integrates z out, so it must come before z is drawn. The paper prints the two steps the other way
    round, and that chain has another limit.
    """
    _tabulate_curves(state, priors)
    answers, curves = data.answers, state.sums
    for j, theta in enumerate(state.persons[ABILITY]):
        for cell in range(answers.start[j], answers.start[j + 1]):
            i = answers.partner[cell]
            state.knows[cell] = answers.value[cell] > 0
            if state.knows[cell] and curves[C, i] > 1e-20:
                known = math.erfc((curves[B, i] - curves[A, i] * theta) / math.sqrt(2)) / 2
                state.knows[cell] = rng.random() * (known + curves[C, i] * (1 - known)) < known


@compiled
def draw_latent_responses(rng: Generator, state: ChainState, data: Data, priors: Priors) -> None:
    """Step 2. z ~ Normal(eta, 1), truncated to z >= 0 if w = 1 and to z < 0 if w = 0."""
    _tabulate_curves(state, priors)
    answers, curves = data.answers, state.sums
    for j, theta in enumerate(state.persons[ABILITY]):
        for cell in range(answers.start[j], answers.start[j + 1]):
            if answers.value[cell]:
                i, side = answers.partner[cell], 1.0 if state.knows[cell] else -1.0
                eta = curves[A, i] * theta - curves[B, i]
                state.latent[cell] = eta + side * normal_above(rng, -side * eta)


@compiled
def draw_abilities(rng: Generator, state: ChainState, data: Data, priors: Priors) -> None:
    """Step 3. theta ~ Normal(M / P, 1 / P), with P = 1 / v + sum a^2 and M = m / v + sum a (z + d)."""
    _tabulate_curves(state, priors)
    answers, curves = data.answers, state.sums
    for j, tau in enumerate(state.persons[SPEED]):
        mean, precision = person_prior(state.cohort, ABILITY, tau)
        weighted = mean * precision
        for cell in range(answers.start[j], answers.start[j + 1]):
            if answers.value[cell]:
                i = answers.partner[cell]
                precision += curves[A, i] ** 2
                weighted += curves[A, i] * (state.latent[cell] + curves[B, i])
        state.persons[ABILITY, j] = normal(rng, weighted, precision)


@compiled
def draw_slopes_and_intercepts(rng: Generator, state: ChainState, data: Data, priors: Priors) -> None:
    """Step 4. The regression of z on X = (theta, -1): (a, d) ~ Normal(P^-1 M, P^-1), truncated to a > 0.

    Here P = V^-1 + X'X and M = V^-1 m + X'z. That holds in the paper's coordinates. In log coordinates the
    prior is not conjugate, and each parameter takes a slice step under the same likelihood; so does a lone
    free parameter, an item whose difficulty is not pooled, and a slope that all items share.
    """
    _sum_regressions(state, data)
    items, prior = state.items, state.precision
    for i in range(len(items)):
        if priors.paper_responses and priors.free[i, A] and priors.free[i, B]:
            n, x, xx, z, xz = state.sums[:, i]
            paa, pad, pdd = prior[A, A] + xx, prior[A, B] - x, prior[B, B] + n
            ma = item_pull(state, i, A) + prior[A, A] * items[i, A] + prior[A, B] * items[i, B] + xz
            md = item_pull(state, i, B) + prior[A, B] * items[i, A] + prior[B, B] * items[i, B] - z
            sd = 1 / math.sqrt(paa - pad**2 / pdd)
            mean = (ma - pad * md / pdd) * sd**2
            items[i, A] = mean + sd * normal_above(rng, -mean / sd)
            items[i, B] = normal(rng, md - pad * items[i, A], pdd)
            continue
        for k in range(B if priors.common_slope else A, C):
            if priors.free[i, k]:
                slice_step(rng, _log_regression, items[i, k], 1.0, 10, (state, priors, k, i, i + 1))
    if priors.common_slope:
        for i in range(len(items)):
            if priors.free[i, A]:
                slice_step(rng, _log_regression, items[i, A], 1.0, 10, (state, priors, int(A), i, len(items)))
                break


@compiled
def draw_guessing(rng: Generator, state: ChainState, data: Data, priors: Priors) -> None:
    """Step 5. c ~ Beta(g1 + x, g2 + n - x), where n cells have w = 0, and x of those are right.

    Any other prior takes a slice step under the same likelihood.
    """
    answers, counts = data.answers, state.sums
    for i in range(len(state.items)):
        counts[0, i], counts[1, i] = priors.guessing_counts
    for cell, sign in enumerate(answers.value):
        if sign and not state.knows[cell]:
            counts[0 if sign > 0 else 1, answers.partner[cell]] += 1
    for i in range(len(state.items)):
        if priors.free[i, C] and priors.guessing_counts[0] > 0:
            odds = rng.standard_gamma(counts[0, i]) / rng.standard_gamma(counts[1, i])
            state.items[i, C] = math.log(min(max(odds, 1e-300), 1e300))
        elif priors.free[i, C]:
            slice_step(rng, _log_guessing, state.items[i, C], 2.0, 10, (state, priors, i))


@compiled
def _tabulate_curves(state: ChainState, priors: Priors) -> None:
    for i in range(len(state.items)):
        state.sums[A, i], state.sums[B, i], state.sums[C, i] = curve(state.items, priors, i)


@compiled
def _sum_regressions(state: ChainState, data: Data) -> None:
    """Each item's count, and its sums of theta, theta^2, z and theta z."""
    answers = data.answers
    state.sums.fill(0.0)
    for j, theta in enumerate(state.persons[ABILITY]):
        for cell in range(answers.start[j], answers.start[j + 1]):
            if answers.value[cell]:
                z = state.latent[cell]
                for k, term in enumerate((1.0, theta, theta * theta, z, theta * z)):
                    state.sums[k, answers.partner[cell]] += term


@compiled
def _log_regression(
    value: float, state: ChainState, priors: Priors, column: int, first: int, last: int
) -> float:
    """Step 4's density, for a value that the items from `first` up to `last` share."""
    total, sums = -(value**2) / 2 if priors.common_slope and column == A else 0.0, state.sums
    for i in range(first, last):
        if priors.free[i, column]:
            state.items[i, column] = value
            a, d, _ = curve(state.items, priors, i)
            total += a * sums[4, i] - d * sums[3, i] + log_item_prior(state, priors, i)
            total -= (a * a * sums[2, i] - 2 * a * d * sums[1, i] + d * d * sums[0, i]) / 2
    return total


@compiled
def _log_guessing(logit: float, state: ChainState, priors: Priors, i: int) -> float:
    state.items[i, C] = logit
    right, wrong = state.sums[0, i], state.sums[1, i]
    return right * logit - (right + wrong) * math.log1p(math.exp(logit)) + log_item_prior(state, priors, i)
