"""The one reader of tables: delimited text, gzip, xlsx and Parquet, as people really save them."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from irtempo.data.files import FORMULA, PathLike
from irtempo.data.labels import from_text, require_unique
from irtempo.data.names import UNITS
from irtempo.data.numbers import BLANKS, to_numbers
from irtempo.data.rules import require_size
from irtempo.errors import DataError, listed

__all__ = ["read_sheets", "read_table", "to_numbers", "typed"]

MAX_TEXT_BYTES = 2**30
MAX_WORKBOOK_BYTES = 2**29  # unpacked
MAX_COLUMNS = 50_000

_TOP_ROWS = 50  # the header and the delimiter are sought in these


def read_table(
    path: PathLike,
    *,
    sep: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    numbers: Sequence[str] = (),
    decimal: str | None = None,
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
    numbers : list of str
        Columns to convert at once, where the table has them.
    decimal : {".", ","}, optional
        Their decimal mark, if the text leaves it open.

    Returns
    -------
    DataFrame
        Indexed by the line in the file. An empty cell is "".
    """
    table = pick_sheet(read_sheets(path, sep=sep, encoding=encoding), sheet)
    if present := [name for name in numbers if name in table]:
        table[present] = to_numbers(table[present], decimal=decimal)
    return table


def read_sheets(
    path: PathLike, *, sep: str | None = None, encoding: str | None = None
) -> dict[str, pd.DataFrame]:
    """A workbook's sheets by name, for `pick_sheet`; any other file gives one table, named ""."""
    path = Path(path).expanduser()
    try:
        with path.open("rb") as file:
            start = file.peek(4)[:4]
            if start == b"PAR1":
                return {"": _parquet(path)}
            if start == b"PK\x03\x04":
                return _workbook(path)
            if start in (b"\xd0\xcf\x11\xe0", b"\x89HDF", b"$FL2", b"%PDF"):
                raise DataError("it is not CSV, xlsx or Parquet. Save it as one of those.")
            content = (gzip.GzipFile(fileobj=file) if start[:2] == b"\x1f\x8b" else file).read(
                MAX_TEXT_BYTES + 1
            )
        if len(content) > MAX_TEXT_BYTES:
            raise DataError(f"it holds over {MAX_TEXT_BYTES / 2**30:g} GB of text. Save it as Parquet.")
        return {"": _delimited(_decoded(content, encoding), sep)}
    except OSError as error:
        raise DataError(f"Cannot read '{path}': {error.strerror or error}.") from error
    except (
        ValueError,
        LookupError,
        EOFError,
        SyntaxError,
        csv.Error,
        zlib.error,
        zipfile.BadZipFile,
    ) as error:
        raise DataError(f"Cannot read '{path}': {str(error).strip()}") from error


def pick_sheet(sheets: dict[str, pd.DataFrame], sheet: str | int | None) -> pd.DataFrame:
    """The table on one sheet: the one named, or else the only one that holds a table."""
    if "" in sheets:
        if sheet is not None:
            raise DataError(f"The file is not a workbook, so it has no sheet '{sheet}'.")
        return sheets[""]
    if sheet is None:
        names = [name for name, grid in sheets.items() if min(grid.shape) > 1] or list(sheets)[:1]
        if len(names) > 1:
            raise DataError(f"The workbook has several sheets, {listed(names, 12)}. Choose one with sheet=.")
    else:
        names = [name for name in sheets if name.casefold() == str(sheet).casefold()]
        names = names or [name for number, name in enumerate(sheets, 1) if str(number) == str(sheet)]
        if not names:
            raise DataError(f"The workbook has no sheet '{sheet}', but {listed(sheets, 12)}.")
    return _tidied(sheets[names[0]])


def typed(column: pd.Series, *, decimal: str | None = None) -> pd.Series:
    """A text column as numbers if it plainly holds them, or else as text; empty cells become missing."""
    if not isinstance(column.dtype, pd.StringDtype):
        return column
    positions, distinct = column.factorize(use_na_sentinel=False)
    values = pd.Series(from_text(distinct))
    if isinstance(values.dtype, pd.StringDtype):
        is_label = values.str.match("0[0-9]|[0-9]{16}").any() or values.str.lower().isin(BLANKS).all()
        try:
            values = values if is_label else pd.Series(to_numbers(values, decimal=decimal))
        except DataError:
            is_label = True
        if is_label:
            values = values.mask(values == "")
    return values.take(positions).set_axis(column.index).rename(column.name)


