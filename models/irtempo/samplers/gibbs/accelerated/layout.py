"""From a `Problem` to the arrays that the steps work on, and from their draws back to named variables."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.model import LKJ, Beta, InverseWishart, Items, Pooled, Problem
from irtempo.model.cohort import POSTERIOR_NAMES
from irtempo.samplers.base import Arrays
from irtempo.samplers.gibbs.accelerated.state import (
    ABILITY,
    ALPHA,
    BETA,
    BLOCK,
    COHORT,
    COLUMNS,
    LANES,
    SPEED,
    SPEED_SD,
    A,
    B,
    C,
    ChainState,
    Covariance,
    Data,
    Priors,
    Rows,
)

NO_GUESSING = -200.0
"""A logit that stands for c = 0: finite, and exactly 0 in single precision."""


def arrange_data(problem: Problem) -> Data:
    """The cells that the model describes, in rows."""
    model, data = problem.model, problem.data
    persons, items = len(data.persons), len(data.items)
    person, item, category = (column[: None if model.response else 0] for column in data.answers)
    sign, by_item = (2 * category - 1).astype(np.int8), np.argsort(item, kind="stable")
    timed_person, timed_item, seconds, censored = (
        column[: None if model.time else 0] for column in data.times
    )
    late = np.flatnonzero(censored)
    return Data(
        answers=_rows(person, item, sign, (persons, items), LANES),
        answers_by_item=_rows(item[by_item], person[by_item], sign[by_item], (items, persons), LANES),
        times=_rows(timed_person, timed_item, np.log(seconds), (persons, items), 1),
        censored=np.column_stack([late, timed_person[late], timed_item[late]]),
        log_limit=np.log(seconds[late]),
    )


def _rows(row: NDArray, partner: NDArray, value: NDArray, shape: tuple[int, int], lanes: int) -> Rows:
    """Group cells that are sorted by row, padding each row to a multiple of `lanes`."""
    count = np.bincount(row, minlength=shape[0])
    start = np.concatenate([[0], np.cumsum(-(-count // lanes) * lanes)])
    position = np.arange(len(row)) - (np.cumsum(count) - count)[row]
    complete = (count == shape[1]) & (np.bincount(row[position != partner], minlength=shape[0]) == 0)
    rows = Rows(start, np.zeros(start[-1], np.uint32), complete, np.zeros(start[-1], value.dtype))
    position += start[row]
    rows.partner[position], rows.value[position] = partner, value
    return rows


def arrange_priors(problem: Problem) -> Priors:
    """The model's settings, as plain numbers."""
    model = problem.model
    linked = np.array([COLUMNS.index(parameter.name) for parameter in model.coordinates.parameters])
    guessing = getattr(model.response, "guessing", 0.0)
    common_slope = model.response is not None and A not in linked
    free = np.column_stack([~problem.is_known(name) & (name in model.item_names) for name in COLUMNS])
    free[:, C] &= not isinstance(guessing, float)
    centre, widths = np.zeros(5), np.ones(5)
    centre[linked], widths[linked] = problem.prior_mean, model.item_domain.widths(model.coordinates)
    if isinstance(guessing, Pooled):
        centre[C] = guessing.mean
    domain, population = model.item_domain, model.population
    return Priors(
        has_responses=model.response is not None,
        has_times=model.time is not None,
        paper_responses=model.coordinates.paper and A in linked,
        paper_times=model.coordinates.paper and ALPHA in linked,
        common_slope=common_slope,
        free=free,
        linked=linked,
        centre=centre,
        widths=widths,
        items=_covariance(domain.prior, lambda: domain.wishart(len(linked)), linked),
        free_cohort=np.array([field in problem.estimated for field in COHORT]),
        persons=_covariance(population.prior, population.wishart, np.arange(2)),
        pooled=isinstance(guessing, Pooled),
        level_sd=float(guessing.mean_sd) if isinstance(guessing, Pooled) else 1.0,
        guessing_counts=(float(guessing.alpha), float(guessing.beta))
        if isinstance(guessing, Beta)
        else (0.0, 0.0),
    )


def _covariance(
    prior: LKJ | InverseWishart, wishart: Callable[[], tuple[NDArray, float]], linked: NDArray
) -> Covariance:
    scale, df, kappa = np.zeros((5, 5)), 0.0, 0.0
    if isinstance(prior, InverseWishart):
        (scale[np.ix_(linked, linked)], df), kappa = wishart(), prior.kappa
    separate = prior if isinstance(prior, LKJ) else LKJ()
    numbers = df, kappa, separate.eta, separate.sd_scale, separate.mean_sd
    return Covariance(isinstance(prior, InverseWishart), scale, *map(float, numbers))


