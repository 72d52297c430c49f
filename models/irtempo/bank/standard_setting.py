"""Giving a bank its cut scores and its reporting scale."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import scipy

from irtempo.advice import use
from irtempo.bank.form import Form
from irtempo.bank.standards import Basis, Cuts, Scale, named_cuts, require_finite
from irtempo.errors import DataError, listed

if TYPE_CHECKING:
    from irtempo.bank.item_bank import ItemBank

type Unit = Literal["ability", "scale_score", "number_right"]

FARTHEST_CUT = 6
"""In population SDs from the mean. A cut beyond it was most likely given in another unit."""


def with_standards(
    bank: ItemBank,
    cuts: Cuts,
    *,
    cuts_on: Unit = "ability",
    items: Any = None,
    by: Basis | None = None,
    below: str = "fail",
) -> ItemBank:
    """The bank with cut scores. They are stored as abilities, and so hold for every form and year.

    Parameters
    ----------
    cuts
        The least value that passes, or that of each level, as in ``{"pass": 0, "merit": 1}``.
    cuts_on
        Their unit. A "number_right" stands for the ability at which it is expected on the `items`.
    items
        The form on which such cuts were set; by default the whole bank.
    by
        What results rest on: the "score" from the whole pattern of answers, or the "number_right" alone. By
        default it is the second if the cuts were set on it.
    below
        The name of the lowest level.
    """
    if cuts_on not in (units := get_args(Unit.__value__)):
        raise ValueError(f"cuts_on must be one of {listed(units)}, got {cuts_on!r}.")
    if items is not None and cuts_on != "number_right":
        raise ValueError("Items matter only to cuts that are given with " + use(cuts_on="number_right") + ".")
    cuts = named_cuts(cuts)
    if cuts_on == "number_right":
        form = Form.of(bank, items, "A cut on the number right")
        cuts = {name: _ability_for(form, name, cut) for name, cut in cuts.items()}
    elif cuts_on == "scale_score":
        if (scale := bank.standards.scale) is None:
            raise DataError("The cuts are on a reporting scale, and the bank has none. Set that first.")
        cuts = {name: (cut - scale.intercept) / scale.slope for name, cut in cuts.items()}
    for name, cut in cuts.items():
        if (distance := abs(cut - bank.cohort.ability_mean) / bank.cohort.ability_sd) > FARTHEST_CUT:
            raise DataError(
                f"The cut '{name}' lies {distance:,.0f} SDs from the population's mean ability. If it is in "
                "another unit, name that with " + use(cuts_on=...) + "."
            )
    by = by or ("number_right" if cuts_on == "number_right" else "score")
    return replace(bank, standards=replace(bank.standards, cuts=cuts, by=by, below=below))


def with_scale(
    bank: ItemBank,
    *,
    sd: float,
    mean: float | None = None,
    at_cut: float | None = None,
    lowest: float | None = None,
    highest: float | None = None,
    decimals: int = 0,
) -> ItemBank:
    """The bank with a reporting scale, which is linear in ability.

    Parameters
    ----------
    sd
        The points for one SD of ability in the bank's population.
    mean, at_cut
        The scale score at that population's mean, or else at the lowest cut.
    lowest, highest, decimals
        The range and the rounding of what is reported.
    """
    if (mean is None) == (at_cut is None):
        raise ValueError("Place the scale by its score at the mean or by that at the cut, and not by both.")
    if mean is None and not bank.cuts:
        raise DataError("The scale is placed at the cut, and the bank has none. Set that first.")
    ability, points = (
        (bank.standards.abilities[0], at_cut) if mean is None else (bank.cohort.ability_mean, mean)
    )
    require_finite(**{"The scale's SD": sd, "The scale's mean, or score at the cut,": points})
    slope = sd / bank.cohort.ability_sd
    intercept = float(points - slope * ability)
    scale = Scale(slope=slope, intercept=intercept, lowest=lowest, highest=highest, decimals=decimals)
    return replace(bank, standards=replace(bank.standards, scale=scale))


def _ability_for(form: Form, name: str, total: float) -> float:
    cohort = form.bank.cohort
    ends = cohort.ability_mean + cohort.ability_sd * FARTHEST_CUT * np.array([-1.0, 1.0])
    low, high = form.expected(ends) + form.offset
    if not low < total < high:
        raise DataError(
            f"The cut '{name}' is {total:g} right, but on these {len(form.bank):,} items even the least and "
            f"the most able persons are expected to get {low:.1f} and {high:.1f}. It must lie between them."
        )
    return scipy.optimize.brentq(lambda x: form.expected(np.array([x]))[0] + form.offset - total, *ends)
