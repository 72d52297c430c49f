"""`irtempo standards` and `irtempo results`: set the cuts and the scale, and report persons against them."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from irtempo.cli.banks import BankPath, Items, item_labels, open_bank
from irtempo.cli.bundles import Bundle, deliver_bundle
from irtempo.cli.reading import DataFile, reads_data
from irtempo.cli.wording import split_list
from irtempo.errors import DataError, counted, listed

if TYPE_CHECKING:
    import pandas as pd

_MOST = 0.5


def _of_scale(flag: str, text: str) -> Any:
    return typer.Option(
        flag, metavar="X", help=text, rich_help_panel="The reporting scale", show_default=False
    )


def standards(
    bank: BankPath,
    out: Bundle = None,
    cut: Annotated[
        list[str] | None,
        typer.Option(metavar="[LEVEL=]X", help="The pass mark, or several, as pass=0,merit=1."),
    ] = None,
    cuts_on: Annotated[
        Literal["ability", "scale_score", "number_right"], typer.Option(help="The unit of the cuts.")
    ] = "ability",
    by: Annotated[
        Literal["score", "number_right"] | None,
        typer.Option(help="What results rest on. Default: the number right if the cuts are on it."),
    ] = None,
    below: Annotated[
        str | None, typer.Option(metavar="NAME", help="The lowest level. Default: fail.")
    ] = None,
    items: Items = None,
    content: Annotated[Path | None, typer.Option(metavar="FILE", help="A table of content, by item.")] = None,
    sd: Annotated[float | None, _of_scale("--scale-sd", "Its points for one SD of ability.")] = None,
    mean: Annotated[float | None, _of_scale("--scale-mean", "Its value at the population's mean.")] = None,
    at_cut: Annotated[
        float | None, _of_scale("--scale-at-cut", "Or else its value at the lowest cut.")
    ] = None,
    lowest: Annotated[float | None, _of_scale("--scale-lowest", "The least that is reported.")] = None,
    highest: Annotated[float | None, _of_scale("--scale-highest", "The most that is reported.")] = None,
    decimals: Annotated[int | None, _of_scale("--scale-decimals", "Default: 0.")] = None,
) -> None:
    """Store cut scores and a reporting scale in a bank, and give a form's score table and decision accuracy.

    Without cuts or a scale, the bank's own are used. --out gets bank.json, the tables and a plot.
    """
    from dataclasses import replace

    from irtempo import plots
    from irtempo.bank.columns import read_item_table

    scale = {
        "sd": sd,
        "mean": mean,
        "at_cut": at_cut,
        "lowest": lowest,
        "highest": highest,
        "decimals": decimals,
    }
    settings: dict[str, Any] = {name: value for name, value in scale.items() if value is not None}
    if settings and sd is None:
        raise ValueError("A reporting scale needs --scale-sd, with --scale-mean or --scale-at-cut.")
    made, form = open_bank(bank), item_labels(items)
    original = made
    if content is not None:
        made = made.with_content(read_item_table(content, labelled=True))
    if cut:  # the old standards must not stand in the way of the new
        kept = None if settings else made.standards.scale
        made = replace(made, standards=replace(made.standards, cuts={}, scale=kept))
        if settings and cuts_on == "scale_score":
            if at_cut is not None:
                raise ValueError("A scale cannot be placed at a cut that is given on it. Use --scale-mean.")
            made = made.with_scale(**settings)
        made = made.with_standards(
            _cuts(cut), cuts_on=cuts_on, items=form if cuts_on == "number_right" else None
        )
    if settings:
        made = made.with_scale(**settings)
    if changes := {name: value for name, value in (("by", by), ("below", below)) if value is not None}:
        made = replace(made, standards=replace(made.standards, **changes))  # type: ignore[arg-type]

    tables = {"score_table": made.score_table(form)}
    if made.standards:
        typer.echo(str(made.standards))
    if made.cuts:
        tables["classification"] = made.classification(items=form)
        typer.echo("\n" + tables["classification"].T.to_string(float_format="{:.3g}".format, na_rep=""))
    shown = tables["score_table"].filter(
        regex="^(percentile|score|score_sd|number_right_sem|scale_score|level)$"
    )
    typer.echo("\n" + shown.iloc[:: 1 + len(shown) // 21].round(2).to_string())
    banks = {} if made is original else {"bank": made}
    figures = {"score_table": partial(plots.score_table, made, form)}
    deliver_bundle(out, (bank, items, content), tables, banks, figures, occasional=["classification.csv"])
    if banks and out is None:
        typer.echo("\nNothing was saved. Add --out to keep these standards.")


@reads_data
def results(
    bank: BankPath,
    file: DataFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For results.csv, and the pages in candidates/.")],
    person: Annotated[
        list[str] | None, typer.Option(metavar="LABELS", help="Whose pages to write. Default: everybody's.")
    ] = None,
    areas: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The bank's content by which pages break down answers."),
    ] = None,
    title: Annotated[str, typer.Option(metavar="TEXT", help="The pages' heading.")] = "Test result",
    skip_unknown: Annotated[
        bool, typer.Option("--skip-unknown", help="Leave out items that are not in the bank.")
    ] = False,
    fewer_items: Annotated[
        bool,
        typer.Option("--fewer-items", help="Judge those who lack some of the test on the items they had."),
    ] = False,
) -> None:
    """Score persons against a bank's standards, and write each a page that shows nobody else."""
    from irtempo.cli.folders import published, results_in
    from irtempo.data.io.files import make_folder, write_text
    from irtempo.reporting.candidates import Candidates, file_names

    known = open_bank(bank)
    data = file.read(**known.reading_defaults)
    candidates = Candidates(
        known, data.subset(persons=split_list(person)) if person else data, areas, title, skip_unknown
    )
    scores = candidates.bank.score(data, skip_unknown=skip_unknown) if person else candidates.scores
    if not fewer_items:
        _require_whole_tests(scores)
    names = dict(zip(candidates.data.persons, file_names(candidates.data.persons), strict=True))
    scored = f"Scored {scores['measured'].sum():,} of {counted(len(scores), 'person')}."
    typer.echo("\n".join([scored, *levels_in_words(scores)]))
    tables = {"results": scores.assign(page=scores.index.map(names))}
    deliver_bundle(out, (bank, *file.inputs), tables)
    pages = {name: partial(write_text, page) for name, page in candidates.pages()}
    folder = make_folder(out / "candidates")
    outdated = [name for name in results_in(folder) if name not in pages]
    with published(folder, pages, outdated) as place:
        removed = f", and removed {len(outdated):,} of an earlier run" * (bool(outdated) and place == folder)
        typer.echo(f"Wrote {counted(len(pages), 'page')} to {place}{removed}.")


