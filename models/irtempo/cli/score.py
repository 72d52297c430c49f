"""`irtempo score`: ability and speed from a bank."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from irtempo.cli.banks import BankPath, check_output, keywords_as_options, open_bank
from irtempo.cli.reading import DataFile, reads_data
from irtempo.cli.workers import Scheduler, Workers, executor_for

if TYPE_CHECKING:
    import pandas as pd

    from irtempo.bank import ItemBank


@keywords_as_options()
@reads_data
def score(
    bank: BankPath,
    file: DataFile,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file of scores.")],
    method: Annotated[Literal["eap", "map", "ml", "wle"], typer.Option(case_sensitive=False)] = "eap",
    use_times: Annotated[
        bool, typer.Option("--use-times", help="Let times inform ability. Pace then affects the score.")
    ] = False,
    bounds: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="Limits on ability.")
    ] = None,
    skip_unknown: Annotated[
        bool, typer.Option("--skip-unknown", help="Leave out items that are not in the bank.")
    ] = False,
    workers: Workers = 1,
    scheduler: Scheduler = None,
) -> None:
    """Score persons on known items: ability and speed, with standard errors."""
    from irtempo.data.files import write_table

    check_output(out, bank, file.path, *file.options.values())
    known = open_bank(bank)
    data = file.read(**known.reading_defaults)
    with executor_for(workers, scheduler) as executor:
        scores = known.score(
            data,
            method=method,
            use_times=use_times,
            bounds=bounds,
            skip_unknown=skip_unknown,
            executor=executor,
        )
    write_table(scores, out, digits=6)
    typer.echo(f"{_described(known, scores)}\nWrote {out}.")


def _described(bank: "ItemBank", scores: "pd.DataFrame") -> str:
    lines = [f"Scored {scores['measured'].sum():,} of {len(scores):,} persons: {scores['method'].iloc[0]}."]
    if bounded := scores.filter(["at_bound"]).sum(axis=None):
        lines.append(f"{bounded:,} estimates lie at a bound.")
    for trait in (name.removesuffix("_sd") for name in scores if name.endswith("_sd")):
        if scores[trait].count() - bounded > 1:
            lines.append(
                f"{trait}: mean {scores[trait].mean():.2f}, SD {scores[trait].std():.2f}, median standard "
                f"error {scores[f'{trait}_sd'].median():.2f}, "
                f"reliability {bank.reliability(scores, trait):.3f}"
            )
    return "\n".join(lines)
