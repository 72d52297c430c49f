"""`irtempo review`, `dif` and `security`: the yearly look at a test's items and at its candidates."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from irtempo.cli.banks import item_labels, open_bank
from irtempo.cli.bundles import deliver_bundle
from irtempo.cli.checks import SETTINGS, evidence, open_fit
from irtempo.cli.options import Command, Option, with_options
from irtempo.cli.outputs import check_result
from irtempo.cli.reading import DataFile, reads_data
from irtempo.errors import DataError, counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from irtempo.checks import Checks, Subject
    from irtempo.data import ResponseData

Source = Annotated[
    Path, typer.Argument(metavar="FIT|BANK", help="A saved fit; or a bank, with a FILE of data.")
]
Folder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write the tables and plots to this folder.")
]

_SHOWN = 15
_OPTIONS = SETTINGS | {
    "group": Option("--group", str, "NAME", "The persons' column of groups, such as country."),
    "reference": Option("--reference", str, "LABEL", "The group to compare with. Default: the largest."),
    "centre": Option("--centre", str, "NAME", "The persons' column that says who sat together."),
    "purify": Option("--purify/--no-purify", bool, None, "Match on the items without DIF. Default: yes."),
    "least_correlation": Option(
        "--least-correlation", float, "R", "List items with a lower rest correlation. Default: 0.1."
    ),
}


def takes_checks(*names: str) -> Callable[[Command], Command]:
    """Give a command an optional FILE with its reading options, and these `settings` of the checks."""
    panels = {"The checks": {name: _OPTIONS[name] for name in names}}
    return lambda command: reads_data(with_options(command, "settings", panels, dict), optional=True)


@takes_checks("group", "reference", "limit", "least_correlation", "fdr")
def review(
    source: Source, file: DataFile | None = None, out: Folder = None, *, settings: dict[str, Any]
) -> None:
    """List the items to look at: correlations, distractors, misfit, drift, dependence and DIF."""
    from irtempo import checks

    subject, inputs = _opened(source, file, out, "review")
    results = checks.review_items(subject, **settings)
    _show(results, "item_review", "reasons")
    figures = _figures(results, "item_review", "local_dependence", "dif")
    _write(out, "review", results, inputs, figures | {"wright_map": lambda plots: plots.wright_map(subject)})


@takes_checks("group", "reference", "limit", "purify", "fdr")
def dif(
    source: Source, file: DataFile | None = None, out: Folder = None, *, settings: dict[str, Any]
) -> None:
    """Compare groups: DIF in difficulty and time, its effect on the total, and the burden of a time limit."""
    from irtempo import checks

    if "group" not in settings:
        raise DataError("Name the persons' column of groups with --group.")
    subject, inputs = _opened(source, file, out, "fairness")
    results = checks.Checks([checks.dif(subject, **settings)])
    typer.echo(repr(results))
    if "groups" in (details := results["dif"].details):
        typer.echo(f"\n{details['groups'].T.to_string(float_format='{:.2f}'.format, na_rep='')}")
    _write(out, "fairness", results, inputs, _figures(results, "dif"))


@takes_checks("centre", "group", "suspected", "position", "fdr", "null")
def security(
    source: Source, file: DataFile | None = None, out: Folder = None, *, settings: dict[str, Any]
) -> None:
    """List the cases to look at: like pairs, leaked items, very fast persons and sudden gains."""
    from irtempo import checks

    suspected = settings.pop("suspected", None)
    subject, inputs = _opened(source, file, out, "security")
    results = checks.review_security(subject, suspected=item_labels(suspected), **settings)
    _show(results, "cases", "evidence")
    figures = _figures(results, "cases", "similarity", "compromised_items")
    _write(out, "security", results, [*inputs, suspected], figures)


def _opened(source: Path, file: DataFile | None, out: Path | None, name: str) -> tuple["Subject", list[Any]]:
    """What is to be checked, and the files that it came from."""
    from irtempo.checks import Subject
    from irtempo.data.io.files import make_folder

    assert file is not None
    inputs: list[Any] = [source, *file.inputs]
    if out is not None:
        check_result(make_folder(out) / f"{name}.csv", *inputs)
    if file.path is not None:
        bank = open_bank(source, "cohort")
        return Subject.of(bank, file.read(**bank.reading_defaults)), inputs
    if source.suffix != ".nc":
        raise DataError(f"'{source}' is no saved fit. After a bank, name the FILE of data to check.")
    require_no_reading(file)
    subject = Subject.of(open_fit(source))
    return replace(subject, data=with_persons(subject.data, file)), inputs


def require_no_reading(file: DataFile) -> None:
    """Refuse options for reading where there is no FILE to read."""
    if file.options.keys() - {"covariates"}:
        raise DataError("Without a FILE of data, of the options for reading only --persons-file applies.")


def with_persons(data: "ResponseData", file: DataFile) -> "ResponseData":
    """A fit's data with the columns of any --persons-file."""
    from irtempo.data.io.reading import covariates_of

    if "covariates" not in file.options:
        return data
    table, label = covariates_of(file.options["covariates"], "person", None)
    return data.with_covariates(table, person=label)


def _show(results: "Checks", name: str, column: str) -> None:
    typer.echo(repr(results))
    if len(flags := results[name].flags):
        lines = [f"  {label}: {words}" for label, words in flags[column].head(_SHOWN).items()]
        more = [f"  and {len(flags) - _SHOWN:,} more, which --out writes"] * (len(flags) > _SHOWN)
        typer.echo("\n".join(["\nTo look at", *lines, *more]))


def _figures(results: "Checks", *names: str) -> dict[str, Callable[[Any], "Figure"]]:
    return {name: partial(_drawn, name, results) for name in names if name in results}


def _drawn(name: str, results: "Checks", plots: Any) -> "Figure":
    return getattr(plots, name)(results)


def _write(
    out: Path | None,
    name: str,
    results: "Checks",
    inputs: list[Any],
    figures: Mapping[str, Callable[[Any], "Figure"]],
) -> None:
    if out is None:
        return
    from irtempo import plots

    tables, drawn = evidence(results, name), {}
    for title, draw in figures.items():
        with suppress(plots.NothingToPlot):
            drawn[f"{name}_{title}"] = draw(plots)
    what = f"{name}.csv, {counted(len(tables) - 1, 'table')} and {counted(len(drawn), 'plot')}"
    deliver_bundle(out, tuple(inputs), tables, figures=drawn, occasional=[f"{name}_*"], what=what)
