"""Unscored items, seeded into each test at random so that the records can calibrate them."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from irtempo.advice import setting
from irtempo.bank import ItemBank
from irtempo.blueprint import Constraints
from irtempo.cat.kernels import Stream, uniform_table
from irtempo.cat.pool import Pool
from irtempo.cat.settings import Settings
from irtempo.data.labels import as_index, locate
from irtempo.errors import DataError, listed


def new_items(bank: ItemBank, settings: Settings) -> NDArray[np.bool_]:
    """The items of a bank that are only ever seeded: those named, or else those that cannot be scored."""
    if settings.pretest_items is None:
        return ~bank.scored & (settings.pretest > 0)
    labels = as_index(settings.pretest_items)
    if ((places := locate(labels, bank.labels)) < 0).any():
        raise DataError(
            f"The pretest items {listed(labels[places < 0])} are not in the bank. "
            "Add them to its table, with their parameters blank."
        )
    return np.isin(np.arange(len(bank)), places)


class Pretest:
    """Which items each person gets unscored, and when. Neither depends on any answer.

    Items are numbered as in the whole bank. Without `new` items, single items of the pool are drawn.
    """

    def __init__(
        self, bank: ItemBank, pool: Pool, new: NDArray, rules: Constraints | None, settings: Settings
    ) -> None:
        self._bank, self._pool, self.from_pool = bank, pool, not new.any()
        self.count, open_to_all = settings.pretest, new | self.from_pool
        self._enemies, largest_set = None, 1
        if rules is not None and settings.blueprint is not None:
            open_to_all &= (rules.sets < 0) & ~rules.required
            open_to_all[locate(as_index(settings.blueprint.barred), bank.labels)] = False
            at_most_one = (rules.high == 1) & ((rules.matrix != 0).sum(axis=1) == rules.matrix.sum(axis=1))
            groups = rules.matrix[np.flatnonzero(at_most_one)][:, : len(bank)]
            self._enemies = (groups.T @ groups).tocsr()
            if (rules.sets >= 0).any():
                most = getattr(settings.blueprint.set_size, "high", np.inf)
                largest_set = int(min(np.bincount(rules.sets[rules.sets >= 0]).max(), most))
        self.items = np.flatnonzero(open_to_all)
        if len(self.items) < self.count:
            raise DataError(
                setting("pretest") + f" is {self.count}, but only {len(self.items)} items can be seeded."
            )
        # A test that may end early gets them early. None interrupts an item set, so they may come sooner.
        early = max(settings.min_length, 2 * self.count)
        self._span = min(settings.length or early, early if settings.may_end_early else len(pool))
        self._lead = largest_set - 1

    def draw(self, seeds: NDArray, unused: NDArray, planned: NDArray | None) -> tuple[NDArray, NDArray]:
        """Each person's items, or -1, and after how many scored items each is due.

        They and their enemies leave `unused`. No item is drawn that clashes with a person's `planned` test.
        """
        places, luck = self._pool.places, uniform_table(seeds, Stream.PRETEST_ITEM.value, 0, len(self.items))
        chosen = np.full((len(seeds), self.count), -1)
        for person, own in enumerate(chosen):
            taken, gone = np.zeros((2, len(self._bank)), bool)
            taken[places] = ~unused[person] & self.from_pool
            if planned is not None:
                taken[self._with_enemies(places[planned[person]])] = True
            for k in range(self.count):
                lots = np.where((taken | gone)[self.items], np.inf, luck[person])
                if lots.min() < np.inf:
                    own[k] = self.items[lots.argmin()]
                    gone[self._with_enemies(own[k : k + 1])] = True
            unused[person] &= ~gone[places]
        when = uniform_table(seeds, Stream.PRETEST_PLACE.value, 0, self.count) * self._span
        return chosen, when.astype(np.int64) - self._lead

    @cached_property
    def simulated(self) -> ItemBank:
        """The bank, with the parameters of some calibrated item standing in for those that are unknown."""
        bank, known = (
            self._bank,
            np.flatnonzero(self._bank.scored & (self._bank.timed | ~self._bank.timed.any())),
        )
        own, parameters = np.arange(len(bank)), dict(self._bank.parameters)
        for plugin, has in ((bank.response, bank.scored), (bank.time, bank.timed | bank.scored)):
            for name in plugin.names if plugin is not None and known.size else ():
                parameters[name] = parameters[name][np.where(has, own, known[own % len(known)])]
        return replace(bank, parameters=parameters)

    def _with_enemies(self, items: NDArray) -> NDArray:
        if self._enemies is None:
            return items
        starts, others = self._enemies.indptr, self._enemies.indices
        return np.concatenate([items, *(others[starts[item] : starts[item + 1]] for item in items)])
