"""Response data from a file, long or wide."""

from collections.abc import Hashable
from typing import Literal, Unpack

import numpy as np
import pandas as pd

from irtempo.advice import use
from irtempo.data.io.cleaning import noted
from irtempo.data.io.files import PathLike
from irtempo.data.io.layout import Choice, Pair, chosen, find_items, numbered_series, pair_columns
from irtempo.data.io.long import find_roles, from_long
from irtempo.data.io.numbers import name_row, raw_responses, raw_times
from irtempo.data.io.rules import Options, Rules, require_size
from irtempo.data.io.tables import pick_sheet, read_sheets, read_table, typed
from irtempo.data.io.wide import from_matrices, from_wide, with_other_columns
from irtempo.data.labels import as_index, from_text, require_distinct
from irtempo.data.names import NAME_PARTS, USUAL, column_for, find_column, is_summary, plain
from irtempo.data.records import Finding
from irtempo.data.response_data import ResponseData
from irtempo.errors import DataError, listed

_RESPONSE_SHEETS = {"data", "responses", "answers", "scores", "results", *USUAL["response"]}
_TIME_SHEETS = {"times", "rts", "responsetimes", "reactiontimes", "timings", "durations", *USUAL["time"]}


def read(
    path: PathLike,
    *,
    layout: Literal["long", "wide"] | None = None,
    person: str | None = "id",
    item: str = "item",
    response: str | None = "resp",
    time: str | None = "rt",
    status: str | None = "status",
    response_columns: Choice = None,
    time_columns: Choice = None,
    times: PathLike | None = None,
    sheet: str | int | None = None,
    time_sheet: str | int | None = None,
    covariates: PathLike | pd.DataFrame | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    **options: Unpack[Options],
) -> ResponseData:
    """Read and check responses and times from a CSV, TSV, gzip, xlsx or Parquet file.

    Parameters
    ----------
    path : path
    layout : {"long", "wide"}, optional
        By default the table is long if it has a column of items.
    person, item, response, time, status : str or None
        The columns of a long table, as for `ResponseData.from_long`; `person` also serves a wide one.
    response_columns, time_columns : str or list of str, optional
        The columns of a wide table, as names or patterns such as ``"Y*"``. By default, pairs named like
        ``Y1`` and ``RT1`` or ``Q1`` and ``Q1_time``. Other columns become covariates.
    times : path, optional
        A second wide file, of times.
    sheet, time_sheet : str or int, optional
        Sheets of a workbook. One called "times" or the like is found by itself.
    covariates : path or DataFrame, optional
        A table with a row for each person.
    sep, encoding : str, optional
        Of text files; found from their content by default.
    **options
        Unit, codes, limits and bounds: see `irtempo.data.Rules`.

    Raises
    ------
    DataError
        If the file cannot hold item responses or times. What is merely doubtful draws a warning.
    """
    rules = Rules(**options)
    if layout not in (None, "long", "wide"):
        raise ValueError(use(layout=...) + f" takes 'long' or 'wide', not {layout!r}.")
    sheets = read_sheets(path, sep=sep, encoding=encoding)
    time_table = None
    if times is not None:
        time_table = read_table(times, sep=sep, encoding=encoding, sheet=time_sheet)
    elif len(sheets) > 1 or time_sheet is not None:
        if time_sheet is None and time is not None:
            time_sheet = next((name for name in sheets if plain(name) in _TIME_SHEETS - {plain(sheet)}), None)
        time_table = None if time_sheet is None else pick_sheet(sheets, time_sheet)
    if sheet is None and len(sheets) > 1:
        others = [name for name in sheets if name != time_sheet]
        likely = others if len(others) == 1 else [name for name in others if plain(name) in _RESPONSE_SHEETS]
        sheet = likely[0] if len(likely) == 1 else None
    table = pick_sheet(sheets, sheet)

    wide_options = response_columns is not None or time_columns is not None or time_table is not None
    names = {"person": person, "item": item, "response": response, "time": time, "status": status}
    if layout == "long" or (layout is None and not wide_options and _is_long(table, names)):
        if wide_options:
            raise DataError(
                "A long table holds its own times, and has no "
                + use(response_columns=...)
                + " or "
                + use(time_columns=...)
                + "."
            )
        data = _read_long(table, names, rules)
    elif time_table is not None:
        data = _read_two(table, time_table, person, response_columns, time_columns, rules)
    else:
        data = _read_wide(table, names, response_columns, time_columns, rules)

    if covariates is None:
        return data
    people = covariates if isinstance(covariates, pd.DataFrame) else read_table(covariates, encoding=encoding)
    label = column_for("person", person if person in people else "id", people.columns)
    if people is not covariates:
        people = people.assign(**typed(people.drop(columns=label or []), decimal=rules.decimal))
    return data.with_covariates(people, person=None if label is None else str(label))


