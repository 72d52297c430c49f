"""Everything that is known of some persons, given the items and the population."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from irtempo.model import Cohort, Items, ResponseModel, TimeModel
from irtempo.model.cells import Cells, selected
from irtempo.model.cohort import MultiCohort
from irtempo.persons import left_out
from irtempo.persons.ability import AbilityPosterior, AbilityPrior, Curves, ability_posterior, resolving_grid
from irtempo.persons.grid import Grid
from irtempo.persons.mixtures import Moments, drawn_components, mixture_moments, normalised
from irtempo.persons.modes import Mode, ability_mode
from irtempo.persons.several import AbilitySample, Modes, Points
from irtempo.persons.speed import SpeedPosterior, between_nodes, speed_posterior

if TYPE_CHECKING:
    from irtempo.persons.compiled import OnGrid
    from irtempo.persons.running import Running

DEFAULT_REACH = {"map": 8.0, "ml": 4.0, "wle": 4.0}
"""The bounds of a mode, in population SDs from the mean."""


@dataclass(frozen=True, eq=False)
class Posterior:
    """Ability and speed given each person's own cells. Nothing is worked out until it is asked for.

    Speed is integrated first, in closed form for each person whose times allow it. That leaves a prior for
    ability, which is summed on a grid or, if there are several, on points around each person's mode.

    Attributes
    ----------
    items
        The parameters to which the cells point: under terms, those of the slots.
    cohort
        The population, whose parameters may be each person's own.
    grid
        In population SDs from the mean. With one, the compiled kernels sum on just these nodes. Without, the
        grid is refined for the persons who need it.
    known_speed
        Speeds to condition on. The times then say nothing more, and are no part of the evidence.
    points
        For several abilities; by default `Points.finest`.
    known_curves, known_modes
        Work to use again: the `curves` of other persons under the same items, and the `modes` of the same
        persons under nearly the same items.
    log_extra
        The log likelihood that terms add, in which ability and speed play no part.
    normal_speed
        Whether speed given censored lognormal times counts as normal, as it does for NUTS and in draws.
    """

    response: ResponseModel | None
    time: TimeModel | None
    items: Items
    cohort: Cohort
    cells: Cells
    grid: Grid | None = None
    known_speed: NDArray | None = None
    points: Points | None = None
    known_curves: Curves | None = None
    known_modes: Modes | None = None
    log_extra: NDArray | float = 0.0
    normal_speed: bool = False

    @property
    def without_times(self) -> Posterior:
        """The posterior without the density of the times. A term that reads them still does."""
        return replace(self, time=None, known_speed=None)

    @cached_property
    def log_evidence(self) -> NDArray:
        """The log density of each person's cells: of seconds, or a survival probability where censored."""
        self.__dict__["given_times"] = speed = self._speed(evidence=True)  # which serves all else too
        if self.response is None:
            of_responses = np.zeros(1)
        elif self.response.dimensions:
            of_responses = self.sample.log_evidence
        elif self.grid is None:
            of_responses = self._ability.log_evidence
        else:
            of_responses = self._on_grid.weights(self._prior)[1]
        return speed.log_evidence + of_responses + self.log_extra

    @property
    def ability(self) -> Moments:
        """The mean and SD. With several abilities, each has a row for every ability."""
        if self.cohort.shape is not None:
            grid = self.resolving_grid
            logs = self.curves.log_likelihood(self.cells, grid) + self._prior.log_density(grid.nodes)
            return mixture_moments(normalised(logs)[0], self.curves.abilities(grid)[None], np.zeros(1))
        return self.normal_score

    @property
    def normal_score(self) -> Moments:
        """As `ability`, on the scale on which the population is normal."""
        if not self._response.dimensions:
            return self._ability.moments
        each = [mixture_moments(self.sample.weights, x, np.zeros(1)) for x in self.sample.abilities.T]
        mean, sd = np.stack(each, axis=1)
        return mean, sd

    @property
    def speed(self) -> Moments:
        """The mean and SD given times and responses. Those given the times alone are in `given_times`."""
        if self.response is None:
            return self.given_times.moments
        if self.response.dimensions:
            return mixture_moments(self.sample.weights, self.sample.speed_means, self.sample.speed_variances)
        return self._ability.speed_moments(self.cohort, self.given_times)

    @property
    def engagement(self) -> NDArray | None:
        """For each time, the probability that its answer was no guess; None if the model has no guesses."""
        return None

    def speed_given(self, ability: Moments) -> tuple[NDArray, NDArray]:
        """Columns of the mean and variance of speed, if ability's normal score has these moments."""
        return self._normal_speed.given_ability(self.cohort, ability[0][:, None], ability[1][:, None] ** 2)

    def add_masses(self, nodes: NDArray, masses: NDArray) -> None:
        """Add the posterior of ability's normal score at even `nodes` to each person's row of `masses`."""
        from irtempo.persons.compiled import OnGrid

        prior = AbilityPrior.given_times(self.cohort, self._normal_speed)
        OnGrid(self._response, self.items, self.cohort, self.cells, nodes).add_masses(prior, masses)

    @cached_property
    def _normal_speed(self) -> SpeedPosterior:
        return replace(self, normal_speed=True).given_times.as_normal()  # a copy keeps no nodes

    def further_traits(self, ability: Moments | None = None) -> dict[str, Moments]:
        """Those that terms add, given the times and, if known, the moments of ability's normal score."""
        return {}

    def mode(self, method: str = "map", bounds: tuple[float, float] | None = None) -> Mode:
        """The "map", "ml" or "wle" estimate of a single ability. For several, see `modes`.

        Where ability is not normal, the MAP is the ability at the mode of its normal score.
        """
        (mean, sd), shape = map(float, self.cohort.grid_scale), self.cohort.shape
        if shape is None:
            return self._mode(method, bounds, mean, sd)
        if method != "map":
            return self._as_normal._mode(method, bounds, mean, sd)
        mode = self._mode(method, None, mean, sd)
        free = shape.ability(mode.ability)
        ability = np.clip(free, *bounds) if bounds else free
        return Mode(
            ability,
            mode.sd * shape.slope(mode.ability),
            mode.log_likelihood,
            mode.at_bound | (ability != free),
        )

    def _mode(self, method: str, bounds: tuple[float, float] | None, mean: float, sd: float) -> Mode:
        return ability_mode(
            self.curves,
            self.cells,
            bounds or (mean - DEFAULT_REACH[method] * sd, mean + DEFAULT_REACH[method] * sd),
            prior=self._prior if method == "map" else None,
            weighted=method == "wle",
            population_sd=sd,
        )

    def intervals(self, probability: float = 0.95) -> dict[str, NDArray]:
        """For each trait `x`, its mean, `x_sd`, and the ends `x_low` and `x_high` of its HPD interval."""
        from irtempo.persons.pooled import summary

        return summary([self], probability)

    def draws(self, rng: np.random.Generator) -> dict[str, NDArray]:
        """One draw of each person's `ability` and `speed`, as far as the model has them."""
        if self.response is not None and self.response.dimensions:
            sample = replace(
                self, points=self.points or Points.even(len(self.response.dimensions), 1024)
            ).sample
            chosen = np.arange(self.cells.persons), drawn_components(sample.weights, rng)
            drawn = {"ability": sample.abilities[chosen[::-1]]}
            mean, variance = sample.speed_means[chosen], sample.speed_variances[chosen]
        else:
            speed, drawn = self._without_nodes(rng), {}
            mean, variance = speed.nodes, speed.variance
            if self.response is not None:
                drawn["ability"] = self._on_grid.draws(AbilityPrior.given_times(self.cohort, speed), rng)
                mean, variance = speed.given_ability(self.cohort, drawn["ability"][:, None], 0.0)
                drawn["ability"] = self.cohort.ability_at(drawn["ability"])
        if self.time is not None:
            drawn["speed"] = mean.ravel() + np.sqrt(variance.ravel()) * rng.standard_normal(len(mean))
        return drawn

    def answers_left_out(self) -> NDArray:
        """For each answer, what the person's other answers predict: see `left_out.answers`."""
        alone = self.without_times
        if self._response.dimensions:
            return left_out.answers_at_points(self._response, self.items, self.cells, alone.sample)
        return left_out.answers(self.curves, self.cells, alone._prior, alone.resolving_grid)

    def times_left_out(self) -> NDArray:
        """For each time, what the person's other times predict: see `left_out.times`."""
        assert self.time is not None
        return left_out.times(self.time, self.items, self.cohort, self.cells)

    def running(self, grid: Grid) -> Running:
        """The same posterior on a grid of a single ability, to be updated by one cell at a time."""
        from irtempo.persons.running import Running

        running, times = (
            Running(self.time, self.items, self.cohort, grid, self.cells.persons),
            self.cells.times,
        )
        logs = self._as_normal.curves.log_likelihood(self.cells, grid)
        running.likelihood[:] = np.exp(logs - logs.max(axis=1, keepdims=True))
        turn = np.arange(len(times.person)) - np.searchsorted(times.person, times.person)
        for k in np.unique(turn) if self.time else ():
            running.record_times(selected(times, turn == k))
        return running

    @cached_property
    def given_times(self) -> SpeedPosterior:
        """Speed given the times alone."""
        return self._speed(evidence=False)

    def _speed(self, *, evidence: bool) -> SpeedPosterior:
        if self.known_speed is None:
            given = self.time, self.items, self.cohort, self.cells
            return speed_posterior(*given, evidence=evidence, normal=self.normal_speed)
        return SpeedPosterior.normal(self.known_speed, *np.zeros((2, self.cells.persons)))

    @cached_property
    def curves(self) -> Curves:
        """The items on grids of a single ability."""
        if self.known_curves and self.known_curves.shape is self.cohort.shape:
            return self.known_curves
        return Curves(self._response, self.items, self.cohort.shape)

    @property
    def _as_normal(self) -> Posterior:
        return self if self.cohort.shape is None else replace(self, cohort=replace(self.cohort, shape=None))

    @property
    def resolving_grid(self) -> Grid:
        """One grid of a single ability that is fine enough for everybody."""
        return resolving_grid(self.curves, self.cells, self.cohort, np.sqrt(self._prior.variance.min()))

    @cached_property
    def modes(self) -> Modes:
        """The mode of several abilities."""
        assert isinstance(self.cohort, MultiCohort)
        return self.known_modes or Modes.of(
            self._response, self.items, self.cohort, self.cells, self.given_times
        )

    @cached_property
    def sample(self) -> AbilitySample:
        """A weighted sample of several abilities."""
        assert isinstance(self.cohort, MultiCohort)
        points = self.points or Points.finest(len(self._response.dimensions))
        return AbilitySample.of(
            self._response, self.items, self.cohort, self.cells, self.given_times, self.modes, points
        )

    @property
    def _response(self) -> ResponseModel:
        if self.response is None:
            raise ValueError("A model of times alone has no ability.")
        return self.response

    @cached_property
    def _prior(self) -> AbilityPrior:
        return AbilityPrior.given_times(self.cohort, self.given_times)

    @cached_property
    def _ability(self) -> AbilityPosterior:
        if self.grid is None:
            return ability_posterior(self.curves, self.cells, self._prior, self.cohort)
        return self._on_grid.posterior(self._prior)

    @cached_property
    def _on_grid(self) -> OnGrid:
        from irtempo.persons.compiled import OnGrid

        return OnGrid(self._response, self.items, self.cohort, self.cells, self._nodes)

    @cached_property
    def _nodes(self) -> NDArray:
        if self.grid is None:
            return (grid := self.resolving_grid).with_size(grid.size).nodes
        centre, unit = self.cohort.grid_scale
        return centre + unit * self.grid.nodes

    def _without_nodes(self, rng: np.random.Generator) -> SpeedPosterior:
        """`given_times`, with a speed drawn from the whole posterior for those who have no closed form."""
        speed = self._normal_speed if self.time and self.time.is_lognormal else self.given_times
        if speed.nodes.shape[1] == 1:
            return speed
        mean, rows = speed.nodes[:, 0].copy(), np.flatnonzero(speed.variance == 0)
        weights = (
            speed.weights[rows] if self.response is None else self._on_grid.weights(self._prior, rows)[0]
        )
        mean[rows] = between_nodes(speed.nodes[rows], weights, rng)
        return SpeedPosterior.normal(mean, speed.variance[:, 0], speed.log_evidence)
