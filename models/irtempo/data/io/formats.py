"""A file's content as a grid of cells, within the limits on size."""

import csv
import gzip
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd

from irtempo.advice import use
from irtempo.data.io.rules import MAX_CELLS, require_size
from irtempo.errors import DataError, warn

MAX_TEXT_BYTES = 2**30  # unpacked
MAX_WORKBOOK_BYTES = 2**29  # unpacked
MAX_COLUMNS = 50_000
MAX_TEXT_FIELDS = 2 * MAX_CELLS  # a response and a time for each
MAX_SHEET_FIELDS = 50_000_000

TOP_ROWS = 50  # the header and the separator are sought in these


def unpacked(file: io.BufferedReader) -> bytes:
    """The bytes of a plain or gzip file."""
    stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
    refusal = DataError(f"it holds over {MAX_TEXT_BYTES / 2**30:g} GB of text. Save it as Parquet.")
    if file.seekable():  # a look at the limit takes no memory
        stream.seek(MAX_TEXT_BYTES)
        if stream.read(1):
            raise refusal
        stream.seek(0)
        return stream.read()
    if len(content := stream.read(MAX_TEXT_BYTES + 1)) > MAX_TEXT_BYTES:
        raise refusal
    return content


def decoded(content: bytes, encoding: str | None, path: Path) -> str:
    """Text in the encoding named, or else in Unicode or Western European."""
    import chardet

    # Given a free choice, the library misreads a third of the files whose only accents are in a few names.
    usual = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
    used = (
        encoding or chardet.detect(content, max_bytes=len(content) + 1, include_encodings=usual)["encoding"]
    )
    if used is None:
        raise DataError(
            "it is not text, xlsx or Parquet. If it is text, name its encoding with "
            + use(encoding=...)
            + "."
        )
    try:
        text = content.decode(used).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise DataError(
            f"it is not {used} text. Name its encoding with " + use(encoding=...) + "."
        ) from error
    if encoding is None and "1252" in used and (accent := re.search(r"[^\0-\x7f]", text)):
        example = re.findall(r"[A-Za-z]*[^\0-\x7f][^,;|\t\r\n]*", text[: accent.end() + 20][-40:])[0]
        warn(
            f"'{path}' is not Unicode, and is read as Western European text, as in '{example}'. "
            "If that is garbled, name the right encoding with " + use(encoding=...) + "."
        )
    return text


def delimited(text: str, sep: str | None) -> tuple[pd.DataFrame, list[int]]:
    """The fields of a text, with its separator in `attrs`, and how many each of the first lines has."""
    text = text.rstrip("\x1a\0")
    if declared := re.match(r'"?sep=(.)"?(?=[\r\n])', text):  # Excel's hint
        text, sep = text[declared.end() :], sep or declared[1]
    top = "".join(islice(io.StringIO(text[:2_000_000], newline=None), TOP_ROWS))
    if not top.strip():
        raise DataError("it is empty.")
    sep = _separator(top) if sep is None else {"\\t": "\t", "tab": "\t"}.get(sep, sep)
    if len(sep) != 1:
        raise DataError(use(sep=...) + f" takes one character, not {sep!r}.")
    widths = _widths(top, sep)
    _require_shape(max(text.count("\n"), text.count("\r")), max(widths), MAX_TEXT_FIELDS)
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
    grid.attrs["sep"] = sep
    return grid, widths


def workbook(file: io.BufferedReader) -> dict[str, pd.DataFrame]:
    """The cells of each sheet of an xlsx file, as text."""
    import openpyxl

    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise DataError("it is an archive but not an xlsx workbook. Save the table as CSV or xlsx.")
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise DataError(
                f"it unpacks to over {MAX_WORKBOOK_BYTES // 2**20} MB. Save it as CSV or Parquet."
            )
    with closing(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
        sheets = {sheet.title: zip_longest(*_rows(sheet), fillvalue="") for sheet in book.worksheets}
    return {name: pd.DataFrame(dict(enumerate(columns)), dtype="str") for name, columns in sheets.items()}


def parquet(path: Path) -> pd.DataFrame:
    """The table in a Parquet file, with its own types."""
    import pyarrow.parquet

    size = pyarrow.parquet.read_metadata(path)
    require_size(size.num_rows)
    _require_shape(size.num_rows, size.num_columns, 4 * MAX_CELLS)  # a long table has four for each cell
    table = pd.read_parquet(path)
    counts_rows = not any(table.index.names) and table.index.dtype.kind == "i"
    return table.reset_index(drop=counts_rows).rename(columns=str)


def _separator(top: str) -> str:
    import clevercsv

    if marks := [mark for mark in ",;\t|" if mark in top]:
        dialect = clevercsv.Detector().detect(top[:20_000], delimiters=marks) if len(marks) > 1 else None
        return (dialect and dialect.delimiter) or max(marks, key=top.count)
    # Spaces separate columns, unless this is a list of labels under a heading of one word.
    return "," if re.match(r"\s*\S+ *\n(?!\s*\n)", top) else " "


def _widths(top: str, sep: str) -> list[int]:
    return [len(row) for row in csv.reader(io.StringIO(top), delimiter=sep, skipinitialspace=True)]


def _rows(sheet: Any) -> Iterator[list[str]]:
    """A sheet's rows. One stray cell can stretch it to billions of fields, so they are counted on the way."""
    sheet.reset_dimensions()  # programs often state them wrongly
    width = 0
    for number, cells in enumerate(sheet.rows, 1):
        row = [_shown(cell) for cell in cells]
        while row and not row[-1]:
            row.pop()
        width = max(width, len(row))
        _require_shape(number, width, MAX_SHEET_FIELDS)
        yield row


def _shown(cell: Any) -> str:
    """A cell's value as text, with the leading zeros that a format such as 000 gives a label."""
    value = cell.value
    if type(value) in (int, float) and value % 1 == 0:
        zeros = cell.number_format
        return str(int(value)).zfill(0 if zeros.strip("0") else len(zeros))
    return "" if value is None else str(value)


def _require_shape(rows: int, columns: int, most: int) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(f"it has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Use a long table.")
    if rows * max(columns, 1) > most:
        raise DataError(
            f"it spans {rows:,} rows by {columns:,} columns or more, and the limit is {most:,} fields. "
            "Delete stray cells far from the table, or split it by person."
        )
