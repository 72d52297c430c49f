"""Calibration: check that data, model and sampler suit each other, sample, and return a `Fit`."""

import secrets
from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import closing

import numpy as np
from threadpoolctl import threadpool_limits

from irtempo.data import ResponseData
from irtempo.errors import plain_interrupts, require_count, warn
from irtempo.fit import Convergence, Fit
from irtempo.fit.assembly import finished, labelled
from irtempo.model import Model, Problem
from irtempo.model.problem import Anchors
from irtempo.other_models import Standalone
from irtempo.samplers.base import Draws, Sampler
from irtempo.samplers.nuts import NUTS
from irtempo.samplers.progress import Progress
from irtempo.suitability import suitable_problem


def calibrate(
    data: ResponseData,
    model: Model | Standalone | None = None,
    *,
    sampler: Sampler | None = None,
    anchors: Anchors | None = None,
    seed: int | None = None,
    progress: bool = True,
    executor: Executor | None = None,
) -> Fit:
    """Estimate the items, the persons and their correlations.

    Parameters
    ----------
    data
        From `irtempo.read` or `ResponseData`. With responses alone or times alone, that side is fitted.
    model
        By default `Model()`: the three-parameter normal ogive with lognormal times. Or a model outside
        the framework, such as `Thissen()` or `TradeOff()`.
    sampler
        By default `NUTS()`, which goes on until the chains have converged.
    anchors
        An `ItemBank` whose parameters are held fixed. The cohort's means and SDs are then estimated on the
        bank's scale.
    seed
        The same seed gives the same fit. Without one, a fresh seed is drawn and kept as `fit.seed`.
    progress
        Whether to show a progress bar.
    executor
        A `concurrent.futures.Executor` on which to run the chains, such as a Dask cluster's.

    Raises
    ------
    DataError
        Before any sampling, if the data do not suit the model.
    KeyboardInterrupt
        On Ctrl-C. There is never a partial fit.
    """
    model, sampler = model or Model(), sampler or NUTS()
    seed = secrets.randbits(32) if seed is None else seed
    require_count(0, seed=seed)
    seed = int(seed)
    problem = suitable_problem(data, model, sampler, anchors)

    # Chains already use the cores, and the matrices are too small for BLAS threads to pay.
    with Progress(progress) as bar, threadpool_limits(1), plain_interrupts():
        with closing(sampler.rounds(problem, np.random.SeedSequence(seed), bar, executor)) as rounds:
            draws, convergence = _until_converged(problem, rounds, bar, sampler.approximate)
        bar.stage("Scoring persons")
        fit = finished(problem, sampler, seed, draws, convergence)
    if not convergence.ok:
        warn(str(convergence))
    return fit


def _until_converged(
    problem: Problem, rounds: Iterable[Draws], bar: Progress, approximate: bool
) -> tuple[Draws, Convergence]:
    verdict, outdated = None, False
    for draws in rounds:
        bar.stage("Checking convergence")
        tree = labelled(problem, draws)
        if not (outdated := verdict is not None and verdict.persists_in(tree)):
            verdict = Convergence.of(tree, approximate=approximate)
            if verdict.ok:
                break
    return draws, Convergence.of(tree) if outdated or verdict is None else verdict
