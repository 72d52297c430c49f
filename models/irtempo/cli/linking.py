"""`irtempo link` and `irtempo equate`: keep scores comparable from year to year, and from form to form."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from irtempo.cli.banks import BankPath, Items, item_labels, open_bank
from irtempo.cli.bundles import Bundle, deliver_bundle
from irtempo.errors import DataError, warn

_LABELS = "LABELS|FILE"


def link(
    new: Annotated[Path, typer.Argument(metavar="NEW", help="This year's fit or bank.")],
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The bank or fit whose scale is kept.")],
    out: Bundle = None,
    method: Annotated[
        Literal["stocking-lord", "haebara", "mean-sigma", "mean-mean"], typer.Option(case_sensitive=False)
    ] = "stocking-lord",
    common: Annotated[
        str | None, typer.Option(metavar=_LABELS, help="The common items. Default: all with the same label.")
    ] = None,
    exclude: Annotated[
        str | None, typer.Option(metavar=_LABELS, help="Common items that have changed.")
    ] = None,
    keep_drifted: Annotated[
        bool, typer.Option("--keep-drifted", help="Use anchors that have shifted too.")
    ] = False,
    least_difficulty: Annotated[
        float, typer.Option(metavar="X", help="The least shift that is drift.")
    ] = 0.25,
    least_time: Annotated[
        float, typer.Option(metavar="X", help="The same for time, in units of speed.")
    ] = 0.1,
    times: Annotated[bool, typer.Option(help="Link the time parameters, or drop the new ones.")] = True,
    items: Annotated[
        str | None, typer.Option(metavar=_LABELS, help="The new form. Default: all of NEW.")
    ] = None,
    reference: Annotated[
        str | None, typer.Option(metavar=_LABELS, help="The form to equate it to. Default: all of OLD.")
    ] = None,
    content: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of content, by new item.")
    ] = None,
) -> None:
    """Put a new calibration on an old scale, leave out drifted anchors, equate the forms and merge the banks.

    --out gets the merged bank.json, linked.json with the new items alone, the tables and the plots.
    """
    from irtempo import plots, scales
    from irtempo.bank.columns import read_item_table

    latest = open_bank(new, "cohort")
    found = scales.link(
        latest if content is None else latest.with_content(read_item_table(content, labelled=True)),
        open_bank(old),
        method=method,
        common=item_labels(common),
        exclude=item_labels(exclude),
        keep_drifted=keep_drifted,
        least_difficulty=least_difficulty,
        least_time=least_time,
        times=times,
    )
    typer.echo(repr(found))
    tables = {"link_constants": found.constants, "link_anchors": found.anchors}
    banks, figures = {"linked": found.bank}, {"link_anchors": partial(plots.anchors, found)}
    try:
        banks["bank"] = found.merged
        total = len(found.merged)
        typer.echo(f"\nThe merged bank has {total:,} items, {total - len(found.old):,} of them new.")
    except DataError as error:
        warn(str(error))
    if "ability" in found.links:
        try:
            table = found.equate(item_labels(items), item_labels(reference))
        except DataError as error:
            if items or reference:
                raise
            warn("The banks are too large to equate as whole forms. " + str(error))
        else:
            tables |= {"equating": table, "score_table": found.bank.score_table(item_labels(items))}
            figures["equating"] = partial(plots.equating, table)
    inputs = new, old, common, exclude, items, reference, content
    occasional = "bank.json", "equating.*", "score_table.*"
    deliver_bundle(out, inputs, tables, banks, figures, occasional=occasional)


def equate(
    bank: BankPath,
    reference: Annotated[str, typer.Option(metavar=_LABELS, help="The form to equate to, as forms.csv#1.")],
    items: Items = None,
    out: Bundle = None,
) -> None:
    """Give each number right on one form of a bank its equivalent on another, by true and observed scores."""
    from irtempo import plots, scales
    from irtempo.bank.form import Form

    known = open_bank(bank)
    table = scales.equate(*(Form.of(known, item_labels(x), "Equating").bank for x in (items, reference)))
    typer.echo(table.iloc[:: 1 + len(table) // 41].round(2).to_string(na_rep=""))
    deliver_bundle(
        out,
        (bank, items, reference),
        {"equating": table},
        figures={"equating": partial(plots.equating, table)},
    )
