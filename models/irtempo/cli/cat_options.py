"""The options that the commands of `irtempo cat` share, and their meaning in Python."""

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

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
    "min_length": Option("--min-length", int, "N", "Do not stop by --target-sd before this many items."),
    "time_limit": Option("--time-allowed", float, "SECONDS", "Stop when this much time is used."),
    "pace": Option("--pace", bool, None, "Choose items so that --length fits --time-allowed."),
    "reserve": Option("--reserve", float, "SECONDS", "Time that --pace keeps spare."),
    "estimator": Option("--estimator", str, "eap|ml|eap_times", "Default: eap, from responses alone."),
    "random_start": Option("--random-start", int, "N", "How many first items are random. Default: 1."),
    "top": Option("--top", int, "K", "Choose at random among the best K items."),
    "exposure": Option("--exposure", Path, "FILE", "Probabilities from `irtempo cat exposure`."),
    "balance": Option("--balance", str, "COLUMN", "Balance this content column of the bank."),
    "shares": Option("--shares", str, "PAIRS", "As algebra=2,geometry=1. Default: as in the bank."),
}


def takes_settings(command: Command) -> Command:
    """Give a command the options of a test, in place of its parameter `settings`."""
    return with_options(command, "settings", {"The test": _SETTINGS}, _checked)


def _checked(settings: dict[str, Any]) -> dict[str, Any]:
    from irtempo.cat import Settings

    if "shares" in settings:
        settings["shares"] = pairs(settings["shares"], "--shares")
    if "exposure" in settings:
        settings["exposure"] = _read_exposure(settings["exposure"])
    Settings.of(settings)
    return settings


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
