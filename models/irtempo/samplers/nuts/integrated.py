"""NUTS for a model of the framework: persons integrated out where they can be, and the rest whitened."""

from dataclasses import replace

import numpy as np

from irtempo.model import Problem
from irtempo.model.shape import SHAPE
from irtempo.samplers.base import Arrays, Draws, History, MarkovSampler
from irtempo.samplers.nuts.chain import Settings, trial_step
from irtempo.samplers.nuts.density import Density
from irtempo.samplers.nuts.geometry import approximate, borrowed, is_small
from irtempo.samplers.nuts.grid import adequate
from irtempo.samplers.nuts.persons import with_persons
from irtempo.samplers.nuts.pilot import piloted
from irtempo.samplers.nuts.restarts import acceptance_rates
from irtempo.samplers.nuts.shape import settled
from irtempo.samplers.nuts.target import Target
from irtempo.samplers.progress import Progress

JUMPING_STEPS = ((0.45, 3), (0.25, 5), (0.12, 6))
"""The step sizes and tree depths tried in turn where items have two modes. A jump between modes loses some
acceptance however small the steps, so tuning them to a high rate would shrink them for nothing."""

DEEPEST = 6
"""A whitened posterior takes about 7 steps a draw. One that would take over 2^6 is degenerate. Small data
have few parameters, so for them the limit is half that."""


class Integrated:
    """The `Route` for a `Model`."""

    def __init__(
        self, problem: Problem, sampler: MarkovSampler, target_accept: float | None, progress: Progress
    ) -> None:
        self._sampler, self._progress, target = sampler, progress, Target(problem)
        progress.stage("Finding the posterior's shape")
        attempts = acceptance_rates(target_accept)
        if problem.edit is not None and not problem.edit.marginal:
            self._geometry, self.most_steps = borrowed(target, Target(replace(problem, edit=None))), np.inf
            self.attempts = [{"tune": sampler.tune or 400} | attempt for attempt in attempts]
            return
        self._geometry = settled(target, approximate)
        # The shape of ability trades off with the items' scale and their guessing, along bent ridges.
        bent = SHAPE in self._geometry.target.added
        small = is_small(target) and problem.edit is None
        self.most_steps = 48.0 if bent else 8.0
        if small:  # about half of a step's cost grows with the grid, which items close to vertical refine
            self.most_steps = 16 / (1 + self._geometry.grid.size / 48)
        # The whitened posterior is nearly standard normal, and that part can be integrated exactly.
        usual = {"tune": sampler.tune or 150, "exact_normal_trajectory": True, "maxdepth": DEEPEST - small}
        if target_accept is not None:
            self._geometry = replace(self._geometry, ridges=self._geometry.ridges.without_jumps())
            del usual["maxdepth"]
        elif self._geometry.ridges.cliffs:
            attempts = [
                {"target_accept": 0.4, "max_step_size": size, "maxdepth": depth}
                for size, depth in JUMPING_STEPS
            ]
            attempts[0]["tune"] = sampler.tune or 75  # the step size is all but given
        elif bent:
            self._geometry = piloted(self._geometry, usual | {"maxdepth": 4})
            attempts = [attempts[1] | {"maxdepth": 4}, *attempts[2:]]
        else:
            attempts[0] |= self._path(trial_step(self.density, usual))
        self.attempts = [usual | attempt for attempt in attempts]

    @property
    def density(self) -> Density:
        """What the chains sample."""
        return self._geometry.density

    def refine(self, values: Arrays) -> bool:
        """Take a finer or wider ability grid if these draws need one."""
        before, target = self._geometry.grid, self._geometry.target
        if target.has_grid:
            self._geometry = replace(
                self._geometry, grid=adequate(target.problem, before, _some(values), tolerance=0.05)
            )
        return self._geometry.grid != before

    def draws(self, values: Arrays, stats: Arrays, seed: np.random.SeedSequence, history: History) -> Draws:
        """The kept values, with persons to be drawn on demand."""
        return with_persons(
            self._geometry, values, stats, seed, self._progress, self._sampler.workers, history=history
        )

    def _path(self, step: float) -> Settings:
        """Settings that end each path near the far side of a standard normal, at a length of pi.

        NUTS alone notices the turn only after doubling its work. A path that goes the whole way mirrors each
        draw, which is best for means but leaves spreads to mix slowly. When sampling goes on until R-hat,
        which also compares spreads, is good, the steps are therefore kept a little shorter.
        """
        target = self._geometry.target
        # With ample data and no guessing, it is the number of parameters that shortens steps, and no skew.
        # Shorter paths then converge sooner, but a fixed number of draws is worth more with longer ones.
        hasty = self._sampler.draws is None and not (target.guessing_prior or is_small(target))
        if step > (0.6 if hasty else 0.78):
            return {"maxdepth": 2, "target_accept": 0.7}
        many = len(self._geometry.origin) > 2000  # parameters, which shorten the steps however normal
        if step > (0.22 if many else 0.34):
            return {"maxdepth": 3} | ({"max_step_size": 0.42} if self._sampler.draws is None else {})
        return {}


def _some(posterior: Arrays, count: int = 12) -> list[Arrays]:
    """A few draws, spread over chains and iterations."""
    chains, draws = next(iter(posterior.values())).shape[:2]
    picks = enumerate(np.linspace(0, draws - 1, count).astype(int))
    return [{name: values[k % chains, draw] for name, values in posterior.items()} for k, draw in picks]
