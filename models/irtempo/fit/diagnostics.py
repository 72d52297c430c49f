"""R-hat and effective sample sizes for thousands of parameters.

They are ArviZ's. Its own functions would rank each parameter's draws three times and find their quantiles
twice, one parameter at a time, so those steps are taken here for a batch, and it is given the results.
"""

from collections.abc import Sequence
from itertools import batched

import numpy as np
from numpy.typing import NDArray
from scipy import special

MEASURES = ("r_hat", "ess", "ess_tail")
TAILS = (0.05, 0.95)
BATCH_VALUES = 250_000


def diagnostics(parameters: Sequence[NDArray]) -> NDArray:
    """A row of `MEASURES` for each (chain, draw) array. A single chain is compared with itself, in halves."""
    size = max(BATCH_VALUES // parameters[0].size, 1) if parameters else 1
    rows = [_of_batch(np.array(batch, dtype=float)) for batch in batched(parameters, size)]
    return np.concatenate([np.empty((0, len(MEASURES))), *rows])


def _of_batch(draws: NDArray) -> NDArray:
    from arviz_stats.base import array_stats

    halves = _split(draws)
    bulk, folded = _normal_scores(halves), _normal_scores(abs(halves - _quantile(halves, 0.5)))
    with np.errstate(divide="ignore", invalid="ignore"):  # a chain that never moved
        r_hat = [
            array_stats.rhat(scores, method="identity" if draws.shape[1] > 1 else "split")
            for scores in (bulk, folded)
        ]
        ess, *tails = array_stats.ess(
            np.array([bulk, *(halves <= _quantile(draws, TAILS))]), method="identity"
        )
    rows = np.column_stack([np.fmax(*r_hat), ess, np.minimum(*tails)])
    return np.where(np.isnan(draws).any(axis=(1, 2))[:, None], np.nan, rows)


def _split(draws: NDArray) -> NDArray:
    half = draws.shape[2] // 2
    return np.concatenate([draws[:, :, :half], draws[:, :, -half:]], axis=1)


def _quantile(draws: NDArray, shares: float | Sequence[float]) -> NDArray:
    ordered = np.sort(draws.reshape(len(draws), -1))  # quicker than the selection that `quantile` would make
    return np.quantile(ordered, shares, axis=1)[..., None, None]


def _normal_scores(draws: NDArray) -> NDArray:
    """Each parameter's draws, ranked together and made normal. Equal draws share their mean rank."""
    flat = draws.reshape(len(draws), -1)
    count, order = flat.shape[1], np.argsort(flat)
    order += count * np.arange(len(flat))[:, None]
    first = np.flatnonzero(np.diff(flat.take(order), prepend=np.nan) != 0)
    ties = np.diff(first, append=flat.size)
    by_rank = special.ndtri((np.arange(1, count + 0.5, 0.5) - 3 / 8) / (count + 1 / 4))
    scores = np.empty(flat.size)
    scores[order.ravel()] = np.repeat(by_rank[2 * (first % count) + ties - 1], ties)
    return scores.reshape(draws.shape)
