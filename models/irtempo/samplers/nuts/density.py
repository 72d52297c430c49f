"""What a chain samples."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.calls import Step, joined
from irtempo._compiled.lanes import kernel
from irtempo.samplers.nuts.flat import Evaluator, Recording
from irtempo.samplers.nuts.reparameterise.whitening import Whitening


@dataclass(frozen=True)
class Density:
    """A log posterior as a function of whitened coordinates z. It can go to another process as it is.

    Attributes
    ----------
    by_person
        The kept values that have an entry for each person. Their draws take single precision.
    limited, steepest
        Positions at which the force is cut off, and at what size.
    """

    recording: Recording
    whitening: Whitening
    by_person: frozenset[str] = frozenset()
    limited: NDArray = field(default_factory=lambda: np.empty(0, dtype=int))
    steepest: float = np.inf


class Function:
    """A density, ready to be evaluated by one thread. It is averaged over `shifts` of x, if there are any.

    A `rough` one errs by about 1e-7 a person, which is nothing to a chain but spoils finite differences.
    """

    def __init__(self, density: Density, shifts: NDArray | None = None, *, rough: bool = False) -> None:
        self._evaluator = tape = Evaluator(density.recording, rough=rough)
        self._whitening, self._shifts, self._z = density.whitening, shifts, np.empty_like(tape.point)
        colour = density.whitening.step(self._z, tape.point)
        limit = partial(_cut_off, tape.gradient, density.limited, np.array([density.steepest]))
        force: list[Step] = [*tape.to_gradient, *([limit] if len(density.limited) else [])]
        if shifts is None:
            force = [colour, *force, density.whitening.step(tape.gradient, self._z, transposed=True)]
        self._to_kept, self._to_force = joined([colour, *tape.to_kept]), joined(force)

    def __call__(self, z: NDArray) -> tuple[float, NDArray]:
        """The log posterior and its gradient."""
        tape = self._evaluator
        if self._shifts is None:
            self._z[:] = z
            self._to_force()
            return tape.density.item(), self._z.copy()
        total, forces = 0.0, np.zeros_like(z)
        for x in self._whitening.colour(z) + self._shifts:
            tape.point[:] = x
            self._to_force()
            total += tape.density.item()
            forces += tape.gradient
        return total / len(self._shifts), self._whitening.pullback(forces / len(self._shifts))

    def values(self, z: NDArray) -> dict[str, NDArray]:
        """The values to keep, until the next call."""
        self._z[:] = z
        self._to_kept()
        return self._evaluator.kept


@kernel
def _cut_off(force: NDArray, places: NDArray, steepest: NDArray) -> None:
    for k in places:
        force[k] = min(max(force[k], -steepest[0]), steepest[0])
