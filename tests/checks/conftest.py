import warnings
from dataclasses import replace

import pytest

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
