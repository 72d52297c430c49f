"""Pooling the posteriors of an ability that is not normal, when each draw has a shape of its own."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from irtempo.model import Cohort

POINTS, TRIED = 256, 21


class ShapedMixture:
    """Sums each person's moments and distribution function over draws, from masses on normal scores."""

    def __init__(self, cohorts: Sequence[Cohort], nodes: NDArray, persons: int) -> None:
        self._nodes, self._edges = (
            nodes,
            np.append(nodes, 2 * nodes[-1] - nodes[-2]) - (nodes[1] - nodes[0]) / 2,
        )
        every = [cohort.ability_at(self._edges) for cohort in cohorts]
        self._points = np.quantile(every, np.linspace(0, 1, POINTS))
        self._sums, self._below = np.zeros((persons, 3)), np.zeros((persons, POINTS))

    def add(self, cohort: Cohort, masses: NDArray) -> None:
        """Take in one draw's masses, persons x nodes."""
        self._sums += masses @ np.vander(cohort.ability_at(self._nodes), 3, increasing=True)
        place = np.interp(self._points, cohort.ability_at(self._edges), np.arange(len(self._edges)))
        passed = np.clip(place - np.arange(len(self._nodes))[:, None], 0, 1)
        # Spreading each mass over its step widens the posterior, which the second differences undo.
        self._below += masses @ (
            passed - np.diff(passed, 2, axis=0, prepend=passed[:1], append=passed[-1:]) / 24
        )

    def summary(self, probability: float) -> tuple[NDArray, ...]:
        """The mean, the SD, and the ends of the shortest interval."""
        mass, first, second = self._sums.T
        below = np.maximum.accumulate(self._below / mass[:, None], axis=1)
        left = (1 - probability) * np.linspace(0.002, 0.998, TRIED)
        shares = np.append(left, left + probability)
        low, high = np.hsplit(np.array([np.interp(shares, row, self._points) for row in below]), 2)
        best = np.arange(len(mass)), (high - low).argmin(axis=1)
        return (
            first / mass,
            np.sqrt(np.maximum(second / mass - (first / mass) ** 2, 0)),
            low[best],
            high[best],
        )
