"""Response data from a file or a frame, long or wide."""

from dataclasses import replace
from typing import Any, Literal, Unpack

import pandas as pd

from irtempo.advice import use
from irtempo.data.io import exports
from irtempo.data.io.draft import Choice, Columns, Draft
from irtempo.data.io.files import PathLike, input_files
from irtempo.data.io.long import read_long
from irtempo.data.io.pairing import is_time_name, numbered_series, pair_columns
from irtempo.data.io.relations import crossed_columns
from irtempo.data.io.rules import Options, Rules
from irtempo.data.io.sparse import dense
from irtempo.data.io.tables import pick_sheet, read_sheets, read_table, typed
from irtempo.data.io.wide import read_wide
from irtempo.data.labels import as_index, require_unique
from irtempo.data.names import (
    ITEM,
    NAMED,
    PERSON,
    RESPONSE,
    STATUS,
    TIME,
    USUAL,
    candidates,
    column_for,
    plain,
    rank,
)
from irtempo.data.response_data import ResponseData
from irtempo.errors import DataError

_RESPONSE_SHEETS = {"data", "responses", "answers", "scores", "results", *USUAL["response"]}
_TIME_SHEETS = {"times", "rts", "responsetimes", "reactiontimes", "timings", "durations", *USUAL["time"]}


def read(
    path: PathLike | pd.DataFrame,
    *,
    layout: Literal["long", "wide"] | None = None,
    person: str | None = PERSON,
    item: str = ITEM,
    response: str | None = RESPONSE,
    time: str | None = TIME,
    status: str | None = STATUS,
    start: str | None = None,
    end: str | None = None,
    response_columns: Choice = None,
    time_columns: Choice = None,
    times: PathLike | pd.DataFrame | None = None,
    sheet: str | int | None = None,
    time_sheet: str | int | None = None,
    covariates: PathLike | pd.DataFrame | None = None,
    item_covariates: PathLike | pd.DataFrame | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    **options: Unpack[Options],
) -> ResponseData:
    """Read and check responses and times from a file or a DataFrame.

    Each column and row gets its role from its name and its values, and `reading` says which it got.

    Parameters
    ----------
    path : path or DataFrame
        CSV, TSV, gzip, xlsx, Parquet, SPSS, Stata or R.
    layout : {"long", "wide"}, optional
        By default the table is long if it has a column of items.
    person, item, response, time, status, start, end : str or None
        The columns of a long table, as for `ResponseData.from_long`; `person` also serves a wide one.
    response_columns, time_columns : str or list of str, optional
        The columns of a wide table, as names or patterns such as ``"Y*"``. By default, pairs named like
        ``Y1`` and ``RT1`` or ``Q1`` and ``Q1_time``. Other columns become covariates.
    times : path or DataFrame, optional
        A second wide table, of times.
    sheet, time_sheet : str or int, optional
        Sheets of a workbook. One called "times" or the like is found by itself.
    covariates, item_covariates : path or DataFrame, optional
        A table with a row for each person, and one with a row for each item.
    sep, encoding : str, optional
        Of text files; found from their content by default.
    **options
        Unit, key, codes, limits and rows: see `irtempo.data.Rules`.

    Raises
    ------
    DataError
        If the file cannot hold item responses or times. What is merely doubtful draws a warning.
    """
    rules = Rules(**options)
    if layout not in (None, "long", "wide"):
        raise ValueError(use(layout=...) + f" takes 'long' or 'wide', not {layout!r}.")
    columns = Columns(
        person=person, item=item, response=response, time=time, status=status, start=start, end=end,
        response_columns=response_columns, time_columns=time_columns,
    )  # fmt: skip
    time_table = None
    if times is not None:
        time_table = _table(times, sep=sep, encoding=encoding, sheet=time_sheet)
    if isinstance(path, pd.DataFrame):
        table = _table(path)
    else:
        sheets = read_sheets(path, sep=sep, encoding=encoding)
        if times is None and (len(sheets) > 1 or time_sheet is not None):
            if time_sheet is None and time is not None:
                time_sheet = next(
                    (name for name in sheets if plain(name) in _TIME_SHEETS - {plain(sheet)}), None
                )
            time_table = None if time_sheet is None else pick_sheet(sheets, time_sheet)
        if sheet is None and len(sheets) > 1:
            others = [name for name in sheets if name != time_sheet]
            likely = (
                others if len(others) == 1 else [name for name in others if plain(name) in _RESPONSE_SHEETS]
            )
            sheet = likely[0] if len(likely) == 1 else None
        table = pick_sheet(sheets, sheet)

    draft = Draft(table, columns, rules)
    wide_options = response_columns is not None or time_columns is not None or time_table is not None
    if layout == "long" and wide_options:
        raise DataError(
            "A long table holds its own times, and has no "
            + use(response_columns=...)
            + " or "
            + use(time_columns=...)
            + "."
        )
    if layout == "long" or (layout is None and not wide_options and _is_long(draft)):
        data = read_long(Draft(dense(table), columns, rules))
    else:
        data = read_wide(draft, None if time_table is None else Draft(time_table, columns, rules))

    for role, name, source in (("person", person, covariates), ("item", item, item_covariates)):
        if source is not None:
            table, label = covariates_of(source, role, name, encoding=encoding, decimal=rules.decimal)
            data = replace(data, reading=(*data.reading, *table.attrs.get("reading", ())))
            attach = data.with_covariates if role == "person" else data.with_item_covariates
            data = attach(table, **{role: label})
    given = {"data": path, "times": times, "key": rules.key, "persons": covariates, "items": item_covariates}
    return replace(data, files=input_files(given.items()))


