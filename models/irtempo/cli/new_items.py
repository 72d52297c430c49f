"""`irtempo predict-items`: uncalibrated items from their covariates and families."""

from pathlib import Path
from typing import Annotated

import typer

from irtempo.cli.checks import open_fit
from irtempo.cli.outputs import Out, check_output

_SHOWN = 20


def predict_items(
    fit: Annotated[Path, typer.Argument(metavar="FIT", help="A saved fit.")],
    items: Annotated[Path, typer.Argument(metavar="ITEMS", help="A table of the new items' covariates.")],
    out: Out = None,
    bank: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the items as a bank.")] = None,
    item: Annotated[
        str | None, typer.Option("--item-column", metavar="NAME", help="The column of labels.")
    ] = None,
    decimal: Annotated[str | None, typer.Option(metavar="CHAR", help="The decimal mark, if unclear.")] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="For text other than Unicode or Western.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Of the simulation.")] = 0,
) -> None:
    """Predict the parameters of items that nobody has taken, with their uncertainty."""
    from irtempo.data.io.files import write_table
    from irtempo.data.io.reading import covariates_of

    check_output(out, fit, items)
    check_output(bank, fit, items, out)
    result = open_fit(fit)
    new, label = covariates_of(items, "item", item, encoding=encoding, decimal=decimal)
    table = result.predict_items(new, item=item or label, seed=seed)
    made = None if bank is None else result.predict_bank(new, item=item or label, seed=seed)
    shown = table.loc[:, ~table.columns.str.endswith(("_low", "_high"))]
    typer.echo(shown.round(2).to_string(max_rows=_SHOWN))
    if out is not None:
        write_table(table, out, digits=6)
        typer.echo(f"\nWrote {out}.")
    if made is not None and bank is not None:
        made.save(bank)
        typer.echo(f"Wrote {bank}.")
