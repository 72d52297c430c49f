"""The Mantel-Haenszel comparison of two groups with like scores (Holland & Thayer, 1988)."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, special

from irtempo.checks.groups import Groups, ratio
from irtempo.data import Answers

_DELTA = -2.35
_LEVEL, _ROUNDS, _FEWEST_ANCHORS = 0.05, 10, 4


class MantelHaenszel(NamedTuple):
    """By item. `delta` is on the ETS scale, and is negative where the focal group does worse.

    With more than two categories it comes from the cumulative odds ratio of Liu and Agresti, and the
    chi-square is Mantel's.
    """

    delta: NDArray
    delta_sd: NDArray
    chi_square: NDArray

    @classmethod
    def of(cls, answers: Answers, focal: NDArray[np.bool_], curves: NDArray, *, purify: bool) -> Self:
        """Compare the `focal` persons with the others.

        Persons are matched on their score, which always includes the studied item. To `purify` is to leave
        the other significant items out of it, until they stay the same. The items' expected scores along
        ability, `curves`, stand in for the items that a person was not given.
        """
        present = np.bincount(answers.item, minlength=len(curves)) > 0
        anchors = present
        for _ in range(1 + _ROUNDS * purify):
            result = cls._stratified(answers, focal, _matched(answers, anchors, curves), len(curves))
            before, anchors = anchors, present & ~(result.p < _LEVEL)
            if np.array_equal(before, anchors) or anchors.sum() < _FEWEST_ANCHORS:
                break
        return result

    @property
    def p(self) -> NDArray:
        """Of the chi-square."""
        return special.chdtrc(1, self.chi_square)

    @property
    def ets_class(self) -> NDArray:
        """A if under 1 or not significant; C if at least 1.5 and significantly above 1; otherwise B."""
        size = np.abs(self.delta)
        large = (size >= 1.5) & (size - 1 > -special.ndtri(_LEVEL) * self.delta_sd)
        return np.select([np.isnan(size), (size < 1) | (self.p >= _LEVEL), large], ["", "A", "C"], "B")

    @classmethod
    def _stratified(cls, answers: Answers, focal: NDArray[np.bool_], score: NDArray, size: int) -> Self:
        person, item, category = answers
        stratum, keys = pd.factorize(score * size + item)
        width = max(int(category.max(initial=0)) + 1, 2)
        place = (stratum * 2 + focal[person]) * width + category
        counts = np.bincount(place, minlength=len(keys) * 2 * width).reshape(-1, 2, width).astype(float)
        mixed = (counts.sum(axis=2) > 0).all(axis=1)
        counts, items = counts[mixed], Groups(keys[mixed] % size, size)

        sizes, pooled, scores = counts.sum(axis=2), counts.sum(axis=1), np.arange(width)
        total = sizes.sum(axis=1)
        below = np.cumsum(counts, axis=2)[..., :-1]
        above = sizes[..., None] - below
        ad, bc = ((above[:, k] * below[:, 1 - k]).sum(axis=1) / total for k in (0, 1))
        scatter = pooled @ scores**2 - (pooled @ scores) ** 2 / total
        variance = items.sum(sizes.prod(axis=1) * scatter / (total * (total - 1)))
        favouring, against = items.sum(ad), items.sum(bc)
        dichotomous = items.sum(pooled[:, 2:].sum(axis=1)) == 0
        chi_square = ratio((np.abs(favouring - against) - 0.5 * dichotomous) ** 2, variance)

        odds = ratio(np.where(favouring > 0, favouring, np.nan), against)
        own = odds[items.of_cell]
        diagonals = above[:, 0, 0] + below[:, 1, 0] + own * (below[:, 0, 0] + above[:, 1, 0])
        log_variance = np.where(
            dichotomous,
            ratio(items.sum((ad + own * bc) * diagonals / total), 2 * favouring**2),  # Phillips and Holland
            ratio(variance, favouring * against),
        )
        delta_sd = np.where(np.isnan(odds), np.nan, -_DELTA * np.sqrt(log_variance))
        return cls(_DELTA * np.log(odds), delta_sd, chi_square)


def _matched(answers: Answers, anchors: NDArray[np.bool_], curves: NDArray) -> NDArray[np.int64]:
    """For each answer, the person's score on the anchors and that item.

    A score on some of the anchors is completed at the ability at which it is the expected one, and the
    result is put on the scale of a test of the usual length.
    """
    person, item, category = answers
    inside = anchors[item]
    score, met = np.bincount(person, category * inside), np.bincount(person, inside)
    takers = np.bincount(person) > 0
    if (short := takers & (met < anchors.sum())).any():
        cells, rows = inside & short[person], np.arange(short.sum())
        where = (np.cumsum(short) - 1)[person[cells]], item[cells]
        own = sparse.csr_array((np.ones(cells.sum()), where), (len(rows), len(curves))) @ curves
        node = np.clip((own < score[short, None]).sum(axis=1), 1, curves.shape[1] - 1)
        low, high = own[rows, node - 1], own[rows, node]
        share = np.nan_to_num(ratio(score[short] - low, high - low)).clip(0, 1)
        whole = np.interp(node - 1 + share, np.arange(curves.shape[1]), curves[anchors].sum(axis=0))
        score[short] += whole - (low + share * (high - low))
    studied = category * ~inside * (anchors.sum() / np.maximum(met, 1))[person]
    scale = max(np.median(met[takers]), 1) / anchors.sum()
    return np.rint((score[person] + studied) * scale).astype(np.int64)
