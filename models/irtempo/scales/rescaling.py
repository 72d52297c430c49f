"""Items, their errors and a population after a linear change of scale: x* = intercept + slope x."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.bank.uncertainty import CalibrationErrors, derivatives, own_covariance, trait_of
from irtempo.model import Cohort, Items, ResponseModel, TimeModel, against_grid
from irtempo.model.item_table import item_columns

type Formula = ResponseModel | TimeModel

_NUDGE = 1e-6


def rescaled(model: Formula, items: Items, intercept: float, slope: float) -> dict[str, NDArray]:
    """The parameters that give the same answers or times on the new scale, if the model `can_be_rescaled`."""
    moved = dict(items)
    if model.scale:
        moved[model.scale] = items[model.scale] / slope
    if isinstance(model, ResponseModel):
        for name in {model.location, getattr(model, "boundary", model.location)}:
            moved[name] = intercept + slope * items[name]
    else:
        moved[model.location] = items[model.location] + intercept * (moved[model.scale] if model.scale else 1)
    return moved


def can_be_rescaled(model: Formula, items: Items) -> bool:
    """Try `rescaled` out, which tests any model without knowing it. A reference time is a unit of its own."""
    nodes, intercept, slope = np.linspace(-0.5, 0.5, 5), 0.3, 1.2 if model.scale else 1.0
    if model.location not in items or "reference_time" in items:
        return False
    after = levels(model, rescaled(model, items, intercept, slope), intercept + slope * nodes)
    return np.allclose(after, levels(model, items, nodes), atol=1e-8, equal_nan=True)


def levels(model: Formula, items: Items, nodes: NDArray) -> NDArray:
    """What rises with the trait, items x nodes: the expected score, or minus the log of the median time."""
    if isinstance(model, ResponseModel):
        return model.expected_score(against_grid(items), nodes)
    return -np.log(model.quantile(against_grid(items), nodes, 0.5))


def items_of(bank: ItemBank, model: Formula) -> dict[str, NDArray]:
    """The parameters of one side."""
    return {name: bank.parameters[name] for name in model.names}


def errors_of(bank: ItemBank) -> CalibrationErrors:
    """A bank's errors, which are 0 if it has none."""
    return bank.errors or CalibrationErrors((), np.zeros((len(bank), 0, 0)))


def own_errors(bank: ItemBank, model: Formula) -> NDArray:
    """Each item's covariance on one side, without the error of the scale."""
    items = items_of(bank, model)
    if bank.errors is None:
        return errors_of(bank).of(list(item_columns(items)))
    return own_covariance(model, items, bank.errors, bank.cohort)


def rescaled_bank(
    bank: ItemBank, model: Formula, intercept: float, slope: float, shared: NDArray
) -> ItemBank:
    """The bank with one trait on another scale, whose `shared` error takes the place of its own scale's."""
    items, errors = items_of(bank, model), errors_of(bank)
    moved, names = rescaled(model, items, intercept, slope), list(item_columns(items))

    def matrix(some: Items, intercept: float = intercept, slope: float = slope) -> NDArray:
        return np.column_stack(list(item_columns(rescaled(model, some, intercept, slope)).values()))

    change = derivatives(matrix, items)
    nudged = np.stack([matrix(moved, _NUDGE, 1), matrix(moved, 0, 1 + _NUDGE)], axis=-1)
    moves = np.nan_to_num(nudged - matrix(moved, 0, 1)[..., None]) / _NUDGE
    others = tuple(name for name in errors.names if name not in names)
    errors = replace(errors, names=others, covariance=errors.of(others), **{trait_of(model): shared})
    errors = errors.plus(names, change @ own_errors(bank, model) @ change.mT + moves @ shared @ moves.mT)
    cohort = rescaled_cohort(bank.cohort, trait_of(model), intercept, slope)
    return replace(bank, parameters={**bank.parameters, **moved}, errors=errors, cohort=cohort)


def rescaled_cohort(cohort: Cohort, trait: str, intercept: float, slope: float) -> Cohort:
    """The same persons on the new scale."""
    mean, sd = f"{trait}_mean", f"{trait}_sd"
    fields = {mean: intercept + slope * getattr(cohort, mean), sd: slope * getattr(cohort, sd)}
    if trait == "ability" and (shape := cohort.shape):
        fields["shape"] = replace(shape, mean=intercept + slope * shape.mean, sd=slope * shape.sd)
    return replace(cohort, **fields)
