"""The variables of a statistics package as a table of text, like that of a CSV file."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from irtempo.data.io.formats import NoTableError, require_bytes, text_frame
from irtempo.data.io.numbers import SCORES
from irtempo.data.io.tidying import column_names, trimmed
from irtempo.data.labels import require_unique
from irtempo.data.names import USUAL, plain
from irtempo.errors import counted, listed

_NAMING = {*USUAL["person"], *USUAL["item"], *USUAL["status"]}


@dataclass(frozen=True)
class Variable:
    """A column with what its file declares about it.

    Attributes
    ----------
    labels
        The text for each code.
    nominal
        Whether the codes mean nothing by themselves, as in an unordered factor.
    missing
        The least and the greatest value of each range that is declared missing.
    """

    name: str
    values: pd.Series
    labels: Mapping[Any, str] = field(default_factory=dict)
    nominal: bool = False
    missing: Iterable[tuple[Any, Any]] = ()


def variables_table(variables: Iterable[Variable], opening: str) -> pd.DataFrame:
    """The table, with its rows numbered from 1. Its account of the reading starts with `opening`."""
    names, columns, declared, size = [], [], {}, 0
    treated: dict[str, list[str]] = {"labels": [], "scores": [], "codes": []}
    for variable in variables:
        codes, distinct = variable.values.factorize()
        absent = np.zeros(len(distinct), dtype=bool)
        for least, most in variable.missing:
            absent |= (distinct >= least) & (distinct <= most)
        counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
        if absent.any():
            declared[variable.name] = counts[absent].sum()
        texts, how = _texts(variable, distinct, absent)
        treated.get(how, []).append(variable.name)
        size += int(counts @ pc.binary_length(texts).to_numpy())
        require_bytes(size)
        names.append(variable.name)
        columns.append(texts.take(pa.array(codes, mask=codes < 0)).fill_null(""))
    if not columns or not len(columns[0]):
        raise NoTableError("it is empty.")
    require_unique(pd.Index(names := column_names(names)), "column names")
    table = text_frame(dict(zip(names, columns, strict=True)))
    table.index = pd.RangeIndex(1, len(table) + 1, name="line")
    blanked = counted(sum(declared.values()), "value")
    sentences = {
        f"{blanked} that the file declares missing count as blank, in": declared,
        "Value labels were read in place of codes for": treated["labels"],
        "Values labelled as right or wrong were read as 1 or 0 for": treated["scores"],
        "Codes were read, and not their labels, for": treated["codes"],
    }
    account = [f"{sentence} {listed(found)}." for sentence, found in sentences.items() if found]
    table.attrs = {"header_line": 0, "points_are_decimal": True, "reading": (opening, *account)}
    return table


def _texts(variable: Variable, distinct: pd.Index, absent: np.ndarray) -> tuple[pa.Array, str]:
    """The text of each distinct value, and how any labels were treated."""
    how, kept = "", distinct[~absent]
    labels = [variable.labels.get(value) for value in kept] if variable.labels else []
    if any(labels):
        how = _meaning(variable, kept, labels)
    if how in ("labels", "scores"):
        named = [variable.labels.get(value, "") for value in distinct]
        texts = pa.array(
            named if how == "labels" else [f"{SCORES.get(t.strip().lower(), 0):g}" for t in named]
        )
    elif distinct.dtype.kind == "f":  # Arrow would write a long id with an exponent
        whole = (
            np.isfinite(values := distinct.to_numpy()) & (values == np.round(values)) & (abs(values) < 2**53)
        )
        integers = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
        texts = pc.if_else(whole, integers, pa.array(values).cast(pa.string()))
    else:
        texts = pa.array(distinct.astype("str"), pa.large_string())
    return trimmed(pc.if_else(absent, "", texts.cast(pa.large_string()))), how


def _meaning(variable: Variable, codes: pd.Index, labels: list[str | None]) -> str:
    """Codes are what a scale is scored by, so they stay unless the labels are names, marks or codes too."""
    if variable.nominal:
        return "labels"
    if not all(labels):
        return "codes"
    words = [str(label).strip().lower() for label in labels]
    if all(word in SCORES for word in words):
        return "codes" if [SCORES[word] for word in words] == list(codes) else "scores"
    are_codes = all(re.fullmatch(r"-?[0-9]+([.,][0-9]+)?|[a-z]", word) for word in words)
    return (
        "labels"
        if (are_codes or plain(variable.name) in _NAMING) and len(set(words)) == len(words)
        else "codes"
    )
