"""`irtempo check`, `check-data` and `compare`: does the model hold, and who stands out?"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from irtempo.cli.banks import BankPath, item_labels, open_bank
from irtempo.cli.options import Command, Option, with_options
from irtempo.cli.outputs import Folder, Out, check_output, deliver, reserve
from irtempo.cli.reading import DataFile, reads_data
from irtempo.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

    from irtempo.checks import Checks, Subject
    from irtempo.fit import Fit

SETTINGS = {
    "suspected": Option(
        "--suspected", str, "LABELS|FILE", "Items that may have leaked: Q1,Q2,... or a table."
    ),
    "position": Option("--position", str, "NAME", "The column with the order shown."),
    "threshold": Option(
        "--threshold", float, "SECONDS", "Answers under this are rapid. Default: 15% of the item's median."
    ),
    "limit": Option("--time-allowed", float, "SECONDS", "The time allowed for the whole test, if known."),
    "fdr": Option("--fdr", float, "SHARE", "The false discovery rate of each check. Default: 0.01."),
    "null": Option(
        "--null",
        str,
        "auto|model|empirical",
        "Hold persons against the model, or each other. Auto: the latter if misfit is widespread.",
    ),
    "person": Option("--person", str, "LABEL", "Also show this person's record."),
}


def _takes_settings(command: Command) -> Command:
    return with_options(command, "settings", {"The checks": SETTINGS}, dict)


@_takes_settings
def check(
    fit: Annotated[Path, typer.Argument(metavar="FIT", help="A saved fit.")],
    out: Folder = None,
    *,
    settings: dict[str, Any],
) -> None:
    """Check a fit against its own data: item fit, the model's assumptions, and aberrant persons."""
    from irtempo.checks import Subject

    _run(Subject.of(open_fit(fit)), out, [fit], **settings)


@reads_data
@_takes_settings
def check_data(bank: BankPath, file: DataFile, out: Folder = None, *, settings: dict[str, Any]) -> None:
    """Check new data against known items: drift, item fit, and aberrant persons."""
    from irtempo.checks import Subject

    known = open_bank(bank, "cohort")
    _run(Subject.of(known, file.read(**known.reading_defaults)), out, [bank, *file.inputs], **settings)


def compare(
    fits: Annotated[list[Path], typer.Argument(metavar="FIT...", help="Saved fits of the same data.")],
    draws: Annotated[int, typer.Option(help="How many posterior draws to use.")] = 400,
    out: Out = None,
) -> None:
    """Rank models by how well they predict a person who is left out."""
    from irtempo.checks import compare_models
    from irtempo.data.io.files import write_table

    check_output(out, *fits)
    result = compare_models({str(path): open_fit(path) for path in fits}, draws=draws)
    typer.echo(repr(result))
    if out is not None:
        write_table(result.table, out, digits=8)
        typer.echo(f"\nWrote {out}.")


def open_fit(path: Path) -> "Fit":
    """The fit in a file; a bank is refused."""
    from irtempo.fit import Fit, load

    if not isinstance(opened := load(path), Fit):
        raise DataError(
            f"'{path}' is an item bank, and this needs a saved fit. "
            "To check data against a bank, use 'irtempo check-data BANK FILE'."
        )
    return opened


def _run(
    subject: "Subject",
    out: Path | None,
    inputs: list[Path],
    suspected: str | None = None,
    person: str | None = None,
    **settings: Any,
) -> None:
    from irtempo import checks

    reserve(out, ["checks"], suspected, *inputs)
    record = None if person is None else checks.residuals(subject, person=person)
    results = checks.run_all(subject, suspected=item_labels(suspected), **settings)
    typer.echo(repr(results))
    if record is not None:
        typer.echo(f"\nPerson '{person}'\n{record.to_string(float_format='{:.2f}'.format, na_rep='')}")
    if out is None:
        return
    tables = evidence(results, "checks")
    what = f"checks.csv and {len(tables) - 1} tables of evidence"
    deliver(reserve(out, tables, suspected, *inputs), tables.values(), what=what)


def evidence(results: "Checks", prefix: str) -> dict[str, "pd.DataFrame"]:
    """The verdicts and every table behind them, by the name of its file."""
    tables = {prefix: results.summary}
    for name, result in results.items():
        tables |= {f"{prefix}_{name}_{detail}": table for detail, table in result.details.items()}
        if len(table := result.table):  # a row for every cell, or for very many pairs, would bury the flags
            many = table.index.names == ["person", "item"] or (
                table.index.nlevels > 2 and len(table) > 50_000
            )
            tables[f"{prefix}_{name}"] = result.flags if many else table
    return tables
