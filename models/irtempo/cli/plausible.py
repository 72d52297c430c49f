"""`irtempo plausible-values`: draws of each person, for analyses of the population."""

from pathlib import Path
from typing import Annotated

import typer

from irtempo.cli.checks import open_fit
from irtempo.cli.outputs import check_output


def plausible_values(
    fit: Annotated[Path, typer.Argument(metavar="FIT", help="A saved fit.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")],
    count: Annotated[int, typer.Option(metavar="N", help="The number of sets.")] = 5,
    seed: Annotated[int | None, typer.Option(metavar="N", min=0, help="Default: the fit's own.")] = None,
) -> None:
    """Write plausible values of ability and speed, with the persons' groups, covariates and weights."""
    from irtempo.data.io.files import write_table

    check_output(out, fit)
    write_table(open_fit(fit).plausible_values(count, seed=seed), out, digits=6)
    typer.echo(
        f"Wrote {out}. Analyse each set apart and combine the results; never average a person's values."
    )
