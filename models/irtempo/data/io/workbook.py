"""The sheets of an xlsx workbook.

Only the cells and their number formats are parsed, by their tags in any namespace. A reader of whole
workbooks refuses strict files, and other programs' files over styles or properties that no table needs.
"""

import posixpath
import re
from collections.abc import Iterator
from datetime import datetime, time
from functools import cached_property, partial
from itertools import zip_longest
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import ZipFile

import pandas as pd
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.utils import column_index_from_string, get_column_letter
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900, from_excel
from openpyxl.utils.escape import unescape

from irtempo.data.io.formats import Sheet, require_bytes, require_shape
from irtempo.data.io.tidying import tidied
from irtempo.data.names import is_summary
from irtempo.errors import DataError, counted

MAX_WORKBOOK_BYTES = 2**29  # unpacked
MAX_SHEET_FIELDS = 50_000_000

type Place = tuple[int, int]  # row and column, from 0

_UNCALCULATED = "#UNCALCULATED!"
_DAY = 86_400
_LITERALS = re.compile(r'"[^"]*"|\\.|\[(?![hms]+\])[^\]]*\]|;.*')  # of a number format


class Workbook:
    """The parts of a workbook, read as they are needed."""

    def __init__(self, archive: ZipFile, name: str) -> None:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise DataError(
                f"it unpacks to over {MAX_WORKBOOK_BYTES // 2**20} MB. Save it as CSV or Parquet."
            )
        self.name, self._archive = name, archive
        self._members = {_part_name(member): member for member in archive.namelist()}
        main = next((part for kind, part in self._links("").values() if kind == "officeDocument"), "")
        if not (main.startswith(("xl/", "workbook")) and main.endswith(".xml")):
            raise DataError("it is an archive but not an xlsx workbook. Save the table as CSV or xlsx.")
        self._parts = self._links(main)
        self._book = ElementTree.fromstring(archive.read(self._members[main]))
        settings = {key: value for node in self._book for key, value in node.items()}
        self.epoch = CALENDAR_MAC_1904 if _is_true(settings.get("date1904")) else CALENDAR_WINDOWS_1900
        self.awaits_calculation = _is_true(settings.get("fullCalcOnLoad"))

    def sheets(self) -> dict[str, Sheet]:
        """The worksheets by name."""
        sheets = {}
        for node in self._book.iterfind("{*}sheets/{*}sheet"):
            kind, part = self._parts[next(value for key, value in node.items() if key.endswith("}id"))]
            if kind == "worksheet":
                name = node.attrib["name"]
                sheets[name] = Sheet(
                    partial(self._table, name, part), node.get("state", "visible") != "visible"
                )
        return sheets

    @cached_property
    def strings(self) -> list[str]:
        """The texts that cells refer to by number."""
        return [_text(node) for part in self._of_kind("sharedStrings") for node in self._each(part, "si")]

    @cached_property
    def formats(self) -> dict[str, str]:
        """Each style's number format: zeros, "date", "h:mm", "clock", or "" for any other."""
        found = {}
        for part in self._of_kind("styles"):
            styles = ElementTree.fromstring(self._archive.read(self._members[part]))
            codes = {str(number): code for number, code in BUILTIN_FORMATS.items()} | {
                node.get("numFmtId"): node.get("formatCode", "") for node in styles.iterfind("{*}numFmts/*")
            }
            for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                found[str(number)] = _kind_of(codes.get(style.get("numFmtId"), ""))
        return found

    def _table(self, name: str, part: str) -> pd.DataFrame:
        cells = _Cells(self, self._each(part, "row"))
        reading = [f"'{self.name}' was read as a workbook, from its sheet '{name}'."]
        if typed := cells.show_typed_times():
            reading.append(
                f"Times formatted as h:mm, in {counted(typed, 'cell')}, were read as they are shown: by "
                "default 1:30 is 90 seconds."
            )
        waiting = cells.mark_uncalculated()
        table = tidied(
            pd.DataFrame(dict(enumerate(zip_longest(*cells.rows, fillvalue=""))), dtype="str"), reading
        )
        if waiting:
            table = _without_uncalculated_summaries(table, name, waiting)
        table.attrs["points_are_decimal"] = not cells.typed_groups
        return table

    def _links(self, part: str) -> dict[str | None, tuple[str, str]]:
        """The kind and the name of each part that a part refers to, by id."""
        folder, name = posixpath.split(part)
        if (member := self._members.get(posixpath.join(folder, "_rels", f"{name}.rels"))) is None:
            return {}
        links = {}
        for link in ElementTree.fromstring(self._archive.read(member)):
            target = posixpath.join(folder, link.attrib["Target"].replace("\\", "/"))
            links[link.get("Id")] = link.attrib["Type"].rpartition("/")[2], _part_name(target)
        return links

    def _of_kind(self, wanted: str) -> list[str]:
        return [part for kind, part in self._parts.values() if kind == wanted and part in self._members]

    def _each(self, part: str, tag: str) -> Iterator[Element]:
        with self._archive.open(self._members[part]) as stream:
            for _, node in ElementTree.iterparse(stream):
                if node.tag.rpartition("}")[2] == tag:
                    yield node
                    node.clear()


