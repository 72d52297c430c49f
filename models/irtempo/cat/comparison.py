"""Rules side by side on the same persons, and the tuning of GMIT."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from irtempo.bank import ItemBank
from irtempo.cat.criteria import PAPER_CRITERIA, criteria_names
from irtempo.cat.decisions import standards_of
from irtempo.cat.design import Design
from irtempo.cat.examinees import Generated, Persons, examinees
from irtempo.cat.rules import GMIT, Selector, rule_name
from irtempo.cat.settings import Settings, generator
from irtempo.cat.simulation import run
from irtempo.errors import listed

PAPER_V = tuple(step / 10 for step in range(31))
PAPER_W = (0.5, 0.75, 1.0)


def compare(
    bank: ItemBank,
    rules: Iterable[Selector] | Mapping[Any, Selector],
    persons: Persons = 1000,
    *,
    seed: int | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """The criteria of several rules, a row each, on the same persons with the same random numbers.

    `rules` may map names of your own to rules. An `executor` runs each rule as one task, with the same
    results for any number of workers. The other arguments are those of `simulate`.
    """
    if callable(rules):
        raise TypeError("compare takes a list of rules. For one rule, use simulate.")
    named = list(rules.items()) if isinstance(rules, Mapping) else [(rule_name(rule), rule) for rule in rules]
    names = pd.Index([name for name, _ in named], name="rule", tupleize_cols=False)
    if names.empty or names.has_duplicates:
        raise ValueError(
            f"Give rules with distinct names, if need be as a dict; got {listed(names) or 'none'}."
        )
    designs = [Design(bank, rule, Settings.of(settings)) for _, rule in named]
    strictest = max(designs, key=lambda design: getattr(design.rule, "uses_times", False))
    task = partial(_criteria, examinees(strictest, persons, generator(seed)))
    return pd.DataFrame(list((map if executor is None else executor.map)(task, designs))).set_axis(names)


def tune(
    bank: ItemBank,
    persons: Persons = 1000,
    *,
    v: Sequence[float] = PAPER_V,
    w: Sequence[float] = PAPER_W,
    reference_time: float | None = None,
    weights: Mapping[str, float] | None = None,
    seed: int | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Simulate `GMIT` at every pair of `v` and `w`, by default the paper's 93, and `rank` the cells.

    Returns
    -------
    DataFrame
        Indexed by (v, w), best first: the criteria, `omega`, `rank` and `non_dominated`.
    """
    if weights is not None:
        decides = standards_of(bank, Settings.of(settings)) is not None
        _normalised(weights, criteria_names(settings.get("time_limit"), decides=decides))
    cells = pd.MultiIndex.from_product([np.unique(v), np.unique(w)], names=["v", "w"])
    if cells.empty:
        raise ValueError("v and w each need at least one value.")
    rules = {cell: GMIT(cell[0], cell[1], reference_time) for cell in cells}
    return rank(
        compare(bank, rules, persons, seed=seed, executor=executor, **settings).set_axis(cells), weights
    )


def rank(table: pd.DataFrame, weights: Mapping[str, float] | None = None) -> pd.DataFrame:
    """Order the rows of a table of criteria by Omega, the weighted mean of the standardised criteria.

    Parameters
    ----------
    table
        From `compare` or `tune`; so other weights need no new simulation.
    weights
        Relative weights by criterion. By default the paper's six count equally. A bias counts by its size.

    Returns
    -------
    DataFrame
        The table, best first, with `omega` (lower is better), `rank` and `non_dominated`: whether no other
        row is as good on every weighted criterion and better on one.

    Examples
    --------
    >>> table = pd.DataFrame({"ability_rmse": [0.2, 0.3, 0.4], "time_mean": [60, 40, 50]}, index=[*"ABC"])
    >>> rank(table, {"ability_rmse": 3, "time_mean": 1})[["omega", "non_dominated"]].round(2)
       omega  non_dominated
    A  -0.50           True
    B  -0.25           True
    C   0.75          False
    """
    if weights is None:  # a bank without times has only three of the six
        weights = {name: 1.0 for name in PAPER_CRITERIA if name in table and table[name].notna().any()}
    shares = _normalised(weights, list(table.columns))
    values = table[shares.index].abs()
    if (unknown := values.isna().any()).any():
        raise ValueError(f"The criteria {listed(values.columns[unknown])} are not known in every row.")
    spread = values.std().where(values.nunique() > 1, np.inf)  # a constant criterion scores 0
    omega = (values - values.mean()) / spread @ shares
    points = values.to_numpy()
    beaten = [((points <= row).all(axis=1) & (points < row).any(axis=1)).any() for row in points]
    ranked = table.assign(
        omega=omega, rank=omega.rank(method="min").astype(int), non_dominated=~np.array(beaten)
    )
    return ranked.sort_values("omega", kind="stable")


def _criteria(group: Generated, design: Design) -> pd.Series:
    return run(design, group).criteria


def _normalised(weights: Mapping[str, float], known: Sequence[str]) -> pd.Series:
    shares = pd.Series(weights, dtype=float)
    if unknown := [name for name in shares.index if name not in known]:
        raise ValueError(f"weights names {listed(unknown)}; the criteria are {listed(known, 12)}.")
    if not (np.isfinite(shares).all() and (shares >= 0).all() and shares.any()):
        raise ValueError(f"weights must be finite and at least 0, and one must be positive; got {weights}.")
    return shares[shares > 0] / shares.sum()
