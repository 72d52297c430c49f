import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_index_equal

from irtempo import DataError, IrtempoWarning, ResponseData


@pytest.fixture
def data():
    columns = {"group": ["y", "x", "y", "x"], "position": [1, 1, 2, 2]}
    cells = [1, 0, 1, 0], [1, 1, 0, 0], [1, 0, 1, 1], [4.0, 2.0, 3.0, 1.0]
    return ResponseData.from_cells(["007", "<b>", "absent"], [10, 20], *cells, columns=columns)


def test_cells_are_sorted_and_complete_data_are_not_copied(data):
    assert data.time.tolist() == [1, 2, 3, 4]
    assert data.columns["position"].tolist() == [2, 1, 2, 1]
    assert np.shares_memory(data.times.seconds, data.time)


def test_subsets_by_label_and_mask(data):
    part = data.subset(persons=["<b>", "007"], items=["20"])
    assert part.wide_times().to_dict() == {20: {"<b>": 4, "007": 2}}
    assert part.columns["group"].tolist() == ["y", "x"]
    assert data.subset(persons=pd.Series({"absent": False, "<b>": True, "007": False})).time.tolist() == [
        3,
        4,
    ]
    assert data.subset(cells=data.columns["position"] == 1).time.tolist() == [2, 4]
    with pytest.raises(DataError, match="'7'"):
        data.subset(persons=[7])


def test_person_table_joins_columns_and_covariates(data):
    data = data.with_covariates(pd.DataFrame({"ID": ["absent", "other", "<b>", "007"], "age": [9, 1, 8, 7]}))
    table = data.person_table(["age", "group"])
    assert table["age"].tolist() == [7, 8, 9]
    assert table["group"].fillna("none").tolist() == ["x", "y", "none"]
    with pytest.raises(DataError, match="varies within '007'"):
        data.person_table("position")


def test_covariates_are_never_matched_by_row_number():
    with pytest.raises(DataError, match="recognised as the person"):
        ResponseData.from_wide([[0, 1], [1, 1]]).with_covariates(pd.DataFrame({"age": [7, 8, 9]}))


def test_html_escapes_labels(data):
    assert "<b>" not in data._repr_html_() + data.audit()._repr_html_()


@pytest.mark.parametrize(
    "labels", [["007", "NA", "Zoë"], [3, 1, 2], [1, "a", 2.5], [(1, "a"), (1, "b"), (2, "a")]]
)
def test_everything_survives_a_netcdf_file(tmp_path, labels):
    frame = pd.DataFrame({"id": pd.Series(labels).repeat(2).array, "item": ["a", "b"] * 3})
    frame = frame.assign(resp=[1, 2, 3, None, 1, 2], rt=[0, 0.1, 40, 3, 4, 5], flag=[True, False] * 3)
    frame = frame.assign(level=pd.Categorical([2, 1] * 3, ordered=True), day=pd.Timestamp("2020-01-02"))
    with pytest.warns(IrtempoWarning, match="times are 0"):
        data = ResponseData.from_long(frame, lowest_code=1, time_limit={"a": 30})
    data = data.with_covariates(pd.DataFrame({"age": pd.array([7, None, 9])}, index=data.persons))

    data.to_dataset().to_netcdf(tmp_path / "data.nc", engine="h5netcdf")
    back = ResponseData.from_dataset(xr.load_dataset(tmp_path / "data.nc"))

    assert_frame_equal(back.to_frame(), data.to_frame(), check_exact=True)
    assert_frame_equal(back.covariates, data.covariates)
    assert_index_equal(back.persons, data.persons)
    assert_array_equal(back.time_limits, [30, np.nan])
    assert (back.notes, back.exclusions, back.lowest_code) == (data.notes, data.exclusions, 1)


def test_foreign_newer_and_damaged_datasets_are_refused(data):
    dataset = data.to_dataset()
    for other, message in [
        (xr.Dataset(), "does not hold"),
        (dataset.assign_attrs(response_data_version=99), "newer"),
        (dataset.drop_vars("time"), "damaged"),
    ]:
        with pytest.raises(DataError, match=message):
            ResponseData.from_dataset(other)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10**6), st.floats(0, 0.6))
def test_long_and_wide_agree_whatever_is_missing(exam, seed, share):
    rng = np.random.default_rng(seed)
    responses, times = (table.mask(rng.random(table.shape) < share) for table in exam(8, 2, seed))
    wide = ResponseData.from_wide(responses, times)
    shuffled = wide.to_frame().drop(columns="status").sample(frac=1, random_state=seed)
    long = ResponseData.from_long(shuffled)

    assert_array_equal(wide.wide_responses(), responses)
    assert_array_equal(long.wide_times().reindex_like(times), times)
    assert len(long.person) == (responses.notna() | times.notna()).sum(axis=None)
