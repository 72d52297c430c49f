"""Whether the chains can be trusted, in words and numbers."""

from dataclasses import dataclass
from html import escape
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from irtempo.advice import call, joined, use
from irtempo.errors import counted, listed
from irtempo.fit.diagnostics import MEASURES, diagnostics
from irtempo.fit.summary import entries
from irtempo.samplers.base import History

MOST_R_HAT = 1.01
LEAST_ESS = 400
WATCHED = 20


@dataclass(frozen=True, eq=False)
class Convergence:
    """The verdict on a fit. Print it for the reasons.

    It is good when every item parameter and hyperparameter has a rank-normalised split R-hat of at most
    1.01 and bulk and tail effective sample sizes of at least 400 (Vehtari et al., 2021), nothing diverged,
    and the ability grid was fine enough.
    An approximation has no chains, and is good unless there are `doubts`.

    Attributes
    ----------
    table
        `r_hat`, the bulk `ess` and `ess_tail` of each estimated parameter, with the label of its item where
        it has one. A fit from a release without `ess_tail` keeps its verdict.
    approximate
        Whether the draws come from an approximation, for which these diagnostics mean nothing.
    doubts
        Further reasons to distrust the fit, each a sentence.
    history
        The restarts, the divergences that they discarded, and the final ability grid.
    """

    table: pd.DataFrame
    divergences: int
    chains: int
    draws: int
    approximate: bool = False
    doubts: tuple[str, ...] = ()
    history: History = History()

    @classmethod
    def of(cls, tree: xr.DataTree, history: History = History(), *, approximate: bool = False) -> Self:
        """Judge the posterior in a DataTree."""
        posterior = tree["posterior"].to_dataset().drop_dims("person", errors="ignore")
        estimated = [
            (key, draws)
            for *key, draws in (() if approximate else entries(posterior))
            if np.ptp(draws) != 0 and not np.isnan(draws).all()  # neither fixed nor padding
        ]
        table = pd.DataFrame([key for key, _ in estimated], columns=["parameter", "label", "of_item"])
        table[list(MEASURES)] = diagnostics([draws for _, draws in estimated])
        stats = tree["sample_stats"].dataset if "sample_stats" in tree.children else {}
        divergences = int(stats["diverging"].sum()) if "diverging" in stats else 0
        doubts = _departures(stats["departing_item"], posterior["item"]) if "departing_item" in stats else ()
        if history.grid_capped:
            doubts += (
                f"The ability grid reached its limit of {history.grid_nodes:,} nodes and is still too "
                "coarse, so the likelihood is inexact. Some items are close to vertical, as if copied.",
            )
        return cls(
            table,
            divergences,
            posterior.sizes["chain"],
            posterior.sizes["draw"],
            approximate,
            doubts,
            history,
        )

    def persists_in(self, tree: xr.DataTree) -> bool:
        """Whether one of the worst estimates falls short with more draws. A verdict takes longer."""
        if self.faults.empty:
            return False
        closeness = np.maximum(
            (self.table["r_hat"] - 1) / (MOST_R_HAT - 1), LEAST_ESS / _least_ess(self.table)
        )
        worst = self.table.loc[closeness.fillna(np.inf).nlargest(WATCHED).index]
        watched = {*zip(worst["parameter"], worst["label"], strict=True)}
        found = entries(tree["posterior"].to_dataset())
        rows = diagnostics([draws for name, label, _, draws in found if (name, label) in watched])
        return bool((rows[:, 0] > MOST_R_HAT).any() or (rows[:, 1:] < LEAST_ESS).any())

    @property
    def faults(self) -> pd.DataFrame:
        """The rows of `table` that fall short, worst first. A diagnostic that is NaN falls short."""
        good = (self.table["r_hat"] <= MOST_R_HAT) & (_least_ess(self.table) >= LEAST_ESS)
        return self.table[~good].sort_values("r_hat", ascending=False, na_position="first")

    def least_effective(self, count: int) -> pd.DataFrame:
        """The rows of `table` with the smallest effective sample size, in the bulk or in the tails."""
        return self.table.loc[_least_ess(self.table).sort_values(na_position="first").index[:count]]

    @property
    def ok(self) -> bool:
        """Whether the results can be used."""
        if self.doubts:
            return False
        return self.approximate or (len(self.table) > 0 and self.faults.empty and self.divergences == 0)

    @property
    def max_r_hat(self) -> float:
        """The largest R-hat."""
        return float(self.table["r_hat"].max())

    @property
    def min_ess(self) -> float:
        """The smallest bulk effective sample size."""
        return float(self.table["ess"].min())

    def __str__(self) -> str:
        if self.approximate and self.doubts:
            advice = (
                "Next step: read the audit of these data, then fit with " + use(sampler=call("NUTS")) + "."
            )
            return joined("\n", ["NOT a good approximation.", *self.doubts, advice])
        if self.approximate:
            return "Approximate: a normal curve fitted at the posterior's mode. Use NUTS for final results."
        run = f"{self.chains} chain{'s' * (self.chains > 1)} of {self.draws:,} draws"
        if self.ok:
            return (
                f"Converged: {run}, R-hat at most {self.max_r_hat:.3f}, "
                f"effective sample size at least {sizes_in_words(self.table.filter(like='ess').min())}, "
                "no divergences." + self._restarts
            )
        faults, lines = (
            self.faults,
            [f"NOT converged after {run}, with {counted(self.divergences, 'divergence')}.{self._restarts}"],
        )
        if len(faults):
            lines.append(
                f"{len(faults):,} of {len(self.table):,} parameters have R-hat above {MOST_R_HAT} or an "
                f"effective sample size below {LEAST_ESS}. The worst:"
            )
            lines += [
                f"  {_named(row)}: R-hat {row.r_hat:.3f}, effective sample size {sizes_in_words(row)}"
                for _, row in faults.head(3).iterrows()
            ]
        return joined("\n", [*lines, *self.doubts, "Next step: " + self._advice])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        verdict = escape(joined("\n", [str(self), *self.grid_in_words])).replace("\n", "<br>")
        worst = self.least_effective(5).drop(columns="of_item").round({"r_hat": 3, "ess": 0, "ess_tail": 0})
        return f"<p>{verdict}</p>" + worst.to_html(index=False) * bool(len(worst))

    @property
    def grid_in_words(self) -> list[str]:
        """A sentence on the final ability grid, if there was one."""
        nodes, reach = self.history.grid_nodes, self.history.grid_reach
        return [f"Ability was integrated on {nodes:,} nodes, out to {reach:.2g} SDs."] * bool(nodes)

    @property
    def _restarts(self) -> str:
        reasons, lost = self.history.restarts, self.history.discarded_divergences
        if not reasons:
            return ""
        discarded = f", discarding {counted(lost, 'divergence')}" * bool(lost)
        remedies = " and ".join(dict.fromkeys(reasons))
        return f"\nSampling started again {counted(len(reasons), 'time')}, {remedies}{discarded}."

    @property
    def _advice(self) -> str:
        if self.table.empty or (self.max_r_hat > 1.1 and self.draws >= 500):
            return (
                "the chains disagree, which more draws seldom mend. Look at what is named here in the "
                "audit (a wrong key, very few answers), or fit a simpler model, such as one with fixed "
                "guessing."
            )
        if self.faults.empty:
            return (
                "mend any key that the audit doubts, then fit again with another seed, "
                "or with a simpler model, such as one with fixed guessing."
            )
        return "sample for longer: leave " + use(draws=...) + " unset, or raise " + use(max_draws=...) + "."


def _departures(rows: xr.DataArray, items: xr.DataArray) -> tuple[str, ...]:
    """In words, where `Laplace` found its curve unlike the posterior."""
    worst = rows.to_series().value_counts().index.astype(int)
    labels = items.to_numpy()[worst[worst >= 0][:5]]
    place = f"the item{'s' * (len(labels) > 1)} {listed(labels)}" if len(labels) else "the hyperparameters"
    return (f"The posterior is far from a normal curve, above all for {place}.",)


def sizes_in_words(row: pd.Series) -> str:
    """The effective sample sizes in a row of `Convergence.table`."""
    return f"{row['ess']:,.0f}" + (f" (tails {row['ess_tail']:,.0f})" if "ess_tail" in row else "")


def _least_ess(table: pd.DataFrame) -> pd.Series:
    return table.filter(like="ess").min(axis=1, skipna=False)


def _named(row: Any) -> str:
    if row.of_item:
        return f"{row.parameter} of item '{row.label}'"
    return f"{row.parameter} of {row.label}" if row.label else row.parameter
