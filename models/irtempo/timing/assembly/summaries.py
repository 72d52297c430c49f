"""What is reported of assembled tests: limits, risks, pass rates and a missed tolerance."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from irtempo.advice import use
from irtempo.bank import ItemBank
from irtempo.bank.form import Form
from irtempo.bank.item_times import ItemTimes
from irtempo.errors import warn
from irtempo.timing.convolution import Totals
from irtempo.timing.limits import limits_for, log_limit, speed_range


def pass_rates(pool: ItemBank, tests: NDArray[np.bool_], marks: Mapping[str, int]) -> pd.DataFrame:
    """For each test and named mark, the share of the population whose summed score reaches it."""
    rows = []
    for holds in tests if marks else ():
        nodes, weights = (form := Form(pool.subset(holds))).population()
        shares = form.totals(nodes) @ weights
        scores = np.arange(len(shares)) + pool.lowest_code * holds.sum()
        rows.append({f"pass_rate_at_{name}": shares[scores >= mark].sum() for name, mark in marks.items()})
    return pd.DataFrame(rows, index=range(len(tests)))


def require_valid_limit(bank: ItemBank, limit: float | None) -> None:
    """Refuse, before the search, a limit that could not be reported on."""
    if limit is not None:
        bank.time_model("A limit"), log_limit(limit)


def limits_and_risks(
    pool: ItemBank, tests: NDArray[np.bool_], limit: float | None
) -> tuple[pd.DataFrame, float | None]:
    """Each test's own 5% `limit` and its `risk` at the common one, by default the longest of them."""
    table = pd.DataFrame(index=range(len(tests)))
    if pool.time is None:
        return table, None
    mean, sd = np.array([[pool.cohort.speed_mean], [pool.cohort.speed_sd]])
    totals = Totals(ItemTimes.of(pool), sparse.csr_array(tests, dtype=float), speed_range(mean, sd))
    table["limit"] = [limits_for(totals, test, [0.05], mean, sd)[0] for test in table.index]
    limit = limit or float(table["limit"].max())
    table["risk"] = [totals.risk(test, log_limit(limit), mean, sd)[0] for test in table.index]
    return table, limit


def warn_if_missed(what: str, deviation: float, tolerance: float, late: bool) -> None:
    """Say so if the search ended outside the tolerance, and what might help."""
    if deviation > tolerance:
        more = "More " + use(solver_seconds=...) + ", a" if late else "A"
        warn(
            f"The best {what} found are within {deviation:.1%} of their targets, not {tolerance:.1%}. "
            + more
            + " larger pool or fewer rules may help."
        )
