"""NUTS by stock `pm.sample`: the PyMC model as it is, with none of our kernels or changes of variable."""

from collections.abc import Generator
from concurrent.futures import Executor
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm

from irtempo.graph.marginal import GRID
from irtempo.graph.start import constrained, starting_values
from irtempo.model import Problem
from irtempo.persons import Grid
from irtempo.samplers.base import Arrays, Draws, History
from irtempo.samplers.nuts.geometry import Geometry
from irtempo.samplers.nuts.grid import adequate
from irtempo.samplers.nuts.persons import with_persons
from irtempo.samplers.nuts.plain import reported, with_own_persons
from irtempo.samplers.nuts.reparameterise.whitening import Whitening
from irtempo.samplers.nuts.target import Target
from irtempo.samplers.progress import Progress

if TYPE_CHECKING:
    from irtempo.samplers.nuts.sampler import NUTS

ACCEPTANCE_RATES = (0.9, 0.99)
"""Tried in turn while there are divergences."""

STATISTICS = {name: name for name in ("diverging", "energy", "n_steps", "step_size", "depth")}
STATISTICS["tree_depth"] = "depth"


def stock_rounds(
    problem: Problem,
    sampler: "NUTS",
    seed: np.random.SeedSequence,
    progress: Progress,
    executor: Executor | None,
) -> Generator[Draws]:
    """The draws of one run after another. `pm.sample` cannot go on, so a longer run starts afresh."""
    if executor is not None:
        raise ValueError("pm.sample runs its own chains, so it takes no executor or scheduler.")
    if sampler.nuts_sampler and not find_spec(sampler.nuts_sampler):
        raise ValueError(f"That sampler is not installed. Run: pip install {sampler.nuts_sampler}")
    if problem.standalone:
        target, model, start = None, problem.standalone.declared(problem), {}
        names = [x.name for x in reported(model)]
    else:
        target = Target(problem)  # for what a fit keeps, and nothing else
        model, names, start = target.model, list(target.graphs), starting_values(problem)
    rates = [sampler.target_accept] if sampler.target_accept else list(ACCEPTANCE_RATES)
    count, grid, history = next(sampler.schedule()), Grid.standard(size=64), History()
    while True:
        progress.stage(f"Compiling, and sampling {count:,} draws a chain in PyMC")
        settings = _settings(sampler, rates[0], count, seed.spawn(1)[0])
        values, stats = _sampled(model, names, start, grid, settings)
        divergences, used = int(stats["diverging"].sum()), grid
        if GRID in model.named_vars:
            grid = adequate(problem, grid, _last_of_each_chain(values), tolerance=0.05)
        if grid != used:
            remedy = "a better grid"
        elif divergences and len(rates) > 1:
            remedy, rates = "smaller steps", rates[1:]
        else:
            if target is None:
                yield with_own_persons(model, values, stats, history)
            else:
                as_it_is = Geometry(target, Whitening.identity(target.start), target.untransported, grid)
                own_seed = seed.spawn(1)[0]
                yield with_persons(
                    as_it_is, values, stats, own_seed, progress, sampler.workers, history=history
                )
            if divergences or sampler.draws or count >= sampler.max_draws:
                return
            remedy, count = "more draws", min(3 * count, sampler.max_draws)
        history = replace(
            history,
            restarts=(*history.restarts, f"with {remedy}"),
            discarded_divergences=history.discarded_divergences + divergences,
        )


def _settings(sampler: "NUTS", rate: float, draws: int, seed: np.random.SeedSequence) -> dict[str, Any]:
    return {
        "draws": draws,
        "tune": sampler.tune or 1000,
        "chains": sampler.chains,
        "cores": sampler.workers,
        "nuts_sampler": sampler.nuts_sampler,
        "nuts": {"target_accept": rate, **sampler.nuts},
        "random_seed": np.random.default_rng(seed),
        "quiet": True,
        "compute_convergence_checks": False,
    }


def _sampled(
    model: pm.Model, names: list[str], start: Arrays, grid: Grid, settings: dict[str, Any]
) -> tuple[Arrays, Arrays]:
    """The draws of the named variables, and the sampler's statistics under our names."""
    fixed = {x.name: x.eval() for x in model.data_vars if x.name in names}  # by pm.do
    sampled = [name for name in names if name not in fixed]
    initial = constrained(model, start)
    before = {GRID: model[GRID].get_value()} if GRID in model.named_vars else {}
    try:
        pm.set_data(dict.fromkeys(before, grid.nodes), model)
        trace = pm.sample(model=model, var_names=sampled, initvals=initial, **settings)
    finally:
        pm.set_data(before, model)  # it may be the user's
    recorded, shape = trace["sample_stats"], (settings["chains"], settings["draws"])
    stats = {ours: recorded[theirs].to_numpy() for theirs, ours in STATISTICS.items() if theirs in recorded}
    if stats["energy"].shape != shape or np.isnan(stats["energy"]).any():
        raise KeyboardInterrupt  # after which pm.sample returns what it has
    values = {name: trace["posterior"][name].to_numpy() for name in sampled}
    return values | {name: np.tile(x, shape + (1,) * x.ndim) for name, x in fixed.items()}, stats


def _last_of_each_chain(values: Arrays, count: int = 4) -> list[Arrays]:
    chains = len(next(iter(values.values())))
    return [
        {name: x[chain, -k - 1] for name, x in values.items()}
        for chain in range(chains)
        for k in range(count)
    ]
