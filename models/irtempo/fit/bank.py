"""The bank that a posterior gives, and the population against which it scores."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.data.records import TIMED_WITH
from irtempo.fit.bank_errors import posterior_errors, with_anchor_errors
from irtempo.fit.curves import representative
from irtempo.fit.items import informed
from irtempo.model import Cohort, Problem
from irtempo.model.cohort import POSTERIOR_NAMES
from irtempo.model.shape import SHAPE


def cohort_bank(
    problem: Problem, posterior: xr.Dataset, provenance: Mapping[str, Any], anchors: ItemBank | None = None
) -> ItemBank:
    """The estimated items, with the persons who took the test as their population."""
    model, data, shown = problem.model, problem.data, informed(problem)
    problem.require_formulas("item bank, which scoring, checks, time limits and adaptive tests need")
    wanted = {*POSTERIOR_NAMES.values(), "trait_correlation", SHAPE}
    names = [name for name in map(str, posterior) if name in wanted or "coefficient" in name]
    cohort = problem.cohort({name: _flat(posterior[name]).mean(axis=0) for name in names})
    cohort = cohort.pooled(problem.weights)
    draws = {name: _flat(posterior[name]) for name in model.item_names}
    values = {name: np.median(each, axis=0) for name, each in draws.items()}
    if model.response is not None:
        values |= representative(model.response, draws, values, cohort)
    bank = ItemBank(
        response=model.response,
        time=model.time,
        terms=model.terms,
        labels=data.items,
        parameters={name: np.where(shown[name], v.T, np.nan).T for name, v in values.items()},
        time_limits=data.time_limits,
        cohort=cohort,
        content=data.item_covariates.filter([TIMED_WITH]),
        lowest_code=data.lowest_code,
        provenance=provenance,
    )
    if anchors is not None and "ability" in linked_traits(problem):
        bank = replace(bank, standards=anchors.standards)
    return replace(bank, errors=with_anchor_errors(posterior_errors(bank, draws), bank, problem, anchors))


def linked_traits(problem: Problem) -> list[str]:
    """Those of "ability" and "speed" that anchors have put on their bank's scale."""
    return [
        trait for trait in ("ability", "speed") if problem.banked and f"{trait}_mean" in problem.estimated
    ]


def scoring_population(problem: Problem, cohort: Cohort, reference: Cohort | None) -> Cohort:
    """The prior of scores: the anchors' `reference` population, for each trait that is on their scale.

    Otherwise the same answers would score higher in an abler cohort. A trait that the anchors do not place
    has a new scale, on which only the `cohort` is known.
    """
    if reference is None:
        return cohort
    linked = linked_traits(problem)
    if len(linked) == 2:
        return reference
    names = [f"{trait}_{moment}" for trait in linked for moment in ("mean", "sd")] + ["shape"] * (
        "ability" in linked
    )
    return replace(cohort, **{name: getattr(reference, name) for name in names})


def _flat(variable: xr.DataArray) -> NDArray:
    return variable.to_numpy().reshape(-1, *variable.shape[2:])