def _decoded(content: bytes, encoding: str | None) -> str:
    import chardet

    usual = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
    encoding = (
        encoding or chardet.detect(content, max_bytes=len(content) + 1, include_encodings=usual)["encoding"]
    )
    if encoding is None:
        raise DataError("it is not text, xlsx or Parquet. If it is text, name its encoding with encoding=.")
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise DataError(f"it is not {encoding} text. Name its encoding with encoding=.") from error


def _delimited(text: str, sep: str | None) -> pd.DataFrame:
    import clevercsv

    text = text.rstrip("\x1a\0")
    if declared := re.match(r'"?sep=(.)"?(?=[\r\n])', text):  # Excel's hint
        text, sep = text[declared.end() :], sep or declared[1]
    top = "".join(islice(io.StringIO(text[:2_000_000], newline=None), _TOP_ROWS))
    if not top.strip():
        raise DataError("it is empty.")
    if sep is None:
        marks = [mark for mark in ",;\t|" if mark in top]
        dialect = clevercsv.Detector().detect(top[:20_000], delimiters=marks) if len(marks) > 1 else None
        sep = (dialect and dialect.delimiter) or max(marks, key=top.count, default=" ")
    sep = {"\\t": "\t", "tab": "\t"}.get(sep, sep)
    if len(sep) != 1:
        raise DataError(f"sep= takes one character, not {sep!r}.")
    widths = [len(row) for row in csv.reader(io.StringIO(top), delimiter=sep, skipinitialspace=True)]
    _require_width(max(widths))
    grid = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=sep,
        header=None,
        names=range(max(widths)),
        dtype="str",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    return _tidied(grid, widths)


def _workbook(path: Path) -> dict[str, pd.DataFrame]:
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise DataError("it is an archive but not an xlsx workbook. Save the table as CSV or xlsx.")
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise DataError(
                f"it unpacks to over {MAX_WORKBOOK_BYTES // 2**20} MB. Save it as CSV or Parquet."
            )
    with path.open("rb") as file:
        return pd.read_excel(
            file, engine="openpyxl", sheet_name=None, header=None, dtype="str", na_filter=False
        )


def _parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet

    size = pyarrow.parquet.read_metadata(path)
    _require_width(size.num_columns)
    require_size(size.num_rows * size.num_columns // 4)  # as if each cell had a row of four values
    table = pd.read_parquet(path)
    return table.reset_index(drop=not any(table.index.names) and table.index.dtype.kind == "i").rename(
        columns=str
    )


def _require_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(f"it has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Use a long table.")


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
    top = np.flatnonzero(counts)[:_TOP_ROWS]
    fullness = counts[top] + (first.iloc[top] == "").to_numpy()
    header = top[np.argmax(fullness >= 0.7 * counts[top].max())]
    names = grid.iloc[header]
    body = (counts > 0) & (np.arange(len(grid)) > header)
    again = np.flatnonzero(body & (first == first.iloc[header]).to_numpy())
    if again.size:
        body[again[(grid.iloc[again] == names).all(axis=1)]] = False
    below = grid.iloc[body.argmax()].str.strip("()[]").str.lower()
    if body.any() and below.isin(UNITS).any() and not below.str.contains("[0-9]").any():  # a row of units
        names = names.mask(below.isin(UNITS), names + " (" + below + ")")
        body[body.argmax()] = False
    if not body.any():
        raise DataError("The table has a header but no rows.")
    last_full = np.flatnonzero(counts > 1).max(initial=header)
    if (gaps := np.flatnonzero(counts[last_full:] == 0)).size and counts[header] > 1:
        body[last_full + gaps[0] :] = False  # notes below the table

    if widths and header < len(widths) and (spilt := body & filled[:, widths[header] :].any(axis=1)).any():
        raise DataError(
            f"line {spilt.argmax() + 1} has more fields than the header. Quote values that hold the "
            "separator, or name the separator with sep=."
        )
    used = filled[header] | filled[body].any(axis=0)
    table = grid.loc[body, used]
    table.columns = pd.Index(
        [" ".join(name.split()) or f"unnamed {k + 1}" for k, name in enumerate(names[used])]
    )
    table.attrs["header_line"] = int(header) + 1
    if table.columns.has_duplicates and names[used].str.fullmatch("[0-9]*([.,][0-9]+)?").mean() > 0.5:
        raise DataError(f"Line {header + 1} holds numbers, but the first row must name the columns.")
    require_unique(table.columns, "column names")
    return table
