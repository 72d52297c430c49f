"""The model's chance that somebody in the population gives so many answers under the items' thresholds.

It is bounded from above, which errs towards not flagging. Speed and the effects of testlets are integrated
out; a person's own trend in speed is not.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, special

from irtempo.checks.groups import Groups
from irtempo.checks.subject import Subject
from irtempo.model import Items, against_grid
from irtempo.model.arrays import take
from irtempo.model.terms.testlets import numbers_of
from irtempo.model.variables import TESTLET_TIME_EFFECT

_SCORES = np.linspace(-8, 8, 65)
_LOG_WEIGHTS = special.log_softmax(-(_SCORES**2) / 2)
_TILTS = np.geomspace(0.05, 20, 20)


def chance_of_so_many(
    subject: Subject, thresholds: NDArray, speed: tuple[float, float], cells: NDArray, number: NDArray
) -> NDArray:
    """For each person who has any of the timed `cells`, the chance of at least their `number` among those.

    `speed` has the population's mean and SD.
    """
    slots, slot = subject.cells, np.zeros(len(cells), dtype=np.intp)
    slot[subject.has_time] = slots.times.item
    slot, item = slot[cells], slots.item_of(np.arange(slots.items))
    persons = Groups(np.unique(subject.by_person.of_cell[cells], return_inverse=True)[1], len(number))
    parameters, speeds = slots.parameters(subject.bank.parameters), speed[0] + speed[1] * _SCORES

    def chances(own: Items, rows: NDArray | slice) -> NDArray:
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):  # at hopeless speeds
            return np.nan_to_num(subject.time.cdf(against_grid(own), speeds, thresholds[item[rows], None]))

    each = chances(parameters, slice(None))
    if (testlet := numbers_of(slots.slots, TESTLET_TIME_EFFECT)) is None:
        # A binomial count with the mean chance has the heavier tail (Hoeffding, 1956).
        mean = np.array([persons.mean(chance[slot]) for chance in each.T])
        return np.exp(_LOG_WEIGHTS) @ special.betainc(number, persons.count(slot) - number + 1, mean)

    # Whoever met some items of a testlet is taken to have met its quickest, each in its quickest slot.
    rows = pd.Series(each @ np.exp(_LOG_WEIGHTS)).groupby(item).idxmax().to_numpy()
    own, block = take(parameters, rows), pd.factorize(np.where(testlet < 0, -1 - item, testlet))[0]
    loading = np.nan_to_num(own["testlet_time_loading"]) * (testlet[rows] >= 0)
    by_effect = [
        chances({**own, "time_intensity": own["time_intensity"] - loading * effect}, rows)
        for effect in _SCORES
    ]
    met = sparse.csr_array((np.ones(len(slot), dtype=np.intp), (persons.of_cell, block[slot])))
    return _chernoff(np.stack(by_effect, axis=-1), block[rows], met, number) @ np.exp(_LOG_WEIGHTS)


def _chernoff(chances: NDArray, block: NDArray, met: sparse.csr_array, number: NDArray) -> NDArray:
    """Persons x speeds: Chernoff's bound for a count that adds up over blocks, each with its own effect.

    `chances` are items x speeds x effects, and `met` has each person's number of cells in each block.
    """
    # A part is a block with a number of its cells. Many persons meet the same parts.
    parts, part = np.unique([met.indices, met.data], axis=1, return_inverse=True)
    parts_met = sparse.csr_array((np.ones(len(part)), part, met.indptr))
    members = pd.Series(block).groupby(block).indices
    for own in members.values():
        chances[own] = -np.sort(-chances[own], axis=0)
    # With repeated trials, the cells beyond a block's items count as its quickest.
    rows = np.concatenate([np.append(members[k], members[k][:1].repeat(n))[:n] for k, n in parts.T])
    ends = np.append(0, parts[1].cumsum())
    in_part = sparse.csr_array((np.ones(len(rows)), rows, ends), (parts.shape[1], len(block)))

    least = np.zeros((len(number), chances.shape[1]))
    for tilt in _TILTS:
        sums = in_part @ np.log1p(chances * np.expm1(tilt)).reshape(len(block), -1)
        cumulants = special.logsumexp(sums.reshape(-1, *chances.shape[1:]) + _LOG_WEIGHTS, axis=-1)
        least = np.minimum(least, parts_met @ cumulants - tilt * number[:, None])
    return np.exp(least)
