"""The item sets and the two studies of Choe, Kern and Chang (2018)."""

from concurrent.futures import Executor
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from irtempo.bank import ItemBank
from irtempo.cat.comparison import compare, tune
from irtempo.cat.rules import ASB, ASBT, BMIT, GMIT, MI, MIB, MIT, Random, Rule
from irtempo.cat.settings import fixed_seed
from irtempo.cat.simulation import simulate
from irtempo.errors import require_count
from irtempo.model import Cohort, Model
from irtempo.model.part import require_positive
from irtempo.model.responses.dichotomous import Logistic, NormalOgive
from irtempo.model.times.lognormal import Lognormal

if TYPE_CHECKING:
    from irtempo.fit import Fit


class _ItemSet(NamedTuple):
    intensity_mean: float
    intensity_sd: float
    time_discrimination: tuple[float, float]
    cohort: Cohort


_SETS = {
    1: _ItemSet(0.0, 0.5, (2.0, 4.0), Cohort(speed_sd=0.5, correlation=0.5)),
    2: _ItemSet(-0.25, 0.4, (0.5, 2.5), Cohort(speed_mean=0.25, speed_sd=0.4, correlation=0.5)),
}


class Study1(NamedTuple):
    """The criteria of the `rules` by (set, rule), and the `tuning` of GMIT by (set, v, w)."""

    rules: pd.DataFrame
    tuning: pd.DataFrame


class Study2(NamedTuple):
    """The `rules` compared and the `tuning` of GMIT; the calibrated `bank`, its `fit` and the `truth`."""

    rules: pd.DataFrame
    tuning: pd.DataFrame
    bank: ItemBank
    fit: "Fit"
    truth: ItemBank


def paper_bank(
    item_set: int = 1,
    items: int = 500,
    *,
    difficulty_time_correlation: float = 0.5,
    seconds: float = 1.0,
    seed: int | np.random.Generator | None = None,
) -> ItemBank:
    """Draw one of the paper's two banks of 3PL items with lognormal times, with its population.

    Set 2 has shorter items with far noisier times, and faster persons.

    Parameters
    ----------
    difficulty_time_correlation
        Between difficulty and time intensity.
    seconds
        The length of the paper's unit of time, in which a typical item takes about 1. With 60 it is a minute.
    """
    if item_set not in _SETS:
        raise ValueError(f"item_set must be 1 or 2, got {item_set!r}.")
    require_count(items=items)
    require_positive(seconds=seconds)
    rng, chosen = np.random.default_rng(seed), _SETS[item_set]
    link = difficulty_time_correlation * chosen.intensity_sd
    covariance = [[0.10, 0.15, 0], [0.15, 1, link], [0, link, chosen.intensity_sd**2]]
    if not np.linalg.det(covariance) > 0:
        raise ValueError("difficulty_time_correlation must lie between -0.88 and 0.88.")
    mean = [0.3, 0.0, chosen.intensity_mean + np.log(seconds)]
    log_slope, difficulty, intensity = rng.multivariate_normal(mean, covariance, items, method="cholesky").T
    parameters = {
        "discrimination": np.exp(log_slope),
        "difficulty": difficulty,
        "guessing": rng.beta(2, 10, items),
        "time_discrimination": rng.uniform(*chosen.time_discrimination, items),
        "time_intensity": intensity,
    }
    labels = pd.Index([f"I{number:0{len(str(items))}}" for number in range(1, items + 1)])
    return ItemBank(
        response=Logistic(), time=Lognormal(), labels=labels, parameters=parameters, cohort=chosen.cohort
    )


def paper_rules(reference_time: float | None = None) -> list[Rule]:
    """The rules that the studies compare, with GMIT at the setting that the paper marks."""
    partitioned = (BMIT(partitions) for partitions in (1, 2, 3))
    return [
        MI(),
        MIT(),
        ASB(),
        ASBT(),
        *partitioned,
        MIB(reference_time),
        GMIT(1.1, 0.5, reference_time),
        Random(),
    ]


def study_1(
    *,
    items: int = 500,
    persons: int = 1000,
    length: int = 50,
    seed: int | None = None,
    executor: Executor | None = None,
) -> Study1:
    """On each item set, compare all rules and tune GMIT, with the paper's estimator and time unit."""
    seed = fixed_seed(seed)
    banks = {
        number: paper_bank(number, items, seed=np.random.default_rng([seed, number])) for number in (1, 2)
    }
    tables = [
        _compare_and_tune(bank, persons, 1.0, length=length, seed=seed, executor=executor)
        for bank in banks.values()
    ]
    return Study1(*(pd.concat(parts, keys=list(banks), names=["set"]) for parts in zip(*tables, strict=True)))


def study_2(
    *,
    items: int = 500,
    persons: int = 2000,
    length: int = 30,
    sampler: Any = None,
    seed: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Study2:
    """Calibrate time parameters from the records of an adaptive test, then compare rules on the result.

    The paper's operational data are not public. Here the records come from `ASB` on item set 1, with items of
    about a minute and normal-ogive curves, which the paper's Gibbs sampler needs. Discrimination, difficulty
    and guessing are held fixed in the calibration. The same persons then take the other tests, at their
    estimated ability and speed. Items that nobody met drop out.

    Parameters
    ----------
    sampler, progress
        As in `irtempo.calibrate`, but the default is `Gibbs()`.
    """
    from irtempo.calibration import calibrate
    from irtempo.samplers.gibbs import Gibbs

    seed = fixed_seed(seed)
    drawn = paper_bank(1, items, seconds=60, seed=np.random.default_rng([seed, 1]))
    slopes = {"discrimination": drawn.parameters["discrimination"] / Logistic.ogive_scale}
    truth = replace(drawn, response=NormalOgive(), parameters={**drawn.parameters, **slopes})
    records = simulate(truth, ASB(), persons, length=length, estimator="ml", seed=seed)
    data = records.data.subset(items=records.exposure > 0)
    anchors = truth.only(*truth.response_model("Study 2").names)
    model = Model(response=truth.response, time=truth.time)
    fit = calibrate(data, model, sampler=sampler or Gibbs(), anchors=anchors, seed=seed, progress=progress)
    bank, estimated = fit.bank("cohort"), fit.persons[["ability", "speed"]]
    rules, tuning = _compare_and_tune(bank, estimated, None, length=length, seed=seed + 1, executor=executor)
    return Study2(rules, tuning, bank, fit, truth)


def _compare_and_tune(
    bank: ItemBank, persons: int | pd.DataFrame, reference_time: float | None, **shared: Any
) -> tuple[pd.DataFrame, pd.DataFrame]:
    rules = dict(zip(map(str, paper_rules()), paper_rules(reference_time), strict=True))  # the shorter names
    return (
        compare(bank, rules, persons, estimator="ml", **shared),
        tune(bank, persons, reference_time=reference_time, estimator="ml", **shared),
    )
