"""How likely each answer is to have been engaged, under a model of rapid guessing."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from irtempo.errors import DataError
from irtempo.fit.draws import without_persons
from irtempo.fit.persons import BLOCK, spread_draws
from irtempo.model import Problem
from irtempo.model.terms.rapid_guessing import mixing
from irtempo.persons import posterior

if TYPE_CHECKING:
    from irtempo.fit.fit import Fit

DRAWS = 64


def engagement(problem: Problem, draws: xr.Dataset) -> NDArray:
    """By cell of the data, averaged over some draws of the items; NaN for a cell without a time."""
    each, parts = spread_draws(without_persons(draws), DRAWS), []
    for rows, cells in problem.cells.blocks(BLOCK):
        posteriors = (posterior(problem.model, draw, problem.cohort(draw).of(rows), cells) for draw in each)
        parts.append(sum(np.asarray(one.engagement) for one in posteriors) / len(each))
    chances = np.full(len(problem.data.item), np.nan)
    chances[~np.isnan(problem.data.time)] = np.concatenate(parts)
    return chances


def engagement_table(fit: "Fit") -> pd.DataFrame:
    """The table that `Fit.engagement` describes."""
    fit.problem.require_formulas("probabilities of engagement")
    if not mixing(fit.model.terms):
        raise DataError(
            "This model takes every answer for engaged. Fit irt.Model(terms=[irt.RapidGuessing()]), "
            "or see fit.guesses for the answers that are clearly guesses."
        )
    data, chances = fit.data, engagement(fit.problem, fit.draws["posterior"].to_dataset())
    index = pd.MultiIndex([data.persons, data.items], [data.person, data.item], names=["person", "item"])
    columns = {"response": data.response + data.lowest_code, "seconds": data.time, "engagement": chances}
    return pd.DataFrame(columns, index=index).dropna(subset="engagement")
