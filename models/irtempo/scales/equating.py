"""Equating: the number right on one form that stands for each number right on another."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.bank.form import Form


def equate(form: ItemBank, reference: ItemBank) -> pd.DataFrame:
    """Give each number right on a form its equivalent on a reference form (Kolen and Brennan, 2004).

    Parameters
    ----------
    form, reference
        Two sets of items on one scale, such as ``bank.subset(labels)``. For forms that were calibrated
        apart, use `Link.equate`.

    Returns
    -------
    DataFrame
        By `number_right` on the form. `true_score` is what is expected on the reference at the `ability`
        at which that number is expected; below chance there is no such ability, and it falls on a straight
        line to zero. `observed_score` has the same percentile rank, in the population of the `form`.
    """
    new, old = Form.of(form, None, "Equating"), Form.of(reference, None, "Equating")
    nodes, weights = new.population()
    new_shares, old_shares = (one.totals(nodes) @ weights for one in (new, old))
    totals = np.arange(new.highest + 1)

    abilities = form.cohort.ability_mean + form.cohort.ability_sd * np.sinh(np.linspace(-7, 7, 4001))
    new_curve, old_curve = (
        np.concatenate([one.expected(part) for part in np.array_split(abilities, 16)]) for one in (new, old)
    )
    true = np.interp(totals, [0, *new_curve], [0, *old_curve])
    true[[0, -1]] = 0, old.highest
    matched = (totals > new_curve[0]) & (totals < new.highest)
    columns = {
        "ability": np.where(matched, np.interp(totals, new_curve, abilities), np.nan),
        "true_score": true + old.offset,
        "observed_score": _equipercentile(new_shares, old_shares) + old.offset,
    }
    return pd.DataFrame(columns, pd.Index(totals + new.offset, name="number_right"))


def _equipercentile(new: NDArray, old: NDArray) -> NDArray:
    """Each total is spread over the unit around it. Ranks count from the nearer end, for precision."""

    def from_below(new: NDArray, old: NDArray) -> NDArray:
        return np.interp(
            np.cumsum(new) - new / 2, np.append(0, np.cumsum(old)), np.arange(len(old) + 1) - 0.5
        )

    from_above = len(old) - 1 - from_below(new[::-1], old[::-1])[::-1]
    return np.where(np.cumsum(new) < 0.5, from_below(new, old), from_above)
