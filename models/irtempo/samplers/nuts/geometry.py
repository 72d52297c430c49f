"""Finding the posterior's mode and its shape there: a Laplace approximation, used to whiten."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from irtempo.model.variables import FAMILY_OFFSET
from irtempo.persons import Grid
from irtempo.samplers.nuts.density import Density, Function
from irtempo.samplers.nuts.flat import Evaluator
from irtempo.samplers.nuts.grid import adequate
from irtempo.samplers.nuts.reparameterise.fitting import fitted_transport
from irtempo.samplers.nuts.reparameterise.guessing import STEEPEST, Ridges
from irtempo.samplers.nuts.reparameterise.items import Transport
from irtempo.samplers.nuts.reparameterise.whitening import Whitening, on_eigenvalues

if TYPE_CHECKING:
    from irtempo.samplers.nuts.target import Target

STEP = 1e-5
"""For finite differences of the gradient."""

COLOURS = 6
"""Blocks are probed in this many interleaved groups. Others in a group add only a little noise."""

BLOCKS = ("item", "family", "person")
"""The dimensions along which variables hardly interact, given the rest."""

LANCZOS_STEPS = 40
MOST_DIRECTIONS = 24
FEW_CELLS = 10_000
MOST_CLIMBS = 6

CORRELATIONS = tuple(
    f"{level}_correlation_{form}" for level in ("item", "family") for form in ("root", "vine")
)
POOLING = (
    "item_sd",
    "family_sd",
    "drift_sd",
    *CORRELATIONS,
    "bartlett_diagonal",
    "bartlett_below",
    "mean_logit_guessing",
)
"""The variables behind the items' covariance, under either prior, and the level of their guessing."""


@dataclass(frozen=True)
class Geometry:
    """A target, with the maps and the grid under which it is sampled. The mode is at z = 0."""

    target: "Target"
    whitening: Whitening
    transport: Transport
    grid: Grid
    ridges: Ridges = field(default_factory=Ridges.none)
    shifts: NDArray | None = None

    @property
    def density(self) -> Density:
        """What the chains sample."""
        target, recording = self.target, self.target.at(self.transport, self.ridges, self.grid)
        density = Density(recording, self.whitening, target.by_person)
        if not (target.guessing_prior and self.ridges.cliffs):
            return density
        first = target.variables.slices[target.guessing_prior.variable].start
        return replace(density, limited=first + self.ridges.item[self.ridges.two_modes], steepest=STEEPEST)

    def function(self) -> Function:
        """z -> (log posterior, gradient), averaged over the `shifts` if there are any."""
        return Function(self.density, self.shifts)

    @property
    def origin(self) -> NDArray:
        """z = 0."""
        return np.zeros_like(self.whitening.centre)

    def mode(self) -> dict[str, NDArray]:
        """The kept values at z = 0."""
        return {name: value.copy() for name, value in self.function().values(self.origin).items()}


def at_mode(target: "Target", *, whole: bool = True) -> Geometry:
    """Climb from the classical estimates to the mode, improving the maps on the way.

    `POOLING` is held until the rest has settled, or SDs may collapse and guessing soar on the way. If `whole`
    it then moves too, to the mode of the hyperparameters with the items integrated out by Laplace's method.
    """
    rng = np.random.default_rng(0)  # the geometry does not depend on the seed
    grid = Grid.standard(size=48 if is_small(target) else 32)  # small data stray far from their mode
    geometry = Geometry(target, Whitening.identity(target.start), target.untransported, grid)
    for climb in range(8):
        held = () if whole and climb else POOLING
        geometry, gain = climbed(block_whitened(_transported(geometry, rng), rng), iterations=50, held=held)
        if gain < 10 and not (whole and held):
            break
    return geometry


def in_bulk(target: "Target", rng: np.random.Generator) -> Geometry:
    """Move on from the mode to the bulk of the posterior, which lies elsewhere if it is skewed.

    This repeats the climb on the `smoothed` log posterior, as variational inference does.
    """
    geometry = at_mode(target, whole=False)
    noise = 10 + len(geometry.origin) / 100  # what a climb gains from the luck of the shifts alone
    for _ in range(MOST_CLIMBS):
        geometry, gain = _smoothed_climb(geometry, rng, survey=False)
        if gain < noise:
            break
    return geometry


def approximate(target: "Target") -> Geometry:
    """The geometry for NUTS: that of the bulk, with ridges. It does not depend on the seed."""
    rng = np.random.default_rng(0)
    return _smoothed_climb(in_bulk(target, rng), rng, survey=True)[0]


