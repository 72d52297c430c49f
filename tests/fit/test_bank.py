"""A fit's bank: whose population it has, and where it differs from the table of items."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import irtempo as irt

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")

MODEL = irt.Model(response=irt.NormalOgive(guessing=0))


@pytest.fixture(scope="module")
def old():
    items = MODEL.simulate(2, 12, seed=1).truth.items
    return irt.ItemBank.from_frame(
        items, response=MODEL.response, population_speed_sd=0.25, ability_speed_correlation=0.3
    )


@pytest.fixture(scope="module")
def abler(old):
    """A cohort that is an SD abler than the bank's population, and faster."""
    cohort = replace(old.cohort, ability_mean=1.0, ability_sd=0.7, speed_mean=0.4)
    return irt.cat.simulate(replace(old, cohort=cohort), irt.cat.Random(), 150, length=12, seed=2).data


def anchored(data, anchors):
    sampler = irt.Gibbs(chains=1, draws=80, tune=60)
    return irt.calibrate(data, MODEL, sampler=sampler, anchors=anchors, seed=1, progress=False)


def test_the_same_answers_keep_their_score_after_an_anchored_fit(old, abler, tmp_path):
    fit = anchored(abler, old)
    fit.save(tmp_path / "fit.nc")
    loaded = irt.load(tmp_path / "fit.nc")

    for bank in (fit.bank(), loaded.bank(), anchored(abler, loaded.bank()).bank()):
        for use_times in (False, True):
            scores = (each.score(abler, use_times=use_times)[["ability", "speed"]] for each in (bank, old))
            np.testing.assert_allclose(*scores, atol=1e-9)
    np.testing.assert_allclose(fit.persons["score"], old.score(abler)["ability"], atol=2e-3)
    cohort = loaded.bank("cohort").cohort
    assert (cohort.ability_mean, cohort.speed_mean) == pytest.approx((1.0, 0.4), abs=0.2)
    assert loaded.bank("cohort").with_population(old).cohort == old.cohort


@pytest.mark.parametrize(
    ("fixed", "kept"),
    [
        (("discrimination", "difficulty"), {"ability_mean", "ability_sd"}),
        (("time_intensity",), {"speed_mean", "speed_sd"}),
        (("discrimination",), set()),
    ],
)
def test_partial_anchors_keep_the_population_of_the_traits_that_they_place(old, abler, fixed, kept):
    fit = anchored(abler, old.only(*fixed))

    for name, value in vars(fit.bank().cohort).items():
        assert value == getattr((old if name in kept else fit.bank("cohort")).cohort, name)


def test_an_item_whose_mean_is_far_from_the_bank_is_marked():
    fit = irt.load(Path(__file__).with_name("fit_v1.nc"))
    idata, rng = fit.draws.copy(deep=True), np.random.default_rng(1)
    for name in fit.model.item_names:
        draws = idata["posterior"][name].to_numpy()
        half = 0.001 * rng.standard_normal(draws[:, ::2].shape)
        draws[:] = draws.mean(axis=(0, 1)) + np.concatenate([half, -half], axis=1)
    idata["posterior"]["time_intensity"].to_numpy()[:, ::4, 1] += 2  # a second mode
    notes = replace(fit, draws=idata).items["note"]

    assert np.flatnonzero(notes.str.contains("bank's values differ")).tolist() == [1]
