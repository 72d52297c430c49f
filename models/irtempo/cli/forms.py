"""`irtempo forms` and `irtempo panels`: assemble equally speeded forms and multistage tests."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from irtempo.cli.banks import BankPath, TimeAllowed, item_labels, open_bank
from irtempo.cli.blueprints import BlueprintPath
from irtempo.cli.cat_options import numbers, pairs
from irtempo.cli.outputs import check_output, deliver, reserve


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


MaxMeanTime = Annotated[float | None, _option("SECONDS", "At the population's mean speed.")]
Tolerance = Annotated[float, _option("SHARE", "How close to the targets is close enough.")]
SolverSeconds = Annotated[float, _option("SECONDS", "How long to search at most.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="Another seed gives another choice of items.")]


def forms(
    bank: BankPath,
    out: Annotated[Path, _option("FILE", "The CSV file of forms and their items.")],
    forms: Annotated[int, _option("N", "How many forms.")] = 2,
    length: Annotated[int | None, _option("N", "Items in each form.")] = None,
    blueprint: BlueprintPath = None,
    reference: Annotated[str | None, _option("LABELS|FILE", "An existing form to match.")] = None,
    content: Annotated[
        list[str] | None, _option("RULE", "As topic=algebra:5, :2-4 or :2-. Repeatable.")
    ] = None,
    enemies: Annotated[list[str] | None, _option("LABELS", "At most one of Q1,Q2,... Repeatable.")] = None,
    max_uses: Annotated[int, _option("N", "In how many forms an item may be.")] = 1,
    abilities: Annotated[
        str | None, _option("X,X,...", "Where to match information and scores, or none.")
    ] = None,
    cuts: Annotated[
        str | None, _option("CUTS", "As 0,1, as pass=0,merit=1, or none. Default: the bank's.")
    ] = None,
    min_information: Annotated[str | None, _option("X=I,...", "The least information, by ability.")] = None,
    max_mean_time: MaxMeanTime = None,
    limit: TimeAllowed = None,
    tolerance: Tolerance = 0.02,
    solver_seconds: SolverSeconds = 30.0,
    seed: Seed = 0,
) -> None:
    """Assemble forms that take equally long, measure equally well and give the same scores.

    With --time-allowed, each form's risk of running out of time is shown too.
    """
    from irtempo.data.io.files import write_table
    from irtempo.timing import assemble

    check_output(out, bank, reference, blueprint)
    result = assemble(
        open_bank(bank),
        forms,
        length,
        blueprint=blueprint,
        reference=item_labels(reference),
        content=_content(content or []),
        enemies=[item_labels(group) for group in enemies or []],
        max_uses=max_uses,
        abilities=_abilities(abilities, "--abilities"),
        cuts=pairs(cuts, "--cuts") if cuts and "=" in cuts else _abilities(cuts, "--cuts"),
        min_information=_floors(min_information),
        max_mean_time=max_mean_time,
        limit=limit,
        tolerance=tolerance,
        solver_seconds=solver_seconds,
        seed=seed,
    )
    write_table(result.items, out)
    typer.echo(f"{result!r}\n\nWrote {out}.")


def panels(
    bank: BankPath,
    out: Annotated[Path, _option("DIR", "The folder for the items, modules, paths and routing.")],
    length: Annotated[str, _option("N|N,N,...", "Items on a whole path, or at each stage.")],
    stages: Annotated[
        str | None,
        _option(
            "DESIGN",
            "Modules by stage, as 1-3-3, or their abilities, as 0/-1,1. Default: 0/0,1/0,1 in SDs.",
        ),
    ] = None,
    panels: Annotated[int, _option("N", "How many parallel panels.")] = 1,
    blueprint: BlueprintPath = None,
    max_mean_time: MaxMeanTime = None,
    limit: TimeAllowed = None,
    tolerance: Tolerance = 0.02,
    solver_seconds: SolverSeconds = 30.0,
    seed: Seed = 0,
) -> None:
    """Assemble multistage tests, with their routing, in which every path takes equally long."""
    from irtempo.timing import assemble_panels

    if not re.fullmatch(r"\d+(, ?\d+)*", length):
        raise ValueError(
            f"--length takes a count such as 24, or one for each stage as 10,7,7, not '{length}'."
        )
    names = ["items", "modules", "paths", "routing"]
    design, paths = _stages(stages), reserve(out, names, bank, blueprint)
    result = assemble_panels(
        open_bank(bank),
        design,
        length=[int(part) for part in length.split(",")] if "," in length else int(length),
        panels=panels,
        blueprint=blueprint,
        max_mean_time=max_mean_time,
        limit=limit,
        tolerance=tolerance,
        solver_seconds=solver_seconds,
        seed=seed,
    )
    typer.echo(repr(result))
    deliver(paths, [getattr(result, name) for name in names], index=True)


def _stages(text: str | None) -> list[Any] | None:
    if text is None:
        return None
    if "/" in text:
        return [numbers(stage, "Each stage of --stages") for stage in text.split("/")]
    if not re.fullmatch(r"\d+([-,]\d+)*", text):
        raise ValueError(
            f"--stages takes counts of modules such as 1-3-3, or abilities such as 0/-1,1, not '{text}'."
        )
    return [int(count) for count in re.split("[-,]", text)]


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


def _abilities(text: str | None, flag: str) -> list[float] | None:
    return None if text is None else [] if text in ("", "none") else numbers(text, flag)


def _floors(text: str | None) -> dict[float, float]:
    try:
        return (
            {float(x): float(least) for x, least in (pair.split("=") for pair in text.split(","))}
            if text
            else {}
        )
    except ValueError:
        raise ValueError(f"--min-information takes pairs such as 0=8,1=6, not '{text}'.") from None
