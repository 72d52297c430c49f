"""One bank from two that are on the same scale."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.bank.uncertainty import TRAITS, CalibrationErrors
from irtempo.data.labels import as_index, locate
from irtempo.errors import DataError
from irtempo.model.item_table import item_columns
from irtempo.scales.rescaling import errors_of


def merged(old: ItemBank, new: ItemBank, renewed: pd.Index) -> ItemBank:
    """The old items, then the new ones, under the new bank's population and standards.

    A common item keeps its old values, unless it is among the `renewed`, or they are unknown on a side.
    """
    if old.response and new.response and old.lowest_code != new.lowest_code:
        raise DataError(
            f"The banks' lowest codes are {old.lowest_code} and {new.lowest_code}, so they cannot be merged."
        )
    labels = as_index([*old.labels, *new.labels[locate(new.labels, old.labels) < 0]], "item")
    in_old, in_new = locate(labels, old.labels), locate(labels, new.labels)
    renew = np.isin(np.arange(len(labels)), locate(renewed, labels))
    old, new = same_widths(old, new)
    errors = CalibrationErrors((), np.zeros((len(labels), 0, 0)))
    models: dict[str, Any] = {}
    parameters: dict[str, NDArray] = {}
    for side, known in ("response", "scored"), ("time", "timed"):
        present = [getattr(bank, side) for bank in (old, new) if getattr(bank, side)]
        models[side] = model = max(present, key=lambda one: getattr(one, "parameters", 0), default=None)
        if model is None:
            continue
        has_old, has_new = (
            _rows(getattr(bank, known), rows, False) for bank, rows in ((old, in_old), (new, in_new))
        )
        from_new = has_new & (renew | ~has_old)
        sources = (old, np.where(from_new, -1, in_old)), (new, np.where(from_new, in_new, -1))
        for bank, rows in sources:
            if getattr(bank, side):
                items = {name: _rows(bank.parameters[name], rows, np.nan) for name in model.names}
                parameters |= {name: np.fmax(v, parameters.get(name, np.nan)) for name, v in items.items()}
                names = list(item_columns(items))
                errors = errors.plus(names, _rows(errors_of(bank).of(names), rows, 0.0))
        shared = getattr(errors_of(old if getattr(old, side) else new), TRAITS[side])
        errors = replace(errors, **{TRAITS[side]: shared})
    old_limits, new_limits = (
        _rows(np.full(len(bank), np.nan) if bank.time_limits is None else bank.time_limits, rows, np.nan)
        for bank, rows in ((old, in_old), (new, in_new))
    )
    contents = [bank.content.set_axis(locate(bank.labels, labels)) for bank in (old, new)]
    content = contents[0].combine_first(contents[1]).reindex(range(len(labels))).set_axis(labels)
    return replace(
        new,
        **models,
        labels=labels,
        parameters=parameters,
        errors=errors,
        time_limits=np.where(renew | (in_old < 0), new_limits, old_limits),
        content=content,
        standards=new.standards or old.standards,
        lowest_code=(old if old.response else new).lowest_code,
        provenance={**old.provenance, "merged": [*old.provenance.get("merged", ()), dict(new.provenance)]}
        | ({"approximate": True} if new.approximate else {}),
    )


def same_widths(first: ItemBank, second: ItemBank) -> tuple[ItemBank, ItemBank]:
    """The banks with each vector parameter as long in both."""

    def widened(bank: ItemBank, other: ItemBank) -> ItemBank:
        longer = {
            name: np.pad(values, ((0, 0), (0, lacking)), constant_values=np.nan)
            for name, values in bank.parameters.items()
            if values.ndim > 1
            and (lacking := other.parameters.get(name, values).shape[1] - values.shape[1]) > 0
        }
        return replace(bank, parameters={**bank.parameters, **longer}) if longer else bank

    return widened(first, second), widened(second, first)


def _rows(values: NDArray, rows: NDArray, blank: float | bool) -> NDArray:
    """Some rows, where -1 stands for a blank one."""
    return np.where(rows >= 0, values[rows].T, blank).T
