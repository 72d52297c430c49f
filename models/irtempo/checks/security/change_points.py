"""A sudden change of speed or of accuracy within a person's test."""

from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.checks.assumptions import presentation_order
from irtempo.checks.groups import Groups, ratio
from irtempo.checks.result import Check, NotCheckable, check
from irtempo.checks.screening import FDR, Null, Screening, chi_square_score
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData
from irtempo.data.audit.adaptive import is_tailored
from irtempo.model import against_grid
from irtempo.model.cells import person_blocks, starts_of

FEWEST_CELLS = 10
TRIM, _SHORTEST = 0.1, 3
"""Each part holds at least this share of the person's items, and this many."""

_NODES, _BLOCK = np.linspace(-4, 4, 33), 64
_BOUNDS = np.arange(0.01, 10, 0.02)


@check("Change points")
def change_points(
    source: Source,
    data: ResponseData | None = None,
    *,
    position: str | None = None,
    fdr: float = FDR,
    null: Null = "auto",
) -> Check:
    """Find persons whose speed or ability jumps at some point, as when help arrives or time runs out.

    For each trait the statistic is the largest signed root of the likelihood ratio between the parts before
    and after a point (Sinharay, 2016). The p-values allow for that search, and are joined by Fisher's method.
    The parameters are those of `speed_trend`.

    Returns
    -------
    Check
        By person, for `speed` and for `ability`: the `_position` at which the later part starts, the
        `_change` there, and the signed `_statistic`.
    """
    subject = Subject.of(source, data)
    order, assumed = presentation_order(subject.data, position)
    if assumed and is_tailored(subject.data):
        raise NotCheckable("Each person had items of their own, and no column says in which order.")
    found = {"speed": _of_speed(subject, order)} if subject.has("time") or not subject.has("response") else {}
    if subject.has("response") and not subject.bank.dimensions:
        found["ability"] = _of_ability(subject, order)
    order = order + (subject.data.order is subject.data.item and position is None)  # items count from 1
    evidence, logs = {}, np.full((2, len(subject.data.persons)), np.nan)
    for log_p, (trait, (sequence, z, change, information)) in zip(logs, found.items(), strict=False):
        best = sequence.largest(z)
        for name, values in ("position", order[sequence.cells]), ("change", change), ("statistic", z):
            evidence[f"{trait}_{name}"] = np.append(values, np.nan)[best]
        size = np.abs(evidence[f"{trait}_statistic"])
        if trait == "ability":  # on few answers a likelihood ratio runs high, as in Bartlett's correction
            size = size / np.sqrt(1 + ratio(2, np.diff(sequence.starts)))
        log_p[:] = sequence.log_p(size, information)
    z = chi_square_score(-2 * np.nansum(logs, axis=0), 2 * (~np.isnan(logs)).sum(axis=0))
    screening = Screening.of(z, fdr, null, too_few=f"Nobody has {FEWEST_CELLS} answers or times.")
    remarks = ["No column gives positions, so the order of the items was taken as the order shown."] * assumed
    return screening.of_persons(
        subject.person_table(evidence), "a sudden change of speed or accuracy", *remarks
    )


class _Sequence(NamedTuple):
    """Some `cells` by person and position, and at which of them a later part may start."""

    cells: NDArray[np.intp]
    persons: Groups
    starts: NDArray
    allowed: NDArray[np.bool_]

    @classmethod
    def of(cls, data: ResponseData, order: NDArray, values: NDArray) -> Self:
        cells = np.flatnonzero(~np.isnan(order + values))
        cells = cells[np.lexsort((order[cells], data.person[cells]))]
        person = data.person[cells].astype(np.intp)
        starts = starts_of(person, len(data.persons))
        before, length = np.arange(len(cells)) - starts[person], np.diff(starts)[person]
        allowed = np.minimum(before, length - before) >= np.maximum(np.floor(TRIM * length), _SHORTEST)
        allowed &= (length >= FEWEST_CELLS) & (np.diff(order[cells], prepend=np.nan) > 0)
        return cls(cells, Groups(person, len(data.persons)), starts, allowed)

    def parts(self, values: NDArray, rows: slice | None = None) -> tuple[NDArray, NDArray]:
        """For each cell of some persons, the sums over the person's earlier cells and over the rest."""
        starts = self.starts if rows is None else self.starts[rows.start : rows.stop + 1]
        running = np.zeros((len(values) + 1, *values.shape[1:]))
        np.cumsum(values, axis=0, out=running[1:])
        first, last = (
            np.repeat(running[e - starts[0]], np.diff(starts), axis=0) for e in (starts[:-1], starts[1:])
        )
        return running[:-1] - first, last - running[:-1]

    def largest(self, z: NDArray) -> NDArray[np.intp]:
        """For each person, where the statistic is largest in size; -1 if it is nowhere allowed."""
        size, person = np.where(self.allowed, np.abs(z), np.nan), self.persons.of_cell
        top, best = np.full(self.persons.size, np.nan), np.full(self.persons.size, -1)
        np.fmax.at(top, person, size)
        where = np.flatnonzero(size == top[person])[::-1]
        best[person[where]] = where
        return best

    def log_p(self, size: NDArray, information: NDArray) -> NDArray:
        """Of a largest statistic of this size.

        In the logit of the information that has passed, the statistics are an Ornstein-Uhlenbeck process.
        Seeing it at steps only is like widening its bounds by 0.583 SDs of a step (Siegmund, 1985).
        """
        before, after = (part[self.allowed] + 1e-9 for part in self.parts(information))
        person = self.persons.of_cell[self.allowed]
        step = np.where(np.diff(person) == 0, np.diff(np.log(before / after)), 0).clip(0, 1)
        span, jumps = (np.bincount(person[1:], step**power, len(size)) for power in (1, 1.5))
        bound = size + 0.583 * np.nan_to_num(ratio(jumps, span))
        log_rate, log_start = (np.interp(bound, _BOUNDS, values) for values in _escape())
        p = np.maximum(-np.expm1(log_start - np.exp(log_rate) * span / 2), 2 * special.ndtr(-size))
        return np.log(p.clip(1e-300, 1 - 1e-9)) - np.maximum(bound**2 - _BOUNDS[-1] ** 2, 0) / 2


