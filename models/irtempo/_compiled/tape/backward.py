"""Shortening the instructions that carry the gradient back.

As recorded, each clears an array's gradient and then adds to it. But most arrays are used once, so that their
gradient can simply be written, or is the very gradient of the sum that they enter; and some do not reach the
result at all.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from irtempo._compiled.tape import playing
from irtempo._compiled.tape.playing import Call, Code, instruction

_LENGTH, _OUT, _A, _B, _SINGLE = (
    playing.FIELDS.index(name) for name in ("length", "out", "a", "b", "single")
)


def shortened(
    steps: Sequence[Code | Call], arrays: dict[int, int], index: NDArray, one: int
) -> list[Code | Call]:
    """The same gradient in fewer instructions, after those that clear what still needs it.

    Parameters
    ----------
    steps
        In the order of playing. The first starts the gradient off.
    arrays
        The size of every array in memory, by its first address. No run leads from one into the next.
    one
        The address of the constant 1.
    """
    starts = np.array([0, *arrays])
    ends = [_ends(step, starts, index) for step in steps]
    written, live = Counter[int](), []
    for number, (step, (source, targets)) in enumerate(zip(steps, ends, strict=True)):
        if source is None or not number or written[source]:
            written.update(targets)
            live.append((step, source, targets))
    shareable = {source for _, source, _ in live} - {
        x for _, source, each in live if source is None for x in each
    }

    result: list[Code | Call] = []
    shared: dict[int | None, int] = {}
    touched: set[int] = set()
    cleared: set[int] = set()
    for step, source, targets in live:
        if isinstance(step, Code):
            step = step._replace(rows=(rows := step.rows.copy()))
            rows[:, _OUT if rows[0, 0] == playing.SCATTER_ADD else _A] += shared.get(source, 0)
            if _covers(rows, target := targets[0], arrays.get(target)) and target not in touched:
                touched.add(target)
                offsets = rows[:, _A] - rows[:, _OUT]
                copies = (rows[:, _B] == one).all() and not rows[0, _SINGLE] & 2 and np.ptp(offsets) == 0
                if copies and written[target] == 1 and target in shareable:
                    shared[target] = offsets[0]
                    continue
                rows[:, 0] = playing.ASSIGN
        cleared |= set(targets) - touched
        touched.update(targets)
        result.append(step)
    return [
        *(instruction(playing.ZERO, arrays[x], x, 0, True) for x in sorted(cleared & arrays.keys())),
        *result,
    ]


def _ends(step: Code | Call, starts: NDArray, index: NDArray) -> tuple[int | None, list[int]]:
    """The array whose gradient a step reads, and those that it adds to. A call may do either to any."""

    def arrays(addresses: ArrayLike) -> list[int]:
        return starts[
            np.flatnonzero(np.bincount(np.searchsorted(starts, addresses, side="right") - 1))
        ].tolist()

    if isinstance(step, Call):
        return None, arrays([span.start for span in step.spans if span.of_gradient])
    operation, length, out, a = step.rows[0, :4]
    if operation == playing.SCATTER_ADD:
        return arrays([out])[0], arrays(index[a : a + length])
    if operation == playing.GATHER_ADD:
        return None, arrays([out, index[a]])
    return arrays([a])[0], arrays(step.rows[:, _OUT])


def _covers(rows: NDArray, start: int, size: int | None) -> bool:
    """Whether the instructions add once to each entry of an array, in order."""
    ends = start + np.cumsum(rows[:, _LENGTH])
    in_order = (rows[:, _OUT] == ends - rows[:, _LENGTH]).all() and ends[-1] - start == size
    return bool(rows[0, 0] == playing.ACCUMULATE and not rows[0, _SINGLE] & 1 and in_order)
