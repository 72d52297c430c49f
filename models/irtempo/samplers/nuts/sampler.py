"""The NUTS settings that users see."""

from collections.abc import Generator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from irtempo.model import Problem
from irtempo.other_models.standalone import StandaloneProblem
from irtempo.samplers.base import Draws, MarkovSampler
from irtempo.samplers.progress import Progress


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
        from irtempo.samplers.nuts import integrated, plain, restarts

        route: restarts.Route = (
            plain.Plain(problem, self, self.target_accept)
            if isinstance(problem, StandaloneProblem)
            else integrated.Integrated(problem, self, self.target_accept, progress)
        )
        yield from restarts.rounds(route, self, seed, progress, executor)
