"""`irtempo cat`: simulate, tune and give adaptive tests."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import irtempo as irt
from irtempo.cli import cat_options as options
from irtempo.cli.banks import BankPath, open_bank
from irtempo.cli.cat_options import OneRule, Persons, Rules, Seed, takes_settings
from irtempo.cli.outputs import Folder, check_output, deliver, reserve
from irtempo.cli.reading import DataFile, reads_data
from irtempo.cli.wording import command_line
from irtempo.cli.workers import Scheduler, Workers, executor_for
from irtempo.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

    from irtempo.bank import ItemBank
    from irtempo.cat import Session

app = typer.Typer(
    no_args_is_help=True, help="Simulate, tune and give adaptive tests that use response times."
)

StateFile = Annotated[Path, typer.Argument(metavar="STATE", help="The JSON file that holds the session.")]

Report = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a technical report to this page.")]

_SIMULATION_TABLES = ("cat_criteria", "cat_by_ability", "cat_exposure", "cat_persons")


@app.command()
@takes_settings
def simulate(
    bank: BankPath,
    rules: Rules = None,
    persons: Persons = 1000,
    seed: Seed = None,
    workers: Workers = 1,
    scheduler: Scheduler = None,
    out: Folder = None,
    report: Report = None,
    *,
    settings: dict[str, Any],
) -> None:
    """Compare selection rules on the same simulated persons."""
    paths = reserve(out, _SIMULATION_TABLES, bank)
    write = _reporter(report, seed := _seed(seed), bank=bank)
    write(_compare(open_bank(bank), rules, persons, seed, workers, scheduler, paths, settings))


@app.command()
@reads_data
@takes_settings
def replay(
    bank: BankPath,
    file: DataFile,
    rules: Rules = None,
    seed: Seed = None,
    workers: Workers = 1,
    scheduler: Scheduler = None,
    out: Folder = None,
    report: Report = None,
    *,
    settings: dict[str, Any],
) -> None:
    """Compare selection rules on real answers and times, against the scores on the whole test."""
    paths, items = reserve(out, _SIMULATION_TABLES, bank, *file.inputs), open_bank(bank)
    data = file.read(**items.reading_defaults)
    write = _reporter(report, seed := _seed(seed), *file.inputs, bank=bank, data=file.path)
    write(_compare(items, rules, data, seed, workers, scheduler, paths, settings))


@app.command()
@takes_settings
def tune(
    bank: BankPath,
    v: Annotated[str | None, typer.Option(metavar="LIST", help="Default: 0, 0.1, ..., 3.")] = None,
    w: Annotated[str | None, typer.Option(metavar="LIST", help="Default: 0.5,0.75,1.")] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="PAIRS", help="As ability_rmse=2,time_sd=1. Default: six alike.")
    ] = None,
    reference_time: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="The unit of v. Default: a typical item's time.")
    ] = None,
    persons: Persons = 1000,
    seed: Seed = None,
    workers: Workers = 1,
    scheduler: Scheduler = None,
    out: Folder = None,
    report: Report = None,
    *,
    settings: dict[str, Any],
) -> None:
    """Rank the settings v and w of GMIT by a weighted criterion."""
    paths = reserve(out, ["cat_tuning"], bank)
    write = _reporter(report, seed := _seed(seed), bank=bank)
    grid = {name: options.numbers(text, f"--{name}") for name, text in {"v": v, "w": w}.items() if text}
    with executor_for(workers, scheduler) as executor:
        table = irt.cat.tune(
            open_bank(bank),
            persons,
            weights=options.pairs(weights, "--weights") if weights else None,
            reference_time=reference_time,
            seed=seed,
            executor=executor,
            **grid | settings,
        )
    _show(table.head(10), f"The best of {len(table)} settings", "omega", "non_dominated")
    deliver(paths, [table], index=True)
    write(table)


@app.command()
@takes_settings
def exposure(
    bank: BankPath,
    cap: Annotated[float, typer.Option("--max", metavar="SHARE", help="The highest exposure rate allowed.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write, for --exposure.")],
    rule: OneRule = "MI",
    persons: Persons = 2000,
    rounds: Annotated[int, typer.Option(metavar="N", help="Rounds of simulation.")] = 30,
    seed: Seed = None,
    workers: Workers = 1,
    scheduler: Scheduler = None,
    *,
    settings: dict[str, Any],
) -> None:
    """Compute the Sympson-Hetter probabilities that cap each item's exposure rate."""
    from irtempo.data.io.files import write_table

    if settings.keys() & {"exposure", "max_exposure"}:
        raise ValueError("This command computes the probabilities; leave --exposure and --max-exposure out.")
    check_output(out, bank)
    items, selector = open_bank(bank), options.parse_rule(rule)
    with executor_for(workers, scheduler) as executor:
        probabilities = irt.cat.sympson_hetter(
            items, selector, cap, persons, rounds=rounds, seed=_seed(seed), executor=executor, **settings
        )
    write_table(probabilities.to_frame(), out)
    typer.echo(f"{(probabilities < 1).sum():,} of {len(probabilities):,} items are held back. Wrote {out}.")


@app.command()
def study(
    number: Annotated[int, typer.Argument(metavar="1|2", min=1, max=2, help="Which of the two studies.")],
    persons: Annotated[int | None, typer.Option(metavar="N", min=2, help="Default: 1000 or 2000.")] = None,
    seed: Seed = None,
    workers: Workers = 1,
    scheduler: Scheduler = None,
    out: Folder = None,
    report: Report = None,
) -> None:
    """Run a study of Choe, Kern and Chang (2018)."""
    paths, run = (
        reserve(out, ["cat_criteria", "cat_tuning"]),
        irt.cat.study_1 if number == 1 else irt.cat.study_2,
    )
    write = _reporter(report, seed := _seed(seed))
    with executor_for(workers, scheduler) as executor:
        result = run(persons=persons or {1: 1000, 2: 2000}[number], seed=seed, executor=executor)
    _show(result.rules, "Rules")
    _show(result.tuning.query("rank <= 5"), "\nThe best settings of GMIT", "omega", "non_dominated")
    deliver(paths, [result.rules, result.tuning], index=True)
    write(result)


