"""Whitening again from a short run, where the curvature in one place says little of the whole posterior."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from irtempo.samplers.chains import Watch
from irtempo.samplers.nuts.chain import Settings, run_chain
from irtempo.samplers.nuts.geometry import Geometry
from irtempo.samplers.nuts.reparameterise.whitening import on_eigenvalues

DRAWS = 400
"""Also the most parameters of which so short a chain can tell anything."""


def piloted(geometry: Geometry, settings: Settings) -> Geometry:
    """Centred on the chain, and rescaled where its draws or its gradients vary beyond chance.

    There the covariance is the geometric mean of that of the draws and the inverse of that of the gradients,
    which are the same for a normal curve. It does not depend on the seed.
    """
    if (size := len(geometry.origin)) > DRAWS:
        return geometry
    trail: list[NDArray] = []
    short = settings | {"tune": 60, "draws": DRAWS}
    run_chain(geometry.density, geometry.origin, 1, short, False, Watch(), trail)
    function, whitening, unit = geometry.function(), geometry.whitening, np.eye(size)
    covariances = np.array([np.cov(np.transpose(x)) for x in (trail, [function(z)[1] for z in trail])])
    if not np.isfinite(covariances).all():
        return geometry
    values, vectors = np.linalg.eigh(covariances)
    axes = np.linalg.qr(vectors.mT[values > 1.3 * (1 + (size / DRAWS) ** 0.5) ** 2].T)[0]
    of_draws, of_gradients = axes.T @ covariances @ axes
    root, inverse_root = _power(of_gradients, 0.5), _power(of_gradients, -0.5)
    within = inverse_root @ _power(root @ of_draws @ root, 0.5) @ inverse_root
    before = unit + whitening.directions.T * whitening.stretch @ whitening.directions
    values, vectors = np.linalg.eigh(before @ (unit + axes @ (within @ axes.T - axes.T)) @ before)
    changed = np.abs(values - 1) > 0.05
    whitening = whitening._replace(
        centre=whitening.colour(np.mean(trail, axis=0)),
        directions=vectors[:, changed].T.copy(),
        stretch=np.sqrt(values[changed].clip(1e-6)) - 1,
    )
    return replace(geometry, whitening=whitening)


def _power(matrix: NDArray, exponent: float) -> NDArray:
    return on_eigenvalues(matrix[None], lambda values: values.clip(1e-6) ** exponent)[0]
