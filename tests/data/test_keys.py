"""Scoring options from a key, and the table of distractors."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import irtempo as irt
from irtempo import DataError, IrtempoWarning, ResponseData
from irtempo.data.audit.options import likelier_keys, option_table


def choices(marks, seed=0):
    """Options from 0 to 3 that give these marks, and their key."""
    rng = np.random.default_rng(seed)
    key = pd.Series(rng.integers(4, size=marks.shape[1]), marks.columns)
    return ((key + (1 - marks) * rng.integers(1, 4, marks.shape)) % 4).astype(int), key


def lettered(marks):
    return (part.map("ABCD".__getitem__) for part in choices(marks))


def test_every_form_of_key_gives_the_same_marks(quiz, run):
    chosen, key = lettered(quiz.marks)
    path = quiz.saved(chosen.reset_index(names="name"))
    column = quiz.saved(
        key.str.lower().reset_index().set_axis(["Question", "Answer"], axis=1)[::-1], "column.csv"
    )
    row = quiz.saved(key.to_frame().T, "row.csv")
    key.to_csv(bare := quiz.folder / "bare.csv", header=False)
    numbered = pd.DataFrame({"Question": range(1, 7), "Points": 1, "Answer": key.values})
    (quiz.folder / "list.txt").write_text("\n".join(key))
    for form in (
        quiz.saved(numbered, "numbered.csv"),
        quiz.folder / "list.txt",
        "".join(key),
        key.rename(str.lower),
    ):
        quiz.check(irt.read(path, key=form), timed=False)
    for form in (key, key.to_dict(), key.tolist(), key.to_frame("key"), column, str(row), bare):
        quiz.check(irt.read(path, key=form), timed=False)
    quiz.check(ResponseData.from_wide(chosen, quiz.times, key=key))
    quiz.check(
        ResponseData.from_wide(pd.concat([chosen, key.to_frame("Lösung").T]), key="Lösung"), timed=False
    )
    long = quiz.long.assign(resp=chosen.stack().values)
    quiz.check(ResponseData.from_long(long, key=key))
    quiz.check(ResponseData.from_long(long.assign(soll=long.item.map(key)), key="soll"))
    for text in (column, ",".join(key), ",".join(key.index + "=" + key)):
        assert f"{quiz.marks.mean(axis=None):.0%} right" in run(f"audit {path} --key {text}")


@pytest.mark.parametrize("several", [["A", "C"], {"a", "c"}, "A|C", "A, C", "A or C", "AC"])
def test_several_options_can_be_right(several):
    data = ResponseData.from_wide(pd.DataFrame({"Q1": list("ABC")}), key={"Q1": several})
    assert (data.response.tolist(), data.options.tolist()) == ([1, 0, 1], list("ABC"))


def test_codes_are_for_options_and_not_for_marks():
    table = pd.DataFrame({"Q1": [2, 1, 0, 8.0], "Q2": [3, 3, 1, None], "Essay": [0, 2, 1, 1]})
    data = ResponseData.from_wide(table.drop(columns="Essay"), key=[2, 3], missing_response=0, skipped_code=8)
    assert_array_equal(data.wide_responses(), [[1, 1], [0, 1], [np.nan, 0], [np.nan, np.nan]])
    with pytest.warns(IrtempoWarning, match=r"missing_response=\[0, 8\]"):
        ResponseData.from_wide(table.drop(columns="Essay"), key=[2, 3])
    assert ResponseData.from_wide(table[["Q2", "Essay"]], key={"Q2": 3}).wide_responses()[
        "Essay"
    ].tolist() == [0, 2, 1, 1]


def test_a_key_for_each_row_scores_shuffled_options():
    table = pd.DataFrame({"id": [1, 2], "item": "Q1", "response": "B", "correct_answer": ["B", "A"]})
    assert irt.read(
        table.assign(response=["B", "B"]).pipe(lambda t: pd.concat([t, t.assign(item="Q2", response="A")]))
    ).response.tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (None, "options such as 'A'.*key="),
        ({"Q1": "A"}, "no right option for the items 'Q2'"),
        ({"X": "A"}, "The key is for the items 'X'"),
        ([1, 2, 3, 4, 1, 2], "No response matches"),
        (["A"], "1 entries for 6 items"),
        ("nowhere.csv", "not a file"),
    ],
)
def test_keys_that_do_not_fit_are_refused(quiz, key, message):
    with pytest.raises(DataError, match=message):
        ResponseData.from_wide(next(lettered(quiz.marks)), key=key)


def test_points_are_no_key_and_options_are_numbered_alike(exam):
    marks = exam(30, 20)[0]
    chosen, key = choices(marks, 0)
    table = pd.DataFrame({"item": key.index, "points": 1, "answer": key.values + 1})
    assert (ResponseData.from_wide(chosen + 1, key=table).wide_responses() == marks).all(axis=None)
    with pytest.raises(DataError, match="Number the options alike"):
        ResponseData.from_wide(chosen + 1, key=key)


def test_a_key_row_under_any_name_is_pointed_out(quiz, paste):
    chosen, key = lettered(quiz.marks)
    table = pd.concat([key.to_frame("Corrigé").T, chosen]).join(quiz.times.add_suffix("_time"))
    quiz.check(paste(quiz.saved(table.reset_index(names="name"))))


def test_options_survive_subsets_and_storage(quiz, tmp_path):
    chosen, key = lettered(quiz.marks)
    part = ResponseData.from_wide(chosen, key=key).subset(items=["Q5", "Q2"])
    part.to_dataset().to_netcdf(tmp_path / "data.nc", engine="h5netcdf")
    back = ResponseData.from_dataset(xr.load_dataset(tmp_path / "data.nc"))
    assert back.key == ((key["Q5"],), (key["Q2"],))
    assert back.options.tolist() == chosen[["Q5", "Q2"]].stack().tolist()


def test_the_table_of_options_matches_a_direct_count(exam):
    marks = exam()[0]
    chosen, key = lettered(marks)
    table = option_table(ResponseData.from_wide(chosen, key=key)).loc["Q3"]
    rest = marks.drop(columns="Q3").mean(axis=1)
    assert_allclose(table["rest_score"], rest.groupby(chosen["Q3"]).mean())
    assert_allclose(table["rest_correlation"], [rest.corr(chosen["Q3"] == option) for option in "ABCD"])
    assert table.index[table["key"]].tolist() == [key["Q3"]]


def test_a_wrong_key_is_named_and_sound_ones_are_not(exam):
    for seed in range(10):
        chosen, key = choices(exam(200 if seed else 30, 20, seed)[0], seed)
        assert not option_table(ResponseData.from_wide(chosen + 1, key=key + 1))["likelier_key"].any()
    table = option_table(ResponseData.from_wide(chosen + 1, key=(key + (key.index == "Q4")) % 4 + 1))
    assert table.index[table["likelier_key"]].tolist() == [("Q4", str(key["Q4"] + 1))]
    assert [found.labels for found in likelier_keys(table)] == [("Q4",)]


def test_real_options(real_data):
    key = list("14523121312421534414334135131545")
    table = option_table(irt.read(real_data / "sat12_options.csv.gz", key=key, missing_response=8))
    assert table.index[table["likelier_key"]].tolist() == [("Q32", "3")]

    blanks = {"all_presented": True, "skipped": "wrong", "not_reached": "wrong"}
    data = irt.read(
        real_data / "credential_options.csv.gz", key=real_data / "credential_key.csv.gz", **blanks
    )
    assert_array_equal(data.response, pd.read_csv(real_data / "credential.csv.gz")["resp"])
    assert not option_table(data)["likelier_key"].any()
