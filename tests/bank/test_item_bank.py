import json
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import irtempo as irt

ABILITY = np.array([-1.0, 0.3, 2.0])
A, X = np.array([0.8, 1.7]), np.array([-0.5, 1.2])
LOGISTIC = {"response": irt.Logistic(), "scaling_constant": 1}
GRADED = LOGISTIC | {"response": irt.Graded()}


@pytest.fixture(scope="module")
def simulation():
    return irt.Model().simulate(20, 6, seed=1)


@pytest.fixture(scope="module")
def bank(simulation):
    items = simulation.truth.items.copy()
    items.loc["I6", ["time_discrimination", "time_intensity"]] = np.nan
    items["topic"] = ["géo", "=1+1", None, 'a "b"\n', "NA", "007"]
    items["level"] = pd.Categorical(list("lhlhlh"), ["l", "h"], ordered=True)
    items["words"] = pd.array([1, 2, None, 4, 5, 2**60 + 1], "Int64")
    items["picture"], items["share"] = [True, False] * 3, [0.1, np.nan, 1 / 3, np.inf, 0, 1]
    items["written"] = pd.to_datetime(["2020-01-02"] * 5 + [None])
    return irt.ItemBank.from_frame(
        items, response=irt.NormalOgive(), population_speed_sd=0.3, ability_speed_correlation=1 / 3
    )


@pytest.mark.parametrize(
    ("columns", "conventions", "logit"),
    [
        ({"a": A, "b": X}, {}, lambda t: A * (t - X)),
        ({"A": A, "B": X, "d": 1}, {"scaling_constant": 1.702}, lambda t: 1.702 * A * (t - X)),
        ({"a1": A, "d": X, "g": 0, "u": 1}, {"form": "a*theta+d"}, lambda t: A * t + X),
        (
            {"slope": A, "intercept": X},
            {"form": "a*theta-d", "scaling_constant": 1.7},
            lambda t: 1.7 * (A * t - X),
        ),
        ({"a": A, "b": X}, {"form": "a*theta-d"}, lambda t: A * t - X),
        ({"b": X}, {"response": irt.Logistic(parameters=1)}, lambda t: t - X),
    ],
)
def test_every_convention_gives_its_own_curves(columns, conventions, logit):
    bank = irt.ItemBank.from_frame(pd.DataFrame(columns), **LOGISTIC | conventions)
    expected = special.expit(logit(ABILITY[:, None])).sum(axis=1)
    np.testing.assert_allclose(bank.information(ABILITY)["expected_score"], expected)
    assert bank.content.columns.empty


@pytest.mark.parametrize(
    ("columns", "form"),
    [({"b1": [-1, 0.5], "b2": [1, None]}, None), ({"d1": [0.8, -0.85], "d2": [-0.8, None]}, "a*theta+d")],
)
def test_graded_items_may_differ_in_their_categories(columns, form):
    bank = irt.ItemBank.from_frame(pd.DataFrame({"a": A, **columns}), **GRADED, form=form, lowest_code=1)
    expected = 2 + special.expit([0.8, 0.8, 1.7] * (ABILITY[:, None] - [-1, 1, 0.5])).sum(axis=1)
    np.testing.assert_allclose(bank.information(ABILITY)["expected_score"], expected)
    assert bank.categories.tolist() == [3, 2]


@pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")
def test_ratings_count_from_the_banks_lowest_code():
    items = pd.DataFrame({"a": A, "b1": -1.0, "b2": 0.0, "b3": 1.0})
    from_0, from_1, unstated = (irt.ItemBank.from_frame(items, **GRADED, lowest_code=c) for c in (0, 1, None))
    ratings = irt.ResponseData.from_wide([[2, 3]])
    expected = from_0.score(irt.ResponseData.from_wide([[1, 2]]))
    assert from_1.score(ratings).equals(expected.assign(number_right=expected["number_right"] + 2))
    with pytest.raises(irt.DataError, match="where the codes start"):
        unstated.score(ratings)


def test_loadings_in_a_table_are_used():
    items = pd.DataFrame({"time_discrimination": A, "time_intensity": X, "time_loading": 0.3})
    assert irt.ItemBank.from_frame(items).time == irt.Lognormal(loadings=True)


