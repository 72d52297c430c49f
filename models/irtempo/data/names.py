"""The usual names of columns, and finding them in any letter case."""

# ruff: noqa: SIM905

import re
import unicodedata
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.errors import DataError, listed

_PEOPLE = "person student subject participant candidate examinee pupil respondent user learner subj testtaker"

# For each role, names in order of preference; the first is the default.
USUAL = {
    "person": [
        "id",
        *(word + ending for ending in ("id", "", "number", "nr", "no", "code") for word in _PEOPLE.split()),
        *("pid", "sid", "name", "studentname", "pupilname", "fullname"),
    ],
    "item": "item itemid question questionid itemname itemnumber task problem problemid".split(),
    "response": "resp correct iscorrect itemscore score points accuracy acc response answer y".split(),
    "time": "rt responsetime reactiontime resptime latency duration timetaken timespent time t".split(),
    "status": ["status"],
}
SUMMARIES = ["total", "totals", "overall", "sum", "mean", "average", "class average", "median"]
SUMMARIES += ["% correct", "max marks", "max points", "maximum", "maximum marks", "out of", "answer key"]
NAME_PARTS = ["firstname", "forename", "givenname"], ["surname", "lastname", "familyname"]
POSITION = ["position", "itemposition", "order", "trial", "trialnumber", "sequence"]

MILLISECONDS = {"ms": 1, "s": 1000, "min": 60_000, "h": 3_600_000}
_UNIT_WORDS = {
    "ms": ["ms", "msec", "millis", "milliseconds"],
    "s": ["s", "sec", "secs", "seconds"],
    "min": ["min", "mins", "minutes"],
    "h": ["h", "hours"],
}
UNITS = {word: unit for unit, words in _UNIT_WORDS.items() for word in words}
USUAL["time"] += [name + word for name in USUAL["time"][:-1] for word in UNITS] + ["seconds", "milliseconds"]


def plain(name: object) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def is_summary(labels: pd.Series) -> pd.Series:
    """Which labels are those of a row of totals, means or full marks."""
    return labels.astype("str").str.lower().str.rstrip(":").isin(SUMMARIES)


def unit_in(name: object) -> str | None:
    """The time unit that ends a column's name, as in ``rt_ms`` or ``Time (min)``."""
    last = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", str(name))[-1:]
    return UNITS.get(last[0].lower()) if last else None


def find_column(columns: Iterable[Hashable], names: Iterable[object]) -> Hashable | None:
    """The column that matches the earliest of `names`, exactly or else ignoring case and punctuation."""
    columns = list(columns)
    keys = [plain(column) for column in columns]
    for name in names:
        key = plain(name)
        matches = [column for column in columns if column == name]
        matches = matches or [column for column, other in zip(columns, keys, strict=True) if other == key]
        if len(matches) > 1:
            raise DataError(f"Several columns could be '{name}': {listed(matches)}. Rename all but one.")
        if matches:
            return matches[0]
    return None


def column_for(role: str, name: object, columns: Iterable[Hashable]) -> Hashable | None:
    """The column that plays a role. The default name finds any usual one; another name must exist."""
    if name is None:
        return None
    columns = list(columns)
    if role in USUAL and name == USUAL[role][0]:
        return find_column(columns, USUAL[role])
    if (column := find_column(columns, [name])) is None:
        raise DataError(f"There is no column '{name}' for {role}=. The columns are {listed(columns, 12)}.")
    return column


def positions_in(table: pd.DataFrame) -> NDArray[np.float64] | None:
    """The order of presentation, if a numeric column has a usual name for it."""
    column = find_column(table.select_dtypes("number").columns, POSITION)
    return None if column is None else table[column].to_numpy(dtype=float, na_value=0)
