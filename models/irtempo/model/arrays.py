"""Item parameters as arrays, and the namespace in which formulas work on them."""

from collections.abc import Mapping
from typing import Any

from irtempo.namespace import NUMPY, Array, Namespace

__all__ = ["NUMPY", "Array", "Items", "Namespace", "against_grid", "take"]

type Items = Mapping[str, Array]
"""Item parameters by name. The first axis runs over items; a vector parameter has one more, at the end."""


def take(items: Items, index: Any) -> dict[str, Array]:
    """Index the item axis of every parameter."""
    return {name: values[index] for name, values in items.items()}


def against_grid(items: Items) -> dict[str, Array]:
    """Add an axis after the items, so that a formula given a vector of nodes returns items x nodes."""
    return take(items, (slice(None), None))
