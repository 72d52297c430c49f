import re
import zipfile
from datetime import datetime, time, timedelta

import openpyxl
import pytest

import irtempo as irt
from irtempo import DataError
from irtempo.data.io.tables import read_table

ROWS = [["id", "Q1", "Q1_time"], ["Ann", 1, 51], ["Bo", 0, 90], ["Cy", 1, 1530]]


@pytest.fixture
def saved(tmp_path):
    """Save the quiz with some cells replaced, and with replacements in the XML as other programs write it."""

    def saved(cells=(), xml=(), change=lambda book: None, **settings):
        book, path = openpyxl.Workbook(**settings), tmp_path / "quiz.xlsx"
        for row in ROWS:
            book.active.append(row)
        for place, value in dict(cells).items():
            book.active[place], shown = value if isinstance(value, tuple) else (value, "General")
            book.active[place].number_format = shown
        change(book)
        book.save(path)
        with zipfile.ZipFile(path) as archive:
            parts = {name: archive.read(name).decode() for name in archive.namelist()}
        for old, new in xml:
            assert any(re.search(old, text) for text in parts.values()), old
            parts = {re.sub(old, new, name): re.sub(old, new, text) for name, text in parts.items()}
        with zipfile.ZipFile(path, "w") as archive:
            for name, text in parts.items():
                archive.writestr(name, text)
        return path

    return saved


def assert_quiz(data):
    assert (data.persons.tolist(), data.time.tolist()) == (["Ann", "Bo", "Cy"], [51, 90, 1530])


TIMES = {
    "typed": [(time(0, 51), "h:mm"), (time(1, 30), "hh:mm"), (timedelta(hours=25.5), "[h]:mm:ss")],
    "typed among text": [(time(0, 51), "h:mm"), "1:30", (time(0, 25, 30), "h:mm:ss")],
    "true": [(time(0, 0, 51), "mm:ss"), (time(0, 1, 30), "mm:ss.0"), (timedelta(seconds=1530), "[m]:ss")],
    "true, with the seconds not shown": [(timedelta(seconds=s), "h:mm") for s in (51, 90, 1530)],
    "numbers with a unit": [(s, '0 "s"') for s in (51, 90, 1530)],
}


@pytest.mark.parametrize("iso_dates", [False, True])
@pytest.mark.parametrize("kind", TIMES)
def test_times_are_read_as_they_were_meant(saved, kind, iso_dates):
    assert_quiz(irt.read(saved(zip(["C2", "C3", "C4"], TIMES[kind], strict=True), iso_dates=iso_dates)))


@pytest.mark.parametrize("iso_dates", [False, True])
def test_a_stamp_keeps_its_date(saved, iso_dates):
    path = saved({"C2": (datetime(2026, 5, 3, 9, 5, 7), "h:mm")}, iso_dates=iso_dates)
    assert read_table(path)["Q1_time"].iloc[0] == "2026-05-03 09:05:07"


OTHER_PROGRAMS = {
    "strict": [
        ("schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml"),
        ("schemas.openxmlformats.org/officeDocument/2006", "purl.oclc.org/ooxml/officeDocument"),
    ],
    "odd styles": [
        ('<family val="2"', '<family val="34"'),
        (r"<patternFill ?/>", ""),
        ("<xf ", '<xf x="1" '),
    ],
    "odd views": [
        ("<sheetView ", '<sheetView showWhitespace="1" '),
        ("<workbookView ", '<workbookView a="" '),
    ],
    "no styles": [("xl/styles.xml", "unused.xml")],
    "no references": [(' r="[A-Z]*[0-9]+"', "")],
    "other names": [(r"workbook\.xml", "Book2.xml"), ("worksheets/sheet1", "Sheet")],
    "wrong size": [('ref="A1:C4"', 'ref="A1"')],
    "prefixes": [
        ('<worksheet xmlns=("[^"]*")', r"<worksheet xmlns=\1 xmlns:x=\1"),
        (r"<(/?)(row|c|v)\b", r"<\1x:\2"),
    ],
    "rich text": [("<t>Ann</t>", "<r><t>A</t></r><r><rPr/><t>nn</t></r><rPh><t>an</t></rPh>")],
}


@pytest.mark.parametrize("kind", OTHER_PROGRAMS)
def test_workbooks_of_other_programs(saved, kind):
    assert_quiz(irt.read(saved(xml=OTHER_PROGRAMS[kind])))


@pytest.mark.parametrize("xml", [[], [("<v ?/>|<v></v>", "<v>0</v>")]])
def test_a_formula_without_its_result_is_refused(saved, xml):
    with pytest.raises(DataError, match="never stored, as in cell C3"):
        irt.read(saved({"D1": "Total", "D2": "=B2", "C3": "=45*2"}, xml))


def test_stored_results_are_read_and_totals_need_none(saved):
    assert_quiz(irt.read(saved({"C3": "=45*2"}, [("<v ?/>|<v></v>", "<v>90</v>")])))
    assert read_table(saved({"D1": "Total", "D2": "=B2", "A5": "Mean", "B5": "=B2"})).shape == (4, 4)


def test_a_hidden_sheet_is_read_only_by_name(saved):
    def hide(book):
        for name in ("Data", "Times"):
            sheet = book.create_sheet(name, 0)
            sheet.sheet_state = "hidden"
            for row in (["id", "Q1"], ["Old", 1]):
                sheet.append(row)
        book.create_sheet("Empty")

    path = saved(change=hide)
    assert_quiz(irt.read(path))
    assert "'Data' (hidden)" in read_table(path).attrs["reading"][-1]
    assert read_table(path, sheet="data")["id"].tolist() == ["Old"]


def test_a_choice_of_sheets_can_be_pasted_back(saved, paste):
    def copy(book):
        book.copy_worksheet(book.active).title = "Class 4b, Ann's"
        book.active["C2"] = 5

    assert_quiz(paste(saved(change=copy), 1))


def test_a_stored_number_has_no_thousands_separator(saved):
    assert irt.read(saved({"C2": 1.234, "C3": 987, "C4": 5})).time.tolist() == [1.234, 987, 5]
    with pytest.raises(DataError, match="decimal="):
        irt.read(saved({"C2": "1.234", "C3": 987}))


def test_a_stray_cell_is_refused_before_the_sheet_is_built(saved):
    with pytest.raises(DataError, match="stray cells"):
        irt.read(saved({"XFD1048576": "x"}))


@pytest.mark.parametrize(
    "xml",
    [("</sheetData>", ""), ('r="B2"', 'r="2B"'), ('<row r="3"', '<row r="-3"'), ('sheet1.xml"', 'gone.xml"')],
)
def test_a_damaged_workbook_is_refused(saved, xml):
    with pytest.raises(DataError, match="Cannot read"):
        irt.read(saved(xml=[xml]))
