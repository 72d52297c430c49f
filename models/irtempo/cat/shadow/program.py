"""The rules of a whole test as a 0-1 program, and the ways to a test that meets them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from irtempo.blueprint import Constraints, solver
from irtempo.cat.balance import Balance
from irtempo.cat.shadow.search import ROUNDING, Rows, improve
from irtempo.errors import DataError

_MOST_PIVOTS = 4000
_SOLVER_SECONDS = 30.0

CLOSE = 0.01
"""The usual gap at which a search ends, as a share of the summed sizes of the test's worths."""

ANY = 1e9
"""So wide a gap ends a search at the first test that it finds."""


class Space(NamedTuple):
    """The tests open to one person: the variables that must and may be 1, and the bounds of the quotas."""

    lower: NDArray[np.bool_]
    upper: NDArray[np.bool_]
    quotas: NDArray


class Program:
    """A test is a mask over the pool's items, followed by its item sets.

    The first rows are quotas, whose bounds may differ by person: the length, and each balanced area's count.

    Parameters
    ----------
    rules
        On the whole bank, without the length.
    places
        Where each item of the pool is in the bank.
    strict
        Whether a test must have the full length. Otherwise it ends where the items do.

    Attributes
    ----------
    sets : ndarray
        The set of each item, or -1.
    start : ndarray
        A test that meets the rules.
    """

    def __init__(
        self, rules: Constraints, places: NDArray, length: int, balance: Balance, *, strict: bool
    ) -> None:
        self.items, self.length, self._balance, self._strict = len(places), length, balance, strict
        self.sets, self.required = rules.sets[places], rules.required[places]
        variables = np.concatenate([places, np.arange(rules.items, rules.matrix.shape[1])])
        self.size, self._members = len(variables), np.flatnonzero(self.sets >= 0)
        self._rules = own, low, high = _scaled(rules.matrix[:, variables], rules.low, rules.high)
        # Whole tests obey these rows anyway. They keep a relaxation from taking one item of many sets.
        unit = sparse.eye_array(self.size, format="csr")
        links = unit[self._members] - unit[self.items + self.sets[self._members]]
        groups = np.vstack([np.ones(self.items), balance.members])
        quotas = sparse.csr_array(self.padded(groups, 0))
        self._matrix = sparse.vstack([quotas, own, links], format="csr")
        free = np.zeros(len(groups)), np.zeros(len(self._members))
        self._bounds = np.array(
            [[*free[0], *low, *free[1] - np.inf, -np.inf], [*free[0], *high, *free[1], 0]]
        )
        timed = sparse.vstack([self._matrix, quotas[[0]]], format="csr").sorted_indices()
        self._starts, self._columns = timed.indptr.astype(np.int64), timed.indices.astype(np.int64)
        self._weights = timed.data
        self.start = self._first(rules, places, variables, groups)

    def padded(self, values: NDArray, fill: float) -> NDArray:
        """Persons by items, with this value added for each set."""
        result = np.full((len(values), self.size), fill, values.dtype)
        result[:, : self.items] = values
        return result

    def quotas(self, available: NDArray[np.bool_]) -> NDArray:
        """Persons x (least, most) x quotas, given the items that each can get."""
        length = np.minimum(self.length, np.inf if self._strict else available.sum(axis=1))
        length = np.broadcast_to(length, len(available))
        both = np.repeat(length[:, None, None], 2, axis=1)
        return np.concatenate([both, self._balance.bounds(available, length)], axis=2)

    def search(
        self,
        space: Space,
        worth: NDArray,
        test: NDArray[np.bool_],
        gap: float = CLOSE,
        times: NDArray | None = None,
        budget: float = 0.0,
    ) -> bool:
        """Put a better test in the place of `test`, if one is found, and say whether it meets the rules.

        With `times` for the items, their sum must also be within the `budget`.
        """
        low, high = bounds = self._bounds.copy()
        bounds[:, : space.quotas.shape[1]] = space.quotas
        if times is None:
            rows = Rows(self._starts, self._columns, self._weights, low[:-1], high[:-1])
        else:
            rows = Rows(self._starts, self._columns, self._weights.copy(), low, high)
            rows.weights[-self.items :], high[-1] = times, budget
        return bool(improve(rows, worth, space.lower, space.upper, gap, self.items, _MOST_PIVOTS, test))

    def complete(self, space: Space, test: NDArray[np.bool_]) -> bool:
        """Put any test that meets the rules in the place of `test`; False if HiGHS finds none either."""
        worth = np.where(test, 1.0, -1.0) * (1 + np.arange(self.size) / self.size)
        if self.search(space, worth, test, ANY):
            return True
        bounds = self._bounds[:, :-1].copy()
        bounds[:, : space.quotas.shape[1]] = space.quotas
        program = solver.program(self._matrix, bounds[0], bounds[1], lower=space.lower, upper=space.upper)
        if (found := solver.solve(program, _SOLVER_SECONDS)) is None:
            return False
        test[:] = found > 0.5
        return self.search(space, worth, test, ANY)

    def met_by(self, given: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """For each person, whether the items given meet the rules as they are, apart from the quotas."""
        tests = self.padded(given, False)
        person, member = np.nonzero(given[:, self._members])
        tests[person, self.items + self.sets[self._members[member]]] = True
        matrix, low, high = self._rules
        sums = (matrix @ tests.T.astype(float)).T
        return np.asarray(((sums >= low - ROUNDING) & (sums <= high + ROUNDING)).all(axis=1))

    def _first(self, rules: Constraints, places: NDArray, variables: NDArray, groups: NDArray) -> NDArray:
        usable = rules.allowed[None, places]
        space = Space(np.zeros(self.size, bool), self.padded(usable, True)[0], self.quotas(usable)[0])
        test = np.zeros(self.size, bool)
        if self.search(space, -1 - np.arange(self.size) / self.size, test, ANY):
            return test
        names = [f"items in each test (the pool has {usable.sum():,})", *self._balance.words]
        for name, group, (least, most) in zip(names, groups, space.quotas.T, strict=True):
            amount = f"{least:g}" if least == most else f"{least:g} to {most:g}"
            rules = rules.with_row(f"{amount} {name}", np.bincount(places, group, rules.items), least, most)
        if (found := rules.require_feasible(_SOLVER_SECONDS)) is None:
            raise DataError(
                f"No test that meets the blueprint was found in {_SOLVER_SECONDS:g} seconds. "
                "Widen its narrowest ranges."
            )
        return found[variables]


def _scaled(
    matrix: sparse.csr_array, low: NDArray, high: NDArray
) -> tuple[sparse.csr_array, NDArray, NDArray]:
    """Rows whose largest weight is 1, so that one tolerance serves counts and sums alike."""
    size = abs(matrix).max(axis=1).toarray() if matrix.shape[0] else np.ones(0)
    size[size == 0] = 1
    return sparse.csr_array(sparse.diags_array(1 / size) @ matrix), low / size, high / size
