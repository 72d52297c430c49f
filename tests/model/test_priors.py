"""Priors of the user's own choice, held against SciPy."""

import json
import pickle
from importlib import import_module

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import irtempo as irt
from irtempo._compiled.tape.graphs import evaluate
from irtempo.graph.start import starting_values
from irtempo.graph.transforms import Bounded
from irtempo.model import Part, Prior
from irtempo.samplers.nuts.flat import Evaluator, FlatModel

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")

DATA = irt.Model().simulate(40, 6, seed=1).data
GAMMA, NORMAL = Prior("Gamma", alpha=2, beta=4), Prior("Normal", 0.2, 0.5)


def declared(priors, **parts):
    return irt.Model(priors=priors, **parts).to_pymc(DATA, marginal=True)


def log_density(model, name, value):
    return evaluate([pm.logp(model[name], np.asarray(value, dtype=float))])[0]


def cut_normal(low, high):
    return stats.truncnorm((low - 0.2) / 0.5, (high - 0.2) / 0.5, 0.2, 0.5)


@pytest.mark.parametrize(
    ("name", "prior", "expected", "parts"),
    [
        ("population_speed_sd", GAMMA, stats.gamma(2, scale=0.25), {}),
        ("population_speed_sd", NORMAL, cut_normal(0, np.inf), {}),
        ("population_speed_sd", Prior("Cauchy", 0, 2), stats.halfcauchy(0, 2), {}),
        ("population_speed_sd", Prior("Uniform", -1, 0.5), stats.uniform(0, 0.5), {}),
        ("ability_speed_correlation", NORMAL, cut_normal(-1, 1), {}),
        ("ability_speed_correlation", Prior("Beta", 2, 3), stats.beta(2, 3), {}),
        ("ability_speed_correlation", Prior("Exponential", 2), stats.truncexpon(2, scale=0.5), {}),
        ("mean_logit_guessing", Prior("StudentT", nu=3, mu=-1, sigma=2), stats.t(3, -1, 2), {}),
        ("mean_logit_guessing", Prior("Truncated", NORMAL, upper=1), cut_normal(-np.inf, 1), {}),
        ("common_time_df", NORMAL, cut_normal(0, np.inf), {"time": irt.LogStudent()}),
        (
            "common_discrimination",
            GAMMA,
            stats.gamma(2, scale=0.25),
            {"response": irt.Logistic(parameters=1)},
        ),
    ],
)
def test_a_prior_has_scipys_density_within_its_parameters_range(name, prior, expected, parts):
    model = declared({name: prior}, **parts)
    assert log_density(model, name, 0.3) == pytest.approx(expected.logpdf(0.3))

    transform, far = model.rvs_to_transforms[model[name]], pm.math.constant([-1e4, 1e4], dtype="float64")
    ends = evaluate([transform.backward(far, *model[name].owner.inputs)])[0]
    if np.isfinite(expected.support()).any():  # samplers reach all of the support, and nothing else
        np.testing.assert_allclose(ends.clip(-50, 50), np.clip(expected.support(), -50, 50), atol=1e-9)


def test_a_vector_takes_one_prior_for_all_entries_or_one_for_each():
    x, halves = np.array([0.2, 0.3, 0.4, 0.5]), stats.halfnorm(0, [0.4, 1, 1, 1])
    one = declared({"item_sd[difficulty]": GAMMA, "item_sd[time_intensity]": NORMAL})
    expected = halves.logpdf(x)
    expected[[1, 3]] = stats.gamma(2, scale=0.25).logpdf(0.3), cut_normal(0, np.inf).logpdf(0.5)
    np.testing.assert_allclose(log_density(one, "item_sd", x), expected)

    both = declared(
        {
            "item_sd": Prior("Exponential", [1, 2, 3, 4]),
            "item_sd[difficulty]": Prior("Uniform", 0, 2),
            "item_mean": Prior("MvNormal", mu=x, cov=np.eye(4) + 1),
        }
    )
    expected = stats.expon(scale=1 / np.arange(1, 5)).logpdf(x)
    expected[1] = -np.log(2)
    np.testing.assert_allclose(log_density(both, "item_sd", x), expected)
    assert log_density(both, "item_mean", -x) == pytest.approx(
        stats.multivariate_normal(x, np.eye(4) + 1).logpdf(-x)
    )


