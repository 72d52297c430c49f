from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from arviz_stats import ess, hdi, rhat

import irtempo as irt
from irtempo import suitability
from irtempo.fit import Convergence

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")

MODEL = irt.Model(response=irt.NormalOgive(guessing=0))


@pytest.fixture(scope="module")
def fit():
    """A small class, with two constant items, an untimed one and an absent pupil."""
    data, _ = MODEL.simulate(25, 10, seed=1)
    responses, times = data.wide_responses().assign(I01=1.0, I02=0.0), data.wide_times().assign(I03=np.nan)
    responses.loc["P05"] = times.loc["P05"] = np.nan
    data, sampler = irt.ResponseData.from_wide(responses, times), irt.Gibbs(chains=2, draws=200, thin=3)
    return irt.calibrate(data, MODEL, sampler=sampler, seed=1, progress=False)


def test_tables_summarise_the_draws(fit):
    posterior, r = fit.idata["posterior"], fit.correlations
    for table, name, draws in [
        (fit.items, "difficulty", posterior["difficulty"]),
        (fit.persons.drop("P05"), "speed", posterior["speed"].drop_sel(person="P05")),
        (r.loc["ability, speed"], "correlation", posterior["ability_speed_correlation"]),
        (r.loc["difficulty, time_intensity"], "correlation", posterior["item_correlation"][:, :, 1, 3]),
    ]:
        dims, interval = ("chain", "draw"), hdi(draws, prob=0.95)
        expected = draws.mean(dims), draws.std(dims, ddof=1), interval[..., 0], interval[..., 1]
        for suffix, values in zip(("", "_sd", "_low", "_high"), expected, strict=True):
            np.testing.assert_allclose(table[name + suffix], values, atol=1e-6)


def test_diagnostics_are_those_of_arviz(fit):
    rows, draws = (
        fit.convergence.table.query("parameter == 'difficulty'"),
        fit.idata["posterior"]["difficulty"],
    )

    np.testing.assert_allclose(rows[["r_hat", "ess"]].T, [rhat(draws), ess(draws)])


def test_an_untimed_item_keeps_its_answers(fit):
    item = fit.items.loc["I03"]

    assert (item["answers"], item["note"].split("; ")[0]) == (24, "times not observed")
    assert np.isfinite(item["difficulty"])
    assert item.filter(like="time_").isna().all()
    assert fit.bank().timed.tolist() == (fit.items.index != "I03").tolist()


def test_constant_items_are_finite_wide_and_named(fit):
    constant = fit.items[fit.items["note"].str.contains("prior")]

    assert constant.index.tolist() == ["I01", "I02"]
    assert np.isfinite(constant.select_dtypes("number")).all(axis=None)
    assert np.sign(constant["difficulty"]).tolist() == [-1, 1]
    assert constant["difficulty_sd"].min() > fit.items["difficulty_sd"].median()


def test_an_empty_row_keeps_its_place(fit):
    assert fit.persons.index[4] == "P05"
    assert fit.persons.loc["P05", "note"] == "unmeasured"
    assert fit.persons[["score", "ability", "speed"]].isna().sum(axis=1).tolist() == [0] * 4 + [3] + [0] * 20
    assert "1 person has no response" in str(fit.data.audit())


def test_one_wild_draw_does_not_move_the_bank(fit):
    tree = fit.draws.copy(deep=True)
    tree["posterior"]["discrimination"].to_numpy()[0, 0] = 1e4

    bank = replace(fit, draws=tree).bank()

    change = bank.items["discrimination"] - fit.bank().items["discrimination"]
    assert (change.abs() < 0.25 * fit.items["discrimination_sd"]).all()


def test_the_verdict_names_the_item_whose_chains_disagree():
    draws, dims = np.random.default_rng(1).normal(size=(4, 1000, 3)), ("chain", "draw", "item")

    def verdict(divergences):
        posterior = xr.Dataset({"difficulty": (dims, draws)}, {"item": ["Q1", "Q2", "Q3"]})
        stats = xr.Dataset({"diverging": (dims[:2], np.arange(4000).reshape(4, -1) < divergences)})
        return Convergence.of(xr.DataTree.from_dict({"posterior": posterior, "sample_stats": stats}))

    assert verdict(0).ok
    assert not verdict(1).ok
    draws[0, :, 1] += 3
    assert verdict(2).faults["label"].tolist() == ["Q2"]
    for words in ("difficulty of item 'Q2': R-hat", "effective sample size", "2 divergences", "Next step"):
        assert words in str(verdict(2))


def test_the_verdict_names_one_threshold_of_an_item():
    draws = np.random.default_rng(1).normal(size=(4, 1000, 2, 2))
    draws[0, :, 0, 1] += 3
    labels = {"item": ["Q7, part a", "Q8"], "step": [1, 2]}
    posterior = xr.Dataset({"threshold": (("chain", "draw", "item", "step"), draws)}, labels)

    verdict = Convergence.of(xr.DataTree.from_dict({"posterior": posterior}))

    assert "threshold_2 of item 'Q7, part a': R-hat" in str(verdict)


@pytest.mark.parametrize(("name", "size"), [("persons", 25), ("items", 10), ("cells", 240)])
def test_data_past_a_limit_are_refused(fit, monkeypatch, name, size):
    monkeypatch.setitem(suitability.LIMITS, name, size - 1)

    with pytest.raises(irt.DataError, match=f"{size} {name}, and calibration takes at most {size - 1}"):
        irt.calibrate(fit.data)


def test_thinned_person_draws_change_no_table(fit, monkeypatch, tmp_path):
    monkeypatch.setattr("irtempo.fit.persons.MOST_PERSON_VALUES", 2500)

    irt.calibrate(fit.data, MODEL, sampler=fit.sampler, seed=1, progress=False).save(tmp_path / "fit.nc")

    thinned = irt.load(tmp_path / "fit.nc")
    assert thinned.idata["person_posterior"].sizes["draw"] == 50
    pd.testing.assert_frame_equal(thinned.persons, fit.persons)
