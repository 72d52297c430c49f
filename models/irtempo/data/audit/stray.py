"""A code just outside the scale: a 2 among 0 and 1, or a 0 for "no answer" beside ratings of 1 to 5."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data.audit.cells import centred, mean_of_others
from irtempo.data.records import Finding
from irtempo.data.response_data import ResponseData
from irtempo.errors import counted

_CLIFF = 25
"""The use of a scale tapers off. A code is suspect if the next is this many times as common."""


def stray_codes(
    raw: ResponseData, as_missing: Callable[[float], str], *, lowest: bool, highest: bool
) -> Iterator[Finding]:
    """Doubt these ends of the scale, in cells that still hold the user's own codes.

    `as_missing` gives the advice that declares a code to be no answer.
    """
    answered = ~np.isnan(raw.response)
    code = raw.response[answered].astype(np.int16)
    count = np.bincount(code - code.min())
    used = np.flatnonzero(count)
    if len(used) < 3:
        return
    for doubted, outward, keyword in ((lowest, -1, "lowest_code"), (highest, 1, "highest_code")):
        own, beside, beyond = count[used[::-outward][:3]]
        if not doubted or own > 0.1 * len(code):
            continue
        end, next_code = used[::-outward][:2] + code.min()
        at_end, item = code == end, raw.item[answered]
        cliff = own * _CLIFF < beside and own / beside < 0.2 * beside / beyond
        if not (
            (cliff and not _on_few_items(item[at_end], len(raw.items)))
            or (
                own >= 5 and _unrelated(raw.person[answered], item, code * outward, at_end, code == next_code)
            )
        ):
            continue
        message = (
            f"The code {end} may lie outside the scale: it has {counted(own, 'response')}, first for "
            f"{raw.name_cell(np.argmax(raw.response == end))}, where {next_code} has {beside:,}"
            + ("" if cliff else ", and it does not go with the persons' other answers")
            + ". If it is a typing error or stands for no answer, mend it or pass "
            + as_missing(end)
            + "; if it is a category, "
            + use(**{keyword: end})
            + "."
        )
        yield Finding("stray_codes", message, tuple(raw.items[np.unique(item[at_end])].tolist()))


def _on_few_items(item: NDArray[np.int32], items: int) -> bool:
    """Whether the code gathers on some items, as a further mark does. Slips are scattered."""
    count, usual = np.bincount(item), len(item) / items
    return bool(2 * count[count > usual + 3 * np.sqrt(usual) + 0.5].sum() > len(item) > 2)


def _unrelated(person: NDArray, item: NDArray, code: NDArray, at_end: NDArray, beside: NDArray) -> bool:
    """Whether those who gave the end code are nearer the average than those who gave the next one in."""
    level = mean_of_others(person, centred(item, np.minimum(code, code[beside][0])))
    users = (np.bincount(item[at_end], minlength=item.max() + 1) > 0)[item]
    level[users] = centred(item[users], level[users])
    if np.count_nonzero(beside & users) < 2:
        return False
    theirs, next_in = level[at_end], level[beside & users]
    error = np.sqrt(level.var() / len(np.unique(person[at_end])) + next_in.var() / len(next_in))
    return bool(next_in.mean() - theirs.mean() > 3 * error and theirs.mean() < next_in.mean() / 2)
