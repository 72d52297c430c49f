"""Finding the posterior's peak and its shape there: a Laplace approximation, used to whiten."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from irtempo.model.integrated.ability import AbilityGrid
from irtempo.samplers.nuts.grid import adequate
from irtempo.samplers.nuts.maps import Transport, Whitening, colour

if TYPE_CHECKING:
    from irtempo.samplers.nuts.target import Target

type Function = Callable[[NDArray], Any]

STEP = 1e-5
"""For finite differences of the gradient."""

COLOURS = 12
"""Blocks are probed in this many interleaved groups. Others in a group add only a little noise."""

LANCZOS_STEPS = 80
MOST_DIRECTIONS = 24


@dataclass(frozen=True)
class Geometry:
    """A target, with the maps and the grid under which it is sampled. The peak is at z = 0."""

    target: "Target"
    whitening: Whitening
    transport: Transport
    grid: AbilityGrid

    def function(self) -> Function:
        """z -> (log posterior, gradient, recorded values)."""
        return self.target.at(self.whitening, self.transport, self.grid.nodes)

    @property
    def origin(self) -> NDArray:
        """z = 0."""
        return np.zeros_like(self.whitening.centre)

    def peak(self) -> dict[str, NDArray]:
        """The recorded values at z = 0."""
        return self.target.recorded.split(self.function()(self.origin)[2])


def approximate(target: "Target") -> Geometry:
    """Climb from the classical estimates to the peak, improving the maps on the way.

    Under the transport, the peak is that of the hyperparameters with the items integrated out by Laplace's
    method. Unlike the joint mode, it does not collapse into the funnel.
    """
    problem, rng = target.problem, np.random.default_rng(0)  # the geometry does not depend on the seed
    working = problem.model.coordinates.to_matrix(problem.start, working=True)
    geometry = Geometry(
        target, Whitening.identity(target.start), Transport.identity(working.T), AbilityGrid()
    )
    for _ in range(8):
        peak = geometry.peak()
        geometry = replace(geometry, grid=adequate(problem, geometry.grid, [peak], tolerance=0.01))
        geometry = _block_whitened(_transported(geometry, peak, rng), rng)
        geometry, gain = _climbed(geometry)
        if gain < 1:
            break
    return _with_directions(geometry, rng)


def _blocks(target: "Target") -> Iterator[NDArray]:
    """Positions in the flat vector, with a row for each block: items, then persons, then all the rest."""
    positions = target.variables.split(np.arange(len(target.start)))
    fixed = target.problem.fixed
    matrix = np.full(fixed.shape, -1)  # a known entry has no position
    matrix[~fixed] = positions.pop(target.item_matrix).ravel()
    for dim, parts in (("item", [matrix]), ("person", [])):
        for name in [name for name in positions if target.dims.get(name, ())[:1] == (dim,)]:
            parts.append(positions.pop(name))
        if parts:
            yield np.hstack([part.reshape(len(part), -1) for part in parts])
    yield np.concatenate([part.ravel() for part in positions.values()])[None]


def _curvatures(function: Function, size: int, blocks: NDArray, rng: np.random.Generator) -> NDArray:
    """The diagonal blocks of minus the Hessian at 0, made positive definite."""
    count, width = blocks.shape
    at_origin, curvatures = function(np.zeros(size))[1], np.zeros((count, width, width))
    for group in (slice(first, None, COLOURS) for first in range(min(count, COLOURS))):
        steps = STEP * rng.choice([-1.0, 1.0], len(blocks[group]))
        for slot in np.flatnonzero((blocks[group] >= 0).any(axis=0)):
            point = np.zeros(size + 1)  # the spare entry takes position -1
            point[blocks[group, slot]] = steps
            curvatures[group, slot] = (at_origin - function(point[:-1])[1])[blocks[group]] / steps[:, None]
    present = (blocks >= 0)[:, :, None] & (blocks >= 0)[:, None, :]
    curvatures = np.where(present & np.isfinite(curvatures), curvatures, np.eye(width))
    return _on_eigenvalues(curvatures, lambda values: np.maximum(np.abs(values), 0.1))


def _on_eigenvalues(matrices: NDArray, change: Callable[[NDArray], NDArray]) -> NDArray:
    values, vectors = np.linalg.eigh((matrices + matrices.mT) / 2)
    return (vectors * change(values)[:, None, :]) @ vectors.mT


def _transported(geometry: Geometry, peak: dict[str, NDArray], rng: np.random.Generator) -> Geometry:
    """The same point, under a transport fitted to it."""
    target, coordinates = geometry.target, geometry.target.problem.model.coordinates
    point = geometry.whitening.centre.copy()
    point[target.variables.slices[target.item_matrix]] = 0
    working, size = coordinates.to_matrix(peak, working=True), len(coordinates.labels)
    plain = replace(geometry, whitening=Whitening.identity(point), transport=Transport.identity(working.T))
    curvature = _curvatures(plain.function(), len(point), next(_blocks(target)), rng)
    marginal = np.linalg.inv(np.linalg.inv(curvature)[:, :size, :size])  # over the item's other parameters

    free, image = ~target.problem.fixed, coordinates.from_working(working)[0]
    moved = np.stack([coordinates.from_working(working + STEP * axis)[0] for axis in np.eye(size)], axis=2)
    both_free = free[:, :, None] & free[:, None, :]
    jacobian = both_free * (moved - image[..., None]) / STEP
    pull = jacobian.mT @ np.linalg.inv(peak["item_covariance_root"] @ peak["item_covariance_root"].T)
    own = _on_eigenvalues(marginal - pull @ jacobian, lambda values: np.maximum(values, 0))
    slope = -(pull @ (peak["item_mean"] - image)[..., None])[..., 0]  # at a peak, the data balance the prior
    arrays = working, image, jacobian, np.where(both_free, own, np.eye(size)), slope
    return replace(plain, transport=Transport(*(np.moveaxis(array, 0, -1) for array in arrays)))


def _block_whitened(geometry: Geometry, rng: np.random.Generator) -> Geometry:
    function, parts = geometry.function(), []
    for blocks in _blocks(geometry.target):
        roots = _on_eigenvalues(
            _curvatures(function, len(geometry.origin), blocks, rng), lambda values: values**-0.5
        )
        rows, columns = np.broadcast_arrays(blocks[:, :, None], blocks[:, None, :])
        present = (rows >= 0) & (columns >= 0)
        parts.append((rows[present].astype(np.int32), columns[present].astype(np.int32), roots[present]))
    rows, columns, entries = map(np.concatenate, zip(*parts, strict=True))
    return replace(
        geometry, whitening=geometry.whitening._replace(rows=rows, columns=columns, entries=entries)
    )


def _climbed(geometry: Geometry) -> tuple[Geometry, float]:
    """Move the origin uphill, and say how much log posterior that gained."""
    function = geometry.function()
    before = float(function(geometry.origin)[0])
    if not np.isfinite(before):
        raise RuntimeError("The model gives these data no probability at its starting values.")

    def loss(z: NDArray) -> tuple[float, NDArray]:
        logp, gradient, _ = function(z)
        usable = np.isfinite(logp) and np.isfinite(gradient).all()
        return (before - float(logp), -gradient) if usable else (1e10, np.zeros_like(z))

    options = {"maxiter": 60, "gtol": 1e-3, "ftol": 1e-7}
    result = optimize.minimize(loss, geometry.origin, jac=True, method="L-BFGS-B", options=options)
    centre = colour(result.x, *geometry.whitening)
    return replace(geometry, whitening=geometry.whitening._replace(centre=centre)), -result.fun


def _with_directions(geometry: Geometry, rng: np.random.Generator) -> Geometry:
    """Add the directions that the blocks whiten worst, found in a Krylov space of the Hessian."""
    function, size = geometry.function(), len(geometry.origin)
    at_origin, steps = function(geometry.origin)[1], min(size, LANCZOS_STEPS)
    basis, images, vector = np.zeros((steps, size)), np.zeros((steps, size)), rng.standard_normal(size)
    for k in range(steps):
        for _ in range(2):  # once leaves too much rounding error
            vector = vector - (basis @ vector) @ basis
        basis[k] = vector / np.linalg.norm(vector)
        images[k] = vector = (at_origin - function(1e-3 * basis[k])[1]) / 1e-3
    values, vectors = np.linalg.eigh((basis @ images.T + images @ basis.T) / 2)
    values = np.where(values > 0, np.maximum(values, 1e-6), 1.0)
    worst = [k for k in np.argsort(-np.abs(np.log(values)))[:MOST_DIRECTIONS] if abs(np.log(values[k])) > 0.3]
    whitening = geometry.whitening._replace(
        directions=vectors[:, worst].T @ basis, stretch=values[worst] ** -0.5 - 1
    )
    return replace(geometry, whitening=whitening)
