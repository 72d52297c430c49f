"""Values by cell as a matrix of persons by items, for sums over pairs."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from irtempo.data import ResponseData
from irtempo.model.cells import DENSE_SHARE

type Matrix = NDArray | sparse.csr_array


def first_trials(data: ResponseData) -> NDArray[np.bool_]:
    """By cell, whether the person meets the item for the first time."""
    first = np.ones(len(data.item), dtype=bool)
    first[data.repeats] = False
    return first


def as_matrix(data: ResponseData, values: NDArray) -> Matrix:
    """Persons by items, with 0 for NaN. It is sparse if most are absent, and holds first trials only."""
    shape = len(data.persons), len(data.items)
    if not data.repeats.size and len(values) == shape[0] * shape[1]:
        return np.where(np.isnan(values), 0.0, values).reshape(shape)
    kept = first_trials(data) & ~np.isnan(values)
    matrix = sparse.csr_array((values[kept].astype(float), (data.person[kept], data.item[kept])), shape)
    return matrix.toarray() if len(values) > DENSE_SHARE * shape[0] * shape[1] else matrix


def products(left: Matrix, right: Matrix | None = None) -> NDArray:
    """For each pair of items, the sum over persons of the one's value times the other's."""
    result = left.T @ (left if right is None else right)
    return result if isinstance(result, np.ndarray) else result.toarray()
