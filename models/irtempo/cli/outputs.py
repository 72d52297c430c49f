"""A command's output files: checked before the work, and written after it."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from irtempo.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

Out = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the full table to this CSV file.")]
Folder = Annotated[Path | None, typer.Option(metavar="DIR", help="Write the full tables to this folder.")]


def check_output(out: Path | None, *inputs: Any) -> None:
    """Refuse an output that cannot be written or that would replace an input."""
    from irtempo.data.io.files import check_writable

    if out is None:
        return
    if is_input(out, *inputs):
        raise DataError(f"The output would replace '{out}'. Choose another name.")
    check_writable(out)


def is_input(out: Path, *inputs: Any) -> bool:
    """Whether a path is that of one of a command's inputs, which may be any of its arguments."""
    paths = (Path(given.partition("#")[0]) if isinstance(given, str) else given for given in inputs)
    return out.expanduser().resolve() in {p.expanduser().resolve() for p in paths if isinstance(p, Path)}


def check_result(path: Path, *inputs: Any) -> None:
    """As `check_output`, for a file whose name the user did not choose: it must not be one of their own."""
    from irtempo.cli.folders import require_replaceable

    check_output(path, *inputs)
    require_replaceable(path)


def reserve(folder: Path | None, names: Iterable[str], *inputs: Any) -> list[Path]:
    """The checked paths of some CSV files in a folder; none without a folder."""
    from irtempo.data.io.files import make_folder

    paths = [] if folder is None else [make_folder(folder) / f"{name}.csv" for name in names]
    for path in paths:
        check_result(path, *inputs)
    return paths


def deliver(
    paths: list[Path], tables: Iterable["pd.DataFrame"], *, index: bool | None = None, what: str = ""
) -> None:
    """Write a table to each of the paths that `reserve` gave, and say so: by their names, or as `what`."""
    from irtempo.cli.folders import published
    from irtempo.data.io.files import write_table

    if not paths:
        return
    writers = {
        path.name: partial(write_table, table, index=index, digits=6)
        for path, table in zip(paths, tables, strict=True)
    }
    with published(paths[0].parent, writers) as folder:
        typer.echo(f"\nWrote {what or ', '.join(writers)} to {folder}.")
