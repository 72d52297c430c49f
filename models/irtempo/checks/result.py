"""What every check gives back: a verdict, a sentence and a labelled table."""

import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import wraps
from html import escape

import pandas as pd

_SHOWN_ROWS = 10


class Verdict(StrEnum):
    """How a check came out."""

    OK = "ok"
    """Nothing stands out."""
    FLAGGED = "flagged"
    """Some items, persons or cells stand out."""
    WIDESPREAD = "widespread"
    """The model is off for the test as a whole."""
    NOT_CHECKED = "not checked"
    """The check has no meaning for this model, or the data are too few."""


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """The outcome of a check.

    Attributes
    ----------
    verdict : Verdict
    sentence : str
        What was found, or why nothing was checked.
    table : DataFrame
        The evidence, by the user's labels. A screening has the columns `z`, `p` (under the model), `q`
        (adjusted for false discoveries) and `flagged`; they are missing where there was too little to test.
    details : mapping of name to DataFrame
        Further tables, such as those behind plots.
    statistics : mapping of name to float
        The figures that concern the whole test.
    name, title : str
        The check's name in code and files, and its heading.
    """

    verdict: Verdict
    sentence: str
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    details: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    statistics: Mapping[str, float] = field(default_factory=dict)
    name: str = ""
    title: str = ""

    @property
    def flags(self) -> pd.DataFrame:
        """The flagged rows of the table, the clearest first, or by `rank` if it has one."""
        if "flagged" not in self.table:
            return self.table.iloc[:0]
        flags = self.table[self.table["flagged"]]
        return (
            flags.sort_values("rank") if "rank" in flags else flags.sort_values("z", key=abs, ascending=False)
        )

    @property
    def paragraph(self) -> str:
        """The heading, verdict and sentence, as plain text."""
        return f"{self.title}: {self.verdict}\n" + textwrap.fill(
            self.sentence, 100, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
        )

    def __repr__(self) -> str:
        rows = self._shown
        table = "" if rows.empty else "\n\n" + rows.to_string(float_format=_number, na_rep="")
        return self.paragraph + table

    def _repr_html_(self) -> str:
        rows = self._shown
        table = "" if rows.empty else rows.to_html(float_format=_number, na_rep="")
        return (
            f"<div><p><b>{escape(self.title)}: {self.verdict}</b><br>{escape(self.sentence)}</p>{table}</div>"
        )

    @property
    def _shown(self) -> pd.DataFrame:
        return self.flags.drop(columns="flagged").head(_SHOWN_ROWS) if "flagged" in self.table else self.table


class Checks(Mapping[str, Check]):
    """Several checks by name, in the order of a report."""

    def __init__(self, checks: list[Check]) -> None:
        self._checks = {one.name: one for one in checks}

    @property
    def summary(self) -> pd.DataFrame:
        """By check: its `title`, `verdict`, number of `flags` and `sentence`."""
        rows = [(one.title, str(one.verdict), len(one.flags), one.sentence) for one in self.values()]
        index = pd.Index(list(self), name="check")
        return pd.DataFrame(rows, index=index, columns=["title", "verdict", "flags", "sentence"])

    def __getitem__(self, name: str) -> Check:
        return self._checks[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._checks)

    def __len__(self) -> int:
        return len(self._checks)

    def __repr__(self) -> str:
        return "\n\n".join(one.paragraph for one in self.values())

    def _repr_html_(self) -> str:
        return "".join(one._repr_html_() for one in self.values())


class NotCheckable(ValueError):
    """A check has no meaning for this model or these data. The message says why."""


def check[**P](title: str) -> Callable[[Callable[P, Check]], Callable[P, Check]]:
    """Name a function's result after it, and turn `NotCheckable` into the verdict "not checked"."""

    def decorate(function: Callable[P, Check]) -> Callable[P, Check]:
        @wraps(function)
        def run(*args: P.args, **kwargs: P.kwargs) -> Check:
            try:
                result = function(*args, **kwargs)
            except NotCheckable as reason:
                result = Check(Verdict.NOT_CHECKED, str(reason))
            return replace(result, name=function.__name__, title=title)

        return run

    return decorate


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
