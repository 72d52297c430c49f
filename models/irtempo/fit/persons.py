"""The table of persons, built while their draws pass by."""

from typing import cast

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from irtempo._compiled.ability import ability_density
from irtempo.bank import Cells, speed_posterior
from irtempo.fit.bank import scoring_population
from irtempo.fit.densities import moments, summarise_density, summarise_normal
from irtempo.fit.summary import summarise
from irtempo.model import Array, Cohort, Problem
from irtempo.model.times.base import NormalForm
from irtempo.persons.abilities import MultiCohort, ability_sample
from irtempo.persons.integrated.ability import AbilityGrid
from irtempo.persons.integrated.likelihood import response_table
from irtempo.persons.integrated.speed import LogTimes
from irtempo.samplers.base import MOST_PERSON_VALUES, Arrays, Draws

SCORE_DRAWS = 64
BALANCED_DRAWS = 16
"""Draws that come in opposite pairs cancel each other's error, so fewer of them do as well."""

QUADRATURE_DRAWS = 16
"""Where speed has no closed form, a draw costs a hundred times as much."""

BLOCK = 20_000
COARSEST = AbilityGrid(reach=6.0, size=64)
MOST_NODES = 512
WIDEST_STEP = 0.9
"""Between nodes, in SDs of the narrowest posterior."""

SCORE_QUANTILES = (np.arange(1000) + 0.5) / 1000

type Normal = tuple[Array, Array]
"""A mean and a variance."""

type Sums = tuple[Array, Array]
"""The `precision` and `evidence` of `Cohort`."""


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


def spread_draws(posterior: xr.Dataset, count: int) -> list[Arrays]:
    """Draws spaced evenly and symmetrically, so that `Laplace`'s opposites stay in pairs."""
    flat = {str(name): v.to_numpy().reshape(-1, *v.shape[2:]) for name, v in posterior.data_vars.items()}
    picks = np.linspace(0, posterior.sizes["chain"] * posterior.sizes["draw"] - 1, count).round().astype(int)
    return [{name: values[pick] for name, values in flat.items()} for pick in picks]


