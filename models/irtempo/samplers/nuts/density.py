"""What a chain samples."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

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
    """A density, ready to be evaluated by one thread. It is averaged over `shifts` of x, if there are any."""

    def __init__(self, density: Density, shifts: NDArray | None = None) -> None:
        self._density, self._shifts, self._evaluator = density, shifts, Evaluator(density.recording)

    def __call__(self, z: NDArray) -> tuple[float, NDArray]:
        """The log posterior and its gradient."""
        whitening = self._density.whitening
        x = whitening.colour(z)
        if self._shifts is None:
            logp, force = self._at(x)
            return logp, whitening.pullback(force)
        total, forces = 0.0, np.zeros_like(x)
        for shift in self._shifts:
            logp, force = self._at(x + shift)
            total, forces = total + logp, forces + force
        return total / len(self._shifts), whitening.pullback(forces / len(self._shifts))

    def values(self, z: NDArray) -> dict[str, NDArray]:
        """The values to keep, until the next call."""
        return self._evaluator.values(self._density.whitening.colour(z))

    def _at(self, x: NDArray) -> tuple[float, NDArray]:
        logp, force = self._evaluator.logp(x)
        if len(limited := self._density.limited):
            force[limited] = force[limited].clip(-self._density.steepest, self._density.steepest)
        return logp, force
