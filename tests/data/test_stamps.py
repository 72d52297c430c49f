"""Times that are worked out from stamps, running totals and repeated visits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import irtempo as irt
from irtempo import DataError, ResponseData


def test_running_totals_show_in_any_order_of_items(exam):
    marks, times = exam(30, 12)
    order = np.random.default_rng(0).permuted(np.tile(np.arange(12), (30, 1)), axis=1)
    totals = np.empty(times.shape)
    np.put_along_axis(totals, order, np.take_along_axis(times.to_numpy(), order, 1).cumsum(axis=1), 1)

    with pytest.raises(DataError, match="time_kind='cumulative'"):
        ResponseData.from_wide(marks, totals)
    assert_allclose(ResponseData.from_wide(marks, totals, time_kind="cumulative").wide_times(), times)


def test_items_of_very_different_lengths_are_no_running_totals():
    times = np.array([30, 10, 50, 20, 40]) * np.random.default_rng(0).lognormal(0, 0.1, (100, 5))
    assert_allclose(ResponseData.from_wide(None, times).wide_times(), times)


@pytest.mark.parametrize(
    "form", ["%Y-%m-%dT%H:%M:%S.%f", "%d/%m/%Y %H:%M:%S.%f", "%m/%d/%Y %H:%M:%S.%f", "%H:%M:%S.%f"]
)
def test_starts_and_ends_past_midnight(quiz, form):
    end = pd.Timestamp("2024-03-01 23:59") + pd.to_timedelta(quiz.clock, unit="s")
    start = end - pd.to_timedelta(quiz.long.rt, unit="s")
    table = quiz.long.drop(columns="rt").assign(
        shown_at=start.dt.strftime(form), answered_at=end.dt.strftime(form)
    )
    quiz.check(irt.read(quiz.saved(table)))


def test_starts_and_ends_as_a_spreadsheet_counts_days(quiz):
    end = 45352.375 + quiz.clock / 86400
    quiz.check(irt.read(quiz.long.drop(columns="rt").assign(start=end - quiz.long.rt / 86400, end=end)))


def test_one_stamp_an_item_leaves_the_first_untimed(quiz, paste):
    table = quiz.long.drop(columns="rt").assign(timestamp=(1.7e12 + 1000 * quiz.clock).round().astype(int))
    assert_allclose(paste(quiz.saved(table)).wide_times(), quiz.times.assign(Q1=np.nan))
    quiz.check(irt.read(table.assign(began=1.7e12)))


def test_a_clock_runs_through_rows_that_are_left_out(quiz):
    data = irt.read(quiz.long.assign(rt=quiz.clock), time_kind="cumulative", leave_out="Q2")
    assert_allclose(data.wide_times(), quiz.times.drop(columns="Q2"))


def test_a_visit_without_an_answer_or_a_time():
    table = pd.DataFrame({"id": 1, "item": [1, 1, 2, 2], "resp": [1, None, 1, 0], "rt": [5, 2, -1, 4]})
    data = irt.read(table, visits="sum", missing_time=-1)
    assert_array_equal([data.response, data.time], [[1, 0], [7, np.nan]])
    with pytest.raises(DataError, match="missing_time=-1"):
        irt.read(table, visits="sum")
