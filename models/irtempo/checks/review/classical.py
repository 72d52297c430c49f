"""The classical indices of items and of the test."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.checks.estimates import Fitted
from irtempo.checks.groups import ratio, where_known
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData
from irtempo.data.audit.adaptive import is_tailored


def item_statistics(source: Source, data: ResponseData | None = None) -> pd.DataFrame:
    """The classical indices of each item.

    Returns
    -------
    DataFrame
        By item: the number of `answers`, the `mean_response` and the `rest_correlation`; `alpha_without` the
        item; the mean squares `infit` and `outfit` at the EAP estimates; and the `median_seconds`. Adaptive
        records have no rest correlation or alpha, because selection distorts both.
    """
    subject = Subject.of(source, data)
    items, cells, columns = subject.by_item, subject.data, {}
    if subject.has("response"):
        fitted, response = Fitted.of(subject), cells.response.astype(float)
        variance = np.maximum(fitted.moment(2), 1e-12)
        squares = (response - fitted.expected) ** 2 / variance
        shown = np.nan if is_tailored(cells) else 1.0
        columns = {
            "answers": items.count(response),
            "mean_response": items.mean(response) + cells.lowest_code,
            "rest_correlation": shown * cells.audit().items["rest_correlation"].to_numpy(),
            "alpha_without": shown * _alphas(subject)[1],
            "infit": items.mean(squares, variance),
            "outfit": items.mean(squares),
        }
    if subject.has("time"):
        medians = pd.Series(cells.time).groupby(cells.item).median()
        columns["median_seconds"] = medians.reindex(range(items.size)).to_numpy()
    return subject.item_table(columns)


def alpha(subject: Subject) -> float:
    """Cronbach's alpha. With incomplete data, that of a test of the mean length."""
    return _alphas(subject)[0] if subject.has("response") and not is_tailored(subject.data) else np.nan


def _alphas(subject: Subject) -> tuple[float, NDArray]:
    """With all items and without each, from the mean variance and the mean covariance that was observed."""
    persons, items = subject.by_person, subject.by_item
    deviation = items.centred(subject.data.response.astype(float))
    counts, takers = persons.count(deviation), np.count_nonzero(persons.count(deviation))
    by_cell = (
        where_known(deviation, 1),
        deviation**2,
        where_known(deviation, counts[persons.of_cell] - 1),
        deviation * (persons.sum(deviation)[persons.of_cell] - deviation),
    )
    own = np.array([items.sum(values) for values in by_cell])
    sums = own.sum(axis=1, keepdims=True)
    cells, squares, pairs, products = np.hstack([sums, sums - own * np.array([[1], [1], [2], [2]])])
    length, covariance = cells / takers, ratio(products, pairs)
    values = ratio(length * covariance, ratio(squares, cells) + (length - 1) * covariance)
    return float(values[0]), values[1:]
