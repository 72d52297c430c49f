"""Times that depend on whether the answer is right (van der Linden & Glas, 2010)."""

from dataclasses import dataclass

import numpy as np

from irtempo.model.arrays import Items, Namespace
from irtempo.model.plugin import Parameter
from irtempo.model.terms.base import Cell, Term


@dataclass(frozen=True)
class TimeByResponse(Term):
    """On each item, a right answer takes `correct_time_shift` more log time than a wrong one.

    The time intensity lies midway between the two, and is that of a skipped item. With part marks or ratings,
    each further category adds the shift again. A time-out counts as either answer, each with its probability.

    Examples
    --------
    >>> from irtempo import Model
    >>> "correct_time_shift" in Model(terms=[TimeByResponse()]).item_names
    True
    """

    linked = (Parameter("correct_time_shift", typical=(-0.2, 0.15)),)
    reads = ("answer",)
    changes = ("time_intensity",)

    def equations(self) -> list[str]:
        return ["time_intensity rises by correct_time_shift (answer - 1/2)"]

    def features(self, cell: Cell) -> Cell:
        return {"lead": np.nan_to_num(cell["answer"] - 0.5)}

    def changed(self, items: Items, cell: Cell, xp: Namespace) -> Items:
        return {"time_intensity": items["time_intensity"] + items["correct_time_shift"] * cell["lead"]}
