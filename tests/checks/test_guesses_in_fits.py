from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import irtempo as irt
from irtempo import checks
from irtempo.reporting.facts import Facts
from irtempo.reporting.findings import findings

GUESSERS = ["P01", "P02", "P03", "P04"]


@pytest.fixture(scope="module")
def rushed(simulated):
    """A class in which three guess throughout and one on the second half, and which cells those are."""
    data, rng = simulated(30, 16, ability_speed_correlation=0.5)[1], np.random.default_rng(1)
    cells = (data.person < 3) | ((data.person == 3) & (data.item >= 8))
    time = np.where(cells, rng.lognormal(0.4, 0.25, len(cells)), data.time)
    response = np.where(cells, rng.random(len(cells)) < 0.2, data.response).astype(np.float32)
    return replace(data, time=time, response=response), cells


@pytest.fixture(scope="module")
def aside(rushed, calibrated):
    return calibrated(rushed[0])


@pytest.fixture(scope="module")
def kept(rushed, calibrated):
    return calibrated(rushed[0], rapid="keep")


def test_the_estimates_are_those_of_the_engaged_answers(rushed, aside, kept, calibrated):
    data, cells = rushed
    engaged = calibrated(data.subset(cells=~cells))

    pd.testing.assert_frame_equal(aside.items, engaged.items)
    pd.testing.assert_frame_equal(aside.correlations, engaged.correlations)
    np.testing.assert_allclose(aside.persons["moderated_score"], engaged.persons["score"], atol=1e-3)
    assert kept.correlations.iloc[0, 0] < 0 < aside.correlations.iloc[0, 0]


def test_the_score_counts_every_answer_and_effort_stands_beside_it(rushed, aside):
    persons = aside.persons

    assert aside.data is rushed[0]
    np.testing.assert_array_equal(persons["effort"], [0, 0, 0, 0.5] + [1] * 26)
    np.testing.assert_allclose(persons["score"], aside.bank().score(aside.data)["ability"], atol=0.25)
    assert persons.loc["P01", ["moderated_score", "speed"]].isna().all()


def test_the_fit_and_its_report_say_how_many_and_whose(aside, kept):
    said = {f.heading: f.text for f in findings(Facts(aside, checks.run_all(aside)))}

    for text in repr(aside), aside._repr_html_(), said["Who seems to have rushed"]:
        assert all(word in text.lower() for word in ["56", "set aside", *map(str.lower, GUESSERS)])
    assert "Kept in the calibration" in repr(kept)
    assert len(aside.guesses.table) == 56


def test_guessers_cannot_hide_by_widening_the_spread(aside, kept, rushed, calibrated):
    for fit in aside, kept, replace(kept, guesses=None):
        result = checks.rapid_guessing(fit)
        assert sorted(result.flags.index) == GUESSERS
        assert result.table["times"].sum() == 480
    unanswered = calibrated(replace(rushed[0], response=rushed[0].response * np.nan))
    assert set(GUESSERS[:3]) <= set(checks.rapid_guessing(unanswered).flags.index)


def test_a_saved_fit_keeps_its_guesses(aside, kept, tmp_path):
    for fit in aside, kept:
        fit.save(tmp_path / "fit.nc")
        opened = irt.load(tmp_path / "fit.nc")

        assert repr(opened) == repr(fit)
        np.testing.assert_array_equal(opened.data.time, fit.data.time)
        np.testing.assert_array_equal(opened.problem.data.time, fit.problem.data.time)
        pd.testing.assert_frame_equal(opened.persons, fit.persons)


def test_fits_of_different_cells_are_not_compared_and_a_slip_is_refused(aside, kept):
    with pytest.raises(irt.DataError, match="set aside 56 and 0 rapid guesses"):
        irt.compare_models([aside, kept])
    with pytest.raises(ValueError, match="rapid must be one of 'set_aside', 'keep'"):
        irt.calibrate(aside.data, rapid="drop")


def test_a_bank_moderates_each_score_by_the_persons_own_times(simulated):
    bank, data = simulated(40, 12)
    cells = (data.person < 5) & (data.item > 7)
    data = replace(data, time=np.where(cells, 0.5, np.maximum(data.time, 10))).subset(items=data.items[::-1])

    scores = bank.score(data, method="wle")

    expected = bank.score(data.subset(cells=data.time > 1), method="wle")
    np.testing.assert_allclose(scores["moderated_score"], expected["score"], atol=1e-6)
    np.testing.assert_allclose(scores["effort"], [2 / 3] * 5 + [1] * 35)
    assert (scores["responses"] == 12).all()
