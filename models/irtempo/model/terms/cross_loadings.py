"""Ability in the times of single items (Molenaar, Tuerlinckx & van der Maas, 2015)."""

from dataclasses import dataclass

import numpy as np

from irtempo.model.arrays import Array, Items, Namespace
from irtempo.model.plugin import Parameter
from irtempo.model.terms.base import Cell, Term


@dataclass(frozen=True)
class CrossLoadings(Term):
    """On each item, a unit of ability takes `cross_loading` off the log time, beyond what speed does.

    A loading that all items share is the correlation of ability with speed by another name, so the loadings
    sum to 0. A positive one marks an item on which the able are especially quick.
    """

    linked = (Parameter("cross_loading", typical=(0.0, 0.1)),)
    changes = ("time_intensity",)
    loads = ("ability",)
    centred = ("cross_loading",)

    def equations(self) -> list[str]:
        return ["ln(seconds) falls by cross_loading ability; the cross loadings sum to 0"]

    def changed(self, items: Items, cell: Cell, xp: Namespace) -> Items:
        return {"time_intensity": items["time_intensity"]}

    def loadings(self, items: Items, cell: Cell, xp: Namespace) -> Items:
        return {"ability": items["cross_loading"]}

    def typical(self, linked: Items, rng: np.random.Generator) -> dict[str, Array]:
        return {"cross_loading": linked["cross_loading"] - linked["cross_loading"].mean()}
