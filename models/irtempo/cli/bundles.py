"""A folder of tables, banks and plots that belong together, and are put in place at once."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from irtempo.cli.outputs import check_result

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from irtempo.bank import ItemBank

Bundle = Annotated[Path | None, typer.Option(metavar="DIR", help="Write the results to this folder.")]


def deliver_bundle(
    folder: Path | None,
    inputs: tuple[Any, ...],
    tables: Mapping[str, "pd.DataFrame"],
    banks: Mapping[str, "ItemBank"] | None = None,
    figures: Mapping[str, Callable[[], "Figure"]] | None = None,
) -> None:
    """Write each under its name if there is a folder, and say so. None may replace one of the `inputs`."""
    from irtempo.cli.folders import published
    from irtempo.data.io.files import make_folder, write_table

    if folder is None:
        return
    writers: dict[str, Callable[[Path], None]] = {
        f"{name}.json": one.save for name, one in (banks or {}).items()
    }
    writers |= {f"{name}.csv": partial(write_table, table, digits=6) for name, table in tables.items()}
    writers |= {f"{name}.png": partial(_write_figure, draw) for name, draw in (figures or {}).items()}
    folder = make_folder(folder)
    for name in writers:
        check_result(folder / name, *inputs)
    with published(folder, writers) as place:
        typer.echo(f"\nWrote {', '.join(writers)} to {place}.")


def _write_figure(draw: Callable[[], "Figure"], path: Path) -> None:
    from irtempo.data.io.files import atomic_path

    with atomic_path(path) as temporary:
        draw().savefig(temporary, dpi=150)
