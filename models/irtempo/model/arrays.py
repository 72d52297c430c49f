"""The array namespace against which every formula is written once.

A formula takes `xp` and calls `xp.exp`, `xp.log_ndtr` and so on. With `NUMPY` it computes numbers, for
scoring, simulation and checks. With `_compiled.tensors.TENSORS` it builds the graph that PyMC samples.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

type Array = Any
"""A NumPy array or a PyTensor variable."""

type Items = Mapping[str, Array]
"""Item parameters by name. The first axis runs over items; a vector parameter has one more, at the end."""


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


def take(items: Items, index: Any) -> dict[str, Array]:
    """Index the item axis of every parameter."""
    return {name: values[index] for name, values in items.items()}


def against_grid(items: Items) -> dict[str, Array]:
    """Add an axis after the items, so that a formula given a vector of nodes returns items x nodes."""
    return take(items, (slice(None), None))
