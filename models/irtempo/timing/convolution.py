"""The distribution of the sum of item times, by convolution.

A lognormal with the same moments would do for the middle, but misses small risks by orders of magnitude.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy import fft, sparse, special

from irtempo.bank.item_times import SCORES, WEIGHTS, ItemTimes
from irtempo.errors import DataError

MOST_ITEMS = 1000

_DAMPING = 9.0
_GROWTH, _MOST_GRIDS = 4, 16
_SPEEDS = 21
_BLOCK_VALUES, _KEPT_BLOCKS = 2**19, 16


class Totals:
    """The total times of some forms, at any speed.

    Parameters
    ----------
    forms
        Forms x items: how often each item occurs in each form.
    speeds
        The range that will be asked about. It matters only if speed does not simply scale time.
    """

    def __init__(self, times: ItemTimes, forms: sparse.csr_array, speeds: tuple[float, float]) -> None:
        if (longest := forms.sum(axis=1).max()) > MOST_ITEMS:
            raise DataError(
                f"A test can have at most {MOST_ITEMS:,} items here, not {longest:,.0f}. "
                "If this is a whole bank, name the items of one form."
            )
        self._scales = times.scale_with_speed
        low, high = speeds
        self._speeds = np.zeros(1) if self._scales else np.linspace(low, high, _SPEEDS if high > low else 1)
        self._table = np.stack([log_quantiles(times, speed, forms) for speed in self._speeds], axis=1)
        self._curves: tuple[int, NDArray] | None = None

    def at_speed(self, form: int, speed: float) -> NDArray:
        """The log of total time at `SCORES`, for a known speed."""
        if self._scales or len(self._speeds) == 1:
            return self._table[form, 0] - speed * self._scales
        return scipy.interpolate.PchipInterpolator(self._speeds, self._table[form])(speed)

    def risk(self, form: int, log_limit: float, mean: NDArray, sd: NDArray) -> NDArray:
        """The probability of needing longer than a limit, for each of some normal distributions of speed."""
        if not np.any(sd):
            scores = [np.interp(log_limit, self.at_speed(form, x), SCORES, -np.inf, np.inf) for x in mean]
            return special.ndtr(-np.array(scores))
        needed = self._speed_needed(form, log_limit)
        blocks = chunks(len(mean), _BLOCK_VALUES // len(SCORES))
        return np.concatenate(
            [special.ndtr((needed - mean[k, None]) / sd[k, None]) @ WEIGHTS for k in blocks]
        )

    def _speed_needed(self, form: int, log_limit: float) -> NDArray:
        """The speed at which each quantile of total time equals the limit."""
        if self._scales:
            return self._table[form, 0] - log_limit
        speeds = np.linspace(self._speeds[-1], self._speeds[0], 10 * _SPEEDS)
        if self._curves is None or self._curves[0] != form:
            self._curves = (
                form,
                scipy.interpolate.PchipInterpolator(self._speeds, self._table[form])(speeds).T,
            )
        return np.array([np.interp(log_limit, curve, speeds, np.inf, -np.inf) for curve in self._curves[1]])


def chunks(length: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` entries."""
    return (slice(start, start + size) for start in range(0, length, size))


def log_quantiles(times: ItemTimes, speed: float, forms: sparse.csr_array) -> NDArray:
    """The log of each form's total time at `SCORES`, forms x scores.

    Times are positive, so the distribution up to any point does not depend on what lies beyond. A fine grid
    therefore serves the body, and ever wider ones the tail, however heavy it is.
    """
    used = np.unique(forms.indices)
    times, forms = times.take(used), forms[:, used]
    points = 2 ** int(np.ceil(np.log2(max(2048, 64 * forms.sum(axis=1).max()))))
    span = (forms @ times.quantiles(speed, np.array([0.9]))).min()
    result = _spliced(times, speed, forms, span, points)
    return np.minimum(result, np.log(forms @ times.limits)[:, None])


def _spliced(times: ItemTimes, speed: float, forms: sparse.csr_array, span: float, points: int) -> NDArray:
    result = np.full((forms.shape[0], len(SCORES)), np.nan)
    shares, unfinished = special.ndtr(SCORES), np.arange(forms.shape[0])
    for grid in range(_MOST_GRIDS):
        edges = (np.arange(points) + 0.5) * span * _GROWTH**grid / points
        log_edges = np.log(edges)
        for form, cdf in zip(unfinished, _cdfs(times, speed, forms[unfinished], edges), strict=True):
            new = np.isnan(result[form]) & (shares <= cdf[-1])
            result[form, new] = np.interp(shares[new], cdf, log_edges)
        if not (unfinished := np.flatnonzero(np.isnan(result[:, -1]))).size:
            break
    return np.maximum.accumulate(np.where(np.isnan(result), log_edges[-1], result), axis=1)


def _cdfs(times: ItemTimes, speed: float, forms: sparse.csr_array, edges: NDArray) -> Iterator[NDArray]:
    """Each form's distribution function at the edges of equal bins, to whose centres item times are rounded.

    Transforms multiply, so their logarithms add. Damping keeps mass beyond the grid from wrapping round.
    """
    points, used = len(edges), np.unique(forms.indices)
    damping = np.exp(-_DAMPING * np.arange(points) / points)
    blocks = [used[block] for block in chunks(len(used), _BLOCK_VALUES // points)]

    @lru_cache(_KEPT_BLOCKS * (forms.shape[0] * points > _BLOCK_VALUES))
    def log_transforms(block: int) -> NDArray:
        """By item, with real and imaginary parts side by side: a sparse product of reals is faster."""
        transform = fft.rfft(times.take(blocks[block]).masses(speed, edges) * damping, 2 * points)
        return (np.log(np.abs(transform) + 1e-300) + 1j * np.angle(transform)).view(float)

    for rows in chunks(forms.shape[0], _BLOCK_VALUES // points):
        some = forms[rows]
        total = np.zeros((some.shape[0], points + 1), dtype=complex)
        for block, items in enumerate(blocks):
            if (counts := some[:, items]).nnz:
                total += (counts @ log_transforms(block)).view(complex)
        transform = np.exp(total, out=np.zeros_like(total), where=total.real > -60)
        yield from np.maximum.accumulate(
            np.cumsum(fft.irfft(transform)[:, :points] / damping, axis=1), axis=1
        )
