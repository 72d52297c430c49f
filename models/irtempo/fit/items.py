"""The table of items: each parameter's posterior, the data behind it, and a note."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from irtempo.advice import call, use
from irtempo.bank import ItemBank
from irtempo.bank.columns import POSTERIOR_MEANS
from irtempo.errors import DataError
from irtempo.fit.drift import drift_draws
from irtempo.fit.summary import summarise
from irtempo.model import Problem
from irtempo.model.item_table import item_columns

APART = "skewed posterior: the bank's values differ from these means"
FAR = 0.25
"""In posterior SDs, between a parameter's mean and its value in the bank."""


def item_table(problem: Problem, posterior: xr.Dataset, bank: ItemBank | None) -> pd.DataFrame:
    """The table that `Fit.items` describes."""
    columns: dict[str, NDArray] = {}
    for name, shown in informed(problem).items():
        for column, draws in item_columns({name: posterior[name].to_numpy()}, axes=3).items():
            columns |= {k: np.where(shown, v, np.nan) for k, v in summarise(column, draws).items()}
    for name in problem.edit.added if problem.edit else ():
        if name in posterior and posterior[name].dims[2:3] == ("item",):
            for column, draws in item_columns({name: posterior[name].to_numpy()}, axes=3).items():
                columns |= summarise(column, draws)
    answers, times = _counts(problem)
    flags = _flags(problem, answers, times)
    for label, drift in drift_draws(problem, posterior).items():
        columns |= summarise(name := f"{label}_drift", drift)
        flags[f"drifted in {label}"] = columns[f"{name}_low"] * columns[f"{name}_high"] > 0
    if bank is not None:
        flags[APART] = _apart(columns, bank)
    notes = ["; ".join(note for note, flagged in flags.items() if flagged[k]) for k in range(len(answers))]
    table = pd.DataFrame(
        columns | {"answers": answers, "times": times, "note": notes}, index=problem.data.items.rename("item")
    )
    table.attrs[POSTERIOR_MEANS] = True
    return table


def family_table(problem: Problem, posterior: xr.Dataset) -> pd.DataFrame:
    """The table that `Fit.families` describes."""
    if "family_effect" not in posterior or problem.item_design is None:
        raise DataError(
            "This fit has no families of items. Name their column with "
            + use(item_domain=call("ItemDomain", family="template"))
            + "."
        )
    columns: dict[str, NDArray] = {}
    for label in problem.model.coordinates.labels:
        columns |= summarise(f"{label}_effect", posterior["family_effect"].sel(parameter=label).to_numpy())
    design = problem.item_design
    return pd.DataFrame(columns | {"items": np.bincount(design.member)}, index=design.families)


def informed(problem: Problem) -> dict[str, NDArray]:
    """By parameter, the items for which it is known or has data behind it."""
    counts = dict(zip(("response", "time"), _counts(problem), strict=True))
    return {
        name: (counts[side] > 0) | problem.is_banked(name)
        for side, names in problem.model.sides.items()
        for name in names
    }


def _apart(columns: dict[str, NDArray], bank: ItemBank) -> NDArray[np.bool_]:
    """The items with a parameter of their own whose posterior mean is far from its value in the bank."""
    common = {name for term in bank.terms for name in term.shared}
    values = item_columns({name: v for name, v in bank.parameters.items() if name not in common})
    return np.any([np.abs(v - columns[k]) > FAR * columns[f"{k}_sd"] for k, v in values.items()], axis=0)


def _counts(problem: Problem) -> list[NDArray]:
    data = problem.data
    return [np.bincount(cells.item, minlength=len(data.items)) for cells in (data.answers, data.times)]


def _flags(problem: Problem, answers: NDArray, times: NDArray) -> dict[str, NDArray]:
    """For each note, the items that get it."""
    cells = problem.data.answers
    mean = np.bincount(cells.item, cells.category, len(answers)) / np.maximum(answers, 1)
    varied = np.bincount(cells.item, cells.category != mean[cells.item], len(answers)) > 0
    anchored = np.zeros(len(answers), dtype=bool)
    for name in problem.banked:
        anchored |= problem.is_banked(name)
    responses, timed = (side in problem.model.sides for side in ("response", "time"))
    return {
        "anchored": anchored & (problem.drift is None),
        "responses not observed": responses & (answers == 0),
        "times not observed": timed & (times == 0),
        "all answers alike: rests mainly on the prior": responses & (answers > 0) & ~varied & ~anchored,
    }
