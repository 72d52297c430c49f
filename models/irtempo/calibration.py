"""Calibration: check that data, model and sampler suit each other, sample, and return a `Fit`."""

import secrets
from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import closing

import numpy as np
from threadpoolctl import threadpool_limits

from irtempo.bank import ItemBank
from irtempo.data import ResponseData
from irtempo.errors import DataError, plain_interrupts, require_count, warn
from irtempo.fit import Convergence, Fit
from irtempo.fit.assembly import finished, labelled
from irtempo.model import Model, Problem
from irtempo.model.problem import Anchors, require_data
from irtempo.other_models import Standalone
from irtempo.samplers.base import Draws, Sampler
from irtempo.samplers.nuts import NUTS
from irtempo.samplers.progress import Progress

LIMITS = {"persons": 1_000_000, "items": 10_000, "cells": 50_000_000}
"""The largest calibration that is attempted."""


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
    if not isinstance(sampler, Sampler):
        raise TypeError(f"sampler must be one such as irt.NUTS() or irt.Gibbs(), got {sampler!r}.")
    if not hasattr(model, "given"):
        raise TypeError(
            f"model must be an irt.Model, such as irt.Model(response=irt.Logistic()), got {model!r}."
        )
    seed = secrets.randbits(32) if seed is None else seed
    require_count(0, seed=seed)
    seed = int(seed)
    if isinstance(model, Standalone) and not sampler.general:
        raise ValueError(
            f"{type(sampler).__name__} cannot fit the {model.title} model, which lies outside the framework. "
            "Use sampler=irt.NUTS()."
        )
    require_data(data)
    _check_size(data)
    if isinstance(anchors, ItemBank):
        data = anchors.censored(data)
        if anchors.reading_defaults and "response" in model.sides:
            data = data.with_lowest_code(anchors.lowest_code)
    problem = model.given(data, anchors)
    sampler.check(problem)
    problem.audit().warn()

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


def _check_size(data: ResponseData) -> None:
    sizes = {"persons": len(data.persons), "items": len(data.items), "cells": len(data.item)}
    for name, size in sizes.items():
        if size > LIMITS[name]:
            raise DataError(
                f"These data have {size:,} {name}, and calibration takes at most {LIMITS[name]:,}. "
                "Calibrate on a part of them with data.subset(), then score everybody from the bank."
            )
    if (measured := int(data.measured.sum())) < 2:
        raise DataError(f"Calibration needs data from at least two persons, and these have {measured}.")
