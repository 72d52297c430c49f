"""The dimensions of a PyMC model's variables."""

import pymc as pm


def dims_of(model: pm.Model, name: str, count: int) -> tuple[str, ...]:
    """A variable's dimensions, with ArviZ's names for those of its `count` that the model leaves unnamed."""
    named = model.named_vars_to_dims.get(name, [None] * count)
    return tuple(dim or f"{name}_dim_{k}" for k, dim in enumerate(named))
