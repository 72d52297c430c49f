"""Forms that take equally long, measure equally well and give the same scores."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import setting, use
from irtempo.bank import ItemBank
from irtempo.blueprint import Blueprint, Constraints
from irtempo.data import locate
from irtempo.data.io.files import PathLike
from irtempo.errors import require_count
from irtempo.model.part import require_positive
from irtempo.timing.assembly.problem import Problem, item_rows, require_size, rule_rows
from irtempo.timing.assembly.search import search
from irtempo.timing.assembly.summaries import (
    limits_and_risks,
    pass_rates,
    require_valid_limit,
    warn_if_missed,
)
from irtempo.timing.assembly.targets import (
    calibrated,
    response_features,
    time_features,
    typical,
    with_time_ceiling,
)


@dataclass(frozen=True, eq=False)
class Forms:
    """The result of `assemble`. `forms[1]` is the first form, as a bank of its own.

    Attributes
    ----------
    items : DataFrame
        The parameters and content of the items chosen, by form and label.
    summary : DataFrame
        By form: the sums that were matched, the `pass_rate` at each cut, the `limit` in seconds that 5% of
        the population would exceed, and the `risk` of running out at the common `limit` below.
    target : Series
        The sums that were aimed at.
    deviation : float
        The largest distance of any form from a target, as a share of that target. For an expected score it is
        a share of the score's standard error.
    limit : float or None
        The limit that was given, or else the longest of the forms' own.
    pass_marks : dict
        By cut, the summed score that the pass rates take as passing: the target's, rounded up.
    """

    bank: ItemBank
    items: pd.DataFrame
    summary: pd.DataFrame
    target: pd.Series
    deviation: float
    limit: float | None
    pass_marks: Mapping[str, int]

    def __getitem__(self, form: int) -> ItemBank:
        if form not in self.summary.index:
            raise KeyError(f"The forms are numbered from 1 to {len(self.summary)}, so there is no {form!r}.")
        return self.bank.subset(self.items.loc[form].index)

    def __repr__(self) -> str:
        words = [f"Every form is within {self.deviation:.1%} of every target."]
        if not (scores := self.summary.filter(regex="^expected_score")).empty:
            gap = (scores - self.target[scores.columns]).abs().max(axis=None)
            words.append(f"Expected scores are within {gap:.2f} marks of theirs.")
        words += [f"The pass mark at {name} is {mark}." for name, mark in self.pass_marks.items()]
        if self.limit is not None:
            words.append(f"The risk is that of needing over {self.limit:,.0f} s.")
        return f"{' '.join(words)}\n\n{self.summary.round(3).to_string(line_width=110)}"


def assemble(
    bank: ItemBank,
    forms: int = 2,
    length: int | None = None,
    *,
    blueprint: Blueprint | PathLike | None = None,
    reference: Any = None,
    content: Mapping[str, Mapping[Any, Any]] | None = None,
    enemies: Iterable[Iterable[Any]] = (),
    max_uses: int = 1,
    abilities: Sequence[float] | None = None,
    cuts: Mapping[str, float] | Sequence[float] | float | None = None,
    min_information: Mapping[float, float] | None = None,
    max_mean_time: float | None = None,
    limit: float | None = None,
    tolerance: float = 0.02,
    solver_seconds: float = 30.0,
    seed: int = 0,
) -> Forms:
    """Choose forms that match in the mean and variance of total time, in information and in expected score.

    The targets are those of a reference form, or else of a form that draws on the pool as evenly as the rules
    allow. Only items with all their parameters are used.

    Parameters
    ----------
    length
        Items in each form; by default as many as in the reference.
    blueprint
        What every form must hold: a `Blueprint`, or its file.
    reference
        The labels of an existing form. It counts as one use of its items.
    content, enemies
        Short for a blueprint with these rules.
    max_uses
        In how many forms an item may be. Items that the blueprint requires are in all.
    abilities
        Where information and expected scores are matched; by default at the population's mean, and one SD to
        either side. An empty list matches times alone.
    cuts
        Further such abilities, at which pass rates are reported too; by default the bank's.
    min_information, max_mean_time
        Bounds for every form: information by ability, and seconds at the population's mean speed.
    limit
        Seconds at which to report each form's risk of running out.
    tolerance
        The search ends once every sum is within this share of its target, and every expected score within
        this share of its standard error. A warning says if none got there.
    solver_seconds
        The search also ends after this long, with the best forms so far.
    seed
        Another seed gives other forms.

    Raises
    ------
    DataError
        If the requirements cannot be met, naming those that conflict.
    """
    deadline = monotonic() + solver_seconds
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
    require_count(forms=forms, length=length, max_uses=max_uses)
    require_positive(tolerance=tolerance, solver_seconds=solver_seconds)
    require_valid_limit(bank, limit)
    usable = calibrated(bank)
    require_size(forms, int(usable.sum()), "Forms")
    pool, blueprint = (
        bank.subset(usable),
        _with_shorthand(Blueprint.of(blueprint), content=content, enemies=enemies),
    )
    nodes, cuts = _abilities(bank, abilities, cuts)
    features, variances = _features(pool, pool, nodes)

    rules = with_time_ceiling(blueprint.constraints(bank, length, usable).among(usable), pool, max_mean_time)
    for ability, least in (min_information or {}).items():
        words = f"information of at least {least:g} at ability {ability:g}"
        rules = rules.with_row(words, pool.item_information([ability]).to_numpy()[:, 0], low=least)
    used = locate(pool.labels, [] if model is None else model.labels) >= 0
    uses = np.where(rules.required, forms, np.minimum(max_uses - used, forms)) * rules.allowed
    supply = (
        f"no item in more than {max_uses} of the {forms} forms" + " and the reference" * used.any().item()
    )
    lead = "The forms cannot be assembled."
    problem = Problem(
        rules, blueprint.set_size, np.array([length]), rule_rows(rules), forms, uses, supply, lead
    )
    problem.refuse_plain_conflicts(deadline)

    if model is None:
        shares = _typical_shares(rules, uses / forms)
        target, variance = shares @ features, shares @ variances
    else:
        target, variance = (table.sum() for table in _features(model, pool, nodes))
    unit = np.sqrt(variance).combine_first(target)[target.index]
    goals = item_rows(rules, (features / unit).T, target / unit, target / unit)
    chosen, deviation = search(problem, goals, tolerance, deadline, np.random.default_rng(seed))
    warn_if_missed("forms", deviation, tolerance, monotonic() > deadline)

    numbers = pd.RangeIndex(1, forms + 1, name="form")
    marks = {name: int(np.ceil(target[f"expected_score_at_{name}"] - 1e-6)) for name in cuts}
    times, limit = limits_and_risks(pool, chosen, limit)
    summary = pd.concat([chosen @ features, pass_rates(pool, chosen, marks), times], axis=1).set_axis(numbers)
    table = pool.items
    items = pd.concat(
        {number: table[holds] for number, holds in zip(numbers, chosen, strict=True)}, names=["form"]
    )
    return Forms(pool, items, summary, target, deviation, limit, marks)


def _with_shorthand(blueprint: Blueprint, **rules: Any) -> Blueprint:
    given = Blueprint(**{name: rule for name, rule in rules.items() if rule is not None}).to_dict()
    for name in given.keys() & blueprint.to_dict().keys():
        raise ValueError("The blueprint has such rules too, so move " + setting(name) + " into it.")
    return replace(blueprint, **given)


def _abilities(bank: ItemBank, abilities: Any, cuts: Any) -> tuple[dict[str, float], dict[str, float]]:
    """By name, all the abilities at which forms are matched, and the cuts among them."""
    if bank.response is None or (abilities is not None and not np.size(abilities)):
        abilities, cuts = [], [] if cuts is None else cuts
    else:
        bank.require_one_ability("Matching information, which " + use(abilities=[]) + " turns off,")
    if abilities is None:
        abilities = bank.cohort.ability_mean + bank.cohort.ability_sd * np.arange(-1, 2)
    nodes, cuts = _named(abilities), _named(bank.cuts if cuts is None else cuts)
    return nodes | cuts, cuts


def _named(abilities: Any) -> dict[str, float]:
    if isinstance(abilities, Mapping):
        return {str(name): float(ability) for name, ability in abilities.items()}
    return {f"{ability:.3g}": ability for ability in np.ravel(abilities).astype(float)}


def _features(
    items: ItemBank, pool: ItemBank, abilities: Mapping[str, float]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What each item adds to the sums that are matched, and to the variances of the scores among them."""
    responses, variances = response_features(items, abilities)
    if (table := time_features(items, pool).join(responses)).columns.empty:
        raise ValueError("Without time parameters or abilities there is nothing to match.")
    return table, variances


def _typical_shares(rules: Constraints, most: NDArray) -> NDArray:
    upper = np.pad(most, (0, rules.matrix.shape[1] - rules.items), constant_values=1)
    return typical(rule_rows(rules), upper)[: rules.items]
