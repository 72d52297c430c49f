"""The time spent on each item, from clocks that run on and from several visits."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data.audit.cells import centred
from irtempo.data.io.numbers import name_row, raw_times
from irtempo.data.io.rules import Rules
from irtempo.data.io.sparse import columns_of
from irtempo.data.io.values import EPOCH, Values, is_filled
from irtempo.data.names import find_column
from irtempo.data.response_data import ResponseData
from irtempo.errors import DataError, counted

CLOCKS = {
    "cumulative": "The times are running totals, so each item took the difference from the one before.",
    "end": "The times mark the end of each item, so each took the difference from the one before, and a "
    "person's first item has no time.",
    "start": "The times mark the start of each item, so each took the difference to the next, and a person's "
    "last item has no time.",
}
_DAY = 86_400
_SAMPLE = 3000  # cells
_WHICH_EDGE = (
    "If each marks the end of an item, pass "
    + use(time_kind="end")
    + "; if its start, "
    + use(time_kind="start")
    + "."
)
_WHICH_KIND = (
    ", as if the clock was never reset. If they are running totals, pass "
    + use(time_kind="cumulative")
    + "; if each is the time on one item, "
    + use(time_kind="duration")
    + "."
)


def read_times(table: pd.DataFrame, rules: Rules, *, clock: bool) -> tuple[NDArray[np.floating], Rules]:
    """Times as numbers, and the rules with their unit. On a `clock` they may be dates."""
    top = Values(table.iloc[:20, :5].to_numpy(dtype=object).ravel().tolist(), set())
    dated = top.kind == "stamps" and not top.numeric.size
    if not clock:
        if top.kind == "stamps" and rules.time_kind is None and len(top.distinct) > 1:
            raise DataError(
                f"The column '{columns_of(table)[0]}' holds moments, such as "
                f"{top.cells[top.filled.argmax()]}, and not durations. " + _WHICH_EDGE
            )
        return raw_times(table, rules)
    if dated:
        return _since_first(table) / rules.seconds(1.0), rules
    times, rules = raw_times(table, rules)
    times[rules.coded("missing_time", times) & (times != 0)] = np.nan
    if rules.time_unit is None and np.fmax.reduce(times, axis=None) > 100 * EPOCH:
        rules = replace(rules, time_unit="ms")  # since 1970
    elif rules.time_unit is None and _are_days(times[np.isfinite(times)][:1000]):
        times = ((times - np.nanmin(times)) * _DAY).round(3)
    return times, rules


def between(start: NDArray, end: NDArray, person: NDArray[np.integer], rules: Rules) -> NDArray[np.floating]:
    """From start to end; where a person's items all share one start, from each end to the next."""
    time = end - start
    time[time * rules.seconds(1.0) < -_DAY / 2] += _DAY / rules.seconds(1.0)  # a time of day, past midnight
    shared = len(np.unique(person)) < len(person) and pd.Series(start).groupby(person).nunique().max() == 1
    return differences(time, person, np.arange(len(time)), "cumulative") if shared else time.round(6)


def differences(
    clock: NDArray, person: NDArray[np.integer], order: NDArray, kind: str
) -> NDArray[np.floating]:
    """Durations from the readings of a clock, one for each cell.

    The cells follow `order` if the clock mostly rises in it, and otherwise the clock. After a cell without a
    reading the duration is unknown; a running total that falls has been restarted.
    """
    rows = np.lexsort((order, person))
    steps = _steps(clock[rows], person[rows])
    if steps.size and (steps >= 0).mean() < 0.75:
        rows = np.lexsort((clock, person))
    reading, first = clock[rows], np.diff(person[rows], prepend=-1) != 0
    step = np.diff(reading, prepend=np.nan)
    restart = first | (step < 0)
    step[restart] = reading[restart] if kind == "cumulative" else np.nan
    time = np.empty(len(rows))
    time[rows] = np.roll(step, -1) if kind == "start" else step
    return time.round(6)


def refuse_running_totals(raw: ResponseData, order: NDArray) -> None:
    """Refuse times that rise through nearly every test, which the durations of items do not."""
    known = np.flatnonzero(raw.time[:_SAMPLE] >= 0)
    time, person = raw.time[known], raw.person[known]
    least = max(20, 3 * len(np.unique(person)))
    for by in (order[known], raw.item[known]):  # the rows may have been sorted since
        rows = np.lexsort((by, person))
        steps = _steps(time[rows], person[rows])
        if steps.size >= least and (steps >= 0).mean() >= 0.95 and (steps > 0).mean() >= 0.8:
            if pd.Series(time).groupby(person).min().median() > 30 * np.median(steps):  # far from 0
                raise DataError("The times rise from item to item, like the time of day. " + _WHICH_EDGE)
            raise DataError("The times rise from item to item for nearly every person" + _WHICH_KIND)
    if _evenly_spaced(time, person, raw.item[known]):
        raise DataError("Each person's times lie evenly apart, from 0 to their longest" + _WHICH_KIND)


