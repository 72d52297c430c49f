import gzip
import io
import warnings

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import irtempo as irt
from irtempo import DataError, IrtempoWarning
from irtempo.data.io.tables import read_table

LONG = "id,item,resp,rt\n007,Q1,1,12.5\n007,Q2,0,8\nNA,Q1,0,30.25\nNA,Q2,1,4\nZoë,Q1,1,7\nZoë,Q2,1,9\n"
PERSONS, RESPONSES, TIMES = ["007", "NA", "Zoë"], [[1, 0], [0, 1], [1, 1]], [[12.5, 8], [30.25, 4], [7, 9]]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "data.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return irt.read(tmp_path / "data.csv", **options)

    return read


def assert_clean(data):
    assert data.persons.tolist() == PERSONS
    assert_array_equal(data.wide_responses(), RESPONSES)
    assert_array_equal(data.wide_times(), TIMES)


SAVED = {
    "plain": LONG,
    "tabs": LONG.replace(",", "\t"),
    "decimal commas": LONG.replace(",", ";").replace(".", ","),
    "hint": "sep=;\n" + LONG.replace(",", ";"),
    "windows": LONG.replace("\n", "\r\n"),
    "old mac line ends": LONG.replace("\n", "\r"),
    "byte-order mark": LONG.encode("utf-8-sig"),
    "utf-16": LONG.encode("utf-16"),
    "gzip": gzip.compress(LONG.encode(), mtime=0),
    "titles and notes": f"Exam results\nExported:,today\n\n{LONG}\nEnd of report\n",
    "empty rows": LONG.replace("\n", "\n,,,\n"),
    "spaces": LONG.replace(",", " , "),
    "other names": LONG.replace("id,item,resp,rt", "Student ID,QUESTION,Correct,Response Time (s)"),
    "header again": LONG.replace("NA,Q1", "id,item,resp,rt\nNA,Q1"),
    "words": LONG.replace(",1,", ",TRUE,").replace(",0,", ",False,"),
    "clock": LONG.replace("12.5", "0:12.5").replace(",8", ",0:00:08"),
    "a row of dashes": LONG.replace("rt\n", "rt\n,,-,-\n"),
    "the unit twice": LONG.replace("rt\n", "rt_s\n,,-,s\n"),
    "two spellings of an accent": LONG.replace("Zoë,Q2", "Zoe\N{COMBINING DIAERESIS},Q2"),
    "spaces as separators": LONG.replace(",", " "),
    "total": LONG + "Total,,4,70.75\n",
}


@pytest.mark.parametrize("variant", SAVED)
def test_files_as_people_save_them(read, variant):
    assert_clean(read(SAVED[variant]))


@pytest.mark.parametrize(
    ("header", "items"),
    [
        ("id,Y1,Y2,RT1,RT2", ["Y1", "Y2"]),
        ("Name,Q1,Q2,q1_time,q2_time", ["Q1", "Q2"]),
        ("pupil,Q1,Q2,time_Q1,time_Q2", ["Q1", "Q2"]),
        ("who,Q1_score,Q2_score,Q1 Time (s),Q2 Time (s)", ["Q1", "Q2"]),
        (",algebra,ratios,algebra_rt,ratios_rt", ["algebra", "ratios"]),
        ("id,Q1,Q2,Q1 (s),Q2 (s)", ["Q1", "Q2"]),
        ("id,1,2,T1,T2", [1, 2]),
        ("id,Item 1,Item 2,Time 1,Time 2", ["Item 1", "Item 2"]),
    ],
)
def test_wide_layouts(read, header, items):
    rows = [",".join(map(str, [p, *y, *t])) for p, y, t in zip(PERSONS, RESPONSES, TIMES, strict=True)]
    data = read("\n".join([header, *rows]))
    assert_clean(data)
    assert data.items.tolist() == items


def test_wide_untimed_items_covariates_and_summary_rows(read):
    with pytest.warns(IrtempoWarning, match="'Total'"):
        data = read("id,age,Q1,Q2,Q1_time,total,total_time\n1,9,1,0,5,1,5\n2,8,1,1,6,2,6\nTotal,,2,1,11,3,11")
    assert (data.persons.tolist(), data.items.tolist()) == ([1, 2], ["Q1", "Q2"])
    assert data.person_table("age")["age"].tolist() == [9, 8]


def test_without_labels_an_empty_row_keeps_its_place(read):
    data = read("Y1,Y2,RT1,RT2\n,,,\n1,0,5,6\n,,,\n0,1,7,8\n")
    assert data.persons[data.measured].tolist() == [2, 4]


