"""A PyMC model seen as a function of one flat vector."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import NDArray

from irtempo._compiled.calls import Step, joined
from irtempo._compiled.tape import arithmetic
from irtempo._compiled.tape.graphs import Reader
from irtempo._compiled.tape.playing import Player, Program, Span
from irtempo._compiled.tape.recording import Recorded, Tape, Value, shape_of, span
from irtempo.graph.dims import dims_of
from irtempo.graph.start import unconstrained
from irtempo.model import Array


@dataclass(frozen=True)
class Layout:
    """Where named arrays lie in a flat vector."""

    shapes: Mapping[str, tuple[int, ...]]

    @cached_property
    def slices(self) -> dict[str, slice]:
        """The stretch of each array."""
        ends = np.cumsum([math.prod(shape) for shape in self.shapes.values()]).tolist()
        return dict(zip(self.shapes, map(slice, [0, *ends], ends), strict=False))

    def split(self, flat: NDArray) -> dict[str, NDArray]:
        """The arrays in the last axis of `flat`."""
        return {
            name: flat[..., at].reshape(flat.shape[:-1] + self.shapes[name])
            for name, at in self.slices.items()
        }


@dataclass(frozen=True)
class Recording:
    """A log density on a tape, with the values to keep. It is plain data, and can go to another process.

    Attributes
    ----------
    settings
        Places on the tape for arrays that change now and then, and what to put there.
    """

    program: Program
    point: Span
    logp: Span
    kept: Mapping[str, Span]
    settings: Sequence[tuple[Span, NDArray]] = field(default=())


class Evaluator:
    """Works out a recording at points, for one thread. What it returns is overwritten by the next call.

    Attributes
    ----------
    point, gradient, density, kept
        The arrays that the calls read and write.
    to_kept, to_gradient
        The calls that work out the values to keep, which cost little, and those that go on to the density.
    """

    def __init__(self, recording: Recording, *, rough: bool = False) -> None:
        player = Player(recording.program, rough=rough)
        for place, values in recording.settings:
            player[place][...] = values
        self.point, self.density = player[recording.point], player[recording.logp]
        self.gradient = player[recording.point._replace(of_gradient=True)]
        self.kept = {name: player[place] for name, place in recording.kept.items()}
        self.to_kept, self.to_gradient = player.parts

    def values(self, point: NDArray) -> dict[str, NDArray]:
        """The values to keep."""
        self.point[:] = point
        self._joined[0]()
        return self.kept

    def logp(self, point: NDArray) -> tuple[float, NDArray]:
        """The log density and its gradient."""
        self.point[:] = point
        self._joined[1]()
        return self.density.item(), self.gradient

    @cached_property
    def _joined(self) -> list[Step]:
        return [joined(self.to_kept), joined(self.to_gradient)]


class FlatModel:
    """A model's unconstrained variables, laid out in a vector.

    Parameters
    ----------
    starting_values
        By name, for variables without an initial value. The others start at the centre of their prior.
    kept
        The variables whose draws are wanted.
    """

    def __init__(self, model: pm.Model, starting_values: Mapping[str, Array], kept: Sequence[Array]) -> None:
        if discrete := [rv.name for rv in model.free_RVs if not rv.dtype.startswith("float")]:
            raise ValueError(
                f"NUTS cannot sample the discrete variable {discrete[0]!r}. Sum it out of the model."
            )
        self.model = model
        start = unconstrained(model, starting_values)
        self.start = np.concatenate([value.ravel() for value in start.values()])
        self.variables = Layout({name: value.shape for name, value in start.items()})
        self.dims = {x.name: dims_of(model, x.name, x.ndim) for x in (*model.free_RVs, *kept)}
        self.coords = {dim: labels for dim, labels in model.coords.items() if labels}
        self._logp = model.logp()
        self.graphs = dict(zip((x.name for x in kept), model.replace_rvs_by_values(kept), strict=True))

    @property
    def by_person(self) -> frozenset[str]:
        """The variables that have an entry for each person."""
        return frozenset(name for name, dims in self.dims.items() if "person" in dims)

    def pieces(self, point: Recorded) -> dict[str, Value]:
        """Cut a vector on a tape into the unconstrained variables."""
        return {name: point._replace(at=at) for name, at in self.variables.split(point.at).items()}

    def unconstrained(self, name: str) -> Array:
        """What stands for a free variable in `graphs`."""
        return self.model.rvs_to_values[self.model[name]]

    def by_variable(self, pieces: Mapping[str, Value]) -> dict[Array, Value]:
        """Unconstrained values, under what stands for them in `graphs`."""
        return {self.unconstrained(name): value for name, value in pieces.items()}

    def recorded(self, point: Recorded, reader: Reader, log_jacobian: Value = 0.0, **extra: Any) -> Recording:
        """Finish the tape of `point` with the values to keep, some `extra` ones, and then the density."""
        tape = point.tape
        values = dict(zip(self.graphs, reader.read([*self.graphs.values()]), strict=True)) | extra
        kept = {
            name: span(tape.contiguous(value))._replace(shape=shape_of(value))
            for name, value in values.items()
        }
        tape.end_part()
        logp = tape.placed(arithmetic.add(reader.read([self._logp])[0], log_jacobian))
        return Recording(tape.program(logp), span(point), span(logp), kept)

    def plain_recording(self) -> Recording:
        """The model as it is, with no change of variable."""
        point = Tape().new(self.start.shape, smooth=True)
        return self.recorded(point, Reader(self.by_variable(self.pieces(point))))
