"""Persons in groups, such as countries or test centres."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.checks.groups import Groups
from irtempo.data import ResponseData

type Column = str | pd.Series
"""The name of a covariate or of a column that describes persons, or a Series by person label."""


class Grouping(NamedTuple):
    """For each person the position of their group among the `labels`, or -1 if it is unknown."""

    name: str
    labels: pd.Index
    code: NDArray[np.intp]

    @classmethod
    def of(cls, data: ResponseData, column: Column | None) -> Self:
        """The groups in a column, the largest first. Without a column, everybody is in one group."""
        if column is None:
            return cls("", pd.Index(["all"]), np.zeros(len(data.persons), dtype=np.intp))
        if isinstance(column, pd.Series):
            name = "group" if column.name is None else str(column.name)
            data, column = data.with_covariates(column.rename(name).rename_axis("person")), name
        if not isinstance(column, str):
            raise TypeError(
                f"Groups are given by a column's name or a Series by person, not {type(column).__name__}."
            )
        values = data.person_table(column)[column].astype(object)
        code, labels = pd.factorize(values.where(values != ""))
        order = np.argsort(-np.bincount(code[code >= 0], minlength=len(labels)), kind="stable")
        return cls(column, pd.Index(labels[order].tolist()), np.append(np.argsort(order), -1)[code])

    @property
    def sizes(self) -> NDArray[np.intp]:
        """The number of persons in each group."""
        return np.bincount(self.code[self.code >= 0], minlength=len(self.labels))

    def pooled(self, fewest: int) -> NDArray[np.intp]:
        """Each person's group, where those in smaller groups or in none form one more."""
        kept = np.count_nonzero(self.sizes >= fewest)
        return np.where((self.code >= 0) & (self.code < kept), self.code, kept)

    def by_item(self, data: ResponseData, fewest: int) -> Groups:
        """The cells, grouped by item and `pooled` group."""
        code, items = self.pooled(fewest), len(data.items)
        return Groups(code[data.person] * items + data.item, int(code.max() + 1) * items)