@cache
def _escape() -> tuple[NDArray, NDArray]:
    """For each of the `_BOUNDS`, log r and log c, where the process stays within it with chance c exp(-r t).

    The mean time to escape from a point stands in for the leading eigenfunction, in Rayleigh's quotient.
    """
    density = np.exp(-(_BOUNDS**2) / 2)
    slope = np.sqrt(np.pi / 2) * special.erf(_BOUNDS / np.sqrt(2)) / density
    time = np.cumsum(slope) - slope / 2
    shape = np.maximum(1 - time / time[:, None], 0)
    first, second = shape @ density / density.sum(), shape**2 @ density / density.sum()
    first, second = np.maximum(first, 1e-9), np.maximum(second, 1e-9)
    start = np.where(_BOUNDS < 6, np.log(first**2 / second), 0)
    return np.log(first / second / (time * (_BOUNDS[1] - _BOUNDS[0]))), start


def _of_speed(subject: Subject, order: NDArray) -> tuple[_Sequence, NDArray, NDArray, NDArray]:
    """For each cell: the statistic and the change if the later part starts there, and its information."""
    times = subject.times
    sequence = _Sequence.of(subject.data, order, times.within)
    sensitivity, within = times.sensitivity[sequence.cells], times.within[sequence.cells]
    (before, after), (early, late) = sequence.parts(sensitivity**2), sequence.parts(-sensitivity * within)
    change = ratio(late, after) - ratio(early, before)
    return sequence, change / np.sqrt(ratio(1, before) + ratio(1, after)), change, sensitivity**2


def _of_ability(subject: Subject, order: NDArray) -> tuple[_Sequence, NDArray, NDArray, NDArray]:
    """As `_of_speed`, with the maxima of the likelihood on a grid."""
    answers, cells, cohort = subject.answers, subject.cells, subject.bank.cohort
    sequence = _Sequence.of(subject.data, order, answers.observed)
    nodes = cohort.ability_mean + cohort.ability_sd * _NODES
    items = cells.parameters(subject.bank.parameters)
    table = subject.response.log_probabilities(
        against_grid({k: items[k] for k in subject.response.names}), nodes
    )
    answer = (np.cumsum(~np.isnan(answers.observed)) - 1)[sequence.cells]
    category, slot = cells.answers.category[answer], cells.answers.item[answer]
    z, change = np.empty((2, len(answer)))
    for rows in person_blocks(sequence.starts, _BLOCK):
        span = slice(sequence.starts[rows.start], sequence.starts[rows.stop])
        before, after = sequence.parts(table[category[span], slot[span]], rows)
        (early, first), (late, second), (_, whole) = map(_peak, (before, after, before + after))
        change[span] = (late - early) * (nodes[1] - nodes[0])
        z[span] = np.sign(change[span]) * np.sqrt(2 * np.maximum(first + second - whole, 0))
    return sequence, z, change, (answers.slope**2 / answers.variance)[sequence.cells]


def _peak(values: NDArray) -> tuple[NDArray, NDArray]:
    """For each row, the place and height of the maximum of a parabola through its highest values."""
    rows, top = np.arange(len(values)), values.argmax(axis=1)
    node = top.clip(1, values.shape[1] - 2)
    left, middle, right = (values[rows, node + step] for step in (-1, 0, 1))
    slope, bend = (right - left) / 2, 2 * middle - left - right
    offset = np.where(bend > 0, slope / np.maximum(bend, 1e-300), top - node).clip(-1, 1)
    return node + offset, middle + slope * offset - bend * offset**2 / 2
