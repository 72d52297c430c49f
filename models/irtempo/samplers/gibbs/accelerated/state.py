"""What the steps read and write.

Each item is a row of five numbers on the scales of the item domain: (ln a, b, logit c, ln alpha, beta) in log
coordinates, and (a, d, logit c, alpha, beta) with d = a b in the paper's. A parameter that the model fixes or
lacks keeps its column, with no weight in the prior.
"""

import math
from typing import NamedTuple

from numpy.typing import NDArray

from irtempo._compiled.steps import compiled

COLUMNS = ("discrimination", "difficulty", "guessing", "time_discrimination", "time_intensity")
A, B, C, ALPHA, BETA = range(5)

COHORT = ("ability_mean", "speed_mean", "ability_sd", "speed_sd", "correlation")
ABILITY_MEAN, SPEED_MEAN, ABILITY_SD, SPEED_SD, CORRELATION = range(5)

ABILITY, SPEED = range(2)

LANES = 8
"""Rows of answers are padded to a multiple of this, the number of floats in a vector register."""
BLOCK = 192
"""So many probabilities are multiplied before a logarithm is taken."""


class Rows(NamedTuple):
    """Cells, grouped by person or by item. Row r holds cells `start[r]` to `start[r + 1]`."""

    start: NDArray
    partner: NDArray
    """The item of each of a person's cells, or the person of each of an item's."""
    complete: NDArray
    """For each row, whether its partners are 0, 1, 2, ... up to the last."""
    value: NDArray
    """A log time; or 1 for a right answer, -1 for a wrong one and 0 for padding."""


class Data(NamedTuple):
    """The observations. The log times of censored cells are overwritten by their imputed values."""

    answers: Rows
    answers_by_item: Rows
    times: Rows
    censored: NDArray
    """The cell, person and item of each censored time."""
    log_limit: NDArray


class Covariance(NamedTuple):
    """A prior on a covariance matrix and its means: inverse-Wishart, or else LKJ with half-normal SDs."""

    wishart: bool
    scale: NDArray
    df: float
    kappa: float
    eta: float
    sd_scale: float
    mean_sd: float


class Priors(NamedTuple):
    """The model: what is estimated, and under which priors."""

    has_responses: bool
    has_times: bool
    paper_responses: bool
    """Whether the first two columns hold a and d, and not ln a and b."""
    paper_times: bool
    common_slope: bool
    free: NDArray
    """For each item and column, whether it is estimated."""
    linked: NDArray
    """The columns that are jointly normal."""
    centre: NDArray
    widths: NDArray
    """For each column, the factor on `items.mean_sd` and `items.sd_scale`."""
    items: Covariance
    free_cohort: NDArray
    persons: Covariance
    pooled: bool
    """Whether logit c is normal around a common level, which is then kept in `ChainState.mean[C]`."""
    level_sd: float
    guessing_counts: tuple[float, float]
    """The parameters of a Beta prior on guessing, or zeros."""


class ChainState(NamedTuple):
    """Where a chain stands."""

    persons: NDArray
    """Abilities and speeds, in two rows."""
    cohort: NDArray
    items: NDArray
    mean: NDArray
    covariance: NDArray
    precision: NDArray
    knows: NDArray
    """The paper's w, for each cell of `Data.answers`."""
    latent: NDArray
    """The paper's z."""
    sums: NDArray
    """Room for five sufficient statistics of each item, one to a row."""
    saved: NDArray
    """Room for a copy of the parameters and `sums`, while a joint move is on trial."""
    matrices: NDArray
    """Room for four 5 x 5 matrices."""
    table: NDArray
    """Room for three single-precision values of each item or person."""
    row: NDArray
    """Room for the same, gathered for the cells of one row."""
    block: NDArray
    """Room for two single-precision values of each cell in a block."""


class Tuning(NamedTuple):
    """How the accelerated steps behave. It changes during warm-up only."""

    climbing: bool
    """Whether to accept every uphill proposal, which is not exact but finds the posterior from afar."""
    attempts: NDArray
    """How many proposals each item gets in a sweep."""
    accepted: NDArray
    charted: NDArray
    """Which items step on the chart."""
    width: NDArray
    """The width of each joint move's slice, or 0 where the move is not made."""
    travelled: NDArray
    disturbed: NDArray
    """For each joint move and item, whether the move changes the likelihood of its answers."""
    cheap: NDArray
    """For each joint move, whether it disturbs no item."""
    overrelaxed: float
    """The share of steps on hyperparameters, and of cheap joint moves, that overshoot the mode."""
    jumps: NDArray
    """For each item, the chance that a sweep tries to jump along its ridge."""
    ridges: NDArray
    """Each item's survey, from which its jumps are proposed."""
    surveying: bool
    """Whether to survey the ridges in place of jumping."""


@compiled
def discrimination(items: NDArray, priors: Priors, i: int) -> float:
    """a of item i."""
    return items[i, A] if priors.paper_responses else math.exp(items[i, A])


@compiled
def curve(items: NDArray, priors: Priors, i: int) -> tuple[float, float, float]:
    """a, d and c of item i, for which P(right) = c + (1 - c) Phi(a theta - d)."""
    a = discrimination(items, priors, i)
    return a, items[i, B] * (1.0 if priors.paper_responses else a), 1 / (1 + math.exp(-items[i, C]))


@compiled
def set_curve(items: NDArray, priors: Priors, i: int, a: float, d: float) -> None:
    """Give item i this a and d, as far as they are free."""
    if priors.free[i, A] and not priors.common_slope:
        items[i, A] = a if priors.paper_responses else math.log(a)
    if priors.free[i, B]:
        items[i, B] = d if priors.paper_responses else d / a


@compiled
def time_discrimination(items: NDArray, priors: Priors, i: int) -> float:
    """alpha of item i."""
    return items[i, ALPHA] if priors.paper_times else math.exp(items[i, ALPHA])
