"""The design of a multistage test: its stages, modules and paths."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from numbers import Integral
from string import ascii_uppercase
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.advice import setting
from irtempo.errors import require_count
from irtempo.model import Cohort
from irtempo.timing.assembly.routing import JOINT

MOST_PATHS = 200


@dataclass(frozen=True)
class Stages:
    """For each stage, the abilities at which its modules are aimed, by name, and their length."""

    by_stage: list[dict[str, float]]
    stage_lengths: list[int]

    @classmethod
    def of(cls, stages: Sequence[Any] | None, length: Any, cohort: Cohort, panels: int) -> Self:
        """The design from the keywords of `assemble_panels`."""
        if stages is None:
            moderate, hard = cohort.ability_mean, cohort.ability_mean + cohort.ability_sd
            stages = [[moderate], [moderate, hard], [moderate, hard]]
        aims = [_aims(stage, cohort) for stage in stages] if np.iterable(stages) else []
        if len(aims) < 2 or len(aims[0]) > 1:
            raise ValueError(
                setting("stages") + " needs a first stage of one module, and at least one more stage."
            )
        if (paths := panels * math.prod(map(len, aims))) > MOST_PATHS:
            raise ValueError(f"The panels can have at most {MOST_PATHS} paths in all, not {paths:,}.")
        if not np.iterable(length):
            require_count(len(aims), length=length)
            length = [length // len(aims) + (stage < length % len(aims)) for stage in range(len(aims))]
        if len(length) != len(aims):
            raise ValueError(
                setting("length") + f" needs one number, or one for each of the {len(aims)} stages."
            )
        for items in length:
            require_count(length=items)
        named = [
            {f"{n}{ascii_uppercase[k]}": aim for k, aim in enumerate(stage)}
            for n, stage in enumerate(aims, 1)
        ]
        return cls(named, list(length))

    @cached_property
    def aims(self) -> dict[str, float]:
        """The ability of each module."""
        return {name: aim for stage in self.by_stage for name, aim in stage.items()}

    @cached_property
    def lengths(self) -> NDArray[np.intp]:
        """The number of items in each module."""
        return np.repeat(self.stage_lengths, [len(stage) for stage in self.by_stage])

    @cached_property
    def path_names(self) -> list[str]:
        """Every way to take one module of each stage."""
        return [JOINT.join(path) for path in product(*self.by_stage)]

    @cached_property
    def paths(self) -> NDArray:
        """Paths x modules: 1 where the path takes the module."""
        return np.array([[name in path for name in self.aims] for path in product(*self.by_stage)], float)

    @cached_property
    def contrasts(self) -> NDArray:
        """The differences between neighbours within a stage. Paths are equal in a sum if these all are 0."""
        module = dict(zip(self.aims, np.eye(len(self.aims)), strict=True))
        pairs = [module[one] - module[other] for stage in self.by_stage for one, other in pairwise(stage)]
        return np.reshape(pairs, (len(pairs), len(self.aims)))


def _aims(stage: Any, cohort: Cohort) -> list[float]:
    most = len(ascii_uppercase)
    if isinstance(stage, Integral) and 1 <= (count := int(stage)) <= most:
        middles = special.ndtri((np.arange(count) + 0.5) / count)
        return cohort.ability_at(cohort.ability_mean + cohort.ability_sd * middles).tolist()
    aims = np.asarray(stage)
    numbers = aims.ndim == 1 and aims.dtype.kind in "if" and np.isfinite(aims).all()
    if not (numbers and 1 <= len(np.unique(aims)) == len(aims) <= most):
        raise ValueError(
            "Each of the "
            + setting("stages")
            + f" is a count of 1 to {most} modules, or a list of as many different "
            f"abilities, not {stage!r}."
        )
    return sorted(aims.astype(float).tolist())
