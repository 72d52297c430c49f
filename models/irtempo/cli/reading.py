"""The options for reading a data file, shared by every command that takes one."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from irtempo.cli.options import Command, Option, with_options
from irtempo.cli.wording import split_list

if TYPE_CHECKING:
    from irtempo.data import ResponseData

_CODES = list[str]
_TREATMENT = "recorded|missing|wrong"

# Each keyword of `irtempo.read`, under its heading in the help.
_PANELS = {
    "Reading: the file": {
        "layout": Option("--layout", str, "long|wide", "By default, long if there is a column of items."),
        "person": Option("--person-column", str, "NAME", "The column of persons."),
        "item": Option("--item-column", str, "NAME", "Long: the column of items."),
        "response": Option("--response-column", str, "NAME", "Long: the column of responses, or 'none'."),
        "time": Option("--time-column", str, "NAME", "Long: the column of times, or 'none'."),
        "status": Option("--status-column", str, "NAME", "Long: the column of statuses, or 'none'."),
        "start": Option("--start-column", str, "NAME", "Long: the moment at which each item began."),
        "end": Option("--end-column", str, "NAME", "Long: the moment at which each item ended."),
        "rows": Option("--rows", _CODES, "COLUMN=VALUE", "Read only these rows, as task=test."),
        "not_persons": Option("--not-persons", _CODES, "LABELS", "Rows that are not persons, or 'none'."),
        "leave_out": Option("--leave-out", _CODES, "ITEMS", "Items that are not to be read."),
        "response_columns": Option("--wide-responses", _CODES, "NAMES", "Wide: response columns, as 'Y*'."),
        "time_columns": Option("--wide-times", _CODES, "NAMES", "Wide: time columns, as 'RT*'."),
        "times": Option("--times-file", Path, "FILE", "Wide: a second file, of times."),
        "covariates": Option("--persons-file", Path, "FILE", "A table of covariates, one row a person."),
        "item_covariates": Option("--items-file", Path, "FILE", "A table of covariates, one row an item."),
        "sheet": Option("--sheet", str, "NAME", "The workbook's sheet."),
        "time_sheet": Option("--time-sheet", str, "NAME", "The sheet of times."),
        "sep": Option("--sep", str, "CHAR", "The separator, if it is not found."),
        "decimal": Option("--decimal", str, "CHAR", "The decimal mark, if it is unclear."),
        "encoding": Option("--encoding", str, "NAME", "For text other than Unicode or Western European."),
    },
    "Reading: times": {
        "time_unit": Option(
            "--time-unit", str, "ms|s|min|h", "Of times and limits; or m:ss, h:mm. Default: s."
        ),
        "item_units": Option("--item-units", _CODES, "UNITS", "For items in another unit, as Q3=ms,Q4=ms."),
        "time_kind": Option("--time-kind", str, "KIND", "duration, cumulative, or a clock at start or end."),
        "visits": Option("--visits", str, "sum|first|last", "Make one cell of several visits to an item."),
        "time_resolution": Option(
            "--time-resolution", float, "STEP", "Times are rounded to this; 0 is exact. Default: found."
        ),
        "screens": Option("--screens", str, "SCREENS", "Items timed together: a column, auto, or Q1=a,Q2=a."),
        "screen_time": Option(
            "--screen-time", str, "whole|share", "What each cell holds of its screen's time."
        ),
        "log_times": Option("--log-times", bool, None, "The times are natural logarithms."),
        "missing_time": Option("--missing-time", _CODES, "CODES", "Times that mean 'not recorded'."),
        "timed_out_time": Option("--timed-out-time", _CODES, "CODES", "Times that mean 'timed out'."),
        "time_limit": Option("--time-limit", _CODES, "LIMIT", "For every item, or as Q1=30,Q2=60."),
        "min_time": Option("--min-time", float, "TIME", "Remove shorter times."),
        "max_time": Option("--max-time", float, "TIME", "Remove longer times."),
        "out_of_bounds": Option("--out-of-bounds", str, "time|both", "'both' removes their responses too."),
    },
    "Reading: responses": {
        "key": Option("--key", str, "KEY", "Right options: a file, a row, a column, or as Q1=A,Q2=B|C."),
        "reverse": Option("--reverse", _CODES, "ITEMS", "Items whose codes run the other way."),
        "missing_response": Option("--missing-response", _CODES, "CODES", "Codes for 'not recorded'."),
        "skipped_code": Option("--skipped-code", _CODES, "CODES", "Codes for 'skipped'."),
        "not_reached_code": Option("--not-reached-code", _CODES, "CODES", "Codes for 'not reached'."),
        "lowest_code": Option("--lowest-code", int, "CODE", "The code of the lowest category."),
        "highest_code": Option("--highest-code", int, "CODE", "The code of the highest category."),
        "skipped": Option("--skipped", str, "HOW", f"{_TREATMENT}. Default: recorded."),
        "not_reached": Option("--not-reached", str, "HOW", f"{_TREATMENT}. Default: missing."),
        "timed_out": Option("--timed-out", str, "HOW", f"{_TREATMENT}. Default: recorded."),
        "all_presented": Option("--all-presented", bool, None, "Wide: blank cells were presented too."),
        "repeated": Option("--repeated", bool, None, "A person may meet an item more than once."),
        "rapid": Option(
            "--rapid", str, "set_aside|keep", "Rapid guesses in calibration. Default: set_aside."
        ),
    },
}
_OPTIONS = {name: option for options in _PANELS.values() for name, option in options.items()}
_COLUMNS = {"person", "item", "response", "time", "status"}


@dataclass(frozen=True)
class DataFile:
    """A data file and the options given for it, not yet read."""

    path: Path
    options: dict[str, Any]

    @property
    def inputs(self) -> list[Path]:
        """Every file that reading will open."""
        files = [given for given in self.options.values() if isinstance(given, Path)]
        key = [Path(self.options["key"])] if _is_file(self.options.get("key", "")) else []
        return [self.path, *files, *key]

    @property
    def keywords(self) -> dict[str, Any]:
        """The options as `irtempo.read` takes them."""
        return {name: _value(name, given) for name, given in self.options.items()}

    def read(self, **defaults: Any) -> "ResponseData":
        """Read the file; `defaults` are keywords of `irtempo.read` that the user's options override."""
        from irtempo.data import read

        return read(self.path, **defaults | self.keywords)


