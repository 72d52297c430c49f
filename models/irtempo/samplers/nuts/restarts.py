"""The rounds of a run, which starts again after a divergence or on a better ability grid."""

from collections.abc import Generator
from concurrent.futures import Executor
from dataclasses import replace
from typing import Protocol

import numpy as np

from irtempo.samplers.base import Arrays, Draws, History, MarkovSampler
from irtempo.samplers.nuts.chain import Diverged, Settings, growing
from irtempo.samplers.nuts.density import Density
from irtempo.samplers.progress import Progress

ACCEPTANCE_RATES = (0.8, 0.95, 0.99, 0.998)
"""Tried in turn while there are divergences."""


class Route(Protocol):
    """A posterior, made ready for NUTS.

    Attributes
    ----------
    attempts
        The settings to try in turn.
    most_steps
        The most leapfrog steps that a draw may take on average, were the chains to reach `max_draws`. A
        posterior that needs more stops sooner, so that a degenerate one costs no more than a hard one.
        Rounds that a later divergence undoes count too.
    """

    attempts: list[Settings]
    most_steps: float

    @property
    def density(self) -> Density:
        """What the chains sample."""

    def refine(self, values: Arrays) -> bool:
        """Improve the density if these draws show it to be inexact, and say whether they did."""

    def draws(self, values: Arrays, stats: Arrays, seed: np.random.SeedSequence, history: History) -> Draws:
        """The kept values as a sampler's result."""


def acceptance_rates(target_accept: float | None) -> list[Settings]:
    """The user's rate alone, or else ever higher ones."""
    return [
        {"target_accept": rate} for rate in (ACCEPTANCE_RATES if target_accept is None else [target_accept])
    ]


def rounds(
    route: Route,
    sampler: MarkovSampler,
    seed: np.random.SeedSequence,
    progress: Progress,
    executor: Executor | None,
) -> Generator[Draws]:
    """All draws since the last restart, after each round."""
    attempts, history = list(route.attempts), History()
    budget = route.most_steps * sampler.chains * sampler.max_draws
    while True:
        settings, last, steps = attempts[0], len(attempts) == 1, 0
        try:
            for values, stats in growing(
                route.density, sampler, settings, seed, progress, executor, strict=not last
            ):
                if route.refine(values):
                    history = _restarted(history, "with a better grid", int(stats["diverging"].sum()))
                    break
                if not last and stats["step_size"].mean() < 0.6 * settings.get("max_step_size", 0):
                    history = _restarted(history, "with smaller steps", 0)
                    del attempts[0]  # paths of so few and such short steps go nowhere
                    break
                yield route.draws(values, stats, seed.spawn(1)[0], history)
                steps = stats["n_steps"].sum()
                # The next round would add a quarter, and more draws cannot undo a divergence.
                if 1.25 * steps > budget or stats["diverging"].any():
                    return
            else:
                return
        except Diverged:
            if (budget := budget - steps) < steps:  # too little to get as far again, with smaller steps
                return
            history = _restarted(history, "with smaller steps", 1)
            del attempts[0]


def _restarted(history: History, remedy: str, divergences: int) -> History:
    discarded = history.discarded_divergences + divergences
    return replace(history, restarts=(*history.restarts, remedy), discarded_divergences=discarded)
