"""A blueprint's rules from a file: TOML or JSON with the keywords, or a table with a row for each rule."""

import json
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from irtempo.data.io.files import PathLike, read_stored
from irtempo.data.io.numbers import to_numbers
from irtempo.data.io.tables import read_table
from irtempo.data.labels import as_text
from irtempo.data.names import find_column, plain
from irtempo.errors import DataError, listed

_HEADINGS = {
    "rule": ["rule"],
    "column": ["column"],
    "value": ["value", "values", "items"],
    "least": ["least", "min", "minimum"],
    "most": ["most", "max", "maximum"],
}
# The cells that each kind of row fills, beside its rule. Either of least and most is a range.
_CELLS = {
    "content": [{"column", "value", "range"}],
    "sums": [{"column", "range"}],
    "enemies": [{"value"}, {"column"}],
    "one_per": [{"column"}],
    "item_sets": [{"column"}],
    "set_size": [{"range"}],
    "set_count": [{"range"}],
    "required": [{"value"}],
    "barred": [{"value"}],
}


def read_rules(path: PathLike) -> Any:
    """The keywords of `Blueprint` that a file holds."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".toml", ".json"):
        return _from_table(path)
    content = read_stored(path)
    try:
        text = content.decode(json.detect_encoding(content))
        rules = tomllib.loads(text) if suffix == ".toml" else json.loads(text, object_pairs_hook=_once_each)
    except UnicodeError:
        raise DataError(f"Cannot read '{path}': save it as UTF-8 text.") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"Cannot read '{path}' as {suffix[1:].upper()}: {error}") from None
    if not rules:
        raise DataError(f"'{path}' holds no rules.")
    return rules


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    rules: dict[str, Any] = {}
    for name, value in pairs:
        _set(rules, name, value)
    return rules


def _set(rules: dict[str, Any], name: str, value: Any) -> None:
    if name in rules:
        raise DataError(f"there are two rules for '{name}'.")
    rules[name] = value


def _from_table(path: PathLike) -> dict[str, Any]:
    table = read_table(path)
    found = {name: find_column(table.columns, usual) for name, usual in _HEADINGS.items()}
    if found["rule"] is None:
        raise DataError(
            f"'{path}' needs the columns {listed(_HEADINGS)}, or a name that ends in .toml or .json. "
            f"It has {listed(table.columns, 12)}."
        )
    table = table.astype(object).fillna("").astype("str") if table.index.name != "line" else table
    cells = {
        name: to_numbers(table[column]) if name in ("least", "most") else as_text(table[column])
        for name, column in found.items()
        if column is not None
    }
    rules: dict[str, Any] = {}
    for position, line in enumerate(table.index):
        try:
            _add(rules, **{name: values[position] for name, values in cells.items()})
        except DataError as error:
            raise DataError(f"In row {line} of '{path}', {error}") from None
    return rules


def _add(
    rules: dict[str, Any],
    rule: str,
    column: str = "",
    value: str = "",
    least: float = np.nan,
    most: float = np.nan,
) -> None:
    name = next((name for name in _CELLS if plain(rule) in (plain(name), plain(name).rstrip("s"))), None)
    if name is None:
        raise DataError(f"there is no rule '{rule}'. Choose from {listed(_CELLS, 12)}.")
    bounds = [None if np.isnan(x) else float(x) for x in (least, most)]
    filled = {"column": column, "value": value, "range": bounds != [None, None]}
    if {cell for cell, entry in filled.items() if entry} not in _CELLS[name]:
        wanted = " or ".join(", ".join(sorted(cells, key=list(filled).index)) for cells in _CELLS[name])
        raise DataError(
            f"the rule {name} takes {wanted.replace('range', 'least or most')}, and no other cell."
        )
    labels = [label.strip() for label in value.replace(";", ",").split(",") if label.strip()]
    if name == "content":
        _set(rules.setdefault(name, {}).setdefault(column, {}), value, bounds)
    elif name == "sums":
        _set(rules.setdefault(name, {}), column, bounds)
    elif name in ("required", "barred", "one_per"):
        rules.setdefault(name, []).extend(labels or [column])
    elif name == "enemies" and value and isinstance(rules.setdefault(name, []), list):
        rules[name].append(labels)
    else:
        _set(rules, name, column or bounds)
