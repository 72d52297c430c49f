"""Before any sampling: whether data, model and sampler suit each other."""

from irtempo.advice import call, use
from irtempo.bank import ItemBank
from irtempo.data import ResponseData
from irtempo.errors import DataError
from irtempo.model import Model, Problem
from irtempo.model.problem import Anchors, require_data
from irtempo.other_models import Standalone
from irtempo.samplers.base import Sampler

LIMITS = {"persons": 1_000_000, "items": 10_000, "cells": 50_000_000}
"""The largest calibration that is attempted."""


def suitable_problem(
    data: ResponseData, model: Model | Standalone, sampler: Sampler, anchors: Anchors | None
) -> Problem:
    """The model given the data. Raises where no sound fit is possible, and warns of what is doubtful."""
    _check_kinds(model, sampler)
    require_data(data)
    _check_size(data)
    if isinstance(anchors, ItemBank):
        data = anchors.censored(data)
        if anchors.reading_defaults and "response" in model.sides:
            data = data.with_lowest_code(anchors.lowest_code)
    problem = model.given(data, anchors)
    sampler.check(problem)
    problem.audit().warn()
    return problem


def _check_kinds(model: Model | Standalone, sampler: Sampler) -> None:
    if not isinstance(sampler, Sampler):
        raise TypeError(f"sampler must be one such as irt.NUTS() or irt.Gibbs(), got {sampler!r}.")
    if not hasattr(model, "given"):
        raise TypeError(
            f"model must be an irt.Model, such as irt.Model(response=irt.Logistic()), got {model!r}."
        )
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
