"""Item covariates and families."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import irtempo as irt
from irtempo._compiled.tape.graphs import evaluate
from irtempo.model.item_design import ItemDesign
from irtempo.persons import Grid
from irtempo.samplers.nuts import geometry
from irtempo.samplers.nuts.flat import Evaluator
from irtempo.samplers.nuts.target import Target

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")

DOMAIN = irt.ItemDomain(covariates=["rules", "kind"], family="template")
MODEL = irt.Model(response=irt.NormalOgive(guessing=0), item_domain=DOMAIN)
EFFECTS = {
    "item_coefficient[rules, difficulty]": 0.6,
    "item_coefficient[kind=b, time_intensity]": 0.8,
    "family_sd[time_intensity]": 0.7,
}


def features(count, seed=1):
    rng = np.random.default_rng(seed)
    columns = {"rules": rng.permutation(count) % 5, "kind": list("ab") * (count // 2)}
    return pd.DataFrame(columns | {"template": np.arange(count) // 4}, index=[f"Q{k}" for k in range(count)])


@pytest.fixture(scope="module")
def simulated():
    return MODEL.simulate(150, features(40), design=20, item_effects=EFFECTS, seed=1)


@pytest.fixture(scope="module")
def fit(simulated):
    return irt.calibrate(simulated.data, MODEL, sampler=irt.NUTS(chains=1, draws=300), seed=1, progress=False)


def test_the_items_density_is_the_normal_one_about_covariates_and_families():
    table, rng = features(8), np.random.default_rng(1)
    declared = MODEL.to_pymc(MODEL.simulate(20, table, seed=1).data)
    mean, slopes, effects, items = (rng.normal(size=shape) for shape in (4, (2, 4), (2, 4), (8, 4)))
    covariance = stats.wishart(6, np.eye(4)).rvs(random_state=1)
    given = {
        "item_mean": mean,
        "item_coefficient": slopes,
        "family_effect": effects,
        "item_covariance": covariance,
    }

    import pymc as pm

    (found,) = evaluate(
        [pm.logp(declared["item_parameters"], items)], {declared[k]: v for k, v in given.items()}
    )

    x = np.column_stack([table["rules"], table["kind"] == "b"])
    expected = mean + (x - x.mean(axis=0)) @ slopes + np.repeat(effects, 4, axis=0)
    np.testing.assert_allclose(found, stats.multivariate_normal(cov=covariance).logpdf(items - expected))


@pytest.mark.parametrize("drift", [False, True])
def test_the_change_of_variable_has_the_jacobian_that_it_claims(drift):
    from irtempo.model.drift import drifting

    model = replace(MODEL, time=None)
    data, truth = model.simulate(60, features(8), seed=1)
    bank = irt.ItemBank.from_frame(truth.items[:5], response=model.response) if drift else None
    problem = model.given(data, bank)
    target = Target(drifting(problem, bank) if drift else problem)
    found = geometry.at_mode(target)
    mapped = Evaluator(target.at(found.transport, found.ridges, Grid.standard(size=96)))
    plain, at = Evaluator(target.plain_recording()), target.variables.slices

    def image(x):
        values, y = mapped.values(x), x.copy()
        y[at["item_parameters"]], y[at["family_offset"]] = (
            values["working"].ravel(),
            values["family_offset"].ravel(),
        )
        return y

    x = found.whitening.centre + 0.3 * np.random.default_rng(1).standard_normal(len(target.start))
    jacobian = np.array([image(x + step) - image(x - step) for step in 1e-5 * np.eye(len(x))]) / 2e-5
    expected = plain.logp(image(x))[0] + np.linalg.slogdet(jacobian)[1]
    assert mapped.logp(x)[0] == pytest.approx(expected, abs=1e-5)


def test_planted_effects_are_found_and_no_others(fit, simulated):
    table = fit.hyperparameters
    slopes = table.loc[table.index.str.startswith("item_coefficient")]
    z = (slopes["estimate"] - simulated.truth.population.reindex(slopes.index, fill_value=0)) / slopes[
        "estimate_sd"
    ]
    assert len(z) == 8
    assert z.abs().max() < 3
    assert (table.loc[list(EFFECTS), "estimate_low"] > 0.2).all()
    assert table.loc["family_sd[log_time_discrimination]", "estimate"] < 0.15
    assert fit.families["items"].tolist() == [4] * 10
    assert fit.correlations.index.is_unique
    assert len(fit.correlations) == 13


def test_a_new_item_has_the_spread_that_the_posterior_implies(fit, simulated):
    new = pd.DataFrame({"item": ["old", "new", "blank"], "rules": 4, "kind": "b", "template": [3, 99, None]})
    draws = fit.draws["posterior"].dataset.sel(parameter="time_intensity", chain=0)
    centred = [4 - simulated.data.item_covariates["rules"].mean(), 0.5]
    mean = draws["item_mean"].to_numpy() + draws["item_coefficient"].to_numpy() @ centred
    kin, within = (
        mean + draws["family_effect"].sel(family="3").to_numpy(),
        (draws["item_sd"] ** 2).mean().item(),
    )
    stranger = np.sqrt(mean.var() + within + (draws["family_sd"] ** 2).mean().item())
    sd = np.array([np.sqrt(kin.var() + within), stranger, stranger])

    table, bank = fit.predict_items(new), fit.predict_bank(new)

    error = (table["time_intensity"] - [kin.mean(), mean.mean(), mean.mean()]) / sd
    assert error.abs().max() < 4 / np.sqrt(len(mean))
    np.testing.assert_allclose(table["time_intensity_sd"], sd, rtol=4 / np.sqrt(2 * len(mean)))
    np.testing.assert_allclose(bank.errors.sds()["time_intensity"], table["time_intensity_sd"])
    assert (bank.items["discrimination"] < table["discrimination"]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda new: new.drop(columns="rules"), "depends on 'rules'"),
        (lambda new: new.drop(columns="template"), "Leave it blank"),
        (lambda new: new.assign(kind="c"), "knows no kind 'c'"),
        (lambda new: new.assign(rules="many"), "not a finite number"),
    ],
)
def test_a_new_item_must_be_described_as_the_old_ones_were(fit, change, message):
    with pytest.raises(irt.DataError, match=message):
        fit.predict_items(change(features(2)))


def test_the_fit_is_stored_whole_and_the_command_predicts_from_it(fit, tmp_path):
    from typer.testing import CliRunner

    from irtempo.cli import app

    fit.save(tmp_path / "fit.nc")
    features(2).to_csv(tmp_path / "new.csv", index_label="item")
    paths = [str(tmp_path / name) for name in ("fit.nc", "new.csv", "out.csv", "bank.json")]

    result = CliRunner().invoke(app, ["predict-items", *paths[:2], "--out", paths[2], "--bank", paths[3]])

    assert result.exit_code == 0, result.exception
    np.testing.assert_allclose(pd.read_csv(paths[2], index_col=0), fit.predict_items(features(2)), rtol=1e-5)
    assert irt.load(paths[3]).labels.tolist() == ["Q0", "Q1"]
    assert "family_correlation_root" in irt.load(paths[0]).idata["posterior"]


@pytest.mark.parametrize(
    ("columns", "family", "message"),
    [
        ({"x": [1, 1, 1, 1]}, None, "same for every item"),
        ({"x": [1, None, 2, 3]}, None, "missing for the items '1'"),
        ({"x": [1, np.inf, 2, 3]}, None, "not a finite number"),
        ({"x": [1, 2, 3, 5], "y": [3, 5, 7, 11]}, None, "'y' follows from"),
        ({"x": list("abcd"), "y": [1, 2, 3, 5]}, None, "'y' follows from"),
        ({}, list("aaaa"), "all items are of one family"),
        ({}, list("abcd"), "no two items are of one family"),
    ],
)
def test_a_design_that_identifies_nothing_is_refused(columns, family, message):
    with pytest.raises(irt.DataError, match=message):
        ItemDesign(pd.DataFrame(columns, index=range(4)), family and pd.Series(family, name="template"))


def test_gibbs_says_what_it_lacks(simulated):
    with pytest.raises(ValueError, match="covariates= of ItemDomain or the setting family="):
        irt.calibrate(simulated.data, MODEL, sampler=irt.Gibbs())
