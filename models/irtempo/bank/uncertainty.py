"""A bank's calibration errors: how far its parameters may be from the true ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.errors import DataError, listed
from irtempo.model import Cohort, Items, ResponseModel, TimeModel, against_grid
from irtempo.model.item_table import item_columns
from irtempo.model.responses.base import TINY

TRAITS = {"response": "ability", "time": "speed"}
_NUDGE = 1e-6
_NODES = np.linspace(-3, 3, 25)
_SHARES = (np.arange(16) + 0.5) / 16


@dataclass(frozen=True, eq=False)
class CalibrationErrors:
    """The covariance of the errors in each item's parameters, and the error that all items share.

    Attributes
    ----------
    names : tuple of str
        The parameters, named as the columns of `ItemBank.items`.
    covariance : ndarray, shape (items, names, names)
        On the parameters' own scales. It is 0 for one that is exact, or whose error is unknown.
    ability, speed : ndarray, shape (2, 2)
        The covariance of (u, v), where an error in the scale's origin and unit moves all items as it would
        a person at x, by u + v x. It is a part of each item's error, and no length of test averages it out.
    """

    names: tuple[str, ...]
    covariance: NDArray
    ability: NDArray = field(default_factory=lambda: np.zeros((2, 2)))
    speed: NDArray = field(default_factory=lambda: np.zeros((2, 2)))

    def of(self, names: Sequence[str]) -> NDArray:
        """Each item's covariance of some parameters, with 0 for any that have no error here."""
        places = [self.names.index(name) if name in self.names else -1 for name in names]
        return np.pad(self.covariance, ((0, 0), (0, 1), (0, 1)))[:, places][:, :, places]

    def take(self, rows: NDArray) -> Self:
        """The errors of some items."""
        return replace(self, covariance=self.covariance[rows])

    def scaled(self, factors: Mapping[str, float]) -> Self:
        """The errors after some parameters have been multiplied by these factors."""
        each = np.array([factors.get(name, 1.0) for name in self.names])
        return replace(self, covariance=self.covariance * np.outer(each, each))

    def plus(self, names: Sequence[str], covariance: NDArray) -> Self:
        """The errors with a further, independent one in some parameters."""
        every = tuple(dict.fromkeys((*self.names, *names)))
        added = CalibrationErrors(tuple(names), covariance).of(every)
        return replace(self, names=every, covariance=self.of(every) + added)

    def sds(self) -> dict[str, NDArray]:
        """By parameter, each item's standard error."""
        return dict(zip(self.names, np.sqrt(np.einsum("ikk->ki", self.covariance)), strict=True))

    def shared_variance(self, trait: str, at: NDArray) -> NDArray:
        """The variance of the error in the scale of "ability" or "speed", at some of its values."""
        (origin, both), (_, unit) = getattr(self, trait)
        return np.maximum(origin + at * (2 * both + at * unit), 0)


def checked_errors(
    given: CalibrationErrors | None, items: Items, labels: pd.Index
) -> CalibrationErrors | None:
    """Read-only errors of just the parameters that are known, or None if there are none."""
    if given is None:
        return None
    if np.shape(given.covariance) != (len(labels), len(given.names), len(given.names)):
        raise DataError(f"The bank needs a covariance of {listed(given.names)} for each of its items.")
    columns = item_columns(items)
    known = ~np.isnan(np.column_stack(list(columns.values())))
    covariance = np.where(known[:, :, None] & known[:, None], given.of(list(columns)), 0.0)
    if (wrong := ~_are_covariances(covariance)).any():
        raise DataError(f"The calibration errors of the items {listed(labels[wrong])} are no covariances.")
    shared = np.array([given.ability, given.speed], dtype=float)
    if shared.shape != (2, 2, 2) or not _are_covariances(shared).all():
        raise DataError("The errors of the scales of ability and speed must be 2 x 2 covariances.")
    if not (used := covariance.any(axis=(0, 1))).any():
        return None
    covariance = covariance[:, used][:, :, used]
    covariance = (covariance + covariance.mT) / 2
    covariance.flags.writeable = shared.flags.writeable = False
    names = tuple(name for name, kept in zip(columns, used, strict=True) if kept)
    return CalibrationErrors(names, covariance, *shared)