def borrowed(target: "Target", marginal: "Target") -> Geometry:
    """For a model with every person a variable, the items' maps from the marginal one, and no whitening.

    The joint mode of persons and items says little about their posterior, so nutpie must learn the scales.
    """
    known = in_bulk(marginal, np.random.default_rng(0))
    start, there = target.start.copy(), marginal.variables.split(known.whitening.centre)
    for name, at in target.variables.slices.items():
        if name in there and target.item_matrix and there[name].shape == target.variables.shapes[name]:
            start[at] = there[name].ravel()
    return Geometry(target, Whitening.scattering(start), known.transport, known.grid)


def smoothed(geometry: Geometry, rng: np.random.Generator, pairs: int = 4) -> Geometry:
    """Average the log posterior over pairs of opposite points, four times as many for small data."""
    points = rng.standard_normal((pairs * (4 if is_small(geometry.target) else 1), len(geometry.origin)))
    points /= np.sqrt((points**2).mean(axis=0))
    places = np.array([geometry.whitening.colour(z) for z in (*points, *-points)])
    # Too large an SD flattens the curvature of its correlations, whose shifts would then enlarge it further.
    moves = _all_but(geometry.target, CORRELATIONS)
    return _with_shifts(geometry, (places - geometry.whitening.centre) * moves)


