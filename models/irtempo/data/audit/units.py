"""Times in another unit than the one declared: all of them, or those of some items, persons or cells."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data.audit.cells import centred, means
from irtempo.data.audit.scores import credit
from irtempo.data.audit.wording import finding
from irtempo.data.names import MILLISECONDS
from irtempo.data.records import Finding
from irtempo.data.response_data import ResponseData

_USUAL_MEDIAN = 0.15, 300.0  # seconds
_SAMPLE = 20_000
_UNITS = {60_000: "minutes and milliseconds", 1000: "seconds and milliseconds", 60: "minutes and seconds"}


def odd_scale(data: ResponseData) -> Iterator[Finding]:
    """What `time_scale` finds, or else the mixed units that are its cause. Quick where times are usual."""
    if found := list(time_scale(data)):
        yield from list(mixed_units(data)) or found


def time_scale(data: ResponseData) -> Iterator[Finding]:
    """Times that seem to be in another unit, or logarithms, or that are very long."""
    times = _some_times(data)
    if not times.size:
        return
    median = float(np.median(times))
    if median > _USUAL_MEDIAN[1]:
        advice = "If the times are in milliseconds, pass " + use(time_unit="ms") + "."
        message = f"The median time is {median:,.0f} s, which is long for one item. " + advice
        yield Finding("time_unit", message)
        return
    if median < _USUAL_MEDIAN[0]:
        advice = "Check the unit: " + use(time_unit=...) + " takes 'ms', 's', 'min' or 'h'."
        yield Finding("time_unit", f"The median time is {median:.2g} s, too short for a response. " + advice)
    # Times lean to the right; their logarithms are small, close together and about symmetric.
    small = times.size >= 200 and median > 1.5 and times.max() < 14 and 0 < times.std() < 0.3 * median
    if small and pd.Series(times).skew() < 0.2 and data.time_limits is None:
        advice = "If they are logarithms, pass " + use(log_times=True) + "."
        message = f"The times lie evenly around {median:.1f}, without a long tail. " + advice
        yield Finding("log_times", message)
    if (long := data.time > max(3600, 30 * median)).any():
        longest = np.nanargmax(data.time)
        message = (
            f"{long.sum():,} times exceed an hour, up to {data.time[longest] / 3600:,.1f} hours, for "
            f"{data.name_cell(longest)}. They are kept; " + use(max_time=...) + " removes them."
        )
        yield Finding("long_times", message, tuple(data.persons[np.unique(data.person[long])].tolist()))


def mixed_units(data: ResponseData) -> Iterator[Finding]:
    """Items, persons or single times that stand apart from the others by the ratio of two units."""
    person, item, seconds, _ = data.times
    if seconds.size < 10:
        return
    log_time = np.log(seconds)
    intensity = means(item, log_time, len(data.items))
    residual = log_time - intensity[item]
    slowness = means(person, residual, len(data.persons))
    # A level that rests on one or two times may be that of a rapid guess.
    intensity[np.bincount(item, minlength=len(intensity)) < 3] = np.nan
    steady = np.where(np.bincount(person, minlength=len(slowness)) < 3, np.nan, slowness)

    def named(odd: NDArray, owner: NDArray, factor: int, whose: str) -> str:
        theirs, others = (np.median(seconds[cells]) for cells in (odd[owner], ~odd[owner]))
        return (
            f"The times of {{count}} [{whose}|{whose}s] have a median of {theirs:,.5g} s, and the others of "
            f"{others:,.5g} s, as if the data mixed {_UNITS[factor]}: {{labels}}. "
            + ("Convert them to one unit" if whose == "person" else _item_units(data, odd, theirs, others))
            + ", or use the answers alone with "
            + use(time=None)
            + "."
        )

    for factor in _UNITS:
        if (odd := _apart(steady, factor)).any():
            short = odd if np.median(slowness[odd]) < np.nanmedian(slowness[~odd]) else ~odd
            if not _may_be_guessing(data, short, factor):
                kind = "mixed_units" if factor > 60 or odd.sum() >= 3 else "unit_in_doubt"
                yield from finding(kind, named(odd, person, factor, "person"), data.persons[odd])
                return
        if (odd := _apart(intensity, factor)).any():
            low, high = np.exp(sorted(np.nanmedian(intensity[side]) for side in (odd, ~odd)))
            if (
                factor > 60 or low < 2 or (high > 600 and odd.sum() >= 3)
            ):  # an essay does take 60 times longer
                kind = "mixed_units" if factor > 60 else "unit_in_doubt"
                yield from finding(kind, named(odd, item, factor, "item"), data.items[odd])
                return
    if (odd := _apart(log_time, 1000)).sum() >= max(5, 0.01 * len(odd)):
        low, high = sorted(np.median(seconds[side]) for side in (odd, ~odd))
        short = np.nan_to_num(slowness) < np.nanmedian(slowness) - np.log(1000) / 2
        guessed = short.any() and _may_be_guessing(data, short, 1000)
        if (low < 0.1 and not guessed) or high > 1000:  # otherwise the short ones may be rapid guesses
            first = np.flatnonzero(~np.isnan(data.time))[odd.argmax()]
            message = (
                f"{odd.sum():,} times differ from the others about a thousandfold ({low:,.5g} s against "
                f"{high:,.5g} s), first for {data.name_cell(first)}, as if the data mixed {_UNITS[1000]}. "
                "Convert them to one unit, or use the answers alone with " + use(time=None) + "."
            )
            yield Finding("mixed_units", message, tuple(data.persons[np.unique(person[odd])].tolist()))


def _item_units(data: ResponseData, odd: NDArray[np.bool_], theirs: float, others: float) -> str:
    """Advice on the unit of some items, or of all the others, that leaves the most usual times."""
    repairs = [
        (abs(np.log(target / 15)), dict.fromkeys(data.items[items], unit))
        for items, median, target in ((odd, theirs, others), (~odd, others, theirs))
        for unit, length in MILLISECONDS.items()
        if abs(np.log(median * length / 1000 / data.time_unit / target)) < 0.3 * abs(np.log(theirs / others))
    ]
    return "If so, pass " + use(item_units=min(repairs, key=lambda one: one[0])[1] if repairs else ...)


def _apart(levels: NDArray[np.float64], factor: int) -> NDArray[np.bool_]:
    """The smaller of two distinct groups of log times that differ by about this factor, or else none."""
    known, step = ~np.isnan(levels), np.log(factor)
    if known.sum() < 2 or np.nanmax(levels) - np.nanmin(levels) < step / 2:
        return np.zeros(len(levels), dtype=bool)
    middle = np.quantile(levels[known], 0.5, method="lower")
    for side in (1, -1):
        odd = side * (levels - middle) > step / 2
        if odd.any():
            theirs, others = levels[odd], levels[known & ~odd]
            distance = abs(np.median(theirs) - np.median(others))
            spread = max(1.48 * np.median(np.abs(group - np.median(group))) for group in (theirs, others))
            if abs(distance - step) < 0.2 * step and distance > 5 * spread:
                return odd
    return np.zeros(len(levels), dtype=bool)


def _may_be_guessing(data: ResponseData, short: NDArray[np.bool_], factor: int) -> bool:
    """Whether the persons with short times may be rushing, and not timed in another unit.

    Those who rush are a minority, and score low or take no longer over long items. Times too short for a
    human, as from a key held down, need both signs.
    """
    person, item, seconds, _ = data.times
    theirs = short[person]
    if theirs.mean() > 0.5 or (median := np.median(seconds[theirs])) >= 15:
        return False
    human, low = median > 0.1, False
    if data.answers.item.size:
        surplus, own = centred(data.answers.item, credit(data)), short[data.answers.person]
        low = bool(own.any() and not own.all() and surplus[own].mean() < surplus[~own].mean() - 0.1)
    if low and human:
        return True
    if not (low or (human and factor == 60)):
        return False
    length = means(item[~theirs], np.log(seconds[~theirs]), len(data.items))[item]
    cells = theirs & ~np.isnan(length)
    length, taken = (centred(person[cells], values) for values in (length[cells], np.log(seconds[cells])))
    together = length @ taken
    return not together > max(0.5 * length @ length, 3 * np.sqrt(np.sum((length * taken) ** 2)))


def _some_times(data: ResponseData) -> NDArray[np.float64]:
    """All the times, or a fixed sample of a great many."""
    times = data.time
    if times.size > _SAMPLE:
        times = times[np.random.default_rng(0).integers(times.size, size=_SAMPLE)]
    return times[~np.isnan(times)]
