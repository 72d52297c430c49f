"""Where a command's work runs: here, in several processes, or on a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from typing import Annotated

import typer

Workers = Annotated[int, typer.Option(metavar="N", min=1, help="Processes to use; results stay the same.")]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="Work on the Dask cluster with this scheduler; results stay the same."
    ),
]


@contextmanager
def executor_for(workers: int = 1, scheduler: str | None = None) -> Iterator[Executor | None]:
    """A cluster's executor, a pool of processes, or None for a single worker."""
    if scheduler is not None:
        if workers > 1:
            raise ValueError("Give --workers or --scheduler, not both: a cluster has its own workers.")
        with _cluster(scheduler) as executor:
            yield executor
    elif workers > 1:
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        with ProcessPoolExecutor(workers, get_context("spawn")) as executor:
            yield executor
    else:
        yield None


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise ValueError("--scheduler needs Dask. Install irtempo with its extra 'cluster'.") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"No Dask scheduler answers at '{address}': {error}") from None
    with client:
        if not client.nthreads():
            typer.echo(f"Waiting for a worker to join the cluster at {address} ...", err=True)
        try:
            yield client.get_executor(pure=False)  # or Dask would merge calls that look alike
        except CancelledError:
            raise ValueError(f"The cluster at {address} gave up the work. See its scheduler's log.") from None
        except KilledWorker:
            raise ValueError(
                "One task ended several workers in turn. They may lack memory; see their logs."
            ) from None
