"""A folder of tables, banks and plots that belong together, and are put in place at once."""

from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from irtempo.cli.outputs import check_result, is_input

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
    figures: Mapping[str, "Figure | Callable[[], Figure]"] | None = None,
    *,
    occasional: Sequence[str] = (),
    what: str = "",
) -> None:
    """Write each under its name if there is a folder, and say so: by their names, or as `what`.

    None may replace one of the `inputs`. Earlier results that match a pattern in `occasional`, and that this
    run has no counterpart for, are removed, so that nobody takes them for its own.
    """
    from irtempo.cli.folders import published, results_in
    from irtempo.data.io.files import make_folder, write_table

    if folder is None:
        return
    writers: dict[str, Callable[[Path], None]] = {
        f"{name}.json": one.save for name, one in (banks or {}).items()
    }
    writers |= {f"{name}.csv": partial(write_table, table, digits=6) for name, table in tables.items()}
    writers |= {f"{name}.png": partial(_write_figure, one) for name, one in (figures or {}).items()}
    folder = make_folder(folder)
    for name in writers:
        check_result(folder / name, *inputs)
    earlier = (name for name in results_in(folder) if any(fnmatchcase(name, one) for one in occasional))
    outdated = [name for name in earlier if name not in writers and not is_input(folder / name, *inputs)]
    with published(folder, writers, outdated) as place:
        typer.echo(f"\nWrote {what or ', '.join(writers)} to {place}.")


def _write_figure(figure: "Figure | Callable[[], Figure]", path: Path) -> None:
    from irtempo.data.io.files import atomic_path

    with atomic_path(path) as temporary:
        (figure() if callable(figure) else figure).savefig(temporary, dpi=150)
