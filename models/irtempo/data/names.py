"""What the names of columns and rows suggest. Their values have the last word: see `data.io.roles`."""

# ruff: noqa: SIM905

import re
import unicodedata
from collections.abc import Hashable, Iterable
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.errors import DataError, listed

_PEOPLE = "person student subject participant candidate examinee pupil respondent user learner subj testtaker"

# For each role, names in order of preference; the first is the default.
USUAL = {
    "person": [
        "id",
        *(word + ending for ending in ("id", "", "number", "nr", "no", "code") for word in _PEOPLE.split()),
        *("pid", "sid", "name", "studentname", "pupilname", "fullname", "runid"),
    ],
    "item": "item itemid question questionid itemname itemnumber task problem problemid".split(),
    "response": "resp correct iscorrect itemscore score points accuracy acc response answer y".split(),
    "time": "rt responsetime reactiontime resptime latency duration timetaken timespent time t".split(),
    "status": ["status"],
}
SUMMARIES = ["total", "totals", "overall", "sum", "mean", "average", "class average", "median"]
SUMMARIES += ["% correct", "max marks", "max points", "maximum", "maximum marks", "out of", "answer key"]
SUMMARIES += ["points possible", "full marks", "max score", "total score", "overall average", "group average"]
KEY_ROWS = ["key", "answerkey", "answers", "correct", "correctanswer", "correctanswers", "solution"]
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


class Usual(str):
    """A role's default name, which leaves the reader to find the column."""


PERSON, ITEM, RESPONSE, TIME, STATUS = (Usual(names[0]) for names in USUAL.values())

CERTAIN = {"id", "item", "resp", "rt", "responsetime", "reactiontime"}
"""Names that win over rivals whose values suit the role as well."""

HINT, NAMED = 1, 2
# For each role, its whole names and the words that hint at it within a longer name.
_NAMES = {
    "person": (USUAL["person"], [*_PEOPLE.split(), "email", "username", "worker", "workerid", "pid"]),
    "item": (USUAL["item"], "item question stimulus stim problem".split()),
    "mark": (
        "correct iscorrect itemscore score points accuracy acc corr mark marks".split(),
        "correct corr acc accuracy score scored".split(),
    ),
    "answer": ("resp response answer y".split(), "choice chosen option selected keys press answer".split()),
    "key": (
        [
            *("key", "answerkey", "solution"),
            *(
                a + b
                for a in ("correct", "corr", "right")
                for b in "answer ans response resp key option".split()
            ),
        ],
        [],
    ),
    "time": (USUAL["time"], "rt time latency duration seconds secs ms timestamp elapsed".split()),
    "start": (["starttime", "timestart"], "start started begin began onset shown opened presented".split()),
    "end": (
        ["endtime", "timeend"],
        "end ended offset stop stopped finish finished submit submitted answered responded".split(),
    ),
}
_PLACES = {role: {name: k for k, name in enumerate(names)} for role, (names, _) in _NAMES.items()}
_NOT_HINTS = {"log", "ln", "total", "limit", "type", "position", "order", "count", "max", "mean", "group"}
_NOT_HINTS |= {"age", "sex", "gender", "class", "weight"}
_ATTRIBUTES = {
    *(re.sub(r"\W", "", name) for name in SUMMARIES if "%" not in name),
    *USUAL["person"],
    *USUAL["time"],
    *"score totaltime age sex gender female male group class grade school form condition passed".split(),
}


def plain(name: object) -> str:
    """A name without its letter case, spaces and punctuation."""
    return _plain(str(name))


@lru_cache(maxsize=2**16)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def numbers_in(name: object) -> tuple[int, ...]:
    """The numbers in a name."""
    return _numbers_in(str(name))


@lru_cache(maxsize=2**16)
def _numbers_in(name: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", name)))


def rank(role: str, name: object) -> int:
    """`NAMED` if a name is a usual one for a role, `HINT` if it holds a word for it, and otherwise 0."""
    if plain(name) in _PLACES.get(role, ()):
        return NAMED
    if role not in _NAMES or numbers_in(name) or plain(name) in _PLACES["key"]:
        return 0
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", str(name))}
    if role in ("person", "item", "mark", "answer") and not words.isdisjoint(_NAMES["time"][1]):
        return 0
    return HINT * (not words.isdisjoint(_NAMES[role][1]) and words.isdisjoint(_NOT_HINTS))


def candidates(role: str, columns: Iterable[Hashable]) -> list[Hashable]:
    """The columns whose names suggest a role, the likeliest first."""
    places = _PLACES[role]
    return sorted(
        (name for name in columns if rank(role, name)), key=lambda n: places.get(plain(n), len(places))
    )


def describes_persons(name: object) -> bool:
    """Whether a name is that of a total or of a person's attribute."""
    return plain(name) in _ATTRIBUTES


def is_summary(labels: pd.Series, further: Iterable[str] = ()) -> pd.Series:
    """Which labels are those of a row of totals, means or full marks, or among some `further` plain ones."""
    text = labels.astype("str").str.lower().str.replace(r"[ _:]", "", regex=True)
    return text.isin([*(name.replace(" ", "") for name in SUMMARIES), *further])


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


def column_for(
    role: str, name: object, columns: Iterable[Hashable], *, usual: bool = True
) -> Hashable | None:
    """The column that plays a role. The default name finds any usual one; another name must exist."""
    if name is None:
        return None
    columns = list(columns)
    if usual and role in USUAL and name == USUAL[role][0]:
        return find_column(columns, USUAL[role])
    if (column := find_column(columns, [name])) is None:
        raise DataError(
            f"There is no column '{name}' for "
            + use(**{role: ...})
            + f". The columns are {listed(columns, 12)}."
        )
    return column


def positions_in(table: pd.DataFrame) -> NDArray[np.float64] | None:
    """The order of presentation, if a numeric column has a usual name for it."""
    if table.columns.empty:
        return None
    column = find_column(table.select_dtypes("number").columns, POSITION)
    return None if column is None else table[column].to_numpy(dtype=float, na_value=0)
