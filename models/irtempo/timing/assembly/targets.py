"""What each item adds to the sums that tests are to share, and the sums of a typical test."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.bank.form import Form
from irtempo.bank.item_times import ItemTimes
from irtempo.blueprint import Constraints
from irtempo.errors import DataError
from irtempo.model.part import require_positive
from irtempo.timing.assembly.problem import Rows
from irtempo.timing.limits import require_timed


def calibrated(bank: ItemBank) -> NDArray[np.bool_]:
    """For each item, whether all its parameters are known."""
    return (bank.scored | (bank.response is None)) & (bank.timed | (bank.time is None))


def time_features(items: ItemBank, pool: ItemBank) -> pd.DataFrame:
    """The mean and variance of each item's time, as far as they must match for tests from this pool."""
    cohort, table = items.cohort, pd.DataFrame(index=items.labels)
    if items.time is not None:
        require_timed(items)
        times = ItemTimes.of(items)
        table["time_mean"], table["time_variance"] = times.moments(cohort.speed_mean)
        if not ItemTimes.of(pool).scale_with_speed:  # tests that match at one speed need not at another
            for name, sign in (("slow", -1), ("fast", 1)):
                table[f"time_mean_{name}"] = times.moments(cohort.speed_mean + sign * cohort.speed_sd)[0]
    return table


def with_time_ceiling(rules: Constraints, pool: ItemBank, max_mean_time: float | None) -> Constraints:
    """The rules and a ceiling, if there is one, on expected time at the population's mean speed."""
    if max_mean_time is None:
        return rules
    require_positive(max_mean_time=max_mean_time)
    pool.time_model("A ceiling on time")
    means = ItemTimes.of(pool).moments(pool.cohort.speed_mean)[0]
    return rules.with_row(f"a mean time of at most {max_mean_time:g} seconds", means, high=max_mean_time)


def response_features(items: ItemBank, abilities: Mapping[str, float]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each item's information and expected score at some named abilities, and the variance of that score."""
    if not abilities:
        return pd.DataFrame(index=items.labels), pd.DataFrame(index=items.labels)
    nodes = np.array([*abilities.values()], float)
    information = items.item_information(nodes).set_axis([f"information_at_{x}" for x in abilities], axis=1)
    if (flat := information.columns[~(information.sum(skipna=False) > 1e-9)]).size:
        raise DataError(f"These items have no {flat[0].replace('_', ' ')} to match.")
    chances = Form(items).probabilities(nodes)
    scores = np.arange(len(chances))[:, None, None]
    mean = (scores * chances).sum(axis=0)
    names = [f"expected_score_at_{x}" for x in abilities]
    variance = pd.DataFrame(((scores - mean) ** 2 * chances).sum(axis=0), items.labels, names)
    return information.join(pd.DataFrame(mean + items.lowest_code, items.labels, names)), variance


def typical(rows: Rows, upper: NDArray) -> NDArray:
    """Each variable's share in a test that draws on the pool as evenly as the rows and `upper` bounds allow.

    That is the solution with the least sum of squares. Unlike a vertex of the rules, it has many tests around
    it. It is found through its dual, which has a multiplier for each bound of a row.
    """
    sides = scipy.sparse.vstack([rows.matrix, -rows.matrix], format="csr")
    bounds = np.concatenate([rows.low, -rows.high])
    norms = np.sqrt(sides.power(2).sum(axis=1))
    kept = np.isfinite(bounds) & (norms > 0)
    sides, bounds = scipy.sparse.diags_array(1 / norms[kept]) @ sides[kept], bounds[kept] / norms[kept]
    transposed = sides.T.tocsr()

    def dual(multipliers: NDArray) -> tuple[float, NDArray]:
        shares = np.clip(transposed @ multipliers, 0, upper)
        slack = sides @ shares - bounds
        return (multipliers * slack).sum() - (shares**2).sum() / 2, slack

    options = {"ftol": 1e-13, "gtol": 1e-8, "maxiter": 500}
    best = scipy.optimize.minimize(
        dual,
        np.zeros(len(bounds)),
        jac=True,
        method="L-BFGS-B",
        bounds=scipy.optimize.Bounds(0),
        options=options,
    )
    return np.clip(transposed @ best.x, 0, upper)
