"""What a bank's calibration errors add to the standard errors of scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.bank.uncertainty import CalibrationErrors, around_population, sensitivity, trait_of
from irtempo.model import Cohort, Items, ResponseModel, TimeModel
from irtempo.model.item_table import item_columns

_NODES = np.linspace(-4, 4, 33)


@dataclass(frozen=True, eq=False)
class ScoreErrors:
    """By item and node of a trait: information, and the variance that errors add to the score function."""

    errors: CalibrationErrors
    trait: str
    nodes: NDArray
    information: NDArray
    variance: NDArray

    @classmethod
    def of(
        cls, model: ResponseModel | TimeModel, items: Items, errors: CalibrationErrors, cohort: Cohort
    ) -> Self:
        """Tabulate them for the trait that `model` measures."""
        items, nodes = {name: items[name] for name in model.names}, around_population(model, cohort, _NODES)
        information, cross = sensitivity(model, items, nodes)
        variance = np.vecdot(cross @ errors.of(list(item_columns(items))), cross)
        return cls(errors, trait_of(model), nodes, information, variance)

    def widened(self, estimate: NDArray, sd: NDArray, person: NDArray, item: NDArray) -> NDArray:
        """The persons' standard errors, given their estimates and the person and item of each cell."""
        node = np.searchsorted((self.nodes[1:] + self.nodes[:-1]) / 2, estimate)
        place = item * len(self.nodes) + node[person]
        information, variance = (
            np.bincount(person, table.ravel()[place], len(estimate))
            for table in (self.information, self.variance)
        )
        followed = np.minimum(sd**2 * information, 1)  # the share of a move that a prior does not hold back
        moves = variance / (information**2 + 1e-300) + self.errors.shared_variance(self.trait, estimate)
        return np.sqrt(sd**2 + followed**2 * moves)


def widened_chances(chances: NDArray, exact: NDArray, widened: NDArray) -> NDArray:
    """Persons' chances of lying above some cuts, once their standard errors have been widened."""
    return special.ndtr(
        special.ndtri(chances) * np.divide(exact, widened, np.ones(len(exact)), where=widened > 0)[:, None]
    )
