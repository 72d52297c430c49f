"""The one reader of tables: text, workbooks, Parquet, SPSS, Stata and R, as people really save them."""

import csv
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from irtempo.advice import joined, use
from irtempo.data.io import formats
from irtempo.data.io.files import PathLike
from irtempo.data.io.formats import NoTableError, Sheet
from irtempo.data.io.numbers import BLANKS, proven_mark, to_numbers
from irtempo.data.io.sparse import dense
from irtempo.data.io.text import text_table
from irtempo.data.labels import from_text
from irtempo.errors import DataError, listed

# What the libraries raise on a file that is damaged, or not what it seems.
_UNREADABLE = (
    *(ValueError, LookupError, EOFError, SyntaxError, OverflowError, NotImplementedError),
    *(csv.Error, zlib.error, lzma.LZMAError, zipfile.BadZipFile),
)
_PACKAGES = {"SPSS": rb"\$FL[23]", "Stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01"}
_R = rb"RD[XAB][23]\r?\n|X\n\0\0\0[\2\3]|B\n[\2\3]\0\0\0|A\r?\n[23]\r?\n\d{6}"
_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    b"\x89HDF": "an HDF5 file, such as a saved fit",
    b"%PDF": "a PDF document",
}


class Sheets(Mapping[str, Sheet]):
    """The tables of a file by name, for `pick_sheet`. A hidden sheet is found by its name, but not listed."""

    def __init__(self, path: Path, sheets: dict[str, Sheet]) -> None:
        self.path, self.every = path, sheets
        self._tables: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> Sheet:
        return self.every[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name, sheet in self.every.items() if not sheet.hidden)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def table(self, name: str) -> pd.DataFrame:
        """The table on a sheet, read once."""
        if name not in self._tables:
            with _reading(self.path):
                self._tables[name] = self.every[name].read()
        return self._tables[name].copy(deep=False)

    def holds_table(self, name: str) -> bool:
        """Whether a sheet holds more than a title or a list of notes."""
        try:
            return self.table(name).shape[1] > 1
        except DataError as error:
            return not isinstance(error.__cause__, NoTableError)


def read_table(
    path: PathLike,
    *,
    sep: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    spaces: bool = True,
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
        A workbook's sheet or an R file's data frame, by name or counted from 1. Needed if there are several.
    spaces : bool
        Whether spaces may be the separator. In a mere list of labels they belong to the labels.

    Returns
    -------
    DataFrame
        Indexed by the line in the file. An empty cell is "". ``attrs["reading"]`` holds sentences on how the
        file was read and on everything that was left out.
    """
    return dense(pick_sheet(read_sheets(path, sep=sep, encoding=encoding, spaces=spaces), sheet))


def read_sheets(
    path: PathLike, *, sep: str | None = None, encoding: str | None = None, spaces: bool = True
) -> Sheets:
    """A workbook's sheets or an R file's data frames; any other file gives one table, named "".

    The columns of a large text file that is mostly blank are sparse.
    """
    path = Path(path).expanduser()
    with _reading(path), path.open("rb") as file:
        return Sheets(path, _sheets(file, path, sep, encoding, spaces))


def pick_sheet(sheets: Sheets, sheet: str | int | None) -> pd.DataFrame:
    """The table on one sheet: the one named, or else the only visible one that holds a table."""
    if "" in sheets:
        if sheet is not None:
            raise DataError(f"The file is not a workbook, so it has no sheet '{sheet}'.")
        return sheets.table("")
    hidden = [name for name, one in sheets.every.items() if one.hidden]
    if sheet is None:
        names = [name for name in sheets if sheets.holds_table(name)]
        if len(names) > 1 or (hidden and not names):
            found = (
                f"several tables, {listed(names, 12)}"
                if names
                else f"only hidden tables, {listed(hidden, 12)}"
            )
            choices = joined(" or ", [use(sheet=name) for name in (names or hidden)[:3]])
            raise DataError(f"'{sheets.path}' has {found}. Choose one, as in " + choices + ".")
        names = names or list(sheets)
    else:
        names = [name for name in sheets.every if name == sheet]
        names += [name for name in sheets.every if name.casefold() == str(sheet).casefold()]
        names += [name for number, name in enumerate(sheets, 1) if str(number) == str(sheet)]
    if not names:
        raise DataError(
            f"'{sheets.path}' has no sheet '{sheet or 1}', but {listed(sheets.every, 12) or 'charts'}."
        )
    table = sheets.table(names[0])
    if others := [name for name in sheets.every if name != names[0]]:
        shown = ", ".join(f"'{name}'" + " (hidden)" * (name in hidden) for name in others[:20])
        table.attrs["reading"] += (f"The file also holds {shown}{', ...' * (len(others) > 20)}.",)
    return table


def _sheets(
    file: io.BufferedReader, path: Path, sep: str | None, encoding: str | None, spaces: bool
) -> dict[str, Sheet]:
    """A file's tables. Its first bytes tell the format, whatever its name."""
    start = file.peek(16)[:16]
    if start.startswith(b"PAR1"):
        return {"": Sheet(partial(formats.parquet, path))}
    if package := next((name for name, magic in _PACKAGES.items() if re.match(magic, start)), None):
        from irtempo.data.io.spss_stata import package_table

        return {"": Sheet(partial(package_table, path, package, encoding))}
    if kind := _NOT_READ.get(start[:4]):
        raise DataError(f"it is {kind}. Save the table as CSV or as an ordinary xlsx workbook.")
    content = formats.unpacked(file, start)
    if content.startswith(b"PK\x03\x04"):
        from irtempo.data.io.workbook import Workbook

        return Workbook(zipfile.ZipFile(io.BytesIO(content)), path.name).sheets()
    if re.match(_R, content):
        from irtempo.data.io.r_data import r_sheets

        return r_sheets(content, path.name, encoding)
    table = text_table(content, path, sep, encoding, spaces)  # at once, so that the bytes can be freed
    return {"": Sheet(lambda: table)}


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"Cannot read '{path}': {error.strerror or error}.") from error
    except _UNREADABLE as error:
        cause = str(error) if isinstance(error, DataError) else str(error).strip()
        raise DataError(f"Cannot read '{path}': " + cause) from error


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
