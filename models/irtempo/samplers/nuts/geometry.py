"""Finding the posterior's peak and its shape there: a Laplace approximation, used to whiten."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from irtempo.persons.integrated.ability import AbilityGrid
from irtempo.samplers.nuts.density import Density, Function
from irtempo.samplers.nuts.grid import adequate
from irtempo.samplers.nuts.reparameterise.fitting import fitted_transport
from irtempo.samplers.nuts.reparameterise.guessing import STEEPEST, Valleys
from irtempo.samplers.nuts.reparameterise.items import Transport
from irtempo.samplers.nuts.reparameterise.whitening import Whitening, on_eigenvalues

if TYPE_CHECKING:
    from irtempo.samplers.nuts.target import Target

STEP = 1e-5
"""For finite differences of the gradient."""

COLOURS = 6
"""Blocks are probed in this many interleaved groups. Others in a group add only a little noise."""

LANCZOS_STEPS = 40
MOST_DIRECTIONS = 24
FEW_CELLS = 10_000
MOST_CLIMBS = 6

POOLING = ("item_sd", "item_correlation_root", "bartlett_diagonal", "bartlett_below", "mean_logit_guessing")
"""The variables behind the items' covariance, under either prior, and the level of their guessing."""


@dataclass(frozen=True)
class Geometry:
    """A target, with the maps and the grid under which it is sampled. The peak is at z = 0."""

    target: "Target"
    whitening: Whitening
    transport: Transport
    grid: AbilityGrid
    valleys: Valleys = field(default_factory=Valleys.none)
    blur: NDArray | None = None

    @property
    def density(self) -> Density:
        """What the chains sample."""
        target, recording = self.target, self.target.at(self.transport, self.valleys, self.grid)
        density = Density(recording, self.whitening, target.by_person)
        if not (target.guessing_prior and self.valleys.cliffs):
            return density
        first = target.variables.slices[target.guessing_prior.variable].start
        return replace(density, limited=first + self.valleys.item[self.valleys.two_modes], steepest=STEEPEST)

    def function(self) -> Function:
        """z -> (log posterior, gradient), averaged over the shifts in `blur` if any."""
        return Function(self.density, self.blur)

    @property
    def points(self) -> list["Geometry"]:
        """The geometries, one for each shift, of which a blurred one is the average."""
        assert self.blur is not None
        centres = self.whitening.centre + self.blur
        return [replace(self, whitening=self.whitening._replace(centre=at), blur=None) for at in centres]

    @property
    def origin(self) -> NDArray:
        """z = 0."""
        return np.zeros_like(self.whitening.centre)

    def peak(self) -> dict[str, NDArray]:
        """The kept values at z = 0."""
        return {name: value.copy() for name, value in self.function().values(self.origin).items()}


def at_peak(target: "Target", *, whole: bool = True) -> Geometry:
    """Climb from the classical estimates to the peak, improving the maps on the way.

    `POOLING` is held until the rest has settled, or SDs may collapse and guessing soar on the way. If `whole`
    it then moves too, to the peak of the hyperparameters with the items integrated out by Laplace's method.
    """
    rng = np.random.default_rng(0)  # the geometry does not depend on the seed
    grid = AbilityGrid(size=48 if _is_small(target) else 32)  # small data stray far from their peak
    geometry = Geometry(target, Whitening.identity(target.start), target.untransported, grid)
    for climb in range(8):
        held = () if whole and climb else POOLING
        geometry, gain = climbed(block_whitened(_transported(geometry, rng), rng), iterations=50, held=held)
        if gain < 10 and not (whole and held):
            break
    return geometry


def in_bulk(target: "Target", rng: np.random.Generator) -> Geometry:
    """Move on from the peak to the bulk of the posterior, which lies elsewhere if it is skewed.

    This repeats the climb on the `blurred` log posterior, as variational inference does.
    """
    geometry = at_peak(target, whole=False)
    noise = 10 + len(geometry.origin) / 100  # what a climb gains from the luck of the blur alone
    for _ in range(MOST_CLIMBS):
        geometry, gain = _blurred_climb(geometry, rng, survey=False)
        if gain < noise:
            break
    return geometry


def approximate(target: "Target") -> Geometry:
    """The geometry for NUTS: that of the bulk, with valleys. It does not depend on the seed."""
    rng = np.random.default_rng(0)
    return _blurred_climb(in_bulk(target, rng), rng, survey=True)[0]


def blurred(geometry: Geometry, rng: np.random.Generator, pairs: int = 4) -> Geometry:
    """Average the log posterior over pairs of opposite points, four times as many for small data."""
    points = rng.standard_normal((pairs * (4 if _is_small(geometry.target) else 1), len(geometry.origin)))
    points /= np.sqrt((points**2).mean(axis=0))
    places = np.array([geometry.whitening.colour(z) for z in (*points, *-points)])
    # Too large an SD flattens the curvature of its correlations, whose blur would then enlarge it further.
    moves = _all_but(geometry.target, ["item_correlation_root"])
    return replace(geometry, blur=(places - geometry.whitening.centre) * moves)


