"""Running chains side by side, on threads or on the user's executor."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from irtempo.samplers.base import Arrays
from irtempo.samplers.progress import Progress


@dataclass
class Watch:
    """A chain's line to whoever waits for it: it reports steps, and learns when to give up."""

    advance: Callable[[float], None] | None = field(default=None)
    stopped: bool = False

    def step(self, steps: float = 1) -> None:
        """Report finished steps. Raises `InterruptedError` once the result is no longer wanted."""
        if self.stopped:
            raise InterruptedError
        self.report(steps)

    def report(self, steps: float = 1) -> None:
        """Report finished steps, from a place where nothing may be raised."""
        if self.advance is not None:
            self.advance(steps)


def run_chains[Result](
    function: Callable[..., Result],
    arguments: Sequence[tuple[Any, ...]],
    *,
    steps: int,
    progress: Progress,
    workers: int,
    executor: Executor | None = None,
) -> list[Result]:
    """Call `function(*arguments[chain], watch)` for each chain, and return the results in order.

    Each call should report `steps` steps to its `Watch`. On Ctrl-C or an error, the other chains are told to
    stop and nothing is returned. For an executor of processes, the function and arguments must be picklable.
    """
    watch = Watch(progress.advance if executor is None else None)
    pool = executor or ThreadPoolExecutor(workers)
    futures: list[Future[Result]] = []
    try:
        for chain in arguments:  # the first may be running by the time of a Ctrl-C in this loop
            futures.append(pool.submit(function, *chain, watch))
        pending = set(futures)
        while pending:
            done, pending = wait(pending, timeout=0.2, return_when=FIRST_EXCEPTION)
            for future in done:
                future.result()
                progress.advance(0 if executor is None else steps)
        return [future.result() for future in futures]
    finally:
        watch.stopped = executor is None
        for future in futures:
            future.cancel()
        if executor is None:
            pool.shutdown()


def appended(earlier: Arrays | None, chains: Sequence[Arrays]) -> Arrays:
    """Stack the chains of a new round, each shaped (draw, ...), and join them to the earlier rounds."""
    new = {name: np.stack([chain[name] for chain in chains]) for name in chains[0]}
    return (
        new if earlier is None else {name: np.concatenate([earlier[name], new[name]], axis=1) for name in new}
    )
