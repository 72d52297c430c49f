"""Writing files so that a failure never damages an earlier result, and reading stored ones back."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import pandas as pd

from irtempo.data.records import InputFile
from irtempo.errors import DataError

type PathLike = str | os.PathLike[str]

# Text that a spreadsheet would run as a formula, also behind apostrophes so that escaping can be undone.
FORMULA = r"'*[=+\-@\t\r]"
_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"

MAX_JSON_BYTES = 2**28

# What `together` yields: the complete temporary file of each target so far.
_staged: ContextVar[dict[Path, Path] | None] = ContextVar("staged", default=None)


def read_stored(path: PathLike) -> bytes:
    """The content of a bank's or a session's file."""
    source = Path(path).expanduser()
    try:
        if source.stat().st_size > MAX_JSON_BYTES:
            raise DataError(
                f"'{path}' is over {MAX_JSON_BYTES // 2**20} MB, the limit for a bank or a session."
            )
        return source.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read '{path}': {error.strerror}.") from error


def checksum(path: Path) -> str:
    """The SHA-256 of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def input_files(given: Iterable[tuple[str, object]]) -> tuple[InputFile, ...]:
    """A record of those values, each with its role, that name ordinary files. A pipe cannot be read twice."""
    paths = ((role, os.path.expanduser(x)) for role, x in given if isinstance(x, str | os.PathLike))  # noqa: PTH111
    files = ((role, Path(x)) for role, x in paths if os.path.isfile(x))  # noqa: PTH113 - Path raises on long text
    return tuple(
        InputFile(role, os.fsencode(path.name).decode(errors="replace"), path.stat().st_size, checksum(path))
        for role, path in files
    )


def check_writable(path: PathLike) -> None:
    """Raise `DataError` unless a file can be written at `path`. Nothing is left behind."""
    target = Path(path).expanduser().resolve()
    temporary = _reserve(target)
    try:
        with _writing(target):
            temporary.write_bytes(bytes(4096))  # an empty file fits even on a full disk
            if target.exists():
                target.open("rb+").close()  # Windows refuses this while a spreadsheet shows the file
    finally:
        temporary.unlink()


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
    with together() as staged:
        temporary = _reserve(target)
        try:
            with _writing(target):
                if target.exists():
                    shutil.copymode(target, temporary)
                yield temporary
                with temporary.open("rb+") as file:
                    os.fsync(file.fileno())
        except BaseException:
            temporary.unlink(missing_ok=True)
            raise
        staged[target] = temporary


@contextmanager
def together(*outdated: Path) -> Iterator[dict[Path, Path]]:
    """Hold back the files written in the block until all are complete, and remove `outdated` ones then.

    The other old files are set aside before the first is replaced, so even a kill never mixes two runs,
    and leaves every file of one of them. Of nested blocks, the outermost puts the files in place.
    """
    if (staged := _staged.get()) is not None:
        yield staged
        return
    token = _staged.set(staged := {})
    try:
        yield staged
        _swap(staged, outdated)
    finally:
        _staged.reset(token)
        for temporary in staged.values():
            temporary.unlink(missing_ok=True)


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Wait for the sole right to read, change and replace a file. It ends with the block or the process."""
    from filelock import FileLock

    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise DataError(f"Cannot write '{target}': there is no folder '{target.parent}'.")
    marker = target.with_name(f".irtempo-{target.name}.lock")
    with _writing(target):
        turn = FileLock(marker).acquire()
    with turn:
        try:
            yield
        finally:
            with suppress(OSError):  # while it is held, so that whoever waits on it starts anew
                marker.unlink()


def write_text(text: str, path: PathLike) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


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


def _swap(staged: Mapping[Path, Path], outdated: tuple[Path, ...]) -> None:
    """Put files in place. After an error or Ctrl-C this goes back if the first is still old, or else on."""
    mark, others = secrets.token_hex(3), (*outdated, *list(staged)[1:])
    aside = {target: target.with_stem(f"{target.stem}-earlier-{mark}") for target in others}
    try:
        _rename(aside.items(), aside=True)
        _rename((temporary, target) for target, temporary in staged.items())
    finally:
        if all(map(Path.exists, staged.values())) and staged:
            _rename((path, target) for target, path in aside.items())
        else:
            _rename((temporary, target) for target, temporary in staged.items())
            for path in aside.values():
                path.unlink(missing_ok=True)


def _rename(moves: Iterable[tuple[Path, Path]], *, aside: bool = False) -> None:
    """Rename those of the files that exist. An error names the result, also if that is being set `aside`."""
    for source, target in moves:
        with _writing(source if aside else target), suppress(FileNotFoundError):
            source.replace(target)


def _escaped(values: pd.Series) -> pd.Series:
    text = values.astype("str")
    return text.mask(text.str.match(FORMULA) & ~text.str.fullmatch(_NUMBER), "'" + text)


def _reserve(target: Path) -> Path:
    """Create an empty file beside the target, with the permissions of any new file."""
    temporary = target.with_name(f".irtempo-{secrets.token_hex(6)}{target.suffix}")
    with _writing(target):
        if target.suffix.lower() in (".xlsx", ".xls", ".parquet"):
            raise OSError("tables are written as CSV, so end the name in .csv")
        if target.is_dir():
            raise OSError("it is a folder")
        if not target.parent.is_dir():
            raise OSError(f"there is no folder '{target.parent}'")
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise PermissionError("it is read-only, or not an ordinary file")
        temporary.touch(exist_ok=False)
    return temporary


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        held = isinstance(error, PermissionError) and error.errno is not None and target.is_file()
        hint = " If it is open in another program, close it there." * held
        raise DataError(f"Cannot write '{target}': {error.strerror or error}.{hint}") from error
