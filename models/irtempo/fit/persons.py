"""The table of persons, built while their draws pass by."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from irtempo.fit.summary import summarise
from irtempo.model import Problem
from irtempo.model.abilities import ability_sample
from irtempo.model.integrated.ability import AbilityGrid, Patterns
from irtempo.model.integrated.kernels import ability_density
from irtempo.model.integrated.likelihood import response_table
from irtempo.samplers.base import Arrays

MOST_KEPT = 25_000_000
"""Values of one person variable to keep. Beyond it the draws are thinned, after they are summarised."""

SCORE_DRAWS = 64
SCORE_QUANTILES = (np.arange(1000) + 0.5) / 1000


def digest(blocks: Iterable[Arrays], persons: int) -> tuple[pd.DataFrame, Arrays]:
    """Summarise blocks of person draws, and keep as many of the draws as memory allows."""
    tables, kept = [], []
    for block in blocks:
        columns = {}
        for name, draws in block.items():
            columns |= summarise(name, draws)
            stride = -(-draws.shape[0] * draws.shape[1] * persons // MOST_KEPT)
        tables.append(pd.DataFrame(columns))
        kept.append({name: np.array(draws[:, ::stride], dtype=np.float32) for name, draws in block.items()})
    joined = {name: np.concatenate([block[name] for block in kept], axis=2) for name in kept[0]}
    return pd.concat(tables, ignore_index=True), joined


def scores(problem: Problem, posterior: xr.Dataset) -> pd.DataFrame:
    """Ability from each person's own responses alone, allowing for the uncertainty of the items.

    The posterior is averaged on a grid over some draws of the items, so equal answers get equal scores.
    Everybody has the same prior, whatever their times and covariates.
    """
    response, data = problem.model.response, problem.data
    assert response is not None
    flat = {str(name): v.to_numpy().reshape(-1, *v.shape[2:]) for name, v in posterior.data_vars.items()}
    picks = np.linspace(0, posterior.sizes["chain"] * posterior.sizes["draw"] - 1, SCORE_DRAWS).astype(int)
    draws = [{name: values[pick] for name, values in flat.items()} for pick in picks]
    cohorts = [problem.cohort(draw) for draw in draws]
    if response.dimensions:
        return _several_scores(problem, draws[:: SCORE_DRAWS // 8])
    means = np.array([np.mean(cohort.ability_mean) for cohort in cohorts])
    sds = np.array([np.hypot(cohort.ability_sd, np.std(cohort.ability_mean)) for cohort in cohorts])
    grid = AbilityGrid(reach=6.0, size=256)
    ability = means.mean() + sds.mean() * grid.nodes
    priors = np.column_stack([(means - means.mean()) / sds.mean(), (sds / sds.mean()) ** 2])

    tables = []
    for block in np.array_split(np.arange(len(data.persons)), -(-len(data.persons) // 20_000)):
        patterns = Patterns.of(data, problem.categories, block[0], block[-1] + 1)
        density = np.zeros((len(block), grid.size))
        for draw, (mean, variance) in zip(draws, priors, strict=True):
            table = response_table(response, draw, ability)
            prior = np.full(len(block), mean), np.full(len(block), variance)
            ability_density(table, grid.nodes, *prior, *patterns, density)
        tables.append(pd.DataFrame(summarise("score", _quantiles(ability, density).T[None])))
    return pd.concat(tables, ignore_index=True)


def _several_scores(problem: Problem, draws: list[Arrays]) -> pd.DataFrame:
    """A column `score_<name>` for each of several abilities. Each uses all of the person's responses."""
    response, count, tables = problem.model.response, len(problem.model.dimensions), []
    assert response is not None
    states = [(draw, draw["trait_correlation"][:count, :count]) for draw in draws]
    for block in np.array_split(problem.data.persons, -(-len(problem.data.persons) // 2000)):
        abilities, weights = ability_sample(response, states, problem.data.subset(block).answers, len(block))
        columns = {}
        for name, values in zip(response.dimensions, np.moveaxis(abilities, -1, 0), strict=True):
            quantiles = np.quantile(values, SCORE_QUANTILES, axis=0, weights=weights, method="inverted_cdf")
            columns |= summarise(f"score_{name}", quantiles[None])
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _quantiles(nodes: NDArray, density: NDArray) -> NDArray:
    """Evenly spaced quantiles of each row's distribution, which stand in for draws."""
    cdf = np.cumsum(density, axis=1) / density.sum(axis=1, keepdims=True)
    upper_edges = nodes + (nodes[1] - nodes[0]) / 2
    return np.array([np.interp(SCORE_QUANTILES, row, upper_edges) for row in cdf], dtype=np.float32)
