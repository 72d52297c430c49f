"""The linear change of variable that comes last, and makes the posterior look like a standard normal."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from irtempo._compiled.cache import cached_njit


class Whitening(NamedTuple):
    """x = centre + B (z + D' diag(stretch) D z).

    B is sparse, with a block for each item, and is stored by its entries. The rows of D are the few
    directions that the blocks miss, such as shifting all abilities and difficulties together.
    """

    centre: NDArray
    rows: NDArray
    columns: NDArray
    entries: NDArray
    directions: NDArray
    stretch: NDArray

    @classmethod
    def identity(cls, centre: NDArray) -> Self:
        """The map that only moves the origin."""
        diagonal = np.arange(len(centre), dtype=np.int32)
        return cls(centre, diagonal, diagonal, np.ones(len(centre)), np.empty((0, len(centre))), np.empty(0))

    @classmethod
    def scattering(cls, centre: NDArray) -> Self:
        """The map for a posterior of unknown shape, under which chains start a little way apart."""
        return cls.identity(centre)._replace(entries=np.full(len(centre), 0.17))

    def with_matrix(self, matrix: sparse.csr_array) -> Self:
        """The same with another B."""
        entries = matrix.tocoo()
        return self._replace(
            rows=entries.row.astype(np.int32), columns=entries.col.astype(np.int32), entries=entries.data
        )

    def colour(self, z: NDArray) -> NDArray:
        """x."""
        self.step(z, x := np.empty(len(z)))()
        return x

    def pullback(self, gradient: NDArray) -> NDArray:
        """The gradient with respect to z, from that with respect to x."""
        self.step(gradient, result := np.empty(len(gradient)), transposed=True)()
        return result

    def step(self, vector: NDArray, out: NDArray, *, transposed: bool = False) -> Callable[[], None]:
        """A call that puts the `colour` of whatever `vector` then holds in `out`, or its `pullback`."""
        return partial(_product, vector, out, *self, int(transposed))


# It calls nothing of ours: sums that are reordered would round differently once a callee is copied in.
@cached_njit(nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"}, no_cfunc_wrapper=True)
def _product(
    vector: NDArray,
    out: NDArray,
    centre: NDArray,
    rows: NDArray,
    columns: NDArray,
    entries: NDArray,
    directions: NDArray,
    stretch: NDArray,
    transposed: int,
) -> None:
    size, between = len(vector), np.zeros(len(vector))
    before, after = (between, out) if transposed else (vector, between)
    for k in range(len(entries) if transposed else 0):
        between[np.uintp(columns[k])] += entries[k] * vector[np.uintp(rows[k])]
    for k in range(size):
        after[k] = before[k]
    for d in range(len(stretch)):
        along = 0.0
        for k in range(size):
            along += directions[d, k] * before[k]
        along *= stretch[d]
        for k in range(size):
            after[k] += along * directions[d, k]
    if not transposed:
        for k in range(size):
            out[k] = centre[k]
        for k in range(len(entries)):
            out[np.uintp(rows[k])] += entries[k] * between[np.uintp(columns[k])]


def on_eigenvalues(matrices: NDArray, change: Callable[[NDArray], NDArray]) -> NDArray:
    """Apply a function to the eigenvalues of a stack of nearly symmetric matrices."""
    values, vectors = np.linalg.eigh((matrices + matrices.mT) / 2)
    return (vectors * change(values)[:, None, :]) @ vectors.mT
