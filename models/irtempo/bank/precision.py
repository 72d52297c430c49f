"""How well a bank measures: information and reliability."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from irtempo.errors import DataError
from irtempo.model import against_grid, take

if TYPE_CHECKING:
    from irtempo.bank.item_bank import ItemBank


def item_information(bank: ItemBank, ability: ArrayLike | None = None) -> pd.DataFrame:
    """Each item's Fisher information, by item and ability; by default within 4 SDs of the population mean."""
    nodes = _abilities(bank, ability)
    values = bank.response_model("Information").information(against_grid(bank.parameters), nodes)
    return pd.DataFrame(values, index=bank.labels, columns=pd.Index(nodes, name="ability"))


def information(bank: ItemBank, ability: ArrayLike | None = None) -> pd.DataFrame:
    """The `information`, `standard_error` and `expected_score` of a test of all items, by ability."""
    nodes, response = _abilities(bank, ability), bank.response_model("Information")
    items = against_grid(take(bank.parameters, bank.scored))
    table = pd.DataFrame(
        {"information": response.information(items, nodes).sum(axis=0)}, index=pd.Index(nodes, name="ability")
    )
    expected = (response.expected_score(items, nodes) + bank.lowest_code).sum(axis=0)
    return table.assign(standard_error=table["information"] ** -0.5, expected_score=expected)


def reliability(bank: ItemBank, scores: pd.DataFrame | None = None, trait: str = "ability") -> float:
    """The share of the variance in a trait that scores capture.

    Parameters
    ----------
    scores
        A result of `score`, for the empirical reliability: V / (V + E) for Bayesian estimates, and 1 - E / V
        for ML and WLE, with V the variance of the estimates and E their mean squared standard error. Those
        at a bound are left out. Without scores it is the marginal reliability of a test of all items: the
        population's mean of I / (I + 1 / variance), for test information I.
    trait
        The column of `scores`, such as "speed".
    """
    if scores is None:
        if trait not in ("score", "ability"):
            raise ValueError(f"The reliability of {trait} needs scores: pass bank.score(data).")
        z, cohort = np.linspace(-6, 6, 241), bank.cohort
        abilities = cohort.ability_at(cohort.ability_mean + cohort.ability_sd * z)
        gain = information(bank, abilities)["information"] * cohort.as_normal().ability_sd ** 2
        return float(np.average(gain / (gain + 1), weights=np.exp(-(z**2) / 2)))
    if f"{trait}_sd" not in scores:
        raise ValueError(f"These scores have no columns {trait} and {trait}_sd.")
    kept = scores[scores[trait].notna()]
    if trait in ("score", "ability"):
        kept = kept[~kept["at_bound"]]
    if len(kept) < 2:
        raise DataError(f"Reliability needs estimates of {trait} for at least two persons.")
    variance, error = kept[trait].var(), (kept[f"{trait}_sd"] ** 2).mean()
    if trait == "speed" or kept["method"].iloc[0].startswith(("EAP", "MAP")):
        return float(variance / (variance + error))
    return float(1 - error / max(variance, error))


def _abilities(bank: ItemBank, ability: ArrayLike | None) -> NDArray:
    bank.require_one_ability("A curve of information")
    bank.require_fixed_items("A curve of information", "response")
    if ability is None:
        return (bank.cohort.ability_mean + bank.cohort.ability_sd * np.linspace(-4, 4, 81)).round(12)
    nodes = np.ravel(np.asarray(ability, dtype=float))
    if not np.isfinite(nodes).all():
        raise ValueError("The abilities must be finite numbers.")
    return nodes
