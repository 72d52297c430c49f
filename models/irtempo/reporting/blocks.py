"""What a page is made of. All text is plain; the template escapes it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from irtempo.plots.style import in_words

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LONG_TABLE = 100
"""Tables with more rows go to the end, where they bury nothing in print."""

_SHARES = re.compile(r"share|rate$|^(accuracy|consistency|false_|chance_|exposure_max)")
_PROSE = 30
"""A column with a longer text may wrap."""


class Consequence(IntEnum):
    """What a finding means for those who use the results, from the gravest to none."""

    ESTIMATES = 0
    RESULTS = 1
    PERSONS = 2
    READING = 3
    NONE = 4

    @property
    def words(self) -> str:
        """The heading of such findings."""
        return (
            "Puts all estimates in doubt",
            "May change scores or decisions",
            "Concerns particular people",
            "Bears on how results are read",
            "For information",
        )[self]


class Finding(NamedTuple):
    """A heading with a few sentences, and the section that holds the evidence.

    `reach` is the share of persons whom it concerns.
    """

    heading: str
    text: str
    section: str
    consequence: Consequence = Consequence.NONE
    reach: float = 1.0

    @property
    def attention(self) -> bool:
        """Whether there is something to do about it."""
        return self.consequence < Consequence.READING


def ordered(findings: Iterable[Finding]) -> list[Finding]:
    """The gravest first. Among those that call for action, the wider come before the narrower."""
    return sorted(findings, key=lambda one: (one.consequence, -one.reach * one.attention))


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Lines:
    """Text whose line breaks matter."""

    text: str


@dataclass(frozen=True)
class Heading:
    """A heading within a section, with a check's verdict if it has one."""

    text: str
    verdict: str = ""


@dataclass(frozen=True)
class Picture:
    """A figure, which is drawn when the page is written and left out if there is nothing to plot."""

    draw: Callable[[], "Figure"]
    caption: str


@dataclass(frozen=True, eq=False)
class Table:
    """A table, shown with its index. Text columns named in `prose` may wrap, and are set flush left."""

    frame: pd.DataFrame
    caption: str = ""
    prose: Sequence[str] = ()

    @property
    def cells(self) -> pd.DataFrame:
        """The table as text, without the columns that are empty."""
        cells = self.frame.apply(_column) if self.frame.size else self.frame
        return cells.loc[:, (cells != "").any()]


type Block = Text | Lines | Heading | Picture | Table


class Section(NamedTuple):
    """A part of the page, and the anchor by which findings point to it."""

    anchor: str
    title: str
    blocks: list[Block]


def arranged(sections: Iterable[Section]) -> list[Section]:
    """Those that hold something, with their long tables moved to one at the end."""
    found = [section for section in sections if section.blocks]
    appendix: list[Block] = []
    for _, title, blocks in found:
        if long := [block for block in blocks if isinstance(block, Table) and len(block.frame) > LONG_TABLE]:
            blocks[:] = [*(b for b in blocks if b not in long), Text("Long tables are at the end.")]
            appendix += [Heading(title), *long]
    return found + [Section("tables", "Long tables", appendix)] * bool(appendix)


def tabled(
    frame: pd.DataFrame,
    caption: str = "",
    *,
    most: int | None = None,
    percent: bool = False,
    names: bool = True,
) -> Table:
    """The first rows of one of the package's tables.

    With `percent` its shares are percentages. The columns' `names` are put in words, unless they are labels.
    """
    if most is not None and len(frame) > most:
        frame, caption = frame.head(most), f"{caption} The first {most:,} of {len(frame):,}.".strip()
    for name in filter(_SHARES.search, frame.columns) if percent else ():
        frame = frame.assign(**{name: shown(frame[name], ".1%")})
    frame = frame.rename_axis(index=[in_words(name or "") for name in frame.index.names])
    frame = frame.rename(columns=in_words) if names else frame
    texts = frame.select_dtypes(["object", "str"]).items()
    return Table(frame, caption, [str(name) for name, x in texts if x.map(str).map(len).max() > _PROSE])


def estimates(table: pd.DataFrame, names: Iterable[str] | None = None) -> pd.DataFrame:
    """Columns with their SDs in brackets, where they have any; by default all that have."""
    columns = {}
    for name in [name for name in table.columns if f"{name}_sd" in table] if names is None else names:
        columns[name] = table[name]
        if (sd := table.get(f"{name}_sd")) is not None:
            columns[name] = shown(table[name], ".2f") + (" (" + shown(sd, ".2f") + ")").where(sd > 0, "")
    return pd.DataFrame(columns, table.index)


def shown(values: pd.Series, form: str) -> pd.Series:
    """Numbers in a format such as ".2f", and blank where they are missing."""
    return values.map(lambda value: "" if pd.isna(value) else format(value, f"z{form}")).astype(object)


def span(low: pd.Series, high: pd.Series, form: str = ".2f") -> pd.Series:
    """Ranges, blank where they are missing or have no width."""
    return (shown(low, form) + " to " + shown(high, form)).where(low < high, "")


def _column(values: pd.Series) -> pd.Series:
    """Numbers get the same decimals throughout, by the size of the largest."""
    if not pd.api.types.is_float_dtype(values) or values.isna().all():
        return values.astype(object).map(_cell)
    largest, whole = values.abs().max(), (values.dropna() % 1 == 0).all()
    return shown(values, f",.{0 if whole else 3 - int(np.searchsorted([0.1, 100, 1000], largest))}f")


def _cell(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        if value.is_integer() or abs(value) >= 100:
            return f"{value:z,.0f}"
        return f"{value:z.2f}" if abs(value) >= 0.1 else f"{value:z.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
