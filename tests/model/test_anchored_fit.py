"""A cohort that is abler, more varied and faster than the bank's, with known items and covariates."""

import numpy as np
import pandas as pd
import pytest

import irtempo as irt

MODEL = irt.Model(
    response=irt.NormalOgive(guessing=0), population=irt.Population(covariates="age", groups="school")
)
POPULATION = {
    "population_ability_mean": 1.0,
    "population_ability_sd": 1.5,
    "population_speed_mean": 0.4,
    "population_speed_sd": 0.3,
    "ability_coefficient[age]": 0.04,
    "ability_coefficient[school=south]": 0.8,
    "speed_coefficient[age]": -0.01,
    "speed_coefficient[school=south]": 0.0,
}
PERSONS, ANCHORS = 600, 6


@pytest.fixture(scope="module")
def simulated():
    rng = np.random.default_rng(3)
    age, south = rng.normal(40, 10, PERSONS), rng.random(PERSONS) < 0.4
    residuals = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], PERSONS).T
    persons = {
        trait: POPULATION[f"population_{trait}_mean"]
        + POPULATION[f"population_{trait}_sd"] * residual
        + POPULATION[f"{trait}_coefficient[age]"] * (age - age.mean())
        + POPULATION[f"{trait}_coefficient[school=south]"] * (south - south.mean())
        for trait, residual in zip(("ability", "speed"), residuals, strict=True)
    }
    data, truth = MODEL.simulate(pd.DataFrame(persons), 16, design=12, seed=1)
    covariates = pd.DataFrame({"age": age, "school": np.where(south, "south", "north")}, data.persons)
    return data.with_covariates(covariates), truth


@pytest.fixture(scope="module")
def fit(simulated):
    data, truth = simulated
    bank = irt.ItemBank.from_frame(
        truth.items[:ANCHORS], response=MODEL.response, time=MODEL.time, population_speed_sd=0.25
    )
    return irt.calibrate(data, MODEL, anchors=bank, seed=1, progress=False)


def test_the_default_fit_finds_the_cohort_on_the_scale_of_the_bank(fit):
    assert fit.convergence.ok
    table = fit.hyperparameters.loc[list(POPULATION)]
    assert ((table["estimate"] - pd.Series(POPULATION)).abs() < 3 * table["estimate_sd"]).all()
    assert table["estimate_sd"].max() < 0.2


@pytest.mark.parametrize("name", ["discrimination", "difficulty", "time_discrimination", "time_intensity"])
def test_anchors_come_back_unchanged_and_new_items_are_recovered(fit, simulated, name):
    errors, sd = fit.items[name] - simulated[1].items[name], fit.items[f"{name}_sd"]
    assert errors[:ANCHORS].abs().max() < 1e-12
    assert (errors.abs() < 3.5 * sd)[ANCHORS:].all()


@pytest.mark.parametrize("trait", ["ability", "speed"])
def test_intervals_cover_the_persons(fit, simulated, trait):
    covered = simulated[1].persons[trait].between(fit.persons[f"{trait}_low"], fit.persons[f"{trait}_high"])
    assert covered.mean() == pytest.approx(0.95, abs=0.03)
