"""Each answer beside what the person's other answers predict.

Given the other answers, the difference has mean 0 and a known variance, however short the test. Residuals at
an estimate of ability have neither.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from irtempo.bank import Cells, Curves, Grid, Prior
from irtempo.model import Cohort
from irtempo.model.responses.base import TINY

_REACH, _WIDEST_SPACING = 6.0, 0.3
_MOST_VALUES = 2**17


class AnswerResiduals(NamedTuple):
    """For each answer, with ability distributed as the person's other answers leave it.

    Attributes
    ----------
    observed, expected, variance
        The category counted from 0, and its predictive mean and variance.
    slope
        How fast the expected category rises with ability.
    ability
        The posterior mean from the other answers.
    """

    observed: NDArray
    expected: NDArray
    variance: NDArray
    slope: NDArray
    ability: NDArray

    @classmethod
    def from_means(cls, observed: NDArray, means: NDArray) -> Self:
        """From the predictive means of the category, its square, the slope and ability."""
        expected, square, slope, ability = means
        return cls(observed, expected, np.maximum(square - expected**2, 1e-12), slope, ability)

    @property
    def difference(self) -> NDArray:
        """Observed less expected."""
        return self.observed - self.expected


def answer_residuals(curves: Curves, cohort: Cohort, cells: Cells) -> AnswerResiduals:
    """Leave each answer out in turn, by dividing its likelihood out of the person's posterior on a grid."""
    person, item, category = cells.answers
    grid = _grid(curves, cohort, cells)
    nodes, prior = grid.nodes, Prior.normal(cohort.ability_mean, cohort.ability_sd**2, cells.persons)
    log_posterior = curves.log_likelihood(cells, grid) + prior.log_density(nodes)
    posterior = np.exp(log_posterior - log_posterior.max(axis=1, keepdims=True))

    probabilities = curves.response.probabilities(curves.items, nodes)
    inverse, scores = 1 / (probabilities + TINY), np.arange(len(probabilities))
    tables = [np.tensordot(scores**power, probabilities, axes=1) for power in (1, 2)]
    tables.append(np.tensordot(scores, curves.response.slopes(curves.items, nodes), axes=1))
    means, step = np.empty((4, len(item))), max(1, _MOST_VALUES // grid.size)
    for first in range(0, len(item), step):
        some = slice(first, first + step)
        weights = posterior[person[some]] * inverse[category[some], item[some]]
        sums = [np.einsum("cn,cn->c", weights, table[item[some]]) for table in tables]
        means[:, some] = np.array([*sums, weights @ nodes]) / weights.sum(axis=1)
    return AnswerResiduals.from_means(category, means)


def _grid(curves: Curves, cohort: Cohort, cells: Cells) -> Grid:
    """A grid no coarser than the narrowest posterior."""
    sd = float(cohort.ability_sd)
    ends = np.min(cohort.ability_mean) - _REACH * sd, np.max(cohort.ability_mean) + _REACH * sd
    rough = Grid.spanning(*ends, _WIDEST_SPACING * sd)
    narrowest = (curves.information(cells, rough).max(initial=0) + sd**-2) ** -0.5
    return Grid.spanning(*ends, min(rough.spacing, narrowest, curves.detail(sd)))
