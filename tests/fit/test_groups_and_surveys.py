"""Fits with groups, DIF, a shape or a sampling design, and what is made of them."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import irtempo as irt
from irtempo.fit.sampling_design import SamplingDesign, products
from irtempo.samplers.nuts.normal import balanced_normals

OGIVE = irt.NormalOgive(guessing=0)
EFFECTS = {"ability_coefficient[land=b]": -0.6, "log_ability_sd_coefficient[land=b]": -0.5}
pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")


def quickly(data, model):
    return irt.calibrate(data, model, sampler=irt.Laplace(), seed=1, progress=False)


@pytest.fixture(scope="module")
def grouped():
    model = irt.Model(response=OGIVE, terms=[irt.DIF("land")])
    shifts = {"difficulty_shift_land_b": [1.0] + [0] * 9, "time_intensity_shift_land_b": [0] * 9 + [0.4]}
    people, items = (
        pd.DataFrame({"land": ["a"] * 600 + ["b"] * 400}),
        pd.DataFrame(shifts).assign(discrimination=1.0),
    )
    data, truth = model.simulate(people, items, population=EFFECTS, seed=1)
    return quickly(data, model), truth


def test_planted_shifts_are_found_and_no_others(grouped):
    fit, truth = grouped

    for name in fit.model.terms[0].names:
        found = abs(fit.items[name]) > stats.norm.isf(0.025 / 20) * fit.items[f"{name}_sd"]  # of 20 shifts
        assert list(found) == list(truth.items[name] > 0)
        assert (abs(fit.items[name] - truth.items[name]) < 3 * fit.items[f"{name}_sd"]).all()


def test_the_table_of_groups_and_plausible_values_recover_each_group(grouped):
    fit, truth = grouped
    values, true = fit.plausible_values(10), truth.persons.groupby("land")

    assert list(values) == [f"{trait}_{k}" for trait in ("ability", "speed") for k in range(1, 11)] + ["land"]
    assert values.equals(fit.plausible_values(10))
    for land, own in true:
        table, drawn = fit.groups.loc[f"land={land}"], values[values["land"] == land].filter(like="ability")
        moments = own["ability"].mean(), own["ability"].std(), own["speed"].mean(), own["speed"].std()
        expected = [*moments, own["ability"].corr(own["speed"])]
        assert (abs(table["estimate"] - expected) < 3 * table["estimate_sd"]).all()
        assert drawn.std().mean() == pytest.approx(moments[1], abs=3 * table["estimate_sd"].iloc[1])


def test_a_saved_fit_keeps_its_groups_and_the_command_writes_plausible_values(grouped, run, tmp_path):
    fit, _ = grouped
    fit.save(tmp_path / "fit.nc")

    run("plausible-values fit.nc --count 3 --out values.csv")

    assert irt.load("fit.nc").model == fit.model
    written = pd.read_csv("values.csv", index_col="person")
    np.testing.assert_allclose(written["speed_3"], fit.plausible_values(3)["speed_3"], atol=1e-5)


def test_groups_of_the_first_format_differ_in_their_means_alone(grouped, tmp_path):
    grouped[0].save(tmp_path / "new.nc")
    tree = xr.load_datatree(tmp_path / "new.nc", engine="h5netcdf")
    header = json.loads(tree.attrs["irtempo"]) | {"format": 1}
    del header["model"]["population"]["common"]
    tree.attrs["irtempo"] = json.dumps(header)
    tree.to_netcdf(tmp_path / "old.nc", engine="h5netcdf")

    assert irt.load(tmp_path / "old.nc").model.population.common == ("sd", "correlation")


def test_laplace_without_the_whole_hessian_copes_with_many_groups(monkeypatch):
    model = irt.Model(response=OGIVE, population=irt.Population(groups="school"))
    data, _ = model.simulate(pd.DataFrame({"school": np.arange(600) % 10}), 8, seed=1)
    whole = quickly(data, model).hyperparameters.filter(like="coefficient", axis=0)
    monkeypatch.setattr("irtempo.samplers.nuts.normal.MOST_DENSE", 0)

    blocks = quickly(data, model).hyperparameters.loc[whole.index]

    np.testing.assert_allclose(blocks["estimate_sd"], whole["estimate_sd"], rtol=0.2)


def test_skewed_ability_is_detected_and_then_fitted_and_banked(tmp_path):
    model = irt.Model(response=OGIVE, time=None, population=irt.Population(shape="flexible"))
    data, truth = model.simulate(1000, 15, population={"ability_shape[skew]": 0.7}, seed=1)

    check = irt.checks.ability_distribution(
        quickly(data, replace(model, population=irt.Population(shape="normal")))
    )
    fit = quickly(data, model)
    fit.bank().save(tmp_path / "bank.json")
    scores = irt.load(tmp_path / "bank.json").score(data)

    assert check.verdict == "widespread"
    assert "skewed towards high values" in check.sentence
    assert "shape='flexible'" in check.sentence
    assert (abs(fit.items["difficulty"] - truth.items["difficulty"]) < 3.5 * fit.items["difficulty_sd"]).all()
    assert truth.persons["ability"].between(fit.persons["score_low"], fit.persons["score_high"]).mean() > 0.92
    assert np.abs(scores["score"] - fit.persons["score"]).mean() < 0.02
    assert stats.skew(fit.plausible_values(1)["ability_1"]) > 1


def test_the_check_of_shape_holds_its_level_on_known_items():
    model = irt.Model(response=OGIVE, time=None)
    items = model.simulate(1, 12, seed=0).truth.items
    bank = irt.ItemBank.from_frame(items, response=OGIVE)

    z = [
        irt.checks.ability_distribution(bank, model.simulate(300, items, seed=k).data).table["z"]
        for k in range(30)
    ]

    assert stats.kstest(np.array(z)[:, 0], "norm").pvalue > 0.01
    assert np.square(z).mean() == pytest.approx(1, abs=0.5)


@pytest.mark.parametrize("seed", range(4))
def test_the_design_effect_of_a_mean_is_the_textbook_one(seed):
    rng = np.random.default_rng(seed)
    unit = np.repeat(np.arange(30), rng.integers(1, 9, 30))
    stratum, y = np.arange(30) % 3, rng.normal(size=30)[unit] + rng.normal(size=len(unit))
    weights = (weights := rng.gamma(2, 1, len(unit))) / weights.mean()
    residuals, count = y - np.average(y, weights=weights), len(y)
    variance = weights @ residuals**2 / (count - 1)
    draws = np.average(y, weights=weights) + (variance / count) ** 0.5 * balanced_normals(rng, 1000, 1)
    blocks = np.split(
        stats.norm.logpdf(y, draws, variance**0.5),
        np.sort(rng.choice(count - 1, 5, replace=False)) + 1,
        axis=1,
    )
    totals = pd.Series(np.bincount(unit, weights * residuals))

    design = SamplingDesign(np.arange(1000), *products(blocks, weights, unit, stratum))

    textbook = 10 * totals.groupby(stratum).var().sum() / count**2
    assert design.effects(draws[None])[0] * variance / count == pytest.approx(textbook, rel=0.01)


def test_copies_of_a_person_in_one_cluster_add_no_precision():
    model = irt.Model(response=OGIVE, time=None)
    data, _ = model.simulate(400, 6, seed=1)
    copies = irt.ResponseData.from_wide(
        data.wide_responses().iloc[np.arange(1200) // 3].reset_index(drop=True)
    )
    copies = copies.with_covariates(pd.DataFrame({"family": np.arange(1200) // 3}))

    once = quickly(data, model)
    thrice = quickly(copies, replace(model, population=irt.Population(clusters="family")))

    assert (thrice.items["difficulty_sd"] / once.items["difficulty_sd"]).median() == pytest.approx(
        1, abs=0.15
    )
    assert "allow for the sampling design ('family')" in repr(thrice)


def test_pirls_agrees_with_tam(real_data):
    frame = pd.read_csv(real_data / "pirls.csv.gz", index_col="id")
    data = irt.ResponseData.from_wide(frame.iloc[:, 2:], missing_response=9).with_covariates(
        frame.iloc[:, :2]
    )
    population = irt.Population(groups="country", weights="studwgt")

    values = quickly(
        data, irt.Model(response=irt.Logistic(parameters=2), population=population)
    ).plausible_values(20)

    drawn, weights = values.filter(like="ability").to_numpy(), values["studwgt"].to_numpy()
    drawn = (drawn - np.average(drawn, 0, weights)) / np.average(drawn**2, 0, weights) ** 0.5
    means = [
        np.average(drawn[own], 0, weights[own]).mean() for own in values.groupby("country").indices.values()
    ]
    assert means == pytest.approx([-0.118, 0.215, -0.203, 0.106], abs=0.015)  # TAM 4.3.25


def test_combining_follows_rubin_and_barnard():
    estimates, variances = [{"gap": x} for x in (1.0, 2.0, 3.0)], [{"gap": 2.0}] * 3
    total, share = 2 + 4 / 3, 0.4
    rubin, observed = 2 / share**2, 21 / 23 * 20 * (1 - share)

    large, small = (irt.combine_estimates(estimates, variances, df=df).loc["gap"] for df in (None, 20))

    assert [*large[["estimate", "estimate_sd", "df", "measurement_share"]]] == pytest.approx(
        [2, total**0.5, rubin, share]
    )
    assert large["estimate_high"] == pytest.approx(stats.t(rubin, 2, total**0.5).ppf(0.975))
    assert small["df"] == pytest.approx(rubin * observed / (rubin + observed))
    assert irt.combine_estimates([1, 1], [4, 4]).loc[0, "estimate_high"] == pytest.approx(1 + 2 * 1.959964)
    with pytest.raises(ValueError, match="at least two sets"):
        irt.combine_estimates([1.0], [1.0])
