import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from irtempo import DataError, IrtempoWarning, ResponseData
from irtempo.data import Status

nan = np.nan


def long(resp, rt, **columns):
    return pd.DataFrame(
        {"id": "Ann", "item": [f"Q{k + 1}" for k in range(len(rt))], "resp": resp, "rt": rt} | columns
    )


@pytest.mark.parametrize(("unit", "per_second"), [("ms", 1000), ("minutes", 1 / 60), (0.1, 10)])
def test_any_declared_unit_gives_seconds(exam, unit, per_second):
    responses, times = exam()
    assert_allclose(ResponseData.from_wide(responses, times * per_second, time_unit=unit).wide_times(), times)


def test_milliseconds_taken_for_seconds_draw_a_warning(exam):
    responses, times = exam()
    with pytest.warns(IrtempoWarning, match="time_unit='ms'"):
        ResponseData.from_wide(responses, times * 1000, time_unit="s")


def test_log_times_are_noticed_and_can_be_declared(exam):
    responses, times = exam()
    assert_allclose(ResponseData.from_wide(responses, np.log(times), log_times=True).wide_times(), times)
    with pytest.warns(IrtempoWarning, match="log_times=True"):
        ResponseData.from_wide(responses, np.log(times))
    with pytest.raises(DataError, match="log_times=True"):
        ResponseData.from_wide(responses, np.log(times / 30))


def test_zero_times_are_missing_and_their_answers_kept():
    with pytest.warns(IrtempoWarning, match="'Ann' on item 'Q2'"):
        data = ResponseData.from_long(long([0, 1], [5, 0]))
    assert_array_equal(data.time, [5, nan])
    assert_array_equal(data.response, [0, 1])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (long([0, 1], [5, -1]), "'Ann' on item 'Q2'.*missing_time=-1"),
        (long([0, 1], [5, 9999]), "missing_time=9999"),
        (long([0, 1], [5, np.inf]), "infinite"),
        (long([1, 9], [5, 6]), "missing_response=9"),
        (long([1, -99], [5, 6]), "missing_response=-99"),
        (long([1, 0.5], [5, 6]), "whole numbers"),
        (long(["1", "B"], [5, 6]), "'B' in column 'resp'"),
        (long([0, 1], [5, 6], item="Q1"), "repeated=True"),
        (long([0, 1], [5, 6], id=["Ann", None]), "no person"),
        (long([0, 1], [5, 6], status=["skipped", "lost"]), "'lost'"),
        (long([nan], [nan]), "no responses and no times"),
        (long([], []), "no responses and no times"),
    ],
)
def test_impossible_data_are_refused_with_the_cause(frame, message):
    with pytest.raises(DataError, match=message):
        ResponseData.from_long(frame)


def test_declared_codes_become_missing_and_the_input_is_untouched():
    frame = long([1.0, 9.0, 0.0], [-1.0, 4.0, 5.0])
    before = frame.copy()
    data = ResponseData.from_long(frame, missing_response=9, missing_time=[-1], skipped="wrong")
    assert_array_equal(data.response, [1, nan, 0])
    assert_array_equal(data.time, [nan, 4, 5])
    pd.testing.assert_frame_equal(frame, before)


def test_skipped_not_reached_and_wrong_stay_distinct():
    frame = long([0, nan, 1, nan, nan], [5, nan, 6, nan, nan])
    data = ResponseData.from_long(frame)
    assert data.to_frame()["status"].tolist() == ["answered", "skipped", "answered", *["not reached"] * 2]
    assert_array_equal(data.response, [0, nan, 1, nan, nan])

    scored = ResponseData.from_long(frame, skipped="wrong")
    assert_array_equal(scored.response, [0, 0, 1, nan, nan])
    assert scored.exclusions == (("skipped", 1, "scored wrong"), ("not reached", 2, "no response"))


def test_position_decides_what_was_not_reached():
    data = ResponseData.from_long(long([nan, 1, nan], [nan, 6, nan], position=[3, 2, 1]))
    assert data.status.tolist() == [Status.NOT_REACHED, Status.ANSWERED, Status.SKIPPED]