def _with_shifts(geometry: Geometry, shifts: NDArray) -> Geometry:
    """Draw in those pairs of points that lie up a wall, or where there is no probability at all.

    On a normal curve, a pair lies lower than the centre by half the number of parameters. One that lies far
    lower would outweigh all the others.
    """
    logp, centre, shifts = (
        Evaluator(geometry.density.recording).logp,
        geometry.whitening.centre,
        shifts.copy(),
    )
    lowest = logp(centre)[0] - 30 - 3 * len(centre)
    for pair in shifts.reshape(2, len(shifts) // 2, -1).swapaxes(0, 1):
        for _ in range(20):
            ends = np.array([np.append(*logp(x)) for x in centre + pair])
            if np.isfinite(ends).all() and ends[:, 0].mean() > lowest:
                break
            pair /= 2
    return replace(geometry, shifts=shifts)


def _smoothed_climb(geometry: Geometry, rng: np.random.Generator, *, survey: bool) -> tuple[Geometry, float]:
    around = smoothed(geometry, rng)
    assert around.shifts is not None
    survey = survey and bool(geometry.target.guessing_prior) and _domain_is_clear(around)
    geometry = _with_shifts(_transported(geometry, rng, survey=survey), around.shifts)
    geometry, gain = climbed(with_directions(block_whitened(geometry, rng), rng), iterations=15)
    return replace(geometry, shifts=None), gain


def _all_but(target: "Target", names: Collection[str]) -> NDArray:
    """A mask of the flat vector that leaves some variables out."""
    slices = target.variables.slices
    return np.concatenate([np.full(at.stop - at.start, name not in names) for name, at in slices.items()])


def is_small(target: "Target") -> bool:
    """Whether the data are so few that the posterior strays far from a normal curve."""
    return len(target.problem.data.item) < FEW_CELLS


def _domain_is_clear(around: Geometry) -> bool:
    """Whether the data pin the SDs of discrimination and difficulty.

    `Ridges` take no account of them, and would bring the funnel back if they could be near 0.
    """
    assert around.shifts is not None
    values = Evaluator(around.density.recording).values
    sds = np.array(
        [np.diag(values(x)["item_covariance"]) ** 0.5 for x in around.whitening.centre + around.shifts]
    )
    return bool(np.log(sds[:, :2]).std(axis=0).max() < 0.22)


def _blocks(target: "Target", without: Collection[str] = ()) -> dict[str, NDArray]:
    """Positions in the flat vector, with a row for each block: by each of `BLOCKS`, and the "rest"."""
    positions = target.variables.split(np.arange(len(target.start)))
    positions = {name: at for name, at in positions.items() if name not in without}
    parts: dict[str, list[NDArray]] = {kind: [] for kind in (*BLOCKS, "rest")}
    if target.item_matrix is not None:
        parts["item"].append(np.full(target.problem.fixed.shape, -1))  # a known entry has no position
        parts["item"][0][~target.problem.fixed] = positions.pop(target.item_matrix).ravel()
    for name, at in sorted(positions.items(), key=lambda entry: entry[0] in target.added):
        kind = next(iter(target.dims[name]), "rest")
        parts[kind if kind in parts else "rest"].append(at.reshape(len(at) if kind in BLOCKS else 1, -1))
    return {kind: np.hstack(each) for kind, each in parts.items() if each}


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
    """The same point, under a transport fitted to it. Items found on ridges move to their middle."""
    target, problem, prior = geometry.target, geometry.target.problem, geometry.target.guessing_prior
    mode, point, coordinates = geometry.mode(), geometry.whitening.centre.copy(), problem.model.coordinates
    grid = adequate(problem, geometry.grid, [mode], tolerance=0.01) if target.has_grid else geometry.grid
    if target.item_matrix is None:
        return Geometry(target, Whitening.identity(point), geometry.transport, grid)
    assert target.domain is not None
    point[target.variables.slices[target.item_matrix]] = 0
    unmapped, priors = point.copy(), target.domain.at(mode)
    if target.transports_families:
        families = target.variables.slices[FAMILY_OFFSET]
        unmapped[families], point[families] = mode[FAMILY_OFFSET].ravel(), 0
    plain = Geometry(
        target, Whitening.identity(unmapped), Transport.identity(coordinates, mode["working"]), grid
    )
    blocks, function, size = (
        _blocks(target, without=["drift_scale"])["item"],
        plain.function(),
        len(coordinates.labels),
    )
    curvature, free, ridges = _curvatures(function, len(point), blocks, rng), ~problem.fixed, Ridges.none()
    if prior:
        per_unit = prior.sd * mode["guessing"] * (1 - mode["guessing"])
        held = problem.is_known("guessing") | (per_unit == 0)
        guessing_slope = -curvature[:, :size, size] / np.where(held, np.inf, per_unit)[:, None]
        curvature = curvature[:, :size, :size]
        if survey and target.has_usual_items:
            ridges = Ridges.found(problem, grid, mode, priors)
            free[ridges.item, :2], point[blocks[ridges.item, size]] = False, 0
    else:  # allow for the item's other parameters
        guessing_slope, curvature = None, np.linalg.inv(np.linalg.inv(curvature)[:, :size, :size])
    gradient = function(plain.origin)[1][blocks[:, :size]] if problem.drift else None
    transport = fitted_transport(problem, mode, priors, free, curvature, guessing_slope, gradient)
    return Geometry(target, Whitening.identity(point), transport, grid, ridges)


def block_whitened(geometry: Geometry, rng: np.random.Generator) -> Geometry:
    """Whiten each item, each person and the rest by its own curvature.

    The maps know nothing of variables that an edit added. So that these move freely all the same, each
    takes the items and persons along, as far as their conditional modes shift with it.
    """
    geometry = replace(geometry, whitening=Whitening.identity(geometry.whitening.centre))
    target, size = geometry.target, len(geometry.origin)
    blocks, function = _blocks(target), geometry.function()
    rest, matrix = blocks.pop("rest", np.empty((1, 0), int)), sparse.csr_array((size, size))
    for kind, positions in blocks.items():
        roots = _roots(function, size, positions, rng)
        if kind == "item":  # those on ridges are standard already, and too bumpy to measure
            roots[geometry.ridges.item] = np.eye(positions.shape[1])
        matrix += _block_diagonal(roots, positions, size)
    moves = _block_diagonal(np.eye(rest.size)[None], rest, size)
    at_origin = function(geometry.origin)[1]
    for position in np.intersect1d(rest, np.flatnonzero(~_all_but(target, target.added))):
        unit = sparse.eye_array(1, size, k=position)
        shift = matrix @ (matrix @ (function(STEP * unit.toarray()[0])[1] - at_origin)) / STEP
        moves += sparse.csr_array(shift[:, None]) @ unit
    along = (
        replace(geometry, whitening=geometry.whitening.with_matrix(moves)).function()
        if target.added
        else function
    )
    matrix += moves @ _block_diagonal(_roots(along, size, rest, rng), rest, size)
    return replace(geometry, whitening=geometry.whitening.with_matrix(matrix))


def _roots(function: Function, size: int, blocks: NDArray, rng: np.random.Generator) -> NDArray:
    return on_eigenvalues(_curvatures(function, size, blocks, rng), lambda values: values**-0.5)


def _block_diagonal(matrices: NDArray, blocks: NDArray, size: int) -> sparse.csr_array:
    rows, columns = np.broadcast_arrays(blocks[:, :, None], blocks[:, None, :])
    present = (rows >= 0) & (columns >= 0) & (matrices != 0)
    return sparse.csr_array((matrices[present], (rows[present], columns[present])), shape=(size, size))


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
