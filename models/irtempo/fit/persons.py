"""The table of persons, built while their draws pass by."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from irtempo.fit.bank import scoring_population
from irtempo.fit.summary import PROBABILITY, summarise
from irtempo.model import Cohort, Problem
from irtempo.model.cells import Cells
from irtempo.model.first_level import reads_times
from irtempo.model.layout import cells_of
from irtempo.persons import Points, Posterior, posterior
from irtempo.persons.pooled import summary
from irtempo.samplers.base import MOST_PERSON_VALUES, Arrays, Draws

SCORE_DRAWS = 64
BALANCED_DRAWS = 16
"""Draws that come in opposite pairs cancel each other's error, so fewer of them do as well."""

QUADRATURE_DRAWS = 16
"""Where speed has no closed form, a draw costs a hundred times as much."""

BLOCK = 20_000
POINTS = 1024
"""At which several abilities are weighed, over all draws."""


def digest(
    problem: Problem, draws: Draws, some: list[Arrays], *, approximate: bool
) -> tuple[pd.DataFrame, Arrays, range]:
    """The table of the person variables, as many of their draws as memory allows, and which draws those are.

    Draws that the sampler has thinned, or that are `approximate`, are too few for a table. That is then
    worked out from `some` draws of the items, if the model allows.
    """
    (chains, total), persons = next(iter(draws.posterior.values())).shape[:2], len(problem.data.persons)
    integrable = problem.has_formulas and not (
        problem.model.dimensions or (problem.edit and problem.edit.on_persons)
    )
    tables, kept = [], []
    for block in draws.persons():
        if not block:  # they were integrated out of a likelihood that an edit made unknown to us
            return pd.DataFrame(index=range(persons)), {}, range(0)
        given = next(iter(block.values())).shape[1]
        stride = -(-chains * given * persons // MOST_PERSON_VALUES)
        kept.append({name: np.array(v[:, ::stride], dtype=np.float32) for name, v in block.items()})
        if (given == total and not approximate) or not integrable:
            tables.append(pd.concat([pd.DataFrame(summarise(*each)) for each in block.items()], axis=1))
    joined = {name: np.concatenate([block.pop(name) for block in kept], axis=2) for name in list(kept[0])}
    table = pd.concat(tables, ignore_index=True) if tables else integrated(problem, some)
    return table, joined, range(0, total, stride * draws.person_stride)


def spread_draws(dataset: xr.Dataset, count: int) -> list[Arrays]:
    """Draws spaced evenly and symmetrically, so that `Laplace`'s opposites stay in pairs."""
    flat = {str(name): v.to_numpy().reshape(-1, *v.shape[2:]) for name, v in dataset.data_vars.items()}
    picks = np.linspace(0, dataset.sizes["chain"] * dataset.sizes["draw"] - 1, count).round().astype(int)
    return [{name: values[pick] for name, values in flat.items()} for pick in picks]


def scores(problem: Problem, draws: list[Arrays], reference: Cohort | None = None) -> pd.DataFrame:
    """Ability from each person's own responses alone, allowing for the uncertainty of the items.

    The posterior is averaged on a grid over some draws of the items, so equal answers get equal scores.
    Everybody has the same prior, whatever their times and covariates: with anchors, the `reference`.
    """
    populations = [scoring_population(problem, problem.cohort(draw), reference) for draw in draws]
    if problem.model.dimensions:
        return _several_scores(problem, draws[:: len(draws) // 8], populations[:: len(draws) // 8])
    pooled = (cohort.pooled(problem.weights) for cohort in populations)
    priors = [Cohort(ability_mean=c.ability_mean, ability_sd=c.ability_sd, shape=c.shape) for c in pooled]
    return _table(
        summary([one.without_times for one in block], PROBABILITY, "score")
        for block in _posteriors(problem, _without_times(problem, draws, populations), draws, priors, BLOCK)
    )


def integrated(problem: Problem, draws: list[Arrays]) -> pd.DataFrame:
    """The table of `digest` without draws of the persons, for a model with one ability."""
    if problem.model.time is not None and not problem.speed_in_closed_form:
        draws = draws[:: max(len(draws) // QUADRATURE_DRAWS, 1)]
    blocks = _posteriors(problem, problem.cells, draws, [problem.cohort(draw) for draw in draws], BLOCK)
    return _table(summary(block, PROBABILITY) for block in blocks)


def _several_scores(problem: Problem, draws: list[Arrays], cohorts: list[Cohort]) -> pd.DataFrame:
    """A column `score_<name>` for each of several abilities. Each uses all of the person's responses."""
    shares = Points.even(len(problem.model.dimensions), POINTS).shares(len(draws))

    def scored(block: list[Posterior]) -> Arrays:
        modes = block[0].without_times.modes
        pairs = zip(block, shares, strict=True)
        alone = [replace(one.without_times, points=share, known_modes=modes) for one, share in pairs]
        return summary(alone, PROBABILITY, "score")

    return _table(
        map(
            scored, _posteriors(problem, _without_times(problem, draws, cohorts), draws, cohorts, BLOCK // 10)
        )
    )


def _without_times(problem: Problem, draws: list[Arrays], cohorts: list[Cohort]) -> Cells:
    """The cells, in which a term that reads times sees the item's median time for everybody."""
    model, data = problem.model, problem.data
    if model.time is None or not reads_times(model):
        return problem.cells
    pairs = zip(draws, cohorts, strict=True)
    medians = np.median([model.time.quantile(d, np.mean(c.speed_mean), 0.5) for d, c in pairs], axis=0)
    timed = np.bincount(data.times.item, minlength=len(medians)) > 0
    return cells_of(model.terms, data, problem.rough_items, np.where(timed, medians, np.nan))


def _posteriors(
    problem: Problem, everybody: Cells, draws: list[Arrays], cohorts: list[Cohort], size: int
) -> Iterator[list[Posterior]]:
    """For each block of persons, their posterior under each draw."""
    persons = np.arange(everybody.persons)
    for rows in np.split(persons, persons[size::size]):
        cells = everybody.take(rows)
        yield [posterior(problem.model, d, c.of(rows), cells) for d, c in zip(draws, cohorts, strict=True)]


def _table(blocks: Iterable[Arrays]) -> pd.DataFrame:
    return pd.concat(map(pd.DataFrame, blocks), ignore_index=True)
