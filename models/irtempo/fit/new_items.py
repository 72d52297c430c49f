"""Items that nobody has taken, predicted from their covariates and families."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.data.labels import as_index, locate
from irtempo.data.views import by_own_labels
from irtempo.errors import DataError, listed
from irtempo.fit.bank_errors import posterior_errors
from irtempo.fit.curves import representative, some_draws
from irtempo.fit.items import informed
from irtempo.fit.summary import summarise

if TYPE_CHECKING:
    from irtempo.fit.fit import Fit

MOST_ITEMS = 10_000


def predict_items(fit: "Fit", items: pd.DataFrame, *, item: str | None = None, seed: int = 0) -> pd.DataFrame:
    """The parameters of uncalibrated items, in the columns of `Fit.items`.

    The intervals hold all that is unknown: the coefficients, the family's effect, and how far an item lies
    from what those predict. Parameters that are vectors, such as thresholds, are not predicted.

    Parameters
    ----------
    items
        A row for each new item, with the model's item covariates and family. An item whose family is blank,
        or was not calibrated, is of a new family.
    item
        The column of labels, if it has no usual name and they are not in the index.
    seed
        The same seed gives the same table.
    """
    table, columns = _labelled(items, item), dict[str, NDArray]()
    for name, draws in _draws(fit, table, np.random.default_rng(seed)).items():
        columns |= summarise(name, draws)
    return pd.DataFrame(columns, index=table.index)


def predict_bank(fit: "Fit", items: pd.DataFrame, *, item: str | None = None, seed: int = 0) -> ItemBank:
    """The items of `predict_items` as an `ItemBank`, on the scale of `Fit.bank`.

    Each gets the curve that is nearest to the average of those that it may have, which is flatter than any
    of them. The bank's `errors` hold the uncertainty.
    """
    table, own = _labelled(items, item), fit.bank()
    draws = _draws(fit, table, np.random.default_rng(seed))
    if lacking := [name for name in fit.model.item_names if name not in draws]:
        raise DataError(
            f"The item domain does not predict {listed(lacking)}, so new items make no bank. "
            "Their other parameters can be had as a table."
        )
    values = {name: np.median(each, axis=0) for name, each in draws.items()}
    if fit.model.response is not None:
        values |= representative(fit.model.response, draws, values, own.cohort)
    bank = replace(
        own,
        labels=table.index,
        parameters=values,
        time_limits=None,
        content=pd.DataFrame(),
        errors=None,
        provenance={**own.provenance, "predicted": True},
    )
    return replace(bank, errors=posterior_errors(bank, draws))


def _labelled(items: pd.DataFrame, item: str | None) -> pd.DataFrame:
    if not isinstance(items, pd.DataFrame):
        raise TypeError(f"items must be a DataFrame with a row for each item, not {type(items).__name__}.")
    if not 0 < len(items) <= MOST_ITEMS:
        raise DataError(f"From 1 to {MOST_ITEMS:,} items can be predicted at once, not {len(items):,}.")
    table = by_own_labels(items, "item", item, pd.RangeIndex(len(items)))
    return table.set_axis(as_index(table.index, "item"))


def _draws(fit: "Fit", table: pd.DataFrame, rng: np.random.Generator) -> dict[str, NDArray]:
    """Draws x items of each parameter that is not a vector."""
    problem, posterior = fit.problem, fit.draws["posterior"].to_dataset()
    problem.require_formulas("item domain from which to predict new items")
    if problem.edit is not None and (problem.edit.changed or problem.edit.added):
        raise DataError("The PyMC model was edited, so irtempo does not know how its new items are drawn.")
    if problem.model.item_domain.adaptive:
        raise DataError("New items cannot be predicted from an adaptive design that never gave them.")
    coordinates, design = problem.model.coordinates, problem.item_design
    second = [name for name in map(str, posterior) if name.startswith(("item_", "family_"))]
    some = some_draws(
        {name: np.concatenate(posterior[name].to_numpy()) for name in (*second, *problem.model.item_names)}
    )
    count = len(some["item_mean"])
    mean = np.repeat(some["item_mean"][:, None], len(table), axis=1)
    if design is not None and design.matrix.size:
        mean += design.coded(table).to_numpy() @ some["item_coefficient"]
    if design is not None and design.family is not None:
        if design.family.name not in table:
            raise DataError(
                f"The new items need the column {design.family.name!r}. Leave it blank for a new family."
            )
        family, known = table[design.family.name], np.full(len(table), -1)
        known[family.notna().to_numpy()] = locate(family.dropna(), design.families)
        kin = pd.factorize(family)[0]  # new items of one new family share its effect
        kin = np.where(kin < 0, kin.max() + np.cumsum(kin < 0), kin)
        fresh = rng.standard_normal((count, kin.max() + 1, mean.shape[2])) @ _factor(some, "family").mT
        mean += np.where((known < 0)[:, None], fresh[:, kin], some["family_effect"][:, known])
    factor = _factor(some, "item")
    positive = np.array([coordinates.paper and p.scale == "log" for p in coordinates.parameters])
    if positive.any():
        from irtempo.graph.items import truncated_normal

        matrix = np.array(
            [truncated_normal(positive, m, f @ f.T, rng) for m, f in zip(mean, factor, strict=True)]
        )
    else:
        matrix = mean + rng.standard_normal(mean.shape) @ factor.mT
    draws = coordinates.to_items(matrix)
    # Outside the item domain, as with guessing, a new item is like any of the calibrated ones.
    for name, shown in informed(problem).items():
        if name not in draws and some[name].ndim == 2:
            like = rng.choice(np.flatnonzero(shown), (count, len(table)))
            draws[name] = np.take_along_axis(some[name], like, axis=1)
    return {name: draws[name] for name in problem.model.item_names if name in draws}


def _factor(draws: dict[str, NDArray], level: str) -> NDArray:
    return draws[f"{level}_sd"][..., None] * np.linalg.cholesky(draws[f"{level}_correlation"])
