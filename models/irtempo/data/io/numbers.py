"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike, NDArray

from irtempo.advice import use
from irtempo.data.io.rules import RESPONSE_FIELDS, TIME_FIELDS, Rules
from irtempo.data.io.sparse import COLUMN, columns_of
from irtempo.data.names import MILLISECONDS, UNITS, unit_in
from irtempo.errors import DataError

BLANKS = [
    "",
    "na",
    "n/a",
    "#n/a",
    "<na>",
    "nan",
    "null",
    "#null!",
    "none",
    ".",
    "-",
    "\N{EN DASH}",
    "\N{EM DASH}",
]

SCORES = {
    **dict.fromkeys(["true", "correct", "right", "yes"], 1.0),
    **dict.fromkeys(["false", "incorrect", "wrong", "no"], 0.0),
}
_CLOCK = r"^(?:([0-9]+):)?([0-9]+):([0-5][0-9](?:[.,][0-9]+)?)$"
_SPAN_UNITS = UNITS | {"m": "min", "minute": "min", "second": "s", "hour": "h", "hr": "h", "hrs": "h"}
_SPAN = re.compile(rf"([0-9]+(?:\.[0-9]+|,[0-9]{{1,2}})?) ?({'|'.join(_SPAN_UNITS)})(?![a-z])\.? ?")
MOST_CODES = 8
"""More different values than this are no codes for "not recorded"."""
_GROUPING = "[ '\N{RIGHT SINGLE QUOTATION MARK}]"


def to_numbers(
    table: pd.Series | pd.DataFrame,
    *,
    decimal: str | None = None,
    words: Mapping[str, float] | None = None,
    clock: bool | str = False,
    thousands: bool = False,
    advice: Callable[[list[str]], str] | None = None,
    dtype: DTypeLike = np.float64,
) -> NDArray[np.floating]:
    """Convert a column, or several that share a decimal mark, to a new array of the same shape.

    Blanks and words such as ``NA`` become NaN. Other text is a `DataError` that names its place.

    Parameters
    ----------
    table : Series or DataFrame
    decimal : {".", ","}, optional
        Needed only where the text leaves the mark open, as ``1,234`` does.
    words : mapping, optional
        Numbers for further words, which are given in lower case.
    clock : bool, "m:ss", "h:mm" or "s"
        Read ``m:ss``, ``h:mm:ss`` and ``1 min 5 s`` as seconds. A form says what the first two fields are,
        and "s" that times which all end in ``:00`` are meant as they stand.
    thousands : bool
        Values above 1000 are usual, so ``1.234`` is unclear too. It always is in a file with semicolons.
    advice : callable, optional
        Gives a last sentence for the error, from the texts at fault.
    dtype : dtype

    Examples
    --------
    >>> to_numbers(pd.Series(["1,5", " 2 ", "NA"])).tolist()
    [1.5, 2.0, nan]
    """
    if decimal not in (None, ".", ","):
        raise ValueError(use(decimal=...) + f" takes '.' or ',', not {decimal!r}.")
    frame = pd.DataFrame(table, copy=False)
    if all(map(pd.api.types.is_numeric_dtype, frame.dtypes)):
        plain = all(isinstance(kind, np.dtype) for kind in frame.dtypes)
        values = frame.to_numpy() if plain else frame.to_numpy(dtype=dtype, na_value=np.nan)
        return np.array(values, dtype=dtype, order="C").reshape(table.shape)

    is_text = ~frame.dtypes.map(pd.api.types.is_numeric_dtype).to_numpy(dtype=bool)
    text = frame.loc[:, is_text]
    filled, codes, distinct = _distinct(text)

    def place(entry: int) -> str:
        column, row = divmod(np.flatnonzero(filled)[np.argmax(codes == entry)], len(text))
        index, name = text.index, text.columns[column]
        if name == COLUMN:
            index, name = index.droplevel(COLUMN), index[row][1]
        return f"'{distinct[entry]}' in column '{name}', {name_row(index, row)}"

    cleaned = (
        pd.Series(distinct).str.normalize("NFKC").str.strip().str.lower().str.replace("\N{MINUS SIGN}", "-")
    )
    known = dict.fromkeys(BLANKS, np.nan) | dict(words or {})
    is_word = cleaned.isin(list(known))
    written = cleaned[~is_word]
    on_clock = written.str.contains(":") & bool(clock)
    mark = decimal or _decimal_mark(written[~on_clock], place, thousands, table.attrs)
    numbers = _parse(written[~on_clock], mark, strict=decimal == ".")
    if on_clock.any():
        numbers = pd.concat([_clock_seconds(written[on_clock], clock, place), numbers])
    if clock and (unread := numbers.isna()).any():
        numbers[unread] = cleaned[numbers.index[unread]].map(spelt_seconds).astype(float)
    if not (wrong := numbers.index[numbers.isna()]).empty:
        fault = f"{place(wrong[0])} is not a number."
        raise DataError(fault + " " + advice(distinct[wrong].tolist()) if advice else fault)
    lookup = np.full(len(distinct), np.nan, dtype=dtype)
    lookup[numbers.index], lookup[np.flatnonzero(is_word)] = numbers, cleaned[is_word].map(known)
    result = np.full(frame.shape, known[""], dtype=dtype)
    cells = np.zeros(frame.shape[::-1], dtype=bool)
    cells[is_text] = filled
    result.T[cells] = lookup[codes]
    result[:, ~is_text] = frame.loc[:, ~is_text].to_numpy(dtype=dtype, na_value=np.nan)
    return result.reshape(table.shape)


