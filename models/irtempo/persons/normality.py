"""Whether ability is normal, judged from estimates that take it to be.

Estimated items absorb most of a wrong shape, so neither item fit nor a histogram of scores shows it. This is
a score test of what they cannot absorb: each person's score for the shape is regressed on their scores for
the item parameters, with the items' spread as the penalty.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, special

from irtempo.model import Cohort, Items, ResponseModel
from irtempo.model.cells import Cells
from irtempo.model.shape import FEATURES, Shape
from irtempo.persons.ability import AbilityPrior
from irtempo.persons.compiled import response_table
from irtempo.persons.engine import Posterior

FEWEST_PERSONS, MOST_PERSONS, MOST_CELLS = 100, 5000, 300_000
MOST_PARAMETERS = 1500
SIGNS = {
    "skew": (0.15, "skewed towards high values", "skewed towards low values"),
    "tails": (0.1, "heavier in its tails than a normal curve", "lighter in its tails than a normal curve"),
    "middle_gap": (0.25, "flat or split in the middle", "heaped up in the middle"),
}
"""For each feature tested: the least size that matters, and the words for either direction."""

GROSS, GROSS_LEVEL = (0.5, 1.0, 1.5), 0.001
"""The sizes of `SIGNS` beyond which a normal ability is given up, and the level of each test. Smaller ones
also come from item curves that are slightly wrong, as when able persons slip or guessing is left out."""

FLOOR_LEVEL = 0.01
"""Of the one-sided test for a floor under ability, which estimated guessing would absorb and magnify."""

VAGUEST = 2.0
"""A feature counts only if its estimate has less than so many times the SD of its prior. A flexible shape
would hardly follow a vaguer one, whose p is also far too small: with two items it is all rounding error."""

_STEP, _FAR, _VALUES_AT_ONCE = 1e-4, 1e3, 2**22
_LINKS = {"discrimination": (np.log, np.exp), "guessing": (special.logit, special.expit)}


class _Column(NamedTuple):
    """An estimated parameter of every item, or one entry of a vector: a step in it, and its prior."""

    moved: Items
    free: NDArray[np.bool_]
    deviations: NDArray
    variance: float


@dataclass(frozen=True, eq=False)
class Normality:
    """The signs that one ability is not normal.

    Attributes
    ----------
    parameters, cohort
        Estimates under a normal ability.
    posterior
        Gives that of the persons in some cells, under those estimates and their own population.
    draws
        Of the response parameters, shaped (draw, item, ...), if they were estimated from these cells.
    counted
        How many times each person counts, if not once.
    """

    response: ResponseModel
    parameters: Items
    cohort: Cohort
    cells: Cells
    posterior: Callable[[Cells, Cohort], Posterior]
    draws: Mapping[str, NDArray] | None = None
    counted: NDArray | None = None

    @cached_property
    def obstacle(self) -> str | None:
        """Why there can be no test, if there cannot."""
        if len(self._rows) < FEWEST_PERSONS:
            return f"The shape of a distribution needs at least {FEWEST_PERSONS} persons with answers."
        if (count := sum(int(column.free.sum()) for column in self._columns)) > MOST_PARAMETERS:
            return f"This check allows for at most {MOST_PARAMETERS:,} item parameters, not {count:,}."
        return None

    @cached_property
    def one_step(self) -> tuple[NDArray, NDArray]:
        """One step of Fisher scoring from a normal shape, for each of `SIGNS` alone, and its SD."""
        most = MOST_CELLS * len(self._rows) // len(self.cells.answers.item)
        chosen = np.random.default_rng(0).permutation(self._rows)
        rows, columns = np.sort(chosen[: np.clip(most, FEWEST_PERSONS, MOST_PERSONS)]), self._columns
        scores = np.hstack(list(self._scores(self.posterior(self.cells.take(rows), self.cohort.of(rows)))))
        if self.counted is not None:
            scores *= self.counted[rows, None]
        shape, rest = scores[:, : len(SIGNS)], scores[:, len(SIGNS) :]
        # The mean of each parameter is free, as are the mean and SD of ability.
        blocks = [(np.eye(len(c.deviations)) - 1 / len(c.deviations)) / c.variance for c in columns]
        prior = linalg.block_diag(np.zeros((2, 2)), *blocks)
        pull = np.concatenate([np.zeros(2), *(c.deviations / c.variance for c in columns)])
        slopes = linalg.solve(
            rest.T @ rest + prior + 1e-4 * np.eye(len(prior)), rest.T @ shape, assume_a="pos"
        )
        unabsorbed = shape - rest @ slopes
        information = (unabsorbed**2).sum(axis=0) + (slopes * (prior @ slopes)).sum(axis=0)
        information += np.finfo(float).tiny  # the answers may say nothing about the shape
        return (unabsorbed.sum(axis=0) + pull @ slopes) / information, information**-0.5

    @property
    def p(self) -> NDArray:
        """Two-sided, for each of `SIGNS`."""
        return 2 * special.ndtr(-np.abs(np.divide(*self.one_step)))

    def flagged(self, level: float) -> NDArray[np.bool_]:
        """Which of `SIGNS` are large enough to matter, and significant at this level for all together."""
        large = np.abs(self.one_step[0]) >= [size for size, *_ in SIGNS.values()]
        return large & self._is_measured & (self.p <= level / len(SIGNS))

    @property
    def is_untenable(self) -> bool:
        """Whether the shape must be estimated, for the items to come out right."""
        if self.obstacle:
            return False
        estimate, p = self.one_step[0], np.where(self._is_measured, self.p, 1)
        floor = self._guessed.any() and estimate[0] >= SIGNS["skew"][0] and p[0] / 2 <= FLOOR_LEVEL
        return bool(floor or ((np.abs(estimate) >= GROSS) & (p <= GROSS_LEVEL)).any())

    @cached_property
    def due_to_guessing(self) -> float | None:
        """The share of the variance between items in proportion correct that goes with equal guessing."""
        if (free := self._guessed).sum() < 5:
            return None
        cohort, answers = self.cohort.pooled(), self.cells.answers
        abilities = cohort.ability_mean + cohort.ability_sd * special.ndtri((np.arange(50) + 0.5) / 50)
        own = {name: self.parameters[name][free] for name in self.response.names}
        equal = own | {"guessing": np.full(free.sum(), own["guessing"].mean())}
        right, without = (response_table(self.response, x, abilities)[1].mean(axis=1) for x in (own, equal))
        counts = np.bincount(self.cells.item_of(answers.item), minlength=len(free))[free]
        noise = np.mean(right * (1 - right) / np.maximum(counts, 1))
        return float(max(right.var() - without.var(), 0) / (right.var() + 4 * noise))

    @property
    def _is_measured(self) -> NDArray[np.bool_]:
        return self.one_step[1] < [VAGUEST * FEATURES[name] for name in SIGNS]

    @property
    def _guessed(self) -> NDArray[np.bool_]:
        """For each item, whether its guessing is estimated."""
        drawn = (self.draws or {}).get("guessing", np.zeros((1, 1)))
        return np.ptp(drawn, axis=0) > 0

    @cached_property
    def _rows(self) -> NDArray:
        return np.flatnonzero(self.cells.answer_counts > 1)

    @cached_property
    def _columns(self) -> list[_Column]:
        columns = []
        for name, drawn in (self.draws or {}).items():
            link, inverse = _LINKS.get(name, (np.asarray, np.asarray))
            with np.errstate(divide="ignore", invalid="ignore"):  # guessing that is fixed at 0
                values, draws = link(self.parameters[name]), link(drawn).clip(-_FAR, _FAR)
                varies = (np.ptp(draws, axis=0) > 0) & np.isfinite(values)
            for entry in np.ndindex(values.shape[1:]):
                if (free := varies[:, *entry]).any():
                    moved, own = values.copy(), values[free, *entry]
                    moved[:, *entry] += _STEP
                    variance = max(draws[:, free, *entry].var(axis=1).mean(), 1e-6)
                    items = {**self.parameters, name: inverse(moved)}
                    columns.append(_Column(items, free, own - own.mean(), variance))
        return columns

    def _scores(self, whole: Posterior) -> Iterator[NDArray]:
        """Persons x parameters, for the shape, the mean and SD of ability, and then each column."""
        known = whole.without_times
        cells, response, pooled = known.cells, self.response, known.cohort.pooled()
        (person, slot, category), grid = cells.answers, known.resolving_grid
        nodes, prior = grid.nodes, AbilityPrior.given_times(known.cohort, known.given_times)
        masses = special.softmax(known.curves.log_likelihood(cells, grid) + prior.log_density(nodes), axis=1)
        base = np.log(response_table(response, known.items, nodes))

        def of_answers(items: Items, abilities: NDArray) -> NDArray:
            change = (np.log(response_table(response, items, abilities)) - base) / _STEP
            table, row = np.nan_to_num(change).reshape(-1, len(nodes)), category * np.intp(cells.items) + slot
            blocks = cells.persons * len(table) // _VALUES_AT_ONCE + 1
            parts = []
            for some in np.array_split(np.arange(cells.persons), min(blocks, cells.persons)):
                own = slice(*np.searchsorted(person, [some[0], some[-1] + 1]))
                parts.append((masses[some] @ table.T)[person[own] - some[0], row[own]])
            return np.concatenate(parts)

        steps = (
            Shape(_STEP * np.equal([*FEATURES], name), pooled.ability_mean, pooled.ability_sd)
            for name in SIGNS
        )
        for abilities in (*(step.ability(nodes) for step in steps), nodes + _STEP, nodes * (1 + _STEP)):
            yield np.bincount(person, of_answers(known.items, abilities), cells.persons)[:, None]
        for column in self._columns:
            place, each = np.cumsum(column.free) - 1, of_answers(cells.parameters(column.moved), nodes)
            item, matrix = cells.item_of(slot), np.zeros((cells.persons, len(column.deviations)))
            np.add.at(matrix, (person, place[item]), each * column.free[item])
            yield matrix
