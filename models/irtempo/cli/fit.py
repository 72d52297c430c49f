"""`irtempo fit`: from a data file to a calibrated test."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from irtempo.cli.banks import TimeAllowed, open_bank
from irtempo.cli.fit_options import ModelOptions, chosen_sampler, of_model, of_sampler
from irtempo.cli.outputs import check_result, is_input
from irtempo.cli.reading import DataFile, reads_data
from irtempo.cli.report import Title
from irtempo.cli.wording import in_command_words
from irtempo.cli.workers import Scheduler, executor_for
from irtempo.errors import DataError, IrtempoWarning, warn

if TYPE_CHECKING:
    from irtempo.data import ResponseData
    from irtempo.fit import Fit
    from irtempo.model import Model
    from irtempo.other_models import Standalone

NOT_CONVERGED = 3
"""The exit status of a fit that was written but cannot be trusted."""

TABLES = ("items", "persons", "correlations")
FIT, REPORT, GROUPS = "fit.nc", "report.html", "group_estimates.csv"
ENGAGEMENT = "engagement.csv"
HYPERPARAMETERS, FAMILIES = "hyperparameters.csv", "family_estimates.csv"
OCCASIONAL = (GROUPS, ENGAGEMENT, HYPERPARAMETERS, FAMILIES)
FILES = (FIT, *(f"{name}.csv" for name in TABLES), *OCCASIONAL, REPORT)
BANKS = ("bank.json", "fit-bank.json")
"""The bank takes the first of these names that is free: users keep banks of their own beside a fit."""


@reads_data
def fit(
    file: DataFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    model: Annotated[
        str | None, of_model("MODEL", "A whole model: van-der-linden-2007, thissen, trade-off, ...")
    ] = None,
    response: Annotated[
        str | None,
        of_model("MODEL", "normal-ogive (default), logistic, graded, partial-credit, ... or none."),
    ] = None,
    time: Annotated[
        str | None, of_model("MODEL", 'lognormal (default), weibull, "Gamma(loadings=True)", ... or none.')
    ] = None,
    guessing: Annotated[
        str | None, of_model("VALUE", 'pooled (default), a number, "Beta(5, 20)" or correlated.')
    ] = None,
    term: Annotated[
        list[str] | None, of_model("TERM", 'Add a term, as name or "Name(setting=value)"; may be repeated.')
    ] = None,
    covariate: Annotated[
        list[str] | None, of_model("COLUMN", "Regress ability and speed on this column; may be repeated.")
    ] = None,
    group: Annotated[
        list[str] | None, of_model("COLUMN", "Compare the groups in this column; may be repeated.")
    ] = None,
    shape: Annotated[
        str | None,
        of_model("SHAPE", "Of ability: normal, flexible, or auto (default), which tests which is needed."),
    ] = None,
    weights: Annotated[str | None, of_model("COLUMN", "The persons' sampling weights.")] = None,
    clusters: Annotated[str | None, of_model("COLUMN", "The sampling units, such as schools.")] = None,
    strata: Annotated[str | None, of_model("COLUMN", "The strata of the sample.")] = None,
    anchors: Annotated[Path | None, of_model("BANK", "Hold the items of this bank or fit fixed.")] = None,
    drift: Annotated[
        bool,
        typer.Option(
            "--drift", help="Let those items drift from the bank's values.", rich_help_panel="The model"
        ),
    ] = False,
    item_covariate: Annotated[
        list[str] | None, of_model("COLUMN", "Regress the item parameters on this column; may be repeated.")
    ] = None,
    family: Annotated[str | None, of_model("COLUMN", "Pool the items within this column's families.")] = None,
    population: Annotated[str | None, of_model("PART", 'As "Population(prior=LKJ(2))".')] = None,
    item_domain: Annotated[str | None, of_model("PART", 'As "ItemDomain(prior=InverseWishart())".')] = None,
    coordinates: Annotated[str | None, of_model("log|paper", "The scales on which items are normal.")] = None,
    prior: Annotated[
        list[str] | None, of_model("NAME=PRIOR", 'As "item_sd=Gamma(alpha=2, beta=4)"; may be repeated.')
    ] = None,
    sampler: Annotated[str, of_sampler("NAME", "nuts (default), gibbs or laplace.")] = "nuts",
    backend: Annotated[str | None, of_sampler("irtempo|pymc", "NUTS: pymc runs stock pm.sample.")] = None,
    chains: Annotated[int | None, of_sampler("N", "Default: 4.")] = None,
    draws: Annotated[int | None, of_sampler("N", "For each chain. Default: until converged.")] = None,
    max_draws: Annotated[int | None, of_sampler("N", "Where that default gives up: 10000.")] = None,
    tune: Annotated[int | None, of_sampler("N", "Warm-up iterations for each chain.")] = None,
    target_accept: Annotated[float | None, of_sampler("RATE", "NUTS: higher takes smaller steps.")] = None,
    cores: Annotated[int | None, of_sampler("N", "Chains to run at once; results stay the same.")] = None,
    seed: Annotated[int | None, of_sampler("N", "Makes the result repeatable.")] = None,
    scheduler: Scheduler = None,
    time_allowed: TimeAllowed = None,
    title: Title = "Test report",
    quiet: Annotated[bool, typer.Option("--quiet", help="Print only warnings and errors.")] = False,
) -> None:
    """Calibrate a test: write fit.nc, items.csv, persons.csv, correlations.csv, bank.json and report.html.

    The exit status is 0 for a converged fit, 3 for one that was written but cannot be trusted, 1 for an
    error in the data or settings, and 130 after Ctrl-C.
    """
    from irtempo.calibration import calibrate

    choice = ModelOptions(
        model=model,
        response=response,
        time=time,
        guessing=guessing,
        term=term,
        population=population,
        item_domain=item_domain,
        coordinates=coordinates,
        item_covariate=item_covariate,
        family=family,
        covariate=covariate,
        group=group,
        shape=shape,
        weights=weights,
        clusters=clusters,
        strata=strata,
        prior=prior,
    )
    lengths = {"chains": chains, "draws": draws, "max_draws": max_draws, "tune": tune}
    inputs = [anchors, *file.inputs]
    with _results_folder(out, inputs) as folder:
        warnings.filterwarnings("ignore", "NOT ", IrtempoWarning)  # the verdict is printed anyway
        method = chosen_sampler(sampler, **lengths, target_accept=target_accept, cores=cores, backend=backend)
        bank = None if anchors is None else open_bank(anchors)
        chosen = choice.chosen(bank)
        data = file.read(**({} if bank is None else bank.reading_defaults))
        choice.check(chosen, data)
        _check_allowance(time_allowed, chosen, data)
        with executor_for(scheduler=scheduler) as executor:
            result = calibrate(
                data,
                chosen,
                sampler=method,
                anchors=bank,
                drift=drift,
                seed=seed,
                progress=not quiet,
                executor=executor,
            )
        with _saved(result, folder, inputs) as (place, names):
            if not quiet:
                typer.echo(
                    f"{in_command_words(repr(result))}\n\nTo repeat this fit, use --seed {result.seed}."
                )
            elif not result.convergence.ok:
                typer.echo(in_command_words(str(result.convergence)), err=True)
            _write_report(result, place, time_allowed, title, quiet)
    if not quiet:
        typer.echo(f"Wrote {', '.join(names)} to {out}.\nThe report: {out / REPORT}")
    if not result.convergence.ok:
        raise typer.Exit(NOT_CONVERGED)


@contextmanager
def _results_folder(out: Path, inputs: list[Any]) -> Iterator[Path]:
    """A folder in which every result can be written. A run that writes nothing leaves no new folder."""
    from irtempo.data.io.files import make_folder

    created = [path for path in (out.expanduser(), *out.expanduser().parents) if not path.exists()]
    try:
        folder = make_folder(out)
        for name in (*FILES, (_free_banks(folder, inputs) or BANKS)[0]):
            check_result(folder / name, *inputs)
        yield folder
    finally:
        with suppress(OSError):
            for path in created:
                path.rmdir()


def _check_allowance(seconds: float | None, model: "Model | Standalone", data: "ResponseData") -> None:
    from irtempo.other_models import Standalone
    from irtempo.timing.limits import log_limit

    if seconds is None:
        return
    log_limit(seconds)
    if isinstance(model, Standalone):
        raise model.refusal("total time by which to judge --time-allowed")
    if not data.times.item.size:
        raise DataError("--time-allowed cannot be judged, as the data hold no times.")
    if model.time is None:
        raise DataError("--time-allowed cannot be judged without a model of times.")


def _free_banks(folder: Path, inputs: list[Any]) -> list[str]:
    from irtempo.cli.folders import is_replaceable

    return [name for name in BANKS if is_replaceable(folder / name) and not is_input(folder / name, *inputs)]


@contextmanager
def _saved(result: "Fit", folder: Path, inputs: list[Any]) -> Iterator[tuple[Path, list[str]]]:
    """Replace an earlier run by all but the report, which the block adds. Yields the folder and the names."""
    from irtempo.cli.folders import published
    from irtempo.data.io.files import write_table
    from irtempo.other_models import Standalone

    mark, banks = {"approximate": True} if result.approximate else {}, _free_banks(folder, inputs)
    writers: dict[str, Any] = {FIT: result.save}
    for name in TABLES:
        writers[f"{name}.csv"] = partial(write_table, getattr(result, name).assign(**mark), digits=6)
    if not isinstance(result.model, Standalone):
        writers[banks.pop(0) if banks else BANKS[0]] = result.bank().save
        if result.model.population.groups:
            writers[GROUPS] = partial(write_table, result.groups.assign(**mark), digits=6)
        if result.problem.item_design or result.problem.drift:
            writers[HYPERPARAMETERS] = partial(write_table, result.hyperparameters.assign(**mark), digits=6)
        if result.model.item_domain.family:
            writers[FAMILIES] = partial(write_table, result.families.assign(**mark), digits=6)
        if result.guesses and result.guesses.modelled:
            writers[ENGAGEMENT] = partial(write_table, result.engagement.assign(**mark), digits=6)
    with published(folder, writers, outdated=[REPORT, *{*OCCASIONAL} - {*writers}, *banks]) as place:
        if BANKS[1] in writers:
            warn(f"'{folder / BANKS[0]}' is left as it was. This fit's bank is '{place / BANKS[1]}'.")
        yield place, list(writers)


def _write_report(
    result: "Fit", folder: Path, time_allowed: float | None, title: str | None, quiet: bool
) -> None:
    from irtempo.reporting import report
    from irtempo.samplers.progress import Progress

    try:
        with Progress(not quiet) as bar:
            bar.stage("Checking the fit and writing the report")
            report(result, folder / REPORT, time_limit=time_allowed, title=title)
    except BaseException:
        typer.echo(
            f"The fit and its tables are saved in {folder}, without a report. "
            f"For that, run: irtempo report {folder / FIT} --out {folder / REPORT}",
            err=True,
        )
        raise
