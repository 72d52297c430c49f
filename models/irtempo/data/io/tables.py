"""The one reader of tables: delimited text, gzip, xlsx and Parquet, as people really save them."""

import csv
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from irtempo.advice import Message, use
from irtempo.data.io import formats
from irtempo.data.io.files import FORMULA, PathLike
from irtempo.data.io.numbers import BLANKS, proven_mark, to_numbers
from irtempo.data.labels import from_text, require_unique
from irtempo.data.names import UNITS, unit_in
from irtempo.errors import DataError, listed

# What the libraries raise on a file that is damaged, or not what it seems.
_UNREADABLE = (ValueError, LookupError, EOFError, SyntaxError, csv.Error, zlib.error, zipfile.BadZipFile)


def read_table(
    path: PathLike,
    *,
    sep: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> pd.DataFrame:
    """Read a table as text, so that labels such as ``007`` and ``NA`` survive.

    Titles above the header, empty rows and columns, repeated headers and spaces around values are dropped.
    Convert columns with `to_numbers` or `typed`. Parquet columns keep their own types.

    Parameters
    ----------
    path : path
    sep, encoding : str, optional
        Of a text file; found from its content by default.
    sheet : str or int, optional
        A workbook's sheet, by name or counted from 1. Needed if several sheets hold tables.

    Returns
    -------
    DataFrame
        Indexed by the line in the file. An empty cell is "".
    """
    return pick_sheet(read_sheets(path, sep=sep, encoding=encoding), sheet)


def read_sheets(
    path: PathLike, *, sep: str | None = None, encoding: str | None = None
) -> dict[str, pd.DataFrame]:
    """A workbook's sheets by name, for `pick_sheet`; any other file gives one table, named ""."""
    path = Path(path).expanduser()
    try:
        with path.open("rb") as file:
            start = file.peek(4)[:4]
            if start == b"PAR1":
                return {"": formats.parquet(path)}
            if start == b"PK\x03\x04":
                return formats.workbook(file)
            if start in (b"\xd0\xcf\x11\xe0", b"\x89HDF", b"$FL2", b"%PDF"):
                raise DataError("it is not CSV, xlsx or Parquet. Save it as one of those.")
            text = formats.decoded(formats.unpacked(file), encoding, path)
        return {"": _tidied(*formats.delimited(text, sep))}
    except OSError as error:
        raise DataError(f"Cannot read '{path}': {error.strerror or error}.") from error
    except _UNREADABLE as error:
        raise DataError(
            f"Cannot read '{path}': " + Message(str(error)).edited(lambda text: text.rstrip("\n"))
        ) from error


def pick_sheet(sheets: dict[str, pd.DataFrame], sheet: str | int | None) -> pd.DataFrame:
    """The table on one sheet: the one named, or else the only one that holds a table."""
    if "" in sheets:
        if sheet is not None:
            raise DataError(f"The file is not a workbook, so it has no sheet '{sheet}'.")
        return sheets[""]
    if sheet is None:
        names = [name for name, grid in sheets.items() if min(grid.shape) > 1] or list(sheets)[:1]
        if len(names) > 1:
            raise DataError(
                f"The workbook has several sheets, {listed(names, 12)}. Choose one with "
                + use(sheet=...)
                + "."
            )
    else:
        names = [name for name in sheets if name.casefold() == str(sheet).casefold()]
        names = names or [name for number, name in enumerate(sheets, 1) if str(number) == str(sheet)]
        if not names:
            raise DataError(f"The workbook has no sheet '{sheet}', but {listed(sheets, 12)}.")
    return _tidied(sheets[names[0]])


def typed(table: pd.DataFrame, *, decimal: str | None = None) -> pd.DataFrame:
    """Text columns as numbers where they plainly hold them; empty cells become missing.

    One column can settle the decimal mark of another.
    """
    decimal = decimal or proven_mark(table)
    return pd.DataFrame({name: _typed(column, decimal) for name, column in table.items()}, table.index)


def _typed(column: pd.Series, decimal: str | None) -> pd.Series:
    if not isinstance(column.dtype, pd.StringDtype):
        return column
    positions, distinct = column.factorize(use_na_sentinel=False)
    values = pd.Series(from_text(distinct))
    if isinstance(values.dtype, pd.StringDtype):
        values.attrs = column.attrs
        is_label = values.str.match("0[0-9]|[0-9]{16}").any() or values.str.lower().isin(BLANKS).all()
        try:
            if not is_label:
                values = pd.Series(to_numbers(values, decimal=decimal))
        except DataError:
            is_label = True
        if is_label:
            values = values.mask(values == "")
        elif ((values % 1 == 0) & (values.abs() < 2**53)).all():
            values = values.astype(np.int64)
    return values.take(positions).set_axis(column.index).rename(column.name)


def _trimmed(text: pa.Array) -> pa.Array:
    """Text without the spaces around it, or the apostrophe that `write_table` puts before a formula."""
    text = pc.utf8_trim_whitespace(text.fill_null(""))
    if not pc.any(pc.starts_with(text, "'")).as_py():
        return text
    return pc.replace_substring_regex(text, f"^'({FORMULA})", r"\1")


def _tidied(grid: pd.DataFrame, widths: list[int] | None = None) -> pd.DataFrame:
    """The table inside a grid of text; `widths` counts the fields on the first lines of a text file."""
    if grid.empty:
        raise DataError("The table is empty.")
    attrs = grid.attrs
    columns = [_trimmed(pa.array(column.array)) for _, column in grid.items()]
    filled = np.column_stack([pc.not_equal(column, "").to_numpy(zero_copy_only=False) for column in columns])
    grid = pa.table({str(k): column for k, column in enumerate(columns)}).to_pandas()
    grid.index = pd.RangeIndex(1, len(grid) + 1, name="line")
    counts = filled.sum(axis=1)
    if not counts.any():
        raise DataError("The table is empty.")
    first = grid.iloc[:, filled.any(axis=0).argmax()]
    remark = first.str.startswith(("#", "```")).to_numpy() & (counts < 0.7 * counts.max())
    counts[remark] = 0

    # The header is the first row that is nearly as full as any; it may leave a column of labels unnamed.
    top = np.flatnonzero(counts)[: formats.TOP_ROWS]
    fullness = counts[top] + (first.iloc[top] == "").to_numpy()
    header = top[np.argmax(fullness >= 0.7 * counts[top].max())]
    names = grid.iloc[header]
    body = (counts > 0) & (np.arange(len(grid)) > header)
    again = np.flatnonzero(body & (first == first.iloc[header]).to_numpy())
    if again.size:
        body[again[(grid.iloc[again] == names).all(axis=1)]] = False
    below = grid.iloc[body.argmax()].str.strip("()[]").str.lower()
    only_dashes = below.isin(["", "-"]).all() and first.iloc[body.argmax()] == ""
    if body.any() and (only_dashes or (below.isin(UNITS).any() and not below.str.contains("[0-9]").any())):
        # A row of units. They join the names that do not give them already.
        unstated = below.isin(UNITS) & (names.map(unit_in) != below.map(UNITS))
        names = names.mask(unstated, names + " (" + below + ")")
        body[body.argmax()] = False
    if not body.any():
        raise DataError("The table has a header but no rows.")
    last_full = np.flatnonzero(counts > 1).max(initial=header)
    if (gaps := np.flatnonzero(counts[last_full:] == 0)).size and counts[header] > 1:
        body[last_full + gaps[0] :] = False  # notes below the table

    if widths and header < len(widths) and (spilt := body & filled[:, widths[header] :].any(axis=1)).any():
        raise DataError(
            f"line {spilt.argmax() + 1} has more fields than the header. Quote values that hold the "
            "separator, or name the separator with " + use(sep=...) + "."
        )
    used = filled[header] | filled[body].any(axis=0)
    table = grid.loc[body, used]
    table.columns = pd.Index(
        [" ".join(name.split()) or f"unnamed {k + 1}" for k, name in enumerate(names[used])]
    )
    table.attrs = attrs | {"header_line": int(header) + 1}
    if table.columns.has_duplicates and names[used].str.fullmatch("[0-9]*([.,][0-9]+)?").mean() > 0.5:
        raise DataError(f"Line {header + 1} holds numbers, but the first row must name the columns.")
    require_unique(table.columns, "column names")
    return table