@pytest.mark.parametrize(("unit", "median"), [("ms", 30_000), ("s", 30), ("min", 0.5)])
def test_times_become_seconds(unit, median):
    items = pd.DataFrame({"alpha": [2.0], "beta": [np.log(median)]})
    bank = irt.ItemBank.from_frame(items, time_unit=unit, population_speed_sd=0.3)
    assert np.exp(bank.parameters["time_intensity"]) == pytest.approx([30])


@pytest.mark.parametrize(
    ("columns", "conventions", "message"),
    [
        ({"a": A, "b": X}, {}, "which curve"),
        ({"a": A, "b": X}, {"response": irt.Logistic()}, "scaling_constant=1"),
        ({"a": A, "d": X}, LOGISTIC, "form='a\\*theta\\+d'"),
        ({"a": A, "b": X, "d": [1, 0.9]}, LOGISTIC, "'2' seem to have an upper asymptote"),
        ({"a1": A, "a2": A, "b": X}, LOGISTIC, "'a2' looks like a parameter"),
        ({"a": A}, LOGISTIC, "needs columns for 'difficulty'"),
        ({"a": [1, -1], "b": X}, LOGISTIC, "positive and finite, but is not for the items '2'"),
        ({"a": A, "b": X, "c": [0.2, 20]}, LOGISTIC, "guessing must be at least 0 and below 1"),
        ({"a": A, "b": [0, np.nan]}, LOGISTIC, "'2' have only some"),
        ({"a": A, "b": [0, "hard"]}, LOGISTIC, "'hard' for the item '2'"),
        ({"item": ["Q", "Q"], "a": A, "b": X}, LOGISTIC, "more than once: 'Q'"),
        ({"item": ["Q", None], "a": A, "b": X}, LOGISTIC, "Row 2"),
        ({"a": A, "b1": [0, 1], "b2": [1, 0]}, GRADED, "items '2' give no distribution"),
        ({"a": A, "b1": [np.nan, 0], "b2": [1, 1]}, GRADED, "items '1' give no distribution"),
        (
            {"a": A, "b": X, "step_1": -1, "step_2": 1},
            GRADED | {"response": irt.PartialCredit()},
            "mean step",
        ),
        ({"a": A, "b1": X, "b2": X + 1}, {"response": irt.Graded()}, "scaling_constant=1"),
        ({"time_discrimination": A, "time_intensity": X, "time_power": 0.3}, {}, "'time_power' looks like"),
        ({"alpha": A, "beta": X}, {"population_speed_sd": 0.3}, "time_unit="),
        ({"alpha": A, "beta": X}, {"time_unit": "s"}, "population_speed_sd="),
        ({"a": A, "b": X}, LOGISTIC | {"ability_speed_correlation": 1}, "between -1 and 1"),
    ],
)
def test_what_a_table_leaves_open_or_gets_wrong_is_named(columns, conventions, message):
    with pytest.raises(ValueError, match=message):
        irt.ItemBank.from_frame(pd.DataFrame(columns), **conventions)


def test_a_european_file_keeps_its_labels_and_numbers(tmp_path):
    path = tmp_path / "items.csv"
    path.write_text("Bank 2024\n\nItem;a;b;Thème\n007;1,234;-0,5;géo\n12;2,100;1;\n", encoding="cp1252")
    items = irt.ItemBank.read(path, **LOGISTIC).items
    assert items.index.tolist() == ["007", "12"]
    assert items.loc["007"].tolist() == [1.234, -0.5, 0.0, "géo"]


def test_a_row_of_means_is_no_item(tmp_path):
    (tmp_path / "items.csv").write_text("item,a,b\nQ1,1,0\nQ2,2,1\nMean,1.5,0.5\n")
    with pytest.warns(irt.IrtempoWarning, match="'Mean' look like summaries"):
        assert irt.ItemBank.read(tmp_path / "items.csv", **LOGISTIC).labels.tolist() == ["Q1", "Q2"]


def test_conversion_to_the_ogive_is_close_and_says_that_it_is_approximate():
    bank = irt.ItemBank.from_frame(pd.DataFrame({"a": [1.3], "b": [0.2]}), **LOGISTIC)
    with pytest.warns(irt.IrtempoWarning, match="approximate"):
        ogive = bank.converted(irt.NormalOgive())
    assert (ogive.information() - bank.information())["expected_score"].abs().max() < 0.01


def test_a_bank_cannot_be_changed(bank):
    with pytest.raises(ValueError, match="read-only"):
        bank.parameters["difficulty"][0] = 0
    items = bank.items
    items.iloc[0, 1] = 99
    assert bank.items.iloc[0, 1] != 99


