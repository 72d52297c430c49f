"""Keeping the values of one content column in proportion throughout a test."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.data.labels import as_text
from irtempo.errors import DataError, listed


class Balance:
    """Each item's `area` and each area's `shares`. Without a column there is one area.

    Attributes
    ----------
    members : ndarray of bool, shape (areas, items)
        Has no rows if there is only one area.
    words : list of str
        What each row of `members` counts.
    """

    def __init__(self, content: pd.DataFrame, column: str | None, shares: Mapping[str, float] | None) -> None:
        self.area, self.shares = np.zeros(len(content), np.intp), np.ones(1)
        self.members, self.words = np.zeros((0, len(content)), bool), []
        if column is None:
            return
        if column not in content:
            has = listed(content.columns, 12) or "none; add one with bank.with_content(table)"
            raise DataError(f"The bank has no content column '{column}'. It has {has}.")
        if (blank := content[column].isna()).any():
            raise DataError(f"The items {listed(content.index[blank])} have no value of '{column}'.")
        self.area, names = pd.factorize(as_text(content[column]))
        if shares is not None and set(shares) != set(names):
            raise ValueError(
                f"shares must name each value of '{column}', which are {listed(names, 12)}; "
                f"it names {listed(shares, 12)}. A share may be 0."
            )
        weights = np.bincount(self.area) if shares is None else np.array([shares[name] for name in names])
        if not weights.any():
            raise ValueError("At least one share must be positive.")
        self.shares = weights / weights.sum()
        if len(names) > 1:
            self.members = self.area == np.arange(len(names))[:, None]
            self.words = [f"items with {column} '{name}'" for name in names]

    def most_wanted(self, unused: NDArray, counts: NDArray, position: int) -> NDArray[np.bool_]:
        """The items of the areas furthest behind their share, among areas that have items left."""
        if not self.words:
            return unused
        left = np.column_stack([(unused & members).any(axis=1) for members in self.members])
        behind = np.where(left, self.shares * (position + 1) - counts, -np.inf)
        return unused & (behind >= behind.max(axis=1, keepdims=True) - 1e-9).take(self.area, axis=1)

    def bounds(self, available: NDArray[np.bool_], length: NDArray) -> NDArray:
        """Persons x (least, most) x areas: the counts in a whole test. Others make up for a short area."""
        due = length[:, None] * self.shares[: len(self.members)]
        supply = available.astype(float) @ self.members.T
        short = (supply < due - 1e-9).any(axis=1, keepdims=True)
        least, most = np.floor(due + 1e-9), np.where(short, length[:, None], np.ceil(due - 1e-9))
        return np.stack([np.minimum(least, supply), most], axis=1)
