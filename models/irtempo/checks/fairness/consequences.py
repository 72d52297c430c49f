"""What a group loses or gains: in the total score through its items, and under a time limit."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.checks.fairness.group_shifts import GroupCurves
from irtempo.checks.groups import ratio, where_known
from irtempo.checks.shifts import Shifts, weighted_median
from irtempo.data import ResponseData
from irtempo.data.statistics import fisher_p
from irtempo.data.totals import NEAR, Pressure, time_taken

CLOSE = 0.95
"""Who uses this share of the time allowed is pressed for time."""

_QUANTILES, _REPLICATIONS, _STEP = (np.arange(40) + 0.5) / 40, 400, 1e-3


def on_scores(
    curves: GroupCurves, members: list[NDArray], labels: pd.Index
) -> tuple[list[NDArray], pd.DataFrame, pd.DataFrame]:
    """The points that each group but the first gains from the shifts: by item, in all, and by ability.

    An item counts in the total as far as the group was given it.
    """
    cells, (reference, spread) = curves.subject.cells, curves.reference
    steps = np.linspace(-3, 3, 25)
    by_item, by_ability, totals = [], {}, [{"ability_gap": 0.0}]
    for group, rows in list(enumerate(members))[1:]:
        own, shifts, abilities = cells.take(rows), curves.shifts(group), curves.ability(group)
        given = np.bincount(own.item_of(own.answers.item), minlength=len(shifts.shift)) / len(rows)
        if np.isnan(shifts.shift).all():
            by_item.append(shifts.shift)
            totals.append({})
            continue
        nodes = np.quantile(abilities, _QUANTILES)
        effects = _gains(curves, shifts.shift, nodes).mean(axis=1)
        slopes = _gains(curves, np.full(len(given), _STEP), nodes).mean(axis=1) / _STEP
        by_item.append(where_known(shifts.shift, effects))
        by_ability[labels[group]] = given @ _gains(curves, shifts.shift, reference + spread * steps)
        totals.append(
            {
                "ability_gap": (abilities.mean() - reference) / spread,
                "score_effect": float(given @ effects),
                "score_effect_sd": _total_sd(shifts, given * slopes),
            }
        )
    table = pd.DataFrame(totals, labels, ["ability_gap", "score_effect", "score_effect_sd"])
    return by_item, table, pd.DataFrame(by_ability, pd.Index(reference + spread * steps, name="ability"))


def _gains(curves: GroupCurves, shift: NDArray, abilities: NDArray) -> NDArray:
    return curves.expected(shift, abilities) - curves.expected(0 * shift, abilities)


def _total_sd(shifts: Shifts, slopes: NDArray) -> float:
    """Every shift depends on where the median item lies, so the SD comes from replications of them all."""
    known, spread = ~np.isnan(shifts.shift), shifts.spread
    shift, sd = shifts.shift[known], shifts.sd[known]
    noise = sd * np.random.default_rng(0).standard_normal((_REPLICATIONS, len(sd)))
    centres = weighted_median(shift * spread / np.hypot(spread, sd) + noise, 1 / sd)
    return float(np.std((noise - centres[:, None]) @ slopes[known]))


def time_burden(
    data: ResponseData, members: list[NDArray], limit: float | None
) -> tuple[pd.DataFrame, float]:
    """By group, the total times and the share pressed for time; and the limit, given or found, or NaN.

    A person is pressed who used nearly all the time, or who stopped before the end after most of it.
    `pressed_p` is from Fisher's exact test against the first group.
    """
    taken = time_taken(data)
    seconds, stopped = taken["seconds"].to_numpy(), taken["stopped"].to_numpy()
    timed = [rows[~np.isnan(seconds[rows])] for rows in members]
    table = pd.DataFrame({"median_seconds": [pd.Series(seconds[rows]).median() for rows in timed]})
    limit = limit or Pressure.of(data).ceiling
    if limit is None:
        return table, np.nan
    pressed = (seconds >= CLOSE * limit) | (stopped & (seconds >= NEAR * limit))
    counts = np.array([[pressed[rows].sum(), (~pressed[rows]).sum()] for rows in timed])
    p = [np.nan, *(fisher_p(counts[0], own) for own in counts[1:])]
    return table.assign(pressed_share=ratio(counts[:, 0], counts.sum(axis=1)), pressed_p=p), limit


def harder_pressed(groups: pd.DataFrame, level: float) -> NDArray[np.bool_]:
    """The groups that are pressed for time clearly more often than the first, among all that are compared."""
    if "pressed_p" not in groups:
        return np.zeros(len(groups), dtype=bool)
    share, p = groups["pressed_share"].to_numpy(), groups["pressed_p"].to_numpy()
    return (share > share[0]) & (p * (len(groups) - 1) <= level)