def test_subsets_and_content_go_by_label(bank):
    part = bank.subset(["I5", "I1"]).with_content(
        pd.DataFrame({"item": ["I1", "I9", "I5"], "topic": [1, 9, 5]})
    )
    assert part.content["topic"].to_dict() == {"I5": 5, "I1": 1}
    assert part.parameters["difficulty"].tolist() == bank.parameters["difficulty"][[4, 0]].tolist()
    with pytest.raises(irt.DataError, match="not in the bank: 'I9'"):
        bank.subset(["I9"])


def test_anchors_go_by_label_and_may_be_partial(bank):
    known = bank.only("difficulty").known(irt.Model(time=None), ["new", "I2"])
    assert set(known) == {"discrimination", "difficulty", "guessing"}
    np.testing.assert_array_equal(known["difficulty"], [np.nan, bank.parameters["difficulty"][1]])
    assert np.isnan(known["discrimination"]).all()


def test_anchors_of_another_formula_are_refused_unless_left_free(bank):
    model = irt.Model(response=irt.Logistic())
    with pytest.raises(irt.DataError, match="mean something else"):
        bank.known(model, bank.labels)
    assert "difficulty" not in bank.only("time_intensity").known(model, bank.labels)


def test_a_file_reads_back_exactly_and_states_its_terms(bank, tmp_path):
    bank.save(tmp_path / "bank.json")
    loaded = irt.ItemBank.load(tmp_path / "bank.json")
    pd.testing.assert_frame_equal(loaded.items, bank.items, check_exact=True)
    assert (loaded.plugins, loaded.cohort, loaded.provenance) == (bank.plugins, bank.cohort, bank.provenance)
    stored = json.loads((tmp_path / "bank.json").read_bytes(), parse_constant=pytest.fail)
    assert stored["time_unit"] == "seconds"
    assert "Phi(discrimination (ability - difficulty))" in stored["formulas"][0]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.dictionaries(st.text(min_size=1), st.floats(-100, 100), min_size=1))
def test_any_labels_and_numbers_read_back(tmp_path_factory, intensities):
    path = tmp_path_factory.getbasetemp() / "any.json"
    items = pd.DataFrame({"time_discrimination": 1.0, "time_intensity": intensities})
    irt.ItemBank.from_frame(items, population_speed_sd=1).save(path)
    assert irt.ItemBank.load(path).items["time_intensity"].to_dict() == intensities


def test_a_file_of_the_first_format_still_opens_and_scores():
    bank = irt.ItemBank.load(Path(__file__).with_name("bank_v1.json"))
    data = irt.ResponseData.from_cells(["Ann"], ["Q1"], [0], [0], [1], [30.0])
    assert bank.content["topic"].tolist() == ["algebra", "logic"]
    assert bank.timed.tolist() == [True, False]
    # One right answer to Phi(ability) gives a skew-normal posterior.
    assert bank.score(data).loc["Ann", "ability"] == pytest.approx(stats.skewnorm(1).mean())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3', "upgrade irtempo"),
        (" ]\n}", "", "cut short"),
        ('"difficulty"', '"b"', "damaged"),
        ('"time_unit": "seconds"', '"time_unit": "ms"', "damaged"),
        ("NormalOgive", "os.system", "not defined here"),
    ],
)
def test_a_spoilt_file_is_refused(tmp_path, old, new, message):
    text = Path(__file__).with_name("bank_v1.json").read_text()
    (tmp_path / "bank.json").write_text(text.replace(old, new))
    with pytest.raises(irt.DataError, match=message):
        irt.ItemBank.load(tmp_path / "bank.json")


@pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")
def test_files_and_partitions_score_alike_in_other_processes(bank, simulation, tmp_path):
    data = simulation.data
    data.subset(data.persons[:12]).to_frame().to_csv(tmp_path / "a.csv", index=False)
    sources = {"a": tmp_path / "a.csv", "b": data.subset(data.persons[12:])}
    serial = bank.score_many(sources, method="wle")
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        parallel = bank.score_many(sources, method="wle", executor=executor)
    pd.testing.assert_frame_equal(parallel, serial, check_exact=True)
    pd.testing.assert_frame_equal(serial.droplevel("source"), bank.score(data, method="wle"))


def test_banks_and_timing_need_no_pymc():
    code = "import sys, irtempo.bank, irtempo.timing; assert not {'pymc', 'arviz'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
