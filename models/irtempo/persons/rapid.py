"""The persons' posterior where answers may be rapid guesses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.lanes import LANES
from irtempo._compiled.rapid import rapid_integral
from irtempo.advice import use
from irtempo.errors import DataError
from irtempo.model import Cohort
from irtempo.model.cells import Cells
from irtempo.model.terms.rapid_guessing import RATES, RapidGuessing, highest_categories
from irtempo.persons.ability import AbilityPrior
from irtempo.persons.compiled import OnGrid, resolvable, response_table
from irtempo.persons.engine import Posterior
from irtempo.persons.fast_cells import FastCells, joint_normal, regression
from irtempo.persons.grid import Grid
from irtempo.persons.mixtures import Moments, mixture_moments
from irtempo.persons.modes import Mode
from irtempo.persons.speed import SpeedPosterior

if TYPE_CHECKING:
    from irtempo.persons.running import Running


class _Found(NamedTuple):
    """Of the hasty persons; `engaged` and `cells`, the kernel's input, are by fast cell."""

    log_factor: NDArray
    masses: NDArray
    speed: NDArray
    speed_variance: NDArray
    engaged: NDArray
    cells: NDArray


@dataclass(frozen=True, eq=False, kw_only=True)
class RapidPosterior(Posterior):
    """What ignores times or checks single cells takes every answer for engaged, as `plain` does."""

    plain: Posterior
    slow: Posterior
    fast: FastCells

    @classmethod
    def of(cls, term: RapidGuessing, cells: Cells, engaged: Callable[[Cells], Posterior]) -> RapidPosterior:
        """`engaged` gives the posterior of some cells without the term."""
        plain, fast = engaged(cells), FastCells.of(cells, term)
        given = {field.name: getattr(plain, field.name) for field in fields(Posterior)}
        return cls(**given, plain=plain, slow=engaged(fast.slow), fast=fast)

    @property
    def without_times(self) -> Posterior:
        return self.plain.without_times

    @cached_property
    def log_evidence(self) -> NDArray:
        total = self.slow.log_evidence + self._log_rates[1]
        total[self.fast.hasty] += self._found.log_factor
        return total

    @property
    def engagement(self) -> NDArray:
        chances = np.ones(len(self.fast.is_fast))
        chances[self.fast.is_fast] = np.clip(self._found.engaged, 0, 1)
        return chances

    @property
    def ability(self) -> Moments:
        return mixture_moments(self._masses, self.cohort.ability_at(self._nodes)[None], np.zeros(1))

    @property
    def normal_score(self) -> Moments:
        return mixture_moments(self._masses, self._nodes[None], np.zeros(1))

    @property
    def speed(self) -> Moments:
        mean, sd = (values[:, None] for values in self.normal_score)
        mean, variance = (x[:, 0] for x in self.slow.given_times.given_ability(self.cohort, mean, sd**2))
        mean[self.fast.hasty], variance[self.fast.hasty] = self._found.speed, self._found.speed_variance
        return mean, np.sqrt(variance)

    def speed_given(self, ability: Moments) -> tuple[NDArray, NDArray]:
        mean, sd = self.speed
        return mean[:, None], sd[:, None] ** 2

    def add_masses(self, nodes: NDArray, masses: NDArray) -> None:
        masses += self._masses_at(nodes, self._integrated(nodes))

    def mode(self, method: str = "map", bounds: tuple[float, float] | None = None) -> Mode:
        if method == "map":
            raise DataError("Under RapidGuessing, times inform ability only with " + use(method="eap") + ".")
        return self.plain.mode(method, bounds)

    def draws(self, rng: np.random.Generator) -> dict[str, NDArray]:
        """Which cells were engaged is drawn first. Given that, the persons are as in the plain model."""
        found, times = self._integrated(self._nodes, rng.random(len(self.fast.hasty))), self.fast.times
        engaged = rng.random(len(found.engaged)) < found.engaged
        person, (_, centre, weight) = times.person[engaged], found.cells[engaged].T
        sums = [np.bincount(person, x, self.cells.persons) for x in (weight, weight * centre)]
        engaged &= self.fast.category >= 0
        rows = self.fast.places(len(self._table))[3][engaged]
        on_grid = OnGrid.of_table(self._table, self._nodes, self.fast.slow, times.person[engaged], rows)
        prior = AbilityPrior.normal(*self._joint.ability_given_times(*sums), self.cells.persons)
        score = on_grid.draws(prior, rng)
        mean, variance = self._joint.speed_given_ability(score, *sums)
        return {"ability": self.cohort.ability_at(score), "speed": rng.normal(mean, np.sqrt(variance))}

    def answers_left_out(self) -> NDArray:
        return self.plain.answers_left_out()

    def times_left_out(self) -> NDArray:
        return self.plain.times_left_out()

    def running(self, grid: Grid) -> Running:
        return self.plain.running(grid)

    @property
    def resolving_grid(self) -> Grid:
        return self.plain.resolving_grid

    def _speed(self, *, evidence: bool) -> SpeedPosterior:
        """The normal distribution with the moments of speed given the times alone."""
        joint = self._joint
        mean, variance = joint.speed_mean.copy(), joint.speed_sd**2
        flat = np.ones((len(self._table), self.cells.items, LANES))
        apart = replace(joint, correlation=np.zeros(self.cells.persons))
        found = self._run(flat, np.linspace(-1, 1, LANES), apart, np.zeros(flat.shape[:2]), np.empty(0))
        mean[self.fast.hasty], variance[self.fast.hasty] = found.speed, found.speed_variance
        return SpeedPosterior.normal(mean, variance, np.full(len(mean), np.nan))

    @cached_property
    def _joint(self) -> Cohort:
        """Each person's ability and speed given their slow times."""
        speed, cohort = self.slow.given_times, self.cohort
        if speed.joint is not None:
            return speed.joint
        mean, variance = (values[:, 0] for values in speed.of_ability(cohort))
        slope, own = cohort.correlation * cohort.ability_sd / cohort.speed_sd, speed.variance[:, 0]
        return joint_normal((mean, variance), (speed.nodes[:, 0], own), slope * own)

    @cached_property
    def _common(self) -> dict[str, NDArray]:
        return self.fast.term.common_values(self.items)

    @cached_property
    def _log_rates(self) -> tuple[NDArray, NDArray]:
        return self.fast.log_rates(self._common)

    @cached_property
    def _table(self) -> NDArray:
        return self._table_at(self._nodes)

    @cached_property
    def _found(self) -> _Found:
        return self._integrated(self._nodes)

    @cached_property
    def _masses(self) -> NDArray:
        return self._masses_at(self._nodes, self._found)

    def _table_at(self, nodes: NDArray) -> NDArray:
        table = response_table(self._response, self.items, self.cohort.ability_at(nodes))
        return np.where(np.isnan(table), 1.0, table)  # nobody is scored on unknown items

    def _masses_at(self, nodes: NDArray, found: _Found) -> NDArray:
        masses = np.zeros((self.cells.persons, len(nodes)))
        self.slow.add_masses(nodes, masses)
        masses[self.fast.hasty] = found.masses
        return masses

    def _integrated(self, nodes: NDArray, uniform: NDArray = np.empty(0)) -> _Found:
        table = self._table if nodes is self._nodes else self._table_at(nodes)
        answers = self.fast.term.log_answers(self._common, highest_categories(table), len(table))
        return self._run(table, nodes, self._joint, answers, uniform)

    def _run(
        self, table: NDArray, nodes: NDArray, joint: Cohort, answers: NDArray, uniform: NDArray
    ) -> _Found:
        assert self.time is not None
        fast, form = self.fast, self.time.normal_form(self.items)
        assert form is not None
        (cells, as_guess), count = fast.odds(self._common, form, answers), len(fast.hasty)
        prior = np.column_stack(regression(joint))[fast.hasty]
        prior[:, 1] = resolvable(prior[:, 1], nodes)
        arrays = table.reshape(-1, len(nodes)), prior, cells, self._log_rates[0]
        values, slopes = np.zeros(count), [np.zeros(array.shape) for array in arrays]
        found, places = np.zeros((count, len(nodes) + 2)), fast.places(len(table))
        rapid_integral(
            RATES, *places, np.ones(count), uniform, found, arrays[0], nodes, *arrays[1:], values, *slopes
        )
        values += np.bincount(fast.times.person, as_guess, self.cells.persons)[fast.hasty]
        return _Found(values, found[:, :-2], found[:, -2], found[:, -1], slopes[2][:, 0], cells)