def _is_long(table: pd.DataFrame, names: dict[str, str | None]) -> bool:
    """Long tables have a column of items, or at least one of responses or times and none paired by item."""
    if column_for("item", names["item"], table.columns) is not None:
        return True
    if any(names[role] not in (None, USUAL[role][0]) for role in ("response", "time")):
        return True
    single = [role for role in ("response", "time") if column_for(role, USUAL[role][0], table.columns)]
    columns = list(table.columns)
    return (
        bool(single)
        and len(columns) <= 3 + 2 * len(single)
        and not (numbered_series(columns) or pair_columns(columns))
    )


def _read_long(table: pd.DataFrame, names: dict[str, str | None], rules: Rules) -> ResponseData:
    columns = find_roles(table, names)
    table = table[~(is_summary(table[columns["person"]]) & (table[columns["item"]] == ""))]
    frame = typed(table.drop(columns=list(columns.values())), decimal=rules.decimal)
    for role, name in columns.items():
        frame[name] = _labels(table[name]) if role in ("person", "item") else table[name]
    frame.attrs = table.attrs
    return from_long(frame, names, rules)


def _read_wide(
    table: pd.DataFrame, names: dict[str, str | None], responses: Choice, times: Choice, rules: Rules
) -> ResponseData:
    table, persons, notes = _by_person(table, names["person"])
    pairs = find_items(list(table.columns), responses, times)
    require_size(len(table) * len(pairs))
    answered, timed = (
        [p for p in pairs if getattr(p, role) is not None and names[role]] for role in Pair._fields[1:]
    )
    response, time = None, None
    if answered:
        response = np.full((len(table), len(pairs)), np.nan, dtype=np.float32)
        response[:, [p.response is not None for p in pairs]] = raw_responses(
            table[[p.response for p in answered]], rules
        )
    if timed:
        time = np.full((len(table), len(pairs)), np.nan)
        time[:, [p.time is not None for p in pairs]], rules = raw_times(table[[p.time for p in timed]], rules)
    items = from_text(str(pair.label) for pair in pairs)
    require_distinct(items, "items")
    others = typed(
        table.drop(columns=[name for pair in pairs for name in pair[1:] if name is not None]),
        decimal=rules.decimal,
    )
    if responses is None and answered:
        notes += _possible_items(others)
        series = numbered_series([pair.response for pair in answered])
        if names["time"] and not timed and len(series) == 2 and len(series[0]) == len(series[1]):
            message = (
                f"Both {listed(series[0], 2)} and {listed(series[1], 2)} are taken as responses. If one "
                "series holds times, choose with "
                + use(response_columns=...)
                + " and "
                + use(time_columns=...)
                + "."
            )
            notes.append(Finding("columns", message))
    return noted(with_other_columns(from_matrices(persons, items, response, time, rules), others), *notes)


