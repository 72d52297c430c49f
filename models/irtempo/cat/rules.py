"""The selection rules compared by Choe, Kern and Chang (2018).

A rule gives every item an index for every person, and the eligible item with the largest index is chosen.
The indices here are the logs of the published ones. Below, I is the information at the current ability
estimate, and E the expected time at the current speed estimate.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from irtempo.cat.pool import Pool
from irtempo.cat.state import State
from irtempo.errors import require_count
from irtempo.model.part import Part, require_positive

type Selector = Callable[[State], ArrayLike]
"""A `Rule`, or any function from a `State` to indices of shape (persons, items)."""


class Rule(Part, ABC):
    """A selection rule with settings. A rule of your own can simply be a function of a `State`."""

    uses_times: ClassVar[bool] = False
    gives_logs: ClassVar[bool] = False
    """Whether the index is the log of what an item is worth. A shadow test maximises the sum of worths."""

    @abstractmethod
    def __call__(self, state: State) -> NDArray:
        """The index of each item for each person."""

    def groups(self, pool: Pool) -> NDArray[np.intp] | None:
        """If the test runs in stages, the stage in which each item may be given."""
        return None

    def __str__(self) -> str:
        shown = {name: value for name, value in vars(self).items() if isinstance(value, Real)}
        settings = [f"{name}={value:g}" for name, value in shown.items()]
        return type(self).__name__ + (f"({', '.join(settings)})" if settings else "")


@dataclass(frozen=True)
class MI(Rule):
    """Maximum information: the largest I."""

    gives_logs = True

    def __call__(self, state: State) -> NDArray:
        return state.log_information


@dataclass(frozen=True)
class MIT(Rule):
    """Maximum information per unit of time: the largest I / E."""

    uses_times = gives_logs = True

    def __call__(self, state: State) -> NDArray:
        return state.log_information - _log_size(state.relative_time())


@dataclass(frozen=True)
class ASB(Rule):
    """a-stratification with b-blocking: in the current stratum, the difficulty nearest to the ability.

    The items are sorted by difficulty and cut into blocks, each of which gives its least discriminating item
    to the first stratum, the next to the second, and so on (Chang, Qian and Ying, 2001). The test runs
    through the strata in equal stages, and so keeps the best items for when the ability is roughly known.
    """

    strata: int = 5

    gives_logs = True

    def __post_init__(self) -> None:
        require_count(strata=self.strata)

    def __call__(self, state: State) -> NDArray:
        return -_log_size(state.difficulty_gap)

    def groups(self, pool: Pool) -> NDArray[np.intp]:
        block = _ranks(pool.difficulty) // self.strata
        rank = np.argsort(np.lexsort((pool.parameter("discrimination"), block))) % self.strata
        return ((rank + 0.5) * self.strata / np.bincount(block)[block]).astype(np.intp)


@dataclass(frozen=True)
class ASBT(ASB):
    """`ASB` with time: in the current stratum, the least abs(ability - difficulty) E."""

    uses_times = True

    def __call__(self, state: State) -> NDArray:
        return super().__call__(state) - _log_size(state.relative_time())


@dataclass(frozen=True)
class BMIT(MIT):
    """`MIT` within partitions of the bank by time intensity, used in equal stages from short to long."""

    partitions: int = 2

    def __post_init__(self) -> None:
        require_count(partitions=self.partitions)

    def groups(self, pool: Pool) -> NDArray[np.intp]:
        return even_parts(len(pool), self.partitions)[_ranks(pool.time_intensity)]


@dataclass(frozen=True)
class MIB(Rule):
    """Maximum information with beta-matching: the largest I / abs(ln(median time / reference_time)).

    Parameters
    ----------
    reference_time
        The median time to aim at, in seconds. By default it is the bank's typical time, which makes the rule
        independent of the time unit. The paper has 1.
    """

    reference_time: float | None = None

    uses_times = gives_logs = True

    def __post_init__(self) -> None:
        _check_reference(self.reference_time)

    def __call__(self, state: State) -> NDArray:
        return state.log_information - _log_size(state.log_median_time(self.reference_time))


@dataclass(frozen=True)
class GMIT(Rule):
    """Generalized `MIT`: the largest I / abs(E / reference_time - v)^w.

    Fast persons get long items and slow persons short ones, so that total times even out.

    Parameters
    ----------
    v
        The expected time to aim at, as a multiple of `reference_time`.
    w
        How hard to aim. GMIT(v, 0) is `MI`, and GMIT(0, 1) is `MIT`.
    reference_time
        In seconds. By default it is the bank's typical time, which makes the rule independent of the time
        unit. The paper has 1.

    Examples
    --------
    >>> print(GMIT(v=1.1, w=0.5))
    GMIT(v=1.1, w=0.5)
    """

    v: float = 1.1
    w: float = 0.5
    reference_time: float | None = None

    uses_times = gives_logs = True

    def __post_init__(self) -> None:
        if not (0 <= self.v < np.inf and 0 <= self.w < np.inf):
            raise ValueError(f"v and w must be finite and at least 0, got v={self.v} and w={self.w}.")
        _check_reference(self.reference_time)

    def __call__(self, state: State) -> NDArray:
        miss = _log_size(state.relative_time(self.reference_time) - np.float32(self.v))
        return state.log_information - np.float32(self.w) * miss


@dataclass(frozen=True)
class Random(Rule):
    """Any eligible item, with equal chances: the reference for even use of the bank."""

    def __call__(self, state: State) -> NDArray:
        return np.zeros(len(state.bank), np.float32)  # all tie


RULES = {rule.__name__: rule for rule in (MI, MIT, ASB, ASBT, BMIT, MIB, GMIT, Random)}


def rule_name(rule: Selector) -> str:
    """A rule's label in tables and messages."""
    return str(rule) if isinstance(rule, Rule) else getattr(rule, "__name__", type(rule).__name__)


def even_parts(total: int, parts: int) -> NDArray[np.intp]:
    """The part of each of `total` things in a row, split as evenly as possible with larger parts first.

    Examples
    --------
    >>> even_parts(5, 3).tolist()
    [0, 0, 1, 1, 2]
    """
    parts = min(parts, total)
    return np.repeat(np.arange(parts), total // parts + (np.arange(parts) < total % parts))


def _log_size(values: NDArray) -> NDArray:
    """ln abs(values), floored so that exact matches win and the rest of the index ranks them."""
    size = np.abs(values)
    size += np.float32(1e-12)
    return np.log(size, out=size)


def _ranks(values: NDArray) -> NDArray[np.intp]:
    return np.argsort(np.argsort(values, kind="stable"))


def _check_reference(reference_time: float | None) -> None:
    if reference_time is not None:
        require_positive(reference_time=reference_time)
