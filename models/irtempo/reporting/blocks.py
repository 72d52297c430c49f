"""What a page is made of. All text is plain; the template escapes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Finding(NamedTuple):
    """A heading with a few sentences, the section that holds the evidence, and whether to act on it."""

    heading: str
    text: str
    section: str
    attention: bool = False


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
        cells = self.frame.astype(object).map(_cell)
        return cells.loc[:, (cells != "").any()]


type Block = Text | Lines | Heading | Picture | Table


def shown(values: pd.Series, form: str) -> pd.Series:
    """Numbers in a format such as ".2f", and blank where they are missing."""
    return values.map(lambda value: "" if pd.isna(value) else format(value, f"z{form}")).astype(object)


def span(low: pd.Series, high: pd.Series, form: str = ".2f") -> pd.Series:
    """Ranges, blank where they are missing or have no width."""
    return (shown(low, form) + " to " + shown(high, form)).where(low < high, "")


def _cell(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        if value.is_integer() or abs(value) >= 100:
            return f"{value:z,.0f}"
        return f"{value:z.2f}" if abs(value) >= 0.1 else f"{value:z.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
