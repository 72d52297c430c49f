"""What is reported of persons beside their scores: the number right, and what the standards make of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from irtempo.bank.alignment import Alignment
from irtempo.bank.form import Matching
from irtempo.model.cells import Cells

if TYPE_CHECKING:
    from irtempo.bank.item_bank import ItemBank


class Presented(NamedTuple):
    """The person and the bank's item of each cell that could earn points, whether it was answered or not."""

    person: NDArray
    item: NDArray

    @classmethod
    def of(cls, aligned: Alignment, rows: slice) -> Self:
        """For a block of persons."""
        span = aligned.span(rows)
        item = aligned.position[aligned.data.item[span]]
        kept = (item >= 0) & aligned.bank.scored[item]
        return cls(aligned.data.person[span][kept] - rows.start, item[kept])


@dataclass(frozen=True)
class Results:
    """Call it for the further columns of some persons."""

    bank: ItemBank

    def __call__(
        self, cells: Cells, presented: Presented | None, scores: dict[str, NDArray]
    ) -> dict[str, NDArray]:
        """`presented` is for results by number right. `scores` loses its "chances" of reaching the cuts."""
        bank, answers = self.bank, cells.answers
        totals = np.bincount(answers.person, answers.category, cells.persons).astype(np.intp)
        counted = (
            cells.answer_counts
            if presented is None
            else np.bincount(presented.person, minlength=cells.persons)
        )
        columns: dict[str, NDArray] = {"number_right": totals + bank.lowest_code * counted}
        if "chances" not in scores:
            return columns
        ability = scores["ability"]
        if presented is not None:
            ability = np.where(scores["measured"], self._matching.of_persons(totals, *presented), np.nan)
            columns["matched_ability"] = ability
        return columns | bank.standards.columns(ability, scores["ability_sd"], scores.pop("chances"))

    @cached_property
    def _matching(self) -> Matching:
        return Matching(self.bank)
