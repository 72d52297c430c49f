"""The NUTS settings that users see, and the rounds of sampling."""

from collections.abc import Generator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from irtempo.model import Problem
from irtempo.model.standalone import StandaloneProblem
from irtempo.samplers.base import Arrays, Draws, MarkovSampler
from irtempo.samplers.chains import appended, run_chains
from irtempo.samplers.progress import Progress

if TYPE_CHECKING:
    from irtempo.samplers.nuts.geometry import Geometry

ACCEPTANCE_RATES = (0.8, 0.95, 0.99)
"""Tried in turn while there are divergences."""

WARM_UP = 150
EXTRA: dict[str, Any] = {}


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
        The acceptance rate to which the step size is tuned. By default .8, and more after divergences.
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
        progress.stage("Compiling (slow only the first time for each kind of model)")
        if isinstance(problem, StandaloneProblem):
            from irtempo.samplers.nuts.plain import plain_rounds

            yield from plain_rounds(self, problem, seed, progress, executor)
            return
        from irtempo.samplers.nuts.geometry import approximate
        from irtempo.samplers.nuts.grid import adequate
        from irtempo.samplers.nuts.persons import person_draws
        from irtempo.samplers.nuts.target import AUXILIARY, Target

        target = Target(problem)
        geometry = approximate(target)
        rates = list(ACCEPTANCE_RATES) if self.target_accept is None else [self.target_accept]
        while True:
            for posterior, stats in self._growing(geometry, rates[0], seed, progress, executor):
                grid = adequate(problem, geometry.grid, _some(posterior), tolerance=0.05)
                if grid != geometry.grid:
                    geometry = replace(geometry, grid=grid)
                    break
                if stats["diverging"].any() and len(rates) > 1:
                    del rates[0]
                    break
                hidden = {*AUXILIARY, *(name for name, dims in target.dims.items() if "person" in dims)}
                yield Draws(
                    posterior={name: values for name, values in posterior.items() if name not in hidden},
                    dims=target.dims,
                    coords=target.coords,
                    stats=stats,
                    persons=partial(
                        person_draws, problem, grid, posterior, seed.spawn(1)[0], progress, self.workers
                    ),
                )
                if stats["diverging"].any():
                    return  # more draws cannot undo a divergence
            else:
                return

    def _growing(
        self,
        geometry: "Geometry",
        rate: float,
        seed: np.random.SeedSequence,
        progress: Progress,
        executor: Executor | None,
    ) -> Generator[tuple[Arrays, Arrays]]:
        """All draws and statistics so far, after each round."""
        from irtempo.samplers.nuts.chain import run_chain

        generators = [np.random.default_rng(chain) for chain in seed.spawn(self.chains)]
        points = [rng.standard_normal(len(geometry.origin)) for rng in generators]
        posterior = stats = None
        for draws in self.schedule():
            tune = self.tune or WARM_UP
            settings = {"draws": draws, "tune": tune, "target_accept": rate, **EXTRA}
            progress.stage(
                "Sampling" if posterior is None else "Sampling further", self.chains * (tune + draws)
            )
            arguments = [
                (geometry, point, int(rng.integers(2**62)), settings)
                for point, rng in zip(points, generators, strict=True)
            ]
            stretches = run_chains(
                run_chain,
                arguments,
                steps=tune + draws,
                progress=progress,
                workers=self.workers,
                executor=executor,
            )
            posterior = appended(posterior, [stretch.values for stretch in stretches])
            stats = appended(stats, [stretch.stats for stretch in stretches])
            points = [stretch.last for stretch in stretches]
            yield posterior, stats


def _some(posterior: Arrays, count: int = 12) -> list[Arrays]:
    """A few draws, spread over chains and iterations."""
    chains, draws = next(iter(posterior.values())).shape[:2]
    picks = enumerate(np.linspace(0, draws - 1, count).astype(int))
    return [{name: values[k % chains, draw] for name, values in posterior.items()} for k, draw in picks]
