"""`irtempo bank`: make an item bank from a table or a fit, or describe one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from irtempo.cli.banks import open_bank
from irtempo.cli.outputs import check_output
from irtempo.cli.parts import parse_plugin
from irtempo.cli.wording import split_list
from irtempo.errors import listed

if TYPE_CHECKING:
    from irtempo.bank import ItemBank

_PANEL = "For a table of parameters"


def _of_table(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=_PANEL, show_default=False)


def bank(
    source: Annotated[
        Path, typer.Argument(help="A table of item parameters, a fit (.nc) or a bank (.json).")
    ],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the bank, as in bank.json.")] = None,
    content: Annotated[Path | None, typer.Option(metavar="FILE", help="A table of content, by item.")] = None,
    response: Annotated[str | None, _of_table("MODEL", "Logistic, NormalOgive, Graded, ...")] = None,
    time: Annotated[
        str | None, _of_table("MODEL", "Lognormal by default if there are times; or none.")
    ] = None,
    form: Annotated[str | None, _of_table("FORM", "For intercepts: 'a*theta+d' or 'a*theta-d'.")] = None,
    scaling_constant: Annotated[float | None, _of_table("D", "Of logistic slopes: 1 or 1.702.")] = None,
    time_unit: Annotated[str | None, _of_table("ms|s|min|h", "The unit behind beta.")] = None,
    population_ability_mean: Annotated[float | None, _of_table("X", "Default: 0.")] = None,
    population_ability_sd: Annotated[float | None, _of_table("X", "Default: 1.")] = None,
    population_speed_mean: Annotated[float | None, _of_table("X", "Default: 0.")] = None,
    population_speed_sd: Annotated[float | None, _of_table("X", "Needed with time parameters.")] = None,
    ability_speed_correlation: Annotated[float | None, _of_table("X", "Default: 0.")] = None,
    lowest_code: Annotated[int | None, _of_table("CODE", "The code of the lowest category.")] = None,
    columns: Annotated[
        str | None, _of_table("PAIRS", "Unusual names, as guessing=floor,difficulty=x.")
    ] = None,
    content_columns: Annotated[str | None, _of_table("NAMES", "Columns that hold no parameter.")] = None,
    posterior_means: Annotated[
        bool | None,
        typer.Option("--posterior-means", help="Accept a fit's items.csv.", rich_help_panel=_PANEL),
    ] = None,
    sheet: Annotated[str | None, _of_table("NAME", "The workbook's sheet.")] = None,
    sep: Annotated[str | None, _of_table("CHAR", "The separator, if it is not found.")] = None,
    decimal: Annotated[str | None, _of_table("CHAR", "The decimal mark, if it is unclear.")] = None,
    encoding: Annotated[str | None, _of_table("NAME", "For text other than Unicode or Western.")] = None,
) -> None:
    """Make an item bank from a table of parameters or from a fit, and describe it."""
    options = {k: v for k, v in locals().items() if v is not None and k not in ("source", "out", "content")}
    from irtempo.bank import ItemBank
    from irtempo.bank.columns import read_item_table

    check_output(out, source, content)
    if source.suffix not in (".json", ".nc"):
        models = {side: parse_plugin(options[side], side) for side in ("response", "time") if side in options}
        made = ItemBank.read(source, **options | models | _named_columns(columns, content_columns))
    elif options:
        raise ValueError(
            f"--{next(iter(options)).replace('_', '-')} is for tables; '{source}' states its own."
        )
    else:
        made = open_bank(source)
    if content is not None:
        made = made.with_content(read_item_table(content, labelled=True))
    typer.echo(_described(made))
    if out is not None:
        made.save(out)
        typer.echo(f"\nWrote {out}.")


def _named_columns(columns: str | None, content: str | None) -> dict[str, Any]:
    pairs = [pair.partition("=") for pair in split_list([columns] if columns else [])]
    if not all(column for _, _, column in pairs):
        raise ValueError(f"--columns takes pairs such as guessing=floor, not '{columns}'.")
    chosen = {name: column for name, _, column in pairs}
    return {"columns": chosen, "content_columns": split_list([content] if content else [])}


def _described(bank: "ItemBank") -> str:
    from irtempo.model.terms.base import changing

    cohort = bank.cohort
    lines = [f"{len(bank):,} items, {bank.timed.sum():,} of them timed"]
    lines += [plugin.equations()[0] for plugin in bank.plugins]
    if bank.standards:
        lines.append(str(bank.standards))
    if not bank.content.columns.empty:
        lines.append(f"Content columns: {listed(bank.content, 12)}")
    parameters = bank.items.drop(columns=bank.content.columns)
    lines += ["", parameters.agg(["min", "median", "max"]).T.round(3).to_string()]
    if bank.response is not None and not (bank.dimensions or changing(bank.terms, bank.response)):
        abilities = [round(cohort.ability_mean + z * cohort.ability_sd, 2) for z in range(-2, 3)]
        lines += ["", f"As one test, with marginal reliability {bank.reliability():.3f}:"]
        lines.append(bank.information(abilities).round(2).reset_index().to_string(index=False))
    return "\n".join(lines)
