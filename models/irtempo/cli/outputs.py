"""A command's output files: checked before the work, and written after it."""

from collections.abc import Iterable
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
    for given in inputs:
        path = Path(given.partition("#")[0]) if isinstance(given, str) else given
        if isinstance(path, Path) and out.expanduser().resolve() == path.expanduser().resolve():
            raise DataError(f"The output would replace '{path}'. Choose another name.")
    check_writable(out)


def reserve(folder: Path | None, names: Iterable[str], *inputs: Any) -> list[Path]:
    """The checked paths of some CSV files in a folder; none without a folder."""
    from irtempo.data.io.files import make_folder

    paths = [] if folder is None else [make_folder(folder) / f"{name}.csv" for name in names]
    for path in paths:
        check_output(path, *inputs)
    return paths


def deliver(paths: list[Path], tables: Iterable["pd.DataFrame"], *, index: bool | None = None) -> None:
    """Write a table to each of the paths that `reserve` gave, and say so."""
    from irtempo.data.io.files import write_tables

    if paths:
        write_tables(dict(zip(paths, tables, strict=True)), index=index)
        typer.echo(f"\nWrote {', '.join(path.name for path in paths)} to {paths[0].parent}.")
