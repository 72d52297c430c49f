"""What two items' residuals share, beyond what estimating the person puts into both."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from irtempo.checks.estimates import Fitted
from irtempo.checks.groups import ratio, where_known
from irtempo.checks.matrices import as_matrix, products
from irtempo.checks.result import NotCheckable
from irtempo.checks.subject import Subject
from irtempo.data import ResponseData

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
    """

    value: NDArray
    variance: NDArray
    third: NDArray
    shared: NDArray
    plain: NDArray
    signal: NDArray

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
        others = sd**-2 + person.sum(information)[person.of_cell] - information
        # Items on different abilities share nothing, so with several the test is left conservative.
        shared = answers.slope / np.sqrt(others) * (not several)
        plain = answers.observed - fitted.expected
        return cls(answers.difference, answers.variance, fitted.moment(3), shared, plain, answers.slope * sd)

    @classmethod
    def _of_times(cls, subject: Subject) -> Self:
        times, zero = subject.times, where_known(subject.times.within, 0)
        signal = times.sensitivity * float(np.mean(subject.cohort.speed_sd))
        return cls(times.within, 1 - times.leverage, zero, np.sqrt(times.leverage), times.within, signal)

    def excess(self, data: ResponseData) -> NDArray:
        """For each pair of items, a sum of products whose mean is 0 under the model."""
        return products(as_matrix(data, self.value)) + products(as_matrix(data, self.shared))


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
