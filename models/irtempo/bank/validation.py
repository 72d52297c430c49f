"""What the contents of a bank must satisfy."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.data.labels import locate, require_unique
from irtempo.errors import DataError, listed
from irtempo.model import Cohort, Items, ResponseModel, TimeModel, take
from irtempo.model.cohort import POSTERIOR_NAMES
from irtempo.model.part import require_positive
from irtempo.model.plugin import Plugin


def unknown(values: NDArray) -> NDArray[np.bool_]:
    """For each item, whether nothing is known of a parameter, which may be a vector."""
    return np.isnan(values).reshape(len(values), -1).all(axis=1)


def parameters(plugins: Sequence[Plugin], given: Items, labels: pd.Index) -> dict[str, NDArray]:
    """Read-only copies of the parameters that the formulas need, each within its range."""
    if not plugins:
        raise ValueError("An item bank needs a response model, a time model or both.")
    scales = {"discrimination": "log", "guessing": "logit"}
    scales |= {parameter.name: parameter.scale for plugin in plugins for parameter in plugin.linked}
    checked = {}
    for name in (name for plugin in plugins for name in plugin.names):
        if name not in given or np.shape(given[name])[:1] != (len(labels),):
            raise DataError(f"The bank needs a value of {name} for each of its {len(labels):,} items.")
        checked[name] = values = np.array(given[name], dtype=float, order="C")
        values.flags.writeable = False
        if values.ndim == 1:
            _require_in_range(name, values, scales.get(name, "identity"), labels)
    for plugin in plugins:
        _require_distributions(plugin, {name: checked[name] for name in plugin.names}, labels)
    return checked


def time_limits(given: NDArray | None, labels: pd.Index) -> NDArray | None:
    """A read-only copy of the items' own limits, or None if no item has one."""
    if given is None or np.isnan(limits := np.array(given, dtype=float)).all():
        return None
    if limits.shape != labels.shape:
        raise DataError(f"The bank needs a time limit, or NaN, for each of its {len(labels):,} items.")
    _require_in_range("time_limit", limits, "log", labels)
    limits.flags.writeable = False
    return limits


def cohort(given: Cohort, dimensions: int) -> Cohort:
    """A population described by plain numbers."""
    names = (field.name for field in fields(given) if field.name != "shape")
    values = {name: np.asarray(getattr(given, name), dtype=float) for name in names}
    given = replace(given, shape=given.shape and given.shape.plain())
    for name, value in values.items():
        if not np.isfinite(value).all():
            raise ValueError(f"{POSTERIOR_NAMES.get(name, name)} must be a finite number, got {value}.")
    require_positive(**{POSTERIOR_NAMES[name]: values[name].min() for name in ("ability_sd", "speed_sd")})
    if (np.abs(values["correlation"]) >= 1).any():
        raise ValueError(f"ability_speed_correlation must lie between -1 and 1, got {given.correlation}.")
    if dimensions:
        among, with_speed = values.get("ability_correlation", np.ones(0)), values["correlation"]
        if among.shape != (dimensions, dimensions) or with_speed.shape != (dimensions,):
            raise ValueError(f"The population needs the correlations of all {dimensions} abilities.")
        is_matrix = np.allclose(among, among.T) and np.allclose(among.diagonal(), 1)
        if not (is_matrix and np.linalg.eigvalsh(among - np.outer(with_speed, with_speed)).min() > 0):
            raise ValueError(
                "ability_correlation and ability_speed_correlation make no valid correlation matrix."
            )
        if (values["ability_mean"] != 0).any() or (values["ability_sd"] != 1).any():
            raise ValueError("Several abilities must each have mean 0 and SD 1 in the population.")
    plain: dict[str, Any] = {name: value if value.ndim else float(value) for name, value in values.items()}
    return replace(given, **plain)


def content(table: pd.DataFrame, labels: pd.Index, parameter_names: Iterable[str]) -> pd.DataFrame:
    """The rows of a content table in the order of the bank."""
    if table.columns.empty:
        return pd.DataFrame(index=labels)
    table = table.rename(columns=str)
    require_unique(table.columns, "content columns")
    if clashing := [name for name in (*parameter_names, "time_limit") if name in table]:
        raise DataError(f"The content columns {listed(clashing)} have the names of parameters. Rename them.")
    rows = locate(labels, table.index)
    if (rows < 0).any():
        raise DataError(
            f"The content table has no row for the items {listed(labels[rows < 0])}. "
            f"Its labels are {listed(table.index, 3)}."
        )
    table = table.take(rows).set_axis(labels)
    table.attrs = {}  # they describe the table that it came from
    return table


def require_same_formula(side: str, ours: Plugin, theirs: Plugin) -> None:
    """Refuse to hold a bank's parameters fixed in a formula in which they would mean something else."""
    if type(ours) is not type(theirs) or ours.equations()[0] != theirs.equations()[0]:
        raise DataError(
            f"The bank's {side} parameters belong to {ours!r}, but the model has {theirs!r}, in which they "
            f"mean something else. Pass irt.Model({side}=bank.{side}), or leave them free with bank.only()."
        )


def require_same_terms(side: str, ours: Sequence[Plugin], theirs: Sequence[Plugin]) -> None:
    """Likewise for the terms under which a side's parameters were estimated."""
    if lacking := [term for term in ours if term not in theirs]:
        raise DataError(
            f"The bank's {side} parameters were estimated with {lacking[0]!r}, and mean something else "
            "without it. Pass irt.Model(terms=bank.terms), or leave them free with bank.only()."
        )


def _require_distributions(plugin: Plugin, items: Items, labels: pd.Index) -> None:
    """Try out the formulas, which tests any model's constraints without knowing them."""
    complete = ~np.any([unknown(values) for values in items.values()], axis=0)
    vectors = [values[complete] for values in items.values() if values.ndim > 1]
    items = take(items, (complete, None))
    with np.errstate(all="ignore"):
        if isinstance(plugin, TimeModel):
            shares = np.linspace(0.02, 0.98, 7)
            wrong = ~(np.diff(plugin.quantile(items, 0.0, shares), prepend=0) >= 0).all(axis=1)
        elif isinstance(plugin, ResponseModel) and vectors and not getattr(plugin, "dimensions", ()):
            total = plugin.probabilities(items, items[plugin.location]).sum(axis=0)
            wrong = ~np.isclose(total, 1).all(axis=1)
        else:
            return
    for values in vectors:
        wrong |= (np.isnan(values[:, :-1]) & ~np.isnan(values[:, 1:])).any(axis=1) | np.isinf(values).any(
            axis=1
        )
    if wrong.any():
        raise DataError(
            f"The parameters of the items {listed(labels[complete][wrong])} give no distribution under "
            f"{type(plugin).__name__}. Look for values that are out of order or of range, and for gaps."
        )


def _require_in_range(name: str, values: NDArray, scale: str, labels: pd.Index) -> None:
    allowed, words = {
        "identity": (np.isfinite(values), "finite"),
        "log": (np.isfinite(values) & (values > 0), "positive and finite"),
        "logit": ((values >= 0) & (values < 1), "at least 0 and below 1"),
    }[scale]
    if (wrong := ~allowed & ~np.isnan(values)).any():
        raise DataError(
            f"{name} must be {words}, but is not for the items {listed(labels[wrong])}; "
            f"the first has {values[wrong][0]:g}."
        )
