"""All checks together: false alarms, small and odd data, and what has no meaning."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import irtempo as irt
from irtempo import checks

CASES = {
    "complete": {"items": 60},
    "sparse": {"items": 100, "design": 25},
    "three-stage": {"items": 60, "design": "three-stage"},
    "graded, Weibull": {"items": 30, "model": irt.Model(response=irt.Graded(), time=irt.Weibull())},
    "loadings": {"items": 30, "model": irt.Model(time=irt.Lognormal(loadings=True))},
}


def skipped(results):
    return {name for name, result in results.items() if result.verdict == "not checked"}


@pytest.mark.parametrize("case", CASES)
def test_false_alarms_are_near_the_nominal_rate(simulated, case):
    bank, data = simulated(1000, **CASES[case])

    results = checks.run_all(bank, data, suspected=data.items[::3])

    assert skipped(results) == {"posterior_predictive"}
    for name in results.keys() - {"posterior_predictive"}:
        p = results[name].table["p"].dropna()
        least, most = stats.binom.interval(0.9999, len(p), 0.05)
        # The test of rapid guessing counts rare events, and so is conservative.
        assert least * (name != "rapid_guessing") <= (p < 0.05).sum() <= most, name


def test_passages_that_the_model_lacks_are_named_and_not_only_taken_for_a_trend(simulated):
    bank, data = simulated(1000, 20)
    by_passage = np.random.default_rng(2).lognormal(0, 0.25, (1000, 4))[data.person, data.item // 5]

    results = checks.run_all(bank, replace(data, time=data.time * by_passage))

    pairs = results["local_dependence"].flags.reset_index()
    assert set(pairs["side"]) == {"times"}
    assert (data.items.get_indexer(pairs["item"]) // 5 == data.items.get_indexer(pairs["other"]) // 5).all()
    assert len(pairs) > 20  # of the 40 within a passage
    assert "irt.Testlets('passage')" in results["local_dependence"].sentence
    assert "irt.Testlets('passage')" in results["speed_trend"].sentence


def test_a_class_of_thirty_gets_calm_output(simulated, calibrated):
    results = checks.run_all(calibrated(simulated(30, 20)[1], irt.Model()))

    assert set(results.summary["verdict"]) == {"ok", "not checked"}
    assert skipped(results) == {"ability_distribution", "anchor_drift"}
    assert "only gross misfit can show" in results["time_item_fit"].sentence


def test_checks_that_lack_their_side_say_so(simulated, calibrated):
    _, data = simulated(60, 8)
    neither = {"conditional_independence", "anchor_drift", "ability_distribution"}

    answers = checks.run_all(calibrated(data, irt.Model(time=None)), suspected=["I1", "I2"])
    times = checks.run_all(calibrated(data, irt.Model(response=None)), suspected=["I1", "I2"])

    timed = {"time_item_fit", "time_person_fit", "time_outliers", "speed_trend", "rapid_guessing"}
    assert skipped(answers) == neither | timed | {"time_pressure"}
    assert skipped(times) == neither | {"response_item_fit", "response_person_fit"}
    assert "needs times" in answers["speed_trend"].sentence


@given(st.integers(1, 40), st.integers(1, 8), st.floats(0, 0.9), st.sampled_from([None, 30.0]), st.booleans())
@settings(derandomize=True, deadline=None, max_examples=25)
def test_tiny_and_gappy_data_keep_their_labels(simulated, persons, items, missing, limit, constant):
    bank, data = simulated(persons, items, time_limit=limit)
    gaps = np.random.default_rng(1).random((2, len(data.item))) < missing
    response, time = (
        (np.ones_like(data.response), data.time * 0 + 30) if constant else (data.response, data.time)
    )
    data = replace(data, response=np.where(gaps[0], np.nan, response), time=np.where(gaps[1], np.nan, time))

    for result in checks.run_all(bank, data).values():
        assert result.sentence.endswith(".")
        assert "nan" not in result.sentence
        if result.table.index.name == "person":
            assert list(result.table.index) == list(data.persons)
            assert result.table["z"][~data.measured].isna().all()


def test_results_depend_neither_on_the_unit_nor_on_the_order_of_rows(simulated):
    bank, data = simulated(80, 10, time_limit=80.0)
    frame = data.to_frame()
    other = frame.assign(rt=1000 * frame["rt"]).sample(frac=1, random_state=1)

    one = checks.run_all(bank, irt.ResponseData.from_long(frame))
    two = checks.run_all(bank, irt.ResponseData.from_long(other, time_unit="ms"))

    for name in one.keys() - skipped(one):
        pd.testing.assert_series_equal(one[name].table["z"].sort_index(), two[name].table["z"].sort_index())


def test_blocks_of_persons_change_nothing(simulated, monkeypatch):
    bank, data = simulated(60, 10, time_limit=60.0)
    whole = checks.run_all(bank, data, suspected=data.items[:4])

    monkeypatch.setattr("irtempo.model.cells.BLOCK_PERSONS", 25)
    monkeypatch.setattr("irtempo.persons.left_out._MOST_CELLS", 37)
    parts = checks.run_all(bank, data, suspected=data.items[:4])

    for name in whole:
        pd.testing.assert_frame_equal(whole[name].table, parts[name].table, atol=1e-4)


def test_items_outside_the_bank_are_named_and_left_out(simulated):
    bank, data = simulated(40, 6)

    with pytest.warns(irt.IrtempoWarning, match="'I6'"):
        table = checks.time_item_fit(bank.subset(data.items[4::-1]), data).table

    assert list(table.index) == list(data.items[:5])


def test_a_bank_needs_data_and_data_need_items(simulated):
    bank, data = simulated(5, 4)
    with pytest.raises(irt.DataError, match="Give the data"):
        checks.run_all(bank)
    with pytest.raises(TypeError, match="takes a Fit"):
        checks.run_all(data)


def test_too_many_cells_are_refused_from_a_fit_as_from_a_bank(fit, monkeypatch):
    monkeypatch.setattr("irtempo.checks.subject.MOST_CELLS", 100)
    for arguments in [fit], [fit.bank(), fit.data]:
        with pytest.raises(irt.DataError, match="at most 100"):
            checks.run_all(*arguments)


def test_labels_stay_text_in_html(simulated):
    bank, data = simulated(30, 20)
    data = replace(data, persons=data.persons + "<script>", time=np.where(np.arange(600) < 9, 0.5, data.time))

    page = checks.run_all(bank, data)._repr_html_()

    assert "P01&lt;script&gt;" in page
    assert "<script>" not in page


def test_checking_a_saved_fit_imports_no_pymc(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    script = "import sys, irtempo as irt; irt.checks.run_all(irt.load('fit.nc')); print(*sys.modules)"

    output = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True)

    assert not {b"pymc", b"pytensor"} & set(output.stdout.split())
