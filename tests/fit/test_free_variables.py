"""`fit.idata` holds every free variable of the PyMC model, with values that give back the reported ones."""

import warnings
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from pytensor.compile.mode import Mode
from scipy import stats

import irtempo as irt
from irtempo._compiled.tape.graphs import evaluate
from irtempo.fit import inference_data, persons
from irtempo.fit.draws import arrays
from irtempo.fit.free_variables import Reported
from irtempo.fit.priors import prior_draws
from irtempo.graph.declaration import declare

GIBBS = irt.Gibbs(chains=2, draws=60, tune=60, thin=1, cores=1)
PYTHON = {"progressbar": False, "compile_kwargs": {"mode": Mode("py", None)}}
WISHART = irt.Population(prior=irt.InverseWishart())
MODELS = {
    "default": irt.Model(),
    "paper": irt.Model.van_der_linden_2007(),
    "beta": irt.Model(response=irt.Logistic(guessing=irt.Beta(5, 17)), population=WISHART),
    "correlated": irt.Model(response=irt.NormalOgive(guessing="correlated")),
    "vine": irt.Model(priors={"difficulty, time_intensity": irt.Prior("Normal", 0.3, 0.2)}),
    "times": irt.Model(response=None, population=WISHART),
    "graded": irt.Model(response=irt.Graded(), time=irt.Cox()),
    "credit": irt.Model(response=irt.PartialCredit(), time=irt.LinearTransformation()),
    "several": irt.Model(
        response=irt.Multidimensional({"a": ["I1", "I2", "I3", "I4"], "b": ["I4", "I5", "I6"]})
    ),
}


def calibrated(data, model=None, sampler=GIBBS, **options):
    with warnings.catch_warnings(action="ignore", category=irt.IrtempoWarning):
        return irt.calibrate(data, model, sampler=sampler, seed=1, progress=False, **options)


def assert_complete(fit):
    """The model's own graph, given the free variables, gives what the fit reports."""
    model, posterior = declare(fit.problem, marginal=False), fit.idata["posterior"].dataset
    draw = posterior.isel(chain=-1, draw=3)
    assert all(np.isfinite(posterior[x.name]).all() for x in model.free_RVs)
    reported = [x for x in model.deterministics if x.name in posterior]
    values = evaluate(reported, {x: draw[x.name].to_numpy() for x in model.free_RVs})
    for x, value in zip(reported, values, strict=True):
        np.testing.assert_allclose(value, draw[x.name], atol=1e-8, err_msg=x.name)


@pytest.fixture(scope="module")
def data():
    return irt.Model().simulate(80, 6, seed=1).data


@pytest.mark.parametrize("name", MODELS)
def test_derived_variables_are_the_ones_that_were_drawn(name):
    model = MODELS[name]
    problem = model.given(data := model.simulate(60, 6, seed=1).data)
    graph = model.to_pymc(data)
    prior = arrays(prior_draws(graph, graph.named_vars, np.random.default_rng(0), count=5))
    free = {x.name for x in graph.free_RVs}
    derivable = free & {*dir(Reported)} - {"ability"}
    reported = Reported(problem, graph, {k: v for k, v in prior.items() if k not in derivable})
    assert "item_parameters" in derivable
    for variable in derivable:
        values = reported.derive(variable)
        known = ~np.isnan(values)
        assert known.all() or variable == "turn"
        np.testing.assert_allclose(values[known], prior[variable][known], 1e-5, 1e-7, err_msg=variable)


@pytest.mark.parametrize("sampler", [GIBBS, irt.Laplace(), irt.NUTS(chains=1, draws=20, tune=30)], ids=repr)
def test_every_sampler_gives_them_and_no_table_shows_them(data, sampler, tmp_path):
    fit = calibrated(data, sampler=sampler)
    assert_complete(fit)
    fit.save(tmp_path / "fit.nc")
    back = irt.load(tmp_path / "fit.nc")
    assert back.draws.identical(fit.draws)
    assert back.idata.identical(fit.idata)
    shown = [*fit.hyperparameters.index, *fit.convergence.table["parameter"], *back.draws["posterior"]]
    assert not [name for name in shown if name.startswith(("correlation_share", "item_correlation_root"))]


