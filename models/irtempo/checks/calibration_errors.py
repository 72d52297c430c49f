"""What a bank's calibration errors add to the variance of an item's residuals.

New data in any amount can only agree with a banked item as closely as it was calibrated. The error that all
items share is left out, since the persons' estimates absorb it. So is that of an item estimated on the data.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.bank.uncertainty import derivatives, own_covariance
from irtempo.checks.subject import Subject
from irtempo.model import Items, against_grid

_NODES = np.linspace(-4, 4, 41)
_SHARES = (np.arange(64) + 0.5) / 64
_SPEEDS = np.array([-1.0, 1.0])


def of_answers(subject: Subject, weight: NDArray, group: NDArray | int = 0, groups: int = 1) -> NDArray:
    """The covariance of sums of weight x (observed - expected), items x groups x groups.

    `weight` and `group`, which counts within the item, are by cell.
    """
    response, count = subject.response, len(subject.bank)
    if (banked := _banked(subject, "response")) is None:
        return np.zeros((count, groups, groups))
    items, covariance = banked
    ability, sd = subject.answers.ability, subject.cohort.ability_sd
    used = ~np.isnan(ability * weight)
    nodes, step = ability[used].mean() + sd * _NODES, sd * (_NODES[1] - _NODES[0])
    node = np.clip(np.rint((ability[used] - nodes[0]) / step), 0, len(nodes) - 1).astype(np.intp)
    place = (subject.by_item.of_cell * groups + group)[used] * len(nodes) + node
    totals = np.bincount(place, weight[used], count * groups * len(nodes)).reshape(count, groups, -1)
    unknown = max(sd**2 - ability[used].var(), step**2)  # of a person's ability, given their other answers
    spread = special.softmax(-((nodes[:, None] - nodes) ** 2) / (2 * unknown), axis=1)
    slopes = totals @ spread @ derivatives(lambda x: response.expected_score(against_grid(x), nodes), items)
    return slopes @ covariance @ slopes.mT


def of_times(subject: Subject, functions: Sequence[Callable[[NDArray, NDArray], NDArray]]) -> NDArray:
    """By function of a normal residual and standard speed, and by item: the variance of its mean."""
    time, cohort = subject.time, subject.cohort
    if (banked := _banked(subject, "time")) is None:
        return np.zeros((len(functions), len(subject.bank)))
    items, covariance = banked
    standard, share = (values.ravel() for values in np.meshgrid(_SPEEDS, _SHARES))
    speed = np.mean(cohort.speed_mean) + cohort.speed_sd * standard
    with np.errstate(all="ignore"):
        seconds = time.quantile(against_grid(items), speed, share)
        scores = derivatives(lambda x: time.log_density(against_grid(x), speed, seconds), items)
    values = np.array([function(special.ndtri(share), standard) for function in functions])
    slopes = (values - values.mean(axis=1, keepdims=True)) @ scores / len(share)
    return np.einsum("ifk,ikl,ifl->fi", slopes, covariance, slopes)


def _banked(subject: Subject, side: str) -> tuple[Items, NDArray] | None:
    """A side's parameters and their covariance, or None if there is nothing to allow for."""
    bank, model = subject.bank, getattr(subject, side)
    estimated = subject.estimated(*(parameter.name for parameter in model.linked))
    if bank.errors is None or estimated.all() or (side == "response" and bank.dimensions):
        return None
    items = {name: bank.parameters[name] for name in model.names}
    return items, own_covariance(model, items, bank.errors, bank.cohort) * ~estimated[:, None, None]
