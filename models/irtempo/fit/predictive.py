"""Data simulated from a fit: the same persons taking the test again, or new ones from their population."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.data import ResponseData, Status
from irtempo.data.labels import select
from irtempo.data.records import OPTION
from irtempo.errors import DataError, listed, require_count
from irtempo.fit.draws import Draw, random_draws
from irtempo.model import Model, Problem
from irtempo.model.first_level import replicate
from irtempo.model.simulation import check_cells, columns_for_terms, labelled_table, person_columns

if TYPE_CHECKING:
    from irtempo.fit.fit import Fit


def predict(
    fit: "Fit",
    persons: int | pd.DataFrame | None = None,
    *,
    items: Any = None,
    time_limit: float | None = None,
    replicates: int | None = None,
    seed: int | np.random.Generator | None = None,
) -> Any:
    """Simulate `ResponseData` from one posterior draw, chosen at random.

    Parameters
    ----------
    persons
        By default the fitted persons take the test again: the same cells, with the same ones left blank.
        A number gives so many new persons from the fitted population, who take every item. Where that has
        covariates, theirs are drawn from the fitted persons', or given as a table with a row for each.
    items
        The labels of the items to give. By default all that have any data.
    time_limit
        Seconds after which any item times out, or `math.inf`. By default each has its limit in the data.
    replicates
        If given, a list of so many data sets, each from another posterior draw.
    seed
        The same seed gives the same data.
    """
    problem, rng = fit.problem, np.random.default_rng(seed)
    problem.require_formulas("predictions")
    require_count(replicates=1 if replicates is None else replicates)
    if time_limit is not None and not time_limit > 0:
        raise ValueError(f"time_limit must be a positive number of seconds, got {time_limit}.")
    data = fit.data if persons is None else _blank_test(fit, persons, items, rng)
    check_cells(len(data.item), replicates or 1, "complete")
    limits = time_limits(fit.data) if time_limit is None else np.full(len(data.items), float(time_limit))
    design, results = None if persons is None else _design(problem, data), []
    for draw in random_draws(fit, replicates or 1, rng, persons=persons is None):
        if persons is None:
            traits = traits_of(fit.model, draw)
        else:
            traits = fit.model.cohort(draw, design).draw(rng, len(data.persons))
        again = _recorded(fit.data, data, *replicate(fit.model, draw, *traits, data, rng), limits)
        results.append(again if items is None else replace(again.subset(items=items), exclusions=()))
    return results[0] if replicates is None else results


def traits_of(model: Model, draw: Draw) -> tuple[Any, Any]:
    """The abilities and speeds in a draw, or None for those that the model lacks."""
    if "ability" in draw or not model.dimensions:
        return draw.get("ability"), draw.get("speed")
    return np.column_stack([draw[f"ability_{name}"] for name in model.dimensions]), draw.get("speed")


def time_limits(data: ResponseData) -> NDArray:
    """Each item's time limit, declared or shown by its time-outs; infinite if persons had no common one."""
    late = data.status == Status.TIMED_OUT.value
    limits = np.full(len(data.items), np.nan) if data.time_limits is None else data.time_limits.copy()
    np.fmin.at(limits, data.item[late], data.time[late])
    limits[data.item[~late & (data.time > limits[data.item])]] = np.nan
    return np.where(np.isnan(limits), np.inf, limits)


def _recorded(
    real: ResponseData, data: ResponseData, response: NDArray, seconds: NDArray, limits: NDArray
) -> ResponseData:
    """Simulated cells as the `real` test would have recorded them. What is blank in `data` stays so."""
    was_late = data.status == Status.TIMED_OUT.value
    attempted = was_late | (data.status == Status.ANSWERED.value)
    seconds = np.where(np.isnan(data.time) & ~was_late, np.nan, seconds)
    late = attempted & (seconds >= limits[data.item])
    response = np.where(attempted, response, data.response)  # such as a skip that counts as wrong
    response[np.isnan(data.response) & ~was_late] = np.nan
    if np.isnan(real.response[real.status == Status.TIMED_OUT.value]).all():
        response[late] = np.nan
    status = np.select([late, attempted], [Status.TIMED_OUT, Status.ANSWERED], data.status)
    return replace(
        data,
        response=response.astype(np.float32),
        time=np.minimum(seconds, limits[data.item]),
        status=status.astype(np.int8),
        time_limits=np.where(np.isinf(limits), np.nan, limits) if np.isfinite(limits).any() else None,
        columns=data.columns.drop(columns=[OPTION] * (data.key is not None)),
        key=None,
        notes=(),
        exclusions=(),
        reading=(),
    )


def _blank_test(
    fit: "Fit", persons: int | pd.DataFrame, items: Any, rng: np.random.Generator
) -> ResponseData:
    """Cells for new persons. They hold 1 where the fit can predict a response or a time, and else NaN."""
    problem, real = fit.problem, fit.data
    if problem.edit is not None:
        problem.edit.require_whole_likelihood("population from which to draw new persons")
    if not isinstance(persons, pd.DataFrame):
        require_count(persons=persons)
    scored, timed = (
        np.isin(np.arange(len(real.items)), cells.item) | problem.is_banked(plugin.location if plugin else "")
        for cells, plugin in ((real.answers, fit.model.response), (real.times, fit.model.time))
    )
    chosen = np.intersect1d(select(items, real.items, "items"), np.flatnonzero(scored | timed))
    check_cells(len(persons) if isinstance(persons, pd.DataFrame) else persons, len(chosen), "complete")
    table, names = labelled_table(persons, "person"), [*fit.model.population.covariates]
    terms = [term for term in fit.model.terms if term.changes]
    read = (name for term in terms for name in person_columns(term))
    names = [*dict.fromkeys([*names, *fit.model.population.groups, *read])]
    if names and not isinstance(persons, pd.DataFrame):
        table = (
            real.person_table(names)
            .sample(persons, replace=True, weights=problem.weights, random_state=rng)
            .set_axis(table.index)
        )
    if table.index.empty or table.index.has_duplicates:
        raise DataError("The table of new persons needs a row for each, under labels that differ.")
    if lacking := [name for name in names if name not in table or table[name].isna().any()]:
        raise DataError(f"The model depends on {listed(lacking)}, so every new person needs a value.")
    person, item = np.repeat(np.arange(len(table)), len(chosen)), np.tile(chosen, len(table))
    columns = columns_for_terms(terms, table, person, rng)
    response, time = (np.where(side[item], 1.0, np.nan) for side in (scored, timed))
    data = ResponseData.from_cells(table.index, real.items, person, item, response, time, None, columns)
    return replace(
        data,
        covariates=table,
        item_covariates=real.item_covariates,
        lowest_code=real.lowest_code,
        time_resolution=real.time_resolution,
    )


def _design(problem: Problem, new: ResponseData) -> NDArray | None:
    """The new persons' covariates, coded and centred as the fitted persons' were."""
    design = None if problem.design is None else problem.model.population.design(problem.data, new.covariates)
    return None if design is None else design[0].to_numpy()