def _read_two(
    table: pd.DataFrame,
    times: pd.DataFrame,
    person: str | None,
    answered: Choice,
    timed: Choice,
    rules: Rules,
) -> ResponseData:
    """One wide table of responses and another of times."""
    width = table.shape[1], times.shape[1]
    (table, persons, notes), (times, time_persons, _) = _by_person(table, person), _by_person(times, person)
    if (width[0] == table.shape[1] or width[1] == times.shape[1]) and len(table) != len(times):
        raise DataError(
            f"{len(table):,} rows of responses and {len(times):,} of times need a column of person labels."
        )
    if width[0] == table.shape[1]:
        persons = time_persons
    elif width[1] == times.shape[1]:
        time_persons = persons

    def items(frame: pd.DataFrame, choice: Choice, option: str) -> list[Hashable]:
        columns = list(frame.columns)
        return chosen(choice, columns, option) or [pair.label for pair in find_items(columns)]

    responses = table[items(table, answered, "response_columns")]
    times = times[items(times, timed, "time_columns")]
    others = typed(table.drop(columns=responses.columns), decimal=rules.decimal)
    data = from_wide(
        responses.set_axis(persons).set_axis(from_text(responses.columns), axis=1),
        times.set_axis(time_persons),
        rules,
    )
    return noted(with_other_columns(data, others), *notes, *([] if answered else _possible_items(others)))


def _by_person(table: pd.DataFrame, person: str | None) -> tuple[pd.DataFrame, pd.Index, list[Finding]]:
    """A wide table without its column of labels and its summary rows, and those labels."""
    column = column_for("person", person, table.columns)
    if column is None and person is not None:
        table, column = _with_full_names(table)
    if column is None and person is not None and _holds_labels(table.iloc[:, 0]):
        column = table.columns[0]
    if column is None:
        # Rows are all that tells people apart, so empty ones keep their place.
        if "header_line" in table.attrs:
            lines = pd.RangeIndex(table.attrs["header_line"] + 1, table.index[-1] + 1, name="line")
            table = table.reindex(lines, fill_value="")
        return table, as_index(len(table)), []
    text = table[column].astype("str").fillna("")
    if (text == "").any():
        raise DataError(
            f"There is no person in column '{column}', {name_row(table.index, (text == '').argmax())}."
        )
    summary = is_summary(text)
    message = f"The rows {listed(text[summary])} look like summaries, and are left out."
    persons = as_index(_labels(table.loc[~summary, column]))
    require_distinct(persons, f"persons in column '{column}'")
    return (
        table[~summary].drop(columns=column),
        persons,
        [Finding("summary_rows", message)] * bool(summary.any()),
    )


def _with_full_names(table: pd.DataFrame) -> tuple[pd.DataFrame, Hashable | None]:
    """The table with first names and surnames joined in a new column, and its name; None if it lacks them."""
    first, last = (find_column(table.columns, names) for names in NAME_PARTS)
    if first is None or last is None:
        return table, None
    column, parts = f"{first} + {last}", table[[first, last]].astype("str").fillna("")
    return table.assign(**{column: (parts[first] + " " + parts[last]).str.strip()}), column


def _holds_labels(column: pd.Series) -> bool:
    """Whether the first column, though not named like one of persons, is one."""
    return column.name in ("unnamed 1", "index") or (
        column.is_unique and typed(column.to_frame()).dtypes.iloc[0] == "str"
    )


def _possible_items(others: pd.DataFrame) -> list[Finding]:
    """Point to unpaired columns of 0 and 1, which could be untimed items."""
    binary = [name for name, column in others.items() if set(column.dropna().unique()) == {0, 1}]
    message = (
        f"The columns {listed(binary)} are kept as covariates. If they are items without times, "
        "list all items with " + use(response_columns=...) + "."
    )
    numbered = any(character.isdigit() for name in binary for character in str(name))
    return [Finding("columns", message, tuple(binary))] if numbered or len(binary) > 2 else []


def _labels(column: pd.Series) -> pd.Series:
    """Labels from text, as integers if they all plainly are. A Parquet file's own types are kept."""
    if column.index.name != "line":
        return column
    positions, distinct = column.factorize()
    return pd.Series(from_text(distinct).take(positions), index=column.index, name=column.name)
