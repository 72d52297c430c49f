"""Equally speeded, equally informative forms, by mixed-integer programming."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray
from scipy import sparse

from irtempo.advice import use
from irtempo.bank import ItemBank
from irtempo.bank.item_times import ItemTimes
from irtempo.data import locate
from irtempo.errors import DataError, warn
from irtempo.model.part import require_positive
from irtempo.timing.blueprint import Blueprint, Constraint, Content, content_rules, enemy_rules
from irtempo.timing.limits import log_limit, require_timed, time_limit, time_risk

MOST_VARIABLES = 200_000


@dataclass(frozen=True, eq=False)
class Forms:
    """The result of `assemble`. `forms[1]` is the first form, as a bank of its own.

    Attributes
    ----------
    items : DataFrame
        The parameters and content of the items chosen, by form and label.
    summary : DataFrame
        By form: the sums that were matched, the `limit` in seconds that 5% of the population would exceed,
        and the `risk` of running out at the common `limit` below.
    target : Series
        The sums that were aimed at.
    deviation : float
        The largest relative distance of any form from a target.
    limit : float or None
        The limit that was given, or else the longest of the forms' own.
    """

    bank: ItemBank
    items: pd.DataFrame
    summary: pd.DataFrame
    target: pd.Series
    deviation: float
    limit: float | None

    def __getitem__(self, form: int) -> ItemBank:
        if form not in self.summary.index:
            raise KeyError(f"The forms are numbered from 1 to {len(self.summary)}, so there is no {form!r}.")
        return self.bank.subset(self.items.loc[form].index)

    def __repr__(self) -> str:
        risk = "" if self.limit is None else f" The risk is that of needing over {self.limit:,.0f} s."
        table = self.summary.round(3).to_string()
        return f"Every form is within {self.deviation:.1%} of every target.{risk}\n\n{table}"


def assemble(
    bank: ItemBank,
    forms: int = 2,
    length: int | None = None,
    *,
    reference: Any = None,
    content: Content | None = None,
    enemies: Iterable[Iterable[Any]] = (),
    max_uses: int = 1,
    abilities: Sequence[float] | None = None,
    min_information: Mapping[float, float] | None = None,
    max_mean_time: float | None = None,
    limit: float | None = None,
    tolerance: float = 0.02,
    solver_seconds: float = 30.0,
) -> Forms:
    """Choose forms that match in the mean and variance of total time, and in information.

    The targets are those of a reference form, or else as near to those of typical items as the rules allow.
    Only items with all their parameters are used.

    Parameters
    ----------
    length
        Items in each form; by default as many as in the reference.
    reference
        The labels of an existing form. It counts as one use of its items.
    content
        Counts by content column and value, exact or (least, most): ``{"topic": {"A": 5, "B": (2, 4)}}``.
    enemies
        Sets of items of which a form may hold only one.
    max_uses
        In how many forms an item may be.
    abilities
        Where information is matched; by default at the population's mean, and one SD to either side.
    min_information, max_mean_time
        Bounds for every form: information by ability, and seconds at the population's mean speed.
    limit
        Seconds at which to report each form's risk of running out.
    tolerance
        The search ends once every sum is within this share of its target. A warning says if none got there.
    solver_seconds
        The search also ends after this long, with the best forms so far.

    Raises
    ------
    DataError
        If the requirements cannot be met, naming those that conflict.
    """
    model = None if reference is None else bank.subset(reference)
    if length is None and model is None:
        raise ValueError(
            "Say how many items a form has, with "
            + use(length=...)
            + ", or name a "
            + use(reference=...)
            + " form."
        )
    length = len(model or ()) if length is None else length
    require_positive(
        forms=forms, length=length, max_uses=max_uses, tolerance=tolerance, solver_seconds=solver_seconds
    )
    if limit is not None:
        bank.time_model("A limit"), log_limit(limit)
    pool = bank.subset((bank.scored | (bank.response is None)) & (bank.timed | (bank.time is None)))
    if forms * len(pool) > MOST_VARIABLES:
        raise ValueError(f"Forms times items can be at most {MOST_VARIABLES:,}, not {forms * len(pool):,}.")
    scaling = pool.time is None or ItemTimes.of(pool).scale_with_speed
    features = _features(pool, abilities, scaling)

    rules = [
        Constraint(
            f"{length} items in each form (the pool has {len(pool):,})", np.ones(len(pool)), length, length
        )
    ]
    rules += content_rules(pool, content or {}) + enemy_rules(bank, pool, enemies)
    for ability, least in (min_information or {}).items():
        weights = pool.item_information([ability]).to_numpy()[:, 0]
        rules.append(
            Constraint(f"information of at least {least:g} at ability {ability:g}", weights, low=least)
        )
    if max_mean_time is not None:
        bank.time_model("max_mean_time")
        words = f"a mean time of at most {max_mean_time:g} seconds"
        rules.append(Constraint(words, features["time_mean"].to_numpy(), high=max_mean_time))
    uses = max_uses - (locate(pool.labels, [] if model is None else model.labels) >= 0)
    supply = f"no item in more than {max_uses} of the {forms} forms" + " and the reference" * (
        model is not None
    )
    blueprint = Blueprint(rules, forms, uses, supply)
    blueprint.require_feasible(solver_seconds)

    if model is None:
        target = _nearest(blueprint, features, length)
    else:
        target = _features(model, abilities, scaling).sum()
    chosen = _solve(blueprint, (features / target).to_numpy().T, tolerance, solver_seconds)
    result = _described(pool, chosen, features, target, limit)
    if result.deviation > tolerance + 1e-6:
        warn(
            f"The best forms found are within {result.deviation:.1%} of their targets, not {tolerance:.1%}. "
            "A larger pool, fewer rules or more " + use(solver_seconds=...) + " may help."
        )
    return result


def _features(pool: ItemBank, abilities: Sequence[float] | None, scaling: bool) -> pd.DataFrame:
    """What each item adds to the sums that forms are to share. `scaling` says if speed just scales time."""
    cohort, table = pool.cohort, pd.DataFrame(index=pool.labels)
    if pool.time is not None:
        require_timed(pool)
        times = ItemTimes.of(pool)
        table["time_mean"], table["time_variance"] = times.moments(cohort.speed_mean)
        if not scaling:  # forms that match at one speed then need not at another
            for name, speed in (
                ("slow", cohort.speed_mean - cohort.speed_sd),
                ("fast", cohort.speed_mean + cohort.speed_sd),
            ):
                table[f"time_mean_{name}"] = times.moments(speed)[0]
    if pool.response is not None and (abilities is None or len(abilities)):
        pool.require_one_ability("Matching information, which " + use(abilities=[]) + " turns off,")
        nodes = cohort.ability_mean + cohort.ability_sd * np.arange(-1, 2) if abilities is None else abilities
        table = table.join(pool.item_information(nodes).rename(columns="information_at_{:.3g}".format))
    if table.columns.empty:
        raise ValueError("Without time parameters or abilities there is nothing to match.")
    if (flat := table.columns[~(table.sum(skipna=False) > 1e-9)]).size:
        raise DataError(f"These items have no {flat[0].replace('_', ' ')} to match.")
    return table


def _nearest(blueprint: Blueprint, features: pd.DataFrame, length: int) -> pd.Series:
    """The sums nearest to those of typical items that a form could have if items could be divided."""
    shares, slack = (features / (length * features.mean())).to_numpy().T, np.eye(features.shape[1])
    average = Blueprint(blueprint.rules, 1, np.minimum(blueprint.uses / blueprint.forms, 1), blueprint.supply)
    match = scipy.optimize.LinearConstraint(np.hstack([shares, slack, -slack]), 1, 1)
    cost = np.repeat([0, 1], [len(features), 2 * len(slack)])
    result = scipy.optimize.milp(cost, constraints=[match, *average.constraints(2 * len(slack))])
    return result.x[: len(features)] @ features


def _solve(blueprint: Blueprint, shares: NDArray, tolerance: float, seconds: float) -> NDArray[np.bool_]:
    """Minimise the largest deviation, which is the last variable. Its floor ends the search when reached."""
    sums = sparse.kron(sparse.eye_array(blueprint.forms), shares)
    deviation = np.ones((sums.shape[0], 1))
    binary = np.append(np.ones(sums.shape[1]), 0)
    result = scipy.optimize.milp(
        1 - binary,
        integrality=binary,
        bounds=(tolerance * (1 - binary), np.where(binary, 1, np.inf)),
        constraints=[
            scipy.optimize.LinearConstraint(sparse.hstack([sums, -deviation]), ub=1),
            scipy.optimize.LinearConstraint(sparse.hstack([sums, deviation]), lb=1),
            *blueprint.constraints(1),
        ],
        options={"time_limit": seconds},
    )
    if result.x is None:
        raise DataError(
            f"No forms were found in {seconds:g} seconds. Relax the rules or raise "
            + use(solver_seconds=...)
            + "."
        )
    return result.x[:-1].reshape(blueprint.forms, -1) > 0.5


def _described(
    pool: ItemBank, chosen: NDArray, features: pd.DataFrame, target: pd.Series, limit: float | None
) -> Forms:
    banks = {number: pool.subset(mask) for number, mask in enumerate(chosen, start=1)}
    summary = pd.DataFrame(chosen @ features.to_numpy(), pd.Index(banks, name="form"), features.columns)
    deviation = float((summary / target - 1).abs().max(axis=None))
    if pool.time is not None:
        summary["limit"] = [time_limit(form) for form in banks.values()]
        limit = limit or float(summary["limit"].max())
        summary["risk"] = [time_risk(form, limit) for form in banks.values()]
    items = pd.concat({number: form.items for number, form in banks.items()}, names=["form"])
    return Forms(pool, items, summary, target, deviation, limit)
