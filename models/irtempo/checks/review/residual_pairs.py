"""What two items' residuals share, beyond what estimating the person puts into both."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.checks.estimates import Fitted
from irtempo.checks.groups import Groups, ratio, where_known
from irtempo.checks.matrices import as_matrix, products
from irtempo.checks.result import NotCheckable
from irtempo.checks.subject import Subject
from irtempo.data import ResponseData
from irtempo.model.terms.testlets import PREFIXES, Testlets

MOST_ITEMS = 3000

type Pairs = tuple[NDArray, ...]


class Residuals(NamedTuple):
    """Of answers or of times, by cell.

    Attributes
    ----------
    value, variance, third
        The residual, with its second and third moment.
    shared
        Under the model, two residuals of one person have the mean product -shared * shared.
    plain
        The residual at the person's estimate, on which Q3 is defined.
    signal
        How far the expected value moves with one SD of the trait.
    local, testlet
        Two residuals of one testlet also have -local * local. Each item's testlet is -1 if it has none.
    """

    value: NDArray
    variance: NDArray
    third: NDArray
    shared: NDArray
    plain: NDArray
    signal: NDArray
    local: NDArray
    testlet: NDArray | None

    @classmethod
    def by_side(cls, subject: Subject) -> dict[str, Self]:
        """Those of "answers" and of "times", as far as the subject has them."""
        if len(subject.data.items) > MOST_ITEMS:
            raise NotCheckable(
                f"Pairs are compared among at most {MOST_ITEMS:,} items. "
                "Check them in parts, with data.subset()."
            )
        sides = {"answers": ("response", cls._of_answers), "times": ("time", cls._of_times)}
        return {name: make(subject) for name, (side, make) in sides.items() if subject.has(side)}

    @classmethod
    def _of_answers(cls, subject: Subject) -> Self:
        answers, fitted, several = subject.answers, Fitted.of(subject), bool(subject.bank.dimensions)
        person, sd = subject.by_person, 1.0 if several else float(np.mean(subject.cohort.ability_sd))
        information = answers.slope**2 / answers.variance
        testlet, left, local = _in_testlets(subject, "difficulty", information)
        others = sd**-2 + person.sum(information * left)[person.of_cell] - information * left**2
        # Items on different abilities share nothing, so with several the test is left conservative.
        shared = answers.slope * left / np.sqrt(others) * (not several)
        local = answers.slope * local / np.sqrt(1 - information * local**2)
        plain, moments = answers.observed - fitted.expected, (answers.variance, fitted.moment(3))
        return cls(answers.difference, *moments, shared, plain, answers.slope * sd, local, testlet)

    @classmethod
    def _of_times(cls, subject: Subject) -> Self:
        times, zero = subject.times, where_known(subject.times.within, 0)
        signal = times.sensitivity * float(np.mean(subject.cohort.speed_sd))
        person, pull, variance = subject.by_person, times.sensitivity, 1 - times.leverage
        testlet, left, local = _in_testlets(subject, "time_intensity", pull**2)
        shared, local = ratio(pull * left, np.sqrt(person.sum(pull**2 * left))[person.of_cell]), pull * local
        scale = np.sqrt(ratio(variance, np.maximum(1 - shared**2 - local**2, 0)))
        return cls(times.within, variance, zero, shared * scale, times.within, signal, local * scale, testlet)

    def scaled(self, scale: NDArray) -> Self:
        """With each cell's part in `excess` multiplied."""
        return self._replace(value=self.value * scale, shared=self.shared * scale, local=self.local * scale)

    def excess(self, data: ResponseData) -> NDArray:
        """For each pair of items, a sum of products whose mean is 0 under the model."""
        sums = products(as_matrix(data, self.value)) + products(as_matrix(data, self.shared))
        if self.testlet is not None:
            sums += products(as_matrix(data, self.local)) * (self.testlet == self.testlet[:, None])
        return sums


def _in_testlets(subject: Subject, on: str, information: NDArray) -> tuple[NDArray | None, Any, Any]:
    """Each item's testlet, and what estimating a person's effect for it does to each cell.

    That is the share of the cell's slope that is left to tell of the trait, and its loading on the effect
    times the effect's posterior SD. Both are exact for normal residuals with this `information` on the trait.
    """
    bank, item = subject.bank, subject.data.item
    term = next((term for term in bank.terms if isinstance(term, Testlets) and on in term.on), None)
    if term is None:
        return None, 1.0, 0.0
    testlet, loading = term.number(bank.labels), bank.parameters[f"{PREFIXES[on]}_loading"]
    if on == "time_intensity":
        loading = ratio(loading, bank.parameters.get("time_loading", 1.0))
    loading = np.nan_to_num(loading * (testlet >= 0))[item]
    codes, found = pd.factorize(subject.by_person.of_cell * (len(term.members) + 1) + testlet[item])
    sittings = Groups(codes, len(found))
    precision = 1 + sittings.sum(information * loading**2)[codes]
    left = 1 - loading * sittings.sum(information * loading)[codes] / precision
    return testlet, left, loading / np.sqrt(precision)


def correlations(data: ResponseData, values: NDArray, pairs: Pairs, counts: NDArray) -> NDArray:
    """For these pairs of items, Pearson's correlation among the `counts` persons who have both values."""
    matrix, present = as_matrix(data, values), as_matrix(data, where_known(values, 1))
    sums = of_either(products(matrix, present), pairs)
    scatter = of_either(products(matrix * matrix, present), pairs) - sums**2 / counts
    covariance = products(matrix)[pairs] - sums.prod(axis=0) / counts
    return ratio(covariance, np.sqrt(np.maximum(scatter.prod(axis=0), 0)))


def of_either(table: NDArray, pairs: Pairs) -> NDArray:
    """Two rows from a table of items by items: its entries for the pairs, and for the pairs reversed."""
    return np.array([table[pairs], table.T[pairs]])
