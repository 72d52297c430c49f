"""`irtempo audit`: look at a data file before fitting it."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from irtempo.cli.reading import DataFile, in_command_words, reads_data
from irtempo.errors import DataError, IrtempoWarning


@reads_data
def audit(
    file: DataFile,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write the full tables to this folder.")
    ] = None,
) -> None:
    """Count what a data file holds, and name what is odd in it."""
    import pandas as pd

    from irtempo.data.files import make_folder, write_table

    with warnings.catch_warnings(action="ignore", category=IrtempoWarning):  # the audit lists them
        result = file.read().audit()
    typer.echo(result.text(wording=in_command_words))
    if out is None:
        return
    findings = [(f.kind, in_command_words(f.message), ", ".join(map(str, f.labels))) for f in result.findings]
    tables = {
        out / "audit_items.csv": result.items,
        out / "audit_persons.csv": result.persons,
        out / "audit_exclusions.csv": result.exclusions,
        out / "audit_findings.csv": pd.DataFrame(findings, columns=["kind", "message", "labels"]),
    }
    if any(path.resolve() == file.path.resolve() for path in tables):
        raise DataError(f"The tables would replace '{file.path}'. Choose another folder.")
    make_folder(out)
    for path, table in tables.items():
        write_table(table, path, digits=6)
    typer.echo(f"\nWrote {', '.join(path.name for path in tables)} to {out}.")