def reads_data(command: Command, *, optional: bool = False) -> Command:
    """Give a command the FILE argument and the reading options, in place of its `file: DataFile`.

    The command calls ``.read()`` when it is ready, such as after checking its output path. Where the file is
    `optional`, it gets None for the path.
    """
    argument = typer.Argument(
        metavar="FILE", help="Responses and times, long or wide: CSV, xlsx, Parquet, SPSS, Stata or R."
    )
    return with_options(
        command, "file", _PANELS, DataFile, Annotated[Path | None if optional else Path, argument]
    )


def _value(name: str, given: Any) -> Any:
    """An option's value as `irtempo.read` takes it."""
    if name in _COLUMNS and given.lower() == "none":
        return None
    if name == "key" and not _is_file(given):
        entries = split_list([given])
        return _grouped(entries, "--key") if "=" in given else entries if len(entries) > 1 else given
    if name == "screens" and "=" in given:
        return {item: screens[-1] for item, screens in _grouped(split_list([given]), "--screens").items()}
    if _OPTIONS[name].kind is not _CODES:
        return given
    parts = split_list(given)
    if name == "rows":
        return _grouped(parts, "--rows")
    if name == "item_units":
        return {item: units[-1] for item, units in _grouped(parts, "--item-units").items()}
    if name == "not_persons" and parts == ["none"]:
        return []
    return _limits(parts) if name == "time_limit" else parts


def _is_file(text: str) -> bool:
    return os.path.isfile(text)  # noqa: PTH113 - Path raises on a key too long for a file name


def _grouped(parts: list[str], flag: str) -> dict[str, list[str]]:
    """Entries such as a=1, a=2 and b=3 by name. One without a name belongs to the name before it."""
    if "=" not in parts[0]:
        raise ValueError(f"{flag} takes pairs like name=value, not {','.join(parts)}.")
    groups: dict[str, list[str]] = {}
    for part in parts:
        if "=" in part:
            name, part = map(str.strip, part.split("=", 1))
        groups.setdefault(name, []).append(part)
    return groups


def _limits(parts: list[str]) -> float | dict[str, float]:
    try:
        if len(parts) == 1 and "=" not in parts[0]:
            return float(parts[0])
        return {item: float(limit) for item, limit in (part.rsplit("=", 1) for part in parts)}
    except ValueError:
        raise ValueError(f"--time-limit takes a number or pairs like Q1=30, not {','.join(parts)}.") from None
