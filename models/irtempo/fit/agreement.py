"""Whether two fits describe the same posterior, as far as their Monte Carlo error lets one tell."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from irtempo.errors import DataError
from irtempo.fit.fit import Fit
from irtempo.fit.summary import entries
from irtempo.model.variables import AUXILIARY

MOST_PERSONS = 250
"""So many persons, evenly spaced, are compared."""
MOST_R_HAT, LEAST_ESS = 1.05, 100
"""Beyond these a fit's Monte Carlo error cannot itself be estimated."""


@dataclass(frozen=True, eq=False)
class Agreement:
    """The verdict of `compare_samplers`. Print it for the reasons.

    Attributes
    ----------
    table
        For each parameter, its posterior mean and SD in both fits. `mean_z` and `sd_z` are the first minus
        the second, in units of Monte Carlo error. `p_value` covers both, and allows for the number of rows.
    false_alarm
        The most that the chance of a wrong "disagree" should be.
    unmixed
        Which of "first" and "second" mixed too poorly to be compared.
    """

    table: pd.DataFrame
    false_alarm: float
    unmixed: tuple[str, ...]

    @property
    def mixed(self) -> bool:
        """Whether both fits mixed well enough to be compared."""
        return not self.unmixed

    @property
    def faults(self) -> pd.DataFrame:
        """The rows of `table` that differ by more than chance, worst first."""
        faults = self.table[~(self.table["p_value"] >= self.false_alarm)]
        return faults.iloc[np.argsort(-_largest_z(faults), kind="stable")]

    @property
    def ok(self) -> bool:
        """Whether the fits agree."""
        return self.mixed and self.faults.empty

    @property
    def max_z(self) -> float:
        """The largest difference, in units of Monte Carlo error."""
        return float(_largest_z(self.table).max())

    def __str__(self) -> str:
        if not self.mixed:
            which = f"the {self.unmixed[0]} fit" if len(self.unmixed) == 1 else "each fit"
            return (
                f"Cannot tell: {which} has an R-hat above {MOST_R_HAT} or an effective sample size below "
                f"{LEAST_ESS}, so its Monte Carlo error is unknown. Sample for longer."
            )
        if self.ok:
            return (
                f"The fits agree on the means and SDs of {len(self.table):,} parameters. The largest "
                f"difference is {self.max_z:.1f} Monte Carlo errors, which chance allows."
            )
        lines = [f"The fits DISAGREE on {len(self.faults):,} of {len(self.table):,} parameters. The worst:"]
        for row in self.faults.head(3).reset_index().itertuples():
            lines.append(
                f"  {row.parameter}{f' [{row.label}]' if row.label else ''}: "
                f"mean {row.first_mean:.4g} against {row.second_mean:.4g} (z = {row.mean_z:.1f}), "
                f"SD {row.first_sd:.3g} against {row.second_sd:.3g} (z = {row.sd_z:.1f})"
            )
        return "\n".join(lines)

    __repr__ = __str__


def compare_samplers(first: Fit, second: Fit, *, false_alarm: float = 0.01) -> Agreement:
    """Check two fits of the same data against each other, typically one by NUTS and one by Gibbs.

    It compares the posterior mean and SD of every item parameter and hyperparameter that both fits have, and
    of ability and speed for up to 250 persons. Longer chains detect smaller differences. The fits must come
    from independent random numbers: give one sampler two different seeds.

    Parameters
    ----------
    false_alarm
        The chance that fits of the same posterior are said to disagree, over all comparisons together.
    """
    for fit in (first, second):
        if not isinstance(fit, Fit):
            raise TypeError(f"compare_samplers takes two fits from irt.calibrate, got {type(fit).__name__}.")
    if not 0 < false_alarm < 1:
        raise ValueError(f"false_alarm must lie between 0 and 1, got {false_alarm}.")
    _require_same_data(first, second)
    a, b = (_moments(fit) for fit in (first, second))
    a, b = a.align(b, join="inner", axis=0)
    varying = (a["sd"] > 0) | (b["sd"] > 0) | (a["mean"] != b["mean"])
    a, b = a[varying], b[varying]
    if a.empty:
        raise ValueError("These fits have no estimated parameter in common.")
    if a.equals(b):
        raise ValueError("These fits hold the same draws, so they cannot check each other. Use two seeds.")
    table = pd.DataFrame(
        {
            "first_mean": a["mean"],
            "second_mean": b["mean"],
            "mean_z": (a["mean"] - b["mean"]) / np.hypot(a["mean_error"], b["mean_error"]),
            "first_sd": a["sd"],
            "second_sd": b["sd"],
            "sd_z": ((a["sd"] - b["sd"]) / np.hypot(a["sd_error"], b["sd_error"])).fillna(0.0),
        }
    )
    # The errors are estimates too, each worth about a tenth of the effective draws: hence Student's t.
    df = np.fmax(np.fmin(a["ess"], b["ess"]) / 10, 2)
    table["p_value"] = np.minimum(4 * len(table) * special.stdtr(df, -_largest_z(table)), 1)
    unmixed = tuple(name for name, fit in {"first": first, "second": second}.items() if not _mixed(fit))
    return Agreement(table, false_alarm, unmixed)


def _mixed(fit: Fit) -> bool:
    verdict = fit.convergence
    return verdict.approximate or (verdict.max_r_hat <= MOST_R_HAT and verdict.min_ess >= LEAST_ESS)


def _largest_z(table: pd.DataFrame) -> NDArray:
    return table[["mean_z", "sd_z"]].abs().to_numpy().max(axis=1)


def _require_same_data(first: Fit, second: Fit) -> None:
    a, b = first.problem.data, second.problem.data
    cells: tuple[list, list] = [*a.answers, *a.times], [*b.answers, *b.times]
    # Times that were given in different units may differ in their last digit.
    alike = (
        x.shape == y.shape and np.allclose(x, y, rtol=1e-12, atol=0) for x, y in zip(*cells, strict=True)
    )
    if not (a.persons.equals(b.persons) and a.items.equals(b.items) and all(alike)):
        raise DataError("These fits are of different data, so they cannot check each other.")


def _moments(fit: Fit) -> pd.DataFrame:
    """Each parameter's mean and SD, their Monte Carlo errors, and the effective draws behind the mean."""
    from arviz_stats.base import array_stats

    rows = {}
    for key, draws in _parameters(fit):
        if (spread := np.ptp(draws)) > 0:
            mean_error, sd_error = (
                float(array_stats.mcse(draws, method=method)) for method in ("mean", "sd")
            )
            sd = draws.std(ddof=1)
            rows[key] = draws.mean(), sd, mean_error, sd_error, (sd / mean_error) ** 2
        elif spread == 0:
            rows[key] = draws[0, 0], 0.0, 0.0, 0.0, np.nan
    index = pd.MultiIndex.from_tuples(rows, names=["parameter", "label"])
    return pd.DataFrame(rows.values(), index, ["mean", "sd", "mean_error", "sd_error", "ess"])


def _parameters(fit: Fit) -> Iterator[tuple[tuple[str, str], NDArray]]:
    some_persons = slice(None, None, -(-len(fit.data.persons) // MOST_PERSONS))
    for group in ("posterior", "person_posterior"):
        if group in fit.draws.children:
            dataset = fit.draws[group].dataset.isel(person=some_persons, missing_dims="ignore")
            for name, label, _, draws in entries(dataset.drop_vars(AUXILIARY, errors="ignore")):
                yield (name, label), draws.astype(float)
