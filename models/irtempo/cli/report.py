"""`irtempo report`: a saved fit or a bank as a page to read and print."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from irtempo.cli.banks import Items, TimeAllowed, item_labels, open_bank
from irtempo.cli.outputs import check_output, check_result
from irtempo.cli.reading import DataFile
from irtempo.cli.reviews import Source, require_no_reading, takes_checks, with_persons
from irtempo.cli.wording import command_line

Title = Annotated[str | None, typer.Option(metavar="TEXT", help="The report's heading.")]


@takes_checks("group", "reference", "centre", "suspected")
def report(
    source: Source,
    file: DataFile | None = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The page. Default: report.html.")] = None,
    kind: Annotated[
        Literal["plain", "technical"] | None, typer.Option(help="Default: plain for a fit, else technical.")
    ] = None,
    time_allowed: TimeAllowed = None,
    title: Title = None,
    bank: Annotated[
        Path | None,
        typer.Option("--bank", metavar="BANK", help="With a fit: the bank whose standards apply."),
    ] = None,
    link: Annotated[
        Path | None, typer.Option(metavar="BANK", help="An earlier bank, to link and equate to.")
    ] = None,
    items: Items = None,
    *,
    settings: dict[str, Any],
) -> None:
    """Write a one-file report, with the gravest findings first: in plain words, or for an auditor.

    The technical kind adds checksums, precision, standards, item review, fairness, linking and security.
    """
    from irtempo import reporting
    from irtempo.fit import Fit, load

    assert file is not None
    suspected = settings.pop("suspected", None)
    check, out = (check_result, Path("report.html")) if out is None else (check_output, out)
    check(out, source, bank, link, items, suspected, *file.inputs)
    named = {"bank of the results": bank, "earlier bank": link, "form": items, "suspected items": suspected}
    if file.path is not None:
        opened: Any = open_bank(source)
        settings["data"] = file.read(**opened.reading_defaults)
    else:
        require_no_reading(file)
        named["persons"] = file.options.get("covariates")
        if isinstance(opened := load(source), Fit):
            data = with_persons(opened.data, file)
            for role in {"group", "centre"} & settings.keys():
                settings[role] = data.person_table(settings[role]).iloc[:, 0]
    if kind == "technical" or not isinstance(opened, Fit):
        named = {"fit" if source.suffix == ".nc" else "bank": source} | named
        paths = {role: Path(x.partition("#")[0]) if isinstance(x, str) else x for role, x in named.items()}
        settings["inputs"] = {role: x for role, x in paths.items() if x and os.path.isfile(x)}  # noqa: PTH113
        settings["notes"] = {"Command": command_line()}
    reporting.report(
        opened,
        out,
        kind=kind,
        title=title,
        time_limit=time_allowed,
        suspected=item_labels(suspected),
        bank=None if bank is None else open_bank(bank),
        link=None if link is None else open_bank(link),
        items=item_labels(items),
        **settings,
    )
    typer.echo(f"Wrote {out}.")