def test_chosen_correlations_have_their_priors_and_the_others_keep_lkjs():
    model = declared(
        {
            "time_intensity, difficulty": NORMAL,
            "item_correlation[log_discrimination, time_intensity]": Prior("Uniform", 0, 1),
        }
    )
    draws = pm.draw(model["item_correlation"], 1500, random_seed=1, mode="FAST_COMPILE")
    lkj = stats.beta(3, 3, -1, 2)

    np.testing.assert_allclose(np.diagonal(draws, axis1=1, axis2=2), 1)
    for (j, k), expected in {
        (1, 3): cut_normal(-1, 1),
        (0, 3): stats.uniform(),
        (0, 2): lkj,
        (2, 3): lkj,
    }.items():
        assert stats.kstest(draws[:, j, k], expected.cdf).pvalue > 0.005


def test_a_whole_correlation_matrix_takes_lkj():
    ours = declared({"item_correlation": Prior("LKJCorr", eta=5)})
    usual = declared({}, item_domain=irt.ItemDomain(prior=irt.LKJ(5)))
    root = np.linalg.cholesky((np.eye(4) + 1) / 2)
    assert log_density(ours, "item_correlation_root", root) == log_density(
        usual, "item_correlation_root", root
    )


@pytest.mark.parametrize("time", [irt.Cox(), irt.BoxCox()])
def test_every_row_of_the_tables_takes_a_prior(time):
    data = DATA.with_covariates(pd.DataFrame({"age": np.arange(40.0)}, index=DATA.persons))
    parts = {"time": time, "population": irt.Population(covariates="age")}
    fit = irt.calibrate(data, irt.Model(**parts), sampler=irt.NUTS(chains=1, draws=4, tune=4), progress=False)
    rows = [*fit.hyperparameters.index, *fit.correlations.index[:3]]
    model = irt.Model(**parts, priors=dict.fromkeys(rows, NORMAL))
    flat = FlatModel(model.to_pymc(data, marginal=True), starting_values(model.given(data)), [])
    density, step = Evaluator(flat.plain_recording()).logp, 1e-6 * np.cos(np.arange(len(flat.start)))

    slope = density(flat.start)[1] @ step
    assert 2 * slope == pytest.approx(density(flat.start + step)[0] - density(flat.start - step)[0], rel=1e-4)


def test_a_fit_obeys_its_priors_and_keeps_them(tmp_path):
    priors = {
        "population_speed_sd": Prior("Uniform", 1, 2),  # far from where sampling would start
        "ability, speed": Prior("Normal", -0.5, 0.01),
        "difficulty, time_intensity": Prior("Normal", 0.7, 0.01),
        "item_sd[difficulty]": Prior("Gamma", mu=2, sigma=0.01),
    }
    model = irt.Model(priors=priors)
    irt.calibrate(DATA, model, sampler=irt.NUTS(chains=2, draws=100), seed=1, progress=False).save(
        tmp_path / "f.nc"
    )
    fit = irt.load(tmp_path / "f.nc")

    assert fit.model == model
    assert 1 < fit.hyperparameters.estimate["population_speed_sd"] < 1.1
    assert fit.hyperparameters.estimate["item_sd[difficulty]"] == pytest.approx(2, abs=0.01)
    found = fit.correlations.loc[["ability, speed", "difficulty, time_intensity"]]
    np.testing.assert_allclose(found.correlation, [-0.5, 0.7], atol=0.01)
    np.testing.assert_allclose(found.correlation_sd, 0.01, rtol=0.3)
    with pytest.raises(ValueError, match="Gibbs does not implement the setting priors="):
        irt.calibrate(DATA, model, sampler=irt.Gibbs())


