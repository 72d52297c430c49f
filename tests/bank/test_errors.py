"""A bank's calibration errors."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import irtempo as irt
from irtempo.bank.uncertainty import CalibrationErrors
from irtempo.fit.bank_errors import posterior_errors


@pytest.fixture
def plain():
    rng = np.random.default_rng(1)
    columns = {"discrimination": rng.uniform(0.6, 1.4, 30), "difficulty": rng.normal(0, 0.8, 30)}
    columns |= {
        "guessing": 0.2,
        "time_discrimination": rng.uniform(1.5, 2.5, 30),
        "time_intensity": rng.normal(3.5, 0.4, 30),
    }
    return irt.ItemBank.from_frame(pd.DataFrame(columns), response=irt.NormalOgive(), population_speed_sd=0.3)


def scattered(bank, rng, size=1000):
    """Draws with SDs of .06 and .03 of their own in difficulty and time, and of .08 and .04 in common."""
    draws = {name: np.tile(values, (size, 1)) for name, values in bank.parameters.items()}
    for name, own, shared in (("difficulty", 0.06, 0.08), ("time_intensity", 0.03, 0.04)):
        draws[name] += rng.normal(0, own, (size, len(bank))) + rng.normal(0, shared, (size, 1))
    return draws


@pytest.fixture
def bank(plain):
    return replace(plain, errors=posterior_errors(plain, scattered(plain, np.random.default_rng(2))))


def test_errors_recover_what_items_have_alone_and_in_common(bank):
    assert bank.standard_errors.mean().to_dict() == pytest.approx(
        {"difficulty_sd": 0.1, "time_intensity_sd": 0.05}, rel=0.07
    )
    assert bank.errors.shared_variance("ability", 0.0) ** 0.5 == pytest.approx(0.08, rel=0.07)
    assert bank.errors.shared_variance("speed", 0.0) ** 0.5 == pytest.approx(0.04, rel=0.07)


def test_errors_survive_the_file_and_follow_the_items(bank, tmp_path):
    bank.save(tmp_path / "bank.json")
    again = irt.ItemBank.load(tmp_path / "bank.json")

    np.testing.assert_array_equal(again.errors.covariance, bank.errors.covariance)
    np.testing.assert_array_equal(again.errors.ability, bank.errors.ability)
    assert again.subset([7, 2]).standard_errors.equals(bank.standard_errors.loc[[7, 2]])
    assert bank.only("difficulty").errors.names == ("difficulty",)


@pytest.mark.parametrize("variance", [-1.0, np.nan, np.inf])
def test_what_is_no_covariance_is_refused(plain, variance):
    covariance = np.where(plain.labels == 5, variance, 0.01).reshape(30, 1, 1)
    with pytest.raises(irt.DataError, match="items '5' are no covariances"):
        replace(plain, errors=CalibrationErrors(("difficulty",), covariance))


@pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")
def test_anchors_keep_their_errors_and_standards_in_a_saved_fit(bank, tmp_path):
    model = irt.Model()
    data = model.simulate(persons=150, items=8, seed=1).data
    anchors = replace(bank.subset([1, 2, 3, 4]), labels=data.items[:4]).with_standards(0.2)
    fit = irt.calibrate(data, model, anchors=anchors, sampler=irt.Laplace(), seed=1, progress=False)
    fit.save(tmp_path / "fit.nc")

    again = irt.load(tmp_path / "fit.nc").bank()
    errors = again.standard_errors
    assert again.standards == anchors.standards
    np.testing.assert_allclose(errors["difficulty_sd"][:4], anchors.standard_errors["difficulty_sd"])
    with_the_scale = np.hypot(fit.items["time_intensity_sd"][4:], 0.04)
    np.testing.assert_allclose(errors["time_intensity_sd"][4:], with_the_scale, rtol=0.1)


def miscalibrated(plain, bank, rng):
    """The bank, off the true items by one draw of its errors."""
    return replace(bank, parameters={name: v[0] for name, v in scattered(plain, rng, 1).items()})


def taken(bank, persons, rng):
    ability, speed = bank.cohort.draw(rng, persons)
    items, shape = bank.parameters, (persons, len(bank))
    right = bank.response.respond(items, ability[:, None], rng.random(shape))
    seconds = bank.time.quantile(items, speed[:, None], rng.random(shape))
    person, item = np.indices(shape).reshape(2, -1)
    return irt.ResponseData.from_cells(persons, bank.labels, person, item, right.ravel(), seconds.ravel())


def test_scores_errors_grow_by_how_much_scores_vary_with_the_items(plain, bank):
    rng = np.random.default_rng(3)
    data = taken(plain, 40, rng)
    exact, widened = plain.score(data), bank.score(data)
    others = [miscalibrated(plain, plain, rng).score(data) for _ in range(150)]

    for trait in ("score", "speed"):
        added = widened[f"{trait}_sd"] ** 2 - exact[f"{trait}_sd"] ** 2
        varied = np.var([one[trait] for one in others], axis=0)
        assert added.mean() == pytest.approx(varied.mean(), rel=2.5 * np.sqrt(2 / 150))
        assert widened[trait].equals(exact[trait])


@pytest.mark.parametrize("name", ["anchor_drift", "response_item_fit", "time_item_fit"])
def test_many_new_persons_do_not_turn_calibration_errors_into_findings(plain, bank, name):
    rng, check = np.random.default_rng(4), getattr(irt.checks, name)
    data, off = taken(plain, 6000, rng), miscalibrated(plain, bank, rng)

    allowed, ignored = check(off, data).table["z"], check(replace(off, errors=None), data).table["z"]

    assert abs(allowed.mean()) < 3 / np.sqrt(30) < ignored.mean()
