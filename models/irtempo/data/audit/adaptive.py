"""Records of an adaptive test, and how much they can say of the discriminations of their own items.

Where selection gives everybody the same chance of a right answer, the answers are like tosses of coins, and
so are those to items that do not discriminate. Only what selection leaves of the correlations between items
tells the two apart, and it must outweigh a prior that prefers alike items. The study is in
docs/evidence/adaptive-records.md.
"""

import numpy as np
from numpy.typing import NDArray

from irtempo.data.audit.cells import centred, mean_of_others
from irtempo.data.audit.scores import Scores
from irtempo.data.records import Finding
from irtempo.data.response_data import ResponseData

_LOOSE = 0.25

LEAST_EVIDENCE = 1.0
"""The least `evidence` with which the usual prior recovers discriminations."""


def is_tailored(data: ResponseData) -> bool:
    """Whether persons got many different sets of items, and which they got goes with their other answers."""
    person, item, category = data.answers
    count, takers, rng = np.bincount(person), np.bincount(item), np.random.default_rng(0)
    if not item.size or item.size > 0.8 * np.count_nonzero(count) * len(data.items):
        return False

    def between_items(values: NDArray) -> float:
        values = values - values.mean()
        return np.sum(np.bincount(item, values) ** 2 / np.maximum(takers, 1)) / (values @ values or 1)

    between, by_chance = between_items(mean_of_others(person, category)), np.count_nonzero(takers) / len(item)
    if between < 1.5 * by_chance + 0.01:
        return False
    # A sum of random numbers over a person's items marks their set. It hardly varies among the takers of a
    # fixed form, even if they skip a few items.
    marks = [np.bincount(person, rng.normal(size=len(takers))[item]) for _ in range(6)]
    unshared = np.mean([centred(item, mark[person]).var() for mark in marks]) / count[person].mean()
    if len(np.unique(marks[0])) < 20 or unshared < 0.15:
        return False
    # Groups who got like sets differ by chance, and the fewer the groups, the more they may.
    shuffled = [between_items(rng.normal(size=len(count))[person]) for _ in range(20)]
    return bool(between > np.mean(shuffled) + 6 * np.std(shuffled))


def typical_correlation(scores: Scores) -> float:
    """The correlation of an answer with the rest score, averaged over the answers."""
    return float(np.average(np.nan_to_num(scores.rest_correlation), weights=scores.responses))


def evidence(scores: Scores) -> float:
    """n r^4: how clearly a typical item is told from a coin, by its n answers and rest correlation r.

    Two items correlate about r^2, and the log likelihood ratio against none grows as n times its square.
    Where a few items take most of the answers, those resist the prior for all, so n counts for more.
    """
    counts = scores.responses[scores.responses > 0]
    return float(counts.mean() * concentration(counts) ** 2 * max(typical_correlation(scores), 0) ** 4)


def is_tight(scores: Scores) -> bool:
    """Whether selection has left the answers of a tailored test little correlation with each other."""
    return typical_correlation(scores) < _LOOSE


def concentration(answers: NDArray) -> float:
    """How many times as popular the item of a typical answer is as a typical item: 1 under even exposure."""
    counts = answers[answers > 0]
    return float(np.average(counts, weights=counts) / counts.mean())


NEEDS_BANK = Finding(
    "unanchored",
    "Discriminations calibrated from this adaptive test alone would be too low, and their intervals too "
    "narrow, because the items were chosen by those very parameters. Calibrate with the bank that ran the "
    "test as anchors.",
)

UNCHECKED_KEYS = Finding(
    "adaptive",
    "The test seems adaptive: who got an item depends on their other answers. The share right "
    "then says little of ability, so the items' keys are not checked against it.",
)
