"""A cap on exposure that holds at every ability, by giving each person only a share of the pool.

If an item is open to a person with probability r, whatever they answer, it is in at most a share r of the
tests of any group of persons. That needs no simulation of the rule, and no counts shared between sessions.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import setting
from irtempo.cat.kernels import systematic_lottery
from irtempo.cat.pool import Pool
from irtempo.cat.shadow import Program
from irtempo.cat.shadow.plans import opening
from irtempo.errors import DataError, listed

_LEAST_STRATUM = 16
_TRIALS, _ROUNDS = 400, 10


class Eligibility:
    """The lottery for the items open to each person. An item set is drawn as a whole.

    Parameters
    ----------
    strata, further_strata
        Codes of the items, by which every person's part is to mirror the pool, as it does by difficulty. The
        further ones are used as long as their cells stay large enough to leave room for chance.

    Attributes
    ----------
    price : ndarray
        How reluctantly each item is added to a part that cannot meet the blueprint.
    """

    def __init__(
        self,
        pool: Pool,
        usable: NDArray[np.bool_],
        cap: float,
        program: Program | None,
        strata: Sequence[NDArray],
        further_strata: Sequence[NDArray],
    ) -> None:
        sets = np.full(len(pool), -1) if program is None else program.sets
        cell = pd.factorize(np.zeros(len(pool)))[0]
        for number, codes in enumerate([*strata, *further_strata]):
            finer = np.unique(cell * (codes.max() + 2) + codes, return_inverse=True)[1]
            if number < len(strata) or (finer.max() + 1) * _LEAST_STRATUM <= (usable & (sets < 0)).sum():
                cell = finer
        cell = np.where(sets < 0, cell, -1)
        order = np.lexsort((pool.difficulty, cell))
        order = order[usable[order]]
        self._items, self._size = order, len(pool)
        self._unit, _ = pd.factorize(np.where(sets < 0, np.arange(len(pool)), -1 - sets)[order])
        first = np.unique(self._unit, return_index=True)[1]
        self._runs = _runs(cell[order[first]], max(int(np.ceil(2 / cap)), 6))
        self._chances, self.price = np.full(len(first), cap), np.zeros(len(pool))
        if program is not None:
            self._chances[self._unit[program.required[order]]] = 1
            self._allow_for_blueprint(program, usable, cap, pool.bank.labels)

    def draw(self, seeds: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Persons by items."""
        admitted = np.zeros((len(seeds), self._size), bool)
        admitted[:, self._items] = systematic_lottery(seeds, self._chances, self._runs)[:, self._unit]
        return admitted

    def _allow_for_blueprint(self, program: Program, usable: NDArray, cap: float, labels: pd.Index) -> None:
        """A part that holds no test gets further items, so lower their chances by how often that happens."""
        seeds, free = np.arange(_TRIALS), self._chances[self._unit] < 1
        everything = np.broadcast_to(usable, (_TRIALS, len(usable)))
        error = np.sqrt(cap * (1 - cap) / _TRIALS)
        for turn in range(_ROUNDS + 1):
            admitted = self.draw(seeds)
            tests, _ = opening(program, seeds, everything, admitted, self.price)
            added = (tests[:, : program.items] & ~admitted).mean(axis=0)[self._items]
            excess = np.where(free, self._chances[self._unit] + added - cap, 0)
            if excess.max() <= error / 4 or turn == _ROUNDS:
                break
            step = np.zeros(len(self._chances))
            np.maximum.at(step, self._unit, excess)
            self._chances = np.maximum(self._chances - 2 * step, 0)
            self.price[self._items] += 2 * np.maximum(excess, 0)
        if (over := excess > 2 * error).any():
            raise DataError(
                f"The blueprint needs the items {listed(labels[self._items[over]])} in up to "
                f"{cap + excess.max():.0%} of tests, so "
                + setting("max_exposure")
                + f" cannot be {cap:g}. Raise it, or add items like these."
            )


def require_reachable(cap: float, needed: float, items: int, what: str = "items") -> None:
    """Refuse a cap below the mean exposure rate."""
    if cap * items < needed - 1e-9:
        raise ValueError(
            f"Tests of {needed:.3g} {what} from {items} have a mean exposure rate of {needed / items:.3g}, "
            + "so "
            + setting("max_exposure")
            + f" cannot be {cap:g}."
        )


def _runs(cell: NDArray, size: int) -> NDArray[np.int64]:
    """The edges of runs of at least about `size` units, none of which spans two cells."""
    edges = np.flatnonzero(np.diff(cell, prepend=-2, append=-2))
    parts = [np.linspace(a, b, max(int(b - a) // size, 1) + 1) for a, b in pairwise(edges)]
    return np.unique(np.concatenate(parts).round()).astype(np.int64)
