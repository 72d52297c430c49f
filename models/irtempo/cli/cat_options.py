"""The options that the commands of `irtempo cat` share, and their meaning in Python."""

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from irtempo.cli.banks import item_labels
from irtempo.cli.blueprints import BLUEPRINT
from irtempo.cli.options import Command, Option, with_options

if TYPE_CHECKING:
    from irtempo.cat import Rule

OneRule = Annotated[
    str,
    typer.Option(
        "--rule",
        metavar="RULE",
        help="MI, MIT, ASB, ASBT, BMIT, MIB, GMIT or Random; or as GMIT:v=1.1,w=0.5.",
    ),
]
Rules = Annotated[
    list[str] | None,
    typer.Option(
        "--rule",
        metavar="RULE",
        help="Such as MI or GMIT:v=1.1,w=0.5; may be repeated. Default: all that suit.",
    ),
]
Persons = Annotated[int, typer.Option(metavar="N", min=1, help="How many persons to simulate.")]
Seed = Annotated[int | None, typer.Option(metavar="N", min=0, help="Makes the result repeatable.")]

# Each keyword of `irtempo.cat.Settings`.
_SETTINGS = {
    "length": Option("--length", int, "N", "Stop after this many items."),
    "target_sd": Option("--target-sd", float, "SD", "Stop at this standard error of ability."),
    "confidence": Option("--confidence", float, "SHARE", "Stop when a decision is this probable."),
    "min_length": Option("--min-length", int, "N", "Stop by those two only after this many items."),
    "cut": Option("--cut", str, "CUTS", "As 0.5, or as pass=0,merit=1. Default: the bank's cuts."),
    "select_at": Option("--select-at", str, "estimate|cut", "The ability for which items are chosen."),
    "time_limit": Option("--time-allowed", float, "SECONDS", "Stop when this much time is used."),
    "pace": Option("--pace", bool, None, "Choose items so that --length fits --time-allowed."),
    "risk": Option("--risk", float, "SHARE", "Pace with this risk of running out. Default: 0.05."),
    "reserve": Option("--reserve", float, "SECONDS", "Make --pace keep this much expected time spare."),
    "equal_time": Option(
        "--equal-time", str, "SECONDS|ITEMS", "Give all tests this mean time, or that of this form."
    ),
    "time_tolerance": Option("--time-tolerance", float, "SHARE", "For --equal-time. Default: 0.02."),
    "estimator": Option(
        "--estimator", str, "eap|map|ml|wle|eap_times", "Default: eap, from responses alone."
    ),
    "random_start": Option("--random-start", int, "N", "How many first items are random. Default: 1."),
    "top": Option("--top", int, "K", "Choose at random among the best K items."),
    "blueprint": BLUEPRINT,
    "max_exposure": Option("--max-exposure", float, "SHARE", "Cap each item's rate at every ability."),
    "exposure": Option("--exposure", Path, "FILE", "Probabilities from `irtempo cat exposure`."),
    "balance": Option("--balance", str, "COLUMN", "Balance this content column of the bank."),
    "shares": Option("--shares", str, "PAIRS", "As algebra=2,geometry=1. Default: as in the bank."),
    "pretest": Option("--pretest", int, "N", "Seed this many unscored items into each test."),
    "pretest_items": Option("--pretest-items", str, "ITEMS", "From these. Default: uncalibrated, or all."),
}


def takes_settings(command: Command) -> Command:
    """Give a command the options of a test, in place of its parameter `settings`."""
    return with_options(command, "settings", {"The test": _SETTINGS}, _checked)


def _checked(settings: dict[str, Any]) -> dict[str, Any]:
    from irtempo.blueprint import Blueprint
    from irtempo.cat import Settings

    if "shares" in settings:
        settings["shares"] = pairs(settings["shares"], "--shares")
    if "exposure" in settings:
        settings["exposure"] = _read_exposure(settings["exposure"])
    if "blueprint" in settings:
        settings["blueprint"] = Blueprint.of(settings["blueprint"])
    if "cut" in settings:
        text = settings["cut"]
        settings["cut"] = pairs(text, "--cut") if "=" in text else _one_cut(text)
    if "equal_time" in settings:
        target = _number_or_text(settings["equal_time"])
        settings["equal_time"] = item_labels(target) if isinstance(target, str) else target
    if "pretest_items" in settings:
        settings["pretest_items"] = item_labels(settings["pretest_items"])
    Settings.of(settings)
    return settings


def _one_cut(text: str) -> float:
    if isinstance(cut := _number_or_text(text), str):
        raise ValueError(
            f"--cut takes an ability such as 0.5, or pairs such as pass=0,merit=1; not '{text}'."
        )
    return cut


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def parse_rule(text: str) -> "Rule":
    """A rule from its name and settings.

    Examples
    --------
    >>> print(parse_rule("gmit:v=1.4,w=0.75"), parse_rule("ASB(strata=4)"))
    GMIT(v=1.4, w=0.75) ASB(strata=4)
    """
    from irtempo.cat.rules import RULES

    name, _, rest = text.strip().removesuffix(")").replace("(", ":").partition(":")
    rule = {known.lower(): rule for known, rule in RULES.items()}.get(name.lower())
    if rule is None:
        raise ValueError(f"There is no rule '{name}'. Choose from {', '.join(RULES)}.")
    given, known = pairs(rest, "--rule") if rest else {}, list(inspect.signature(rule).parameters)
    if unknown := [key for key in given if key not in known]:
        raise ValueError(
            f"{rule.__name__} has no setting '{unknown[0]}'. It has {', '.join(known) or 'none'}."
        )
    settings: dict[str, Any] = {key: int(x) if x.is_integer() else x for key, x in given.items()}
    return rule(**settings)


def pairs(text: str, flag: str) -> dict[str, float]:
    """Numbers by name, from text such as ``a=1,b=2``."""
    try:
        return {
            name.strip(): float(value) for name, value in (part.rsplit("=", 1) for part in text.split(","))
        }
    except ValueError:
        raise ValueError(f"{flag} takes pairs such as name=1,other=2, not '{text}'.") from None


def numbers(text: str, flag: str) -> list[float]:
    """Numbers from text such as ``0.5,1``."""
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"{flag} takes numbers such as 0.5,1, not '{text}'.") from None


def _read_exposure(path: Path) -> Any:
    from irtempo.bank.columns import read_item_table
    from irtempo.data.io.numbers import to_numbers
    from irtempo.data.names import find_column

    table = read_item_table(path, labelled=True)
    if (column := find_column(table.columns, ["probability"])) is None:
        raise ValueError(f"'{path}' needs a column 'probability', as `irtempo cat exposure` writes.")
    return dict(zip(table.index, to_numbers(table[column]), strict=True))
