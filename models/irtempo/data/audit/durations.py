"""Times that are not the duration of one item: a running clock, a constant, or the time of a whole page."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data.audit.cells import in_order, means
from irtempo.data.audit.wording import finding
from irtempo.data.records import Finding, Status
from irtempo.data.response_data import ResponseData

_FEWEST_STEPS = 20
_OTHER_COLUMN = (
    "Name the column of durations with " + use(time=...) + ", or use the answers alone with " + use(time=None)
) + "."


def not_durations(data: ResponseData) -> Iterator[Finding]:
    """The first explanation that fits, from each step between two items that a person took in turn."""
    cells = in_order(data, ~np.isnan(data.time) & (data.status != Status.TIMED_OUT.value))
    step = data.person[cells[1:]] == data.person[cells[:-1]]
    before, after = cells[:-1][step], cells[1:][step]
    if len(after) < _FEWEST_STEPS:
        return
    for check in (_same_for_a_person, _same_for_an_item, _clock, _shared):
        if found := list(check(data, before, after)):
            yield from found
            return


def _same_for_a_person(data: ResponseData, before: NDArray, after: NDArray) -> Iterator[Finding]:
    if np.mean(data.time[before] == data.time[after]) >= 0.98:
        message = (
            "Each person has the same time on every item, so it is not the time spent on one item. It may be "
            "that of the whole test, or the number of a wave. " + _OTHER_COLUMN
        )
        yield Finding("constant_times", message)


def _clock(data: ResponseData, before: NDArray, after: NDArray) -> Iterator[Finding]:
    """Durations go a little down about as often as a little up. A clock does not, even if it is reset."""
    if data.time_kind == "duration":
        return
    change = np.log2(data.time[after] / data.time[before])
    moves = np.count_nonzero(change)
    up, down = (np.count_nonzero((sign * change > 0) & (sign * change < 1)) for sign in (1, -1))
    several = len(after) >= 1.5 * len(np.unique(data.person[after]))
    one_way = several and max(up, down) >= max(_FEWEST_STEPS, moves / 2) and min(up, down) <= 0.04 * moves
    if np.median(data.time[after]) > 3600 and np.median(np.abs(change[change != 0])) < 0.02:
        message = (
            f"The times are large (such as {data.time[after[0]]:.10g}) and hardly differ within a person, so "
            "they are readings of a clock and not durations. If each marks the end of an item, pass "
        )
        yield Finding("running_times", message + use(time_kind="end") + ". " + _OTHER_COLUMN)
    elif one_way and up > down:
        message = (
            "Each person's times only rise from item to item, as on a clock that was not reset. "
            "If they count from the start of the test, pass "
        )
        yield Finding("running_times", message + use(time_kind="cumulative") + ". " + _OTHER_COLUMN)
    elif one_way:
        message = (
            "Each person's times only fall from item to item, like the time that remains, so they are not "
            "durations. "
        )
        yield Finding("running_times", message + _OTHER_COLUMN)


def _same_for_an_item(data: ResponseData, before: NDArray, after: NDArray) -> Iterator[Finding]:
    cells = np.zeros(len(data.item), dtype=bool)
    cells[before] = cells[after] = True
    item, time, size = data.item[cells], data.time[cells], len(data.items)
    count, mean = np.bincount(item, minlength=size), means(item, time, size)
    constant = means(item, np.abs(time / mean[item] - 1), size) < 1e-9
    if (count >= 3).any() and constant[count >= 3].all():
        message: str = (
            "Everybody has the same time on an item, so it is not the time that they spent. It may be the "
            "item's number, or the time allowed. " + _OTHER_COLUMN
        )
        yield Finding("constant_times", message)
        return
    message = (
        "Everybody has the same time on {count} [item|items], so it is not the time that they spent: "
        "{labels}. Blank [its|their] times; the answers will still count."
    )
    rounded = (mean < 5) & (mean == mean.round())  # a few whole seconds tie by themselves
    yield from finding("constant_times", message, data.items[constant & (count >= 10) & ~rounded])


def _shared(data: ResponseData, before: NDArray, after: NDArray) -> Iterator[Finding]:
    """Items whose time equals that of the item before, far more often than rounding makes it."""
    order = np.argsort(data.item[after], kind="stable")
    before, after = before[order], after[order]
    item, size, first, second = data.item[after], len(data.items), data.time[before], data.time[after]
    tied = first == second
    # Rounding also makes neighbouring values common; a shared time does not.
    grain = np.diff(np.unique(second)).min(initial=np.inf)
    near = ~tied & (np.abs(first - second) < 1.5 * grain)
    by_chance = means(item, np.roll(first, 1) == second, size)

    def often(ties: Any, nears: Any, chance: Any, count: Any) -> NDArray[np.bool_]:
        return (ties >= 10) & (ties > 0.4 * count) & (ties > 10 * nears) & (ties > 2 * chance * count)

    ties, nears, count = (np.bincount(item, cells, size) for cells in (tied, near, None))
    sharing = often(ties, nears, by_chance, count)
    if often(ties.sum(), nears.sum(), np.nansum(by_chance * count) / len(item), count.sum()):
        sharing = ties > 0.4 * count
    named = np.union1d(data.item[before[tied & sharing[item]]], np.flatnonzero(sharing))
    message = (
        "{count} items share their times with a neighbour, as when a page of items is timed as a whole: "
        "{labels}. One time would count several times over. To keep it once for each page, pass "
        + use(screens="auto")
        + ", and if it was divided among the items, also "
        + use(screen_time="share")
        + "."
    )
    yield from finding("shared_times", message, data.items[named])
