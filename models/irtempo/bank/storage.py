"""The bank file: JSON with a line for each item."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from irtempo import __version__
from irtempo.bank.standards import Standards
from irtempo.bank.uncertainty import CalibrationErrors
from irtempo.data.io.files import PathLike, read_stored, write_text
from irtempo.data.labels import as_index
from irtempo.errors import DataError
from irtempo.model import Cohort, Part
from irtempo.model.cohort import MultiCohort
from irtempo.model.shape import Shape

if TYPE_CHECKING:
    from irtempo.bank.item_bank import ItemBank

FORMAT = "irtempo item bank"
VERSION = 2
"""It added terms and standards. A bank with neither is written as version 1, for earlier releases too."""


def save(bank: ItemBank, path: PathLike) -> None:
    """Write a bank atomically."""
    write_text(as_text(bank), path)


def as_text(bank: ItemBank) -> str:
    """The content of a bank's file. Numbers get the shortest digits that read back exactly."""
    head = {
        "format": FORMAT,
        "version": VERSION if bank.standards or bank.terms else 1,
        "written_by": f"irtempo {__version__}",
        "formulas": [plugin.equations()[0] for plugin in bank.plugins],
        "time_unit": "seconds",
        "response": bank.response and bank.response.to_dict(),
        "time": bank.time and bank.time.to_dict(),
        **({"terms": [term.to_dict() for term in bank.terms]} if bank.terms else {}),
        "population": population_fields(bank.cohort),
        **({"standards": bank.standards.to_dict()} if bank.standards else {}),
        "lowest_code": bank.lowest_code,
        "provenance": bank.provenance,
        "content_types": {name: _type_of(column) for name, column in bank.content.items()},
    }
    columns: dict[str, Any] = {"item": bank.labels, **bank.parameters}
    if bank.time_limits is not None:
        columns["time_limit"] = bank.time_limits
    if (errors := bank.errors) is not None:
        head["errors"] = {"of": errors.names, "ability": errors.ability, "speed": errors.speed}
        columns["error_covariance"] = errors.covariance[:, *np.tril_indices(len(errors.names))]
    if not bank.content.columns.empty:
        columns["content"] = bank.content.to_dict("records")
    items = [_line(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]
    lines = [f' "{key}": {_line(value)}' for key, value in head.items()]
    lines.append(' "items": [\n  ' + ",\n  ".join(items) + "\n ]")
    return "{\n" + ",\n".join(lines) + "\n}\n"


def load(path: PathLike, make: type[ItemBank]) -> ItemBank:
    """Read a bank file of this or an earlier version."""
    return from_text(read_stored(path), path, make)


def from_text(content: str | bytes, path: PathLike, make: type[ItemBank]) -> ItemBank:
    """The bank in the content of a file, whose `path` is for messages."""
    try:
        stored = json.loads(content)
    except (ValueError, RecursionError):
        stored = None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise DataError(
            f"'{path}' is not a bank file, or it is cut short. To make a bank from a table of item "
            "parameters, use ItemBank.read or the command `irtempo bank`."
        )
    try:
        if stored["version"] > VERSION:
            raise DataError(f"'{path}' has bank format {stored['version']}; upgrade irtempo to open it.")
        return make(**_fields(stored))
    except DataError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise DataError(f"The bank file '{path}' is damaged ({type(error).__name__}: {error}).") from None


def population_fields(cohort: Cohort) -> dict[str, Any]:
    """A population as JSON can hold it."""
    return _strict({name: value for name, value in asdict(cohort).items() if value is not None})


def population_from(fields: dict[str, Any]) -> Cohort:
    """The population that `population_fields` describes."""
    values: dict[str, Any] = {name: np.array(v) if isinstance(v, list) else v for name, v in fields.items()}
    if shape := fields.get("shape"):
        values["shape"] = Shape(tuple(shape["features"]), shape["mean"], shape["sd"])
    return (MultiCohort if "ability_correlation" in fields else Cohort)(**values)


def label_from(stored: Any) -> Any:
    """A label that went through JSON, which turns tuples into lists."""
    return tuple(map(label_from, stored)) if isinstance(stored, list) else stored


def _fields(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["time_unit"] != "seconds":
        raise ValueError("time_unit must be 'seconds'")
    rows = stored["items"]
    models = {side: stored[side] and Part.from_dict(stored[side]) for side in ("response", "time")}
    terms = [Part.from_dict(term) for term in stored.get("terms", ())]
    names = [name for model in (*models.values(), *terms) if model for name in model.names]
    labels = as_index([label_from(row["item"]) for row in rows])
    content = {
        name: pd.Series([row["content"][name] for row in rows], labels, object).astype(_as_type(kind))
        for name, kind in stored["content_types"].items()
    }
    return models | {
        "terms": terms,
        "labels": labels,
        "parameters": {name: np.array([row[name] for row in rows], dtype=float) for name in names},
        "time_limits": np.array([row.get("time_limit") for row in rows], dtype=float),
        "cohort": population_from(stored["population"]),
        "content": pd.DataFrame(content),
        "lowest_code": stored["lowest_code"],
        "provenance": stored["provenance"],
        "standards": Standards.from_dict(stored["standards"]) if "standards" in stored else Standards(),
        "errors": _errors(stored["errors"], rows) if "errors" in stored else None,
    }


def _errors(head: dict[str, Any], rows: list[dict[str, Any]]) -> CalibrationErrors:
    """Each item's line holds the lower triangle of its covariance, row by row, unless it has no errors."""
    size = len(head["of"])
    covariance, (down, across) = np.zeros((len(rows), size, size)), np.tril_indices(size)
    triangles = [row.get("error_covariance", np.zeros(len(down))) for row in rows]
    covariance[:, down, across] = covariance[:, across, down] = np.reshape(triangles, (len(rows), len(down)))
    return CalibrationErrors(tuple(head["of"]), covariance, head["ability"], head["speed"])


def _type_of(column: pd.Series) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return {"categories": column.cat.categories.tolist(), "ordered": column.cat.ordered}
    return str(column.dtype)


def _as_type(kind: Any) -> Any:
    return pd.CategoricalDtype(**kind) if isinstance(kind, dict) else kind


def _line(value: Any) -> str:
    return json.dumps(_strict(value), ensure_ascii=False, allow_nan=False, default=str)


def _strict(value: Any) -> Any:
    """A value that strict JSON can hold: null for what is missing, and infinities as text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _strict(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(entry) for entry in value]
    if pd.isna(value):
        return None
    return str(value) if isinstance(value, float) and np.isinf(value) else value
