"""Item parameters as the columns of a table, and back."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.model.arrays import Items


def item_columns(items: Items, axes: int = 1) -> dict[str, NDArray]:
    """One column for each parameter; a vector parameter `x` becomes `x_1`, `x_2` and so on.

    `axes` is the number of axes of a parameter that is not a vector: 3 for (chain, draw, item).
    """
    columns = {}
    for name, values in items.items():
        if np.ndim(values) == axes:
            columns[name] = values
        else:
            columns |= {f"{name}_{k + 1}": column for k, column in enumerate(np.moveaxis(values, -1, 0))}
    return columns


def items_from_columns(table: pd.DataFrame, names: Iterable[str]) -> dict[str, NDArray]:
    """The inverse of `item_columns`, for those of the named parameters that the table has."""
    items = {}
    for name in names:
        entries = [column for column in table if re.fullmatch(rf"{name}_\d+", str(column))]
        entries.sort(key=lambda column: int(str(column).rpartition("_")[2]))
        if name in table or entries:
            items[name] = np.array(table[name if name in table else entries], dtype=float, order="C")
    return items
