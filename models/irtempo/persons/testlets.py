"""Answers to testlets, with each testlet's effect integrated out.

Given ability, the testlets are independent. So each counts as one item, whose categories are the patterns
of answers that occur, and all that follows works as it does for single items.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from irtempo._compiled.patterns import Patterns, Products
from irtempo.data import Answers
from irtempo.model import NUMPY, Array, Items, Namespace, ResponseModel, take
from irtempo.model.cells import Cells, selected
from irtempo.model.responses.base import TINY
from irtempo.model.terms.testlets import LOADING, numbers_of

MOST_EFFECTS = 256


@dataclass(frozen=True, eq=False)
class Bundles:
    """Some persons' answers as rows of a table: each category of the `alone` slots, and then the patterns.

    Attributes
    ----------
    alone, bundled
        The slots that stand alone, and those in testlets.
    testlet
        For each of `bundled`.
    pattern, member, category
        The answers that make up the patterns. `member` is a position in `bundled`.
    entry
        For each answer in a testlet, its place among those.
    """

    cells: Cells
    alone: NDArray
    bundled: NDArray
    testlet: NDArray
    pattern: NDArray
    member: NDArray
    category: NDArray
    entry: NDArray

    @classmethod
    def of(cls, cells: Cells) -> Self | None:
        """None unless some of the answers are to testlets."""
        return cells.derived(cls._laid_out)

    @classmethod
    def _laid_out(cls, cells: Cells) -> Self | None:
        if (number := numbers_of(cells.slots)) is None or not (number[cells.answers.item] >= 0).any():
            return None
        bundled, (person, slot, category) = np.flatnonzero(number >= 0), cells.answers
        inside = np.flatnonzero(number[slot] >= 0)
        order = np.lexsort((slot[inside], number[slot[inside]], person[inside]))
        person, slot, category = selected(cells.answers, inside[order])
        member, begins = np.searchsorted(bundled, slot), np.diff(person, prepend=-1) != 0
        sitting = np.cumsum(begins | (np.diff(number[slot], prepend=-1) != 0)) - 1
        ends = Products.of(sitting, member * 128 + category, 128 * len(bundled)).ends
        _, example, pattern = np.unique(ends, return_index=True, return_inverse=True)
        kept = np.flatnonzero(example[pattern[sitting]] == sitting)
        kept = kept[np.argsort(pattern[sitting[kept]], kind="stable")]
        place, entry = np.arange(len(sitting)) - np.searchsorted(sitting, sitting), np.empty_like(order)
        entry[order] = np.searchsorted(pattern[sitting[kept]], pattern[sitting]) + place
        own = pattern[sitting[kept]], member[kept], category[kept].astype(np.intp)
        return cls(cells, np.flatnonzero(number < 0), bundled, number[bundled], *own, entry)

    @property
    def rows(self) -> NDArray:
        """For each answer in the patterns, its row in a table of categories x `bundled`."""
        return self.category * len(self.bundled) + self.member

    @cached_property
    def inside(self) -> NDArray[np.bool_]:
        """For each answer, whether it is to a testlet."""
        return np.isin(self.cells.answers.item, self.bundled, kind="table")

    def answers(self, categories: int) -> Answers:
        """Each person's rows of `table`, as answers to so many items of one category."""
        person, slot, category = self.cells.answers
        row = category.astype(np.intp) * len(self.alone) + np.searchsorted(self.alone, slot)
        row[self.inside] = categories * len(self.alone) + self.pattern[self.entry]
        kept = ~self.inside
        kept[self.inside] = (np.diff(self.pattern, prepend=-1) > 0)[self.entry]
        return Answers(person[kept], row[kept].astype(np.int32), np.zeros(kept.sum(), np.int8))

    def patterns(self, rows: int) -> Patterns:
        """As `Cells.patterns`, for a `table` with so many rows."""
        if rows not in self._arranged:
            answers = self.answers((rows - self.pattern[-1] - 1) // max(len(self.alone), 1))
            self._arranged[rows] = Patterns.of(*answers, self.cells.persons, 1, rows)
        return self._arranged[rows]

    def table(
        self,
        response: ResponseModel,
        items: Items,
        abilities: Array,
        means: Callable[[Array, Array], Array] | None = None,
        xp: Namespace = NUMPY,
    ) -> Array:
        """The probabilities of 1 x rows x abilities. `means` averages over the effects, by default compiled.

        An effect has half as many nodes as ability, so a grid that is checked or refined does that for both.
        """
        nodes, weights = effect_nodes(abilities.shape[0] // 2, xp)
        chances = self._chances(response, items, abilities, nodes[:, None], xp)
        rows = (means or self._means)(chances.reshape((-1, nodes.shape[0], abilities.shape[0])), weights)
        if self.alone.size:
            alone = response.probabilities(_own(response, items, (self.alone, None)), abilities, xp) + TINY
            rows = xp.concatenate([alone.reshape((-1, abilities.shape[0])), rows])
        return rows[None]

    def log_likelihood(self, response: ResponseModel, items: Items, abilities: NDArray) -> NDArray:
        """Persons x abilities, without compiled code."""
        alone = response.log_probabilities(_own(response, items, (self.alone, None)), abilities)
        means = sum(joint for _, joint, _ in self._at_effects(response, items, abilities))
        table = np.vstack([alone.reshape(-1, len(abilities)), np.log(means + TINY)])
        person, row, _ = self.answers(len(alone))
        return sparse.csr_array((np.ones(len(row)), (person, row)), (self.cells.persons, len(table))) @ table

    def information_lost(self, items: Items, information: NDArray) -> NDArray:
        """By person, about how much of the `information` of slots x abilities goes to the effects."""
        loading, own = items[LOADING][self.bundled[self.member], None], information[self.bundled[self.member]]
        firsts = np.flatnonzero(np.diff(self.pattern, prepend=-1))
        shared, squares = (np.add.reduceat(own * loading**power, firsts) for power in (1, 2))
        person, pattern = self.cells.answers.person[self.inside], self.pattern[self.entry]
        shares = sparse.csr_array(
            (1 / np.bincount(self.pattern)[pattern], (person, pattern)), (self.cells.persons, len(firsts))
        )
        return shares @ (shared**2 / (1 + squares))

    def left_out(
        self, response: ResponseModel, items: Items, abilities: NDArray, posterior: NDArray
    ) -> NDArray:
        """As `left_out.answers`, for the answers `inside`, given the masses of persons x abilities."""
        own = _own(response, items, (self.bundled, None))
        sums = np.zeros((4, len(self.pattern), len(abilities)))
        means = np.full((self.pattern[-1] + 1, len(abilities)), TINY)
        for effect, joint, chances in self._at_effects(response, items, abilities):
            scores = np.arange(len(chances))
            slopes = response.slopes(own, abilities + items[LOADING][self.bundled, None] * effect)
            tables = [np.tensordot(scores**power, chances, axes=1) for power in range(3)]
            others = joint[self.pattern] / chances[self.category, self.member]
            for total, table in zip(sums, [*tables, np.tensordot(scores, slopes, axes=1)], strict=True):
                total += others * table[self.member]
            means = means + joint
        sums /= means[self.pattern]
        masses = posterior[self.cells.answers.person[self.inside]]
        mass, *moments = (np.vecdot(masses, total[self.entry]) for total in (*sums, sums[0] * abilities))
        return np.array(moments) / mass

    def _at_effects(self, response: ResponseModel, items: Items, abilities: NDArray) -> Iterator[tuple]:
        """For each node of the effects: it, its weight times the patterns' probabilities, and the items'."""
        own = _own(response, items, (self.bundled, None))
        sharpest = response.information(own, own[response.location] + np.linspace(-2, 2, 21)).max(axis=1)
        precision = (
            1 + np.bincount(self.testlet, np.nan_to_num(sharpest * items[LOADING][self.bundled] ** 2)).max()
        )
        count = int(
            np.clip((4.6 * precision**0.5) ** (4 / 3), 24, MOST_EFFECTS)
        )  # a node for each posterior SD
        chosen = sparse.csr_array((np.ones(len(self.pattern)), (self.pattern, self.rows)))
        for effect, weight in zip(*effect_nodes(count), strict=True):
            chances = self._chances(response, items, abilities, np.full((1, 1), effect), NUMPY)[:, :, 0]
            logs = np.log(chances).reshape(-1, len(abilities))[: chosen.shape[1]]
            yield effect, weight * np.exp(np.maximum(chosen @ logs, -600)), chances

    def _chances(
        self, response: ResponseModel, items: Items, abilities: Array, effects: Array, xp: Namespace
    ) -> Array:
        """Categories x `bundled` x effects x abilities."""
        moved = abilities + items[LOADING][self.bundled, None, None] * effects
        flat = moved.reshape((len(self.bundled), -1))  # long runs suit a tape
        chances = response.probabilities(_own(response, items, (self.bundled, None)), flat, xp) + TINY
        return chances.reshape((-1, len(self.bundled), effects.shape[0], abilities.shape[0]))

    def _means(self, table: NDArray, weights: NDArray) -> NDArray:
        from irtempo._compiled.testlets import pattern_means

        if (key := -len(table)) not in self._arranged:
            self._arranged[key] = Products.of(self.pattern, self.rows, len(table))
        means = np.empty((self.pattern[-1] + 1, table.shape[2]))
        pattern_means(*self._arranged[key], weights, np.ascontiguousarray(table), means)
        return means

    @cached_property
    def _arranged(self) -> dict[int, Any]:
        return {}


def effect_nodes(count: Array, xp: Namespace = NUMPY) -> tuple[Array, Array]:
    """Even nodes of a standard normal, and their weights. More of them also reach a little further."""
    nodes = 2.3 * count**0.25 * (2.0 * xp.arange(count) / (count - 1) - 1)
    weights = xp.exp(-(nodes**2) / 2)
    return nodes, weights / weights.sum()


def _own(response: ResponseModel, items: Items, index: tuple) -> Items:
    return take({name: items[name] for name in response.names}, index)
