"""Time-outs whose answer is unknown, under a model in which times depend on answers.

Such a cell has the probability P(wrong) S(limit | wrong) + P(right) S(limit | right). As a function of
ability that is one more row of the table of curves, so each becomes an item that only its person answered.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from irtempo.data import Answers
from irtempo.model import NUMPY, Array, Items, Namespace, ResponseModel, take
from irtempo.model.cells import Cells
from irtempo.model.responses.base import TINY
from irtempo.persons.linear import AnswerWeight
from irtempo.persons.time_layout import Intervals, layout_of

_EXTENDED: WeakKeyDictionary[Cells, Cells] = WeakKeyDictionary()


def chances_at(
    response: ResponseModel, items: Items, late: Intervals, ability: NDArray, xp: Namespace = NUMPY
) -> list[Array]:
    """Those of a wrong and a right answer in each cell, at each person's `ability`."""
    own = take({name: items[name] for name in response.names}, late.slot)
    probabilities = response.probabilities(own, ability[late.person], xp)
    return [probabilities[0], probabilities[1]]


def further_rows(
    table: Array, ability: Array, slot: NDArray, weights: Sequence[AnswerWeight], xp: Namespace = NUMPY
) -> Array:
    """A table of categories x slots x abilities, with a slot added for each time-out."""
    wrong, right = (xp.exp(height[:, None] + tilt[:, None] * ability) for height, tilt in weights)
    rows = table[0][slot] * wrong + table[1][slot] * right + TINY
    return xp.concatenate([table, xp.stack([rows, rows])], axis=1)


def further_answers(answers: Answers, late: Intervals, slots: int) -> Answers:
    """The answers to a table of so many slots, with those to its `further_rows`."""
    count = len(late.person)
    more = late.person, slots + np.arange(count, dtype=np.int32), np.zeros(count, np.int8)
    person, item, category = (np.append(answers[k], more[k]) for k in range(3))
    order = np.argsort(person, kind="stable")
    return Answers(person[order], item[order], category[order])


def with_further_answers(cells: Cells) -> Cells:
    """The cells for a `WithTimeOuts` model."""
    if cells not in _EXTENDED:
        late = layout_of(cells).unanswered
        assert late is not None
        answers = further_answers(cells.answers, late, cells.items)
        _EXTENDED[cells] = replace(cells, items=cells.items + len(late.slot), answers=answers, slots=None)
    return _EXTENDED[cells]


class WithTimeOuts:
    """A response model on a grid, with the `further_rows`. Those count as giving no information."""

    def __init__(self, response: ResponseModel, slot: NDArray, weights: Sequence[AnswerWeight]) -> None:
        self._response, self._slot, self._weights = response, slot, weights

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_response"), name)

    def probabilities(self, items: Items, ability: Array, xp: Namespace = NUMPY) -> Array:
        """Categories x slots x nodes."""
        table = self._response.probabilities(items, ability, xp)
        return further_rows(table, ability, self._slot, self._weights, xp)

    def log_probabilities(self, items: Items, ability: Array, xp: Namespace = NUMPY) -> Array:
        """Their logs."""
        return xp.log(self.probabilities(items, ability, xp) + TINY)

    def information(self, items: Items, ability: Array) -> NDArray:
        """Slots x nodes."""
        return np.pad(self._response.information(items, ability), [(0, len(self._slot)), (0, 0)])