def _distinct(text: pd.DataFrame) -> tuple[NDArray[np.bool_], NDArray[np.intp], pd.Index]:
    """By column, the cells that are not empty; each one's place among the different texts; those texts."""
    columns = [column if column.dtype == "str" else column.astype("str") for _, column in text.items()]
    cells = pd.concat(columns, ignore_index=True)
    filled = ((cells != "") & cells.notna()).to_numpy()
    return filled.reshape(text.shape[::-1]), *(cells if filled.all() else cells[filled]).factorize()


def spelt_seconds(text: str) -> float | None:
    """The seconds in a text that gives its units.

    Examples
    --------
    >>> spelt_seconds("1 min 30 secs"), spelt_seconds("850ms"), spelt_seconds("min")
    (90.0, 0.85, None)
    """
    if not text or _SPAN.sub("", text):
        return None
    parts = _SPAN.findall(text)
    return sum(float(size.replace(",", ".")) * MILLISECONDS[_SPAN_UNITS[unit]] for size, unit in parts) / 1000


def declaring(name: str, codes: Iterable[float | str], rules: Rules) -> str:
    """Advice to add codes to the field `name`. It repeats those declared, as it will replace them."""
    every = [*rules.codes(name), *codes]
    return use(**{name: every[0] if len(every) == 1 else every})


def name_row(index: pd.Index, row: int | np.integer) -> str:
    """A row for a message: its line if the table came from a file."""
    return f"line {index[row]}" if index.name == "line" else f"row '{index[row]}'"


def raw_responses(table: pd.Series | pd.DataFrame, rules: Rules) -> NDArray[np.floating]:
    """Response codes as numbers."""

    def advice(texts: list[str]) -> str:
        scored = "Responses must be scored, as 0 and 1 or as ordered codes"
        if len(texts) > MOST_CODES:
            return f"{scored}, or else by " + use(key=...) + "."
        return f"{scored}. If it is a code, pass " + declaring("missing_response", texts, rules) + "."

    return to_numbers(
        table,
        decimal=rules.decimal,
        words=SCORES | rules.words(RESPONSE_FIELDS),
        advice=advice,
        dtype=np.float32,
    )


def raw_times(table: pd.Series | pd.DataFrame, rules: Rules) -> tuple[NDArray[np.floating], Rules]:
    """Times as numbers, and the rules with the unit that the columns' names or types imply."""
    frame, declared = pd.DataFrame(table, copy=False), rules.time_unit
    if declared is None:
        units = {unit_in(name) for name in columns_of(frame)}
        if len(units) > 1 and (None not in units or units & {"ms", "min"}):  # a lone S or H may be an item
            raise DataError(
                "The names of the time columns give different units. Name the usual one with "
                + use(time_unit=...)
                + ", and those of the other items with "
                + use(item_units=...)
                + "."
            )
        rules = replace(rules, time_unit=units.pop() if len(units) == 1 else None)
    if all(map(pd.api.types.is_timedelta64_dtype, frame.dtypes)):
        table = table / pd.Timedelta(seconds=rules.seconds(1.0))
    clock = rules.seconds(1.0) == 1 and not rules.log_times and (declared is None or str(declared))
    thousands = rules.seconds(1.0) < 1

    def advice(texts: list[str]) -> str:
        if len(texts) > MOST_CODES:
            return "Times are written as 90.5 or, unless another unit is declared, as 1:30.5 or 1 min 30.5 s."
        return "If it stands for 'not recorded', pass " + declaring("missing_time", texts, rules) + "."

    return to_numbers(
        table,
        decimal=rules.decimal,
        words=rules.words(TIME_FIELDS),
        clock=clock,
        thousands=thousands,
        advice=advice,
    ), rules