def _evenly_spaced(time: NDArray, person: NDArray[np.integer], item: NDArray[np.integer]) -> bool:
    """Whether times are running totals in an unknown order.

    Those lie a whole item apart, whereas many of a person's durations lie close together. Items of very
    different lengths can keep durations apart too, but put them in nearly the same order for everybody.
    """
    rows = np.lexsort((time, person))
    time, person, item = time[rows], person[rows], item[rows]
    first, end = (np.searchsorted(person, person, side) for side in ("left", "right"))
    usual = np.maximum(time[end - 1] / (end - first), 1e-9)
    steps = (np.diff(time) / usual[1:])[(np.diff(person) == 0) & (end - first >= 5)[1:]]
    close, few = np.count_nonzero(steps < 0.2), 0.12 * steps.size  # among durations, a quarter or more
    if not (close < few - 2.5 * np.sqrt(few) and np.median(steps) > 0.65):
        return False
    place = (np.arange(len(time)) - first + 0.5) / (end - first)
    return not 0 < round(centred(item, place).var() / place.var(), 6) < 0.5


def merge_visits(raw: ResponseData, order: NDArray, rules: Rules) -> tuple[ResponseData, NDArray, str]:
    """One cell for each person and item, the order of these cells, and a sentence on what was done."""
    number = find_column(raw.columns.select_dtypes("number").columns, ["visit", "visitnumber", "attempt"])
    by = order if number is None else raw.columns[number].to_numpy(dtype=float, na_value=0)
    rows = np.lexsort((by, raw.item, raw.person))
    starts = np.setdiff1d(np.arange(len(rows)), raw.repeats)
    last = rows[np.append(starts[1:], len(rows)) - 1]
    kept, time = rows[starts] if rules.visits == "first" else last, raw.time.copy()
    done = f"only the {rules.visits} is kept"
    if rules.visits == "sum":
        # A later look at an item that leaves no answer does not undo the answer given before.
        answered = ~np.isnan(raw.response)
        for name in ("missing_response", "skipped_code", "not_reached_code"):
            answered &= ~rules.coded(name, raw.response)
        latest = np.maximum.reduceat(np.where(answered[rows], np.arange(len(rows)), -1), starts)
        kept = np.where(latest < 0, last, rows[latest])
        coded = rules.coded("missing_time", time) | rules.coded("timed_out_time", time)
        spent = np.exp(time) if rules.log_times else time
        total = np.add.reduceat(np.where(coded, np.nan, spent)[rows], starts)
        # An undeclared negative code must still be refused, and not hide in a sum.
        least = np.minimum.reduceat(np.where(coded, 0, spent)[rows], starts)
        total = np.where(least < 0, least, np.log(total) if rules.log_times else total)
        time[kept] = np.where(coded[last], time[last], total)
        done = "their times are summed, and the last answer is kept"
    cells = np.zeros(len(rows), dtype=bool)
    cells[kept] = True
    merged = replace(replace(raw, time=time).subset(cells=cells), exclusions=())
    sentence = f"There are {counted(raw.repeats.size, 'further visit')} to an item: {done}."
    return merged, np.minimum.reduceat(order[rows], starts), sentence


def _are_days(clock: NDArray) -> bool:
    """Whether a clock counts days as a spreadsheet does: near 45,000, in steps too small for seconds."""
    steps = np.abs(np.diff(clock))
    return bool(steps.size and 30_000 < clock.min() < clock.max() < 60_000 and np.median(steps) < 0.01)


def _steps(time: NDArray, person: NDArray[np.integer]) -> NDArray[np.floating]:
    known = np.isfinite(time)
    return np.diff(time[known])[np.diff(person[known]) == 0]


def _since_first(table: pd.DataFrame) -> NDArray[np.float64]:
    """Dates with times of day, as seconds since the earliest."""
    cells = pd.concat([column for _, column in table.items()], ignore_index=True)
    filled = is_filled(cells)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        readings = [
            pd.to_datetime(cells.where(filled), errors="coerce", utc=True, **how)
            for how in ({"format": "ISO8601"}, {"dayfirst": True}, {"dayfirst": False})
        ]
    # Day and month matter only past midnight, where the right order gives the shorter span.
    dates = min(readings, key=lambda dates: (dates.isna().sum(), dates.max() - dates.min()))
    if (wrong := np.flatnonzero(filled & dates.isna().to_numpy())).size:
        column, row = divmod(wrong[0], len(table))
        raise DataError(
            f"'{cells[wrong[0]]}' in column '{table.columns[column]}', {name_row(table.index, row)} is not a "
            "date and time like the others."
        )
    return (dates - dates.min()).dt.total_seconds().to_numpy().reshape(table.shape[::-1]).T.copy()
