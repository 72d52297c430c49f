"""What the user declares about raw responses and times."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, TypedDict, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data.labels import as_index, locate
from irtempo.data.names import MILLISECONDS, UNITS
from irtempo.data.records import Rapid, TimeKind
from irtempo.errors import DataError, listed

type Codes = float | str | Sequence[float | str] | None
type Labels = Any  # one label, or several
type Key = str | os.PathLike[str] | Mapping[Any, Any] | Sequence[Any] | pd.Series | pd.DataFrame | None
Visits = Literal["sum", "first", "last"]
Treatment = Literal["recorded", "missing", "wrong"]

MAX_CATEGORIES = 101
MAX_CELLS = 200_000_000

RESPONSE_FIELDS = ("missing_response", "skipped_code", "not_reached_code")
TIME_FIELDS = ("missing_time", "timed_out_time")


class Options(TypedDict, total=False):
    """The fields of `Rules`, as keyword arguments."""

    time_unit: str | float | None
    item_units: Mapping[Any, str | float] | None
    log_times: bool
    missing_response: Codes
    missing_time: Codes
    skipped_code: Codes
    not_reached_code: Codes
    timed_out_time: Codes
    lowest_code: int | None
    highest_code: int | None
    time_limit: float | Mapping[Any, float] | pd.Series | None
    min_time: float | None
    max_time: float | None
    out_of_bounds: Literal["time", "both"]
    skipped: Treatment
    not_reached: Treatment
    timed_out: Treatment
    all_presented: bool
    repeated: bool
    visits: Visits | None
    time_kind: TimeKind | None
    time_resolution: float | None
    screens: str | Mapping[Any, Any] | None
    screen_time: Literal["whole", "share"]
    key: Key
    reverse: Labels
    rows: Mapping[Any, Any] | None
    not_persons: Labels
    leave_out: Labels
    rapid: Rapid
    decimal: str | None


@dataclass(frozen=True, kw_only=True)
class Rules:
    """How to understand raw data. `read`, `from_long` and `from_wide` take these as keyword arguments.

    Parameters
    ----------
    time_unit : {"ms", "s", "min", "h"} or float, optional
        The unit of the times, limits and bounds; a number is the unit's length in seconds. By default the
        unit that ends the time column's name, or else seconds. "m:ss" and "h:mm" say how to read 9:05.
    item_units : mapping from item to unit, optional
        For items whose times are in another unit than `time_unit`. Limits and bounds are not.
    log_times : bool
        The times are natural logarithms. Limits and bounds are not.
    missing_response, missing_time : number, text or a list of them, optional
        Codes for "not recorded".
    skipped_code, not_reached_code : number, text or a list of them, optional
        Response codes that give a status.
    timed_out_time : number, text or a list of them, optional
        Time codes for "timed out". "blank" stands for a response without a time.
    lowest_code, highest_code : int, optional
        The range of the response codes. They count from 0, unless ample data use 1 and higher codes and
        never 0.
    time_limit : float or mapping from item to float, optional
        Times at or above it, and presented items with neither response nor time, are timed out.
    min_time, max_time : float, optional
        Times outside these bounds are removed.
    out_of_bounds : {"time", "both"}
        Whether the bounds remove only the time, or the response too.
    skipped, not_reached, timed_out : {"recorded", "missing", "wrong"}
        The response of such cells: whatever the data hold, none, or the lowest category.
    all_presented : bool
        In wide data, a blank cell was presented, and so was skipped, not reached or timed out.
    repeated : bool
        A person may meet an item more than once.
    visits : {"sum", "first", "last"}, optional
        Make one cell of a person's visits to an item: sum the times and keep the last answer, or keep one
        visit. In a wide table, keep each person's first or last row.
    time_kind : {"duration", "cumulative", "start", "end"}, optional
        The times are each item's own, running totals from 0, or a clock read at each item's start or end.
    time_resolution : float, optional
        The step to which times were rounded, so that each counts as an interval; 0 takes them as exact. By
        default it is found from the times, and used if it is coarse enough to matter.
    screens : str or mapping from item to screen, optional
        For items that were timed together: the column that names each item's screen, or "auto" to join
        neighbours whose times are equal. The screen's time is kept once, on its first item.
    screen_time : {"whole", "share"}
        Whether a cell holds its screen's whole time, or a part that adds up to it.
    key : path, mapping, Series, DataFrame, list or str, optional
        The right options, by which the responses are scored: a table of items and keys, a mapping from item
        to one or several options, a list in the items' order, or the name of a key row or column.
    reverse : labels, optional
        Items whose codes run the other way.
    rows : mapping from column to a value or a list of them, optional
        Read only the rows that hold these.
    not_persons : labels, optional
        The rows, such as totals, that are not persons. The reader then looks for no others.
    leave_out : labels, optional
        Items that are not to be read.
    rapid : {"set_aside", "keep"}
        Whether calibration leaves out rapid guesses, where the data hold a distinct group of them.
    decimal : {".", ","}, optional
        The decimal mark, for text that leaves it open.
    """

    time_unit: str | float | None = None
    item_units: Mapping[Any, str | float] | None = None
    log_times: bool = False
    missing_response: Codes = None
    missing_time: Codes = None
    skipped_code: Codes = None
    not_reached_code: Codes = None
    timed_out_time: Codes = None
    lowest_code: int | None = None
    highest_code: int | None = None
    time_limit: float | Mapping[Any, float] | pd.Series | None = None
    min_time: float | None = None
    max_time: float | None = None
    out_of_bounds: Literal["time", "both"] = "time"
    skipped: Treatment = "recorded"
    not_reached: Treatment = "missing"
    timed_out: Treatment = "recorded"
    all_presented: bool = False
    repeated: bool = False
    visits: Visits | None = None
    time_kind: TimeKind | None = None
    time_resolution: float | None = None
    screens: str | Mapping[Any, Any] | None = None
    screen_time: Literal["whole", "share"] = "whole"
    key: Key = None
    reverse: Labels = None
    rows: Mapping[Any, Any] | None = None
    not_persons: Labels = None
    leave_out: Labels = None
    rapid: Rapid = "set_aside"
    decimal: str | None = None

    def __post_init__(self) -> None:
        choices = dict.fromkeys(("skipped", "not_reached", "timed_out"), get_args(Treatment))
        choices |= {"out_of_bounds": ("time", "both"), "rapid": get_args(Rapid)}
        choices |= {"screen_time": ("whole", "share")}
        optional = {"visits": get_args(Visits), "time_kind": get_args(TimeKind)}
        choices |= {name: allowed for name, allowed in optional.items() if getattr(self, name) is not None}
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(
                    use(**{name: ...}) + f" takes {listed(allowed)}, not {getattr(self, name)!r}."
                )
        for name in ("lowest_code", "highest_code"):
            if not isinstance(getattr(self, name), int | np.integer | None):
                raise ValueError(use(**{name: ...}) + f" takes a whole number, not {getattr(self, name)!r}.")
        if not 0 <= (self.min_time or 0) < (math.inf if self.max_time is None else self.max_time):
            raise ValueError(use(min_time=...) + " must be at least 0 and below " + use(max_time=...) + ".")
        self.seconds(1.0)
        if not (
            isinstance(self.time_resolution, Real | None) and 0 <= (self.time_resolution or 0) < math.inf
        ):
            raise ValueError(use(time_resolution=...) + f" takes 0 or a step, not {self.time_resolution!r}.")
        if isinstance(self.screens, pd.Series):
            object.__setattr__(self, "screens", self.screens.to_dict())
        if not isinstance(self.screens, str | Mapping | None):
            raise ValueError(use(screens=...) + " takes a column, 'auto' or a mapping from item to screen.")
        if not isinstance(self.item_units, Mapping | None):
            raise ValueError(use(item_units=...) + " takes a mapping from item to unit.")

    def seconds(self, times: Any) -> Any:
        """Times in the declared unit, as seconds."""
        unit = "s" if self.time_unit in (None, "m:ss", "h:mm") else self.time_unit
        if isinstance(unit, str):
            name = UNITS.get(unit.lower()) or UNITS.get(unit.lower() + "s")
            length = MILLISECONDS[name] if name else math.nan
        else:
            length = unit * 1000
        if not 0 < length < math.inf:
            raise ValueError(
                use(time_unit=...) + f" takes {listed(MILLISECONDS)} or a length in seconds, not {unit!r}."
            )
        # Dividing by 1000 gives exactly the number one would write in seconds; multiplying by .001 does not.
        return (
            times if length == 1000 else times / (1000 / length) if length < 1000 else times * (length / 1000)
        )

    def limits(self, items: pd.Index) -> NDArray[np.float64] | None:
        """Each item's limit in seconds, NaN where it has none."""
        if self.time_limit is None:
            return None
        limits = np.full(len(items), np.nan)
        if isinstance(self.time_limit, Mapping | pd.Series):
            given = pd.Series(self.time_limit, dtype=float).dropna()
            positions = locate(given.index, items)
            if (positions < 0).any():
                raise DataError(
                    use(time_limit=...) + f" names unknown items: {listed(given.index[positions < 0])}."
                )
        else:
            given, positions = pd.Series([self.time_limit], dtype=float), np.arange(len(items))
        if not given.between(0, math.inf, inclusive="neither").all():
            raise ValueError(use(time_limit=...) + " must be positive and finite.")
        limits[positions] = given
        return self.seconds(limits)

    def places(self, name: str, items: pd.Index) -> NDArray[np.intp]:
        """The positions of the items in the field `name`."""
        labels = getattr(self, name)
        labels = as_index([labels] if np.isscalar(labels) else labels)
        if ((positions := locate(labels, items)) < 0).any():
            raise DataError(use(**{name: ...}) + f" names unknown items: {listed(labels[positions < 0])}.")
        return positions

    def codes(self, name: str) -> list[float | str]:
        """The codes in the field `name`, each as a number or else as text in lower case."""
        return _parsed(getattr(self, name))

    def words(self, fields: Sequence[str]) -> dict[str, float]:
        """The text codes of responses or of times, each with a number to stand for it that no data hold."""
        codes = (code for name in fields for code in self.codes(name))
        texts = sorted({code for code in codes if isinstance(code, str)})
        return {text: -7_654_321.0 - k for k, text in enumerate(texts)}

    def coded(self, name: str, values: NDArray[np.floating]) -> NDArray[np.bool_]:
        """Where the values hold one of the codes in the field `name`."""
        found = np.zeros(values.shape, dtype=bool)
        words = self.words(TIME_FIELDS if name in TIME_FIELDS else RESPONSE_FIELDS)
        for code in self.codes(name):
            found |= values == (words[code] if isinstance(code, str) else code)
        return found


def _parsed(codes: Codes) -> list[float | str]:
    """Each code as a number, or else as text in lower case."""
    parsed: list[float | str] = []
    for code in [] if codes is None else [codes] if np.isscalar(codes) else list(codes):
        try:
            parsed.append(float(code))
        except ValueError:
            parsed.append(str(code).strip().lower())
    return parsed


def require_size(cells: int) -> None:
    """Refuse more cells than the package is made for."""
    if cells > MAX_CELLS:
        raise DataError(
            f"The data have {cells:,} cells, and the limit is {MAX_CELLS:,}. Split them by person, or give "
            "a sparse design as a long table."
        )
