"""Single draws of a fit, as item parameters and a population."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from irtempo.fit import Fit

type Draw = dict[str, NDArray]


def spaced_draws(fit: Fit, number: int, *, persons: bool = False) -> list[Draw]:
    """At most `number` draws, evenly spread over all chains; with `persons`, their variables too."""
    if number < 20:
        raise ValueError(f"draws must be at least 20, got {number}.")
    posterior = fit.draws["posterior"].to_dataset()
    groups = [without_persons(posterior)]
    if persons and "person_posterior" in fit.draws.children:
        thinned = fit.draws["person_posterior"].to_dataset()
        groups = [groups[0].sel(draw=thinned["draw"]), thinned]
    elif persons:
        groups = [posterior]
    shape = posterior.sizes["chain"], groups[0].sizes["draw"]
    total = shape[0] * shape[1]
    picks = np.unravel_index(np.linspace(0, total - 1, min(number, total)).round().astype(int), shape)
    arrays = {str(name): values.to_numpy() for group in groups for name, values in group.data_vars.items()}
    return [{name: values[pick] for name, values in arrays.items()} for pick in zip(*picks, strict=True)]


def without_persons(posterior: xr.Dataset) -> xr.Dataset:
    """The variables of items and of the second level."""
    return posterior.drop_dims("person", errors="ignore")
