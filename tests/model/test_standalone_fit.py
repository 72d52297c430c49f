"""One model outside the framework, from the call to the report."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import irtempo as irt
from irtempo.checks.comparison import loo


@pytest.fixture(scope="module")
def simulated():
    data, truth = irt.Thissen().simulate(persons=81, items=10, design=7, time_slope=0.25, seed=1)
    return data.subset(cells=data.person > 0), truth


@pytest.fixture(scope="module")
def fit(simulated):
    return irt.calibrate(simulated[0], irt.Thissen(), seed=1, progress=False)


def test_the_default_fit_converges_on_the_true_values(fit, simulated):
    truth = simulated[1]
    assert fit.convergence.ok
    population = fit.hyperparameters.loc[truth.population.index]
    assert ((population["estimate"] - truth.population).abs() < 3 * population["estimate_sd"]).all()
    for true, table in (truth.items, fit.items), (truth.persons, fit.persons):
        z = pd.concat([(table[name] - true[name]) / table[f"{name}_sd"] for name in true]).dropna()
        assert 0.6 < np.sqrt(np.mean(z**2)) < 1.4
    assert fit.items["difficulty"].corr(truth.items["difficulty"]) > 0.8


def test_a_person_without_data_is_unmeasured(fit):
    assert fit.persons["note"].iloc[0] == "unmeasured"
    assert fit.persons["ability"].isna().tolist() == [True] + [False] * 80


def test_the_seed_fixes_the_draws_on_any_number_of_cores(fit):
    def draws(cores):
        sampler = irt.NUTS(chains=2, draws=20, tune=60, cores=cores, target_accept=0.8)
        with pytest.warns(irt.IrtempoWarning, match="NOT converged"):
            short = irt.calibrate(fit.data, irt.Thissen(), sampler=sampler, seed=2, progress=False)
        return short.idata["posterior"]["time_slope"]

    assert_array_equal(draws(1), draws(2))


def test_a_saved_fit_is_the_same_fit(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = irt.load(tmp_path / "fit.nc")
    assert loaded.model == irt.Thissen()
    assert repr(loaded) == repr(fit)
    for table in ("items", "persons", "hyperparameters"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(fit, table))


def test_leaving_out_persons_costs_about_the_number_of_parameters(fit):
    table = loo(fit, draws=200)
    assert table.index.equals(fit.data.persons[1:])
    assert 20 < table["parameters"].sum() < 3 * 10 + 3


def test_the_report_gives_the_estimates(fit, tmp_path):
    page = irt.report(fit, tmp_path / "fit.html").read_text(encoding="utf-8")
    assert "What this report leaves out" in page
    assert f"{fit.items['time_intensity'].iloc[0]:.2f} (" in page


@pytest.mark.parametrize("use", [irt.Fit.bank, irt.checks.run_all, irt.plots.scores, irt.plots.item_map])
def test_what_needs_the_framework_says_so(fit, use):
    with pytest.raises(irt.DataError, match="Thissen model lies outside the framework"):
        use(fit)