def proven_mark(table: pd.DataFrame) -> str | None:
    """The decimal mark, if the text columns of a table prove one and not the other."""
    columns = [
        pd.Series(column.unique()) for _, column in table.items() if isinstance(column.dtype, pd.StringDtype)
    ]
    proven = _proven(pd.concat(columns)) if columns else []
    return proven[0] if len(proven) == 1 else None


def _clock_seconds(text: pd.Series, form: bool | str, place: Callable[[int], str]) -> pd.Series:
    """Seconds from clock times. A spreadsheet takes a typed 1:30 for h:mm, and may write 1:30:00."""
    parts = text.str.replace(",", ".").str.extract(_CLOCK).astype(float)
    hours, short = parts[0], parts[0].isna() & parts[1].notna()
    seconds = hours.fillna(0) * 3600 + parts[1] * 60 + parts[2]
    if form == "h:mm":
        return seconds.mask(short, seconds * 60)
    padded = hours.notna() & (parts[2] == 0)
    if form is True and not short.any() and padded.sum() == hours.count() >= 3:
        raise DataError(
            f"Every time ends in :00, such as {place(seconds.idxmax())}, as when a spreadsheet has taken "
            "minutes and seconds for hours and minutes. If 1:30:00 means 90 seconds, pass "
            + use(time_unit="m:ss")
            + "; if it means 90 minutes, "
            + use(time_unit="h:mm")
            + "."
        )
    if form != "m:ss":
        padded &= (hours >= 24) & short.any()  # Excel adds the :00 from 24:00 on
    return seconds.mask(padded, seconds / 60)


def _parse(text: pd.Series, mark: str, *, strict: bool) -> pd.Series:
    """The number in each text; NaN where there is none. Unless `strict`, a comma may stand for a point."""
    for grouping in (_GROUPING, "[,]" if mark == "." else "[.]"):
        if not text.str.contains(grouping).any():
            continue
        grouped = text.str.fullmatch(rf"[+-]?[1-9][0-9]{{0,2}}({grouping}[0-9]{{3}})+([{mark}][0-9]*)?")
        text = text.mask(grouped, text[grouped].str.replace(grouping, "", regex=True))
    if not strict:
        text = text.str.replace(",", ".")
    valid = text.str.fullmatch(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf)")
    return text.where(valid).astype("float64[pyarrow]").astype(float)


def _could_group(text: pd.Series, mark: str) -> pd.Series:
    return text.str.fullmatch(rf"[+-]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}")


def _proven(text: pd.Series) -> list[str]:
    """The marks that some number uses as only a decimal mark can be used."""
    proven = []
    for mark, other in (".,", ",."):
        marked = text[text.str.contains(mark, regex=False)]
        if marked.empty:
            continue
        clear = marked[~_could_group(marked, mark)]
        if clear.str.fullmatch(rf"[+-]?[0-9{other} ]*[{mark}][0-9]+(e[+-]?[0-9]+)?").any():
            proven.append(mark)
    return proven


def _decimal_mark(text: pd.Series, place: Callable[[int], str], thousands: bool, source: Mapping) -> str:
    """The mark that the numbers themselves prove; an error where ``1,234`` could mean two things."""
    if len(proven := _proven(text)) == 1:
        return proven[0]
    doubtful = text[_could_group(text, ",")]
    # A point is a decimal mark unless the rest speaks against it, as whole hundreds beside 1.234 do.
    may_group = thousands or source.get("sep") == ";" or proven or text.str.fullmatch("[1-9][0-9]{2}").any()
    if doubtful.empty and may_group and not source.get("points_are_decimal"):
        doubtful = text[_could_group(text, ".")]
    if not doubtful.empty:
        raise DataError(
            f"{place(doubtful.index[0])} could hold a decimal mark or a thousands separator. "
            "Name the decimal mark with " + use(decimal=",") + " or " + use(decimal=".") + "."
        )
    return "."
