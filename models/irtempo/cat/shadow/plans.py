"""The shadow tests of a batch of persons.

Each person always has a plan: a whole test that meets the rules and holds the items given so far. A step can
only replace it by a better one, so however little a search achieves, the finished test meets the rules.
"""

import numpy as np
from numpy.typing import NDArray

from irtempo.cat.kernels import Stream, uniform_table
from irtempo.cat.shadow.program import ANY, Program, Space

_FAR = 1e4
"""Worths lie within this of 0, on a scale where the best items span 1."""

_TIES = 1e-6


def opening(
    program: Program, seeds: NDArray, available: NDArray, admitted: NDArray, price: NDArray | float = 0.0
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """A random test for each person, with as few items as can be that are not `admitted`.

    Those that are needed all the same are picked at random, but least where their `price` is high. Also
    returns for whom there is a test at all.
    """
    luck = program.padded(uniform_table(seeds, Stream.OPENING.value, 0, program.items), 0)
    tests, found = np.zeros((len(seeds), program.size), bool), np.ones(len(seeds), bool)
    narrow, wide = program.padded(available & admitted, True), program.padded(available, True)
    none = np.zeros(program.size, bool)
    for person, (quotas, test) in enumerate(zip(program.quotas(available), tests, strict=True)):
        worth = luck[person]
        worth[: program.items] -= 1 - program.length / max(narrow[person, : program.items].sum(), 1)
        if program.search(Space(none, narrow[person], quotas), worth, test, ANY):
            continue
        worth = np.where(narrow[person], _TIES * worth, worth - 3)
        worth[: program.items] -= price * ~admitted[person]
        space, test[:] = Space(none, wide[person], quotas), program.start
        found[person] = program.search(space, worth, test) or program.complete(space, test)
    return tests & found[:, None], found


class Plans:
    """The plans of some persons. `revised` proposes new ones, and `adopt` takes them once an item is given.

    Attributes
    ----------
    tests : ndarray of bool, shape (persons, variables)
    open_set : ndarray, shape (persons,)
        The item set that a person is in the middle of, or -1.
    """

    def __init__(self, program: Program, tests: NDArray[np.bool_], quotas: NDArray) -> None:
        self._program, self.tests, self._quotas = program, tests, quotas
        self._given = np.zeros((len(tests), program.items), bool)
        self.open_set = np.full(len(tests), -1)

    def may_stop(self, rows: NDArray) -> NDArray[np.bool_]:
        """Whether these persons' tests would meet the blueprint if they ended now."""
        return self._program.met_by(self._given[rows])

    def revised(
        self,
        rows: slice | NDArray,
        worth: NDArray,
        unused: NDArray,
        finishing: NDArray,
        time: tuple[NDArray, NDArray] | None,
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Better plans for some persons, and the items of those that may be given next.

        Parameters
        ----------
        worth
            From `worths`.
        finishing
            Who would stop if the blueprint were met. They are offered only the items that it still needs.
        time
            The seconds to allow for each item, and the seconds that there are. A person for whom no test
            fits gets the quickest.
        """
        program, given, tests = self._program, self._given[rows], self.tests[rows].copy()
        lower, upper = program.padded(given, False), program.padded(given | unused, True)
        inside = np.flatnonzero(self.open_set[rows] >= 0)
        own_set = program.sets == self.open_set[rows][inside, None]
        if inside.size:  # The set goes on, so at least its best planned item stays.
            planned = own_set & tests[inside, : program.items] & ~given[inside]
            lower[inside, np.where(planned, worth[inside], -np.inf).argmax(axis=1)] = True
        worth = program.padded(worth, 0)
        spaces = [Space(*parts) for parts in zip(lower, upper, self._quotas[rows], strict=True)]
        if time is None:
            for space, values, test in zip(spaces, worth, tests, strict=True):
                program.search(space, values, test)
        else:
            self._within_time(spaces, worth, tests, unused, *time)
        offered = tests[:, : program.items] & ~given
        for person in np.flatnonzero(finishing):
            offered[person] &= self._needed(spaces[person], worth[person], tests[person], given[person].sum())
        offered[inside] &= own_set
        return tests, offered

    def quickest(self, unused: NDArray, times: NDArray) -> NDArray[np.bool_]:
        """Persons by items: the quickest test open to each before the first item, given each item's time."""
        program, tests = self._program, self.tests.copy()
        for test, upper, quotas in zip(tests, program.padded(unused, True), self._quotas, strict=True):
            self._hasten(Space(np.zeros_like(upper), upper, quotas), test, times / times.max())
        return tests[:, : program.items]

    def around(self, test: NDArray[np.bool_], item: int, unused: NDArray[np.bool_]) -> NDArray | None:
        """A plan for the only person that goes on with this item; None if the rules allow none."""
        program, given = self._program, self._given[0]
        own, current = program.sets[item], self.open_set[0]
        if test[item] and current in (-1, own):
            return test
        started = program.sets[given]
        if own >= 0 and own != current and own in started:
            return None
        held = given | (np.arange(program.items) == item)
        left = unused & ((program.sets != current) | (current in (-1, own)))
        lower, upper = program.padded(held[None], False)[0], program.padded((held | left)[None], True)[0]
        test = test.copy()
        return test if program.complete(Space(lower, upper, self._quotas[0]), test) else None

    def adopt(self, tests: NDArray[np.bool_], item: NDArray, unused: NDArray[np.bool_]) -> None:
        """Follow these plans after one more item each. The rest of a set that is over leaves `unused`."""
        program, self.tests = self._program, tests
        self._given[np.arange(len(item)), item] = True
        if program.size == program.items:
            return
        own = program.sets[item]
        members = (program.sets == own[:, None]) & (own >= 0)[:, None]
        going_on = (members & tests[:, : program.items] & ~self._given).any(axis=1)
        now = np.where(going_on, own, -1)
        for sets in own, self.open_set:
            over = np.flatnonzero((sets >= 0) & (sets != now))
            unused[over] &= program.sets != sets[over, None]
        self.open_set = now

    def keep(self, rows: NDArray[np.bool_]) -> None:
        """Go on with only some of the persons."""
        for name in ("tests", "_quotas", "_given", "open_set"):
            setattr(self, name, getattr(self, name)[rows])

    def _within_time(
        self,
        spaces: list[Space],
        worth: NDArray,
        tests: NDArray,
        unused: NDArray,
        times: NDArray,
        left: NDArray,
    ) -> None:
        program = self._program
        times = np.where(unused, times, 0).astype(float)
        unit = times.max(axis=1)
        times /= unit[:, None]
        for space, values, test, own, budget in zip(spaces, worth, tests, times, left / unit, strict=True):
            if not program.search(space, values, test, times=own, budget=budget):
                self._hasten(space, test, own)

    def _hasten(self, space: Space, test: NDArray, times: NDArray) -> None:
        """Put the quickest test in the place of `test`. Items that are no longer open have a time of 0."""
        planned = test[: self._program.items] & (times > 0)
        quickness = np.where(times > 0, times[planned].mean() - times, 0)
        self._program.search(space, self._program.padded(quickness[None], 0)[0], test)

    def _needed(self, space: Space, worth: NDArray, test: NDArray, answered: int) -> NDArray[np.bool_]:
        """The fewest items of a plan that meet the blueprint."""
        quotas = np.zeros_like(space.quotas)
        quotas[0, 0], quotas[1] = answered + 1, np.inf
        least, cost = test.copy(), np.tanh(worth) / (2 * self._program.length) - 1
        cost[self._program.items :] = 0
        self._program.search(Space(space.lower, test, quotas), np.where(space.lower, 0, cost), least)
        return least[: self._program.items]


def worths(
    index: NDArray,
    unused: NDArray,
    wanted: NDArray,
    seeds: NDArray,
    position: int,
    places: int,
    *,
    logs: bool,
) -> NDArray:
    """A rule's index as what each item adds to a test with so many `places` left, persons by items.

    As the length is fixed, neither origin nor unit changes the best test. They are set so that the items that
    would be taken without any rule lie between 0 and 1. Items that are not `wanted` now rank last, and ties
    are broken at random.
    """
    values = np.where(wanted & (index > -1e30), np.minimum(index, 1e30), -1e30).astype(float)
    if logs:
        values = np.exp(np.maximum(values - values.max(axis=1, keepdims=True), -600))
    rank = max(values.shape[1] - places - 1, 0)
    values -= np.partition(values, rank, axis=1)[:, rank, None]
    span = values.max(axis=1, keepdims=True)
    values /= np.where(span > 0, span, 1)
    np.maximum(values, -_FAR, out=values)
    values -= wanted < unused
    luck = uniform_table(seeds, Stream.PLAN.value, position << 32, values.shape[1])
    return np.where(unused, values + _TIES * (luck - 1 + places / values.shape[1]), 0)