def test_a_model_with_priors_is_a_value_that_prints_them():
    mixture = Prior("Mixture", w=[0.5, 0.5], comp_dists=[GAMMA, Prior("Exponential", 1)])
    model = irt.Model(priors={"population_speed_sd": GAMMA, "item_sd": mixture})
    copies = [Part.from_dict(json.loads(json.dumps(model.to_dict()))), pickle.loads(pickle.dumps(model))]

    assert {model, *copies, irt.Model(priors=dict(reversed(model.priors.items())))} == {model}
    assert "population_speed_sd ~ Gamma(alpha=2, beta=4)" in str(model)
    assert "HalfNormal" not in str(model)
    assert "Uniform" not in str(irt.Model(priors={"ability, speed": NORMAL}))
    with pytest.raises(TypeError, match="cannot be changed"):
        model.priors["item_mean"] = NORMAL


@pytest.mark.parametrize(
    ("arguments", "parameters", "message"),
    [
        (["gama"], {}, "no distribution called 'gama'.*'Gamma'"),
        (["sample"], {}, "no distribution called"),
        (["CustomDist"], {}, "no density"),
        (["Normal"], {"sd": 1}, "takes 'mu', 'sigma'"),
        (["Normal"], {"mu": "1 + 1"}, "only finite numbers"),
        (["Normal"], {"mu": NORMAL}, "only finite numbers"),
        (["Normal", 0, -1], {}, "out of range"),
        (["Gamma"], {}, "cannot make"),
        (["Poisson", 2], {}, "discrete"),
    ],
)
def test_what_is_no_continuous_distribution_is_refused(arguments, parameters, message):
    with pytest.raises(ValueError, match=message):
        Prior(*arguments, **parameters)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        (
            {"speed_sd": GAMMA},
            r"no hyperparameter 'speed_sd'.*'item_sd\[difficulty\]'.*'population_speed_sd'",
        ),
        ({"ability, speed": Prior("Uniform", 2, 3)}, "next to nothing"),
        ({"ability, speed": NORMAL, "ability_speed_correlation": NORMAL}, "one and the same"),
        ({"item_sd": Prior("MvNormal", mu=np.ones(4), cov=np.eye(4))}, "cannot truncate"),
        ({"item_sd": Prior("Exponential", [1, 2])}, "has 4 entries"),
        ({"item_correlation": NORMAL}, "form a loop"),
        ({"item_sd": Prior("LKJCorr", eta=2)}, "for correlations"),
    ],
)
def test_a_prior_that_cannot_apply_is_refused(priors, message):
    with pytest.raises(irt.DataError, match=message):
        declared(priors)


def test_an_inverse_wishart_keeps_its_sds_together():
    with pytest.raises(irt.DataError, match="InverseWishart is one prior"):
        declared({"item_sd": GAMMA}, item_domain=irt.ItemDomain(prior=irt.InverseWishart()))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(-5, 5), st.floats(-3, 3), st.floats(0.1, 9))
def test_the_bounded_transform_inverts_and_has_its_slope(z, low, width):
    transform = Bounded(np.array([low, low, -np.inf, -np.inf]), np.array([low + width, np.inf] * 2))
    point = pm.math.constant(np.full(4, z), dtype="float64")
    value, moved = transform.backward(point), transform.backward(point + 1e-6)
    back, slope, rise = evaluate([transform.forward(value), transform.log_jac_det(point), moved - value])

    np.testing.assert_allclose(back, z, atol=1e-8)
    np.testing.assert_allclose(np.exp(slope), rise / 1e-6, rtol=1e-4)


def test_the_command_takes_priors(examples, run, monkeypatch):
    monkeypatch.setattr(import_module("irtempo.cli.fit"), "_write_report", lambda *_: None)
    priors = (
        '--prior "ability, speed=Normal(-0.5, 0.01)" --prior "item_sd[difficulty]=Gamma(alpha=2, beta=4)"'
    )
    run(f"fit data/class.csv --out fit --draws 20 --chains 2 --guessing 0 --seed 1 {priors}", code=3)
    fit = irt.load("fit/fit.nc")

    assert fit.model.priors == {"ability, speed": Prior("Normal", -0.5, 0.01), "item_sd[difficulty]": GAMMA}
    assert fit.correlations.correlation["ability, speed"] == pytest.approx(-0.5, abs=0.02)
    assert "'population_speed_sd'" in run('fit data/class.csv --out no --prior "sd=HalfNormal(1)"', code=1)
    assert "no distribution called 'open'" in run(
        "fit data/class.csv --out no --prior \"sd=open('x')\"", code=1
    )
