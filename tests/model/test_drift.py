"""Calibration around a bank's values."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import h5netcdf
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import irtempo as irt
from irtempo._compiled.tape.graphs import evaluate
from irtempo.bank.uncertainty import CalibrationErrors

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")

MODEL = irt.Model(response=irt.NormalOgive(guessing=0))
NAMES = ("discrimination", "difficulty", "time_discrimination", "time_intensity")


def bank_of(items, errors=None):
    bank = irt.ItemBank.from_frame(items, response=MODEL.response, population_speed_sd=0.25)
    return replace(bank, errors=None if errors is None else CalibrationErrors(NAMES, errors))


def test_the_prior_is_the_banks_error_and_drift_and_the_domain_given_the_bank():
    import pymc as pm

    rng, (data, truth) = np.random.default_rng(1), MODEL.simulate(30, 5, seed=1)
    old = truth.items[:4].copy()
    old.loc[old.index[2:], list(NAMES[2:])] = np.nan
    errors = stats.wishart(6, 1e-3 * np.eye(4)).rvs(4, random_state=1)
    declared = MODEL.to_pymc(data, anchors=bank_of(old, errors), drift=True)
    mean, covariance = rng.normal(size=4), stats.wishart(6, np.eye(4)).rvs(random_state=2)
    sd, scale, items = rng.uniform(0.1, 0.3, 4), rng.lognormal(size=5), rng.normal(size=(5, 4))
    given = {"item_mean": mean, "item_covariance": covariance, "drift_sd": sd, "drift_scale": scale}

    density = pm.logp(declared["item_parameters"], items).sum() + declared["item_domain"]
    (found,) = evaluate([density], {declared[name]: values for name, values in given.items()})

    expected = stats.multivariate_normal(mean, covariance).logpdf(items[4])
    for i, values in enumerate(old[list(NAMES)].to_numpy()):
        has, logs = ~np.isnan(values), np.array([True, False, True, False])
        centre, slopes = np.where(logs, np.log(abs(values)), values), np.where(logs, 1 / values, 1)
        spread = errors[i] * np.outer(slopes, slopes) + np.diag(scale[i] * sd) ** 2
        expected += stats.multivariate_normal(centre[has], spread[np.ix_(has, has)]).logpdf(items[i, has])
        expected += stats.multivariate_normal(mean, covariance).logpdf(np.where(has, centre, items[i]))
    assert found == pytest.approx(expected, rel=1e-6)


@pytest.fixture(scope="module")
def recalibrated():
    """Adaptive tests from a bank with errors, of whose 40 items one has become easier and one quicker."""
    rng, true = np.random.default_rng(1), MODEL.simulate(2, 40, seed=1).truth.items
    old = true.assign(time_intensity=true["time_intensity"] + rng.normal(0, 0.1, 40))
    easier, quicker = true["discrimination"][true["difficulty"].abs() < 0.5].nlargest(2).index
    true.loc[easier, "difficulty"] -= 1.0
    true.loc[quicker, "time_intensity"] -= 0.8
    bank = bank_of(old, np.tile(np.diag([0, 0, 0, 0.1**2]), (40, 1, 1)))
    tests = irt.cat.simulate(bank, irt.cat.ASB(), MODEL.simulate(1500, true, seed=2).data, length=12, seed=1)
    sampler = irt.NUTS(chains=1, draws=300)
    fit = irt.calibrate(tests.data, MODEL, anchors=bank, drift=True, sampler=sampler, seed=1, progress=False)
    return fit, true, easier, quicker


def test_drift_is_found_where_it_was_planted_and_the_banks_error_is_not_taken_for_it(recalibrated):
    fit, true, easier, quicker = recalibrated
    items = fit.items

    assert items.loc[easier, "difficulty_drift_low"] < -1.0 < items.loc[easier, "difficulty_drift_high"] < 0
    assert (
        items.loc[quicker, "time_intensity_drift_low"]
        < -0.8
        < items.loc[quicker, "time_intensity_drift_high"]
        < 0
    )
    noted = items["note"].str.contains("drifted")
    assert noted[[easier, quicker]].all()
    assert noted.drop([easier, quicker]).mean() <= 0.05  # the notes rest on 95% intervals
    for name in NAMES:
        assert true[name].between(items[f"{name}_low"], items[f"{name}_high"]).mean() >= 0.85


def test_the_fit_is_stored_whole_and_its_bank_stays_on_the_scale(recalibrated, tmp_path):
    fit = recalibrated[0]
    fit.save(tmp_path / "fit.nc")
    loaded = irt.load(tmp_path / "fit.nc")

    pd.testing.assert_frame_equal(loaded.items, fit.items)
    assert loaded.bank().cohort == fit.anchors.cohort
    assert "item_parameters" in loaded.idata["posterior"]


def test_what_cannot_drift_is_refused_with_the_way_out():
    data, truth = MODEL.simulate(30, 5, seed=1)
    with pytest.raises(ValueError, match="needs the bank"):
        irt.calibrate(data, MODEL, drift=True)
    with pytest.raises(ValueError, match="Gibbs does not implement the setting drift="):
        irt.calibrate(data, MODEL, anchors=bank_of(truth.items), drift=True, sampler=irt.Gibbs())
    graded = irt.Model(response=irt.Graded(), time=None)
    data, truth = graded.simulate(60, 5, seed=1)
    bank = irt.ItemBank.from_frame(truth.items, response=graded.response)
    with pytest.raises(irt.DataError, match=r"bank.only\('discrimination', 'difficulty'\)"):
        graded.to_pymc(data, anchors=bank, drift=True)
    assert "drift_sd" in graded.to_pymc(data, anchors=bank.only("discrimination", "difficulty"), drift=True)


def test_a_stored_fit_without_pooling_opens_and_says_that_its_prior_is_gone(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "fit" / "fit_v1.nc", tmp_path)
    usual = irt.load(path)
    with h5netcdf.File(path, "a") as file:
        header = json.loads(file.attrs["irtempo"])
        header["model"]["item_domain"]["pool_difficulty"] = False
        file.attrs["irtempo"] = json.dumps(header)

    fit = irt.load(path)

    assert "unpooled_difficulty" in repr(fit)
    assert "unpooled_difficulty" not in repr(usual)
    pd.testing.assert_frame_equal(fit.items, usual.items)
    pd.testing.assert_frame_equal(fit.bank().items, usual.bank().items)
