"""The cells that may be rapid guesses, as `rapid_integral` takes them, for NUTS and the persons alike.

All slower cells are certainly engaged, and go through the usual integrals. The fast ones then add a factor to
the likelihood of the persons who have any.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from irtempo.data import Times
from irtempo.model import NUMPY, Array, Cohort, Items, Namespace
from irtempo.model.cells import Cells, selected, starts_of
from irtempo.model.responses.base import TINY
from irtempo.model.terms.rapid_guessing import RATES, RapidGuessing
from irtempo.model.times.base import NormalForm
from irtempo.persons.time_layout import log_ends

_WIDEST = np.log(3)
"""Of a rounded time's interval in log time, as for one step. That of a 0 has no lower end."""


@dataclass(frozen=True, eq=False)
class FastCells:
    """Some persons' cells, split at the term's limit.

    Attributes
    ----------
    is_fast
        For each of all the times.
    times, category
        The fast times, and the answer that came with each; -1 if there is none.
    hasty
        The persons who have any.
    """

    term: RapidGuessing
    slow: Cells
    is_fast: NDArray[np.bool_]
    times: Times
    category: NDArray
    hasty: NDArray

    @classmethod
    def of(cls, cells: Cells, term: RapidGuessing) -> Self:
        """Made once for as long as the cells are kept."""
        return cells.derived(cls._split, term)

    @classmethod
    def _split(cls, cells: Cells, term: RapidGuessing) -> Self:
        is_fast = term.is_fast(cells.times.seconds) & ~cells.times.censored
        times, answers = selected(cells.times, is_fast), cells.answers
        timed, answered = (x.person.astype(np.int64) * cells.items + x.item for x in (times, answers))
        _, of_time, of_answer = np.intersect1d(timed, answered, assume_unique=True, return_indices=True)
        category, kept = np.full(len(times.item), -1), np.ones(len(answers.item), dtype=bool)
        category[of_time], kept[of_answer] = answers.category[of_answer], False
        slow = replace(cells, answers=selected(answers, kept), times=selected(cells.times, ~is_fast))
        return cls(term, slow, is_fast, times, category, np.unique(times.person))

    def places(self, categories: int) -> tuple[NDArray[np.int32], ...]:
        """The kernel's `starts`, `rows`, `firsts` and `fast_rows`, for a table with so many categories."""
        return self.slow.derived(self._places, categories)

    def _places(self, slow: Cells, categories: int) -> tuple[NDArray[np.int32], ...]:
        person, slot, category = slow.take(self.hasty).answers
        places = (
            starts_of(person, len(self.hasty)),
            category.astype(np.intp) * slow.items + slot,
            np.append(np.searchsorted(self.times.person, self.hasty), len(self.category)),
            np.where(
                self.category < 0, categories * slow.items, self.category * slow.items + self.times.item
            ),
        )
        return tuple(array.astype(np.int32) for array in places)

    def log_rates(self, common: Items, xp: Namespace = NUMPY) -> tuple[Array, Array]:
        """The log probability of no guess among the slow cells: with each rate, by hasty person; and for all.

        The second is 0 for the hasty persons, whose rates the kernel sums.
        """
        counts, kind, others = self._counts
        logs = self.term.log_shares(common, xp) + np.outer(counts, np.log1p(-RATES))
        return logs[kind[self.hasty]], xp.log(xp.exp(logs).sum(axis=1) + TINY)[kind] * others

    @cached_property
    def _counts(self) -> tuple[NDArray, NDArray, NDArray]:
        """The distinct numbers of slow times, which of them each person has, and who is not hasty."""
        others = np.isin(np.arange(self.slow.persons), self.hasty, invert=True)
        return *np.unique(self.slow.time_counts, return_inverse=True), others

    def odds(
        self, common: Items, form: NormalForm, log_answers: Array, xp: Namespace = NUMPY
    ) -> tuple[Array, Array]:
        """The kernel's `cells`, and the log likelihood of each if it is a guess.

        `log_answers` is that of a guess's answer, by category and slot. A rounded time counts exactly for
        a guess; for an engaged answer, as its middle with the variance of rounding added.
        """
        slot, step, answered = self.times.item, self.slow.resolution, self.category >= 0
        low, high = log_ends(self.times, step)
        as_guess = self.term.log_time_density(common, low, high, step, xp)
        as_guess += log_answers[np.maximum(self.category, 0), slot] * answered
        width = np.minimum(high - low, _WIDEST)
        intensity, loading, precision = (values[slot] for values in form)
        precision = 1 / (1 / precision + width**2 / 12) if step else precision
        at_best = xp.log(precision / (2 * np.pi)) / 2 + (np.log(width / step) if step else -low)
        columns = [at_best - as_guess, (intensity - high + width / 2) / loading, precision * loading**2]
        return xp.stack(columns, axis=1), as_guess


def joint_normal(ability: tuple[Array, Array], speed: tuple[Array, Array], covariance: Array) -> Cohort:
    """Each person's own distribution, from the mean and the variance of each trait."""
    sds = ability[1] ** 0.5, speed[1] ** 0.5
    return Cohort(
        ability_mean=ability[0],
        ability_sd=sds[0],
        speed_mean=speed[0],
        speed_sd=sds[1],
        correlation=covariance / (sds[0] * sds[1]),
    )


def regression(joint: Cohort, centre: Array = 0.0, unit: Array = 1.0) -> list[Array]:
    """The columns of the kernel's `prior`, for abilities that count in steps of `unit` from `centre`."""
    intercept, variance = joint.speed_given_ability(centre)
    slope = joint.correlation * joint.speed_sd / joint.ability_sd * unit
    return [(joint.ability_mean - centre) / unit, (joint.ability_sd / unit) ** 2, intercept, slope, variance]