def _blurred_climb(geometry: Geometry, rng: np.random.Generator, *, survey: bool) -> tuple[Geometry, float]:
    around = blurred(geometry, rng)
    geometry = replace(
        _transported(geometry, rng, survey=survey and _domain_is_clear(around)), blur=around.blur
    )
    geometry, gain = climbed(with_directions(block_whitened(geometry, rng), rng), iterations=15)
    return replace(geometry, blur=None), gain


def _all_but(target: "Target", names: Collection[str]) -> NDArray:
    """A mask of the flat vector that leaves some variables out."""
    slices = target.variables.slices
    return np.concatenate([np.full(at.stop - at.start, name not in names) for name, at in slices.items()])


def _is_small(target: "Target") -> bool:
    return len(target.problem.data.item) < FEW_CELLS


def _domain_is_clear(around: Geometry) -> bool:
    """Whether the data pin the SDs of discrimination and difficulty.

    `Valleys` take no account of them, and would bring the funnel back if they could be near 0.
    """
    sds = np.array([point.peak()["item_sd"] for point in around.points])
    return bool(np.log(sds[:, :2]).std(axis=0).max() < 0.22)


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
    return on_eigenvalues(curvatures, lambda values: np.maximum(np.abs(values), 0.1))


def _transported(geometry: Geometry, rng: np.random.Generator, *, survey: bool = False) -> Geometry:
    """The same point, under a transport fitted to it. Items found in valleys move to their middle."""
    target, problem, prior = geometry.target, geometry.target.problem, geometry.target.guessing_prior
    peak, point, coordinates = geometry.peak(), geometry.whitening.centre.copy(), problem.model.coordinates
    point[target.variables.slices[target.item_matrix]] = 0
    grid = adequate(problem, geometry.grid, [peak], tolerance=0.01)
    unmoved = Transport.identity(coordinates, coordinates.to_matrix(peak, working=True))
    plain = Geometry(target, Whitening.identity(point), unmoved, grid)
    blocks, function, size = next(_blocks(target)), plain.function(), len(coordinates.labels)
    curvature, free, valleys = _curvatures(function, len(point), blocks, rng), ~problem.fixed, Valleys.none()
    if prior:
        per_unit = prior.sd * peak["guessing"] * (1 - peak["guessing"])
        guessing_slope = (
            -curvature[:, :size, size] / np.where(problem.is_known("guessing"), np.inf, per_unit)[:, None]
        )
        curvature = curvature[:, :size, :size]
        if survey:
            valleys = Valleys.found(problem, grid, peak)
            free[valleys.item, :2], point[blocks[valleys.item, size]] = False, 0
    else:  # allow for the item's other parameters
        guessing_slope, curvature = None, np.linalg.inv(np.linalg.inv(curvature)[:, :size, :size])
    transport = fitted_transport(problem, peak, free, curvature, guessing_slope)
    return Geometry(target, Whitening.identity(point), transport, grid, valleys)


def block_whitened(geometry: Geometry, rng: np.random.Generator) -> Geometry:
    """Whiten each item, each person and the rest by its own curvature."""
    function = geometry.function()
    parts: list[tuple[NDArray, ...]] = []
    for blocks in _blocks(geometry.target):
        roots = on_eigenvalues(
            _curvatures(function, len(geometry.origin), blocks, rng), lambda values: values**-0.5
        )
        if not parts:  # the items; those in valleys are standard already, and too bumpy to measure
            roots[geometry.valleys.item] = np.eye(blocks.shape[1])
        rows, columns = np.broadcast_arrays(blocks[:, :, None], blocks[:, None, :])
        present = (rows >= 0) & (columns >= 0)
        parts.append((rows[present].astype(np.int32), columns[present].astype(np.int32), roots[present]))
    rows, columns, entries = map(np.concatenate, zip(*parts, strict=True))
    return replace(
        geometry, whitening=geometry.whitening._replace(rows=rows, columns=columns, entries=entries)
    )


def climbed(geometry: Geometry, iterations: int, held: Collection[str] = ()) -> tuple[Geometry, float]:
    """Move the origin uphill, and say how much log posterior that gained.

    The variables named in `held` stay where they are, provided that only blocks whiten.
    """
    whitening, moves = geometry.whitening, _all_but(geometry.target, held)
    partial = whitening._replace(entries=whitening.entries * moves[whitening.rows])
    function = replace(geometry, whitening=partial).function()
    before = float(function(geometry.origin)[0])
    if not np.isfinite(before):
        raise RuntimeError("The model gives these data no probability at its starting values.")

    def loss(z: NDArray) -> tuple[float, NDArray]:
        logp, gradient = function(z)
        usable = np.isfinite(logp) and np.isfinite(gradient).all()
        return (before - float(logp), -gradient) if usable else (1e10, np.zeros_like(z))

    options = {"maxiter": iterations, "gtol": 1e-3, "ftol": 1e-7}
    result = optimize.minimize(loss, geometry.origin, jac=True, method="L-BFGS-B", options=options)
    return replace(geometry, whitening=whitening._replace(centre=partial.colour(result.x))), -result.fun


def with_directions(geometry: Geometry, rng: np.random.Generator) -> Geometry:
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
