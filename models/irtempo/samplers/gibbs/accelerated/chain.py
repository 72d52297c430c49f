"""One chain: its warm-up, and the draws it keeps."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from irtempo.model import Problem
from irtempo.samplers.base import Arrays
from irtempo.samplers.chains import Watch
from irtempo.samplers.gibbs.accelerated.layout import starting_state
from irtempo.samplers.gibbs.accelerated.state import ChainState, Data, Priors, Tuning
from irtempo.samplers.gibbs.accelerated.sweep import run_accelerated_sweeps, run_paper_sweeps
from irtempo.samplers.gibbs.accelerated.tuning import first_tuning, for_survey, retuned, with_jumps

TRACED = ("items", "mean", "covariance", "cohort")
WINDOWS = (0, 0.08, 0.2, 0.5, 1)
"""The shares of warm-up after which the tuning is revised."""
CELLS_AT_ONCE = 2_000_000
"""Compiled code cannot be interrupted, so one call covers about this many cells, or one sweep."""


@dataclass
class Chain:
    """All that a chain needs to go on, here or in another process."""

    rng: np.random.Generator
    state: ChainState
    data: Data
    priors: Priors
    tuning: Tuning
    accelerate: bool
    thin: int

    @classmethod
    def start(
        cls,
        problem: Problem,
        data: Data,
        priors: Priors,
        seed: np.random.SeedSequence,
        accelerate: bool,
        thin: int,
    ) -> Self:
        """A chain at its starting values."""
        rng = np.random.default_rng(seed)
        if data.log_limit.size:  # each chain imputes its own
            data = data._replace(times=data.times._replace(value=data.times.value.copy()))
        state = starting_state(problem, data, priors, rng, latent=not accelerate)
        return cls(rng, state, data, priors, first_tuning(state, data, priors), accelerate, thin)

    def sweep(self, count: int) -> None:
        """Make some sweeps."""
        run = run_accelerated_sweeps if self.accelerate else run_paper_sweeps
        run(count, self.rng, self.state, self.data, self.priors, self.tuning)

    def warm_up(self, draws: int, watch: Watch) -> Self:
        """Find the posterior and tune the steps."""
        edges = np.ceil(np.multiply(WINDOWS, draws)).astype(int)
        for first, last in pairwise(np.unique(edges)):
            for _ in range(first, last):
                self._advance(watch)
            self.tuning = retuned(self.tuning, self.state, self.priors, (last - first) * self.thin)
            if last == edges[-2] and self.accelerate:
                self.survey()
        return self

    def survey(self) -> None:
        """Find the items that may have a second mode, and where to propose their jumps."""
        self.tuning = for_survey(self.tuning, self.priors)
        self.sweep(1)
        self.tuning = with_jumps(self.tuning)

    def sample(self, draws: int, with_persons: range, watch: Watch) -> tuple[Self, Arrays]:
        """Make draws, and keep the persons in some of them. The chain comes back for process pools."""
        state = self.state
        trace = {name: np.empty((draws, *getattr(state, name).shape)) for name in TRACED}
        persons = np.empty((len(with_persons), *state.persons.shape), dtype=np.float32)
        for draw in range(draws):
            self._advance(watch)
            for name, values in trace.items():
                values[draw] = getattr(state, name)
            if draw in with_persons:
                persons[with_persons.index(draw)] = state.persons
        return self, trace | {"persons": persons}

    def _advance(self, watch: Watch) -> None:
        """Go on to the next draw."""
        cells = max(len(self.data.answers.value), len(self.data.times.value), 1000)
        at_once = max(CELLS_AT_ONCE // cells, 1)
        for done in range(0, self.thin, at_once):
            count = min(at_once, self.thin - done)
            self.sweep(count)
            watch.step(count / self.thin)
