"""`irtempo audit`: look at a data file before fitting it."""

import warnings

import typer

from irtempo.cli.outputs import Folder, deliver, reserve
from irtempo.cli.reading import DataFile, reads_data
from irtempo.cli.wording import in_command_words
from irtempo.errors import IrtempoWarning, said, warn


@reads_data
def audit(file: DataFile, out: Folder = None) -> None:
    """Count what a data file holds, and name what is odd in it."""
    import pandas as pd

    tables = ["items", "persons", "exclusions", "findings", "options"]
    paths = reserve(out, [f"audit_{name}" for name in tables], *file.inputs)
    with warnings.catch_warnings(record=True, action="always", category=IrtempoWarning) as doubts:
        result = file.read().audit()
    for message in (said(doubt.message) for doubt in doubts):
        if all(message != finding.message for finding in result.findings):  # those are listed below
            warn(message)
    typer.echo(result.text(wording=in_command_words))
    findings = [(f.kind, in_command_words(f.message), ", ".join(map(str, f.labels))) for f in result.findings]
    table = pd.DataFrame(findings, columns=["kind", "message", "labels"])
    deliver(paths, [result.items, result.persons, result.exclusions, table, result.options])
