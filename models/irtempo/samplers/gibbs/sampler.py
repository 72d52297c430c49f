"""The Gibbs sampler's settings, and its rounds of sampling."""

from collections.abc import Generator, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from irtempo.errors import require_count
from irtempo.model import Problem
from irtempo.model.problem import DIMS
from irtempo.samplers.base import MOST_PERSON_VALUES, Arrays, Draws, MarkovSampler
from irtempo.samplers.chains import appended, run_chains
from irtempo.samplers.gibbs.scope import require_implemented
from irtempo.samplers.progress import Progress

FEWEST_PERSON_DRAWS = 50
"""Thinning leaves each chain at least half this many."""


@dataclass(frozen=True, kw_only=True)
class Gibbs(MarkovSampler):
    """Van der Linden's (2007) Gibbs sampler, for the normal ogive with lognormal times.

    It targets the same posterior as NUTS and shares no numerics with it, so each checks the other: see
    `compare_samplers`.

    Parameters
    ----------
    accelerate
        Whether to integrate the latent responses out and to add joint moves and jumps between modes. False
        runs only the paper's ten steps, which mix far more slowly.
    thin
        Sweeps for each draw, in warm-up too. By default 1 for large data and up to 10 for small data, where
        sweeps are cheap and mix less well.
    """

    accelerate: bool = True
    thin: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.thin is not None:
            require_count(thin=self.thin)

    def check(self, problem: Problem) -> None:
        require_implemented(problem)

    def rounds(
        self, problem: Problem, seed: np.random.SeedSequence, progress: Progress, executor: Executor | None
    ) -> Generator[Draws]:
        from irtempo.samplers.gibbs.accelerated.chain import Chain
        from irtempo.samplers.gibbs.accelerated.layout import arrange_data, arrange_priors, named

        data, priors = arrange_data(problem), arrange_priors(problem)
        thin = int(self.thin or np.clip(100_000 // len(problem.data.item), 1, 10))
        tune = self.tune or (150 if self.accelerate else 1000)
        chains = [
            Chain.start(problem, data, priors, own, self.accelerate, thin) for own in seed.spawn(self.chains)
        ]
        run = partial(run_chains, progress=progress, workers=self.workers, executor=executor)
        progress.stage("Setting up the model")
        chains[0].sweep(0)
        progress.stage("Warming up", tune * self.chains)
        chains = run(Chain.warm_up, [(chain, tune) for chain in chains], steps=tune)

        dims = DIMS | dict.fromkeys(problem.model.item_names, ("item",))
        posterior, persons, total, stride = None, _no_persons(self.chains, problem), 0, 1
        room = max(MOST_PERSON_VALUES // (self.chains * len(problem.data.persons)), FEWEST_PERSON_DRAWS)
        for draws in self.schedule():
            while total + draws > stride * room:
                persons, stride = persons[:, ::2], 2 * stride
            progress.stage(f"Sampling draws {total + 1:,} to {total + draws:,}", draws * self.chains)
            kept = range(-total % stride, draws, stride)
            results = run(Chain.sample, [(chain, draws, kept) for chain in chains], steps=draws)
            chains, total = [chain for chain, _ in results], total + draws
            persons = np.concatenate([persons, [trace["persons"] for _, trace in results]], axis=1)
            posterior = appended(posterior, [named(trace, problem, priors) for _, trace in results])
            del results
            yield Draws(
                posterior=posterior,
                dims={name: dims.get(name, ()) for name in posterior},
                persons=partial(_person_blocks, persons, problem),
                person_stride=stride,
            )


def _no_persons(chains: int, problem: Problem) -> NDArray:
    return np.empty((chains, 0, 2, len(problem.data.persons)), dtype=np.float32)


def _person_blocks(persons: NDArray, problem: Problem, size: int = 2048) -> Iterator[Arrays]:
    traits = {"ability": problem.model.response, "speed": problem.model.time}
    for first in range(0, persons.shape[-1], size):
        block = persons[..., first : first + size]
        yield {name: block[:, :, row] for row, name in enumerate(traits) if traits[name] is not None}
