"""Filling modules so that the rules hold and the goals are missed by as little as possible."""

import sys
from dataclasses import replace
from time import monotonic
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy import sparse

from irtempo.advice import use
from irtempo.blueprint import Constraints
from irtempo.errors import DataError
from irtempo.timing.assembly.annealing import Filling, Scratch, Sums, Supply, anneal
from irtempo.timing.assembly.problem import Problem, Rows

_HOT, _COLD, _STEPS = 0.03, 1e-3, 16
"""The temperatures of a round, as shares of what an exchange at random would cost."""

_MOVES_AT_ONCE = 20_000  # between looks at the clock
_LEAST_SECONDS = 0.3  # for the search, even if compiling has used up the time
_NEIGHBOURS, _BROAD_RULES, _COMPARED_AT_ONCE = 64, 40, 4000
_SET_WEIGHT = 1e4
_PATIENCE = 4  # rounds without gain, each twice as long as the last


class Found(NamedTuple):
    """Which items each module holds, and the largest distance from a goal."""

    chosen: NDArray[np.bool_]
    distance: float


def search(
    problem: Problem,
    goals: Rows,
    tolerance: float,
    deadline: float,
    rng: np.random.Generator,
    *,
    shares: NDArray | None = None,
    spare: float = 0.0,
) -> Found:
    """The best filling that obeys the rules, once it is within `tolerance` of the `goals` of each copy.

    The rules come first, so that there is something to return. If exchanges do not soon meet them, HiGHS
    does so or names those that conflict. Annealing then runs in ever longer rounds, until these bring no gain
    or `monotonic` passes the deadline.

    Parameters
    ----------
    shares
        Modules of a copy x items: a solution with divided items, near which to start.
    spare
        The share of the time that is left to the caller, once the rules are met.
    """
    walk = _Walk(problem, problem.for_each(goals), tolerance, rng)
    walk.place(_dealt(problem, shares, rng))
    moves = 1000 + 10 * int(problem.lengths.sum())
    deadline = max(deadline, monotonic() + _LEAST_SECONDS)
    walk.meet_rules(256 * moves, (monotonic() + deadline) / 2)
    if walk.best is None:
        # A conflict within one copy is found, and explained, far sooner there.
        for copies in sorted({1, problem.copies}):
            solution = replace(problem, copies=copies).solution((deadline - monotonic()) / 2)
        if solution is not None:
            walk.place(solution > 0.5)
        walk.meet_rules(sys.maxsize, deadline)
    if walk.best is None:
        raise out_of_time()
    idle, deadline = 0, deadline - spare * (deadline - monotonic())
    while idle < _PATIENCE:
        before = walk.distance
        walk.cool(_HOT * 4**idle, moves, deadline)  # a search that is stuck needs more heat
        moves, idle = 2 * moves, idle + 1 if walk.distance >= 0.99 * before else 0
    return Found(walk.best, walk.distance)


def out_of_time() -> DataError:
    """The error for when nothing is known yet."""
    return DataError(
        "The time ran out before the rules were either met or shown to conflict. Relax them or raise "
        + use(solver_seconds=...)
        + "."
    )


def _dealt(problem: Problem, shares: NDArray | None, rng: np.random.Generator) -> NDArray[np.bool_]:
    """A start at random. Taking the items with most uses left leaves enough for the last module."""
    rules, left = problem.rules, problem.uses.copy()
    chosen = np.zeros((len(problem.lengths), rules.items), bool)
    for module, length in enumerate(problem.lengths):
        lots = rng.random(rules.matrix.shape[1])
        lots = np.where(rules.sets < 0, lots[: rules.items], lots[rules.items + rules.sets])
        wish = rules.required if shares is None else shares[module % len(shares)].round(6)
        items = np.lexsort((lots, -left, -1.0 * wish * (left > 0)))[:length]
        chosen[module, items] = True
        left[items] -= 1
    return chosen


