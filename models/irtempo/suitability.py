"""Before any sampling: whether data, model and sampler suit each other."""

from dataclasses import replace
from typing import Any

import numpy as np

from irtempo.advice import call, use
from irtempo.data import Audit, ResponseData
from irtempo.data.audit.adaptive import LEAST_EVIDENCE, concentration
from irtempo.data.names import positions_in
from irtempo.errors import DataError
from irtempo.model import Model, Problem
from irtempo.model.drift import drifting
from irtempo.model.problem import Anchors, as_anchors_read, require_data
from irtempo.other_models import Standalone
from irtempo.samplers.base import Sampler

LIMITS = {"persons": 1_000_000, "items": 10_000, "cells": 50_000_000}
"""The largest calibration that is attempted."""

LEAST_EVIDENCE_WITH_DESIGN, MOST_CONCENTRATION = 0.02, 2.0
"""Covariates of the design need less `Audit.slope_evidence`, but they need even exposure."""

LEAST_ANCHORED = 0.15
"""With this share of the answers on known items, those hold the scale and the other items follow."""


def suitable_problem(
    data: ResponseData,
    model: Model | Standalone,
    sampler: Sampler,
    anchors: Anchors | None,
    pymc_model: Any = None,
    *,
    drift: bool = False,
) -> Problem:
    """The model given the data. Raises where no sound fit is possible, and warns of what is doubtful."""
    _check_sampler(model, sampler)
    require_data(data)
    _check_size(data)
    problem = model.given(as_anchors_read(data, model.sides, anchors), anchors)
    problem = drifting(problem, anchors) if drift else problem
    if pymc_model is not None:
        problem = _edited(problem, pymc_model, sampler)
    sampler.check(problem)
    audit = problem.audit()
    audit.require_sound(problem.model.sides)
    _check_adaptive_records(problem, audit)
    audit.warn()
    return problem


def _edited(problem: Problem, pymc_model: Any, sampler: Sampler) -> Problem:
    from irtempo.graph.edits import examined

    if isinstance(problem.model, Standalone):
        raise ValueError(
            f"pymc_model= edits an irt.Model. Sample an edited {problem.model.title} model with pm.sample."
        )
    edit = examined(problem, pymc_model)
    if not (sampler.general or (sampler.approximate and edit.marginal)):
        raise ValueError(
            f"{type(sampler).__name__} cannot fit this edited model. Use " + use(sampler=call("NUTS")) + "."
        )
    return replace(problem, edit=edit)


def _check_sampler(model: Model | Standalone, sampler: Sampler) -> None:
    if isinstance(model, Standalone) and not sampler.general:
        raise ValueError(
            f"{type(sampler).__name__} cannot fit the {model.title} model, which lies outside the framework. "
            "Use " + use(sampler=call("NUTS")) + "."
        )


def _check_size(data: ResponseData) -> None:
    sizes = {"persons": len(data.persons), "items": len(data.items), "cells": len(data.item)}
    for name, size in sizes.items():
        if size > LIMITS[name]:
            raise DataError(
                f"These data have {size:,} {name}, and calibration takes at most {LIMITS[name]:,}. "
                "Calibrate on a part of them with data.subset(), then score everybody from the bank."
            )
    if (measured := int(data.measured.sum())) < 2:
        raise DataError(f"Calibration needs data from at least two persons, and these have {measured}.")


def _check_adaptive_records(problem: Problem, audit: Audit) -> None:
    """Refuse to estimate discriminations from records in which the prior would flatten them."""
    model, item = problem.model, problem.data.answers.item
    if "discrimination" not in model.sides.get("response", ()):
        return
    known = problem.is_banked("discrimination")
    framework = isinstance(model, Model)
    if framework and model.response and "discrimination" in model.response.shared and known.any():
        return
    if np.mean((known | problem.settled)[item]) >= LEAST_ANCHORED:
        return
    described = framework and model.item_domain.adaptive
    even = concentration(np.bincount(item)) <= MOST_CONCENTRATION
    describable = even and audit.slope_evidence >= LEAST_EVIDENCE_WITH_DESIGN
    if describable if described else audit.slope_evidence >= LEAST_EVIDENCE:
        return
    if described and not even:
        fault = "A few items take most of these answers, so covariates of the design would mislead."
    else:
        fault = (
            "These are records of an adaptive test, which matched its items so closely to the persons that "
            "the answers cannot show how well the items discriminate: the estimates would be too low, and "
            "their intervals would miss."
        )
    message = (
        f"{fault} Give the bank that ran the test with "
        + use(anchors=...)
        + ", and add "
        + use(drift=True)
        + " to update its values. Without a bank, "
    )
    if framework and describable:
        ordered = positions_in(problem.data.columns) is not None
        raise DataError(
            message
            + "let the prior know the design with "
            + use(item_domain=call("ItemDomain", adaptive=True))
            + ("." if ordered else ", which needs the order of the items in a column 'position'.")
        )
    if audit.slope_evidence >= LEAST_EVIDENCE:
        raise DataError(message + "the usual item domain serves for these records.")
    raise DataError(message + "only the times can be fitted, with " + use(response=None) + ".")