@pytest.mark.parametrize("shape", ["normal", "flexible"])
def test_the_persons_effects_follow_from_their_trends(shape):
    model = irt.Model(terms=[irt.SpeedTrend("quadratic")], population=irt.Population(shape=shape))
    problem = model.given(model.simulate(30, 6, seed=1).data)
    graph, rng = declare(problem, marginal=False), np.random.default_rng(1)
    drawn = arrays(prior_draws(graph, graph.named_vars, rng, count=3))
    score, drawn["speed"], first, second = rng.normal(size=(4, 1, 3, 30))
    cohorts = [problem.cohort({name: x[0, k] for name, x in drawn.items()}) for k in range(3)]
    drawn["ability"] = np.array([[cohort.ability_at(z) for cohort, z in zip(cohorts, score[0], strict=True)]])

    def part(name, **variables):
        variables |= {"ability": score, "speed": drawn["speed"]}
        return sum(drawn[f"{name}_on_{other}"][..., :1] * x for other, x in variables.items())

    trend = part("trend") + drawn["trend_spread"][..., :1] * first
    curvature = part("curvature", trend=trend) + drawn["curvature_spread"][..., :1] * second
    drawn["trend"] = drawn["mean_trend"][..., :1] + trend
    drawn["curvature"] = drawn["mean_curvature"][..., :1] + curvature

    found = Reported(problem, graph, drawn).derive("person_effect")
    np.testing.assert_allclose(found, np.stack([first, second], axis=-1), atol=1e-3)


def test_a_fit_with_a_speed_trend_has_them():
    model = irt.Model(response=irt.NormalOgive(guessing=0), terms=[irt.SpeedTrend()])
    assert_complete(
        calibrated(model.simulate(80, 6, seed=1).data, model, irt.NUTS(chains=1, draws=20, tune=30))
    )


@pytest.mark.parametrize("version", [1, 2])
def test_stored_fits_have_them_too(version):
    fit = irt.load(Path(__file__).with_name(f"fit_v{version}.nc"))
    assert_complete(fit)


def test_the_guessing_variables_of_anchors_keep_their_prior(data):
    anchors = calibrated(data).bank().subset(data.items[:3])
    fit = calibrated(data, anchors=anchors)
    assert_complete(fit)
    offsets = fit.idata["posterior"]["guessing_offset"][..., :3].to_numpy()
    assert stats.kstest(offsets.ravel(), "norm").pvalue > 0.01


def test_an_approximation_gets_persons_for_all_its_draws(data, monkeypatch):
    monkeypatch.setattr("irtempo.samplers.nuts.laplace.PERSON_VALUES", 4000)
    fit = calibrated(data, sampler=irt.Laplace())
    ability = fit.idata["posterior"]["ability"]
    assert (fit.draws["person_posterior"].sizes["draw"], ability.sizes["draw"]) == (50, 1000)
    np.testing.assert_allclose(ability.mean(["chain", "draw"]), fit.persons["ability"], atol=0.12)


def test_with_too_many_persons_the_posterior_is_the_draws_that_have_them(data, monkeypatch):
    monkeypatch.setattr(persons, "MOST_PERSON_VALUES", 2 * 20 * 80)
    fit = calibrated(data)
    assert_complete(fit)
    assert fit.idata["posterior"].sizes["draw"] == 20
    assert fit.idata["item_posterior"].dataset.identical(fit.draws["posterior"].dataset)


def test_thinned_statistics_lose_no_divergence():
    full = xr.Dataset({"diverging": (("chain", "draw"), [np.arange(9) == 4])}, {"draw": range(9)})
    thinned = inference_data.statistics(full, full["draw"][::3])
    assert thinned["diverging"].to_numpy().tolist() == [[False, True, False]]


def test_pymc_predicts_the_chess_items_and_players(real_data):
    data = irt.read(real_data / "chess_wide.csv.gz", missing_response=9, missing_time=10000)
    fit = calibrated(data, sampler=irt.Laplace())
    model, idata = fit.model.to_pymc(data), fit.idata.isel(draw=slice(0, None, 40))
    with warnings.catch_warnings(action="error", category=UserWarning):
        tree = pm.sample_posterior_predictive(idata, model, var_names=["response"], random_seed=1, **PYTHON)
    predicted, cells = (
        tree["posterior_predictive"]["response"].mean(["chain", "draw"]),
        fit.problem.data.answers,
    )
    for group in cells.item, cells.person:
        counts = np.maximum(np.bincount(group), 1)
        shares = [np.bincount(group, values) / counts for values in (predicted, cells.category)]
        assert np.corrcoef(shares)[0, 1] > 0.95


def test_pymc_computes_the_log_densities(data):
    fit = calibrated(data)
    model, idata = fit.model.to_pymc(data), fit.idata.isel(draw=[0, 1])
    pm.compute_log_likelihood(idata, model=model, **PYTHON)
    pm.stats.compute_log_prior(idata, model=model, **PYTHON)
    draw, times = idata["posterior"].dataset.isel(chain=0, draw=1), data.times
    alpha, beta = (draw[name].to_numpy()[times.item] for name in ("time_discrimination", "time_intensity"))
    law = stats.lognorm(1 / alpha, scale=np.exp(beta - draw["speed"].to_numpy()[times.person]))
    np.testing.assert_allclose(idata["log_likelihood"]["time"][0, 1], law.logpdf(times.seconds), 1e-6)
    expected = stats.halfnorm.logpdf(draw["population_speed_sd"])
    assert idata["log_prior"]["population_speed_sd"][0, 1] == pytest.approx(expected)
