"""Fits that Gibbs cannot make. The true values stand in for a posterior, which the data must then match."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import irtempo as irt
from irtempo import checks
from irtempo.fit.assembly import finished
from irtempo.fit.draws import spaced_draws
from irtempo.model.item_table import items_from_columns
from irtempo.samplers.base import Draws

DRAWS = 30
MODELS = {
    "graded, gamma": irt.Model(response=irt.Graded(), time=irt.Gamma()),
    "several": irt.Model(response=irt.Multidimensional({"a": range(1, 7), "b": range(6, 13)})),
    "groups": irt.Model(population=irt.Population(groups="school")),
}


def at_the_truth(model, like):
    rng, school = np.random.default_rng(1), np.arange(120) % 2 - 0.5
    persons, effects = 120, {}
    if model.population.groups:
        effects = {"ability_coefficient": [1.5], "speed_coefficient": [0.5]}
        persons = pd.DataFrame({"ability": rng.normal(1.5 * school), "speed": rng.normal(0.5 * school, 0.25)})
    items = pd.DataFrame(index=range(1, 13))
    data, truth = model.simulate(persons, items, ability_speed_correlation=0, seed=1)
    data = replace(data, covariates=pd.DataFrame({"school": school}, index=data.persons))
    values = items_from_columns(truth.items, model.item_names)
    dims = {name: ("item", f"{name}_entry")[: v.ndim] for name, v in values.items()}
    values |= {"population_speed_sd": 0.25, **effects}
    dims |= dict.fromkeys(effects, ("covariate",))
    if model.dimensions:
        values["trait_correlation"] = [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]
        dims["trait_correlation"] = ("trait", "other_trait")

    def repeated(values):
        return {name: np.full((1, DRAWS, *np.shape(v)), v, dtype=float) for name, v in values.items()}

    draws = Draws(posterior=repeated(values), dims=dims, persons=lambda: [repeated(truth.persons)])
    return finished(model.given(data), like.sampler, 1, draws, like.convergence)


@pytest.mark.parametrize("name", MODELS)
def test_every_check_runs_and_replications_match(name, fit):
    true = at_the_truth(MODELS[name], like=fit)

    results, elpd = checks.run_all(true), checks.loo(true)["elpd"]

    skipped = ["ability_distribution"] * (name == "several") + ["anchor_drift"]
    assert list(results.summary.query("verdict == 'not checked'").index) == skipped
    assert results["posterior_predictive"].table["z"].abs().max() < 4
    assert -6 * 12 < elpd.mean() < -4 * 12  # the entropy of an answer and a time of about 30 s is near 5


def test_each_person_is_predicted_from_their_own_group(fit):
    true = at_the_truth(MODELS["groups"], like=fit)
    without = replace(true, problem=irt.Model().given(true.data))

    table = irt.compare_models({"without": without, "with": true}).table

    assert table["clearly_worse"].to_dict() == {"with": False, "without": True}


def test_thinned_draws_of_persons_stay_with_their_items(simulated, calibrated, monkeypatch):
    _, data = simulated(50, 5)
    whole = spaced_draws(calibrated(data), 100, persons=True)
    monkeypatch.setattr("irtempo.fit.persons.MOST_PERSON_VALUES", 2000)

    thinned = spaced_draws(calibrated(data), 100, persons=True)

    for name in "ability", "difficulty":
        np.testing.assert_array_equal([draw[name] for draw in thinned], [draw[name] for draw in whole[::3]])
