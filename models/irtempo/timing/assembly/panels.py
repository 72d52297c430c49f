"""Multistage panels whose paths all meet a blueprint and take equally long."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from irtempo.advice import use
from irtempo.bank import ItemBank
from irtempo.blueprint import Blueprint, Constraints
from irtempo.blueprint.solver import program, solve
from irtempo.data.io.files import PathLike
from irtempo.errors import DataError, listed, require_count, warn
from irtempo.model.part import require_positive
from irtempo.timing.assembly.problem import Problem, Rows, item_rows, require_size, rule_rows
from irtempo.timing.assembly.refilling import refill
from irtempo.timing.assembly.routing import JOINT, routes
from irtempo.timing.assembly.search import out_of_time, search
from irtempo.timing.assembly.stages import Stages
from irtempo.timing.assembly.summaries import limits_and_risks, require_valid_limit, warn_if_missed
from irtempo.timing.assembly.targets import calibrated, response_features, time_features, with_time_ceiling


@dataclass(frozen=True, eq=False)
class Panels:
    """The result of `assemble_panels`. Panels are numbered from 1, and modules are named 1A, 2A, 2B, ...

    Attributes
    ----------
    items : DataFrame
        The parameters and content of the items chosen, by panel, module and label.
    modules : DataFrame
        By panel and module: the `ability` that it is aimed at, its `information` there, and its `items`.
    paths : DataFrame
        By panel and path: the `share` of the population routed along it and their mean `ability`, the sums of
        time that were matched, the `limit` that 5% of the population would exceed on it, and the `risk` of
        running out at the common `limit` below.
    routing : DataFrame
        By panel and the path taken so far (`after`): summed scores from `least` to `most` lead to `next`.
    deviation : float
        The largest relative distance of any path from the common mean and variance of time.
    limit : float or None
        The limit that was given, or else the longest of the paths' own.
    """

    bank: ItemBank
    items: pd.DataFrame
    modules: pd.DataFrame
    paths: pd.DataFrame
    routing: pd.DataFrame
    deviation: float
    limit: float | None

    def form(self, path: str, panel: int = 1) -> ItemBank:
        """The bank of a module such as "2B", or of a path such as "1A-2B-3A"."""
        for name in (names := path.split(JOINT)):
            if (panel, name) not in self.modules.index:
                known = listed(self.modules.index.unique("module"), 12)
                raise KeyError(f"There is no module '{name}' in panel {panel!r}. The modules are {known}.")
        return self.bank.subset([label for name in names for label in self.items.loc[panel].loc[name].index])

    def route(self, after: str, score: float, panel: int = 1) -> str | None:
        """The next module for a summed `score` on all of the path so far, or None at the end of the test."""
        if (panel, after) in self.paths.index:
            return None
        rules = self.routing[self.routing.index.isin([(panel, after)])]
        if rules.empty:
            raise DataError(f"Nobody is routed along '{after}' in panel {panel!r}. A path begins with 1A.")
        if (found := rules[(rules["least"] <= score) & (score <= rules["most"])]).empty:
            raise DataError(
                f"After '{after}' the summed score is a whole number from {rules['least'].min()} to "
                f"{rules['most'].max()}, not {score}. It counts all modules so far."
            )
        return str(found["next"].iloc[0])

    def __repr__(self) -> str:
        lead = ""
        if self.limit is not None:
            lead = (
                f"Every path is within {self.deviation:.1%} of the same mean and variance of time. "
                f"The risk is that of needing over {self.limit:,.0f} s.\n\n"
            )
        return lead + "\n\n".join(
            table.round(3).to_string() for table in (self.modules, self.paths, self.routing)
        )


def assemble_panels(
    bank: ItemBank,
    stages: Sequence[int | Sequence[float]] | None = None,
    *,
    length: int | Sequence[int],
    panels: int = 1,
    blueprint: Blueprint | PathLike | None = None,
    max_mean_time: float | None = None,
    limit: float | None = None,
    tolerance: float = 0.02,
    solver_seconds: float = 30.0,
    seed: int = 0,
) -> Panels:
    """Assemble multistage tests in which every path meets the blueprint and takes equally long.

    Within those rules, each module is made informative at its own ability. No two modules
    share an item, unless the blueprint requires it.

    Parameters
    ----------
    stages
        For each stage, the abilities at which its modules are aimed, as in ``[[0], [-1, 1]]``. A count, as in
        ``[1, 3, 3]``, aims them at the middles of equal shares of the population. The default is the design
        of van der Linden's (2007) exam: a moderate module, then twice a moderate or a hard one. These are
        aimed at the population's mean and one SD above it.
    length
        The items of a whole path, which are spread evenly over the stages, or the items at each stage.
    panels
        How many parallel panels.
    blueprint
        What every path must hold. An item set is never split between modules.
    tolerance
        The share by which a path's mean or variance of time may differ from the common one.

    The other keywords are as in `assemble`.

    Raises
    ------
    DataError
        If the requirements cannot be met, naming those that conflict.
    """
    deadline, rng = monotonic() + solver_seconds, np.random.default_rng(seed)
    require_count(panels=panels)
    require_positive(tolerance=tolerance, solver_seconds=solver_seconds)
    require_valid_limit(bank, limit)
    bank.response_model("Routing")
    bank.require_one_ability("Routing")
    design, usable = Stages.of(stages, length, bank.cohort, panels), calibrated(bank)
    require_size(panels * len(design.aims), int(usable.sum()), "Modules")
    pool, blueprint = bank.subset(usable), Blueprint.of(blueprint)
    times = time_features(pool, pool)
    information = response_features(pool, design.aims)[0].to_numpy().T[: len(design.aims)]
    rules = with_time_ceiling(blueprint.constraints(bank, None, usable).among(usable), pool, max_mean_time)

    uses = np.where(rules.required, panels * len(design.aims), 1) * rules.allowed
    supply = "no item in more than one module" + f" of the {panels} panels" * (panels > 1)
    rows, lead = _panel_rows(rules, design), "The panels cannot be assembled."
    problem = Problem(rules, blueprint.set_size, design.lengths, rows, panels, uses, supply, lead)
    problem.refuse_plain_conflicts(deadline)
    best = _best_shares(problem.average, design, times, information, deadline)

    # Equal times come first. They then become rules, within which information is raised.
    target = design.paths[0] @ best @ times
    timing = item_rows(rules, (times / target).T, 1, 1).over(design.paths)
    chosen, deviation = search(problem, timing, tolerance, deadline, rng, shares=best, spare=0.6)
    room = max(deviation, 0.999 * tolerance)
    timed = replace(
        problem, rows=Rows.stacked(rows, timing._replace(low=timing.low - room, high=timing.high + room))
    )
    chosen = refill(timed, chosen, information / (best * information).sum(axis=1, keepdims=True), deadline)
    if late := monotonic() > deadline:
        warn(
            "The time ran out, so the modules may be less informative than they could be. Raise "
            + use(solver_seconds=...)
            + "."
        )
    result = _described(
        pool, design, chosen.reshape(panels, len(design.aims), -1), times, target, information, limit
    )
    warn_if_missed("panels", result.deviation, tolerance, late)
    return result


def _panel_rows(rules: Constraints, design: Stages) -> Rows:
    """What one panel must hold: lengths and whole sets in each module, and the other rules on each path."""
    rows, modules = rule_rows(rules), np.eye(len(design.aims))
    on_items, on_sets = (
        abs(part).sum(axis=1) > 0 for part in (rows.matrix[:, : rules.items], rows.matrix[:, rules.items :])
    )
    lengths = [
        item_rows(
            rules,
            np.ones(rules.items),
            n,
            n,
            f"{n} items in module {name} (the pool has {rules.allowed.sum():,})",
        ).over(one[None])
        for name, n, one in zip(design.aims, design.lengths, modules, strict=True)
    ]
    width = rules.matrix.shape[1]
    once = Rows.of(
        sparse.eye_array(width - rules.items, width, k=rules.items), 0, 1, "no set twice on a path"
    )
    on_paths = Rows.stacked(rows.take(~(on_items & on_sets)), once)
    return Rows.stacked(*lengths, rows.take(on_items & on_sets).over(modules), on_paths.over(design.paths))


def _by_module(rules: Constraints, weights: NDArray) -> Rows:
    """For each module, that the sum of its own row of weights is at least 1."""
    modules = np.eye(len(weights))
    return Rows.stacked(
        *(item_rows(rules, w, 1, np.inf).over(one[None]) for w, one in zip(weights, modules, strict=True))
    )


def _best_shares(
    average: Problem, design: Stages, times: pd.DataFrame, information: NDArray, deadline: float
) -> NDArray:
    """Modules x items: the most informative panel with equal times, if items could be divided.

    A module's information counts as a share of the most that it could have alone. The least of these shares
    is maximised together with their mean, so that no module is sacrificed and none is left idle.
    """
    rules, allowed = average.rules, information * average.rules.allowed
    alone = [np.sort(row)[-n:].sum() for row, n in zip(allowed, design.lengths, strict=True)]
    shares = _by_module(rules, information / np.array(alone)[:, None])
    equal = item_rows(rules, (times / times.mean()).T, 0, 0).over(design.contrasts)
    rows = Rows.stacked(average.all_rows(), equal, shares._replace(low=0 * shares.low))
    least = np.append(np.zeros(len(rows.low) - len(alone)), -np.ones(len(alone)))
    cost = -np.append(shares.matrix.mean(axis=0), 1)
    solver = program(
        sparse.hstack([rows.matrix, least[:, None]]), rows.low, rows.high, cost=cost, integer=False
    )
    if (solution := solve(solver, max(deadline - monotonic(), 1.0))) is None:
        raise out_of_time()
    return solution[:-1].reshape(len(alone), -1)[:, : rules.items]


def _described(
    pool: ItemBank,
    design: Stages,
    chosen: NDArray,
    times: pd.DataFrame,
    target: pd.Series,
    information: NDArray,
    limit: float | None,
) -> Panels:
    """The result, from `chosen` as panels x modules x items."""
    parts: dict[str, dict[int, pd.DataFrame]] = {"items": {}, "modules": {}, "paths": {}, "routing": {}}
    for panel, holds in enumerate(chosen, 1):
        modules: Mapping[str, ItemBank] = dict(zip(design.aims, map(pool.subset, holds), strict=True))
        routing, takers = routes(modules, design.by_stage)
        columns: dict[str, Any] = {
            "ability": design.aims.values(),
            "information": (holds * information).sum(axis=1),
        }
        parts["items"][panel] = pd.concat(
            {name: one.items for name, one in modules.items()}, names=["module"]
        )
        parts["modules"][panel] = pd.DataFrame(
            columns | {"items": design.lengths}, pd.Index(design.aims, name="module")
        )
        parts["paths"][panel] = takers.reindex(pd.Index(design.path_names, name="path")).fillna({"share": 0})
        parts["routing"][panel] = routing.set_index("after")
    tables = {name: pd.concat(by_panel, names=["panel"]) for name, by_panel in parts.items()}
    tests = (design.paths @ chosen).reshape(-1, len(pool)) > 0
    risks, limit = limits_and_risks(pool, tests, limit)
    sums = tests @ times
    tables["paths"] = tables["paths"].join(sums.join(risks).set_axis(tables["paths"].index))
    deviation = float((sums / target - 1).abs().to_numpy().max(initial=0))
    return Panels(pool, **tables, deviation=deviation, limit=limit)
