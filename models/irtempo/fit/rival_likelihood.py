"""The person-level likelihood of a rival model, by quadrature around each person's posterior."""

from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy import special

from irtempo.data import ResponseData
from irtempo.fit.draws import Draw, spaced_draws
from irtempo.other_models.rivals.base import Rival

if TYPE_CHECKING:
    from irtempo.fit.fit import Fit

NODES, WIDENING = 7, 1.1
SOBOL_POINTS, SOBOL_DF = 4096, 6
BLOCK_CELLS = 2000


def rival_log_likelihood(fit: "Fit", draws: list[Draw], rows: NDArray) -> NDArray:
    """Draws x persons, for the persons in `rows`."""
    model = fit.model
    if not isinstance(model, Rival):
        raise model.refusal("leave-one-out comparison")  # type: ignore[attr-defined]
    sample = spaced_draws(fit, 1000, persons=True)
    persons = {name: np.array([draw[name] for draw in sample], dtype=float) for name in model.person_names}
    cells = np.cumsum(np.bincount(fit.problem.data.person)[rows])
    parts = []
    for block in np.split(rows, np.flatnonzero(np.diff(cells // BLOCK_CELLS)) + 1):
        data = fit.problem.data.subset(persons=fit.data.persons[block])
        around = model.unbounded({name: values[:, block] for name, values in persons.items()}, data)
        parts.append(integrated(model, data, draws, around))
    return np.concatenate(parts, axis=1)


def integrated(model: Rival, data: ResponseData, draws: list[Draw], around: NDArray) -> NDArray:
    """Draws x persons. `around`, shaped samples x persons x parameters, shows where each integrand lies."""
    points, log_weights = _nodes(around)
    persons, result, given = model.bounded(points, data), [], None
    for draw in draws:
        if given is None or any(model.sides.values()):  # without item parameters it is the same in every draw
            given = np.zeros(points.shape[:2])
            for _, person, terms in model.log_likelihoods(draw | persons, data):
                first = np.flatnonzero(np.diff(person, prepend=-1))
                given[:, person[first]] += np.add.reduceat(terms, first, axis=-1)
        result.append(
            special.logsumexp(given + model.log_population(draw, points, data) + log_weights, axis=0)
        )
    return np.array(result)


def _nodes(around: NDArray) -> tuple[NDArray, NDArray]:
    """Points (nodes x persons x parameters), and the log weights with which they integrate a function."""
    size, mean = around.shape[-1], around.mean(axis=0)
    covariance = np.einsum("spi,spj->pij", around - mean, around - mean) / len(around)
    root = np.linalg.cholesky(covariance + 1e-10 * np.eye(size))
    z, log_weights = _rule(size)
    return mean + np.einsum("pij,nj->npi", root, z), log_weights[:, None] + np.linalg.slogdet(root)[1]


def _rule(size: int) -> tuple[NDArray, NDArray]:
    """Points and log weights for an integrand that is roughly standard normal.

    Beyond two dimensions a product rule is too coarse for a draw in which one population SD is small, and
    Sobol points, which all differ along every axis, take its place.
    """
    if size > 2:
        proposal = scipy.stats.t(SOBOL_DF)
        z = proposal.ppf(scipy.stats.qmc.Sobol(size, seed=0).random(SOBOL_POINTS))
        return z, -proposal.logpdf(z).sum(axis=1) - np.log(len(z))
    z, weight = (np.array([*product(x, repeat=size)]) for x in np.polynomial.hermite_e.hermegauss(NODES))
    return WIDENING * z, (np.log(WIDENING * weight) + z**2 / 2).sum(axis=1)
