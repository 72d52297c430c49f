"""Tables of text that are mostly blank, held as the fields that are not."""

import sys
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, compress, repeat
from operator import ne

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pandas.arrays import SparseArray

BLOCK = 2**20
"""So many fields take little memory, and may be held whether they are blank or not."""

_BLANKS = ("", "NA", "NaN", "nan", ".", "NULL", "null", "N/A", "#N/A")  # as programs write them
_DENSE = 0.5  # the share of a column that is filled
COLUMN = "column of a stacked table"


def usual_blank(top: list[list[str]], lines: int, width: int) -> str | None:
    """The blank that fills most of a large table, judged by its first rows; None if there is none."""
    if lines * width <= BLOCK:
        return None
    counts = Counter(chain.from_iterable(row + [""] * (width - len(row)) for row in top))
    blank = max(_BLANKS, key=counts.__getitem__)
    return blank if counts[blank] > 0.7 * counts.total() else None


def sparse_grid(rows: Iterable[list[str]], width: int, blank: str) -> pd.DataFrame:
    """Rows of up to `width` fields as a frame, whose columns are sparse where they are mostly `blank`."""
    numbers, count = list(range(width)), 0
    places = [array("i") for _ in numbers]
    texts: list[list[str]] = [[] for _ in numbers]
    for row in rows:
        row += [""] * (width - len(row))
        for k in compress(numbers, map(ne, row, repeat(blank)) if blank else row):
            places[k].append(count)
            texts[k].append(sys.intern(row[k]))
        count += 1
    columns = {}
    for k in numbers:
        column = sparse_column(texts[k], places[k], count, blank)
        columns[k], texts[k] = column if column.density < _DENSE else _dense(column), []
    return pd.DataFrame(columns, copy=False)


def sparse_column(texts: ArrayLike, rows: ArrayLike, length: int, blank: str) -> SparseArray:
    """A column that is `blank` but for these rows."""
    return SparseArray.from_indices(np.asarray(texts, dtype=object), rows, length, blank, dtype=object)


def is_sparse(table: pd.DataFrame) -> bool:
    """Whether some columns are sparse text."""
    return any(map(_is_sparse_text, table.dtypes))


def dense(table: pd.DataFrame) -> pd.DataFrame:
    """The table with ordinary columns of text in place of sparse ones."""
    if not is_sparse(table):
        return table
    columns = {name: _dense(c.array) if _is_sparse_text(c.dtype) else c for name, c in table.items()}
    whole = pd.DataFrame(columns, table.index, copy=False)
    whole.attrs = table.attrs
    return whole


def stacked(table: pd.DataFrame) -> pd.DataFrame:
    """A sparse table's fields in one column, indexed by row and `COLUMN`. The last stands for all blanks."""
    blank = next(filter(_is_sparse_text, table.dtypes)).fill_value
    columns = [
        c.array if _is_sparse_text(c.dtype) else SparseArray(c.to_numpy(object), fill_value=blank)
        for _, c in table.items()
    ]
    rows = np.concatenate([*(column.sp_index.indices for column in columns), np.zeros(1, np.int32)])
    places = np.repeat(np.arange(len(columns) + 1), [*(column.npoints for column in columns), 1])
    places[-1] = 0
    index = pd.MultiIndex(
        [table.index, table.columns], [rows, places], names=[table.index.name, COLUMN], verify_integrity=False
    )
    fields = np.concatenate([*(column.sp_values for column in columns), np.array([blank], object)])
    stack = pd.DataFrame({COLUMN: pd.array(fields, dtype="str")}, index, copy=False)
    stack.attrs = table.attrs
    return stack


def columns_of(table: pd.DataFrame) -> pd.Index:
    """The names of a table's columns, also if it has been `stacked`."""
    return table.index.levels[1] if COLUMN in table else table.columns


def unstacked(values: NDArray, index: pd.MultiIndex, step: int) -> Iterator[NDArray]:
    """The values of a `stacked` table's fields in their places again, `step` rows at a time."""
    (rows, columns), (height, width) = index.codes, index.levshape
    order = np.argsort(rows[:-1], kind="stable")
    starts = range(0, height, step)
    for start, part in zip(starts, np.split(order, np.searchsorted(rows[order], starts[1:])), strict=True):
        block = np.full((min(step, height - start), width), values[-1])
        block[rows[part] - start, columns[part]] = values[part]
        yield block


def _is_sparse_text(kind: object) -> bool:
    return isinstance(kind, pd.SparseDtype) and isinstance(kind.fill_value, str)


def _dense(column: SparseArray) -> pd.api.extensions.ExtensionArray:
    return pd.array(column.to_dense(), dtype="str")
