import re
from dataclasses import replace
from unittest.mock import Mock, patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import irtempo as irt
from irtempo.fit import Convergence
from irtempo.fit.assembly import labelled
from irtempo.samplers.nuts import normal
from irtempo.samplers.nuts.target import Target
from irtempo.samplers.progress import Progress

MODEL = irt.Model(response=irt.NormalOgive(guessing=0))


def quick(data, model=MODEL, seed=1):
    return irt.calibrate(data, model, sampler=irt.Laplace(), seed=seed, progress=False)


@pytest.fixture(scope="module")
def data():
    return MODEL.simulate(persons=600, items=15, seed=1).data


@pytest.fixture(scope="module")
def fit(data):
    return quick(data)


@pytest.fixture(scope="module")
def exact(data):
    return irt.calibrate(data, MODEL, sampler=irt.Gibbs(chains=2, draws=2000), seed=1, progress=False)


def assert_close(fit, exact, table, name, shift, ratio):
    """Means differ by less than `shift` posterior SDs, and SDs by less than the share `ratio`."""
    ours, theirs = getattr(fit, table), getattr(exact, table)
    sd = theirs[f"{name}_sd"]
    assert ((ours[name] - theirs[name]).abs() / sd).max(skipna=False) < shift
    np.testing.assert_allclose(ours[f"{name}_sd"], sd, rtol=ratio)


@pytest.mark.parametrize("name", MODEL.item_names[:2] + MODEL.item_names[-2:])
def test_items_agree_with_gibbs(fit, exact, name):
    assert_close(fit, exact, "items", name, shift=0.2, ratio=0.1)


@pytest.mark.parametrize("name", ["ability_speed_correlation", "population_speed_sd"])
def test_the_population_agrees_with_gibbs(fit, exact, name):
    ours, theirs = (each.idata["posterior"][name].to_numpy() for each in (fit, exact))

    assert abs(ours.mean() - theirs.mean()) < 0.2 * theirs.std()
    assert ours.std() == pytest.approx(theirs.std(), rel=0.1)


def test_the_item_domain_of_a_short_test_is_within_the_documented_error(fit, exact):
    assert_close(fit, exact, "correlations", "correlation", shift=0.4, ratio=0.25)
    assert_close(fit, exact, "hyperparameters", "estimate", shift=0.4, ratio=0.25)


@pytest.mark.parametrize("name", ["score", "ability", "speed"])
def test_persons_agree_with_gibbs(fit, exact, name):
    assert_close(fit, exact, "persons", name, shift=0.15, ratio=0.1)
    for end in (f"{name}_low", f"{name}_high"):
        assert ((fit.persons[end] - exact.persons[end]).abs() / exact.persons[f"{name}_sd"]).mean() < 0.1


def test_the_route_for_many_items_agrees_with_gibbs(data, exact, monkeypatch):
    monkeypatch.setattr(normal, "MOST_DENSE", 0)
    fit = quick(data)
    for name in ("discrimination", "difficulty", "time_intensity"):
        assert_close(fit, exact, "items", name, shift=0.2, ratio=0.15)


def test_values_at_many_points_are_those_at_each(data):
    geometry = normal.fitted_normal(Target(MODEL.given(data, None)))
    points = np.random.default_rng(1).standard_normal((3, len(geometry.origin)))
    expected = [geometry.function().values(z)["difficulty"] for z in points]

    np.testing.assert_allclose(normal.values_at(geometry, points)["difficulty"][0], expected)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(1, 20), st.integers(1, 50))
def test_balanced_normals_have_exact_moments(pairs, size):
    points = normal.balanced_normals(np.random.default_rng(1), 2 * pairs, size)
    covariance = points.T @ points / len(points)

    np.testing.assert_array_equal(points, -points[::-1])
    np.testing.assert_allclose(np.diag(covariance), 1)
    np.testing.assert_allclose(covariance[:pairs, :pairs], np.eye(min(pairs, size)), atol=1e-10)


def test_a_seed_repeats_the_fit_and_another_hardly_moves_it(data, fit):
    assert quick(data).idata.identical(fit.idata)
    assert_close(quick(data, seed=2), fit, "items", "difficulty", shift=0.03, ratio=0.05)


def test_a_saved_fit_is_the_same_and_says_that_it_is_approximate(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = irt.load(tmp_path / "fit.nc")

    assert loaded.sampler == irt.Laplace()
    assert loaded.items.equals(fit.items)
    assert loaded.persons.equals(fit.persons)
    tables = loaded.items, loaded.persons, loaded.correlations, loaded.hyperparameters
    for shown in (loaded, loaded.convergence, loaded.bank(), *tables):
        assert "approximate" in repr(shown).lower()


def test_a_bank_scores_as_the_fit_does(data, fit):
    scored = fit.bank().score(data)

    assert ((scored["ability"] - fit.persons["score"]).abs() / fit.persons["score_sd"]).max() < 0.1


def test_a_close_approximation_is_ok(fit):
    assert fit.convergence.ok


@pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")
def test_a_poor_approximation_is_not_ok_and_the_command_says_so(run):
    """With so few answers to each item, the posterior is far from normal."""
    MODEL.simulate(persons=25, items=60, seed=28).data.to_frame().to_csv("wide.csv", index=False)
    with patch("irtempo.reporting.report"):
        output = run("fit wide.csv --guessing 0 --sampler laplace --seed 1 --quiet --out out", code=3)

    assert output.count("NOT a good approximation") == 1
    assert "--sampler NUTS" in output
    assert not irt.load("out/fit.nc").convergence.ok


@pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")
def test_the_verdict_names_the_items_whose_posterior_is_degenerate(data):
    answers = data.wide_responses()[:200]
    answers["I02"] = answers["I01"]
    problem = MODEL.given(irt.ResponseData.from_wide(answers, data.wide_times()[:200]))
    draws = next(irt.Laplace().rounds(problem, np.random.SeedSequence(1), Progress(False), None))

    (doubt,) = Convergence.of(labelled(problem, draws), approximate=True).doubts
    assert set(re.findall(r"I\d+", doubt)[:2]) == {"I01", "I02"}


def test_a_posterior_without_a_mode_is_refused_in_plain_words(data, monkeypatch):
    monkeypatch.setattr(normal, "_fully_whitened", Mock(side_effect=normal._no_mode()))
    with pytest.raises(irt.DataError, match=r"no clear mode.*NUTS"):
        quick(data)


def test_guessing_is_refused_for_very_many_items():
    with pytest.raises(ValueError, match="at most 500 items, not 501"):
        quick(MODEL.simulate(persons=20, items=501, seed=1).data, irt.Model())


def test_times_that_are_often_censored_are_recovered():
    data, truth = MODEL.simulate(persons=600, items=8, time_limit=60, seed=1)
    items = quick(data).items

    assert data.times.censored.mean() > 0.15
    for name in ("time_intensity", "time_discrimination"):
        assert ((items[name] - truth.items[name]) / items[f"{name}_sd"]).abs().max() < 3.5


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (replace(MODEL, time=irt.Gamma()), "Gamma times"),
        (
            irt.Model(response=irt.Multidimensional({"a": ["I1", "I2"], "b": ["I3", "I4"]})),
            "several abilities",
        ),
        (irt.Thissen(), "outside the framework"),
    ],
)
def test_models_whose_persons_must_be_sampled_are_refused(model, cause):
    with pytest.raises(ValueError, match=f"{cause}.*NUTS"):
        quick(MODEL.simulate(persons=50, items=4, seed=1).data, model)
