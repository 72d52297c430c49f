"""Writing files so that a failure never damages an earlier result."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from irtempo.errors import DataError

type PathLike = str | os.PathLike[str]

# Text that a spreadsheet would run as a formula, also behind apostrophes so that escaping can be undone.
FORMULA = r"'*[=+\-@\t\r]"
_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"


def check_writable(path: PathLike) -> None:
    """Raise `DataError` unless a file can be written at `path`. Nothing is left behind."""
    _reserve(Path(path).expanduser().resolve()).unlink()


def make_folder(path: PathLike) -> Path:
    """Create a folder, and its parents, unless it exists; raise `DataError` if that cannot be done."""
    folder = Path(path).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DataError(f"Cannot create the folder '{folder}': {error.strerror}.") from error
    return folder


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block has ended without an error.

    The temporary file lies beside the target and has its suffix. A file that is replaced keeps its
    permissions. An `OSError`, such as a full disk, becomes a `DataError` that names the target.
    """
    target = Path(path).expanduser().resolve()
    temporary = _reserve(target)
    try:
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise _unwritable(target, error.strerror or str(error)) from error
    finally:
        temporary.unlink(missing_ok=True)


def write_table(
    frame: pd.DataFrame, path: PathLike, *, index: bool | None = None, digits: int | None = None
) -> None:
    """Write a CSV file atomically, keeping text as text when a spreadsheet opens it.

    Text that looks like a formula gets a leading apostrophe, which `read_table` removes.

    Parameters
    ----------
    frame : DataFrame
    path : path
    index : bool, optional
        Whether to write the index. By default it is written unless it is an unnamed row count.
    digits : int, optional
        Significant digits; by default numbers read back exactly.
    """
    if index is None:
        index = frame.index.name is not None or not isinstance(frame.index, pd.RangeIndex)
    table = frame.reset_index(allow_duplicates=True) if index else frame.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            table.isetitem(position, _escaped(table.iloc[:, position]))
    header = _escaped(pd.Series(list(table.columns))).tolist()
    number_format = None if digits is None else f"%.{digits}g"
    with atomic_path(path) as temporary:
        table.to_csv(temporary, index=False, header=header, float_format=number_format)


def _escaped(values: pd.Series) -> pd.Series:
    text = values.astype("str")
    return text.mask(text.str.match(FORMULA) & ~text.str.fullmatch(_NUMBER), "'" + text)


def _reserve(target: Path) -> Path:
    """Create an empty file beside the target, with the permissions of any new file."""
    temporary = target.with_name(f".irtempo-{secrets.token_hex(6)}{target.suffix}")
    try:
        if target.is_dir():
            raise _unwritable(target, "it is a folder")
        if not target.parent.is_dir():
            raise _unwritable(target, f"there is no folder '{target.parent}'")
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise _unwritable(target, "it is read-only, or not an ordinary file")
        temporary.touch(exist_ok=False)
    except OSError as error:
        raise _unwritable(target, error.strerror or str(error)) from error
    return temporary


def _unwritable(target: Path, reason: str) -> DataError:
    return DataError(f"Cannot write '{target}': {reason}.")
