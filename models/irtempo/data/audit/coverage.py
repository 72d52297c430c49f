"""Items, categories and persons of which the data say little, and forms that nothing links."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from irtempo.data.audit.scores import absentees
from irtempo.data.audit.wording import finding
from irtempo.data.labels import as_text
from irtempo.data.records import TIMED_WITH, Finding
from irtempo.data.response_data import ResponseData
from irtempo.errors import listed


def thin_items(data: ResponseData, new: NDArray[np.bool_]) -> Iterator[Finding]:
    """Items that lack responses, times or variety. That matters most for those that are `new`."""
    responses, times = (np.bincount(cells.item, minlength=len(new)) for cells in (data.answers, data.times))
    unseen = (responses == 0) & (times == 0)
    message = (
        "{count} [item has|items have] no response and no time, so nothing can be learnt of [it|them]: "
        "{labels}."
    )
    yield from finding("unseen_items", message, data.items[unseen & new])
    if times.any():
        message = (
            "{count} [item has|items have] no times: {labels}. "
            "[Its|Their] responses count; [its|their] times are not observed."
        )
        untimed = (times == 0) & ~unseen
        if TIMED_WITH in data.item_covariates:
            untimed &= ~data.item_covariates[TIMED_WITH].isin(as_text(data.items[times > 0])).to_numpy()
        yield from finding("untimed_items", message, data.items[untimed])
    if not responses.any():
        return
    message = (
        "{count} [item has|items have] times but no responses: {labels}. "
        "Only [its|their] time parameters are informed."
    )
    yield from finding("unanswered_items", message, data.items[(responses == 0) & ~unseen])

    width = int(data.categories.max())
    used = np.zeros((len(data.items), width), dtype=bool)
    used[data.answers.item, data.answers.category] = True
    message = (
        "Everyone gave the same response to {count} [item|items]: {labels}. "
        "[Its|Their] estimates rest mainly on the prior."
    )
    constant = (used.sum(axis=1) == 1) & (len(data.persons) > 1)
    yield from finding("constant_items", message, data.items[constant & new])
    if (unused := np.flatnonzero(~used.any(axis=0))).size and width > 2 and responses.sum() >= 200:
        message = (
            f"No response has the code {listed(unused + data.lowest_code)}. Categories should be consecutive."
        )
        yield Finding("unused_codes", message)


def thin_persons(data: ResponseData) -> Iterator[Finding]:
    """Persons without data, and those who seem to have been absent."""
    message = (
        "{count} [person has|persons have] no response and no time: {labels}. "
        "They keep their place, unmeasured."
    )
    yield from finding("empty_persons", message, data.persons[~data.measured])
    message = (
        "{count} [person has|persons have] every answer wrong: {labels}. If they were absent, leave them "
        "out: they make items look harder and more discriminating."
    )
    yield from finding("all_zero_rows", message, data.persons[absentees(data)])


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
