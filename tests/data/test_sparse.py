"""A file that is mostly blank is held as its fields, and reads as the whole grid does."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import irtempo as irt
from irtempo.data.io import text
from irtempo.data.io.tables import read_table


def booklets(persons, items, seen, blank=""):
    """The lines of a wide file, and its responses and times."""
    rng = np.random.default_rng(0)
    values = np.hstack([rng.integers(2, size=(persons, items)), rng.lognormal(3, 0.5, (persons, items))])
    values = np.where(np.tile(rng.random((persons, items)).argsort() < seen, 2), values.round(2), np.nan)
    fields = np.full(values.shape, blank, dtype=object)
    fields[~np.isnan(values)] = [f"{value:g}" for value in values[~np.isnan(values)]]
    header = ["id", *(f"{stem}{k}" for stem in ("Y", "RT") for k in range(items)), "remark"]
    rows = [[f"p{k}", *row, blank if k % 7 else "late"] for k, row in enumerate(fields)]
    return [",".join(row) for row in (header, *rows)], *np.hsplit(values, 2)


def outcome(read, blank):
    """What reading gives or says, with `blank` held sparsely, or else every field."""
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(record=True, action="always") as said:
        patch.setattr(text, "usual_blank", lambda *_: blank)
        try:
            found = read()
        except irt.DataError as error:
            return str(error)
    if isinstance(found, pd.DataFrame):
        return found.to_csv(), found.dtypes.tolist(), found.attrs
    return found.to_frame().to_csv(), found.covariates.to_csv(), found.reading, [str(w.message) for w in said]


@pytest.mark.parametrize("blank", ["", "NA"])
def test_a_large_file_of_booklets_is_read_without_a_grid(blank, tmp_path, monkeypatch):
    lines, responses, times = booklets(3000, 200, 8, blank)
    (path := tmp_path / "wide.csv").write_text("\n".join(lines))
    monkeypatch.delattr(text, "_grid")

    data = irt.read(path)

    np.testing.assert_array_equal(data.wide_responses(), responses)
    np.testing.assert_allclose(data.wide_times(), times, rtol=1e-6)
    assert data.covariates["remark"].iloc[::7].eq("late").all()


LINES = booklets(60, 8, 2)[0]
DIRT = {
    "title, remark and note": [
        "Spring test",
        "",
        *LINES[:9],
        "# a new room",
        *LINES[9:],
        "",
        "Checked twice",
    ],
    "header again": [*LINES[:30], *LINES[:1], *LINES[30:]],
    "short rows": [line.rstrip(",") for line in LINES],
    "spaces": [line.replace(",", " , ") for line in LINES],
    "no labels": [line.partition(",")[2] for line in [*LINES[:20], "", *LINES[20:]]],
    "summary": [*LINES, "Mean" + ",0.5" * 8 + ",20.5" * 8],
    "word": [*LINES, "p99,,,oops,,,,,,,,12"],
    "unclear mark": [LINES[0], *(line.replace(".", "") for line in LINES[1:]), 'p99,1,,,,,,,,"1,234"'],
    "dash": [*LINES, "p99,1,-,0,,,,,,11,12,13"],
    "field too many": [*LINES, "p99" + ",1" * 18],
    "open quote": [*LINES[:55], 'p99,"1', *LINES[55:]],
    "ditto marks": [*LINES[:3], LINES[3] + '"', LINES[4] + '"', *LINES[5:]],
    "units": [LINES[0].replace("RT0", "RT0_ms"), *LINES[1:]],
}


@pytest.mark.parametrize(
    ("lines", "options"),
    [(lines, {}) for lines in DIRT.values()]
    + [(LINES, options) for options in ({"key": "1"}, {"leave_out": ["Y2"]}, {"time_kind": "cumulative"})],
)
def test_results_and_messages_are_those_of_the_grid(lines, options, tmp_path):
    (path := tmp_path / "wide.csv").write_text("\n".join(lines))

    whole, *sparse = (outcome(lambda: irt.read(path, **options), blank) for blank in (None, "", "NA"))

    assert sparse == [whole, whole]


def test_a_second_file_of_times_may_have_other_rows(tmp_path):
    table = pd.DataFrame([line.split(",") for line in LINES])
    table.iloc[:, :9].to_csv(marks := tmp_path / "marks.csv", header=False, index=False)
    table.iloc[[0, *range(58, 0, -1)], [0, *range(9, 17)]].to_csv(
        times := tmp_path / "times.csv", header=False, index=False
    )

    whole, sparse = (outcome(lambda: irt.read(marks, times=times), blank) for blank in (None, ""))

    assert sparse == whole
    assert not isinstance(whole, str)


@pytest.mark.parametrize(
    ("dirt", "message"),
    [("field too many", "line 62 has more fields"), ("open quote", "quote on line 56 is never closed")],
)
def test_a_broken_line_far_down_is_named(dirt, message, tmp_path):
    (path := tmp_path / "wide.csv").write_text("\n".join(DIRT[dirt]))

    with pytest.raises(irt.DataError, match=message):
        irt.read(path)


def test_moments_in_place_of_durations_are_shown_by_one_that_is_there(tmp_path):
    rows = [f"p{k},{k % 2},{k // 2 % 2},{f'2024-01-02 10:{k:02}:00' * (k > 2)}," for k in range(30)]
    (path := tmp_path / "wide.csv").write_text("\n".join(["id,Y1,Y2,RT1,RT2", *rows]))

    for blank in None, "":
        assert "such as 2024-01-02 10:03:00, and" in outcome(lambda: irt.read(path), blank)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([",", ",", ",,", "\n", "\r\n", '"', " ", "NA", "1", "#", "é"]), max_size=25))
def test_both_parsers_find_the_same_fields(tmp_path_factory, pieces):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes(f"a,b,c,d\n{''.join(pieces)}".encode())

    whole, *sparse = (outcome(lambda: read_table(path, sep=","), blank) for blank in (None, "", "NA"))

    assert sparse == [whole, whole]
