"""Covariates that stand in for the parameters by which an adaptive test chose its items.

Selection depends only on recorded answers, so the likelihood can ignore it. The prior cannot: it used old
values of the very parameters that are estimated. Without those values, an item's difficulty shows in how well
its takers had done before they got it, and its discrimination in how early and how often it was given.
"""

import numpy as np
import pandas as pd

from irtempo.data import ResponseData
from irtempo.data.names import positions_in
from irtempo.errors import DataError
from irtempo.model.classical import shrunk_mean

FIRST_STEP = 4
"""After k answers, the next moves a provisional ability by about 1 / (k + FIRST_STEP)."""


def selection_covariates(data: ResponseData) -> pd.DataFrame:
    """By item: its takers' provisional ability, its mean position, its exposure, and their bends."""
    if (position := positions_in(data.columns)) is None:
        raise DataError(
            "The covariates of an adaptive design need the order in which each person got the items, in a "
            "column called 'position'."
        )
    answered = ~np.isnan(data.response)
    order = np.lexsort((position[answered], data.answers.person))
    person, item, category = (values[order] for values in data.answers)
    first = np.searchsorted(person, person)
    earlier = np.arange(len(person)) - first
    share = category / (data.categories - 1)[item]
    steps = (share - share.mean()) / (earlier + FIRST_STEP)
    before = np.cumsum(steps) - steps
    size = len(data.items)
    table = pd.DataFrame(
        {
            "takers_ability": shrunk_mean(item, before - before[first], size),
            "mean_position": shrunk_mean(item, earlier, size, earlier.mean()),
            "log_exposure": np.log1p(np.bincount(item, minlength=size)),
        },
        index=data.items,
    )
    table = (table - table.mean()) / table.std()
    ability = table["takers_ability"]
    bends = {
        "takers_ability^2": ability**2,
        "takers_ability^3": ability**3,
        "takers_ability x mean_position": ability * table["mean_position"],
    }
    return table.assign(**bends)