def scores(problem: Problem, draws: list[Arrays], reference: Cohort | None = None) -> pd.DataFrame:
    """Ability from each person's own responses alone, allowing for the uncertainty of the items.

    The posterior is averaged on a grid over some draws of the items, so equal answers get equal scores.
    Everybody has the same prior, whatever their times and covariates: with anchors, the `reference`.
    """
    if problem.model.dimensions:
        return _several_scores(problem, draws[:: len(draws) // 8], reference)
    priors = [_common_prior(scoring_population(problem, problem.cohort(draw), reference)) for draw in draws]
    return pd.concat(
        [
            pd.DataFrame(summarise_density("score", *_posterior(problem, block, draws, priors, priors)))
            for block in _blocks(problem)
        ],
        ignore_index=True,
    )


def integrated(problem: Problem, draws: list[Arrays]) -> pd.DataFrame:
    """The table of `digest` without draws of the persons, for a model with one ability."""
    if problem.model.time is not None and not problem.speed_in_closed_form:
        draws = draws[:: max(len(draws) // QUADRATURE_DRAWS, 1)]
    cohorts, tables = [problem.cohort(draw) for draw in draws], []
    common, time = [_common_prior(cohort) for cohort in cohorts], problem.model.time
    for block in _blocks(problem):
        own = [cohort.of(block) for cohort in cohorts]
        columns: Arrays = {}
        sums = _time_sums(problem, block, draws, own)
        if problem.model.response is not None:
            priors = [cohort.ability_given_times(*each) for cohort, each in zip(own, sums, strict=True)]
            columns |= summarise_density("ability", *_posterior(problem, block, draws, priors, common))
        if time is not None:
            columns |= _speed(own, sums, columns.get("ability", 0.0), columns.get("ability_sd", 0.0))
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _blocks(problem: Problem) -> list[slice]:
    persons = len(problem.data.persons)
    return [slice(first, min(first + BLOCK, persons)) for first in range(0, persons, BLOCK)]


def _time_sums(problem: Problem, block: slice, draws: list[Arrays], cohorts: list[Cohort]) -> list[Sums]:
    """For each draw, what the persons' times say of their speeds."""
    if (time := problem.model.time) is None:
        return [(0.0, 0.0)] * len(draws)
    if problem.speed_in_closed_form:
        log_times = LogTimes.of(problem.data, block.start, block.stop)
        return [log_times.sums(cast(NormalForm, time.normal_form(draw))) for draw in draws]
    # Otherwise, the sums of the normal likelihood that gives speed its exact posterior mean and SD.
    cells = Cells.of(problem.data).take(np.arange(block.start, block.stop))
    parts, sums = list(cells.blocks()), []
    for draw, cohort in zip(draws, cohorts, strict=True):
        items = {name: draw[name] for name in time.names}
        mean, sd = np.hstack(
            [speed_posterior(time, items, cohort.of(rows), some).moments for rows, some in parts]
        )
        sums.append((sd**-2 - cohort.speed_sd**-2, mean / sd**2 - cohort.speed_mean / cohort.speed_sd**2))
    return sums


def _common_prior(cohort: Cohort) -> Normal:
    return np.mean(cohort.ability_mean), cohort.ability_sd**2 + np.var(cohort.ability_mean)


def _posterior(
    problem: Problem, block: slice, draws: list[Arrays], priors: list[Normal], common: list[Normal]
) -> tuple[NDArray, NDArray]:
    """Abilities that cover the `common` priors, and each person's masses on them, summed over the draws."""
    response, patterns = problem.model.response, problem.patterns(block.start, block.stop)
    assert response is not None
    centre, variance = np.mean(common, axis=0)
    zeros = np.zeros(block.stop - block.start)

    def masses(grid: AbilityGrid, count: int) -> tuple[NDArray, NDArray]:
        ability, total = centre + np.sqrt(variance) * grid.nodes, np.zeros((len(zeros), grid.size))
        for draw, (mean, spread) in zip(draws[:count], priors, strict=False):
            table = response_table(response, draw, ability)
            ability_density(table, ability, mean + zeros, spread + zeros, *patterns, total)
        return ability, total

    grid = COARSEST
    while grid.size < MOST_NODES:  # a grid that is too coarse understates the SDs, so this errs towards fine
        ability, pilot = masses(grid, 1)
        if ability[1] - ability[0] <= WIDEST_STEP * moments(ability, pilot)[1].min():
            break
        grid = grid.with_size(1.2 * grid.size)
    return masses(grid, len(draws))


def _speed(cohorts: list[Cohort], sums: list[Sums], ability: Array, sd: Array) -> Arrays:
    """Speed is normal given ability, with a mean that is linear in it, and so very nearly normal in all."""
    given = [
        cohort.speed_given_ability(point, *each)
        for cohort, each in zip(cohorts, sums, strict=True)
        for point in (ability - sd, ability + sd)
    ]
    means, variances = map(np.array, zip(*given, strict=True))
    return summarise_normal("speed", means.mean(axis=0), np.sqrt(variances.mean(axis=0) + means.var(axis=0)))


def _several_scores(problem: Problem, draws: list[Arrays], reference: Cohort | None) -> pd.DataFrame:
    """A column `score_<name>` for each of several abilities. Each uses all of the person's responses."""
    response, tables = problem.model.response, []
    assert response is not None
    cohorts = [cast(MultiCohort, scoring_population(problem, problem.cohort(d), reference)) for d in draws]
    states = [(draw, cohort.ability_correlation) for draw, cohort in zip(draws, cohorts, strict=True)]
    for block in np.array_split(problem.data.persons, -(-len(problem.data.persons) // 2000)):
        abilities, weights = ability_sample(response, states, problem.data.subset(block).answers, len(block))
        columns: dict[str, NDArray] = {}
        for name, values in zip(response.dimensions, np.moveaxis(abilities, -1, 0), strict=True):
            quantiles = np.quantile(values, SCORE_QUANTILES, axis=0, weights=weights, method="inverted_cdf")
            columns |= summarise(f"score_{name}", quantiles[None])
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)
