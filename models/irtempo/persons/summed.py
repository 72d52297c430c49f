"""The distribution of a summed score."""

import numpy as np
from numpy.typing import NDArray


def summed_score_probabilities(probabilities: NDArray) -> NDArray:
    """The distribution of a sum of independent item scores, by the recursion of Lord and Wingersky (1984).

    Nothing is subtracted, so the smallest probabilities keep their relative precision.

    Parameters
    ----------
    probabilities : ndarray, shape (categories, items, ...)
        As `ResponseModel.probabilities` gives them. Any further axes, such as abilities or pairs of persons,
        are kept. An item that is certain of category 0 adds nothing, which is how to leave one out.

    Returns
    -------
    ndarray, shape (highest sum + 1, ...)
        The highest sum counts, for each item, the last category that is possible anywhere.

    Examples
    --------
    >>> summed_score_probabilities(np.array([[0.5, 0.2], [0.5, 0.8]]))
    array([0.1, 0.5, 0.4])
    """
    possible = (probabilities > 0).any(axis=tuple(range(2, probabilities.ndim)))
    highest = (possible * np.arange(len(possible))[:, None]).max(axis=0)
    total, size = np.zeros((highest.sum() + 1, *probabilities.shape[2:])), 1
    total[0] = 1
    for item, top in enumerate(highest):
        before = total[:size].copy()
        total[:size] *= probabilities[0, item]
        for category in range(1, top + 1):
            total[category : category + size] += before * probabilities[category, item]
        size += top
    return total
