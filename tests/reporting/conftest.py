import warnings

import numpy as np
import pandas as pd
import pytest

import irtempo as irt
from irtempo.fit import Convergence
from irtempo.fit.assembly import finished, labelled
from irtempo.model.item_table import items_from_columns
from irtempo.samplers.base import Draws

MODEL = irt.Model(response=irt.NormalOgive(guessing=0))
PUPILS = ["<script>alert(1)</script>", "$a_$b", "=1+1", "李明", *(f"Pupil {k}" for k in range(4, 30))]


@pytest.fixture(scope="session")
def calibrated():
    """Fit by a Gibbs chain that is too short to converge."""

    def calibrated(data, model=MODEL, **options):
        sampler = irt.Gibbs(chains=2, draws=60, tune=60, thin=2)
        with warnings.catch_warnings(action="ignore", category=irt.IrtempoWarning):
            return irt.calibrate(data, model, sampler=sampler, seed=1, progress=False, **options)

    return calibrated


@pytest.fixture(scope="session")
def sheets():
    """Answers and times of a class: Q7 is keyed backwards, 4 rushes, 9 and 15 stop early, 25 is absent."""
    data, _ = MODEL.simulate(30, 20, seed=3)
    questions = [f"Q{k}" for k in range(1, 20)] + ["<b>Q20</b>"]
    answers, times = (
        pd.DataFrame(np.array(values, float).reshape(30, 20), PUPILS, questions)
        for values in (data.response, data.time.round())
    )
    total = answers.sum(axis=1)
    answers["Q7"] = 1.0 * (total < total.quantile(0.4))
    times.iloc[4, 8:] = 1
    for sheet in answers, times:
        sheet.iloc[[9, 15], 17:] = sheet.iloc[20, 3] = sheet.iloc[25] = np.nan
    return answers, times


@pytest.fixture(scope="session")
def classroom(sheets, calibrated):
    with warnings.catch_warnings(action="ignore", category=irt.IrtempoWarning):
        return calibrated(irt.ResponseData.from_wide(*sheets, all_presented=True))


@pytest.fixture(scope="session")
def imitated():
    """A `Fit` of any model, with independent draws around the true values in place of a sampler's."""

    def imitated(model=MODEL, persons=120, items=6, draws=30, sampler=None, **options):
        data, truth = model.simulate(persons, items, seed=1, **options)
        problem, rng = model.given(data), np.random.default_rng(0)

        def around(value):
            return np.asarray(value, float) * rng.normal(1, 0.02, (2, draws, *np.shape(value)))

        posterior = {k: around(v) for k, v in items_from_columns(truth.items, model.item_names).items()}
        dims = {k: ("item", f"{k}_entry")[: v.ndim - 2] for k, v in posterior.items()}
        if "speed_sd" in model.estimated:
            posterior["population_speed_sd"] = around(truth.cohort.speed_sd)
        if model.traits:
            posterior["trait_correlation"] = around(1)[..., None, None] * 0.3 + np.zeros(
                2 * [len(model.traits)]
            )
            np.einsum("cdii->cdi", posterior["trait_correlation"])[:] = 1
            dims["trait_correlation"] = ("trait", "other_trait")
        elif "correlation" in model.estimated:
            posterior["ability_speed_correlation"] = around(truth.cohort.correlation)
        traits = {name: around(truth.persons[name]) for name in truth.persons}
        made = Draws(posterior=posterior, dims=dims, persons=lambda: [traits])
        sampler = sampler or irt.NUTS()
        convergence = Convergence.of(labelled(problem, made), approximate=sampler.approximate)
        return finished(problem, sampler, 1, made, convergence)

    return imitated
