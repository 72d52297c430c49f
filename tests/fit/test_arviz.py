"""ArviZ's own functions on `fit.to_arviz()`, and data simulated by `fit.predict`."""

import math
import warnings
from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import irtempo as irt
from irtempo.data import Status
from irtempo.fit import arviz_groups, persons

MODEL = irt.Model(response=irt.NormalOgive(guessing=0))
GIBBS = irt.Gibbs(chains=2, draws=100, tune=60, thin=1, cores=1)
NUTS = irt.NUTS(chains=1, draws=40, tune=40)


def calibrated(data, model=MODEL, sampler=GIBBS, **options):
    with warnings.catch_warnings(action="ignore", category=irt.IrtempoWarning):
        return irt.calibrate(data, model, sampler=sampler, seed=1, progress=False, **options)


@pytest.fixture(autouse=True, scope="module")
def few_prior_draws():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arviz_groups, "PRIOR_DRAWS", 100)
        yield


@pytest.fixture(scope="module")
def data():
    return MODEL.simulate(80, 6, seed=1).data


@pytest.fixture(scope="module")
def fit(data):
    return calibrated(data)


@pytest.fixture(scope="module")
def tree(fit):
    return fit.to_arviz()


def test_loo_is_by_person_and_equals_ours(fit, tree):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        theirs, ranking = (
            az.loo(tree, pointwise=True, reff=1),
            az.compare({"a": tree, "b": tree}, round_to="none"),
        )
    assert theirs.elpd_i.to_series().to_dict() == pytest.approx(irt.checks.loo(fit)["elpd"].to_dict(), 1e-12)
    assert ranking["elpd"].iloc[0] == pytest.approx(theirs.elpd, abs=0.05)


def test_cells_have_their_own_log_likelihood_and_uniform_loo_pit(data, tree):
    draw, (person, item, right) = tree["posterior"].dataset.isel(chain=1, draw=5), data.answers
    a, b, ability = (draw[name].to_numpy() for name in ("discrimination", "difficulty", "ability"))
    expected = stats.norm.logcdf((2 * right - 1) * a[item] * (ability[person] - b[item]))
    np.testing.assert_allclose(tree["log_likelihood"]["response"][1, 5], expected, rtol=1e-4, atol=1e-6)
    assert stats.kstest(az.loo_pit(tree)["log_time"], "uniform").pvalue > 0.05


def test_priors_come_from_the_pymc_model(data):
    prior = irt.Prior("Gamma", alpha=400, beta=800)  # far above the true SD of .25
    tree = calibrated(data, replace(MODEL, priors={"population_speed_sd": prior}), NUTS).to_arviz()
    law, name = stats.gamma(400, scale=1 / 800), "population_speed_sd"
    np.testing.assert_allclose(tree["log_prior"][name], law.logpdf(tree["posterior"][name]))
    assert stats.kstest(tree["prior"][name][0], law.cdf).pvalue > 0.01
    assert not {"item_parameters", "ability", "speed"} & {*tree["log_prior"]}
    assert "conflict" in az.psense_summary(tree, var_names=[name])["diagnosis"].iloc[0]
    found = az.diagnose(tree, var_names=[name], show_diagnostics=False, return_diagnostics=True)[1]
    assert found["treedepth"]["n_max"] == found["divergent"]["n_divergent"] == 0
    assert found["bfmi"]["bfmi_values"].min() > 0.3


def test_a_large_fit_is_thinned_and_says_so(data, monkeypatch):
    monkeypatch.setattr(persons, "MOST_PERSON_VALUES", 2 * 10 * 80)
    for name, value in {
        "MOST_PERSON_VALUES": 2000,
        "FEWEST_DRAWS": 50,
        "MOST_REPLICATED_CELLS": 6000,
    }.items():
        monkeypatch.setattr(arviz_groups, name, value)
    with pytest.warns(irt.IrtempoWarning, match="from 200 to 50.* no persons.* 40 of 80 persons"):
        tree = calibrated(data).to_arviz()
    assert tree["log_likelihood"]["record"].shape == (2, 25, 40)
    assert tree["posterior_predictive"]["response"].shape == (2, 25, 120)
    assert "predictions are for 20 of 80" in tree.attrs["notes"]
    assert np.isfinite(az.psense(tree, var_names=["population_speed_sd"])["population_speed_sd"])


