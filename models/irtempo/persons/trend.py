"""Traits that take fixed curves off log time, such as a trend of speed, as variables of `LinearTimes`.

A term describes such a trait as a sum of ability, speed and standard normal effects. Integrating over the
traits themselves leaves fewer sums to take over the cells, and the coefficients enter only the prior.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.patterns import time_blocks
from irtempo.model import NUMPY, Array, Namespace
from irtempo.model.cells import Cells, selected
from irtempo.model.terms.base import TRAITS, Trait
from irtempo.model.times.base import NormalForm
from irtempo.persons.joint_normal import Entries, added

LEAST_SPREAD = 1e-4
"""Of a trait about its regression. Rounding errors grow with the inverse square, and this is as good as 0."""

BLOCK = 8
"""The kernel's lanes."""


def trait_prior(traits: Mapping[str, Trait], names: Sequence[str], xp: Namespace) -> tuple[Entries, Array]:
    """The entries of the traits given ability and speed, less their levels; and their `log_integral`.

    Each trait brings one effect, which is solved for. `names` gives the order of all the variables.
    """
    entries: Entries = {(name,): 0.0 for name in traits}
    solved: dict[str, dict[str, Array]] = {name: {name: 1.0} for name in TRAITS}
    log_integral = 0.0
    for name, (_, coefficients) in traits.items():
        (effect,) = coefficients.keys() - solved.keys()
        spread, rest = coefficients[effect], {name: 1.0}
        spread = xp.where(abs(spread) < LEAST_SPREAD, LEAST_SPREAD, spread)
        for other in (other for other in coefficients if other != effect):
            rest |= {k: rest.get(k, 0.0) - coefficients[other] * v for k, v in solved[other].items()}
        solved[effect] = own = {k: rest[k] / spread for k in names if k in rest}
        entries = added(entries, {(a, b): own[a] * own[b] for a, b in combinations_with_replacement(own, 2)})
        log_integral += xp.log(abs(spread))
    return entries, log_integral


@dataclass(frozen=True, eq=False)
class TrendCells:
    """Exact times whose parameters are their item's but for one or two curves, as their kernel takes them.

    Attributes
    ----------
    slot, curves
        For each item, one of its slots, and the curves there.
    blocks
        The kernel's first three arguments.
    """

    names: tuple[str, ...]
    slot: NDArray
    curves: NDArray
    blocks: tuple[NDArray, ...]

    @classmethod
    def of(cls, cells: Cells, parameters: tuple[str, ...]) -> Self | None:
        """None if other terms change these time `parameters` too, or most blocks of items have one time."""
        slots = cells.slots
        if slots is None or cells.resolution or len(slots.curves) not in (1, 2):
            return None
        if sum(bool({*term.changes} & {*parameters}) for term in slots.terms) > 1:
            return None
        person, slot, seconds, _ = selected(cells.times, ~cells.times.censored)
        _, first, item = np.unique(slots.item, return_index=True, return_inverse=True)
        curves = np.array([*slots.curves.values(), np.zeros(len(item))][:2])
        values = np.column_stack([np.log(seconds), curves.T[slot]])
        starts, firsts, blocks = time_blocks(person, item[slot], values, cells.persons, BLOCK)
        np.nan_to_num(blocks[:, 1:], copy=False)
        found = cls((*slots.curves,), first, curves[:, first], (starts, firsts, blocks))
        return found if blocks.shape[-1] == BLOCK else None

    def sums(self, form: NormalForm, traits: Mapping[str, Trait], xp: Namespace) -> Entries:
        """By person, given the parameters by slot, for speed and for the traits less their levels."""
        levels = [*(traits[name].level for name in self.names), 0.0][:2]
        intensity, loading, precision = (values[self.slot] for values in form)
        intensity += levels[0] * self.curves[0] + levels[1] * self.curves[1]
        given = xp.stack([intensity, loading, precision]), xp.stack(levels)
        if xp is NUMPY:
            from irtempo._compiled.trend import trend_sums

            trend_sums(*self.blocks, *given, sums := np.empty((9, len(self.blocks[0]) - 1)))
        else:
            from irtempo._compiled.latent import TrendSums

            sums = TrendSums()(*given, *self.blocks)
        names = ("speed", *self.names, "")[:3]
        keys = [*(pair[::-1] for pair in combinations_with_replacement(names, 2)), *zip(names)]
        return {key: sums[k] for k, key in enumerate(keys) if all(key)}
