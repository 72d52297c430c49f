"""NUTS for a model that declares itself in PyMC: nothing is integrated out, and nutpie learns the scales."""

from collections.abc import Callable, Generator
from concurrent.futures import Executor
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.compile import SharedVariable
from pytensor.graph import clone_replace, graph_replace, rewrite_graph
from pytensor.graph.traversal import graph_inputs

from irtempo.model import Array
from irtempo.model.standalone import RAW, StandaloneProblem
from irtempo.samplers.base import Arrays, Draws
from irtempo.samplers.chains import appended, run_chains
from irtempo.samplers.nuts.chain import run_chain
from irtempo.samplers.nuts.compiled import compiled, fingerprint
from irtempo.samplers.nuts.target import Slots, _pieces, _shape, _unconstrained
from irtempo.samplers.progress import Progress

if TYPE_CHECKING:
    from irtempo.samplers.nuts.sampler import NUTS

ACCEPTANCE_RATES = (0.85, 0.95, 0.99)
WARM_UP = 400
JITTER = 0.3


class PlainTarget:
    """The log posterior, its gradient and the values to record, compiled once for all data.

    Attributes
    ----------
    start : ndarray
        The centre of the priors, in the model's unconstrained variables.
    recorded : Slots
        The layout of the recorded values.
    """

    def __init__(self, problem: StandaloneProblem) -> None:
        self.problem, model = problem, problem.to_pymc()
        start = _unconstrained(model, {})
        self.start = np.concatenate([value.ravel() for value in start.values()])
        self.dims = {name: tuple(dims) for name, dims in model.named_vars_to_dims.items()}
        self.coords = {dim: labels for dim, labels in model.coords.items() if dim not in problem.coords}
        recorded = [x for x in (*model.free_RVs, *model.deterministics) if not x.name.endswith(RAW)]
        self.recorded = Slots({variable.name: _shape(model, variable) for variable in recorded})

        graphs = [model.logp(), *model.replace_rvs_by_values(recorded)]
        shared = [variable for variable in graph_inputs(graphs) if isinstance(variable, SharedVariable)]
        sizes = np.array([n for value in start.values() for n in value.shape])
        self._data = [np.require(x, requirements="CW") for x in (*(v.get_value() for v in shared), sizes)]
        key = fingerprint(graphs, [*start, *self.recorded.shapes], [PlainTarget, _pieces])
        build = partial(_of_a_vector, [model.rvs_to_values[rv] for rv in model.free_RVs], graphs, shared)
        self._function = compiled(key, [self.start, *self._data], build)

    def __reduce__(self) -> tuple[Any, ...]:
        return PlainTarget, (self.problem,)  # a worker process compiles its own, from the disk cache

    @property
    def target(self) -> Self:
        """With `function`, what a chain asks of a geometry; here nothing lies between it and the target."""
        return self

    def function(self) -> Callable[[NDArray], Any]:
        """The function point -> (log posterior, gradient, recorded values)."""
        function, data = self._function, self._data
        return lambda point: function(np.ascontiguousarray(point, dtype=np.float64), *data)


def plain_rounds(
    sampler: "NUTS",
    problem: StandaloneProblem,
    seed: np.random.SeedSequence,
    progress: Progress,
    executor: Executor | None,
) -> Generator[Draws]:
    """All draws so far after each round. After a divergence, sampling starts again with smaller steps."""
    target = PlainTarget(problem)
    rates = ACCEPTANCE_RATES if sampler.target_accept is None else (sampler.target_accept,)
    tune, of_persons = sampler.tune or WARM_UP, {x for x, dims in target.dims.items() if "person" in dims}
    for rate in rates:
        generators = [np.random.default_rng(chain) for chain in seed.spawn(sampler.chains)]
        points = [target.start + rng.uniform(-JITTER, JITTER, len(target.start)) for rng in generators]
        posterior = stats = None
        for draws in sampler.schedule():
            progress.stage(
                "Sampling" if stats is None else "Sampling further", sampler.chains * (tune + draws)
            )
            settings = {"draws": draws, "tune": tune, "target_accept": rate}
            stretches = run_chains(
                run_chain,
                [
                    (target, x, int(rng.integers(2**62)), settings)
                    for x, rng in zip(points, generators, strict=True)
                ],
                steps=tune + draws,
                progress=progress,
                workers=sampler.workers,
                executor=executor,
            )
            values = [
                {
                    name: x.astype(np.float32) if name in of_persons else x
                    for name, x in stretch.values.items()
                }
                for stretch in stretches
            ]
            posterior = appended(posterior, values)
            stats = appended(stats, [stretch.stats for stretch in stretches])
            points, diverged = [stretch.last for stretch in stretches], stats["diverging"].any()
            if not diverged or rate == rates[-1]:
                yield _draws(target, posterior, stats)
            if diverged:
                break
        else:
            return


def _draws(target: PlainTarget, values: Arrays, stats: Arrays) -> Draws:
    persons = {name: x for name, x in values.items() if target.dims.get(name) == ("person",)}
    return Draws(
        posterior={name: x for name, x in values.items() if name not in persons},
        dims=target.dims,
        coords=target.coords,
        stats=stats,
        persons=lambda: [persons],
    )


def _of_a_vector(
    variables: list[Array], graphs: list[Array], shared: list[Array]
) -> tuple[list[Array], list[Array]]:
    """The inputs and outputs of the function, given the model's log density and recorded values."""
    point, sizes = pt.dvector("point"), pt.lvector("sizes")
    stable = rewrite_graph(graphs, include=("canonicalize", "stabilize"))
    logp, *values = clone_replace(stable, _pieces(point, variables, sizes))
    outputs = [logp, pt.grad(logp, point), pt.concatenate([value.ravel() for value in values])]
    data = {variable: variable.type() for variable in shared}
    return [point, *data.values(), sizes], graph_replace(outputs, data, strict=False)
