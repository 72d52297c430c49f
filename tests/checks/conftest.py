import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special

import irtempo as irt

MODEL = irt.Model(response=irt.NormalOgive(guessing=0))


@pytest.fixture(scope="session")
def simulated():
    """Simulate data, and give the bank of true items with them."""

    def simulated(persons=500, items=20, model=MODEL, seed=1, **options):
        data, truth = model.simulate(persons, items, seed=seed, **options)
        timed = {"population_speed_sd": 1} if model.time else {}
        bank = irt.ItemBank.from_frame(
            truth.items, response=model.response, time=model.time, lowest_code=0, **timed
        )
        return replace(bank, cohort=truth.cohort), data

    return simulated


@pytest.fixture(scope="session")
def calibrated():
    """Fit by a short Gibbs chain, which is enough for posterior means and replications."""

    def calibrated(data, model=MODEL, draws=100, **options):
        sampler = irt.Gibbs(chains=1, draws=draws, tune=60, thin=1)
        with warnings.catch_warnings(action="ignore", category=irt.IrtempoWarning):
            return irt.calibrate(data, model, sampler=sampler, seed=1, progress=False, **options)

    return calibrated


@pytest.fixture(scope="session")
def fit(simulated, calibrated):
    return calibrated(simulated(300, 15)[1], draws=200)


@pytest.fixture(scope="session")
def exam():
    """Logistic items with four options, made without the package; and their bank.

    `ability` and `speed` are added to each cell's. Odd persons are group "b", which is 1 SD less able and
    slower, and persons sit in centres of 20. `edit` may change the options and log times in place.
    """

    def exam(persons=400, items=30, *, ability=0.0, speed=0.0, given=1.0, edit=None, key=True, seed=1):
        rng, shape, people = np.random.default_rng(seed), (persons, items), np.arange(persons)
        a, b, beta = rng.uniform(0.8, 1.8, items), rng.normal(0, 0.8, items), rng.normal(4, 0.3, items)
        theta, tau = rng.standard_normal((2, persons, 1)) - (people % 2 - 0.5)[:, None]
        right = rng.random(shape) < special.expit(a * (theta + ability - b))
        options = np.where(right, 0, rng.choice([1, 2, 3], shape, p=[0.5, 0.3, 0.2]))
        logs = beta - 0.2 * tau - speed + rng.normal(0, 0.4, shape)
        if edit:
            edit(options, logs)
        cells = np.nonzero(rng.random(shape) < given)
        answers = np.array([*"ABCD"])[options[cells]] if key else (options[cells] == 0) * 1
        frame = pd.DataFrame({"id": cells[0], "item": cells[1], "resp": answers, "rt": np.exp(logs[cells])})
        with warnings.catch_warnings(action="ignore", category=irt.IrtempoWarning):
            data = irt.read(frame, **{"key": "A"} if key else {})
        groups = {"id": people, "group": np.where(people % 2, "b", "a"), "centre": people // 20}
        table = {"item": range(items), "discrimination": a, "difficulty": b, "guessing": 0.0}
        table |= {"time_discrimination": 2.5, "time_intensity": beta}
        bank = irt.ItemBank.from_frame(pd.DataFrame(table), response=irt.Logistic(), population_speed_sd=0.22)
        return bank, data.with_covariates(pd.DataFrame(groups))

    return exam
