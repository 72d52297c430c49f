"""Making modules more informative, one at a time, without ever breaking a rule.

The paths of a panel tie its modules together too closely for exchanges of items to get far. With the others
held fixed, though, one module is a small problem that HiGHS solves at once.
"""

from time import monotonic

import numpy as np
from numpy.typing import NDArray

from irtempo.blueprint.solver import program, solve
from irtempo.timing.assembly.problem import Problem, Rows, item_rows

_CEILINGS = (0.9, 1.0, 1.03)
"""By sweep, the share of its goal that a module may reach, so that the first leave items for the last."""

_GAP = 0.02
_CANDIDATES_PER_PLACE = 20
_EFFORT = {"mip_max_nodes": 200, "mip_allow_restart": False, "mip_heuristic_run_feasibility_jump": False}


def refill(problem: Problem, chosen: NDArray[np.bool_], gains: NDArray, deadline: float) -> NDArray[np.bool_]:
    """A filling that obeys the rules as `chosen` does, with each module's sum of `gains` raised towards 1.

    `gains` is modules of a copy x items.
    """
    rules, modules = problem.rules, len(gains)
    items, width = rules.items, rules.matrix.shape[1]
    group = np.where(rules.sets < 0, np.arange(items), items + rules.sets)  # an item's set, or else itself
    state = np.zeros((len(chosen), width))
    for variables, holds in zip(state, chosen, strict=True):
        variables[:items][holds] = variables[group[holds]] = 1
    matrix = problem.rows.matrix.tocsc()
    for ceiling in _CEILINGS:
        reached = (state[:, :items] * np.tile(gains, (problem.copies, 1))).sum(axis=1)
        for place in np.argsort(reached, kind="stable"):
            if reached[place] >= ceiling - 2 * _GAP or (left := deadline - monotonic()) <= 0:
                break
            module = place % modules
            own, gain = matrix[:, module * width : (module + 1) * width], gains[module]
            others = matrix @ state[place - module : place - module + modules].ravel() - own @ state[place]
            free = state[:, :items].sum(axis=0) - state[place, :items] < problem.uses
            kept = _candidates(gain, free, state[place], group, problem.module_lengths[module])
            rows = Rows(
                own.tocsr(), problem.rows.low - others, problem.rows.high - others, problem.rows.words
            )
            rows = Rows.stacked(rows, item_rows(rules, gain, -np.inf, ceiling))
            rows = rows._replace(matrix=rows.matrix[:, kept])
            rows = rows.take(np.diff(rows.matrix.indptr) > 0)
            cost = -np.pad(gain, (0, width - items))[kept]
            solver = program(rows.matrix, rows.low, rows.high, cost=cost, mip_rel_gap=_GAP, **_EFFORT)
            solver.setSolution(len(kept), np.arange(len(kept), dtype=np.int32), state[place, kept])
            if (found := solve(solver, left)) is not None and -cost @ found > reached[place]:
                state[place, kept] = found.round()
    return state[:, :items] > 0


def _candidates(gain: NDArray, free: NDArray, now: NDArray, group: NDArray, length: int) -> NDArray[np.intp]:
    """The variables worth trying: those in use, and the best free single items and sets."""
    items = len(gain)
    merit = (np.bincount(group, gain * free) / np.bincount(group, free).clip(min=1))[group]
    kept = now > 0
    for kind in (group < items, group >= items):
        ranked = np.flatnonzero(free & kind)
        kept[group[ranked[np.argsort(-merit[ranked], kind="stable")[: _CANDIDATES_PER_PLACE * length]]]] = (
            True
        )
    kept[:items] = kept[group] & free
    return np.flatnonzero(kept)
