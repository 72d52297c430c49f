"""The normal curve behind `Laplace`, and draws from it.

The curve is normal in the offsets of a `Transport`, so the item parameters themselves can be skewed.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from irtempo.advice import call, use
from irtempo.errors import DataError
from irtempo.samplers.nuts.geometry import (
    Geometry,
    at_mode,
    block_whitened,
    climbed,
    in_bulk,
    smoothed,
    with_directions,
)
from irtempo.samplers.nuts.target import Target

MOST_DENSE = 300
"""Up to so many parameters get the whole Hessian. Among more, each pair of items hardly interacts."""

SKEW_POINTS = 16
MOST_HALVINGS = 10

WILD = 1e30
"""No parameter is this large. A curve that reaches it is flat in some direction."""


def fitted_normal(target: Target) -> Geometry:
    """The geometry under which the posterior is closest to a standard normal."""
    rng = np.random.default_rng(0)  # it does not depend on the seed
    if target.guessing_prior:  # so skewed that the mode says little, of either the bulk's place or its shape
        geometry = _fully_whitened(smoothed(in_bulk(target, rng), rng))
        return replace(climbed(smoothed(geometry, rng, pairs=32), iterations=8)[0], shifts=None)
    geometry = at_mode(target)
    if len(geometry.origin) <= MOST_DENSE:
        return _recentred(_fully_whitened(geometry), rng)
    return _recentred(with_directions(block_whitened(geometry, rng), rng), rng)


def balanced_normals(rng: np.random.Generator, count: int, size: int) -> NDArray:
    """Rows of standard normals whose mean is exactly 0 and whose covariance is exactly the identity.

    Rows equally far from either end are opposites. With more than `count / 2` columns, only the columns
    within each stretch of that many are exactly uncorrelated.
    """
    pairs, stretches = count // 2, []
    for first in range(0, size, pairs):
        axes, triangle = np.linalg.qr(rng.standard_normal((pairs, min(pairs, size - first))))
        stretches.append(axes * np.sign(np.diag(triangle)))
    half = np.hstack(stretches) * np.sqrt(pairs)
    return np.vstack([half, -half[::-1]])


def values_at(geometry: Geometry, points: NDArray) -> dict[str, NDArray]:
    """The kept values at each row of `points`, as the draws of one chain."""
    whitening = geometry.whitening
    directions, stretch = whitening.directions, whitening.stretch  # far quicker for all the points at once
    blocks = whitening._replace(directions=directions[:0], stretch=stretch[:0])
    function = replace(geometry, whitening=blocks).function()
    kept = {
        name: np.empty((1, len(points), *x.shape)) for name, x in function.values(geometry.origin).items()
    }
    for draw, z in enumerate(points + (points @ directions.T * stretch) @ directions):
        for name, value in function.values(z).items():
            kept[name][0, draw] = value
    for values in kept.values():
        padding = np.isnan(values).all(axis=1) & (values.ndim > 3)  # of items with fewer categories
        if not ((np.abs(values) < WILD) | padding).all():
            raise _no_mode()
    return kept


def _fully_whitened(geometry: Geometry) -> Geometry:
    """Whiten by the whole Hessian, from finite differences of the gradient."""
    blocks = geometry.whitening._replace(directions=np.empty((0, len(geometry.origin))), stretch=np.empty(0))
    function, step = replace(geometry, whitening=blocks).function(), 1e-4
    at_origin = function(geometry.origin)[1]
    curvature = np.array([at_origin - function(z)[1] for z in step * np.eye(len(at_origin))]) / step
    if not np.isfinite(curvature).all():
        raise _no_mode()
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    if not values[0] > 0:
        raise _no_mode()
    whitening = blocks._replace(directions=vectors.T.copy(), stretch=values**-0.5 - 1)
    return replace(geometry, whitening=whitening)


def _recentred(geometry: Geometry, rng: np.random.Generator) -> Geometry:
    """Move from the mode towards the mean: a Newton step on the gradient averaged over the curve."""
    function = geometry.function()
    half = rng.choice([-1.0, 1.0], (SKEW_POINTS // 2, len(geometry.origin)))

    def averaged(centre: NDArray) -> NDArray:
        return np.mean([np.append(*function(centre + z)) for z in (*half, *-half)], axis=0)

    if not np.isfinite(before := averaged(geometry.origin)).all():
        raise _no_mode()
    step = before[1:]
    for _ in range(MOST_HALVINGS):  # a wall on one side of the mode makes the step overshoot
        if averaged(step)[0] >= before[0]:
            break
        step = step / 2
    centre = geometry.whitening.colour(step)
    return replace(geometry, whitening=geometry.whitening._replace(centre=centre))


def _no_mode() -> DataError:
    return DataError(
        "The posterior has no clear mode, so Laplace cannot approximate it. That can happen with few persons "
        "or items, or with anchors whose parameters lie nearly on a line. Use "
        + use(sampler=call("NUTS"))
        + "."
    )
