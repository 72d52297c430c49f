"""What a bank's standards make of persons' answers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from irtempo.bank.alignment import Alignment
from irtempo.bank.form import Matching
from irtempo.data import Status
from irtempo.model.cells import Cells

if TYPE_CHECKING:
    from irtempo.bank.item_bank import ItemBank


def with_omissions(aligned: Alignment) -> Alignment:
    """The data as results count them: an item that was presented and left unanswered earns nothing.

    Otherwise a candidate could pass by answering only the few items that they were sure of.
    """
    data = aligned.data
    if not (omitted := np.isnan(data.response) & (data.status != Status.ANSWERED.value)).any():
        return aligned
    filled = replace(data, response=np.where(omitted, 0, data.response).astype(data.response.dtype))
    return Alignment(aligned.bank, filled, skip_unknown=True, hide_times=True)


def totals_of(cells: Cells) -> NDArray[np.intp]:
    """Each person's sum of categories, counted from 0."""
    counts = cells.answer_counts
    totals, starts = np.zeros(cells.persons, dtype=np.intp), (counts.cumsum() - counts)[counts > 0]
    totals[counts > 0] = np.add.reduceat(cells.answers.category, starts, dtype=np.int32)
    return totals


@dataclass(frozen=True)
class Results:
    """Call it for the columns that standards add."""

    bank: ItemBank

    def __call__(self, counted: Cells, scores: dict[str, NDArray], answers: NDArray) -> dict[str, NDArray]:
        """From cells `with_omissions`, their scores, and each person's number of real answers."""
        ability, sd = scores["ability"], np.where(answers > 0, scores["ability_sd"], np.nan)
        if self.bank.standards.by == "number_right":
            person, slot, _ = counted.answers
            ability = self._matching.of_persons(totals_of(counted), person, counted.item_of(slot))
        ability = np.where(answers > 0, ability, np.nan)
        columns = {
            "omitted": counted.answer_counts - answers,
            "reported_ability": ability,
            "reported_ability_sd": sd,
        }
        return columns | self.bank.standards.columns(ability, sd, scores["chances"])

    @cached_property
    def _matching(self) -> Matching:
        return Matching(self.bank)
