"""Finding the table among titles, remarks and notes, with an account of everything that is left out."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray
from pandas.arrays import SparseArray

from irtempo.advice import use
from irtempo.data.io.files import FORMULA
from irtempo.data.io.formats import TOP_ROWS, NoTableError
from irtempo.data.io.sparse import sparse_column
from irtempo.data.labels import require_unique
from irtempo.data.names import UNITS, unit_in
from irtempo.errors import DataError, counted

type Mask = NDArray[np.bool_]

_REMARK = r"#+$|#+\s+\D|#\S*\s\S+\s|```"  # a sentence, a rule or a fence, but not a label such as #007
_VALUE = r"[-+0-9.,:]+|\w"
_SHOWN_RUNS = 12


def tidied(grid: pd.DataFrame, reading: Iterable[str], widths: list[int] | None = None) -> pd.DataFrame:
    """The table inside a grid of text, indexed by line.

    Its ``attrs["reading"]`` continues the sentences of `reading`. For a text file, `widths` counts the
    fields on the first lines.
    """
    if grid.empty:
        raise NoTableError("it is empty.")
    columns = [_trimmed_column(column.array) for _, column in grid.items()]
    grid = pd.DataFrame(dict(enumerate(columns)), pd.RangeIndex(1, len(grid) + 1, name="line"), copy=False)
    leftmost = next((k for k, column in enumerate(columns) if _filled(column).any()), 0)
    first, written = grid[leftmost].astype("str"), _written(columns, len(grid))
    remarks = _remarks(grid, first, written)
    counts = np.where(remarks, 0, written)
    if not counts.any():
        raise NoTableError("it is empty.")

    header = _header(first, counts)
    names, line = _row(grid, header), np.arange(len(grid))
    body = (counts > 0) & (line > header)
    again = body & (first == first.iloc[header]).to_numpy()
    if again.any():
        again[again] = (grid[again].to_numpy() == names.to_numpy()).all(axis=1)
    body &= ~again
    units = body & (line == body.argmax())
    if (named := _with_units(names, _row(grid, body.argmax()), first.iloc[body.argmax()])) is None:
        units[:] = False
    else:
        names = named
    titles = line == header - 1
    if not header or (named := _with_titles(names, _row(grid, header - 1))) is None:
        titles[:] = False
    else:
        names = named
    notes = _notes(first, counts, body, header)
    body &= ~(units | notes)
    if not body.any():
        raise NoTableError("it has a header but no rows.")
    beyond = columns[widths[header] :] if widths and header < len(widths) else []
    if (spilt := body & (_written(beyond, len(grid)) > 0)).any():
        raise too_many_fields(spilt.argmax() + 1)

    kept = body | (line == header)
    used = np.array([_filled(column)[kept].any() for column in columns])
    rows = np.flatnonzero(body)
    in_one_piece = rows[-1] - rows[0] < len(rows)  # and so taken without a copy
    table = grid.iloc[slice(rows[0], rows[-1] + 1) if in_one_piece else rows].loc[:, used]
    table.columns = pd.Index(column_names(names[used]))
    if table.columns.has_duplicates and names[used].str.fullmatch("[0-9]*([.,][0-9]+)?").mean() > 0.5:
        raise DataError(f"line {header + 1} holds numbers, but the first row must name the columns.")
    require_unique(table.columns, "column names")
    left_out = {
        f"above the header on line {header + 1}": (written > 0) & (line < header) & ~titles,
        "as part of the columns' names": titles,
        "as remarks": remarks & (line > header),
        "as repeating the header": again,
        "as giving the columns' units": units,
        "as notes below the table": notes,
    }
    empty = (written == 0) & (line > header) & (line < rows[-1])
    account = [*reading, *_left_out(grid, left_out), *_empty(empty, ~used)]
    table.attrs = {"header_line": header + 1, "reading": tuple(account)}
    return table


def too_many_fields(line: int | np.integer) -> DataError:
    """The error for a row that reaches past the header."""
    return DataError(
        f"line {line} has more fields than the header. Quote values that hold the separator, or name the "
        "separator with " + use(sep=...) + "."
    )


def column_names(header: Iterable[str]) -> list[str]:
    """Names with single spaces; a column without one is "unnamed" and its number."""
    return [" ".join(name.split()) or f"unnamed {k}" for k, name in enumerate(header, 1)]


def trimmed(text: pa.Array) -> pa.Array:
    """Text without the spaces around it, or the apostrophe that `write_table` puts before a formula."""
    bare = pc.utf8_trim_whitespace(text.fill_null(""))
    text = text if bare.equals(text) else bare  # so that a tidy table is not held twice
    if not pc.any(pc.starts_with(text, "'")).as_py():
        return text
    return pc.replace_substring_regex(text, f"^'({FORMULA})", r"\1")


def _trimmed_column(column: ExtensionArray) -> ExtensionArray:
    is_sparse = isinstance(column, SparseArray)
    text = pa.array(column.sp_values, pa.string()) if is_sparse else pa.array(column)
    if (bare := trimmed(text)) is text:
        return column
    if is_sparse:
        return sparse_column(bare.to_pylist(), column.sp_index.indices, len(column), column.fill_value)
    return pd.array(bare, dtype="str")


def _filled(column: ExtensionArray) -> Mask:
    if not isinstance(column, SparseArray):
        return pc.not_equal(pa.array(column), "").to_numpy(zero_copy_only=False)
    filled = np.full(len(column), column.fill_value != "")
    filled[column.sp_index.indices] = column.sp_values != ""
    return filled


def _written(columns: list[ExtensionArray], rows: int) -> NDArray[np.int32]:
    """How many of these columns are filled in each row."""
    written = np.zeros(rows, np.int32)
    for column in columns:
        written += _filled(column)
    return written


def _row(grid: pd.DataFrame, row: int | np.integer) -> pd.Series:
    return grid.iloc[row].astype("str")


def _remarks(grid: pd.DataFrame, first: pd.Series, counts: NDArray) -> Mask:
    """Short lines that start as a comment does and hold nothing like a response or a time."""
    remarks = first.str.startswith(("#", "```")).to_numpy() & (counts < 0.7 * counts.max())
    if remarks.any():
        others = grid[remarks].drop(columns=first.name).to_numpy()
        values = pd.Series(others.ravel(), dtype="str").str.fullmatch(_VALUE).to_numpy().reshape(others.shape)
        remarks[remarks] = first[remarks].str.match(_REMARK).to_numpy() & ~values.any(axis=1)
    return remarks


def _header(first: pd.Series, counts: NDArray) -> int:
    """The first row that is nearly as full as any. It may leave a column of labels unnamed."""
    top = np.flatnonzero(counts)[:TOP_ROWS]
    fullness = counts[top] + (first.iloc[top] == "").to_numpy()
    return int(top[np.argmax(fullness >= 0.7 * counts[top].max())])


def _with_units(names: pd.Series, below: pd.Series, label: str) -> pd.Series | None:
    """The names joined with the units that they do not give already, if the row below is one of units."""
    units = below.str.strip("()[]").str.lower()
    only_dashes = label == "" and units.isin(["", "-"]).all()
    is_unit = units.isin(UNITS)
    # A pupil who answered H or S to some items is no row of units.
    of_units = is_unit.any() and (below[is_unit].str.len().gt(1) | below[is_unit].str.islower()).any()
    if not (only_dashes or (of_units and not units.str.contains("[0-9]").any())):
        return None
    return names.mask(is_unit & (names.map(unit_in) != units.map(UNITS)), names + " (" + units + ")")


def _with_titles(names: pd.Series, above: pd.Series) -> pd.Series | None:
    """Repeated names joined with the titles that span them on the line above, if that tells them apart."""
    repeated = names.duplicated(keep=False) & (names != "")
    if not repeated.any():
        return None
    joined = names.mask(repeated, above.replace("", None).ffill().fillna("") + " " + names)
    return None if joined[repeated].duplicated().any() else joined


def _notes(first: pd.Series, counts: NDArray, body: Mask, header: int) -> Mask:
    """Lone cells after a gap below the table, unless they are numbered as the labels above them are."""
    last_full = np.flatnonzero(counts > 1).max(initial=header)
    notes = np.zeros_like(body)
    if counts[header] > 1 and (gaps := np.flatnonzero(counts[last_full:] == 0)).size:
        notes[last_full + gaps[0] :] = body[last_full + gaps[0] :]
    if notes.any():
        shapes = first.iloc[[last_full, *np.flatnonzero(notes)]].str.replace("[0-9]+", "0", regex=True)
        notes[notes] = (shapes.iloc[1:] != shapes.iloc[0]).to_numpy() | (shapes.iloc[0] == "")
    return notes


def _left_out(grid: pd.DataFrame, reasons: dict[str, Mask]) -> Iterator[str]:
    for reason, rows in reasons.items():
        if rows.any():
            texts = (" ".join(", ".join(filter(None, row)).split()) for row in grid[rows].head(5).to_numpy())
            shown = dict.fromkeys(f"'{text}'" if len(text) <= 50 else f"'{text[:47]}...'" for text in texts)
            yield f"Left out {reason}: {_numbered('line', rows)} ({'; '.join(shown)})."


def _empty(rows: Mask, columns: Mask) -> Iterator[str]:
    if places := [
        _numbered(noun, mask) for noun, mask in (("line", rows), ("column", columns)) if mask.any()
    ]:
        yield f"Empty: {' and '.join(places)}."


def _numbered(noun: str, chosen: Mask) -> str:
    """Places counted from 1, with neighbours as ranges.

    Examples
    --------
    >>> _numbered("line", np.array([True, True, True, False, True]))
    'lines 1-3, 5'
    """
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
    runs = [str(stop) if stop == start + 1 else f"{start + 1}-{stop}" for start, stop in edges[:_SHOWN_RUNS]]
    rest = np.diff(edges[_SHOWN_RUNS:]).sum()
    more = f" and {counted(rest, 'more ' + noun)}" if rest else ""
    return f"{noun}{'s' * int(chosen.sum() > 1)} {', '.join(runs)}{more}"