def test_wide_responses_alone(read):
    assert read("Name,Q1,Q2,Score\nAnn,1,1,2\nBo,0,1,1\n").items.tolist() == ["Q1", "Q2"]
    with pytest.warns(IrtempoWarning, match="'Zeit1', 'Zeit2' are taken as responses"):
        read("id,Q1,Q2,Zeit1,Zeit2\nAnn,1,0,3,4\n")


def test_columns_can_be_named(read):
    assert_clean(
        read(LONG.replace("id,item,resp,rt", "a,b,c,d"), person="A", item="b", response="c", time="d")
    )
    data = read("a1,a2,z2,z1\n1,0,8,7\n", response_columns="a*", time_columns=["z2", "z1"])
    assert data.time.tolist() == [7, 8]


def test_an_unrecognised_time_column_is_pointed_out(read):
    with pytest.warns(IrtempoWarning, match="'Dauer'"):
        read(LONG.replace("rt", "Dauer"))


@pytest.mark.parametrize("header", ["id,item,resp,rt_ms", "id,item,resp,rt\n,,,ms"])
def test_the_header_can_give_the_unit(read, header):
    assert read(header + "\n1,1,1,4500").time.tolist() == [4.5]


def test_two_sheets_two_files_and_parquet(tmp_path, read):
    responses, times = (pd.DataFrame(x, pd.Index(PERSONS, name="id"), ["a", "b"]) for x in (RESPONSES, TIMES))
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        times[::-1].to_excel(book, sheet_name="Times")
        responses.to_excel(book, sheet_name="Class 4", startrow=2, startcol=1)
    times.to_csv(tmp_path / "times.csv")
    read(LONG).to_frame().to_parquet(tmp_path / "long.parquet")

    assert_clean(irt.read(tmp_path / "book.xlsx"))
    assert_clean(read(responses.to_csv(), times=tmp_path / "times.csv"))
    assert_clean(irt.read(tmp_path / "long.parquet"))


def test_covariates_from_a_file(tmp_path, read):
    (tmp_path / "people.csv").write_text("Student;height\nNA;1,5\nZoë;1,25\n007;2\n", encoding="utf-8")
    assert read(LONG, covariates=tmp_path / "people.csv").covariates["height"].tolist() == [2, 1.5, 1.25]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("id;item;resp;rt\n1;1;1;20.490\n", "'20.490'.*decimal="),
        ("id\titem\tresp\trt_ms\n1\t1\t1\t20.490\n", "'20.490'.*decimal="),
        ("id,item,resp,rt\n", "no rows"),
        ("id;item;resp;rt\n1;1;1;1,234\n", "'1,234' in column 'rt', line 2.*decimal="),
        ("id;item;resp;rt\n1;1;1;1.234\n1;2;1;987\n", "decimal="),
        (LONG.replace("12.5", "12,5"), "line 2 has more fields"),
        (LONG.replace("30.25", "slow"), "'slow' in column 'rt', line 4"),
        ("1,0,1\n0,1,1\n", "must name the columns"),
        (LONG.replace("resp", "rt"), "more than once"),
        (LONG.replace("id", "code"), "person="),
        ("id,Q1,Q2\nAnn,1,0\nAnn,0,1\n", "'Ann'"),
        (gzip.compress(LONG.encode(), mtime=0)[:-20], "Cannot read"),
        (b"PK\x03\x04 cut short", "Cannot read"),
        (b"PAR1 cut short", "Cannot read"),
    ],
)
def test_unreadable_files_name_the_cause(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


@pytest.mark.parametrize(("decimal", "seconds"), [(",", 1.234), (".", 1234)])
def test_the_decimal_mark_can_be_declared(read, decimal, seconds):
    assert read("id;item;resp;rt\n1;1;1;1,234\n1;2;1;5\n1;3;1;6", decimal=decimal).time[0] == seconds


def test_a_guessed_encoding_is_shown_and_can_be_overruled(read):
    with pytest.warns(IrtempoWarning, match="as in 'Zoë'"):
        assert_clean(read(LONG.encode("cp1252")))
    assert read(LONG.replace("Zoë", "Иван").encode("cp1251"), encoding="cp1251").persons[-1] == "Иван"


@pytest.mark.parametrize("row", ['1,1,1,5,17.4,"33,680"', "1;1;1;5;17,4;33.680"])
def test_one_column_settles_the_decimal_mark_of_another(read, row):
    data = read(row[1].join(["id", "item", "resp", "rt", "age", "income"]) + f"\n{row}\n")
    assert data.columns.iloc[0].tolist() == [17.4, 33680]


def test_labels_in_a_list_keep_their_spaces(tmp_path):
    (tmp_path / "list.csv").write_text("item\nQuestion 1\nQuestion 2 b\n")
    assert read_table(tmp_path / "list.csv", spaces=False)["item"].tolist() == ["Question 1", "Question 2 b"]


def test_a_sheet_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "item", "resp", "rt"], [7, "Q1", True, 12.5], [12, "Q1", 0, "#DIV/0!"]):
        book.active.append(row)
    book.active["A2"].number_format = "000"
    book.save(tmp_path / "book.xlsx")

    with pytest.raises(DataError, match="'#DIV/0!' in column 'rt', line 3"):
        irt.read(tmp_path / "book.xlsx")
    assert irt.read(tmp_path / "book.xlsx", missing_time="#DIV/0!").persons.tolist() == ["007", "12"]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    persons=st.lists(st.text("07NAëЖ李,;'\"-", min_size=1, max_size=5), min_size=1, max_size=4, unique=True),
    time=st.integers(20, 29_999).map(lambda hundredths: hundredths / 100),
    marks=st.sampled_from([",.", ";,", "\t.", "\t,", "|."]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
)
def test_any_dialect_reads_back(tmp_path_factory, persons, time, marks, encoding, line_end):
    labels, path = ["P" + person for person in persons], tmp_path_factory.getbasetemp() / "dialect.csv"
    frame = pd.DataFrame({"id": labels, "item": "Q1", "resp": 1, "rt": time})
    frame.to_csv(
        path, index=False, sep=marks[0], decimal=marks[1], encoding=encoding, lineterminator=line_end
    )

    data = irt.read(path)

    assert (data.persons.tolist(), data.time.tolist()) == (labels, [time] * len(labels))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(suffix=st.sampled_from(["csv.gz", "xlsx", "parquet"]), share=st.floats(0, 1, exclude_max=True))
