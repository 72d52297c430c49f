"""With several abilities, each person's own evenly spread points take the place of the common grid."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy import special

from irtempo.bank import Cells, speed_posterior
from irtempo.checks.answer_residuals import AnswerResiduals
from irtempo.model import Cohort, Items, ResponseModel, TimeModel, take
from irtempo.model.responses.base import TINY
from irtempo.persons.abilities import SPREAD, AbilityPeaks, MultiCohort

POINTS = 256


@dataclass(frozen=True, eq=False)
class AbilityPoints:
    """An importance sample around each person's posterior mode.

    Attributes
    ----------
    abilities : ndarray, shape (points, persons, dimensions)
    weights, log_widths : ndarray, shape (points, persons)
        The posterior given the answers, and the log of the volume that each point stands for.
    """

    response: ResponseModel
    cells: Cells
    abilities: NDArray
    weights: NDArray
    log_widths: NDArray

    @classmethod
    def of(cls, response: ResponseModel, items: Items, cohort: Cohort, cells: Cells) -> Self:
        """Lay out the points for these items; they serve nearby ones too."""
        peaks = ability_peaks(response, items, cohort, cells)
        dimensions = len(response.dimensions)
        points = scipy.stats.qmc.MultivariateNormalQMC(np.zeros(dimensions), rng=0).random(POINTS)
        abilities, weights = peaks.sample(items, np.linalg.inv(peaks.prior_precision), points)
        log_precision = np.linalg.slogdet((peaks.information + peaks.prior_precision) / SPREAD**2).logabsdet
        squares = (points**2).sum(axis=1)[:, None]
        log_widths = (squares - log_precision + dimensions * np.log(2 * np.pi)) / 2 - np.log(POINTS)
        return cls(response, cells, abilities, weights, log_widths)

    def answer_residuals(self, items: Items) -> AnswerResiduals:
        """As with one ability, which here is the mixture of abilities that the item measures."""
        (person, item, category), own = self.cells.answers, self._of_cells(items)
        chosen, sums = (category, np.arange(len(item))), np.zeros((5, len(item)))
        for ability, weight in zip(self.abilities, self.weights, strict=True):
            probabilities = self.response.probabilities(own, ability[person])
            scores = np.arange(len(probabilities))
            gradient = np.tensordot(scores, self.response.slopes(own, ability[person]), axes=1)
            slope = np.linalg.norm(gradient, axis=1)
            along = np.vecdot(gradient, ability[person]) / (slope + TINY)
            terms = [np.ones(len(item)), scores @ probabilities, scores**2 @ probabilities, slope, along]
            sums += np.array(terms) * weight[person] / (probabilities[chosen] + TINY)
        return AnswerResiduals.from_means(category, sums[1:] / sums[0])

    def log_likelihood(self, time: TimeModel | None, items: Items, cohort: Cohort) -> NDArray:
        """As `marginal_log_likelihood`, with speed given the times normal: exact for lognormal times."""
        speed = speed_posterior(time, items, cohort, self.cells)
        mean, sd = speed.moments
        centre, covariance = cohort.ability_given_speed(mean)
        explained = np.outer(cohort.correlation, cohort.correlation) / cohort.speed_sd**2
        covariance = covariance + sd[:, None, None] ** 2 * explained
        away = self.abilities - centre
        squares = np.vecdot(np.matvec(np.linalg.inv(covariance), away), away)
        terms = self.log_widths - (squares + np.linalg.slogdet(2 * np.pi * covariance).logabsdet) / 2

        (person, item, category), own = self.cells.answers, self._of_cells(items)
        for row, ability in zip(terms, self.abilities, strict=True):
            chances = self.response.probabilities(own, ability[person])[category, np.arange(len(item))]
            row += np.bincount(person, np.log(chances + TINY), len(row))
        return speed.log_evidence + special.logsumexp(terms, axis=0)

    def _of_cells(self, items: Items) -> Items:
        return take({name: items[name] for name in self.response.names}, self.cells.answers.item)


def ability_peaks(response: ResponseModel, items: Items, cohort: Cohort, cells: Cells) -> AbilityPeaks:
    """Each person's posterior mode given their answers."""
    assert isinstance(cohort, MultiCohort)
    return AbilityPeaks.of(response, items, cells.answers, cells.persons, cohort.ability_correlation)
