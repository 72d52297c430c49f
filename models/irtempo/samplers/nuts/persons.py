"""Drawing the persons after the items, exactly, once for each kept draw."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from irtempo.graph.declaration import AUXILIARY
from irtempo.model import Problem
from irtempo.persons.integrated.ability import AbilityGrid
from irtempo.persons.integrated.likelihood import IntegratedLikelihood
from irtempo.samplers.base import MOST_PERSON_VALUES, Arrays, Draws
from irtempo.samplers.chains import Watch, appended, run_chains
from irtempo.samplers.nuts.geometry import Geometry
from irtempo.samplers.progress import Progress


def with_persons(
    geometry: Geometry,
    recorded: Arrays,
    stats: Arrays,
    seed: np.random.SeedSequence,
    progress: Progress,
    workers: int,
    stride: int | None = None,
) -> Draws:
    """The recorded values as `Draws`, whose persons are drawn on demand, for every `stride`-th draw.

    By default the draws are thinned to fit in one block, unless persons were sampled with the items.
    """
    target, (chains, draws) = geometry.target, next(iter(recorded.values())).shape[:2]
    blocks = (
        1
        if "ability" in recorded
        else -(-chains * draws * len(target.problem.data.persons) // MOST_PERSON_VALUES)
    )
    stride = stride or blocks
    thinned = {name: values[:, ::stride] for name, values in recorded.items()}
    hidden = {*AUXILIARY, *(name for name, dims in target.dims.items() if "person" in dims)}
    return Draws(
        posterior={name: values for name, values in recorded.items() if name not in hidden},
        dims=target.dims,
        coords=target.coords,
        stats=stats,
        person_stride=stride,
        persons=partial(person_draws, target.problem, geometry.grid, thinned, seed, progress, workers),
    )


def person_draws(
    problem: Problem,
    grid: AbilityGrid,
    posterior: Arrays,
    seed: np.random.SeedSequence,
    progress: Progress,
    workers: int,
) -> Iterator[Arrays]:
    """Abilities and speeds, in blocks of persons whose draws fit in memory."""
    chains, draws = next(iter(posterior.values())).shape[:2]
    size = max(1, MOST_PERSON_VALUES // (chains * draws))
    blocks = [slice(first, first + size) for first in range(0, len(problem.data.persons), size)]
    if problem.model.dimensions:  # they were all sampled with the items
        traits = [
            *np.moveaxis(posterior["ability"], -1, 0),
            *([posterior["speed"]] if problem.model.time else []),
        ]
        for block in blocks:
            yield {
                name: values[..., block] for name, values in zip(problem.model.traits, traits, strict=True)
            }
        return
    progress.stage("Drawing persons", len(blocks) * chains * draws)
    for block in blocks:
        likelihood = IntegratedLikelihood.of(problem, grid, block)
        arguments = [
            (likelihood, block, {name: values[chain] for name, values in posterior.items()}, chain_seed)
            for chain, chain_seed in enumerate(seed.spawn(chains))
        ]
        yield appended(
            None, run_chains(_of_chain, arguments, steps=draws, progress=progress, workers=workers)
        )


def _of_chain(
    likelihood: IntegratedLikelihood, block: slice, chain: Arrays, seed: np.random.SeedSequence, watch: Watch
) -> Arrays:
    rng, persons = np.random.default_rng(seed), []
    for values in zip(*chain.values(), strict=True):
        draw = dict(zip(chain, values, strict=True))
        cohort = likelihood.problem.cohort(draw).of(block)
        drawn = likelihood.draw(draw, cohort, draw["speed"][block] if "speed" in draw else None, rng)
        persons.append({name: value.astype(np.float32) for name, value in drawn.items()})
        watch.step()
    return {name: np.stack([drawn[name] for drawn in persons]) for name in persons[0]}