def nearest_covariance(matrices: NDArray) -> NDArray:
    """Symmetric matrices with their negative eigenvalues set to 0."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * np.maximum(values, 0)[..., None, :]) @ vectors.mT


def derivatives(formula: Callable[[Items], NDArray], items: Items) -> NDArray:
    """Of a formula that treats items apart, along a new last axis in the order of `item_columns`."""
    at, slopes = formula(items), []
    for name, values in items.items():
        for unit in np.eye(values.shape[1]) if values.ndim > 1 else [1.0]:
            slopes.append((formula({**items, name: values + _NUDGE * unit}) - at) / _NUDGE)
    return np.nan_to_num(np.stack(slopes, axis=-1))


def sensitivity(model: ResponseModel | TimeModel, items: Items, nodes: NDArray) -> tuple[NDArray, NDArray]:
    """Fisher information about the trait, items x nodes; and that between it and each of the parameters.

    An error d in an item's parameters acts on a person's estimate as a move of cross @ d / information in
    their trait would. Items that are unknown have 0 in both.
    """
    with np.errstate(all="ignore"):
        if isinstance(model, ResponseModel):
            grid = against_grid(items)
            score = model.slopes(grid, nodes) / (model.probabilities(grid, nodes) + TINY)
            changes = derivatives(lambda some: model.probabilities(against_grid(some), nodes), items)
            return np.nan_to_num(model.information(grid, nodes)), _summed(score, changes)
        times = model.quantile(against_grid(items), nodes, _SHARES[:, None, None])

        def log_density(some: Items, shift: float = 0.0) -> NDArray:
            return model.log_density(against_grid(some), nodes + shift, times)

        score = np.nan_to_num(log_density(items, _NUDGE) - log_density(items)) / _NUDGE
        return (score**2).mean(axis=0), _summed(score, derivatives(log_density, items)) / len(_SHARES)


def trait_of(model: ResponseModel | TimeModel) -> str:
    """The trait that a model measures."""
    return "ability" if isinstance(model, ResponseModel) else "speed"


def around_population(model: ResponseModel | TimeModel, cohort: Cohort, standard: NDArray) -> NDArray:
    """The values of a model's trait that lie so many SDs from the population's mean."""
    trait = trait_of(model)
    return getattr(cohort, f"{trait}_mean") + getattr(cohort, f"{trait}_sd") * standard


def scale_moves(model: ResponseModel | TimeModel, items: Items, cohort: Cohort, free: NDArray) -> NDArray:
    """The changes in the `free` parameters that act as u and v do, items x parameters x 2."""
    nodes = around_population(model, cohort, _NODES)
    information, cross = sensitivity(model, items, nodes)
    moves = np.linalg.pinv(cross * free[:, None], rtol=1e-4) @ (
        information[..., None] * np.vander(nodes, 2, True)
    )
    return moves * free[..., None]


def own_covariance(
    model: ResponseModel | TimeModel, items: Items, errors: CalibrationErrors, cohort: Cohort
) -> NDArray:
    """The covariance of a model's parameters without the error that all items share."""
    covariance = errors.of(list(item_columns(items)))
    moves = scale_moves(model, items, cohort, free := covariance.any(axis=2))
    own = nearest_covariance(covariance - moves @ getattr(errors, trait_of(model)) @ moves.mT)
    return own * (free[:, :, None] & free[:, None])


def _summed(score: NDArray, changes: NDArray) -> NDArray:
    return np.einsum("cin,cink->ink", np.nan_to_num(score), changes)


def _are_covariances(matrices: NDArray) -> NDArray[np.bool_]:
    finite = np.isfinite(matrices).all(axis=(1, 2))
    matrices = np.where(finite[:, None, None], matrices, 0.0)
    slack = 1e-9 * np.abs(matrices).max(axis=(1, 2))
    symmetric = np.abs(matrices - matrices.mT).max(axis=(1, 2)) <= slack
    return finite & symmetric & (np.linalg.eigvalsh(matrices)[:, 0] >= -slack)
