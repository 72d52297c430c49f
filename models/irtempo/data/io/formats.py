"""What the readers of every format share: the limits on size, unpacking, and the sheet that they return."""

import bz2
import gzip
import lzma
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import pandas as pd
import pyarrow as pa

from irtempo.data.io.rules import MAX_CELLS, require_size
from irtempo.errors import DataError

MAX_BYTES = 2**30  # unpacked
MAX_COLUMNS = 50_000
MAX_FIELDS = 2 * MAX_CELLS  # a response and a time for each

TOP_ROWS = 50  # the header and the separator are sought in these

_PACKED: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


class NoTableError(DataError):
    """A file or a sheet has no rows."""


class Sheet(NamedTuple):
    """One table of a file, not yet read."""

    read: Callable[[], pd.DataFrame]
    hidden: bool = False


def unpacked(file: IO[bytes], start: bytes) -> bytes:
    """The bytes of a plain, gzip, bzip2 or xz file that begins with `start`."""
    stream = next((unpack(file) for magic, unpack in _PACKED.items() if start.startswith(magic)), file)
    if file.seekable():  # a look at the limit takes no memory
        stream.seek(MAX_BYTES)
        require_bytes(MAX_BYTES + 1 if stream.read(1) else 0)
        stream.seek(0)
        return stream.read()
    require_bytes(len(content := stream.read(MAX_BYTES + 1)))
    return content


def parquet(path: Path) -> pd.DataFrame:
    """The table in a Parquet file, with its own types."""
    import pyarrow.parquet

    size = pyarrow.parquet.read_metadata(path)
    require_size(size.num_rows)
    require_shape(size.num_rows, size.num_columns, 4 * MAX_CELLS)  # a long table has four for each cell
    table = pd.read_parquet(path)
    counts_rows = not any(table.index.names) and table.index.dtype.kind == "i"
    table = table.reset_index(drop=counts_rows).rename(columns=str)
    table.attrs = {"reading": (f"'{path.name}' was read as Parquet.",)}
    return table


def text_frame(columns: Mapping[Any, pa.Array]) -> pd.DataFrame:
    """Columns of text as a frame."""
    frame = pa.table(list(columns.values()), names=list(map(str, range(len(columns))))).to_pandas()
    return frame.set_axis(list(columns), axis=1)


def require_bytes(size: int) -> None:
    """Refuse content past the limit."""
    if size > MAX_BYTES:
        raise DataError(f"it holds over {MAX_BYTES / 2**30:g} GB when unpacked. Save it as Parquet.")


def require_shape(rows: int, columns: int, most: int = MAX_FIELDS) -> None:
    """Refuse a table of too many columns, or of more than `most` fields."""
    if columns > MAX_COLUMNS:
        raise DataError(f"it has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Use a long table.")
    if rows * max(columns, 1) > most:
        raise DataError(
            f"it spans {rows:,} rows by {columns:,} columns or more, and the limit is {most:,} fields. "
            "Delete stray cells far from the table, or split it by person."
        )
