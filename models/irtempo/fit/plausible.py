"""Plausible values, and the rules that combine analyses of them."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from irtempo.errors import DataError, require_count
from irtempo.fit.draws import random_draws
from irtempo.fit.summary import PROBABILITY

if TYPE_CHECKING:
    from irtempo.fit.fit import Fit


def plausible_values(fit: "Fit", count: int = 5, *, seed: int | None = None) -> pd.DataFrame:
    """Draws of each person's ability and speed, for analyses of the population and never for individuals.

    Each set comes from another posterior draw of the items and the population. Analyse each set, and give
    the results to `irtempo.combine_estimates`. A variable that such an analysis relates to ability must be
    among the `Population`'s covariates or groups, or its effect comes out too small.

    Parameters
    ----------
    count
        The number of sets.
    seed
        Chooses the draws. By default the fit's own, so that the same fit gives the same values.

    Returns
    -------
    DataFrame
        By person: `ability_1`, `ability_2` and so on, `speed_1` and so on, and the population's columns.
    """
    require_count(count=count)
    stored = fit.draws["person_posterior" if "person_posterior" in fit.draws.children else "posterior"]
    names = [
        name for name in map(str, stored.data_vars) if _is_trait(fit, name) and "person" in stored[name].dims
    ]
    if not names:
        raise DataError("This fit holds no draws of the persons, so it has no plausible values.")
    if count > (most := stored.sizes["chain"] * stored.sizes["draw"]):
        raise DataError(
            f"This fit holds {most:,} draws of the persons, too few for {count:,} plausible values."
        )
    draws = random_draws(fit, count, np.random.default_rng(fit.seed if seed is None else seed), persons=True)
    values = {f"{name}_{k}": draw[name].astype(float) for name in names for k, draw in enumerate(draws, 1)}
    table = pd.DataFrame(values, index=fit.persons.index)
    if fit.problem.standalone:
        return table
    given = fit.data.person_table(fit.model.population.columns)
    return table.join(given.rename(columns={name: f"{name}_given" for name in table}))


def _is_trait(fit: "Fit", name: str) -> bool:
    return name in ("ability", "speed", *getattr(fit.model, "traits", ()))


def combine_estimates(estimates: Any, variances: Any, *, df: float | None = None) -> pd.DataFrame:
    """Combine one analysis of each set of plausible values by Rubin's rules.

    The variance is the mean sampling variance plus (1 + 1 / sets) times the variance between the sets.

    Parameters
    ----------
    estimates, variances
        With an entry for each set: a number, or an array or Series of several quantities. `variances` are
        squared standard errors, which for a survey must come from its design.
    df
        The degrees of freedom of one analysis, if they are few. They enter by Barnard and Rubin's formula.

    Returns
    -------
    DataFrame
        By quantity: `estimate` with its `_sd` and the ends of a 95% t interval on `df` degrees of freedom,
        and the `measurement_share` of its variance, which lies between the sets.

    Examples
    --------
    >>> result = combine_estimates([0.9, 1.0, 1.1], [0.04, 0.04, 0.04])
    >>> result.loc[0, ["estimate", "estimate_sd"]].round(3).tolist()
    [1.0, 0.231]
    """
    values, within = (pd.DataFrame(given).astype(float) for given in (estimates, variances))
    if values.shape != within.shape or {*values} != {*within}:
        raise ValueError("estimates and variances need an entry for each set, with the same quantities.")
    if (sets := len(values)) < 2:
        raise ValueError(f"Combining needs at least two sets of plausible values, got {sets}.")
    if not (np.isfinite(values) & np.isfinite(within.to_numpy())).all(axis=None) or (within < 0).any(
        axis=None
    ):
        raise ValueError("estimates must be finite numbers, and variances finite and at least 0.")
    if df is not None and not df > 0:
        raise ValueError(f"df must be positive, got {df}.")
    mean, between = values.mean(), (1 + 1 / sets) * values.var()
    total = within[values.columns].mean() + between
    share = (between / total).fillna(0.0)
    inverse = share**2 / (sets - 1)
    if df is not None and np.isfinite(df):
        inverse += (df + 3) / ((df + 1) * df * (1 - share))
    reach = special.stdtrit(1 / inverse, (1 + PROBABILITY) / 2) * total**0.5
    return pd.DataFrame(
        {
            "estimate": mean,
            "estimate_sd": total**0.5,
            "estimate_low": mean - reach,
            "estimate_high": mean + reach,
            "df": 1 / inverse,
            "measurement_share": share,
        }
    )
