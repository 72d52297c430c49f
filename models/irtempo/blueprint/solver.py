"""The one door to HiGHS, and finding the requirements that conflict."""

from __future__ import annotations

from collections.abc import Sequence
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from irtempo.errors import DataError

if TYPE_CHECKING:
    from highspy import Highs

_MOST_NAMED = 15


def program(
    matrix: sparse.sparray,
    low: ArrayLike,
    high: ArrayLike,
    *,
    cost: ArrayLike = 0.0,
    integer: ArrayLike = True,
    lower: ArrayLike = 0.0,
    upper: ArrayLike = 1.0,
    **options: Any,
) -> Highs:
    """A silent solver that will minimise ``cost @ x`` with ``low <= matrix @ x <= high``."""
    import highspy

    rows = sparse.csr_array(matrix, dtype=float)
    height, width = rows.shape
    solver: Any = highspy.Highs()
    for name, value in ({"output_flag": False, "parallel": "off"} | options).items():
        solver.setOptionValue(name, value)
    status = solver.passModel(
        width, height, rows.nnz, int(highspy.MatrixFormat.kRowwise), int(highspy.ObjSense.kMinimize), 0.0,
        *(np.full(width, values, float) for values in (cost, lower, upper)),
        *(np.full(height, values, float) for values in (low, high)),
        rows.indptr.astype(np.int32), rows.indices.astype(np.int32), rows.data,
        np.full(width, integer, np.int32),
    )  # fmt: skip
    if status == highspy.HighsStatus.kError:
        raise DataError("The rules hold numbers that are too large for the solver. Use a larger unit.")
    return solver


def solve(solver: Highs, seconds: float = np.inf) -> NDArray | None:
    """The best solution that is found within the time, or None."""
    import highspy

    solver.setOptionValue("time_limit", solver.getRunTime() + max(float(seconds), 0.0))
    solver.run()
    if solver.getInfo().primal_solution_status != highspy.kSolutionStatusFeasible:
        return None
    return np.array(solver.getSolution().col_value)


def infeasible(solver: Highs) -> bool:
    """Whether the last run proved that there is no solution."""
    import highspy

    return solver.getModelStatus() == highspy.HighsModelStatus.kInfeasible


def find_or_explain(
    matrix: sparse.csr_array,
    low: NDArray,
    high: NDArray,
    words: Sequence[str],
    seconds: float,
    lead: str,
    **variables: Any,
) -> NDArray | None:
    """Any solution, or None if the time runs out. If there is none, the error names what conflicts.

    Rows with the same `words` are one requirement. Ever smaller blocks of requirements are dropped as long as
    the rest still conflict, so that each one named matters, unless the time ran out.
    """
    if seconds <= 0:
        return None
    deadline = monotonic() + seconds
    solver = program(matrix, low, high, **variables)
    if (found := solve(solver, seconds)) is not None or not infeasible(solver):
        return found
    requirement, texts = pd.factorize(np.array(words, object))
    kept = np.arange(len(texts))
    block = len(kept)
    while block > 1:
        block = (min(block, len(kept)) + 1) // 2
        for start in reversed(range(0, len(kept), block)):
            if (left := deadline - monotonic()) <= 0:
                break
            rest = np.delete(kept, slice(start, start + block))
            rows = np.flatnonzero(np.isin(requirement, rest))
            solver = program(matrix[rows], low[rows], high[rows], **variables)
            if solve(solver, left / 4) is None and infeasible(solver):
                kept = rest
    lines = [f"- {text}" for text in texts[kept[:_MOST_NAMED]]]
    lines += [f"- and {len(kept) - _MOST_NAMED:,} more"] * (len(kept) > _MOST_NAMED)
    which = "These requirements conflict" if len(kept) > 1 else "This requirement cannot be met"
    which += ", though there was no time to test whether each one matters" * (monotonic() > deadline)
    raise DataError("\n".join([f"{lead} {which}:", *lines]))
