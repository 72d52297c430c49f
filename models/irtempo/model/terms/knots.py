"""Interpolating between slots that differ only in a number, on which their curves depend smoothly.

In a random order of 40 items there are 1,600 slots. Six of each item's, its *knots*, give the log
probabilities of all its others, so only their curves need be worked out.
"""

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.patterns import Blends

KNOTS = 6


def interpolation(group: NDArray, x: NDArray) -> tuple[NDArray, Blends]:
    """The entries that are knots, and every entry as a blend of its group's, by the polynomial through them.

    Each knot lies as far as it can from those before (Leja's rule), which suits uneven values too. A group
    with few entries has them all as knots. The groups count from 0, and their values of `x` are distinct.
    """
    sizes, distance, chosen = np.bincount(group), np.ones(len(x)), []
    for turn in range(KNOTS):
        furthest = np.lexsort((distance if turn else x, group))[np.cumsum(sizes) - 1]
        chosen.append(furthest[group])
        distance *= np.abs(x - x[chosen[-1]])
    knots, used = np.column_stack(chosen), np.arange(KNOTS) < sizes[group, None]
    shares = used.astype(float)
    for other in range(KNOTS):
        counts, at = used & used[:, [other]] & (np.arange(KNOTS) != other), x[knots[:, [other]]]
        shares *= np.divide(x[:, None] - at, x[knots] - at, out=np.ones(knots.shape), where=counts)
    first, sources = np.unique(knots, return_inverse=True)
    return first, Blends(sources.astype(np.int32), shares)