def to_columns(values: Items, priors: Priors) -> NDArray:
    """Item parameters as the matrix `ChainState.items`. Those that are missing get harmless values."""
    a, b, c, alpha, beta = (
        values.get(name, usual) for name, usual in zip(COLUMNS, (1, 0, 0, 1, 0), strict=True)
    )
    items = np.empty((*np.broadcast(b, beta).shape, 5))
    items[..., A], items[..., B] = (a, a * b) if priors.paper_responses else (np.log(a), b)
    items[..., C] = np.maximum(special.logit(c), NO_GUESSING)
    items[..., ALPHA], items[..., BETA] = alpha if priors.paper_times else np.log(alpha), beta
    return items


def from_columns(items: NDArray, priors: Priors) -> dict[str, NDArray]:
    """The inverse of `to_columns`, for any number of leading axes."""
    a, b, c, alpha, beta = np.moveaxis(items, -1, 0)
    a, b = (a.copy(), b / a) if priors.paper_responses else (np.exp(a), b.copy())
    values = a, b, special.expit(c), alpha.copy() if priors.paper_times else np.exp(alpha), beta.copy()
    return dict(zip(COLUMNS, values, strict=True))


def starting_state(
    problem: Problem, data: Data, priors: Priors, rng: np.random.Generator, latent: bool
) -> ChainState:
    """Classical statistics, shaken so that chains start apart. Only the paper's steps need `latent` cells."""
    classical, free, guessing = problem.classical, priors.free, getattr(problem.model.response, "guessing", 0)
    start = dict(problem.start)
    if priors.common_slope and free[:, A].any():
        slopes = start["discrimination"]
        start["discrimination"] = np.where(free[:, A], slopes[free[:, A]].mean(), slopes)
    items, shake = to_columns(start, priors), 0.1 * rng.standard_normal(free.shape)
    if priors.common_slope:
        shake[:, A] = shake[0, A]
    positive = np.array([priors.paper_responses, False, False, priors.paper_times, False])
    items = np.where(free, np.where(positive, items * np.exp(shake), items + shake), items)

    persons = np.zeros((2, len(problem.data.persons)))
    cohort = np.array([0.0, 0.0, 1.0, 1.0, 0.0])
    if priors.has_responses:
        persons[ABILITY] = classical.ability + 0.2 * rng.standard_normal(persons.shape[1])
    if priors.has_times:
        persons[SPEED] = classical.speed
        cohort[SPEED_SD] = np.hypot(classical.speed.std(), 0.1)

    variance = np.zeros(5)
    variance[priors.linked] = items[:, priors.linked].var(axis=0) + 0.01
    precision = np.divide(1, variance, out=np.zeros(5), where=variance > 0)
    mean = items.mean(axis=0)
    if isinstance(guessing, Pooled):
        mean[C], precision[C] = guessing.mean, guessing.sd**-2
    cells = len(data.answers.value) if latent else 0
    longest = max(np.diff(rows.start).max() for rows in (data.answers, data.answers_by_item))
    return ChainState(
        persons=persons,
        cohort=cohort,
        items=items,
        mean=mean,
        covariance=np.diag(variance),
        precision=np.diag(precision),
        knows=np.zeros(cells, dtype=bool),
        latent=np.zeros(cells),
        sums=np.zeros((5, len(items))),
        saved=np.zeros(persons.size + 2 * items.size + 35),
        matrices=np.zeros((4, 5, 5)),
        table=np.zeros((3, max(len(items), persons.shape[1]) + LANES), dtype=np.float32),
        block=np.zeros((2, BLOCK), dtype=np.float32),
        row=np.zeros((3, longest), dtype=np.float32),
    )


def named(trace: Arrays, problem: Problem, priors: Priors) -> Arrays:
    """The posterior's variables, from draws of the state's `items`, `mean`, `covariance` and `cohort`."""
    values, linked = from_columns(trace["items"], priors), priors.linked
    posterior = {name: values[name] for name in problem.model.item_names}
    for name, draws in posterior.items():  # rounding must not touch what was given
        fixed = ~priors.free[:, COLUMNS.index(name)]
        draws[..., fixed] = problem.start[name][fixed]
    covariance = trace["covariance"][..., linked[:, None], linked]
    sd = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))
    correlation = (covariance + covariance.swapaxes(-1, -2)) / (2 * sd[..., None] * sd[..., None, :])
    correlation[..., np.eye(len(linked), dtype=bool)] = 1.0
    posterior |= {"item_mean": trace["mean"][..., linked], "item_sd": sd, "item_correlation": correlation}
    for k in np.flatnonzero(priors.free_cohort):
        posterior[POSTERIOR_NAMES[COHORT[k]]] = trace["cohort"][..., k]
    if priors.pooled:
        posterior["mean_logit_guessing"] = trace["mean"][..., C]
    return posterior
