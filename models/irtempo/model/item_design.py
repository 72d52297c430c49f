"""What the item domain knows of each item: its covariates, coded as numbers, and its family."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.data.labels import as_index, as_text, locate
from irtempo.errors import DataError, listed

MOST_COLUMNS = 100


@dataclass(frozen=True, eq=False)
class ItemDesign:
    """The calibrated items' covariates and families, which also settle how those of new items are coded.

    Attributes
    ----------
    covariates
        A row for each item. A column that is not numeric is coded by comparing each of its levels with the
        first, in sorted order or in that of a pandas categorical.
    family
        The label of each item's family, or None.
    """

    covariates: pd.DataFrame
    family: pd.Series | None = None

    def __post_init__(self) -> None:
        _require_values(self.covariates)
        for name, values in self.covariates.items():
            if values.nunique() == 1:
                raise DataError(f"{name!r} is the same for every item, so its effect cannot be estimated.")
        if sum(len(levels) - 1 for levels in self._levels.values()) > MOST_COLUMNS:
            most = max(self._levels, key=lambda name: len(self._levels[name]))
            raise DataError(
                f"{most!r} has {len(self._levels[most]):,} levels, and the item covariates may make at most "
                f"{MOST_COLUMNS} comparisons. A column with many levels can be the family."
            )
        standard = self.matrix.to_numpy() / self.matrix.std().to_numpy()
        own = np.zeros(standard.shape[1])  # what the columns before each one leave of it
        own[: min(standard.shape)] = np.abs(np.diag(np.linalg.qr(standard, mode="r")))
        if (implied := own < 1e-6).any():
            raise DataError(
                f"Among these {len(standard):,} items, {self.matrix.columns[implied][0]!r} follows from the "
                "covariates before it, so their effects cannot be told apart. Leave one out."
            )
        if self.family is not None:
            _require_values(self.family.to_frame())
            if not 1 < len(self.families) < len(self.family):
                found = "all items" if len(self.families) == 1 else "no two items"
                raise DataError(
                    f"By {self.family.name!r}, {found} are of one family, so the spread between families "
                    "cannot be told from that within them."
                )

    @cached_property
    def matrix(self) -> pd.DataFrame:
        """Items x coefficients, with each column centred."""
        return self.coded(self.covariates)

    @property
    def prior_sd(self) -> NDArray:
        """Of each coefficient: 1 for the effect of one SD of a number, or of one level against the first."""
        columns = self.matrix.items()
        return np.array([1 / values.std() if name in self.covariates else 1.0 for name, values in columns])

    @cached_property
    def families(self) -> pd.Index:
        """The labels of the families, as text."""
        return as_index([] if self.family is None else as_text(self.family).unique(), "family")

    @cached_property
    def member(self) -> NDArray[np.intp]:
        """Each item's position in `families`."""
        assert self.family is not None
        return locate(self.family, self.families)

    @property
    def coords(self) -> dict[str, pd.Index]:
        """The labels of the dimensions that these add to a fit."""
        coords = {"item_covariate": self.matrix.columns, "family": self.families}
        return {dim: labels for dim, labels in coords.items() if len(labels)}

    def coded(self, table: pd.DataFrame) -> pd.DataFrame:
        """The covariates of any items, coded and centred as those of the calibrated ones are."""
        if lacking := [name for name in self.covariates if name not in table]:
            raise DataError(f"The model depends on {listed(lacking)}, so every new item needs a value.")
        _require_values(table[self.covariates.columns])
        return self._numbers(table) - self._numbers(self.covariates).mean()

    @cached_property
    def _levels(self) -> Mapping[str, Sequence[str]]:
        levels = {}
        for name, values in self.covariates.items():
            if isinstance(values.dtype, pd.CategoricalDtype):
                levels[str(name)] = list(as_text(values.cat.remove_unused_categories().cat.categories))
            elif not pd.api.types.is_numeric_dtype(values):
                levels[str(name)] = sorted(as_text(values).unique())
        return levels

    def _numbers(self, table: pd.DataFrame) -> pd.DataFrame:
        columns: dict[str, NDArray] = {}
        for name in self.covariates:
            if name in self._levels:
                levels, text = self._levels[name], as_text(table[name])
                if len(unknown := text[~text.isin(levels)].unique()):
                    raise DataError(f"The fit knows no {name} {listed(unknown)}; it has {listed(levels)}.")
                columns |= {f"{name}={level}": text == level for level in levels[1:]}
                continue
            columns[name] = pd.to_numeric(table[name], errors="coerce").to_numpy(float, na_value=np.nan)
            if (wrong := ~np.isfinite(columns[name])).any():
                raise DataError(
                    f"{name!r} is not a finite number for the items {listed(table.index[wrong])}."
                )
        return pd.DataFrame(columns, index=table.index, dtype=float)


def _require_values(table: pd.DataFrame) -> None:
    for name, values in table.items():
        if values.isna().any():
            raise DataError(f"{name!r} is missing for the items {listed(table.index[values.isna()])}.")
