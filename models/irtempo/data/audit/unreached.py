"""Items that were never reached, and were scored as wrong."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from irtempo.data.audit.cells import in_order, means
from irtempo.data.audit.wording import finding
from irtempo.data.records import Finding, Status
from irtempo.data.response_data import ResponseData

_UNLIKELY = 0.01
"""A closing run of wrong answers is suspect if its chance, given the earlier answers, is below this."""

_SHORTEST_RUN = 5
"""A shorter run may be the items of one passage."""


def untimed_tails(data: ResponseData) -> Iterator[Finding]:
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


def unlikely_tails(data: ResponseData) -> Iterator[Finding]:
    """Without times: more persons end on a long run of wrong answers than their earlier answers explain."""
    if data.times.item.size:
        return
    cells = in_order(data, ~np.isnan(data.response))
    suspect = _ends_on_unlikely_run(data, cells)
    # Passages and several abilities also make runs, but at the start of the test as much as at its end.
    expected = max(_UNLIKELY * len(data.persons), int(_ends_on_unlikely_run(data, cells[::-1]).sum()))
    if suspect.sum() > max(3, 2 * expected + 3 * np.sqrt(expected)):
        message = (
            "{count} persons end the test with a run of wrong answers that their earlier answers do not "
            "explain: {labels}. If they never reached those items, blank the responses or give them the "
            "status 'not reached'; as they stand they count as wrong, and make the last items look hard."
        )
        yield from finding("wrong_tail", message, data.persons[suspect])


def _ends_on_unlikely_run(data: ResponseData, cells: NDArray[np.intp]) -> NDArray[np.bool_]:
    person, item, right = data.person[cells], data.item[cells], data.response[cells] > 0
    place, last_right = np.arange(len(cells)), np.full(len(data.persons), -1)
    np.maximum.at(last_right, person[right], place[right])
    tail = (place > last_right[person]) & (last_right[person] >= 0)
    # Items before a right answer were surely reached, and are not chosen by their own outcome.
    reached = place < last_right[person]
    share = np.nan_to_num(means(item, right, len(data.items)), nan=0.5).clip(0.01, 0.99)
    ability, error, easiness = _rasch(person[reached], item[reached], right[reached], len(last_right), share)

    person, item = person[tail], item[tail]
    chance = np.zeros(len(last_right))
    for node, weight in zip(*np.polynomial.hermite_e.hermegauss(5), strict=True):
        log_wrong = -np.logaddexp(0, (ability + node * error)[person] + easiness[item])
        chance += weight / np.sqrt(2 * np.pi) * np.exp(np.bincount(person, log_wrong, len(chance)))
    return (chance < _UNLIKELY) & (np.bincount(person, minlength=len(chance)) >= _SHORTEST_RUN)


def _rasch(
    person: NDArray, item: NDArray, right: NDArray, persons: int, share: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Rough abilities, their errors and the items' easiness, which stays near `share` if data are few."""
    start = np.log(share / (1 - share))
    ability, easiness, prior_precision = np.zeros(persons), start.copy(), 0.5
    for _ in range(4):
        for values, centre, owner in ((easiness, start, item), (ability, 0, person)):
            p = 1 / (1 + np.exp(-ability[person] - easiness[item]))
            precision = np.bincount(owner, p * (1 - p), len(values)) + prior_precision
            slope = np.bincount(owner, right - p, len(values)) - prior_precision * (values - centre)
            values += (slope / precision).clip(-1.5, 1.5)
    return ability, precision**-0.5, easiness
