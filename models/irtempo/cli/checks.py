"""`irtempo check`, `check-data` and `compare`: does the model hold, and who stands out?"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from irtempo.cli.banks import BankPath, Out, check_output, item_labels, open_bank
from irtempo.cli.reading import DataFile, reads_data
from irtempo.errors import DataError

if TYPE_CHECKING:
    from irtempo.checks import Subject
    from irtempo.fit import Fit

Folder = Annotated[Path | None, typer.Option(metavar="DIR", help="Write every table to this folder.")]
Suspected = Annotated[
    str | None,
    typer.Option(
        metavar="LABELS|FILE", help="Items that may have leaked: Q1,Q2,... or a table of just those."
    ),
]
Position = Annotated[str | None, typer.Option(metavar="NAME", help="The column with the order shown.")]
Threshold = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="Answers under this are rapid. Default: 15% of the item's median."),
]
Fdr = Annotated[float, typer.Option(metavar="SHARE", help="The false discovery rate of each check.")]
Null = Annotated[
    Literal["auto", "model", "empirical"],
    typer.Option(
        help="Hold persons against the model, or each other. Auto: the latter if misfit is widespread."
    ),
]
Person = Annotated[str | None, typer.Option(metavar="LABEL", help="Also show this person's record.")]


def check(
    fit: Annotated[Path, typer.Argument(metavar="FIT", help="A saved fit.")],
    out: Folder = None,
    suspected: Suspected = None,
    position: Position = None,
    threshold: Threshold = None,
    fdr: Fdr = 0.01,
    null: Null = "auto",
    person: Person = None,
) -> None:
    """Check a fit against its own data: item fit, the model's assumptions, and aberrant persons."""
    from irtempo.checks import Subject

    settings = {"position": position, "threshold": threshold, "fdr": fdr, "null": null}
    _run(Subject.of(open_fit(fit)), out, suspected, person, settings, [fit])


@reads_data
def check_data(
    bank: BankPath,
    file: DataFile,
    out: Folder = None,
    suspected: Suspected = None,
    position: Position = None,
    threshold: Threshold = None,
    fdr: Fdr = 0.01,
    null: Null = "auto",
    person: Person = None,
) -> None:
    """Check new data against known items: drift, item fit, and aberrant persons."""
    from irtempo.checks import Subject

    known = open_bank(bank)
    subject = Subject.of(known, file.read(**known.reading_defaults))
    settings = {"position": position, "threshold": threshold, "fdr": fdr, "null": null}
    _run(subject, out, suspected, person, settings, [bank, file.path, *file.options.values()])


def compare(
    fits: Annotated[list[Path], typer.Argument(metavar="FIT...", help="Saved fits of the same data.")],
    draws: Annotated[int, typer.Option(help="How many posterior draws to use.")] = 400,
    out: Out = None,
) -> None:
    """Rank models by how well they predict a person who is left out."""
    from irtempo.checks import compare_models
    from irtempo.data.files import write_table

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
    suspected: str | None,
    person: str | None,
    settings: dict[str, Any],
    inputs: list[Any],
) -> None:
    from irtempo import checks
    from irtempo.data.files import make_folder, write_table

    if out is not None:
        check_output(make_folder(out) / "checks.csv", suspected, *inputs)
    record = None if person is None else checks.residuals(subject, person=person)
    results = checks.run_all(subject, suspected=item_labels(suspected), **settings)
    typer.echo(repr(results))
    if record is not None:
        typer.echo(f"\nPerson '{person}'\n{record.to_string(float_format='{:.2f}'.format, na_rep='')}")
    if out is None:
        return
    tables = {"checks": results.summary}
    for name, result in results.items():
        tables |= {f"checks_{name}_{detail}": table for detail, table in result.details.items()}
        if len(result.table):  # a row for every cell would bury the few that matter
            tables[f"checks_{name}"] = result.flags if result.table.index.nlevels > 1 else result.table
    for name in tables:
        check_output(out / f"{name}.csv", suspected, *inputs)
    for name, table in tables.items():
        write_table(table, out / f"{name}.csv", digits=6)
    typer.echo(f"\nWrote checks.csv and {len(tables) - 1} tables of evidence to {out}.")
