"""Random draws that NumPy lacks, and algebra on the linked rows and columns of 5 x 5 matrices."""

import math
from collections.abc import Callable

from numpy.random import Generator
from numpy.typing import NDArray

from irtempo._compiled.steps import compiled

REACH = 1.6
"""How far an overrelaxed step goes: 1 is to the mode, and 2 to the mirror image of the present value."""


@compiled
def normal(rng: Generator, weighted_mean: float, precision: float) -> float:
    """A draw from Normal(M / P, 1 / P), given M and P."""
    return weighted_mean / precision + rng.standard_normal() / math.sqrt(precision)


@compiled
def normal_above(rng: Generator, bound: float) -> float:
    """A standard normal draw above `bound`, however far out that is (Robert, 1995)."""
    rate = (bound + math.sqrt(bound * bound + 4)) / 2
    while True:
        if bound < 0:
            x = rng.standard_normal()
            if x > bound:
                return x
        else:
            x = bound + rng.standard_exponential() / rate
            if not (x - rate) ** 2 / 2 > rng.standard_exponential():
                return x


@compiled
def slice_step(
    rng: Generator, log_density: Callable[..., float], x: float, width: float, steps: int, given: tuple
) -> float:
    """Move x so that `log_density(x, *given)` stays its distribution (Neal, 2003).

    The interval searched grows to at most `steps` widths. The last call is at the value returned, so a
    density that writes x into the state leaves the state up to date.
    """
    level = log_density(x, *given) - rng.standard_exponential()
    low = x - width * rng.random()
    high = low + width
    left = int(steps * rng.random())
    for _ in range(left):
        if not log_density(low, *given) > level:
            break
        low -= width
    for _ in range(steps - 1 - left):
        if not log_density(high, *given) > level:
            break
        high += width
    for _ in range(100):
        proposal = low + (high - low) * rng.random()
        if log_density(proposal, *given) > level:
            return proposal
        low, high = (proposal, high) if proposal < x else (low, proposal)
    log_density(x, *given)
    return x


@compiled
def overrelaxed_step(
    rng: Generator, log_density: Callable[..., float], x: float, sd: float, given: tuple
) -> float:
    """Like `slice_step`, but aim beyond the mode, so that successive draws err on opposite sides.

    This is a Metropolis-Hastings step from the normal curve through the density at x and x +- sd, where `sd`
    is a rough guess that must not depend on x. It is always accepted if the density is normal (Adler, 1981).
    """
    here, centre, spread = _overshoot(log_density, x, sd, given)
    noise = rng.standard_normal()
    proposal = centre + spread * noise
    if math.isfinite(proposal):
        there, centre_back, spread_back = _overshoot(log_density, proposal, sd, given)
        ratio = there - here + (noise**2 - ((x - centre_back) / spread_back) ** 2) / 2
        if rng.random() * spread_back < math.exp(ratio) * spread:
            return proposal
    log_density(x, *given)
    return x


@compiled
def _overshoot(
    log_density: Callable[..., float], x: float, sd: float, given: tuple
) -> tuple[float, float, float]:
    """The log density at x, and the mean and SD of a proposal from there: NaN where it is not concave."""
    below = above = here = 0.0
    for point in (x - sd, x + sd, x):
        below, above, here = above, here, log_density(point, *given)
    bend = 2 * here - above - below
    if not 0 < bend < math.inf:
        return here, math.nan, math.nan
    return here, x + REACH * sd * (above - below) / (2 * bend), sd * math.sqrt(REACH * (2 - REACH) / bend)


@compiled
def invert(matrix: NDArray, linked: NDArray, inverse: NDArray) -> float:
    """Fill `inverse`, and return the log determinant: NaN unless the matrix is positive definite."""
    for r in linked:
        for c in linked:
            inverse[r, c] = matrix[r, c]
    determinant = 1.0
    for k in linked:
        pivot = inverse[k, k]
        if not pivot > 0:
            return math.nan
        determinant *= pivot
        inverse[k, k] = 1.0
        for c in linked:
            inverse[k, c] /= pivot
        for r in linked:
            if r != k:
                factor, inverse[r, k] = inverse[r, k], 0.0
                for c in linked:
                    inverse[r, c] -= factor * inverse[k, c]
    return math.log(determinant)


@compiled
def cholesky(matrix: NDArray, linked: NDArray) -> None:
    """Replace a matrix by its lower Cholesky factor."""
    for r in linked:
        for c in linked:
            rest = matrix[r, c]
            for k in linked:
                if k < c:
                    rest -= matrix[r, k] * matrix[c, k]
            matrix[r, c] = 0.0 if c > r else math.sqrt(rest) if c == r else rest / matrix[c, c]


@compiled
def add_normal(rng: Generator, vector: NDArray, root: NDArray, linked: NDArray, scale: float) -> None:
    """Add a draw from Normal(0, scale^2 root root') to a vector."""
    for c in linked:
        noise = scale * rng.standard_normal()
        for r in linked:
            vector[r] += root[r, c] * noise


@compiled
def wishart(rng: Generator, root: NDArray, df: float, linked: NDArray, result: NDArray) -> None:
    """Fill `result` from Wishart(root root', df) by Bartlett's decomposition, using up `root`."""
    for done, c in enumerate(linked):
        chi = math.sqrt(2 * rng.standard_gamma((df - done) / 2))
        for r in linked:
            root[r, c] *= chi
        for k in linked[done + 1 :]:
            noise = rng.standard_normal()
            for r in linked:
                root[r, c] += root[r, k] * noise
    times_transpose(root, linked, result)


@compiled
def times_transpose(root: NDArray, linked: NDArray, result: NDArray) -> None:
    """Fill `result` with root root'."""
    for r in linked:
        for c in linked:
            result[r, c] = 0.0
            for k in linked:
                result[r, c] += root[r, k] * root[c, k]
