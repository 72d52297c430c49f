"""Drawing the persons after the items, exactly, once for each kept draw."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from irtempo.model import Problem
from irtempo.model.cells import Cells
from irtempo.model.variables import AUXILIARY
from irtempo.persons import Grid
from irtempo.persons.repeated import drawn_persons
from irtempo.samplers.base import MOST_PERSON_VALUES, Arrays, Draws, History
from irtempo.samplers.chains import Watch, appended, run_chains
from irtempo.samplers.nuts.geometry import Geometry
from irtempo.samplers.nuts.grid import MOST_NODES
from irtempo.samplers.progress import Progress


def with_persons(
    geometry: Geometry,
    recorded: Arrays,
    stats: Arrays,
    seed: np.random.SeedSequence,
    progress: Progress,
    workers: int,
    stride: int | None = None,
    history: History = History(),
) -> Draws:
    """The recorded values as `Draws`, whose persons are drawn on demand, for every `stride`-th draw.

    By default the draws are thinned to fit in one block, unless persons were sampled with the items.
    """
    target, (chains, draws) = geometry.target, next(iter(recorded.values())).shape[:2]
    problem, edit = target.problem, target.problem.edit
    sampled = {name: recorded[name] for name in recorded if target.dims.get(name, ())[:1] == ("person",)}
    integrated = (
        not problem.model.dimensions
        if edit is None
        else edit.marginal and not (problem.model.dimensions or edit.first_level)
    )
    stride = stride or (
        -(-chains * draws * len(problem.data.persons) // MOST_PERSON_VALUES) if integrated else 1
    )
    thinned = {name: values[:, ::stride] for name, values in recorded.items()}
    columns: Arrays = {}
    for name in sampled:
        labels = target.coords.get(target.dims[name][-1], range(1, recorded[name].shape[-1] + 1))
        entries = zip(labels, np.moveaxis(thinned[name], -1, 0), strict=True)
        columns |= (
            {name: thinned[name]} if recorded[name].ndim == 3 else {f"{name}_{k}": v for k, v in entries}
        )
    columns = dict(sorted(columns.items(), key=lambda entry: not entry[0].startswith("ability")))
    drawing = (
        partial(_drawn, problem, geometry.grid, thinned, seed, progress, workers) if integrated else None
    )
    hidden, grid = {"working", *sampled, *AUXILIARY}, geometry.grid
    if target.has_grid:
        history = replace(
            history, grid_nodes=grid.size, grid_reach=grid.high, grid_capped=grid.size >= MOST_NODES
        )
    return Draws(
        posterior={name: values for name, values in recorded.items() if name not in hidden},
        dims=target.dims,
        coords=target.coords,
        stats=stats,
        auxiliary={
            name: recorded[name] for name in target.variables.shapes if name in AUXILIARY & {*recorded}
        },
        history=history,
        problem=problem,
        person_stride=stride,
        persons=partial(
            _in_blocks,
            len(problem.data.persons),
            chains * len(range(0, draws, stride)),
            columns,
            drawing,
            progress,
        ),
    )


def _in_blocks(
    persons: int, draws: int, sampled: Arrays, drawing: Callable[[slice], Arrays] | None, progress: Progress
) -> Iterator[Arrays]:
    """The persons' variables, in blocks of persons whose draws fit in memory."""
    size = max(1, MOST_PERSON_VALUES // draws)
    if drawing is not None:
        progress.stage("Drawing persons", -(-persons // size) * draws)
    for block in (slice(first, first + size) for first in range(0, persons, size)):
        yield (drawing(block) if drawing else {}) | {
            name: values[..., block] for name, values in sampled.items()
        }


def _drawn(
    problem: Problem,
    grid: Grid,
    recorded: Arrays,
    seed: np.random.SeedSequence,
    progress: Progress,
    workers: int,
    block: slice,
) -> Arrays:
    """Abilities and speeds from their posterior, given each draw of the rest."""
    chains, draws = next(iter(recorded.values())).shape[:2]
    cells = problem.cells.take(np.arange(problem.cells.persons)[block])
    arguments = [
        (problem, cells, grid, block, {name: values[chain] for name, values in recorded.items()}, chain_seed)
        for chain, chain_seed in enumerate(seed.spawn(chains))
    ]
    return appended(None, run_chains(_of_chain, arguments, steps=draws, progress=progress, workers=workers))


def _of_chain(
    problem: Problem,
    cells: Cells,
    grid: Grid,
    block: slice,
    chain: Arrays,
    seed: np.random.SeedSequence,
    watch: Watch,
) -> Arrays:
    draws = (dict(zip(chain, values, strict=True)) for values in zip(*chain.values(), strict=True))
    given = (
        (draw, problem.cohort(draw).of(block), draw["speed"][block] if "speed" in draw else None)
        for draw in draws
    )
    parts = []
    for drawn in drawn_persons(problem.model, given, cells, grid, np.random.default_rng(seed)):
        parts.append({name: values.astype(np.float32) for name, values in drawn.items()})
        watch.step(len(next(iter(drawn.values()))))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
