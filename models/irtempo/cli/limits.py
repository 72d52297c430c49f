"""`irtempo limit`, `person-risk` and `speededness`: is the time allowed enough?"""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from irtempo.cli.banks import TIME_ALLOWED, BankPath, Items, TimeAllowed, item_labels, open_bank
from irtempo.cli.outputs import Out, check_output
from irtempo.cli.reading import DataFile, reads_data

if TYPE_CHECKING:
    import pandas as pd

    from irtempo.bank import ItemBank


def limit(
    bank: BankPath,
    risk: Annotated[float, typer.Option(metavar="SHARE", help="The share who may run out of time.")] = 0.05,
    limit: TimeAllowed = None,
    items: Items = None,
    speed: Annotated[float | None, typer.Option(metavar="X", help="For persons of this speed only.")] = None,
    out: Out = None,
) -> None:
    """Find the time limit for a chosen risk of running out, or the risk of a given limit."""
    from irtempo import timing
    from irtempo.timing.limits import RISKS, pressure_noted

    check_output(out, bank, items)
    known, pressure = _with_pressure(bank, limit if items is None else None)
    form = pressure_noted(known).subset(item_labels(items))
    table = timing.total_time(form, sorted({*RISKS, risk}, reverse=True), speed=speed)
    who = "the population" if speed is None else f"persons with speed {speed:g}"
    least, needed = "at least " * bool(pressure), _duration(table["seconds"][risk])
    lines = [*pressure, f"With {needed} for {len(form):,} items, {least}{100 * risk:g}% of {who} run out."]
    if limit is not None:
        lines.append(f"With {_duration(limit)}, {least}{timing.time_risk(form, limit, speed=speed):.2%} do.")
    typer.echo("\n".join([*lines, "", table.round(1).reset_index().to_string(index=False)]))
    _write(table, out)


@reads_data
def person_risk(
    bank: BankPath,
    file: DataFile,
    limit: Annotated[float, TIME_ALLOWED],
    items: Items = None,
    out: Out = None,
) -> None:
    """Estimate each person's risk of running out of time on a form, from their times so far."""
    from irtempo import timing

    check_output(out, bank, items, *file.inputs)
    known = open_bank(bank, "cohort")
    table = timing.person_risk(known, file.read(**known.reading_defaults), limit, items=item_labels(items))
    typer.echo(
        f"With {_duration(limit)}, {table['risk'].sum():,.1f} of {len(table):,} persons are expected to run "
        f"out. Most at risk:\n\n{table.nlargest(10, 'risk').round(3).to_string()}"
    )
    _write(table, out)


@reads_data
def speededness(
    bank: BankPath,
    file: DataFile,
    limit: TimeAllowed = None,
    groups: Annotated[int, typer.Option(metavar="N", help="The number of ability groups.")] = 5,
    out: Out = None,
) -> None:
    """Check whether an adaptive or multistage test gives abler persons longer items."""
    from irtempo import timing

    check_output(out, bank, *file.inputs)
    known = open_bank(bank, "cohort")
    result = timing.speededness(known, file.read(**known.reading_defaults), limit, groups=groups)
    typer.echo(repr(result))
    _write(result.persons, out)


def _with_pressure(path: Path, limit: float | None) -> tuple["ItemBank", list[str]]:
    """The bank in a file, and lines on the time pressure under which it was calibrated, if there was any."""
    from irtempo.bank.item_times import pressure_warning
    from irtempo.checks import time_pressure
    from irtempo.fit import Fit, load

    source = load(path)
    bank, said = source.bank("cohort") if isinstance(source, Fit) else source, ""
    if (
        isinstance(source, Fit)
        and (check := time_pressure(source, limit=limit)).statistics.get("ceiling", 0) > 0
    ):
        said = f"{check.sentence} The figures below are too low, and cannot show that a limit is enough."
    said = said or pressure_warning(bank)
    return bank, [textwrap.fill(f"Time pressure. {said}", 100), ""] if said else []


def _duration(seconds: float) -> str:
    return f"{seconds:,.0f} s ({seconds / 60:,.1f} min)" if seconds >= 100 else f"{seconds:.3g} s"


def _write(table: "pd.DataFrame", out: Path | None) -> None:
    from irtempo.data.io.files import write_table

    if out is not None:
        write_table(table, out, digits=6)
        typer.echo(f"\nWrote {out}.")
