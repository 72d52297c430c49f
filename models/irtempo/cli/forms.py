"""`irtempo forms`: assemble equally speeded, equally informative forms."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from irtempo.cli.banks import BankPath, TimeAllowed, item_labels, open_bank
from irtempo.cli.outputs import check_output


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def forms(
    bank: BankPath,
    out: Annotated[Path, _option("FILE", "The CSV file of forms and their items.")],
    forms: Annotated[int, _option("N", "How many forms.")] = 2,
    length: Annotated[int | None, _option("N", "Items in each form.")] = None,
    reference: Annotated[str | None, _option("LABELS|FILE", "An existing form to match.")] = None,
    content: Annotated[
        list[str] | None, _option("RULE", "As topic=algebra:5, :2-4 or :2-. Repeatable.")
    ] = None,
    enemies: Annotated[list[str] | None, _option("LABELS", "At most one of Q1,Q2,... Repeatable.")] = None,
    max_uses: Annotated[int, _option("N", "In how many forms an item may be.")] = 1,
    abilities: Annotated[str | None, _option("X,X,...", "Where to match information, or none.")] = None,
    min_information: Annotated[str | None, _option("X=I,...", "The least information, by ability.")] = None,
    max_mean_time: Annotated[float | None, _option("SECONDS", "At the population's mean speed.")] = None,
    limit: TimeAllowed = None,
    tolerance: Annotated[float, _option("SHARE", "How close to the targets is close enough.")] = 0.02,
    solver_seconds: Annotated[float, _option("SECONDS", "How long to search at most.")] = 30.0,
) -> None:
    """Assemble forms that take equally long and measure equally well.

    With --time-allowed, each form's risk of running out of time is shown too.
    """
    from irtempo.data.io.files import write_table
    from irtempo.timing import assemble

    check_output(out, bank, reference)
    nodes, least = _abilities(abilities, min_information)
    result = assemble(
        open_bank(bank),
        forms,
        length,
        reference=item_labels(reference),
        content=_content(content or []),
        enemies=[item_labels(group) for group in enemies or []],
        max_uses=max_uses,
        abilities=nodes,
        min_information=least,
        max_mean_time=max_mean_time,
        limit=limit,
        tolerance=tolerance,
        solver_seconds=solver_seconds,
    )
    write_table(result.items, out)
    typer.echo(f"{result!r}\n\nWrote {out}.")


def _content(rules: list[str]) -> dict[str, dict[str, Any]]:
    content: dict[str, dict[str, Any]] = {}
    for rule in rules:
        if not (match := re.fullmatch(r"(.+?)=(.+):(\d+)(-(\d*))?", rule)):
            raise ValueError(
                f"--content takes a rule such as topic=algebra:5 or topic=algebra:2-4, not '{rule}'."
            )
        column, value, least, is_range, most = match.groups()
        if value in content.setdefault(column, {}):
            raise ValueError(f"--content has two rules for {column} '{value}'. Give one range, as in :2-4.")
        content[column][value] = (int(least), int(most) if most else None) if is_range else int(least)
    return content


def _abilities(nodes: str | None, least: str | None) -> tuple[list[float] | None, dict[float, float]]:
    try:
        pairs = [pair.split("=") for pair in least.split(",")] if least else []
        numbers = [float(node) for node in nodes.split(",")] if nodes and nodes != "none" else []
        return None if nodes is None else numbers, {float(x): float(value) for x, value in pairs}
    except ValueError:
        raise ValueError("Write --abilities as -1,0,1 and --min-information as 0=8,1=6.") from None
