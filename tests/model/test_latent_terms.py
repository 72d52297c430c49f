"""Testlets and rapid guessing as users meet them: fits, files, banks, checks, the command and refusals."""

import numpy as np
import pandas as pd
import pytest

import irtempo as irt

RESPONSE = irt.NormalOgive(guessing=0)
PASSAGES = pd.DataFrame({"passage": [*"AAAABBBBCCCC", None]}, index=[f"Q{k}" for k in range(1, 14)])
TESTLETS = irt.Model(response=RESPONSE, terms=[irt.Testlets("passage")])
MIXTURE = irt.Model(response=RESPONSE, terms=[irt.RapidGuessing()])

pytestmark = pytest.mark.filterwarnings("ignore:NOT a good approximation")


def quick(data, model, **options):
    return irt.calibrate(data, model, sampler=irt.Laplace(), seed=1, progress=False, **options)


def test_testlets_are_found_where_they_are_and_reach_files_scores_and_checks(tmp_path):
    items = PASSAGES.assign(testlet_loading=np.repeat([1.0, 0, 0.6, 0], [4, 4, 4, 1]))
    items["testlet_time_loading"] = np.repeat([0, 0.3, 0.2, 0], [4, 4, 4, 1])
    data, truth = TESTLETS.simulate(600, items, design=11, seed=2)
    quick(data, TESTLETS).save(tmp_path / "fit.nc")
    fit = irt.load(tmp_path / "fit.nc")

    for name in ("testlet_loading", "testlet_time_loading"):
        assert ((fit.items[name] - items[name]).abs() <= 3 * fit.items[f"{name}_sd"]).all()
    fit.bank().save(tmp_path / "bank.json")
    bank = irt.ItemBank.load(tmp_path / "bank.json")
    scores = bank.score(irt.ResponseData.from_wide(data.wide_responses().iloc[:, ::-1]))
    assert truth.persons["ability"].between(scores["score_low"], scores["score_high"]).mean() > 0.92
    np.testing.assert_allclose(scores["score"], fit.persons["score"], atol=0.15)
    assert irt.checks.local_dependence(fit).flags.empty
    plain = quick(data, irt.Model(response=RESPONSE))
    assert irt.compare_models({"testlets": fit, "plain": plain}, draws=40).table.loc["plain", "clearly_worse"]
    assert "log_likelihood" in fit.to_arviz(draws=20).children
    assert len(fit.predict(persons=5, seed=1).item) == 5 * 13
    with pytest.raises(irt.DataError, match=r"Testlets.*passage"):
        bank.information()


def test_the_command_models_guesses_that_the_model_did_not_generate(run):
    frame, rng = (
        irt.Model(response=RESPONSE).simulate(200, 12, seed=1).data.to_frame(),
        np.random.default_rng(1),
    )
    guessed = ((frame["id"] <= "P030") & (frame["item"] > "I07")).to_numpy()
    frame.loc[guessed, "rt"] = rng.gamma(5, 0.4, guessed.sum())
    frame.loc[guessed, "resp"] = rng.binomial(1, 0.25, guessed.sum())
    frame.to_csv("answers.csv", index=False)

    run("fit answers.csv --term rapid-guessing --guessing 0 --sampler laplace --seed 1 --out fit --quiet")

    cells, fit = pd.read_csv("fit/engagement.csv"), irt.load("fit/fit.nc")
    assert ((cells["engagement"] < 0.5) != guessed).sum() <= 3
    assert fit.guesses.modelled
    assert len(fit.problem.data.times.item) == len(frame)
    np.testing.assert_allclose(
        fit.persons["engagement"], 1 - guessed.reshape(200, 12).mean(axis=1), atol=0.09
    )
    scores = fit.bank().score(fit.data, use_times=True)
    np.testing.assert_allclose(scores["engagement"], fit.persons["engagement"], atol=0.02)
    plain = quick(fit.data, irt.Model(response=RESPONSE), rapid="keep")
    assert irt.compare_models({"mixture": fit, "plain": plain}, draws=40).table.loc["plain", "clearly_worse"]
    assert "The model allows for it" in irt.checks.rapid_guessing(fit).sentence
    assert irt.checks.time_item_fit(fit).flags.empty
    assert (fit.predict(seed=1).time < 4).mean() == pytest.approx(guessed.mean(), abs=0.03)


def test_no_guesses_are_found_where_there_are_none():
    fit = quick(irt.Model(response=RESPONSE).simulate(200, 12, seed=2).data, MIXTURE)
    assert not fit.guesses.cells.any()
    assert fit.persons["engagement"].mean() > 0.999
    assert "log_likelihood" in fit.to_arviz(draws=20).children


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"terms": [irt.RapidGuessing(), irt.Testlets("passage")]}, "cannot be combined with Testlets"),
        ({"terms": [irt.RapidGuessing()], "time": irt.Weibull()}, "Lognormal"),
        ({"terms": [irt.RapidGuessing()], "response": None}, "needs both"),
    ],
)
def test_models_without_an_integral_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        irt.Model(**settings)


@pytest.mark.parametrize(
    ("passages", "message"),
    [(None, "no item covariate"), ("ABCDEF", "No two items"), ("AAABBB", "at least 3 testlets")],
)
def test_testlets_that_the_data_cannot_show_are_refused(passages, message):
    data = irt.Model().simulate(20, 6, seed=1).data
    if passages:
        data = data.with_item_covariates(pd.DataFrame({"passage": [*passages]}, index=data.items))
    with pytest.raises(irt.DataError, match=message):
        TESTLETS.given(data)