def _require_whole_tests(scores: "pd.DataFrame") -> None:
    """Where most had the same number of items, somebody with fewer has probably left the rest blank."""
    if "omitted" not in scores or not scores["measured"].any():
        return
    given = (scores["responses"] + scores["omitted"])[scores["measured"]]
    if (given == given.max()).mean() >= _MOST and len(short := given.index[given < given.max()]):
        raise DataError(
            f"Most persons had {given.max():,} items, but the file has fewer for {listed(short)}, who could "
            "then pass on the few that they answered. If they left the others blank, add --all-presented or, "
            "in a long table, rows with blank answers. If they were not given them, add --fewer-items."
        )


def _cuts(given: list[str]) -> dict[str, float]:
    cuts = {}
    for name, _, value in (entry.rpartition("=") for entry in split_list(given)):
        if (name := name.strip() or "pass") in cuts:
            raise ValueError(f"There are two cuts for '{name}'. Name each level, as in --cut pass=0,merit=1.")
        try:
            cuts[name] = float(value)
        except ValueError:
            raise ValueError(
                f"--cut takes a number, or pairs such as pass=0,merit=1, not '{value}'."
            ) from None
    return cuts


def levels_in_words(scores: "pd.DataFrame") -> list[str]:
    """How many persons are at each level, if there are levels."""
    lines = []
    if "level" in scores and (measured := scores["measured"].sum()):
        for level, count in scores["level"].value_counts(sort=False).items():
            lines.append(f"{level}: {count:,} ({count / measured:.1%})")
        close = ((scores.filter(like="chance_") - 0.5).abs() < 0.3).any(axis=1).sum()
        lines.append(
            f"Close to a cut, with a chance of 20% to 80% of being above it: {counted(close, 'person')}."
        )
        if omitted := (scores["omitted"] > 0).sum():
            lines.append(
                f"{counted(omitted, 'person')} left items unanswered, which count as wrong in results."
            )
        given = scores["responses"] + scores["omitted"]
        if fewer := (scores["measured"] & (given < (usual := given.mode().iloc[-1]))).sum():
            lines.append(
                f"{counted(fewer, 'person')} had fewer than the usual {usual:,} items, and were judged "
                "on those. If blanks in a wide table are omissions, add --all-presented."
            )
    return lines