def _neighbours(rules: Constraints, goals: NDArray, candidates: NDArray[np.intp]) -> NDArray[np.int64]:
    """For each item, others that add nearly the same to the `goals` and the broad rules. Sets count whole.

    Exchanging such items seldom breaks a rule, and makes the small corrections that a close match needs.
    """
    sizes = np.diff(rules.matrix.indptr)
    broadest = np.argsort(-sizes, kind="stable")[: min(_BROAD_RULES, np.sum(sizes > rules.items / 100 + 2))]
    broad = rules.matrix[broadest][:, : rules.items].toarray()
    points = np.vstack(
        [np.zeros(rules.items), goals, broad / np.abs(broad).max(axis=1, keepdims=True).clip(min=1e-300)]
    ).T
    near = np.repeat(np.arange(rules.items, dtype=np.int64)[:, None], _NEIGHBOURS, axis=1)
    singles, others = (candidates[kind] for kind in (rules.sets[candidates] < 0, rules.sets[candidates] >= 0))
    _, firsts, group = np.unique(rules.sets[others], return_index=True, return_inverse=True)
    leaders = others[firsts]  # an item stands for its set
    points[leaders] = (
        sparse.csr_array((np.ones(len(others)), (group, others)), (len(leaders), rules.items)) @ points
    )
    for kind, most in ((singles, _NEIGHBOURS), (leaders, _NEIGHBOURS // 4)):
        for block in np.array_split(kind, len(kind) // _COMPARED_AT_ONCE + 1) if len(kind) else ():
            count = min(most, len(block))
            ranks = scipy.spatial.KDTree(points[block]).query(points[block], range(1, count + 1))[1]
            near[block] = block[ranks[:, np.arange(_NEIGHBOURS) % count]]
    near[others] = near[leaders[group]]
    return near


def _pattern(matrix: sparse.sparray) -> tuple[NDArray, NDArray]:
    """Where a compressed matrix has entries, in one type, so that the loop is compiled once."""
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)


class _Walk:
    """The search's state, and the `best` filling that has obeyed the rules."""

    def __init__(self, problem: Problem, goals: Rows, tolerance: float, rng: np.random.Generator) -> None:
        self.problem, self.goals, self.tolerance, self.rng = problem, goals, float(tolerance), rng
        self.best: NDArray[np.bool_] | None = None
        self.distance = np.inf
        rules, modules = problem.rules, len(problem.lengths)
        width = rules.matrix.shape[1]

        # A required row is measured in its own typical weight, so that one item more or less costs about 1.
        required = problem.for_each(problem.rows)
        unit = abs(required.matrix).sum(axis=1) / np.diff(required.matrix.indptr).clip(min=1)
        unit[unit == 0] = 1
        scaled = sparse.diags_array(1 / unit) @ required.matrix
        rows = Rows.stacked(Rows(scaled, required.low / unit, required.high / unit, required.words), goals)
        self.matrix = rows.matrix.tocsc()
        module_of = sparse.kron(sparse.eye_array(modules), np.ones((width, 1)), format="csr")
        owners = abs(rows.matrix) @ module_of

        candidates, groups = np.flatnonzero(problem.uses > 0), width - rules.items + 1
        places = rules.sets[candidates] % groups, candidates
        self.membership = sparse.csr_array((np.ones(len(candidates)), places), shape=(groups, rules.items))
        size = problem.set_size
        least, most = (1, 0) if size is None else (max(size.low, 1), min(size.high, rules.items))

        self.least_weights = np.repeat([4.0, 1.0], [len(unit), len(goals.low)])
        self.on_sets = np.flatnonzero(
            abs(required.matrix) @ (np.arange(modules * width) % width >= rules.items)
        )
        self.sums = Sums(
            *_pattern(self.matrix),
            self.matrix.data,
            *_pattern(owners),
            rows.low,
            rows.high,
            len(unit),
            np.zeros(len(rows.low)),
            self.least_weights.copy(),
        )
        first = goals.matrix[:, : rules.items]
        first = first[np.diff(first.indptr) > 0].toarray()
        spread = np.abs(first - np.median(first, axis=1, keepdims=True)).mean(axis=1)
        self.heat = max(3 * float(spread @ spread), tolerance**2)
        near = _neighbours(rules, first / self.heat**0.5, rng.permutation(candidates))
        self.supply = Supply(candidates, near, rules.sets, *_pattern(self.membership), int(least), int(most))

    def place(self, chosen: NDArray[np.bool_]) -> None:
        """Go on from this filling."""
        lengths = self.problem.lengths
        members = np.zeros((len(chosen), lengths.max()), np.int64)
        for module, holds in enumerate(chosen):
            members[module, : holds.sum()] = np.flatnonzero(holds)
        held = np.ascontiguousarray(np.vstack([chosen, self.problem.uses - chosen.sum(axis=0)]), np.int32)
        taken = np.ascontiguousarray(chosen @ self.membership[:-1].T, np.int32)
        self.sums.totals[:] = self.matrix @ np.hstack([chosen, taken > 0]).ravel()
        self.filling = Filling(lengths, members, held, taken)
        self._advance(1.0, 0)

    def meet_rules(self, moves: int, deadline: float) -> None:
        """Move without regard to the goals, until the rules hold."""
        for done in range(0, moves, _MOVES_AT_ONCE):
            if self.best is not None or monotonic() > deadline:
                return
            self._advance(np.inf, min(_MOVES_AT_ONCE, moves - done))

    def cool(self, hottest: float, moves: int, deadline: float) -> None:
        """One round, with so many `moves` at each temperature."""
        # Sets move whole, so their rules need not be broken again, and mending one would undo a close match.
        self.least_weights[self.on_sets] = _SET_WEIGHT
        self.sums.weights[:] = self.least_weights
        for temperature in np.geomspace(hottest, _COLD, _STEPS) * self.heat:
            for done in range(0, moves, _MOVES_AT_ONCE):
                if self.distance <= self.tolerance or monotonic() > deadline:
                    return
                self._advance(temperature, min(_MOVES_AT_ONCE, moves - done))

    def _advance(self, temperature: float, moves: int) -> None:
        """Try some moves, keeping each filling that beats the best."""
        self.sums.weights[:] = np.maximum(self.sums.weights * 0.6, self.least_weights)
        while self.distance > self.tolerance:
            bar = max(0.999 * self.distance, self.tolerance)
            modules, longest = self.filling.members.shape
            work = Scratch.new(len(self.sums.low), modules, longest, int(self.rng.integers(2**63)))
            if (moves := anneal(self.sums, self.supply, self.filling, work, temperature, bar, moves)) < 0:
                return
            sums = self.sums.totals[self.sums.first_goal :]
            self.best = self.filling.held[:-1] > 0
            self.distance = float(np.maximum(self.goals.low - sums, sums - self.goals.high).max(initial=0))
