"""Checks of the cells for what is doubtful but possible. Each yields its findings."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import Message, use
from irtempo.data.io.codes import TIME_CODES
from irtempo.data.records import Finding, Status
from irtempo.data.response_data import ResponseData
from irtempo.errors import listed

_USUAL_MEDIAN = 0.15, 300.0  # seconds
_SAMPLE = 200_000


def finding(kind: str, message: str, labels: pd.Index) -> Iterator[Finding]:
    """A finding if there are labels; ``{count}``, ``{labels}`` and ``[singular|plural]`` are filled in."""

    def filled(text: str) -> str:
        text = re.sub(r"\[([^|\]]*)\|([^]]*)\]", r"\1" if len(labels) == 1 else r"\2", text)
        return text.replace("{count}", f"{len(labels):,}").replace("{labels}", listed(labels))

    if len(labels):
        yield Finding(kind, Message(message).edited(filled), tuple(labels.tolist()))


def time_scale(data: ResponseData) -> Iterator[Finding]:
    """Times that seem to be in another unit, or logarithms, or that are very long."""
    times = _some_times(data)
    if not times.size:
        return
    median = float(np.median(times))
    if median > _USUAL_MEDIAN[1]:
        advice: str = "If the times are in milliseconds, pass " + use(time_unit="ms") + "."
        yield Finding(
            "time_unit", f"The median time is {median:,.0f} s, which is long for one item. " + advice
        )
        return
    if median < _USUAL_MEDIAN[0]:
        advice = "Check the unit: " + use(time_unit=...) + " takes 'ms', 's', 'min' or 'h'."
        yield Finding("time_unit", f"The median time is {median:.2g} s, too short for a response. " + advice)
    # Times lean to the right; their logarithms are small, close together and about symmetric.
    small = times.size >= 200 and median > 1.5 and times.max() < 14 and 0 < times.std() < 0.3 * median
    if small and pd.Series(times).skew() < 0.2 and data.time_limits is None:
        advice = "If they are logarithms, pass " + use(log_times=True) + "."
        yield Finding(
            "log_times", f"The times lie evenly around {median:.1f}, without a long tail. " + advice
        )
    if (long := data.time > max(3600, 30 * median)).any():
        longest = np.nanargmax(data.time)
        message = (
            f"{long.sum():,} times exceed an hour, up to {data.time[longest] / 3600:,.1f} hours, for "
            f"{data.name_cell(longest)}. They are kept; " + use(max_time=...) + " removes them."
        )
        yield from finding("long_times", message, data.persons[np.unique(data.person[long])])


def wrong_tails(data: ResponseData) -> Iterator[Finding]:
    """People whose last items are all wrong and untimed, as if not reached."""
    untimed = np.isnan(data.time)
    suspect = untimed & (data.response == 0) & (data.status == Status.ANSWERED.value)
    if not suspect.any() or untimed.all():
        return
    order = data.order
    last_timed = np.full(len(data.persons), -np.inf)
    np.maximum.at(last_timed, data.person[~untimed], order[~untimed].astype(float))
    timed_item = np.bincount(data.item[~untimed], minlength=len(data.items)) > 0
    tail = (order > last_timed[data.person]) & timed_item[data.item]
    length, spoilt = (
        np.bincount(data.person[tail & m], minlength=len(last_timed)) for m in (suspect, data.response > 0)
    )
    people = (length >= 2) & (spoilt == 0) & np.isfinite(last_timed)
    # Times lost at random leave such tails too, but no more often than elsewhere in the test.
    by_chance = len(last_timed) * untimed[~tail & timed_item[data.item]].mean() ** 2
    if people.sum() > by_chance + 3 * np.sqrt(by_chance) and (length[people].max() > 2 or people.sum() > 2):
        message = (
            "{count} [person ends|persons end] the test with a run of wrong answers that have no times: "
            "{labels}. If they never reached those items, blank the responses or give them the status "
            "'not reached'; as they stand they count as wrong."
        )
        yield from finding("wrong_tail", message, data.persons[people])


def time_piles(data: ResponseData) -> Iterator[Finding]:
    """Many equal times at an item's maximum, which suggest a limit, or at a number used as a code."""
    _, item, seconds, censored = data.times
    if censored.any():
        item, seconds = item[~censored], seconds[~censored]
    longest = np.zeros(len(data.items))
    np.maximum.at(longest, item, seconds)
    near = seconds >= 0.9 * longest[item]
    item, seconds = item[near], seconds[near]
    at_top = seconds == longest[item]
    pile, below = (np.bincount(item[cells], minlength=len(longest)) for cells in (at_top, ~at_top))
    # Short times in whole seconds tie by themselves.
    piled = (pile >= 5) & (pile > below / 4) & ((longest >= 10) | (below > 0))
    if piled.any():
        tops = np.unique(longest[piled])
        limit = f"{tops[0]:g} s" if len(tops) == 1 else f"{tops[0]:g} to {tops[-1]:g} s"
        code = " If it is a code, pass " + use(missing_time=...) + "." if tops[-1] in TIME_CODES[5:] else ""
        message = (
            f"On {{count}} [item|items], {pile[piled].sum():,} times pile up at the maximum, "
            f"{limit}: {{labels}}. If "
            f"that is a limit, pass " + use(time_limit=...) + " so that they count as censored." + code
        )
        yield from finding("time_limit", message, data.items[piled])


