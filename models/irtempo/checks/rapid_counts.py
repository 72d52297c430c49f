"""The model's chance that somebody in the population gives so many answers under the items' thresholds.

Both ways of finding it err upwards, and so towards not flagging.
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

    # Whoever met a testlet is taken to have met all its items, each in the slot in which it is quickest.
    rows = pd.Series(each @ np.exp(_LOG_WEIGHTS)).groupby(item).idxmax().to_numpy()
    own, block = take(parameters, rows), pd.factorize(np.where(testlet < 0, -1 - item, testlet))[0]
    loading = np.nan_to_num(own["testlet_time_loading"]) * (testlet[rows] >= 0)
    by_effect = [
        chances({**own, "time_intensity": own["time_intensity"] - loading * effect}, rows)
        for effect in _SCORES
    ]
    sizes = np.bincount(block[rows])
    met = sparse.csr_array((np.ones(len(slot)), (persons.of_cell, block[slot])), (len(number), len(sizes)))
    met.data = np.ceil(met.data / sizes[met.indices])
    return _chernoff(np.stack(by_effect, axis=-1), block[rows], met, number) @ np.exp(_LOG_WEIGHTS)


def _chernoff(chances: NDArray, block: NDArray, met: sparse.csr_array, number: NDArray) -> NDArray:
    """Persons x speeds: Chernoff's bound for a count that adds up over blocks, each with its own effect.

    `chances` are items x speeds x effects, and `met` says how often each person met each block.
    """
    least = np.zeros((len(number), chances.shape[1]))
    for tilt in _TILTS:
        sums = np.zeros((met.shape[1], *chances.shape[1:]))
        np.add.at(sums, block, np.log1p(chances * np.expm1(tilt)))
        cumulants = special.logsumexp(sums + _LOG_WEIGHTS, axis=-1)
        least = np.minimum(least, met @ cumulants - tilt * number[:, None])
    return np.exp(least)
