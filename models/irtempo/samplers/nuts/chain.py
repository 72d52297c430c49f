"""Chains of nutpie's NUTS, grown round by round."""

from collections.abc import Generator
from concurrent.futures import Executor
from contextlib import suppress
from threading import Event
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.calls import ForeignThread
from irtempo.samplers.base import Arrays, MarkovSampler
from irtempo.samplers.chains import Watch, appended, run_chains
from irtempo.samplers.nuts.density import Density, Function
from irtempo.samplers.progress import Progress

STATISTICS = ("diverging", "energy", "n_steps", "depth", "step_size")


type Settings = dict[str, Any]
"""Arguments of `nutpie.sample`."""


class Diverged(Exception):
    """A chain met a divergence, so that no draws under its settings will be kept."""


class Stretch(NamedTuple):
    """A stretch of a chain after warm-up, and the point from which to go on."""

    values: Arrays
    stats: Arrays
    last: NDArray


def growing(
    density: Density,
    sampler: MarkovSampler,
    settings: Settings,
    seed: np.random.SeedSequence,
    progress: Progress,
    executor: Executor | None,
    *,
    strict: bool,
) -> Generator[tuple[Arrays, Arrays]]:
    """All draws and statistics so far, after each round of the schedule.

    If `strict`, the first divergence stops every chain with `Diverged`.
    """
    generators = [np.random.default_rng(chain) for chain in seed.spawn(sampler.chains)]
    points = [first_point(density, rng) for rng in generators]
    posterior, stats, tune = None, None, settings["tune"]
    for draws in sampler.schedule():
        steps, seeds = tune + draws, [int(rng.integers(2**62)) for rng in generators]
        progress.stage("Sampling" if posterior is None else "Sampling further", sampler.chains * steps)
        arguments = [
            (density, *chain, settings | {"tune": tune, "draws": draws}, strict)
            for chain in zip(points, seeds, strict=True)
        ]
        stretches = run_chains(
            run_chain, arguments, steps=steps, progress=progress, workers=sampler.workers, executor=executor
        )
        posterior = appended(posterior, [stretch.values for stretch in stretches])
        stats = appended(stats, [stretch.stats for stretch in stretches])
        points = [stretch.last for stretch in stretches]
        tune = min(tune, max(settings["tune"] // 3, 50))  # from here on, only the steps need tuning
        yield posterior, stats


def first_point(density: Density, rng: np.random.Generator) -> NDArray:
    """Where a chain starts: a draw from the normal curve that whitening implies, or nearer its centre."""
    point, function = rng.standard_normal(len(density.whitening.centre)), Function(density)
    for _ in range(20):
        if np.isfinite(np.append(*function(point))).all():
            break
        point /= 2  # the curve can reach where the model has no probability
    return point


def trial_step(density: Density, settings: Settings) -> float:
    """The step size that a short warm-up finds. It does not depend on the seed."""
    start, short = first_point(density, np.random.default_rng(0)), {"tune": 60, "draws": 1, "maxdepth": 3}
    stretch = run_chain(density, start, 1, settings | short, False, Watch())
    return float(stretch.stats["step_size"][0])


def run_chain(
    density: Density,
    start: NDArray,
    seed: int,
    settings: Settings,
    strict: bool,
    watch: Watch,
    trail: list[NDArray] | None = None,
) -> Stretch:
    """Warm up from `start`, then draw. If `strict`, raise `Diverged` as soon as a draw diverges.

    A `trail` gets the whitened coordinates of each draw.
    """
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    function, last = Function(density, rough=True), start.copy()
    kept = {
        name: np.empty((settings["draws"], *place.shape), np.float32 if name in density.by_person else float)
        for name, place in density.recording.kept.items()
    }
    iterations = iter(range(-settings["tune"], settings["draws"]))
    thread = ForeignThread()

    def record(z: NDArray) -> dict[str, NDArray]:
        """Keep a draw here rather than in nutpie's trace, which holds warm-up too, in several copies."""
        watch.report()  # nutpie panics at an exception in a callback
        last[:], iteration = z, next(iterations)
        thread.remember(iteration + 1 < settings["draws"])
        if iteration >= 0:
            if trail is not None:
                trail.append(z.copy())
            for name, value in function.values(z).items():
                kept[name][iteration] = value
        return {"iteration": np.array([iteration], dtype=float)}

    model = from_pyfunc(
        len(start),
        lambda: function,
        lambda *_: record,
        [np.dtype(float)],
        [(1,)],
        ["iteration"],
        make_initial_point_fn=lambda _: start,
    )
    options: Settings = {"chains": 1, "cores": 1, "seed": seed, "save_warmup": False, "progress_bar": False}
    diverged = Event()
    if strict:
        options["progress_callback"] = lambda chains: diverged.set() if chains[0].divergences else None
    trace = _finished(nutpie.sample(model, blocking=False, **options, **settings), watch, diverged)
    if trace is None or (strict and trace["sample_stats"]["diverging"].any()):
        raise Diverged
    if not np.array_equal(trace["posterior"]["iteration"].to_numpy().ravel(), range(settings["draws"])):
        raise InterruptedError("A chain ended before its last draw.")
    return Stretch(kept, {name: trace["sample_stats"][name].to_numpy()[0] for name in STATISTICS}, last)


def _finished(running: Any, watch: Watch, unwanted: Event) -> Any:
    """The trace of one of nutpie's background samplers, which is cancelled if it is no longer wanted."""
    try:
        while not unwanted.is_set():
            watch.step(0)
            with suppress(TimeoutError):
                return running.wait(timeout=0.1)
    except (InterruptedError, KeyboardInterrupt):
        running.cancel()
        raise
    running.cancel()
    return None