def test_a_packed_file_cut_anywhere_is_refused(tmp_path_factory, suffix, share):
    path, frame = tmp_path_factory.getbasetemp() / f"cut.{suffix}", pd.read_csv(io.StringIO(LONG))
    {"csv.gz": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[suffix](path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])

    with pytest.raises(DataError, match="Cannot read"):
        irt.read(path)


@pytest.mark.parametrize("name", ["credential", "mars_calibration", "spatial_rotation", "gcbs"])
def test_real_long_files_match_pandas(real_data, name):
    warnings.filterwarnings("ignore", ".* exceed an hour")
    expected = pd.read_csv(real_data / f"{name}.csv.gz").sort_values(["id", "item"], ignore_index=True)
    expected["rt"] = expected["rt"].replace(0, np.nan)
    found = irt.read(real_data / f"{name}.csv.gz", missing_time=0).to_frame().drop(columns="status")
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)


def test_real_time_limits(real_data):
    with pytest.raises(DataError, match=r"(?s)missing_response=9.*missing_time=10000"):
        irt.read(real_data / "chess_wide.csv.gz")
    chess = irt.read(real_data / "chess_wide.csv.gz", missing_response=9, missing_time=10000, time_limit=30)
    assert chess.times.censored.sum() == 792
    assert chess.persons[~chess.measured].tolist() == [147, 201, 209]
    assert irt.read(real_data / "mars_calibration.csv.gz", time_limit=30).times.censored.sum() == 477
    assert [f.kind for f in irt.read(real_data / "mars_calibration.csv.gz").audit().findings] == [
        "time_limit"
    ]


def test_a_word_is_a_code_only_where_it_was_declared(read):
    text = "name,Q1,Q2,Q1_time,Q2_time\nAnn,1,0,12,8\nBo,abs,abs,abs,abs\n"
    with pytest.raises(DataError, match=r"'abs' in column 'Q1_time'.*missing_time='abs'"):
        read(text, missing_response="abs")
    with pytest.raises(DataError, match=r"'abs' in column 'Q1'.*missing_response='abs'"):
        read(text, missing_time="abs")
    assert list(read(text, missing_response="abs", missing_time="abs").measured) == [True, False]


def test_first_names_and_surnames_are_joined(read):
    data = read("Surname,First name,Q1,Q2,Q1_time,Q2_time\nRoux,Tom,1,0,12,8\nRoux,Zoë,0,1,9,7\n")
    assert list(data.persons) == ["Tom Roux", "Zoë Roux"]


def test_a_row_of_full_marks_is_no_pupil(read):
    with pytest.warns(IrtempoWarning, match="'Max marks'"):
        data = read("name,Q1,Q2,Q1_time,Q2_time\nMax marks,1,1,,\nMax,1,0,12,8\nBo,0,1,9,7\n")
    assert list(data.persons) == ["Max", "Bo"]