class _Cells:
    """A sheet's cells as text. One stray cell can stretch it to billions, so they are counted on the way."""

    def __init__(self, book: Workbook, rows: Iterator[Element]) -> None:
        self.rows: list[list[str]] = []
        self.typed_groups = False  # whether some text, such as 1.234, could hold a thousands separator
        self._book, self._width, self._characters = book, 0, 0
        self._formulas: dict[Place, str | None] = {}
        self._clocks: dict[Place, float] = {}  # the seconds in cells formatted as h:mm
        row = -1
        for node in rows:
            row, column = int(float(node.get("r", row + 2))) - 1, -1
            for cell in node:
                letters = cell.get("r", "").rstrip("0123456789")
                column = column_index_from_string(letters) - 1 if letters else column + 1
                if len(cell) and (text := self._shown(cell, (row, column))):
                    self._put((row, column), text)

    def show_typed_times(self) -> int:
        """Write as h:mm the times that are shown so, and count them.

        Typing 1:30 for 90 seconds stores an hour and a half in that format. Where that format hides
        any seconds, the column was not typed so.
        """
        exact = {column for (_, column), seconds in self._clocks.items() if seconds % 60}
        typed = {
            place: int(seconds // 60) for place, seconds in self._clocks.items() if place[1] not in exact
        }
        for place, minutes in typed.items():
            self._put(place, f"{minutes // 60}:{minutes % 60:02}")
        return len(typed)

    def mark_uncalculated(self) -> list[Place]:
        """Mark the formulas that have no result, and return them. Some programs store 0 for each."""
        zeros = self._book.awaits_calculation and set(self._formulas.values()) <= {"0", None}
        waiting = [place for place, value in self._formulas.items() if value is None or zeros]
        for place in waiting:
            self._put(place, _UNCALCULATED)
        return waiting

    def _put(self, place: Place, text: str) -> None:
        row, column = place
        if row < 0:
            raise DataError("it is damaged: a row's number is below 1.")
        if row >= len(self.rows) or column >= self._width:
            self._width = max(self._width, column + 1)
            require_shape(max(row + 1, len(self.rows)), self._width, MAX_SHEET_FIELDS)
            require_bytes(self._characters)
            self.rows.extend([] for _ in range(row + 1 - len(self.rows)))
        cells = self.rows[row]
        cells.extend([""] * (column + 1 - len(cells)))
        cells[column] = text
        self._characters += len(text)

    def _shown(self, cell: Element, place: Place) -> str:
        kind, children = cell.get("t", "n"), {child.tag.rpartition("}")[2]: child for child in cell}
        value = (children["v"].text or "") if "v" in children else None
        if "f" in children:
            self._formulas[place] = value if kind == "str" else value or None
        if "is" in children:
            text = _text(children["is"])
        elif not value:
            return ""
        elif kind == "n":
            return self._number(value, self._book.formats.get(cell.get("s", "0"), ""), place)
        elif kind == "d":
            return self._iso(value, self._book.formats.get(cell.get("s", "0"), ""), place)
        elif kind == "b":
            return str(_is_true(value))
        else:
            text = self._book.strings[int(value)] if kind == "s" else value
        self.typed_groups |= text[-4:-3] == "." and text[-3:].isdigit()
        return text

    def _number(self, value: str, kind: str, place: Place) -> str:
        try:
            number = float(value)
            if kind in ("h:mm", "clock") and 0 <= number < 365:
                return self._clock(number * _DAY, kind, place)
            if kind in ("h:mm", "clock", "date") and number > 0:
                return str(from_excel(number, self._book.epoch))
        except (ValueError, OverflowError):  # text in a cell of numbers, or a number that is no date
            return value
        if not number.is_integer():
            return str(number)
        digits = value if value.isdigit() else str(int(number))
        return (
            digits.zfill(len(kind)) if kind.startswith("0") else digits
        )  # a format such as 000 makes a label

    def _iso(self, value: str, kind: str, place: Place) -> str:
        """A date, time or duration as a strict workbook writes it."""
        if value.startswith("P"):
            return self._clock(pd.Timedelta(value).total_seconds(), kind, place)
        moment = datetime.fromisoformat(value if "-" in value[:5] else f"1899-12-31T{value.lstrip('T')}")
        moment = moment.replace(tzinfo=None)
        if moment.year > 1900 or kind == "date":
            return str(moment)
        elapsed = moment - min(datetime(1899, 12, 31), datetime.combine(moment, time()))
        return self._clock(elapsed.total_seconds(), kind, place)

    def _clock(self, seconds: float, kind: str, place: Place) -> str:
        seconds = round(seconds, 3)
        if kind == "h:mm":
            self._clocks[place] = seconds
        minutes = int(seconds // 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds % 60:06.3f}".removesuffix(".000")


def _without_uncalculated_summaries(table: pd.DataFrame, sheet: str, waiting: list[Place]) -> pd.DataFrame:
    """Blank the totals that were never calculated. Any other such cell may be a response or a time."""
    marked = table == _UNCALCULATED
    needed = marked.loc[~is_summary(table.iloc[:, 0]), ~is_summary(table.columns.to_series()).to_numpy()]
    if needed.any(axis=None) or _UNCALCULATED in table.columns:
        lines = needed.index[needed.any(axis=1)]
        row, column = next((place for place in waiting if place[0] + 1 in lines), waiting[0])
        raise DataError(
            f"sheet '{sheet}' has formulas whose results were never stored, as in cell "
            f"{get_column_letter(column + 1)}{row + 1}. Open the workbook in a spreadsheet program, let it "
            "calculate, and save it again."
        )
    return table.mask(marked, "")


def _part_name(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/")).lstrip("/").lower()


def _kind_of(code: str) -> str:
    bare = _LITERALS.sub("", code.lower())
    if not bare.strip("0"):
        return bare
    if not is_date_format(code):
        return ""
    if re.search("[dy]", bare) or not re.search("[hs]", bare):
        return "date"
    return "clock" if re.search("[sa]", bare) else "h:mm"


def _text(node: Element) -> str:
    """Plain or rich text, without its phonetic guide."""
    runs = (run for child in node if not child.tag.endswith("rPh") for run in child.iter())
    return unescape("".join(run.text or "" for run in runs if run.tag.rpartition("}")[2] == "t"))


def _is_true(text: str | None) -> bool:
    return text in ("1", "true")
