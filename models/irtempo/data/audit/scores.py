"""How the answers to each item go with a person's other answers."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from irtempo.data.audit.cells import centred, correlations, mean_of_others, means
from irtempo.data.response_data import ResponseData


def credit(data: ResponseData) -> NDArray[np.floating]:
    """Each response as a share of its item's highest category."""
    _, item, category = data.answers
    return category / (data.categories - 1).astype(np.float32)[item]


def absentees(data: ResponseData) -> NDArray[np.bool_]:
    """The persons with every answer wrong, if there are more of them than weak candidates explain."""
    person, _, category = data.answers
    count, right = (np.bincount(rows, minlength=len(data.persons)) for rows in (person, person[category > 0]))
    zero = (count >= 5) & (right == 0) & (data.categories.max() == 2)
    near = np.count_nonzero((count >= 5) & (right > 0) & (right <= 2))  # the weak also score one or two
    return zero & (zero.sum() > near + 1.5 * np.sqrt(near + 1))


class Scores:
    """The answers, with credit relative to each item's mean, so that easy and hard forms can be compared.

    Absentees are left out: their rows of zeros would make even a backward key look right.
    In a `tailored` test, selection itself makes some items correlate a little below 0.
    """

    def __init__(self, data: ResponseData, tailored: bool) -> None:
        self.data, self.tailored, self.absentees = data, tailored, absentees(data)
        present = ~self.absentees[data.answers.person] if self.absentees.any() else slice(None)
        self.person, self.item = data.answers.person[present], data.answers.item[present]
        self.surplus = centred(self.item, credit(data)[present])
        self.responses = np.bincount(self.item, minlength=len(data.items))

    @cached_property
    def rest_correlation(self) -> NDArray[np.float64]:
        """Each item's correlation with the mean credit on a person's other items."""
        return self.correlation_with(self.surplus)

    def correlation_with(self, values: NDArray) -> NDArray[np.float64]:
        """Each item's correlation with the mean of some values over a person's other answers."""
        return correlations(self.item, self.surplus, mean_of_others(self.person, values), len(self.responses))

    @cached_property
    def direction(self) -> NDArray[np.float64]:
        """For each item 1, or -1 if it runs against most items on their first principal component.

        The rest score cannot show that where many items are reversed, as they cancel the others in it.
        """
        from scipy.sparse import csr_array

        size = len(self.responses)
        if self.tailored or not self.item.size:
            return np.ones(size)
        standard = self.surplus / np.sqrt(means(self.item, self.surplus**2) + 1e-12)[self.item]
        table = csr_array((standard, (self.person, self.item)), shape=(len(self.data.persons), size))
        loading = 1 + np.random.default_rng(0).normal(0, 0.3, size)
        for _ in range(30):  # the power method
            before, loading = loading, table.T @ (table @ loading) / np.maximum(self.responses, 1)
            loading /= np.linalg.norm(loading) or 1
            if np.linalg.norm(loading - before) < 1e-3:
                break
        majority = np.sign(loading).sum() or loading.sum()
        direction = np.where(loading * majority < 0, -1.0, 1.0)
        # Some way of turning items always fits the noise a little better, so ask for a clear gain.
        plain, turned = (np.sum((table @ signs) ** 2) for signs in (np.ones(size), direction))
        noise = len(self.item) * (1 + np.sqrt(size / len(self.data.persons))) ** 2
        return direction if turned > max(1.2 * plain, noise) else np.ones(size)
