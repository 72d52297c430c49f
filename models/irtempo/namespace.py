"""The array namespace against which every formula is written once.

A formula takes `xp` and calls `xp.exp`, `xp.log_ndtr` and so on. With `NUMPY` it computes numbers, for
scoring, simulation and checks. With `_compiled.tensors.TENSORS` it builds the graph that PyMC samples.
"""

from typing import Any

import numpy as np
from scipy import special

type Array = Any
"""A NumPy array or a PyTensor variable."""


class Namespace:
    """The functions of NumPy and `scipy.special`, by their usual names, and two of our own."""

    def __getattr__(self, name: str) -> Any:
        return getattr(np if hasattr(np, name) else special, name)

    def normal_tails(self, x: Array) -> tuple[Array, Array]:
        """Phi(x) and Phi(-x), each to full relative precision."""
        lesser = special.ndtr(-np.abs(x))
        positive = x > 0
        return np.where(positive, 1 - lesser, lesser), np.where(positive, lesser, 1 - lesser)

    def data(self, name: str, values: Array) -> Array:
        """Mark numbers that come from the data. In a graph they become a `pm.Data` of this name."""
        return values


NUMPY = Namespace()