def test_status_comes_from_a_column_or_from_codes():
    column = ResponseData.from_long(long([1, 0, 0], [5, 2, nan], status=["OK", "Omitted", "not_reached"]))
    codes = ResponseData.from_long(
        long(["1", "omit", "8"], [5, 2, nan]), skipped_code="OMIT", not_reached_code=8
    )
    assert column.status.tolist() == codes.status.tolist() == [0, 1, 2]
    assert_array_equal(column.response, [1, 0, nan])


def test_timed_out_cells_hold_their_limit():
    frame = long([1, 0, nan, 1], [9000, 30400, nan, 50000])
    data = ResponseData.from_long(frame, time_unit="ms", time_limit={"Q1": 10000, "Q2": 30000, "Q3": 20000})
    assert data.times.seconds.tolist() == [9, 30, 20, 50]
    assert data.times.censored.tolist() == [False, True, True, False]
    assert_array_equal(data.response, [1, 0, nan, 1])


def test_blanks_in_wide_data_were_not_presented_unless_declared():
    tables = [[1, nan], [nan, nan]], [[5, nan], [nan, nan]]
    assert len(ResponseData.from_wide(*tables, time_limit=30).person) == 1
    presented = ResponseData.from_wide(*tables, time_limit=30, all_presented=True)
    assert presented.status.tolist() == [Status.ANSWERED, Status.TIMED_OUT, *[Status.NOT_REACHED] * 2]
    with pytest.warns(IrtempoWarning, match="all_presented=True"):
        ResponseData.from_wide(*tables, skipped="wrong")


@pytest.mark.parametrize(("remove", "responses"), [("time", [1, 0, 1, 1]), ("both", [nan, nan, 1, nan])])
def test_bounds_count_what_they_remove(remove, responses):
    frame = long([1, 0, 1, 1], [50, 90, 700, 9000])
    data = ResponseData.from_long(frame, time_unit="ms", min_time=200, max_time=3000, out_of_bounds=remove)
    assert_array_equal(data.time, [nan, nan, 0.7, nan])
    assert_array_equal(data.response, responses)
    assert data.audit().exclusions["cells"].to_dict() == {"time below 0.2 s": 2, "time above 3 s": 1}


def test_ample_ratings_from_one_count_from_zero():
    ratings = np.random.default_rng(0).integers(1, 6, (50, 6))
    data = ResponseData.from_wide(ratings)
    assert data.lowest_code == 1
    assert_array_equal(data.answers.category, ratings.ravel() - 1)
    assert_array_equal(data.wide_responses(), ratings)


def test_codes_of_an_unusual_sample_do_not_shift():
    assert ResponseData.from_wide(np.ones((50, 6))).response.min() == 1
    with pytest.warns(IrtempoWarning, match="lowest_code=1"):
        data = ResponseData.from_wide([[3, 5, 4]])
    assert data.response.tolist() == [3, 5, 4]
    assert data.with_lowest_code(1).response.tolist() == [2, 4, 3]
    assert ResponseData.from_wide([[3, 5, 4]], lowest_code=1).response.tolist() == [2, 4, 3]
    with pytest.raises(DataError, match="start at 1"):
        ResponseData.from_wide([[0, 1]]).with_lowest_code(1)


def test_repeated_trials_keep_their_order_and_columns():
    frame = long([1, 0, 1], [3, 4, 5], item=["b2", "b1", "b2"], block=[1, 2, 3])
    data = ResponseData.from_long(frame, repeated=True)
    assert (data.time.tolist(), data.columns["block"].tolist()) == ([4, 3, 5], [2, 1, 3])


def test_wide_times_are_matched_by_label_not_by_place(exam):
    responses, times = exam(20, 4)
    for renamed in (times, times.add_suffix("_time"), times.rename(columns=lambda name: "RT" + name[1:])):
        assert_allclose(ResponseData.from_wide(responses, renamed.iloc[::-1, ::-1]).wide_times(), times)
    with pytest.raises(DataError, match="'stranger'"):
        ResponseData.from_wide(responses, times.rename({"S1": "stranger"}))


@pytest.mark.parametrize(
    "option", [{"time_unit": "weeks"}, {"skipped": "zero"}, {"time_limit": 0}, {"max_time": 0}]
)
def test_bad_settings_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        ResponseData.from_long(long([1], [5]), **option)


def test_too_many_cells_are_refused_before_any_work():
    with pytest.raises(DataError, match="limit is 200,000,000"):
        ResponseData.from_wide(np.broadcast_to(1.0, (10**6, 10**3)))
