"""Limits on single items that were not declared: times pile up at a maximum, or stop short at one."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from irtempo.advice import Message, use
from irtempo.data.audit.wording import finding
from irtempo.data.limits import LATEST_CUT, reaches
from irtempo.data.records import Finding, Status
from irtempo.data.response_data import ResponseData

TIME_CODES = [10.0**digits - less for digits in range(2, 10) for less in (0, 1, 2, 0.1, 0.01)]
"""Numbers that loggers and statistics packages use for "not recorded"."""

_FEWEST = 5


def undeclared_limits(data: ResponseData) -> Iterator[Finding]:
    """Time-outs that were logged at the limit, or else those that were logged without a time."""
    yield from list(_piles(data)) or _ceilings(data)


def _piles(data: ResponseData) -> Iterator[Finding]:
    _, item, seconds, censored = data.times
    if censored.any():
        item, seconds = item[~censored], seconds[~censored]
    size = len(data.items)
    longest = np.zeros(size)
    np.maximum.at(longest, item, seconds)
    near = seconds >= 0.9 * longest[item]
    item, seconds = item[near], seconds[near]
    exact = np.bincount(item[seconds == longest[item]], minlength=size) >= _FEWEST
    # A clock that enforces a limit runs a little late, so a pile may be spread above a round number.
    limit = np.where(exact, longest, [_round_near(top, math.floor) for top in longest])
    at_top = seconds >= limit[item]
    pile, below = (np.bincount(item[cells], minlength=size) for cells in (at_top, ~at_top))
    piled = (pile >= _FEWEST) & (pile > np.where(exact, below / 4, 2 * below + 7))
    highest = limit == limit.max()  # in a class, only the items together show a common limit
    if pile[highest].sum() >= max(_FEWEST + 2, 2 * below[highest].sum(), 2 * highest.sum()):
        piled |= highest
    piled &= (longest >= 10) | (below > 0)  # short times in whole seconds tie by themselves
    if data.time_limits is not None:
        piled &= exact | np.isnan(data.time_limits)
        piled &= ~reaches(longest + data.time_resolution, data.time_limits)  # the last step before a limit
    if piled.any():
        tops = np.unique(limit[piled])
        shown = f"{tops[0]:g} s" if len(tops) == 1 else f"{tops[0]:g} to {tops[-1]:g} s"
        message = (
            f"On {{count}} [item|items], {pile[piled].sum():,} times pile up at the maximum, {shown}: "
            "{labels}. If that is a limit, pass " + _declaring(data, np.where(piled, limit, np.nan))
        ) + " so that they count as censored."
        if (code := _in_own_unit(data, tops[-1])) in TIME_CODES[5:]:
            message += " If it is a code, pass " + use(missing_time=code) + "."
        yield from finding("time_limit", message, data.items[piled])


def _ceilings(data: ResponseData) -> Iterator[Finding]:
    _, item, seconds, _ = data.times
    if data.time_limits is not None or any(rule.rule.startswith("time above") for rule in data.exclusions):
        return
    size = len(data.items)
    timed = np.bincount(item, minlength=size)
    lost = np.isnan(data.time) & (timed > 0)[data.item] & (data.status != Status.NOT_REACHED.value)
    lost &= (data.status != Status.ANSWERED.value) | ~np.isnan(data.response)  # not those set aside
    failed = lost & ~(data.response > 0)
    absent = len(data.persons) * size - len(data.item)
    limit = np.full(size, np.nan)
    # Lost times make a limit likely, and then a small class can show it.
    likely = failed.sum() >= max(_FEWEST, 0.9 * lost.sum())
    if (likely and _stops_short(seconds, 10)) or (
        lost.sum() + absent >= _FEWEST and _stops_short(seconds, 40)
    ):
        limit[:] = _round_near(seconds.max(), math.ceil)
    elif likely:
        by_item = np.split(seconds[np.argsort(item, kind="stable")], np.cumsum(timed)[:-1])
        for one in np.flatnonzero(np.bincount(data.item[failed], minlength=size) >= _FEWEST):
            if _stops_short(by_item[one], 25):
                limit[one] = _round_near(by_item[one].max(), math.ceil)
    if (limited := ~np.isnan(limit)).any():
        count = np.count_nonzero(lost & limited[data.item])
        gone = f"{count:,} cells have no time" if count else "some items are missing from persons' records"
        scored = (lost & limited[data.item] & ~np.isnan(data.response)).any()
        extra = {"timed_out_time": "blank"} if scored else {} if count else {"all_presented": True}
        whose = "the times" if limited.all() else "on {count} [item|items] ({labels}) the times"
        message = (
            f"The slowest answers seem to be lost: {whose} stop abruptly at {np.nanmax(limit):g} s, and "
            f"{gone}. If those timed out, pass " + _declaring(data, limit, **extra)
        ) + " so that they count as censored."
        yield from finding("time_limit", message, data.items[limited])


def _stops_short(seconds: NDArray[np.float64], top: int) -> bool:
    """Whether the `top` longest times lie much closer together than the next; a tail thins out instead."""
    if len(seconds) < 5 * top:
        return False
    longest = np.sort(np.partition(seconds, -4 * top)[-4 * top :])[::-1]
    levels = np.unique(seconds if longest[0] == longest[-1] else longest)
    if len(levels) < 2:
        return False
    grain = levels[-1] - levels[-2]
    if len(np.unique(longest)) < 4:  # coarse times: the last value is as common as those before it
        last, earlier = (np.count_nonzero(seconds == value) for value in (levels[-1], levels[-1] - 2 * grain))
        return bool(longest[0] >= 10 * grain and last >= 2 * top and last > earlier / 2)
    rounding = np.diff(levels).min() / 2
    return bool(longest[0] - longest[top - 1] + rounding < 0.5 * (longest[top - 1] - longest[-1]))


def _round_near(seconds: float, direction: Callable[[float], int]) -> float:
    """The roundest number that a clock's delay or a gap in the data could put at this distance."""
    for digits in range(3 if seconds > 0 else 0):
        place = 10.0 ** (math.floor(math.log10(seconds)) - digits)
        rounded = round(direction(round(seconds / place, 9)) * place, 9)
        if 1 / LATEST_CUT <= rounded / seconds <= LATEST_CUT:
            return rounded
    return seconds


def _in_own_unit(data: ResponseData, seconds: float) -> float:
    return float(f"{seconds / data.time_unit:.12g}")


def _declaring(data: ResponseData, limit: NDArray[np.float64], **more: object) -> Message:
    """Advice to declare limits, NaN for none: as one number, if that cuts no other item's times short."""
    limited, highest = ~np.isnan(limit), np.nanmax(limit)
    common = highest == np.nanmin(limit) and np.nanmax(data.time) <= LATEST_CUT * highest
    if common and data.time_limits is None:
        return use(time_limit=_in_own_unit(data, highest), **more)
    if data.time_limits is not None:
        limit = np.where(limited, limit, data.time_limits)
    limits = {label: _in_own_unit(data, one) for label, one in zip(data.items, limit, strict=True) if one > 0}
    return use(time_limit=limits, **more)
