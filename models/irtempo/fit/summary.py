"""Posterior means, SDs and 95% HPD intervals, under the names that every table uses."""

import math
from collections.abc import Iterator

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from irtempo.model.item_table import item_columns

PROBABILITY = 0.95


def summarise(name: str, draws: NDArray) -> dict[str, NDArray]:
    """The columns `name`, `name_sd`, `name_low` and `name_high`, from draws shaped (chain, draw, rows)."""
    rows = np.ascontiguousarray(draws.reshape(math.prod(draws.shape[:-1]), draws.shape[-1]).T)
    low, high = _shortest_intervals(rows)
    fixed = np.ptp(rows, axis=1) == 0  # a known value must come back to the last digit
    mean = np.where(fixed, rows[:, 0], rows.mean(axis=1, dtype=float))
    sd = np.where(fixed, 0.0, rows.std(axis=1, ddof=1, dtype=float))
    return {name: mean, f"{name}_sd": sd, f"{name}_low": low, f"{name}_high": high}


def _shortest_intervals(rows: NDArray) -> NDArray:
    """The intervals of ArviZ's `hdi`, which is slow to import and takes one row at a time."""
    ordered, inside = np.sort(rows, axis=1), int(PROBABILITY * rows.shape[1])
    first = np.argmin(ordered[:, inside:] - ordered[:, : rows.shape[1] - inside], axis=1, keepdims=True)
    return np.take_along_axis(ordered, first + np.array([0, inside]), axis=1).T.astype(float)


def entries(posterior: xr.Dataset) -> Iterator[tuple[str, str, bool, NDArray]]:
    """The name, the label, whether that is an item's, and the draws of every scalar in a dataset.

    Item parameters have the names of their columns in `Fit.items`, such as `threshold_2`.
    """
    for name, variable in posterior.data_vars.items():
        if variable.dims[2:3] == ("item",):
            for column, values in item_columns({str(name): variable.to_numpy()}, axes=3).items():
                for k, label in enumerate(variable["item"].to_numpy()):
                    yield column, str(label), True, values[:, :, k]
        else:
            for labels, draws in scalars(variable):
                yield str(name), ", ".join(map(str, labels)), False, draws


def entry(posterior: xr.Dataset, name: str, label: str) -> NDArray:
    """The draws of one of the `entries`."""
    return next(draws for *key, _, draws in entries(posterior) if key == [name, label])


def scalars(variable: xr.DataArray) -> Iterator[tuple[tuple[object, ...], NDArray]]:
    """The labels and the (chain, draw) array of each entry of a posterior variable.

    Of a correlation matrix, whose second dimension is called `other_...`, only one triangle is given.
    """
    dims, values = variable.dims[2:], variable.to_numpy()
    labels = [variable[dim].to_numpy() for dim in dims]
    symmetric = len(dims) == 2 and dims[1] == f"other_{dims[0]}"
    for index in np.ndindex(values.shape[2:]):
        if not symmetric or index[0] < index[1]:
            yield tuple(axis[k] for axis, k in zip(labels, index, strict=True)), values[:, :, *index]
