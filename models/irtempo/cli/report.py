"""`irtempo report`: a saved fit as a page to read and print."""

from pathlib import Path
from typing import Annotated

import typer

from irtempo.cli.banks import TimeAllowed
from irtempo.cli.checks import open_fit
from irtempo.cli.outputs import check_output, check_result

Title = Annotated[str, typer.Option(metavar="TEXT", help="The report's heading.")]


def report(
    fit: Annotated[Path, typer.Argument(metavar="FIT", help="A saved fit.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The page. Default: report.html.")] = None,
    time_allowed: TimeAllowed = None,
    title: Title = "Test report",
) -> None:
    """Write a one-file report: findings in plain words, then items, persons, checks and time."""
    from irtempo import reporting

    check, out = (check_result, Path("report.html")) if out is None else (check_output, out)
    check(out, fit)
    reporting.report(open_fit(fit), out, time_limit=time_allowed, title=title)
    typer.echo(f"Wrote {out}.")
