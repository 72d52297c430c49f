"""The calibration errors that a posterior gives its bank.

They are used to first order, so they must hold for the item's curve. The posterior covariance does not:
discrimination, difficulty and guessing make up for each other along a bent ridge, where they vary widely and
the curve hardly at all. So each draw is first moved to where a first-order change gives that draw's curve.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.bank.uncertainty import (
    TRAITS,
    CalibrationErrors,
    around_population,
    derivatives,
    nearest_covariance,
    scale_moves,
    sensitivity,
)
from irtempo.data.labels import locate
from irtempo.fit.curves import NODES, ROOT_WEIGHTS, some_draws
from irtempo.model import Items, Problem, ResponseModel, against_grid, take
from irtempo.model.item_table import item_columns

_ITEMS_AT_ONCE = 16
_RELUCTANCE = 0.02
"""The share of the curve's variance that must be mended for a draw to be moved by one posterior SD."""


def posterior_errors(bank: ItemBank, draws: Items) -> CalibrationErrors:
    """The errors of a bank, from draws of its parameters that are shaped (draw, item)."""
    draws = some_draws(draws)
    values, drawn = item_columns(bank.parameters), item_columns(draws, axes=2)
    gaps = {name: np.nan_to_num(drawn[name] - drawn[name][0] + 0 * values[name]).T for name in values}
    shared = {}
    for side, trait in TRAITS.items():
        model = getattr(bank, side)
        if model is None or (side == "response" and bank.dimensions):
            continue
        items = {name: bank.parameters[name] for name in model.names}
        names = list(item_columns(items))
        own = _centred(np.stack([gaps[name] for name in names], axis=1))
        nodes = around_population(model, bank.cohort, NODES)
        if side == "response":
            known = np.flatnonzero(bank.scored & own.any(axis=(1, 2)))
            for start in range(0, len(known), _ITEMS_AT_ONCE):
                rows = known[start : start + _ITEMS_AT_ONCE]
                some = {name: draws[name][:, rows] for name in items}
                own[rows] += _straightening(model, take(items, rows), some, own[rows], nodes)
            gaps |= dict(zip(names, own.swapaxes(0, 1), strict=True))
        shared[trait] = _shared(*sensitivity(model, items, nodes), own, nodes)
    return CalibrationErrors(tuple(gaps), _covariance(np.stack(list(gaps.values()), axis=1)), **shared)


def with_anchor_errors(
    errors: CalibrationErrors, bank: ItemBank, problem: Problem, anchors: ItemBank | None
) -> CalibrationErrors:
    """Parameters that were held fixed keep their bank's errors, and the others inherit that of its scale."""
    if anchors is None or anchors.errors is None or not problem.banked:
        return errors
    known, nowhere = item_columns(problem.known), np.full(len(bank), np.nan)
    held = ~np.isnan(np.column_stack([known.get(name, nowhere) for name in errors.names]))
    for side, trait in TRAITS.items():
        if f"{trait}_mean" in problem.estimated and not (side == "response" and bank.dimensions):
            model, shared = getattr(bank, side), getattr(anchors.errors, trait)
            items = {name: bank.parameters[name] for name in model.names}
            names = list(item_columns(items))
            moves = scale_moves(model, items, bank.cohort, errors.of(names).any(axis=2))
            errors = errors.plus(names, moves @ shared @ moves.mT)
            errors = replace(errors, **{trait: getattr(errors, trait) + shared})
    theirs = anchors.errors.of(errors.names)[locate(bank.labels, anchors.labels)]
    return errors.plus(errors.names, theirs * (held[:, :, None] & held[:, None]))


def _straightening(
    model: ResponseModel, items: Items, draws: Items, gaps: NDArray, nodes: NDArray
) -> NDArray:
    """What to add to the draws' `gaps`, items x parameters x draws, by ridge regression in posterior SDs."""
    count = len(gaps)
    at = model.probabilities(against_grid(items), nodes)
    weights = ROOT_WEIGHTS / np.sqrt(at + 1e-3)
    curves = model.probabilities({name: v[:, :, None] for name, v in draws.items()}, nodes) * weights[:, None]
    curves = _centred(curves.transpose(2, 0, 3, 1).reshape(count, -1, gaps.shape[2]))
    slopes = derivatives(lambda some: model.probabilities(against_grid(some), nodes) * weights, items)
    slopes = slopes.swapaxes(0, 1).reshape(count, -1, gaps.shape[1])
    spread = _covariance(gaps)
    penalty = _RELUCTANCE * (curves**2).sum(axis=1).mean(axis=1) + 1e-300
    pull = spread @ slopes.mT
    system = pull @ slopes + penalty[:, None, None] * np.eye(gaps.shape[1])
    return np.linalg.solve(system, pull) @ (curves - slopes @ gaps) * gaps.any(axis=2, keepdims=True)


def _shared(information: NDArray, cross: NDArray, gaps: NDArray, nodes: NDArray) -> NDArray:
    """The error in origin and unit: what the covariances between items add to the error of a long test."""
    basis = np.stack([np.ones_like(nodes), nodes])
    weighted = basis * ROOT_WEIGHTS**2
    moves = np.linalg.pinv(weighted * information.sum(axis=0) @ basis.T) @ weighted @ cross @ gaps
    return nearest_covariance(_covariance(moves.sum(axis=0)) - _covariance(moves).sum(axis=0))


def _centred(values: NDArray) -> NDArray:
    return values - values.mean(axis=-1, keepdims=True)


def _covariance(values: NDArray) -> NDArray:
    """Between the rows of the last two axes."""
    values = _centred(values)
    return values @ values.mT / max(values.shape[-1] - 1, 1)
