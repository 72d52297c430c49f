"""The total time that persons took, and whether it shows them working against a limit.

A limit shortens the very times by which it would be judged: people hurry so as to finish just within it.
Their totals then pile up under the limit and stop short above it, which no model is needed to see.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from irtempo.data.records import Status
from irtempo.data.response_data import ResponseData
from irtempo.data.statistics import hypergeometric

TOLERATED_RISK = 0.05
"""The share who may run out of time under a limit that is called enough."""

FEWEST_TOTALS = 10

NEAR = 0.8
"""Totals leave out instructions, breaks and an interrupted item, so this share of a limit counts as near."""

_WIDTHS, _ABOVE = np.array([0.05, 0.15, 0.45]), 0.5
"""Of the windows under and above a ceiling, in SDs of log totals."""

_SEARCH = 40
"""Searching for the ceiling is like making about so many independent tests."""

_EXCESS, _DROP = 1.25, 0.5
"""Totals are never quite lognormal. A pile must exceed this multiple of what is expected under the ceiling,
and fall short of that multiple above it."""

_LEAST_PILE = 0.02
"""The excess that matters, as a share of persons."""


def time_taken(data: ResponseData) -> pd.DataFrame:
    """By person: the sum of the recorded `seconds`, and whether the person `stopped` before the end.

    Where all had one test in one order, a blank last item counts as stopping, however blanks were read.
    """
    size = len(data.persons)
    seconds = np.bincount(data.times.person, data.times.seconds, size)
    stopped = np.bincount(data.person[data.status == Status.NOT_REACHED.value], minlength=size) > 0
    if data.order is data.item and is_one_test(data):
        stopped |= np.bincount(data.person[data.item == data.item.max()], minlength=size) == 0
    columns = {"seconds": np.where(seconds > 0, seconds, np.nan), "stopped": stopped & data.measured}
    return pd.DataFrame(columns, index=data.persons)


def require_limit(limit: float) -> None:
    """Refuse a limit that is no number of seconds."""
    if not 0 < limit < np.inf:
        raise ValueError(f"The limit must be a positive number of seconds, got {limit}.")


def is_one_test(data: ResponseData) -> bool:
    """Whether everybody was meant to take all items once, as against forms, adaptive tests and trials."""
    shares = np.bincount(data.person, minlength=len(data.persons))[data.measured] / len(np.unique(data.item))
    return not data.repeats.size and bool(np.median(shares) >= 0.9 or np.mean(shares == 1) >= 0.2)


class Sign(NamedTuple):
    """The persons who show a sign of pressure among the totals from `start` to `end` seconds."""

    start: float
    end: float
    observed: int
    expected: float
    p: float


@dataclass(frozen=True)
class Pressure:
    """What the totals of some `persons` say of a limit, which may be unknown.

    Attributes
    ----------
    signs
        By name: "pile-up", of totals under a ceiling; "stopped", before the end, among the longest totals;
        and, with a stated limit, "over the limit". Each is there if it could be looked for.
    found
        The names of those that show pressure.
    """

    persons: int
    signs: dict[str, Sign]
    found: tuple[str, ...]

    @classmethod
    def of(cls, data: ResponseData, limit: float | None = None, level: float = 0.01) -> "Pressure":
        """Look for the signs, each with at most the chance `level` of a false alarm."""
        taken = time_taken(data).dropna()
        seconds, stopped = taken["seconds"].to_numpy(), taken["stopped"].to_numpy()
        signs, found, tolerated = {}, [], TOLERATED_RISK * len(seconds)
        if (pile := _pile_up(seconds, limit, _chance_spread(data))) is not None:
            signs["pile-up"] = pile
            found += ["pile-up"] * (pile.p < level)
        if stopped.any():
            signs["stopped"] = late = _stopped_late(seconds, stopped, limit)
            # Near a stated limit, so many who stop are a fact that needs no test.
            found += ["stopped"] * (late.observed > tolerated and (limit is not None or late.p < level))
        if limit is not None and len(seconds):
            over = int(np.sum(seconds >= limit))
            signs["over the limit"] = Sign(limit, max(limit, seconds.max()), over, np.nan, np.nan)
            found += ["over the limit"] * (over > tolerated)
        return cls(len(seconds), signs, tuple(found))

    @property
    def ceiling(self) -> float | None:
        """The seconds at which a limit seems to have cut the recorded times short, if one did."""
        return next((self.signs[name].end for name in self.found if name != "over the limit"), None)


def _chance_spread(data: ResponseData) -> float:
    """The SD of log totals if all had one speed. Where nearly all hurry, their totals lie closer."""
    person, item, seconds, _ = data.times
    if not len(item):
        return 0.0
    usual = pd.Series(seconds).groupby(item).transform("median").to_numpy()
    timed = np.bincount(person) > 0
    squares, totals = (np.bincount(person, values)[timed] for values in ((seconds - usual) ** 2, seconds))
    return float(np.median(np.sqrt(squares) / totals))


def _pile_up(seconds: NDArray, limit: float | None, least_sd: float) -> Sign | None:
    """The window that most exceeds a lognormal distribution of totals, and that few totals follow."""
    if len(seconds) < FEWEST_TOTALS:
        return None
    # Those who gave up, guessed or had a short form would make all the others look like a pile.
    logs = np.sort(np.log(seconds[seconds > np.quantile(seconds, 0.75) / 2]))
    tame, size = np.clip(logs, *np.quantile(logs, [0.01, 0.99])), len(logs)
    if (sd := max(tame.std(ddof=1), least_sd)) < 1e-6:
        return None
    ends = np.quantile(logs, np.linspace(0.7, 1, 61), method="higher")
    tests = np.full(len(ends), _SEARCH)
    if limit is not None:
        ends, tests = np.r_[np.log(limit), ends], np.r_[2 * len(_WIDTHS), 2 * tests]
    edges = np.array(np.broadcast_arrays(ends - sd * _WIDTHS[:, None], ends, ends + sd * _ABOVE))
    inside, above = np.diff(np.searchsorted(logs, edges + 1e-12), axis=0)
    share, next_share = np.diff(special.ndtr((edges - tame.mean()) / sd), axis=0) + 1e-12
    # A ceiling that was sought in the data has a total at its edge by construction.
    counted = inside - (np.arange(len(ends)) >= (limit is not None))
    piled = special.bdtrc(counted - 1, size, np.minimum(_EXCESS * share, 1)) * tests
    cliff = special.bdtr(above, inside + above, _DROP * next_share / (share + _DROP * next_share))
    excess = inside - size * share
    p = np.where((cliff < 0.05) & (excess > _LEAST_PILE * len(seconds)), np.minimum(piled, 1), 1.0)
    # Of the windows that are beyond doubt, the one with most excess tells the size of the pile.
    best = np.unravel_index(np.lexsort((-excess.ravel(), np.maximum(p, 1e-6).ravel()))[0], p.shape)
    if limit is not None and p[best[0], 0] <= max(p[best], 1e-6):
        best = best[0], np.intp(0)
    start, end = np.exp(edges[:2, *best])
    return Sign(start, end, int(inside[best]), size * share[best], float(p[best]))


def _stopped_late(seconds: NDArray, stopped: NDArray[np.bool_], limit: float | None) -> Sign:
    """Those who run out of time have the longest totals, and those who give up do not."""
    end = np.quantile(seconds, 0.95) if limit is None else limit
    late = seconds >= NEAR * end
    observed = int(np.sum(stopped & late))
    p = min(hypergeometric(len(seconds), int(stopped.sum()), int(late.sum()))[observed:].sum(), 1)
    return Sign(NEAR * end, end, observed, stopped.mean() * late.sum(), float(p))
