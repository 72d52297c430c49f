"""Text as people save it, and the account of what was left out."""

import bz2
import lzma
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import irtempo as irt
from irtempo import DataError
from irtempo.data.io import formats
from irtempo.data.io.tables import read_table

HEADER, ROWS = "id,Q1,Q2,Q1_time,Q2_time\n", "S1,1,0,12.5,8\nS2,0,1,30,4\nS3,1,1,7,9\n"


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        (tmp_path / "quiz.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "quiz.csv"

    return saved


@pytest.mark.parametrize(
    "row", ["#007,1,,5,", "#007,,,,", "#007", "# 7,,,,", "#Ann,,,,", "# Ann Lee,B,,,", "\nS4,,,,"]
)
def test_a_half_empty_row_is_a_person(saved, row):
    assert read_table(saved(HEADER + ROWS + row))["id"].iloc[-1] == row.split(",")[0].strip()


def test_answers_that_look_like_units_are_a_person(saved):
    assert len(read_table(saved("id,Q1,Q2\nAnn,H,S\nBo,S,S\n"))) == 2


def test_all_that_is_left_out_is_named(saved):
    text = f"Maths, 4b\n\n{HEADER},,,s,s\n{ROWS}# second group, after lunch\n{HEADER}\nS4,1,1,2,3\n\nEnd\n"
    assert read_table(saved(text.replace(",", ";").encode("utf-16"))).attrs["reading"] == (
        "'quiz.csv' was read as UTF-16 text, separated by semicolons.",
        "Left out above the header on line 3: line 1 ('Maths, 4b').",
        "Left out as remarks: line 8 ('# second group, after lunch').",
        "Left out as repeating the header: line 9 ('id, Q1, Q2, Q1_time, Q2_time').",
        "Left out as giving the columns' units: line 4 ('s, s').",
        "Left out as notes below the table: line 13 ('End').",
        "Empty: line 10.",
    )


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.lists(st.sampled_from(["#1,1,,,", "# a note", "", "Bo,,,,", "```", ",1,,,", HEADER[:-1]]), max_size=5)
)
def test_every_line_is_read_or_accounted_for(tmp_path_factory, extra):
    path, lines = tmp_path_factory.getbasetemp() / "lines.csv", [*(HEADER + ROWS).splitlines(), *extra]
    path.write_text("\n".join(lines))
    table = read_table(path)
    named = set(table.index) | {1}
    for sentence in table.attrs["reading"][1:]:
        for run in sentence.split(": ")[1].split(" (")[0].rstrip(".").split(" ", 1)[1].split(", "):
            named |= set(range(int(run.split("-")[0]), int(run.split("-")[-1]) + 1))
    assert named >= {number for number, line in enumerate(lines, 1) if line}


def test_zeroed_bytes_are_refused(saved):
    with pytest.raises(DataError, match="line 61 holds zero bytes"):
        read_table(saved(HEADER + (ROWS * 20)[:-3] + "\0\0\0" + ROWS * 20))


def test_stray_quotes_do_not_swallow_rows(saved):
    with pytest.raises(DataError, match="quote on line 2"):
        read_table(saved(HEADER + '"' + ROWS + '"S4,1,0,2,3\nS5,1,0,2,3\n'), sep=",")
    assert read_table(saved('id,Q1,note\nAnn,1,"late,\nill"\nBo,0,\n'))["note"].tolist() == ["late,\nill", ""]


@pytest.mark.parametrize("sep", [" ", "\t", ",", ";"])
def test_the_output_of_write_table(saved, sep):
    rows = ['"name" "Q1" "Q1_time"', '"1" "Ann" 1 12.5', '"2" "Bo" NA NA', '"3" "Cy" 0 7']
    table = read_table(saved("\n".join(rows).replace(" ", sep) + "\n"))
    assert (table["name"].tolist(), table["Q1_time"].tolist()) == (["Ann", "Bo", "Cy"], ["12.5", "NA", "7"])


def test_a_decimal_comma_on_every_row_is_not_taken_for_row_names(saved):
    with pytest.raises(DataError, match="line 2 has more fields"):
        read_table(saved("id,Q1,Q1_time\n1,1,12,5\n2,0,8,5\n"))


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress])
def test_packed_text_is_read_up_to_the_limit(saved, monkeypatch, pack):
    path = saved(pack((HEADER + ROWS).encode()))
    assert len(read_table(path)) == 3
    monkeypatch.setattr(formats, "MAX_BYTES", 40)
    with pytest.raises(DataError, match="when unpacked"):
        read_table(path)


@pytest.mark.parametrize(("choice", "seconds"), [(0, [51, 90, 1530]), (1, [3060, 5400, 91_800])])
@pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")
def test_times_that_all_end_in_zero_seconds_are_asked_about(saved, paste, choice, seconds):
    path = saved("id,Q1,Q1_time\nAnn,1,00:51:00\nBo,0,01:30:00\nCy,1,25:30:00\n")
    assert paste(path, choice).time.tolist() == seconds


def test_a_time_that_excel_lengthened_follows_the_others(saved):
    path = saved("id,Q1,Q1_time\nAnn,1,0:51\nBo,0,1:30\nCy,1,25:30:00\nDi,1,0:01:00\n")
    assert irt.read(path).time.tolist() == [51, 90, 1530, 60]


def test_the_package_runs_as_a_module():
    done = subprocess.run([sys.executable, "-m", "irtempo", "--version"], capture_output=True, text=True)
    assert done.stdout.strip() == f"irtempo {irt.__version__}"
