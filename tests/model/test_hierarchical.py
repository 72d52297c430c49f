"""The model on one screen, and the library's own under PyMC's stock functions."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import irtempo as irt
from irtempo._compiled.tape.graphs import evaluate
from irtempo.graph.hierarchical import hierarchical_model
from irtempo.graph.items import truncated_normal

UNCOMPILED = {"compile_kwargs": {"mode": "FAST_COMPILE"}}


def log_density(model, values):
    """The density of the variables themselves, not of their transforms."""
    terms = [pm.logp(rv, values[rv.name], warn_rvs=False) for rv in model.free_RVs]
    terms += [pm.logp(rv, model.rvs_to_values[rv], warn_rvs=False) for rv in model.observed_RVs]
    given = {rv: values[rv.name] for rv in model.free_RVs}
    return sum(np.sum(term) for term in evaluate([*terms, *model.potentials], given))


@pytest.mark.parametrize(("persons", "settings"), [(20, {"time_limit": 50, "design": 4}), (150, {})])
def test_the_model_on_one_screen_has_the_posterior_of_the_librarys(persons, settings):
    data = irt.Model().simulate(persons, 5, seed=1, **settings).data
    screen, library, rng = hierarchical_model(data), irt.Model().to_pymc(data), np.random.default_rng(1)
    names = ["discrimination", "difficulty", "time_discrimination", "time_intensity", "item_correlation"]
    measured, gaps = len(screen.coords["measured"]), []
    for _ in range(3):
        values = {rv.name: rng.uniform(0.2, 0.8, evaluate([rv.shape])[0]) for rv in screen.free_RVs}
        values["item_measured"][:, 0] += 3
        values["item_mean"][3] += 3
        values["item_correlation_root"] = np.linalg.cholesky(np.corrcoef(rng.normal(size=(4, 9))))
        a, b, alpha, beta, correlation = evaluate(
            [screen[name] for name in names], {rv: values[rv.name] for rv in screen.free_RVs}
        )
        theirs = {
            "item_parameters": np.column_stack([np.log(a), b, np.log(alpha), beta]),
            "correlation_share": (values["ability_speed_correlation"] + 1) / 2,
        }
        covariance = (correlation * np.outer(values["item_sd"], values["item_sd"]))[::-1, ::-1]
        log_jacobian = 5 * np.log(np.diag(np.linalg.cholesky(covariance))[measured:]).sum()
        gaps.append(log_density(screen, values) - log_jacobian - log_density(library, values | theirs))

    np.testing.assert_allclose(gaps, -np.log(2))  # the library's correlation is a share of 2


@pytest.fixture(scope="module")
def drawn():
    model = irt.Model().to_pymc(irt.Model().simulate(6, 4, seed=1).data)
    return model, pm.sample_prior_predictive(300, model=model, random_seed=1, **UNCOMPILED)


def test_prior_predictive_times_are_positive_and_finite(drawn):
    times = drawn[1]["prior_predictive"]["time"].to_numpy()
    assert times.max() > 1e20  # the prior's tail is there
    assert np.isfinite(np.log(times)).all()
    assert np.isfinite(times.var())


def test_pymc_computes_the_log_likelihood_and_the_log_prior(drawn):
    model, draws = drawn[0], drawn[1]["prior"].to_dataset().isel(draw=[0, 1])
    tree, settings = xr.DataTree.from_dict({"posterior": draws}), {"model": model, "progressbar": False}
    pm.compute_log_likelihood(tree, **settings, **UNCOMPILED)
    pm.stats.compute_log_prior(tree, **settings, **UNCOMPILED)
    one, (j, i, seconds) = (
        draws.isel(chain=0, draw=0),
        (model[f"time_{k}"].get_value() for k in ("person", "item", "seconds")),
    )
    times = stats.lognorm(
        1 / one.time_discrimination.values[i],
        scale=np.exp(one.time_intensity.values[i] - one.speed.values[j]),
    )

    np.testing.assert_allclose(tree["log_likelihood"]["time"][0, 0], times.logpdf(seconds))
    np.testing.assert_allclose(
        tree["log_prior"]["item_sd"][0, 0], stats.halfnorm(0, [0.4, 1, 1, 1]).logpdf(one.item_sd)
    )


def test_prior_draws_in_paper_coordinates_keep_their_bounds():
    model = irt.Model(item_domain=irt.ItemDomain(coordinates="paper"))
    declared = model.to_pymc(model.simulate(6, 4, seed=1).data)
    prior = pm.sample_prior_predictive(100, model=declared, random_seed=1, **UNCOMPILED)["prior"]

    assert min(prior["discrimination"].min(), prior["time_discrimination"].min()) > 0


def test_the_truncated_normal_agrees_with_rejection():
    rng, positive = np.random.default_rng(1), np.array([True, False, True])
    mean, covariance = np.array([-0.5, 1, 0.2]), np.array([[1, 0.6, -0.5], [0.6, 2, 0], [-0.5, 0, 1]])
    free = rng.multivariate_normal(mean, covariance, 40_000)
    kept, ours = (
        free[(free[:, positive] > 0).all(axis=1)],
        truncated_normal(positive, mean, covariance, rng, (4000,)),
    )

    for weights in (*np.eye(3), np.ones(3)):
        assert stats.ks_2samp(kept @ weights, ours @ weights).pvalue > 0.005
