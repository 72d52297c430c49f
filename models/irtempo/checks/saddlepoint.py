"""The far tail of a sum of skewed terms, for which the normal distribution is too light."""

import numpy as np
from numpy.typing import NDArray

from irtempo.checks.groups import Groups, ratio


def saddlepoint(groups: Groups, logs: NDArray, terms: NDArray, total: NDArray) -> NDArray:
    """The normal score of each group's standardised sum of independent terms: Barndorff-Nielsen's r*.

    `logs` and `terms` are categories x cells: the log probabilities, and the values that go with them.
    """
    tilt, low, high = np.zeros(len(total)), np.full(len(total), -40.0), np.full(len(total), 40.0)
    for _ in range(25):
        exponent = logs + tilt[groups.of_cell] * terms
        highest = exponent.max(axis=0)
        weights = np.exp(exponent - highest)
        mass = weights.sum(axis=0)
        means = (weights * terms).sum(axis=0) / mass
        excess = groups.sum(means) - total
        variance = np.maximum(groups.sum((weights * terms**2).sum(axis=0) / mass - means**2), 1e-12)
        at, moving = tilt, np.abs(excess) > 1e-6
        if not moving.any():
            break
        low, high = np.where(excess < 0, tilt, low), np.where(excess > 0, tilt, high)
        newton = tilt - excess / variance
        tilt = np.where(moving, np.where((low < newton) & (newton < high), newton, (low + high) / 2), tilt)
    root = np.sqrt(np.maximum(2 * (at * total - groups.sum(highest + np.log(mass))), 0))
    central = root < 1e-2
    correction = np.log(np.where(central, 1, ratio(np.abs(at) * np.sqrt(variance), root))) / np.maximum(
        root, 1e-2
    )
    # The correction diverges for the most extreme pattern that is possible, where the sum is far from smooth.
    return np.where(central, total, np.sign(at) * (root + np.clip(correction, -0.5, 0.5)))
