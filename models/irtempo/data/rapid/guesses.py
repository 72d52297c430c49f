"""Finding the rapid guesses in data, and setting them aside."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from irtempo.data.rapid.accuracy import at_chance
from irtempo.data.rapid.mixture import FastGroup, LogTimes, fast_group, log_likelihood_without, with_runs
from irtempo.data.records import Exclusion, Status
from irtempo.data.response_data import ResponseData

LEAST_EVIDENCE = 12.0
"""The log likelihood, of times and answers together, that a group of guesses must gain."""

SURE = 0.9
"""The probability of having given rapid answers at which a person's are set aside."""

RAPID_SHARE, RAPID_CAP = 0.15, 10.0
"""An answer that is judged alone is rapid under this share of the item's median time and so many seconds."""

_STARTS = np.log([3.0, 10.0])
"""The search starts from the times that are so much shorter than their item's median."""

_MISFIT = 3e-4
"""What any further component may gain a cell, because engaged times are described only roughly."""

_FEWEST_EACH = 2
_SCREENED_CELLS = 100_000


def find_guesses(data: ResponseData) -> NDArray[np.bool_]:
    """For each cell, whether it belongs to a distinct group of very fast answers at about chance level.

    No fitted model is used, so guessers cannot hide by bending one. Without answers there is no chance
    level, and nothing is found.
    """
    guesses = np.zeros(len(data.item), dtype=bool)
    rows = np.flatnonzero(timed_answers(data))
    if (order := data.order) is not data.item:
        rows = rows[np.lexsort((order[rows], data.person[rows]))]
    credit = data.response[rows] / (data.categories - 1)[data.item[rows]]
    if np.isnan(credit).all():
        return guesses
    times = LogTimes.of(data.person[rows], data.item[rows], np.log(data.time[rows]))
    starts = list(_STARTS)
    if len(rows) > 2 * _SCREENED_CELLS:  # most large data hold no guesses, and a part of them shows that
        some = _screened(times)
        part = LogTimes.of(times.person[some], times.item[some], times.value[some])
        starts = [found.start] if (found := _best_group(part, credit[some], starts)) else []
    if found := _best_group(times, credit, starts):
        guesses[rows] = (with_runs(times, found.group) > 0.5) & found.guessers[times.person]
    return guesses


def without_guesses(data: ResponseData, guesses: NDArray[np.bool_]) -> ResponseData:
    """The same cells, with neither answer nor time where there was a guess."""
    if not guesses.any():
        return data
    # A score on every answer needs every category of a scale, even one that only guessers chose.
    category = data.item * data.categories.max() + np.nan_to_num(data.response).astype(np.intp)
    others = np.bincount(category, ~guesses & ~np.isnan(data.response))[category]
    needed = (others == 0) & (data.categories > 2)[data.item]
    rule = Exclusion("rapid guess", int(guesses.sum()), "set aside in calibration; counted in the score")
    return replace(
        data,
        response=np.where(guesses & ~needed, np.float32(np.nan), data.response),
        time=np.where(guesses, np.nan, data.time),
        exclusions=(*data.exclusions, rule),
    )


def timed_answers(data: ResponseData) -> NDArray[np.bool_]:
    """The cells that could be rapid guesses. A skip is no answer, however quick."""
    return (data.status == Status.ANSWERED.value) & (data.time > 0)


def usual_thresholds(median: NDArray) -> NDArray:
    """The seconds under which an answer is rapid, for items with these median times."""
    return np.minimum(RAPID_SHARE * median, RAPID_CAP)


def effort(guesses: NDArray, timed: NDArray) -> NDArray:
    """The share of each person's timed answers that were no guesses (Wise and Kong, 2005), from counts."""
    return 1 - guesses / np.where(timed > 0, timed, np.nan)


class _Found(NamedTuple):
    evidence: float
    start: float
    group: FastGroup
    guessers: NDArray[np.bool_]


def _best_group(times: LogTimes, credit: NDArray, starts: list[float]) -> _Found | None:
    """The best supported group of guesses to which any of the starts leads."""
    found, without = [], None
    for start in starts:
        if (group := fast_group(times, times.below_median > start)) is None:
            continue
        fast = (group.cells > 0.5) & (group.persons > SURE)[times.person]
        chance = at_chance(times.person, times.item, credit, fast)
        if not chance.persons.any():
            continue
        without = log_likelihood_without(times) if without is None else without
        distinct = group.log_likelihood - without - _MISFIT * len(times.value)
        counts = np.bincount(times.person, fast)
        # A long tail of engaged times gives a time or two to each of many persons, and a group in which few
        # guess is distinct for another reason. The answers must then tell.
        if not chance.usual or np.average(counts, weights=counts) < _FEWEST_EACH:
            distinct = min(distinct, LEAST_EVIDENCE / 2)
        if (evidence := distinct + chance.evidence) > LEAST_EVIDENCE:
            found.append(_Found(evidence, start, group, chance.persons))
    return max(found, key=lambda each: each.evidence, default=None)


def _screened(times: LogTimes) -> NDArray[np.bool_]:
    """The cells of evenly spaced persons, and of the few with most very short times, who may be rare."""
    short = np.bincount(times.person, np.maximum(times.below_median - _STARTS[0], 0))
    step = len(times.value) // _SCREENED_CELLS
    chosen = np.arange(len(short)) % step == 0
    chosen[np.argsort(-short, kind="stable")[: len(short) // step // 50 + 1]] = True
    return chosen[times.person]
