"""A normal curve in place of the posterior: quick estimates with standard errors."""

from collections.abc import Generator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from irtempo.advice import call, use
from irtempo.model import Problem
from irtempo.samplers.base import Draws, Sampler
from irtempo.samplers.progress import Progress

DRAWS = 1000
MOST_GUESSED_ITEMS = 500
LEAST_PERSON_DRAWS = 50
PERSON_VALUES = 250_000
"""Persons are drawn for as many of the draws as make this many values. Their table does not rest on them."""


@dataclass(frozen=True, kw_only=True)
class Laplace(Sampler):
    """Approximate estimates and standard errors, for large data and first looks.

    Persons are integrated out as under `NUTS`. The posterior of the rest is replaced by a normal curve with
    the curvature at its peak, moved to allow for skew. No chains run: the fit holds 1,000 draws from that
    curve, and says that it is approximate. The more answers an item has, the better the approximation.

    It serves one ability, with lognormal times that no time limit censors, or with no times.
    """

    approximate: ClassVar[bool] = True

    def check(self, problem: Problem) -> None:
        response, time, items = problem.model.response, problem.model.time, len(problem.data.items)
        if response is not None and response.guessing_prior and items > MOST_GUESSED_ITEMS:
            raise ValueError(
                f"Laplace estimates guessing for at most {MOST_GUESSED_ITEMS} items, not {items:,}. "
                "Fix guessing at a number, or use " + use(sampler=call("NUTS")) + "."
            )
        if problem.model.dimensions:
            obstacle = "several abilities"
        elif time is None or problem.speed_in_closed_form:
            return
        elif time.normal_form(problem.start) is None:
            obstacle = f"{type(time).__name__} times"
        else:
            obstacle = "times that are censored at a time limit"
        raise ValueError(
            f"Laplace cannot fit {obstacle}, because it needs the persons to be integrated out. "
            "Use " + use(sampler=call("NUTS")) + "."
        )

    def rounds(
        self, problem: Problem, seed: np.random.SeedSequence, progress: Progress, executor: Executor | None
    ) -> Generator[Draws]:
        progress.stage("Setting up the model")
        from irtempo.samplers.nuts.normal import balanced_normals, fitted_normal, values_at
        from irtempo.samplers.nuts.persons import with_persons
        from irtempo.samplers.nuts.target import Target

        target = Target(problem)
        progress.stage("Approximating the posterior")
        geometry, (for_items, for_persons) = fitted_normal(target), seed.spawn(2)
        points = balanced_normals(np.random.default_rng(for_items), DRAWS, len(geometry.origin))
        recorded = values_at(geometry, points)
        stride = min(-(-DRAWS * len(problem.data.persons) // PERSON_VALUES), DRAWS // LEAST_PERSON_DRAWS)
        yield with_persons(geometry, recorded, {}, for_persons, progress, workers=1, stride=stride)
