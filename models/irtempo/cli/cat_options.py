"""The options that the commands of `irtempo cat` share, and their meaning in Python."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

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
Folder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Also write the full tables to this folder.")
]

# Each keyword of `irtempo.cat.Settings`: flag, type, placeholder and help.
_SETTINGS: dict[str, tuple[str, Any, str | None, str]] = {
    "length": ("--length", int, "N", "Stop after this many items."),
    "target_sd": ("--target-sd", float, "SD", "Stop at this standard error of ability."),
    "min_length": ("--min-length", int, "N", "Do not stop by --target-sd before this many items."),
    "time_limit": ("--time-allowed", float, "SECONDS", "Stop when this much time is used."),
    "pace": ("--pace", bool, None, "Choose items so that --length should fit --time-allowed."),
    "reserve": ("--reserve", float, "SECONDS", "Time that --pace keeps spare."),
    "estimator": ("--estimator", str, "eap|ml|eap_times", "Default: eap, from responses alone."),
    "random_start": ("--random-start", int, "N", "How many first items are random. Default: 1."),
    "top": ("--top", int, "K", "Choose at random among the best K items."),
    "exposure": ("--exposure", Path, "FILE", "Probabilities from `irtempo cat exposure`."),
    "balance": ("--balance", str, "COLUMN", "Balance this content column of the bank."),
    "shares": ("--shares", str, "PAIRS", "As algebra=2,geometry=1. Default: as in the bank."),
}


def takes_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of a test, in place of its parameter `settings`."""
    signature = inspect.signature(command, eval_str=True)
    parameters = [parameter for name, parameter in signature.parameters.items() if name != "settings"]
    for name, (flag, kind, metavar, text) in _SETTINGS.items():
        option = typer.Option(
            flag, metavar=metavar, help=text, rich_help_panel="The test", show_default=False
        )
        annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )

    @wraps(command)
    def run(**arguments: Any) -> None:
        from irtempo.cat import Settings

        settings = {name: value for name in _SETTINGS if (value := arguments.pop(name)) is not None}
        if "shares" in settings:
            settings["shares"] = pairs(settings["shares"], "--shares")
        if "exposure" in settings:
            settings["exposure"] = _read_exposure(settings["exposure"])
        try:
            Settings.of(settings)
        except ValueError as error:
            keyword = rf"\b({'|'.join(_SETTINGS)})\b=?"
            raise ValueError(re.sub(keyword, lambda word: _SETTINGS[word[1]][0], str(error))) from None
        command(**arguments, settings=settings)

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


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
    from irtempo.data.tables import read_table

    table = read_table(path, numbers=["probability"])
    if not {"item", "probability"} <= set(table.columns):
        raise ValueError(
            f"'{path}' needs the columns item and probability, as `irtempo cat exposure` writes."
        )
    return table.set_index("item")["probability"]
