"""Four small statistics. Importing them from `scipy.stats` would cost every command half a second."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special


def robust_sd(values: ArrayLike) -> float:
    """The median absolute deviation, scaled to be the SD of a normal distribution."""
    values = np.asarray(values, dtype=float)
    return float(np.median(np.abs(values - np.median(values))) / special.ndtri(0.75))


def q_values(p: ArrayLike, *, dependent: bool = False) -> NDArray:
    """Adjusted for false discoveries, after Benjamini and Hochberg or, if `dependent`, and Yekutieli."""
    p = np.asarray(p, dtype=float)
    order, rank, q = np.argsort(p), np.arange(1, len(p) + 1), np.empty(len(p))
    raised = p[order] * (len(p) / rank) * ((1 / rank).sum() if dependent else 1)
    q[order] = np.minimum.accumulate(raised[::-1])[::-1]
    return np.minimum(q, 1)


def hypergeometric(total: int, marked: int, drawn: int) -> NDArray:
    """The chance of each number of marked ones, from 0, among those that are drawn."""
    k = np.arange(max(0, marked + drawn - total), min(marked, drawn) + 1)
    counts = np.array([k, marked - k, drawn - k, total - marked - drawn + k])
    return np.concatenate([np.zeros(k[0]), special.softmax(-special.gammaln(counts + 1).sum(axis=0))])


def fisher_p(first: NDArray, second: NDArray) -> float:
    """Fisher's exact two-sided test of two rows of two counts."""
    chances = hypergeometric(first.sum() + second.sum(), first[0] + second[0], first.sum())
    return min(float(chances[chances <= chances[first[0]] * (1 + 1e-7)].sum()), 1.0)
