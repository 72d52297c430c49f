"""Calibration: check that data, model and sampler suit each other, sample, and return a `Fit`."""

import secrets
from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, get_args

import numpy as np
from threadpoolctl import threadpool_limits

from irtempo.advice import use
from irtempo.bank import ItemBank
from irtempo.calibration_slips import naming_the_right_call
from irtempo.data import ResponseData
from irtempo.data.labels import locate
from irtempo.data.rapid import find_guesses
from irtempo.data.records import Rapid
from irtempo.errors import listed, plain_interrupts, require_count, warn
from irtempo.fit import Convergence, Fit
from irtempo.fit.added import require_free_columns
from irtempo.fit.assembly import finished, labelled
from irtempo.fit.guesses import Guesses
from irtempo.model import Model, Problem
from irtempo.model.problem import Anchors
from irtempo.model.terms.rapid_guessing import mixing
from irtempo.other_models import Standalone, TradeOff
from irtempo.samplers.base import Draws, Sampler
from irtempo.samplers.nuts import NUTS
from irtempo.samplers.progress import Progress
from irtempo.suitability import LIMITS, suitable_problem

if TYPE_CHECKING:
    import pymc as pm


@naming_the_right_call
def calibrate(
    data: ResponseData,
    model: Model | Standalone | None = None,
    *,
    sampler: Sampler | None = None,
    anchors: Anchors | None = None,
    drift: bool = False,
    pymc_model: "pm.Model | None" = None,
    rapid: Rapid | None = None,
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
    drift
        Whether the bank's values are only the centres of priors, which allow for its calibration errors.
        `Fit.items` then has each item's drift. This is the way to recalibrate from an adaptive test.
    pymc_model
        An edited ``model.to_pymc(data)``, marginal or full, to sample in place of the model's own. The
        variables that it adds are in the fit's tables and verdict.
    rapid
        "set_aside" leaves out a distinct group of very fast answers at about chance level, if there is one,
        and "keep" calibrates on them too. By default as the data were read, which by default is the first.
        Under the term `RapidGuessing` nothing is set aside.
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
    guesses = _guesses(data, model, rapid)
    problem = suitable_problem(guesses.calibrated, model, sampler, anchors, pymc_model, drift=drift)
    require_free_columns(problem)
    reference = anchors.cohort if isinstance(anchors, ItemBank) else None
    if guesses.set_aside:  # anchors bring their time limits and codes, which hold for all cells
        data = anchors.censored(guesses.data) if isinstance(anchors, ItemBank) else guesses.data
        guesses = Guesses(data.with_lowest_code(problem.data.lowest_code), guesses.cells)
    else:
        guesses = Guesses(problem.data, guesses.cells)

    # Chains already use the cores, and the matrices are too small for BLAS threads to pay.
    with Progress(progress) as bar, threadpool_limits(1), plain_interrupts():
        with closing(sampler.rounds(problem, np.random.SeedSequence(seed), bar, executor)) as rounds:
            draws, convergence = _until_converged(problem, rounds, bar, sampler.approximate)
        bar.stage("Scoring persons")
        sampled = draws.problem or problem
        fit = finished(sampled, sampler, seed, draws, convergence, guesses=guesses, reference=reference)
    if isinstance(anchors, ItemBank):
        fit = replace(fit, anchors=anchors.subset(locate(anchors.labels, data.items) >= 0))
    if sampled.model is not problem.model:
        warn(
            "Ability is far from normal in these data, which would bias the items, so its distribution was "
            "estimated too. To insist on a normal population, give it " + use(shape="normal") + "."
        )
    if not convergence.ok:
        warn(str(convergence))
    return fit


def _guesses(data: ResponseData, model: Model | Standalone, rapid: Rapid | None) -> Guesses:
    if rapid is not None and rapid not in get_args(Rapid):
        raise ValueError(f"rapid must be one of {listed(get_args(Rapid))}, got {rapid!r}.")
    if isinstance(model, Model) and mixing(model.terms):
        if rapid == "set_aside":
            raise ValueError("RapidGuessing models the guesses, so they cannot also be set aside.")
        return Guesses(replace(data, rapid="keep"), np.zeros(len(data.item), dtype=bool))
    data = data if rapid in (None, data.rapid) else replace(data, rapid=rapid)
    # Fast, poor answers under an instruction to hurry are what a trade-off is fitted to. Data that are too
    # large are about to be refused.
    if isinstance(model, TradeOff) or len(data.item) > LIMITS["cells"]:
        return Guesses(data, np.zeros(len(data.item), dtype=bool))
    return Guesses(data, find_guesses(data))


def _until_converged(
    problem: Problem, rounds: Iterable[Draws], bar: Progress, approximate: bool
) -> tuple[Draws, Convergence]:
    verdict, outdated = None, False
    for draws in rounds:
        bar.stage("Checking convergence")
        tree = labelled(problem, draws)
        if not (outdated := verdict is not None and verdict.persists_in(tree)):
            verdict = Convergence.of(tree, draws.history, approximate=approximate)
            if verdict.ok:
                break
    return draws, Convergence.of(tree, draws.history) if outdated or verdict is None else verdict
