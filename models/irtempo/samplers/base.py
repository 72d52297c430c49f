"""What every sampler takes and gives."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from irtempo.errors import require_count
from irtempo.model import Part, Problem
from irtempo.samplers.progress import Progress

type Arrays = dict[str, NDArray]
"""Variables by name, each shaped (chain, draw, ...)."""

MOST_PERSON_VALUES = 25_000_000
"""Beyond this many values of ability or of speed, their draws are thinned."""


@dataclass(frozen=True, kw_only=True)
class History:
    """How a run came by its draws.

    Attributes
    ----------
    restarts
        Why sampling started again, for each time that it did.
    discarded_divergences
        How many divergences there were in the draws that those restarts threw away.
    grid_nodes, grid_reach
        The final ability grid: so many nodes, out to so many population SDs. 0 if there is none.
    grid_capped
        Whether that grid is still too coarse, and can get no finer.
    """

    restarts: tuple[str, ...] = ()
    discarded_divergences: int = 0
    grid_nodes: int = 0
    grid_reach: float = 0.0
    grid_capped: bool = False


@dataclass(frozen=True, kw_only=True)
class Draws:
    """All draws so far, without warm-up.

    Attributes
    ----------
    posterior
        Every item parameter, fixed ones too, and every hyperparameter that is estimated.
    dims, coords
        The dimensions of each variable after chain and draw, and labels beyond those of the `Problem`.
    stats
        The sampler's statistics, such as `diverging`.
    persons
        Called once, after the last round. It gives `ability` and `speed` in blocks of consecutive persons,
        each shaped (chain, draw, persons).
    person_stride
        Persons go with every so-manyth draw.
    auxiliary
        Free variables of the PyMC model that only serve to build others. No table or verdict has them.
    history
        What happened on the way that the draws no longer show.
    problem
        What was sampled, if the sampler may have settled something that the model left to the data.
    """

    posterior: Arrays
    dims: Mapping[str, Sequence[str]]
    persons: Callable[[], Iterable[Arrays]]
    coords: Mapping[str, Any] = field(default_factory=dict)
    stats: Arrays = field(default_factory=dict)
    person_stride: int = 1
    auxiliary: Arrays = field(default_factory=dict)
    history: History = History()
    problem: Problem | None = None


@dataclass(frozen=True, kw_only=True)
class Sampler(Part, ABC):
    """A way to draw from the posterior."""

    approximate: ClassVar[bool] = False
    general: ClassVar[bool] = False
    """Whether it also serves `Standalone` models, which only declare themselves in PyMC."""

    def check(self, problem: Problem) -> None:
        """Raise `ValueError`, before any work, if this sampler cannot serve the problem."""
        return None

    @abstractmethod
    def rounds(
        self, problem: Problem, seed: np.random.SeedSequence, progress: Progress, executor: Executor | None
    ) -> Generator[Draws]:
        """Give all draws so far after each round, until the caller is content or the cap is met."""


@dataclass(frozen=True, kw_only=True)
class MarkovSampler(Sampler):
    """A sampler that runs chains.

    Parameters
    ----------
    chains
        How many independent chains to run.
    draws
        Draws to keep from each chain. By default sampling goes on until the chains have converged.
    max_draws
        Where that default gives up.
    tune
        Warm-up iterations for each chain. By default the sampler chooses.
    cores
        Chains to run at once; by default as many as there are CPUs. The draws do not depend on it.
    """

    chains: int = 4
    draws: int | None = None
    max_draws: int = 10_000
    tune: int | None = None
    cores: int | None = None

    def __post_init__(self) -> None:
        for name, least in {"chains": 1, "draws": 4, "max_draws": 4, "tune": 1, "cores": 1}.items():
            if (value := getattr(self, name)) is not None:
                require_count(least, **{name: value})

    @property
    def workers(self) -> int:
        """How many chains run at once."""
        available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(self.chains, self.cores or available or 1)

    def schedule(self, first: int = 1000) -> Iterator[int]:
        """How many draws each round adds to each chain: about a quarter more each time, up to the cap."""
        if self.draws is not None:
            yield self.draws
            return
        total = 0
        while total < self.max_draws:
            more = min(total // first * first // 4 or first, self.max_draws - total)
            total += more
            yield more