def time_ceiling(data: ResponseData) -> Iterator[Finding]:
    """Empty cells beside times that stop abruptly, as when time-outs are left blank."""
    empty = (data.status == Status.SKIPPED.value) & np.isnan(data.time)
    if data.time_limits is not None or empty.sum() < 5:
        return
    longest = np.fmax.reduce(data.time)
    if np.count_nonzero((data.time > 0.97 * longest) & (data.time < longest)) >= 10:
        message = (
            f"{empty.sum():,} skipped items have no time, "
            f"and the other times stop abruptly at {longest:g} s. "
            "If those items timed out, pass " + use(time_limit=...) + " so that they count as censored."
        )
        yield Finding("time_limit", message)


def unlinked_forms(data: ResponseData) -> Iterator[Finding]:
    """Groups of items that no person connects."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    person, item = (data.answers if data.answers.item.size else data.times)[:2]
    if not item.size or (np.bincount(person).max() == len(data.items) and not data.repeats.size):
        return
    same = person[1:] == person[:-1]  # a chain through each person's items links them all
    links = coo_array((same[same], (item[:-1][same], item[1:][same])), shape=(len(data.items),) * 2)
    group = connected_components(links, directed=False)[1]
    seen = np.bincount(item, minlength=len(data.items)) > 0
    groups, first = np.unique(group[seen], return_index=True)
    if len(groups) > 1:
        shown = "; ".join(listed(data.items[seen & (group == one)], 3) for one in groups[:4])
        message = (
            f"The items fall into {len(groups):,} forms that share no person and no item ({shown}). Their "
            "scales agree only if the groups who took them are equally able and fast."
        )
        yield Finding("unlinked_forms", message, tuple(data.items[seen][first].tolist()))


def is_tailored(data: ResponseData) -> bool:
    """Whether persons got many different sets of items, and which they got goes with their other answers."""
    person, item, category = data.answers
    count = np.bincount(person)
    if not item.size or item.size > 0.8 * np.count_nonzero(count) * len(data.items):
        return False
    sets = np.bincount(person, np.random.default_rng(0).random(len(data.items))[item])
    if len(np.unique(sets)) < 20:  # a few fixed forms
        return False
    rest = (np.bincount(person, category)[person] - category) / np.maximum(count[person] - 1, 1)
    rest -= rest.mean()
    takers = np.bincount(item)
    between = np.sum(np.bincount(item, rest) ** 2 / np.maximum(takers, 1))
    by_chance = np.count_nonzero(takers) * rest.var()
    return bool(between > 2 * by_chance + 0.1 * np.sum(rest**2))


def _some_times(data: ResponseData) -> NDArray[np.float64]:
    """All the times, or a fixed sample of a great many."""
    times = data.time
    if times.size > _SAMPLE:
        times = times[np.random.default_rng(0).integers(times.size, size=_SAMPLE)]
    return times[~np.isnan(times)]


ON_READING: list[Callable[[ResponseData], Iterator[Finding]]] = [time_scale, wrong_tails]
ON_READING_KINDS = {"time_unit", "log_times", "long_times", "wrong_tail"}
