"""The NUTS settings that users see, and the rounds of sampling."""

from collections.abc import Generator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from irtempo.model import Problem
from irtempo.other_models.standalone import StandaloneProblem
from irtempo.samplers.base import Arrays, Draws, History, MarkovSampler
from irtempo.samplers.progress import Progress

if TYPE_CHECKING:
    from irtempo.samplers.nuts.geometry import Geometry

type Settings = dict[str, Any]
"""Arguments of `nutpie.sample`."""

ACCEPTANCE_RATES = (0.8, 0.95, 0.99, 0.998)
"""Tried in turn while there are divergences."""

JUMPING_STEPS = ((0.45, 3), (0.25, 5), (0.12, 6))
"""The step sizes and tree depths tried in turn where items have two modes. A jump between modes loses some
acceptance however small the steps, so tuning them to a high rate would shrink them for nothing."""


@dataclass(frozen=True, kw_only=True)
class NUTS(MarkovSampler):
    """The No-U-Turn sampler, the default. It serves every model and needs no tuning.

    Persons are integrated out, the rest is whitened by a Laplace approximation and sampled by nutpie, and
    persons are drawn afterwards. If a transition diverges, or the ability grid proves too coarse, sampling
    starts again with smaller steps or a better grid.

    Parameters
    ----------
    chains, draws, max_draws, tune, cores
        See `MarkovSampler`. By default four chains run until they have converged.
    target_accept
        The acceptance rate to which the step size is tuned. By default about .8, and more after divergences.
    """

    target_accept: float | None = None

    general: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target_accept is not None and not 0 < self.target_accept < 1:
            raise ValueError(f"target_accept must lie between 0 and 1, got {self.target_accept}.")

    def rounds(
        self, problem: Problem, seed: np.random.SeedSequence, progress: Progress, executor: Executor | None
    ) -> Generator[Draws]:
        progress.stage("Setting up the model")
        route = self._plain if isinstance(problem, StandaloneProblem) else self._integrated
        yield from route(problem, seed, progress, executor)

    def _integrated(
        self, problem: Problem, seed: np.random.SeedSequence, progress: Progress, executor: Executor | None
    ) -> Generator[Draws]:
        from irtempo.samplers.nuts.chain import growing
        from irtempo.samplers.nuts.geometry import approximate, borrowed
        from irtempo.samplers.nuts.grid import adequate
        from irtempo.samplers.nuts.persons import with_persons
        from irtempo.samplers.nuts.target import Target

        target = Target(problem)
        progress.stage("Finding the posterior's shape")
        if problem.edit is None or problem.edit.marginal:
            geometry, usual, attempts = self._whitened(approximate(target))
        else:
            geometry = borrowed(target, Target(replace(problem, edit=None)))
            usual, attempts = {"tune": self.tune or 400}, self._attempts
        history = History()
        while True:
            for posterior, stats in growing(
                geometry.density, self, usual | attempts[0], seed, progress, executor
            ):
                grid = (
                    adequate(problem, geometry.grid, _some(posterior), tolerance=0.05)
                    if target.has_grid
                    else geometry.grid
                )
                if grid != geometry.grid:
                    geometry, history = (
                        replace(geometry, grid=grid),
                        _restarted(history, "a better grid", stats),
                    )
                    break
                cut_short = stats["step_size"].mean() < 0.6 * attempts[0].get("max_step_size", 0)
                if (stats["diverging"].any() or cut_short) and len(attempts) > 1:
                    del attempts[0]
                    history = _restarted(history, "smaller steps", stats)
                    break
                yield with_persons(
                    geometry, posterior, stats, seed.spawn(1)[0], progress, self.workers, history=history
                )
                if stats["diverging"].any():
                    return  # more draws cannot undo a divergence
            else:
                return

    def _plain(
        self, problem: Any, seed: np.random.SeedSequence, progress: Progress, executor: Executor | None
    ) -> Generator[Draws]:
        from irtempo.samplers.nuts.chain import growing
        from irtempo.samplers.nuts.plain import PlainTarget

        target = PlainTarget(problem)
        density, history = target.density(), History()
        for attempt in self._attempts:
            for values, stats in growing(
                density, self, {"tune": self.tune or 400, **attempt}, seed, progress, executor
            ):
                if not stats["diverging"].any() or attempt == self._attempts[-1]:
                    yield replace(target.draws(values, stats), history=history)
                if stats["diverging"].any():
                    history = _restarted(history, "smaller steps", stats)
                    break
            else:
                return

    def _whitened(self, geometry: "Geometry") -> tuple["Geometry", Settings, list[Settings]]:
        """The geometry to sample, nutpie's usual settings for it, and those to try in turn."""
        from irtempo.samplers.nuts.chain import trial_step

        # The whitened posterior is nearly standard normal, and that part can be integrated exactly.
        usual, attempts = {"tune": self.tune or 150, "exact_normal_trajectory": True}, self._attempts
        if self.target_accept is not None:
            geometry = replace(geometry, valleys=geometry.valleys.without_jumps())
        elif geometry.valleys.cliffs:
            attempts = [
                {"target_accept": 0.4, "max_step_size": size, "maxdepth": depth}
                for size, depth in JUMPING_STEPS
            ]
        else:
            attempts[0] |= self._path(trial_step(geometry.density, usual), len(geometry.origin))
        return geometry, usual, attempts

    def _path(self, step: float, size: int) -> Settings:
        """Settings that end each path near the far side of a standard normal, at a length of pi.

        NUTS alone notices the turn only after doubling its work. A path that goes the whole way mirrors each
        draw, which is best for means but leaves spreads to mix slowly. When sampling goes on until R-hat,
        which also compares spreads, is good, the steps are therefore kept a little shorter.
        """
        if step > 0.78:
            return {"maxdepth": 2, "target_accept": 0.7}
        if step > (0.22 if size > 2000 else 0.34):  # many parameters shorten the steps, however normal
            return {"maxdepth": 3} | ({"max_step_size": 0.42} if self.draws is None else {})
        return {}

    @property
    def _attempts(self) -> list[Settings]:
        rates = ACCEPTANCE_RATES if self.target_accept is None else (self.target_accept,)
        return [{"target_accept": rate} for rate in rates]


def _restarted(history: History, remedy: str, stats: Arrays) -> History:
    discarded = history.discarded_divergences + int(stats["diverging"].sum())
    return replace(history, restarts=(*history.restarts, f"with {remedy}"), discarded_divergences=discarded)


def _some(posterior: Arrays, count: int = 12) -> list[Arrays]:
    """A few draws, spread over chains and iterations."""
    chains, draws = next(iter(posterior.values())).shape[:2]
    picks = enumerate(np.linspace(0, draws - 1, count).astype(int))
    return [{name: values[k % chains, draw] for name, values in posterior.items()} for k, draw in picks]
