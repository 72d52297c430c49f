"""Answers beside the model at one estimate of each ability, as the classical indices have them."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from irtempo.checks.subject import Subject
from irtempo.model import take
from irtempo.model.cells import selected


class Fitted(NamedTuple):
    """The model at each person's EAP estimate from the answers alone.

    Attributes
    ----------
    ability, ability_sd : ndarray, shape (persons,)
        Of several abilities, their average.
    probabilities : ndarray, shape (categories, cells)
        NaN for a cell whose answer was not used.
    """

    ability: NDArray
    ability_sd: NDArray
    probabilities: NDArray

    @classmethod
    def of(cls, subject: Subject, kept: NDArray[np.bool_] | None = None) -> Self:
        """From all answers, or from those of the cells that are `kept`."""
        response, cells = subject.response, subject.cells
        used = subject.bank.scored[subject.data.item] & ~np.isnan(subject.data.response)
        if kept is not None:
            cells, used = replace(cells, answers=selected(cells.answers, kept[used])), used & kept
        moments, chances = [], []
        for rows, block in cells.blocks():
            alone = subject.posterior(block, subject.cohort.of(rows)).without_times
            (mean, sd), (person, item, _) = alone.ability, block.answers
            chances.append(response.probabilities(take(alone.items, item), mean.T[person]))
            moments.append([np.atleast_2d(values).mean(axis=0) for values in (mean, sd)])
        probabilities = np.full((len(chances[0]), len(used)), np.nan)
        probabilities[:, used] = np.concatenate(chances, axis=1)
        ability, ability_sd = np.concatenate(moments, axis=1)
        return cls(ability, ability_sd, probabilities)

    @property
    def expected(self) -> NDArray:
        """By cell, the mean category."""
        return np.arange(len(self.probabilities)) @ self.probabilities

    def moment(self, power: int) -> NDArray:
        """By cell, a central moment of the category."""
        distance = np.arange(len(self.probabilities))[:, None] - self.expected
        return (self.probabilities * distance**power).sum(axis=0)
