"""The options for reading a data file, shared by every command that takes one."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

if TYPE_CHECKING:
    from irtempo.data import ResponseData


class _Option(NamedTuple):
    flag: str
    kind: Any
    metavar: str | None
    help: str


_CODES = list[str]
_TREATMENT = "recorded|missing|wrong"

# Each keyword of `irtempo.read`, under its heading in the help.
_PANELS = {
    "Reading: the file": {
        "layout": _Option("--layout", str, "long|wide", "By default, long if there is a column of items."),
        "person": _Option("--person-column", str, "NAME", "The column of persons."),
        "item": _Option("--item-column", str, "NAME", "Long: the column of items."),
        "response": _Option("--response-column", str, "NAME", "Long: the column of responses, or 'none'."),
        "time": _Option("--time-column", str, "NAME", "Long: the column of times, or 'none'."),
        "status": _Option("--status-column", str, "NAME", "Long: the column of statuses, or 'none'."),
        "response_columns": _Option("--wide-responses", _CODES, "NAMES", "Wide: response columns, as 'Y*'."),
        "time_columns": _Option("--wide-times", _CODES, "NAMES", "Wide: time columns, as 'RT*'."),
        "times": _Option("--times-file", Path, "FILE", "Wide: a second file, of times."),
        "covariates": _Option("--persons-file", Path, "FILE", "A table of covariates, one row a person."),
        "sheet": _Option("--sheet", str, "NAME", "The workbook's sheet."),
        "time_sheet": _Option("--time-sheet", str, "NAME", "The sheet of times."),
        "sep": _Option("--sep", str, "CHAR", "The separator, if it is not found."),
        "decimal": _Option("--decimal", str, "CHAR", "The decimal mark, if it is unclear."),
        "encoding": _Option("--encoding", str, "NAME", "For text other than Unicode or Western European."),
    },
    "Reading: times": {
        "time_unit": _Option("--time-unit", str, "ms|s|min|h", "Of times, limits and bounds. Default: s."),
        "log_times": _Option("--log-times", bool, None, "The times are natural logarithms."),
        "missing_time": _Option("--missing-time", _CODES, "CODES", "Times that mean 'not recorded'."),
        "timed_out_time": _Option("--timed-out-time", _CODES, "CODES", "Times that mean 'timed out'."),
        "time_limit": _Option("--time-limit", _CODES, "LIMIT", "For every item, or as Q1=30,Q2=60."),
        "min_time": _Option("--min-time", float, "TIME", "Remove shorter times."),
        "max_time": _Option("--max-time", float, "TIME", "Remove longer times."),
        "out_of_bounds": _Option("--out-of-bounds", str, "time|both", "'both' removes their responses too."),
    },
    "Reading: responses": {
        "missing_response": _Option("--missing-response", _CODES, "CODES", "Codes for 'not recorded'."),
        "skipped_code": _Option("--skipped-code", _CODES, "CODES", "Codes for 'skipped'."),
        "not_reached_code": _Option("--not-reached-code", _CODES, "CODES", "Codes for 'not reached'."),
        "lowest_code": _Option("--lowest-code", int, "CODE", "The code of the lowest category."),
        "highest_code": _Option("--highest-code", int, "CODE", "The code of the highest category."),
        "skipped": _Option("--skipped", str, "HOW", f"{_TREATMENT}. Default: recorded."),
        "not_reached": _Option("--not-reached", str, "HOW", f"{_TREATMENT}. Default: missing."),
        "timed_out": _Option("--timed-out", str, "HOW", f"{_TREATMENT}. Default: recorded."),
        "all_presented": _Option("--all-presented", bool, None, "Wide: blank cells were presented too."),
        "repeated": _Option("--repeated", bool, None, "A person may meet an item more than once."),
    },
}
_OPTIONS = {name: option for options in _PANELS.values() for name, option in options.items()}
_COLUMNS = {"person", "item", "response", "time", "status"}


@dataclass(frozen=True)
class DataFile:
    """A data file and the options given for it, not yet read."""

    path: Path
    options: dict[str, Any]

    def read(self, **defaults: Any) -> "ResponseData":
        """Read the file; `defaults` are keywords of `irtempo.read` that the user's options override."""
        from irtempo.data import read

        return read(
            self.path, **defaults | {name: _value(name, given) for name, given in self.options.items()}
        )


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the FILE argument and the reading options, in place of its `DataFile` parameter.

    The command calls ``.read()`` when it is ready, such as after checking its output path.
    """
    signature = inspect.signature(command, eval_str=True)
    (own,) = (name for name, parameter in signature.parameters.items() if parameter.annotation is DataFile)
    argument = typer.Argument(metavar="FILE", help="Responses and times, long or wide: CSV, xlsx or Parquet.")
    parameters = [
        parameter.replace(annotation=Annotated[Path, argument]) if name == own else parameter
        for name, parameter in signature.parameters.items()
    ]
    for panel, options in _PANELS.items():
        for name, (flag, kind, metavar, text) in options.items():
            option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)
            annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
            parameters.append(
                inspect.Parameter(
                    f"read_{name}", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
                )
            )

    @wraps(command)
    def run(**arguments: Any) -> None:
        options = {name: arguments.pop(f"read_{name}") for name in _OPTIONS}
        given = {name: value for name, value in options.items() if value is not None}
        command(**arguments | {own: DataFile(arguments[own], given)})

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def in_command_words(message: str) -> str:
    """Turn the keywords that a message names into the command's options.

    Examples
    --------
    >>> in_command_words("Pass missing_time=[-1, 0], log_times=True, time_unit='ms' or item=.")
    'Pass --missing-time -1,0, --log-times, --time-unit ms or --item-column.'
    """

    def option(match: re.Match[str]) -> str:
        name, value = match[1], match[2] or ""
        if name not in _OPTIONS or (name in _COLUMNS and value not in ("", "None")):
            return match[0]
        if re.fullmatch(r"'\w+'|\[.*\]", value):
            value = value[1:-1].replace(" ", "")
        return f"{_OPTIONS[name].flag} {'' if value == 'True' else value.replace('None', 'none')}".strip()

    return re.sub(r"(?<= )(\w+)=(?!\()('[^']*'|\[[^\]]*\]|-?\w+(?:\.\w+)*)?", option, f" {message}")[1:]


def _value(name: str, given: Any) -> Any:
    """An option's value as `irtempo.read` takes it."""
    if name in _COLUMNS and given.lower() == "none":
        return None
    if _OPTIONS[name].kind is not _CODES:
        return given
    parts = [part.strip() for text in given for part in text.split(",")]
    return _limits(parts) if name == "time_limit" else parts


def _limits(parts: list[str]) -> float | dict[str, float]:
    try:
        if len(parts) == 1 and "=" not in parts[0]:
            return float(parts[0])
        return {item: float(limit) for item, limit in (part.rsplit("=", 1) for part in parts)}
    except ValueError:
        raise ValueError(f"--time-limit takes a number or pairs like Q1=30, not {','.join(parts)}.") from None