def test_an_edit_leaves_out_what_it_makes_meaningless(data, tmp_path):
    with MODEL.to_pymc(data, marginal=True) as edited:
        pm.Potential("mine", -edited["population_speed_sd"])
    fit = calibrated(data, sampler=NUTS, pymc_model=edited)
    with pytest.warns(irt.IrtempoWarning, match="no prior. .* potential"):
        tree = fit.to_arviz()
    np.testing.assert_allclose(tree["log_prior"]["mine"], -tree["posterior"]["population_speed_sd"])
    fit.save(tmp_path / "fit.nc")
    with pytest.warns(irt.IrtempoWarning, match="no log_prior. .* saved fit"):
        assert "log_likelihood" in irt.load(tmp_path / "fit.nc").to_arviz().children
    changed = replace(
        fit, problem=replace(fit.problem, edit=replace(fit.problem.edit, changed=("response",)))
    )
    with pytest.warns(irt.IrtempoWarning, match="no log_likelihood.* no posterior_predictive"):
        changed.to_arviz()
    with pytest.raises(irt.DataError, match="no predictions"):
        changed.predict()


def test_replicates_follow_the_persons_and_keep_the_blanks(data):
    skipped = np.arange(len(data.item)) % 7 == 0
    blank = {name: np.where(skipped, np.nan, getattr(data, name)) for name in ("response", "time")}
    gappy = replace(data, status=skipped.astype(np.int8) * np.int8(Status.SKIPPED), **blank)
    fit = calibrated(gappy)
    many = fit.predict(replicates=40, seed=1)
    assert all(np.array_equal(np.isnan(x.response), skipped) for x in many)
    assert all(np.array_equal(x.status, gappy.status) for x in many)
    pace = sum(np.log(x.wide_times()).mean(axis=1) for x in many)
    assert pace.corr(np.log(gappy.wide_times()).mean(axis=1)) > 0.9
    assert fit.predict(seed=2).to_frame().equals(fit.predict(seed=2).to_frame())
    assert not fit.predict(seed=2).to_frame().equals(fit.predict(seed=3).to_frame())


def test_new_persons_take_the_test_under_its_time_limits():
    data = MODEL.simulate(150, 5, time_limit=90, seed=1).data
    fit = calibrated(data, sampler=NUTS)
    new = fit.predict(persons=3000, seed=1)
    late = new.status == Status.TIMED_OUT
    assert late.mean() == pytest.approx(np.mean(data.status == Status.TIMED_OUT), abs=0.05)
    assert (new.time[late] == 90).all()
    assert np.array_equal(np.isnan(new.response), late)
    free = fit.predict(persons=300, items=["I3", "I1"], time_limit=math.inf, seed=1)
    assert (list(free.items), free.time_limits) == (["I3", "I1"], None)
    assert free.time.max() > 90


def test_new_persons_have_the_means_of_their_covariates():
    table = pd.DataFrame({"school": np.repeat(["a", "b"], [90, 30])})
    table["speed"] = 0.8 * (table["school"] == "b") + np.random.default_rng(0).normal(0, 0.2, 120)
    data = MODEL.simulate(table, 5, seed=1).data.with_covariates(table[["school"]])
    fit = calibrated(data, replace(MODEL, population=irt.Population(groups="school")), NUTS)
    observed = np.log(data.wide_times()).mean(axis=1).groupby(table["school"]).mean()
    only_b = fit.predict(pd.DataFrame({"school": ["b"] * 100}), replicates=20, seed=1)  # each of one draw
    assert np.log([new.time for new in only_b]).mean() == pytest.approx(observed["b"], abs=0.15)
    assert (fit.predict(2000, seed=1).covariates["school"] == "b").mean() == pytest.approx(0.25, abs=0.04)
    for slip, cause in ({"school": ["c"]}, "no school 'c'"), ({"age": [9]}, "depends on 'school'"):
        with pytest.raises(irt.DataError, match=cause):
            fit.predict(pd.DataFrame(slip))