@app.command()
@takes_settings
def start(
    bank: BankPath, state: StateFile, rule: OneRule = "MI", seed: Seed = None, *, settings: dict[str, Any]
) -> None:
    """Begin a live test, and print its first item as JSON."""
    from irtempo.data.io.files import locked

    session = irt.cat.Session(open_bank(bank), options.parse_rule(rule), seed=seed, **settings)
    with locked(state):
        if state.expanduser().exists():
            raise DataError(
                f"'{state}' already exists. Choose another file, or look at it with `irtempo cat show`."
            )
        _report(session, state)


@app.command()
def record(
    bank: BankPath,
    state: StateFile,
    item: Annotated[str, typer.Option(metavar="LABEL", help="The item that was answered.")],
    response: Annotated[int, typer.Option(metavar="CODE", help="Its score, such as 0 or 1.")],
    time: Annotated[float | None, typer.Option(metavar="SECONDS", help="How long it took.")] = None,
    timed_out: Annotated[bool, typer.Option("--timed-out", help="The item's own limit ran out.")] = False,
) -> None:
    """Record an answer in a live test, and print the estimates and the next item as JSON."""
    from irtempo.data.io.files import locked

    items = open_bank(bank)
    with locked(state):  # or of two answers at once, the one saved last would undo the other
        session = _open(items, state)
        session.record(item, response, time, timed_out=timed_out)
        _report(session, state)


@app.command()
def show(bank: BankPath, state: StateFile) -> None:
    """Print the estimates and the next item of a live test as JSON."""
    _report(_open(open_bank(bank), state))


def _compare(
    bank: Any,
    rules: list[str] | None,
    persons: Any,
    seed: int,
    workers: int,
    scheduler: str | None,
    paths: list[Path],
    settings: dict,
) -> dict[str, Any]:
    import pandas as pd

    chosen = [options.parse_rule(text) for text in rules] if rules else _suitable(bank, persons, settings)
    with executor_for(workers, scheduler) as executor:
        results = {
            str(rule): irt.cat.simulate(bank, rule, persons, seed=seed, executor=executor, **settings)
            for rule in chosen
        }
    criteria = pd.DataFrame([result.criteria for result in results.values()]).rename_axis("rule")
    more = "length_mean", "exposure_max", "over_limit_share", "misclassified_share"
    _show(criteria, "Lower is better; times are in seconds", *more)
    if paths:
        by_ability = pd.concat({rule: one.by_ability() for rule, one in results.items()}, names=["rule"])
        exposure = pd.DataFrame({rule: one.exposure for rule, one in results.items()})
        everyone = pd.concat({rule: one.persons for rule, one in results.items()}, names=["rule"])
        deliver(paths, [criteria, by_ability, exposure, everyone], index=True)
    return results


def _reporter(page: Path | None, seed: int, *others: Any, **inputs: Path) -> Callable[[Any], None]:
    """What writes a study's report, if one is wanted. A page that cannot be written is refused at once."""
    if page is None:
        return lambda _: None
    from irtempo.reporting.templates import page_path

    check_output(page_path(page), *others, *inputs.values())

    def write(study: Any) -> None:
        irt.report(study, page, inputs=inputs, notes={"Seed": seed, "Command": command_line()})
        typer.echo(f"Wrote {page}.")

    return write


def _suitable(bank: Any, persons: Any, settings: dict[str, Any]) -> list[Any]:
    """The built-in rules that this bank, these persons and these settings allow."""
    from irtempo.cat.design import Design
    from irtempo.cat.rules import RULES

    timed, rules = isinstance(persons, int) or persons.times.item.size > 0, []
    for rule in (kind() for kind in RULES.values() if timed or not kind.uses_times):
        with suppress(ValueError):
            rules.append(Design(bank, rule, irt.cat.Settings.of(settings)).rule)
    return rules or [irt.cat.MI()]  # whose simulation then says what is wrong


def _seed(seed: int | None) -> int:
    from irtempo.cat.settings import fixed_seed

    fixed = fixed_seed(seed)
    if seed is None:
        typer.echo(f"To repeat this run, add --seed {fixed}.", err=True)
    return fixed


def _show(table: "pd.DataFrame", title: str, *more: str) -> None:
    from irtempo.cat.criteria import PAPER_CRITERIA

    shown = table.filter([*PAPER_CRITERIA, *more]).dropna(axis="columns", how="all").rename_axis(columns=None)
    typer.echo(f"{title}:\n{shown.reset_index().to_string(index=False, float_format='{:.3f}'.format)}")


def _open(bank: "ItemBank", state: Path) -> "Session":
    from irtempo.data.io.files import read_stored

    return irt.cat.Session.from_json(read_stored(state), bank)


def _report(session: "Session", save_to: Path | None = None) -> None:
    from irtempo.data.io.files import write_text

    if save_to is not None:
        write_text(session.to_json() + "\n", save_to)
    numbers = {
        name: getattr(session, name) for name in ("ability", "ability_sd", "speed", "speed_sd", "time_used")
    }
    status = {
        "next_item": session.next_item(),
        "stop_reason": session.stop_reason,
        "answered": len(session.history),
    }
    if session.level is not None:
        status |= {"level": session.level, "level_probability": session.level_probability}
    typer.echo(json.dumps(status | {name: None if math.isnan(x) else x for name, x in numbers.items()}))
