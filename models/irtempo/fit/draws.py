"""Single draws of a fit, as item parameters and a population."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from numpy.typing import NDArray

type Draw = dict[str, NDArray]


def arrays(group: xr.Dataset) -> dict[str, NDArray]:
    """The variables of a group by name, each shaped (chain, draw, ...)."""
    return {str(name): values.to_numpy() for name, values in group.data_vars.items()}


def each_draw(group: xr.Dataset) -> Iterator[tuple[tuple[int, ...], Draw]]:
    """The positions of chain and draw, and the values there, chain by chain."""
    variables = arrays(group)
    for place in np.ndindex(group.sizes["chain"], group.sizes["draw"]):
        yield place, {name: values[place] for name, values in variables.items()}
