"""`irtempo score`: ability and speed from a bank."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from irtempo.cli.banks import BankPath, open_bank
from irtempo.cli.outputs import check_output
from irtempo.cli.reading import DataFile, reads_data
from irtempo.cli.standards import levels_in_words
from irtempo.cli.workers import Scheduler, Workers, executor_for
from irtempo.errors import DataError, counted

if TYPE_CHECKING:
    import pandas as pd

    from irtempo.bank import ItemBank


@reads_data
def score(
    bank: BankPath,
    file: DataFile,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file of scores.")],
    method: Annotated[Literal["eap", "map", "ml", "wle"], typer.Option(case_sensitive=False)] = "eap",
    use_times: Annotated[
        bool, typer.Option("--use-times", help="Let times inform ability. Pace then affects it.")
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
    """Score persons on known items: ability and speed, with standard errors.

    FILE may be a folder of partitions. Each is then read and scored by one task.
    """
    from irtempo.data.io.files import write_table

    check_output(out, bank, *file.inputs)
    known = open_bank(bank)
    settings: dict[str, Any] = {
        "method": method,
        "use_times": use_times,
        "bounds": bounds,
        "skip_unknown": skip_unknown,
    }
    with executor_for(workers, scheduler) as executor:
        if file.path.is_dir():
            parts = _partitions(file.path, out)
            scores = known.score_many(parts, reading=file.keywords, executor=executor, **settings)
        else:
            scores = known.score(file.read(**known.reading_defaults), executor=executor, **settings)
    write_table(scores.assign(approximate=True) if known.approximate else scores, out, digits=6)
    typer.echo(f"{_described(known, scores)}\nWrote {out}.")


def _partitions(folder: Path, out: Path) -> dict[str, Path]:
    """The files under a folder, by their names in it, without hidden ones and markers such as _SUCCESS."""
    folder = folder.resolve()  # workers have working folders of their own
    if out.expanduser().resolve().is_relative_to(folder):
        raise DataError(f"The scores would be taken for a partition. Write them outside '{folder}'.")
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        name.as_posix(): folder / name for name in names if not any(part[0] in "._" for part in name.parts)
    }


def _described(bank: "ItemBank", scores: "pd.DataFrame") -> str:
    lines = [f"Scored {scores['measured'].sum():,} of {len(scores):,} persons: {scores['method'].iloc[0]}."]
    if bounded := scores.filter(["at_bound"]).sum(axis=None):
        lines.append(f"{bounded:,} estimates lie at a bound.")
    if "guesses" in scores and (guessers := (scores["guesses"] > 0).sum()):
        lines.append(
            f"{counted(guessers, 'person')} gave {counted(scores['guesses'].sum(), 'rapid answer')}. "
            "The moderated columns leave them out, and the others count them."
        )
    lines += levels_in_words(scores)
    traits = [name.removesuffix("_sd") for name in scores if name.endswith("_sd")]
    repeats = (
        ("moderated_", "ability") if any(name.startswith("score") for name in traits) else ("moderated_",)
    )
    for trait in sorted(name for name in traits if not name.startswith((*repeats, "scale_"))):
        if scores[trait].count() - bounded > 1:
            lines.append(
                f"{trait}: mean {scores[trait].mean():.2f}, SD {scores[trait].std():.2f}, median standard "
                f"error {scores[f'{trait}_sd'].median():.2f}, "
                f"reliability {bank.reliability(scores, trait):.3f}"
            )
    return "\n".join(lines)
