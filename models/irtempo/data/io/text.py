"""Delimited text. chardet finds the encoding, CleverCSV the separator, and pandas or csv the fields."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from itertools import accumulate, chain, islice
from pathlib import Path

import pandas as pd

from irtempo.advice import use
from irtempo.data.io.formats import MAX_BYTES, TOP_ROWS, require_shape
from irtempo.data.io.sparse import sparse_grid, usual_blank
from irtempo.data.io.tidying import tidied, too_many_fields
from irtempo.errors import DataError, warn

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}

# Given a free choice, chardet misreads a third of the files whose only accents are in a few names.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 8, 2000  # the separator is sought in at least so many of each
_PROSE = re.compile(r"(?=[^,;\t|]*$).*?[^\W\d]{2} [^\W\d]{2}.*\n?")  # titles would speak for spaces


def text_table(
    content: bytes, path: Path, sep: str | None, encoding: str | None, spaces: bool
) -> pd.DataFrame:
    """The table in a text file. Unless `spaces`, they are not considered as its separator."""
    text, encoding = _decoded(content, encoding, path)
    if (at := text.find("\0")) >= 0:  # pandas would cut the field short, and a zeroed block hides lost rows
        raise DataError(
            f"line {text.count('\n', 0, at) + 1} holds zero bytes, so the file is damaged or is not text."
        )
    top = list(islice(io.StringIO(text[:2_000_000], newline=None), TOP_ROWS))
    if not "".join(top).strip():
        raise DataError("it is empty.")
    sep = _separator(top, spaces) if sep is None else {"\\t": "\t", "tab": "\t"}.get(sep, sep)
    if len(sep) != 1:
        raise DataError(use(sep=...) + f" takes one character, not {sep!r}.")
    rows = list(csv.reader(top, delimiter=sep, skipinitialspace=True))
    lines, width = max(text.count("\n"), text.count("\r")), max(map(len, rows))
    require_shape(lines, width)
    parted = "in one column" if width == 1 else f"separated by {SEPARATORS.get(sep, repr(sep))}"
    reading = [f"'{path.name}' was read as {encoding} text, {parted}."]
    # Among bare commas, a field too many is as likely a decimal comma.
    if (sep != "," or top[-1].startswith('"')) and _has_row_names(rows):
        text, rows[0] = '""' + sep + text, ["", *rows[0]]
        reading.append(
            "The header is one name short, so the first column is taken for row names, as R writes them."
        )
    blank, utf8 = usual_blank(rows, lines, width), text.encode()
    del text
    grid = _grid(utf8, sep, width) if blank is None else sparse_grid(_rows(utf8, sep, width), width, blank)
    if len(grid) < lines + (not utf8.endswith((b"\n", b"\r"))):
        _refuse_swallowed_rows(grid, sep)
    table = tidied(grid, reading, [len(row) for row in rows])
    table.attrs["sep"] = sep
    return table


def _grid(utf8: bytes, sep: str, width: int) -> pd.DataFrame:
    """Every field, by column. Unless most are blank, that is quicker than taking them by row."""
    try:
        return pd.read_csv(
            io.BytesIO(utf8),
            sep=sep,
            header=None,
            names=range(width),
            dtype="str",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError:
        deque(_rows(utf8, sep, width), maxlen=0)  # which says the fault in plain words
        raise


def _rows(utf8: bytes, sep: str, width: int) -> Iterator[list[str]]:
    """The fields of each row. A last line of zeros, which no text holds, shows if a quote was left open."""
    lines, limit = io.TextIOWrapper(io.BytesIO(utf8), "utf-8", newline=""), csv.field_size_limit(MAX_BYTES)
    try:
        rows = csv.reader(chain(lines, [f"\0{sep}\0"]), delimiter=sep, skipinitialspace=True)
        for number, row in enumerate(rows, 1):
            if row == ["\0", "\0"]:
                return
            if row and row[-1].endswith("\0"):
                raise DataError(f"a quote on line {number} is never closed. Remove it.")
            if len(row) > width:
                raise too_many_fields(number)
            yield row
    finally:
        csv.field_size_limit(limit)


def _decoded(content: bytes, encoding: str | None, path: Path) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    import chardet

    used = (
        encoding
        or chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    )
    if used is None:
        raise DataError(
            "it is in no format that irtempo reads. If it is text, pass " + use(encoding=...) + "."
        )
    try:
        text = content.decode(used).removeprefix("\ufeff").rstrip("\x1a\0")
    except UnicodeDecodeError as error:
        raise DataError(
            f"it is not {used} text. Name its encoding with " + use(encoding=...) + "."
        ) from error
    if encoding is None and not used.lower().startswith("utf") and not text.isascii():
        example = next(word[0] for word in re.finditer(r'[^\s,;|"]{1,40}', text) if not word[0].isascii())
        warn(
            f"'{path}' is not Unicode, and is read as {used} text, as in '{example}'. "
            "If that is garbled, name the right encoding with " + use(encoding=...) + "."
        )
    if encoding is None and content.isascii() and not used.lower().startswith("utf"):
        used = "utf-8"  # as true of it as whatever was detected, and less of a puzzle
    return text, used.upper() if used.lower().startswith("utf") else used


def _separator(top: list[str], spaces: bool) -> str:
    """The separator that CleverCSV scores highest, for rows of like length and fields of known types."""
    top = [line for line in top if not _PROSE.fullmatch(line)] or top
    lines = max(_SAMPLE_LINES, sum(size < _SAMPLE_CHARACTERS for size in accumulate(map(len, top))))
    sample, marks = "".join(top[:lines]), [mark for mark in SEPARATORS if spaces or mark != " "]
    if len(present := [mark for mark in marks if mark in sample]) == 1:
        return present[0]
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    dialects = [SimpleDialect(mark, '"', "") for mark in marks]
    scores = ConsistencyDetector().compute_consistency_scores(sample, dialects)
    return str(max(dialects, key=lambda dialect: scores[dialect].Q or 0).delimiter)


def _has_row_names(rows: list[list[str]]) -> bool:
    """Whether every row starts with a name of its own that the header omits, as from R's write.table."""
    header, *body = (row for row in rows if row)
    return (
        header is rows[0]
        and len(header) > 1
        and {len(row) for row in body} == {len(header) + 1}
        and len({row[0] for row in body}) == len(body)
        and any(row[-1] for row in body)
        and any(re.fullmatch(r"[-0-9.,]+|NA", field) for field in body[0])  # it is no header under a title
    )


def _refuse_swallowed_rows(grid: pd.DataFrame, sep: str) -> None:
    """Two stray quotes in a column, such as ditto marks, make one field of all the rows between them."""
    between = grid.shape[1] - 1
    for _, column in grid.items():
        texts = column.astype("str")
        fields = texts[texts.str.contains("\n", regex=False)]
        whole_rows = fields.str.count(re.escape(sep)) == between * fields.str.count("\n")
        if between > 1 and whole_rows.any():
            raise DataError(
                f"a quote on line {whole_rows.idxmax() + 1} is not closed until a later line, so "
                "that whole rows would be lost. Remove it."
            )
