"""Some items of a bank as one test, and the sum of the answers to them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from irtempo.advice import use
from irtempo.errors import DataError, listed
from irtempo.model import against_grid
from irtempo.persons.engine import DEFAULT_REACH
from irtempo.persons.grid import Grid
from irtempo.persons.summed import summed_score_probabilities

if TYPE_CHECKING:
    from irtempo.bank.item_bank import ItemBank

MOST_POINTS = 2000
_REACH = 8.0
_SLACK = 1e-7
"""A total this close to what is expected at a cut reaches it, as one that defined the cut must."""


@dataclass(frozen=True, eq=False)
class Form:
    """A bank whose items are all scored. Totals count each item's categories from 0."""

    bank: ItemBank

    @classmethod
    def of(cls, bank: ItemBank, items: Any, purpose: str) -> Self:
        """The chosen items, or by default all that are scored, if they suit the `purpose`."""
        bank.response_model(purpose)
        bank.require_one_ability(purpose)
        bank.require_fixed_items(purpose, "response")
        form = bank.subset(bank.scored if items is None else items)
        if not form.scored.all():
            raise DataError(f"The bank has no response parameters for {listed(form.labels[~form.scored])}.")
        return cls(form)

    @property
    def offset(self) -> int:
        """What turns a total into the sum of the user's codes."""
        return self.bank.lowest_code * len(self.bank)

    @property
    def highest(self) -> int:
        """The highest total."""
        return int((self.bank.categories - 1).sum())

    def probabilities(self, ability: NDArray) -> NDArray:
        """Categories x items x abilities."""
        return self.bank.response_model("A form").probabilities(against_grid(self.bank.parameters), ability)

    def item_means(self, ability: NDArray) -> NDArray:
        """The expected categories, items x abilities."""
        return self.bank.response_model("A form").expected_score(against_grid(self.bank.parameters), ability)

    def expected(self, ability: NDArray) -> NDArray:
        """The test characteristic curve."""
        return self.item_means(ability).sum(axis=0)

    def totals(self, ability: NDArray) -> NDArray:
        """The probability of each total, totals x abilities."""
        if self.highest > MOST_POINTS:
            raise DataError(
                f"These items have {self.highest:,} points, and tables of summed scores take at most "
                f"{MOST_POINTS:,}. Name the items of one form with " + use(items=...) + "."
            )
        return summed_score_probabilities(self.probabilities(ability))

    def population_grid(self) -> tuple[Grid, NDArray]:
        """Normal scores of ability on which any posterior is smooth, and the population's share at each."""
        mean, sd = self.bank.cohort.ability_mean, self.bank.cohort.ability_sd
        scores = mean + sd * np.linspace(-_REACH, _REACH, 161)
        abilities = self.bank.cohort.ability_at(scores)
        most = np.max(self.bank.information(abilities)["information"] * np.gradient(abilities, scores) ** 2)
        step = min(0.1 * sd, (most + sd**-2) ** -0.5 / 2)
        grid = Grid.spanning(mean - _REACH * sd, mean + _REACH * sd, step)
        return grid, special.softmax(-(((grid.nodes - mean) / sd) ** 2) / 2)

    def population(self) -> tuple[NDArray, NDArray]:
        """The abilities at the nodes of that grid, and the shares."""
        grid, shares = self.population_grid()
        return self.bank.cohort.ability_at(grid.nodes), shares

    def least_totals(self, cuts: NDArray) -> NDArray[np.intp]:
        """The least total that reaches each cut."""
        return np.ceil(self.expected(cuts) - _SLACK).astype(np.intp)


class Matching:
    """The ability at which a total is expected, on any of a bank's items.

    It is kept within the bounds of a maximum-likelihood score, widened to hold the cuts, since none matches
    a perfect total or one below chance. It reaches a cut just when the total reaches what is expected there.
    """

    def __init__(self, bank: ItemBank) -> None:
        form, cohort, cuts = (
            Form.of(bank, None, "Scoring by number right"),
            bank.cohort,
            bank.standards.abilities,
        )
        reach = DEFAULT_REACH["ml"]
        nodes = cohort.ability_mean + cohort.ability_sd * np.linspace(-reach, reach, 161)
        self.nodes = np.union1d(nodes, np.concatenate([cuts, cuts - 0.01 * cohort.ability_sd]))
        self.means = np.zeros((len(bank), len(self.nodes)))
        self.means[bank.scored] = form.item_means(self.nodes)

    def of_persons(self, totals: NDArray, person: NDArray, item: NDArray) -> NDArray:
        """For persons with these totals, and the person and item of each cell that they were given."""
        given = sparse.csr_array((np.ones(len(item)), (person, item)), (len(totals), len(self.means)))
        return self._inverse(totals, given @ self.means)

    def of_totals(self, totals: NDArray) -> NDArray:
        """For totals on all the items."""
        return self._inverse(totals, np.broadcast_to(self.means.sum(axis=0), (len(totals), len(self.nodes))))

    def _inverse(self, totals: NDArray, curves: NDArray) -> NDArray:
        left = np.clip((curves <= totals[:, None] + _SLACK).sum(axis=1) - 1, 0, len(self.nodes) - 2)
        low, high = (curves[np.arange(len(totals)), left + step] for step in (0, 1))
        share = np.clip((totals - low) / np.maximum(high - low, 1e-12), 0, 1)
        return self.nodes[left] + share * np.diff(self.nodes)[left]
