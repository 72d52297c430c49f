"""The probability of each pattern of answers to a testlet, averaged over the testlet's effect.

`table` holds the probabilities of rows x effects x abilities, where a row is a category of an item. `merges`
and `ends` are the fields of `Products`.
"""

from numpy.typing import NDArray

from irtempo._compiled.lanes import LANES, aligned_zeros, greater, helper, kernel, load, spread, store

FLOOR = 1e-150
"""Products stay above this, as subnormal numbers are slow."""


@helper
def _multiply(merges: NDArray, table: NDArray, at: int, products: NDArray) -> None:
    """Fill in all the products for the eight abilities at one place in the rows."""
    rows, width = len(table), table.shape[1] * table.shape[2]
    for row in range(rows):
        store(products, row * LANES, greater(load(table, row * width + at), FLOOR))
    for k in range(len(merges)):
        product = load(products, merges[k, 0] * LANES) * load(products, merges[k, 1] * LANES)
        store(products, (rows + k) * LANES, greater(product, FLOOR))


@kernel
def pattern_means(merges: NDArray, ends: NDArray, weights: NDArray, table: NDArray, means: NDArray) -> None:
    """Fill in `means`, patterns x abilities, given the `weights` of the effects."""
    width, products = table.shape[2], aligned_zeros((len(table) + len(merges)) * LANES)
    for node in range(0, width, LANES):
        sums = aligned_zeros(len(ends) * LANES)
        for effect in range(len(weights)):
            _multiply(merges, table, effect * width + node, products)
            for k in range(len(ends)):
                store(
                    sums, k * LANES, load(sums, k * LANES) + load(products, ends[k] * LANES) * weights[effect]
                )
        for k in range(len(ends)):
            store(means, k * width + node, load(sums, k * LANES))


@kernel
def pattern_means_pullback(
    merges: NDArray, ends: NDArray, weights: NDArray, table: NDArray, d_means: NDArray, d_table: NDArray
) -> None:
    """Add to `d_table` the gradient that `d_means` implies."""
    rows, width = len(table), table.shape[2]
    products, slopes = (
        aligned_zeros((rows + len(merges)) * LANES),
        aligned_zeros((rows + len(merges)) * LANES),
    )
    for node in range(0, width, LANES):
        for effect in range(len(weights)):
            _multiply(merges, table, effect * width + node, products)
            for k in range(len(ends)):
                at = ends[k] * LANES
                store(slopes, at, load(slopes, at) + load(d_means, k * width + node) * weights[effect])
            for k in range(len(merges) - 1, -1, -1):
                left, right, slope = (
                    merges[k, 0] * LANES,
                    merges[k, 1] * LANES,
                    load(slopes, (rows + k) * LANES),
                )
                store(slopes, (rows + k) * LANES, spread(0.0))
                store(slopes, left, load(slopes, left) + slope * load(products, right))
                store(slopes, right, load(slopes, right) + slope * load(products, left))
            for row in range(rows):
                at = (row * len(weights) + effect) * width + node
                store(d_table, at, load(d_table, at) + load(slopes, row * LANES))
                store(slopes, row * LANES, spread(0.0))