def covariates_of(
    source: PathLike | pd.DataFrame,
    role: str,
    name: str | None,
    *,
    encoding: str | None = None,
    decimal: str | None = None,
) -> tuple[pd.DataFrame, str | None]:
    """A table of persons or of items, and its column of labels: `name` if it has that, or a usual one."""
    table = source if isinstance(source, pd.DataFrame) else read_table(source, encoding=encoding)
    label = column_for(role, name if name in table else USUAL[role][0], table.columns)
    if table is not source:
        table = table.assign(**typed(table.drop(columns=label or []), decimal=decimal))
    return table, None if label is None else str(label)


def _table(source: PathLike | pd.DataFrame, sheet: str | int | None = None, **how: Any) -> pd.DataFrame:
    """A file's table, or a frame with the labels in its index as columns."""
    if not isinstance(source, pd.DataFrame):
        return pick_sheet(read_sheets(source, **how), sheet)
    frame = source.set_axis(as_index(source.columns), axis=1)
    require_unique(frame.columns, "column names")
    if any(name not in (None, "line") and name not in frame for name in frame.index.names):
        return frame.reset_index()
    labelled = frame.index.nlevels == 1 and not pd.api.types.is_numeric_dtype(frame.index)
    if labelled and "index" not in frame and not candidates("person", frame.columns):
        return frame.reset_index(names="index")
    return frame


def _is_long(draft: Draft) -> bool:
    """Whether the rows are cells and not persons: by the columns named, or else by names and values."""
    table, names = draft.table, list(draft.table.columns)
    if any(draft.named(role) is not None for role in ("item", "response", "time", "start", "end")):
        return True
    if exports.is_trial_log(table):
        return True
    persons = [draft.named("person")] if draft.named("person") is not None else candidates("person", names)
    series = max(map(len, numbered_series(names)), default=0)
    if any(rank("item", name) == NAMED for name in names):  # but a wide table may name its task
        return series < 2 or len(table) < 3 or not any(table[name].is_unique for name in persons)
    counts = [table[name].nunique() for name in persons] if len(table) > 3 else []
    repeat = bool(counts) and 2 * max(counts) <= len(table)
    if repeat and (candidates("mark", names) or candidates("answer", names)):
        timed = any(is_time_name(group[0]) for group in numbered_series(names) if len(group) > 2)
        if not timed and any(table[name].nunique() > 3 for name in candidates("item", names)):
            return True
    if series > 2 or (series and len(names) < 8):
        return False
    if counts and (not repeat or max(counts) > 1):
        return repeat and len(pair_columns(names)) < 2  # response and response_time make one pair
    single = sum(any(plain(name) in USUAL[role] for name in names) for role in ("response", "time"))
    if series or pair_columns(names):
        return False
    if single and len(names) <= 3 + 2 * single:
        return True
    kinds = [draft.sample[name].kind for name in names[:12]]
    return len(names) <= 12 and {*kinds} != {"codes"} and crossed_columns(draft.sample, names) is not None
