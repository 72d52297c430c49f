"""Fits of a PyMC model that the user has edited."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import irtempo as irt
from irtempo.graph.edits import examined

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")

MODEL = irt.Model(response=irt.NormalOgive(guessing=0))
FEATURE = np.random.default_rng(1).standard_normal(16)
DIFFICULTY = 0.6 * FEATURE + 0.3 * np.cos(np.arange(16))


@pytest.fixture(scope="module")
def data():
    return MODEL.simulate(300, pd.DataFrame({"difficulty": DIFFICULTY}), seed=2).data


def fit(data, edited, draws=400):
    sampler = irt.NUTS(chains=2, draws=draws)
    return irt.calibrate(data, MODEL, pymc_model=edited, sampler=sampler, seed=1, progress=False)


def regression(data, form="marginal"):
    with MODEL.to_pymc(data, marginal=form != "full") as model:
        effect = pm.Deterministic("effect", pm.Normal("slope") * FEATURE, dims="item")
    if form == "in the likelihood":
        return pm.do(model, {"difficulty": model["item_parameters"][:, 1] + effect})
    return pm.do(model, {"item_shift": effect[:, None] * np.array([0, 1, 0, 0])})


@pytest.fixture(scope="module")
def regressed(data):
    return fit(data, regression(data))


@pytest.mark.parametrize("form", ["marginal", "full", "in the likelihood"])
def test_an_added_coefficient_is_estimated_and_mixes_like_any_hyperparameter(data, regressed, form):
    result = regressed if form == "marginal" else fit(data, regression(data, form))
    line, slope = stats.linregress(FEATURE, DIFFICULTY), result.hyperparameters.loc["slope"]

    assert slope.estimate == pytest.approx(line.slope, abs=2 * slope.estimate_sd)
    assert slope.estimate_sd == pytest.approx(line.stderr, rel=0.7)
    assert result.convergence.table.set_index("parameter").ess["slope"] > 300  # of 800 draws
    np.testing.assert_allclose(result.items.effect, slope.estimate * FEATURE)
    assert np.corrcoef(result.persons.score, data.wide_responses().sum(axis=1))[0, 1] > 0.97


def test_an_edited_fit_is_saved_whole_and_checked_and_reported(regressed, tmp_path):
    regressed.save(tmp_path / "fit.nc")
    loaded = irt.load(tmp_path / "fit.nc")

    assert loaded.problem.edit == regressed.problem.edit
    assert "added 'slope', 'effect'" in repr(loaded)
    for table in ("items", "persons", "hyperparameters"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(regressed, table))
    assert irt.checks.loo(loaded, draws=40).elpd.notna().all()
    assert "Edited in PyMC" in irt.report(loaded, tmp_path / "report.html").read_text()


def test_a_hyperparameter_that_is_fixed_reaches_the_persons_and_the_bank(data):
    result = fit(data, pm.do(MODEL.to_pymc(data, marginal=True), {"population_speed_sd": 0.05}), draws=50)

    assert result.bank().cohort.speed_sd == pytest.approx(0.05)
    assert result.persons.speed_sd.max() < 0.06  # without the edit, about .12


def test_an_outcome_that_rests_on_ability_keeps_the_scores_and_refuses_loo():
    data, truth = MODEL.simulate(60, 8, seed=1)
    with MODEL.to_pymc(data) as model:
        expected = pm.Deterministic("expected", pm.Normal("validity") * model["ability"], dims="person")
        pm.Normal("grade", expected, 0.5, observed=0.8 * truth.persons.ability, dims="person")
    result = fit(data, model, draws=100)

    assert result.hyperparameters.estimate["validity"] == pytest.approx(0.8, abs=0.3)
    assert {"score", "ability", "expected"} <= {*result.persons}
    with pytest.raises(irt.DataError, match="added 'grade', which bears on the persons"):
        irt.checks.loo(result)


def test_another_likelihood_keeps_its_tables_and_refuses_what_it_has_made_meaningless(data, tmp_path):
    result = fit(data, pm.do(MODEL.to_pymc(data, marginal=True), {"time": 0.0}), draws=20)

    assert "score" not in result.persons
    assert result.items.difficulty.notna().all()
    for use in (result.bank, lambda: irt.checks.run_all(result), lambda: irt.checks.loo(result)):
        with pytest.raises(irt.DataError, match="changed 'time'"):
            use()
    assert "no marks or checks" in irt.report(result, tmp_path / "report.html").read_text()


@pytest.mark.parametrize("marginal", [True, False])
@pytest.mark.parametrize("model", [irt.Model(), irt.Model(response=irt.Graded(), time=irt.ShiftedWeibull())])
def test_no_edit_is_found_in_a_model_that_was_left_alone(model, marginal):
    data = model.simulate(20, 5, time_limit=60, seed=1).data
    edit = examined(model.given(data), model.to_pymc(data, marginal=marginal))
    assert (edit.added, edit.changed, edit.marginal) == ((), (), True)


def test_a_model_of_other_data_or_another_kind_is_refused(data):
    other = MODEL.simulate(300, pd.DataFrame({"difficulty": DIFFICULTY}), seed=3).data
    wrong = {
        "other persons": MODEL.to_pymc(data.subset(persons=data.persons[:50])),
        "holds other data": MODEL.to_pymc(other, marginal=True),
        "Only one of": irt.Model(response=MODEL.response, time=irt.Lognormal(loadings=True)).to_pymc(data),
    }
    for message, edited in wrong.items():
        with pytest.raises(irt.DataError, match=message):
            fit(data, edited)
    with pytest.raises(ValueError, match="Gibbs cannot fit this edited model"):
        irt.calibrate(data, MODEL, pymc_model=regression(data), sampler=irt.Gibbs())
