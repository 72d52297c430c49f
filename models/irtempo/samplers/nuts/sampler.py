"""The NUTS settings that users see."""

from collections.abc import Generator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from irtempo.advice import use
from irtempo.errors import listed
from irtempo.model import Problem
from irtempo.model.part import FrozenDict
from irtempo.samplers.base import Draws, MarkovSampler
from irtempo.samplers.progress import Progress

PYMC_SAMPLERS = ("nutpie", "pymc", "numpyro", "blackjax")


@dataclass(frozen=True, kw_only=True)
class NUTS(MarkovSampler):
    """The No-U-Turn sampler, the default. It serves every model and needs no tuning.

    Persons are integrated out, the rest is whitened by a Laplace approximation and sampled by nutpie, and
    persons are drawn afterwards. If a transition diverges, or the ability grid proves too coarse, sampling
    starts again with smaller steps or a better grid.

    Parameters
    ----------
    target_accept
        The acceptance rate to which the step size is tuned. By default about .8, and more after divergences.
    backend
        "pymc" gives the same model to stock `pm.sample`, which compiles it first and is many times slower.
    nuts_sampler, nuts
        For that backend, as in `pm.sample`: "nutpie", "pymc", "numpyro" or "blackjax", and a mapping of its
        options, such as ``{"max_treedepth": 12}``.
    """

    target_accept: float | None = None
    backend: Literal["irtempo", "pymc"] = "irtempo"
    nuts_sampler: Literal["nutpie", "pymc", "numpyro", "blackjax"] | None = None
    nuts: Mapping[str, float | str] = FrozenDict()

    general: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target_accept is not None and not 0 < self.target_accept < 1:
            raise ValueError(f"target_accept must lie between 0 and 1, got {self.target_accept}.")
        self._set(nuts=FrozenDict(self.nuts))
        if self.backend not in ("irtempo", "pymc"):
            raise ValueError(f"backend must be 'irtempo' or 'pymc', got {self.backend!r}.")
        if self.nuts_sampler not in (None, *PYMC_SAMPLERS):
            raise ValueError(
                f"nuts_sampler must be one of {listed(PYMC_SAMPLERS)}, got {self.nuts_sampler!r}."
            )
        if (self.nuts_sampler or self.nuts) and self.backend != "pymc":
            raise ValueError(
                "nuts_sampler and nuts are for pm.sample, so they need " + use(backend="pymc") + "."
            )
        if not all(isinstance(value, int | float | str) for value in self.nuts.values()):
            raise ValueError("nuts takes only numbers and words, since it is stored with the fit.")

    def rounds(
        self, problem: Problem, seed: np.random.SeedSequence, progress: Progress, executor: Executor | None
    ) -> Generator[Draws]:
        progress.stage("Setting up the model")
        if self.backend == "pymc":
            from irtempo.samplers.nuts.stock import stock_rounds

            yield from stock_rounds(problem, self, seed, progress, executor)
            return
        from irtempo.samplers.nuts import integrated, plain, restarts

        route: restarts.Route = (
            plain.Plain(problem, self, self.target_accept)
            if problem.standalone
            else integrated.Integrated(problem, self, self.target_accept, progress)
        )
        yield from restarts.rounds(route, self, seed, progress, executor)
