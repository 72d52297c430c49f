"""All that a technical report says of a test, gathered once from the layers below."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from irtempo import timing
from irtempo.bank import ItemBank
from irtempo.checks import Check, Checks, Subject, Verdict
from irtempo.checks.grouping import Column, Grouping
from irtempo.data import ResponseData, locate
from irtempo.data.audit.audit import Audit
from irtempo.data.records import InputFile
from irtempo.data.totals import is_one_test
from irtempo.errors import DataError, listed
from irtempo.reporting.facts import RISKS, Facts, reliability
from irtempo.scales import Link


@dataclass(frozen=True, eq=False)
class Programme:
    """A test with whatever is known of it.

    Attributes
    ----------
    bank
        By which results are reported.
    data, subject, facts
        Any answers and times; what of them was checked; and the fit, if there is one.
    items
        The form, if it is neither that of the data nor the whole bank.
    omitted
        By topic, why the report says nothing of it. It fills as the tables are asked for.
    """

    bank: ItemBank
    data: ResponseData | None = None
    subject: Subject | None = None
    facts: Facts | None = None
    checks: Checks = field(default_factory=lambda: Checks([]))
    link: Link | None = None
    items: Any = None
    group: Column | None = None
    limit: float | None = None
    files: Sequence[InputFile] = ()
    notes: Mapping[str, object] = field(default_factory=dict)
    omitted: dict[str, str] = field(default_factory=dict)

    @cached_property
    def audit(self) -> Audit | None:
        """What is odd in them."""
        if self.data is None:
            return None
        return self.facts.audit if self.facts else self.data.audit()

    def ran(self, name: str) -> Check | None:
        """A check, if it was run and had a meaning."""
        check = self.checks.get(name)
        return None if check is None or check.verdict is Verdict.NOT_CHECKED else check

    @cached_property
    def unscored(self) -> pd.Index:
        """The items of the data that the bank lacks, and that count in no result."""
        if self.data is None:
            return pd.Index([])
        if (unknown := locate(self.data.items, self.bank.labels) < 0).all():
            raise DataError(
                f"The bank has none of these items, such as {listed(self.data.items, 3)}. "
                f"Its own are {listed(self.bank.labels, 3)}."
            )
        return self.data.items[unknown]

    @cached_property
    def form(self) -> ItemBank:
        """The items that the curves and the tables of scores describe."""
        if self.items is None and self.data is not None:
            return self.bank.subset(self.data.items.difference(self.unscored, sort=False))
        return self.bank if self.items is None else self.bank.subset(self.items)

    @cached_property
    def one_form(self) -> bool:
        """Whether those items are a test that somebody takes."""
        return self.items is not None or self.data is None or is_one_test(self.data)

    @cached_property
    def results(self) -> pd.DataFrame | None:
        """Each person's score and, under standards, level."""
        if self.data is None or self.bank.response is None:
            return None
        if self.facts and self.bank is self.facts.fit.bank() and not self.bank.standards:
            return self.facts.fit.persons
        return self.bank.score(self.data, skip_unknown=True)

    @cached_property
    def reliabilities(self) -> pd.Series:
        """By the kind of coefficient."""
        values = {}
        if self.results is not None:
            for name in self.bank.dimensions or [""]:
                column, title = ("score", "") if not name else (f"score_{name}", f" of {name}")
                values[f"empirical reliability{title}"] = reliability(self.bank, self.results, column)
        if self.information is not None:
            values["marginal reliability"] = self.form.reliability()
        if review := self.ran("item_review"):
            values["alpha"] = review.statistics["alpha"]
        return pd.Series(values, dtype=float).dropna()

    @cached_property
    def information(self) -> pd.DataFrame | None:
        """The form's information and standard error, by ability."""
        return self._of_form("Test information", self.form.information)

    @cached_property
    def score_table(self) -> pd.DataFrame | None:
        """By number right."""
        return self._of_form("Score table", self.form.score_table)

    @cached_property
    def classification(self) -> pd.DataFrame | None:
        """The accuracy and consistency of decisions, if there are cuts."""
        return self._of_form("Accuracy of decisions", self.form.classification) if self.bank.cuts else None

    @cached_property
    def needed(self) -> pd.Series | None:
        """The seconds that each share in `RISKS` would exceed."""
        return self._of_form("Time needed", lambda: timing.total_time(self.form, RISKS)["seconds"])

    @cached_property
    def equating(self) -> pd.DataFrame | None:
        """From the new form to all old items."""
        link = self.link
        return link and self._of_form("Equating", lambda: link.equate(self.items))

    @cached_property
    def levels(self) -> pd.DataFrame | None:
        """How many `persons` have a result and the share at each level, in all and by group."""
        if self.results is None or self.data is None or "level" not in self.results:
            return None
        level = self.results["level"]
        parts = {"all": level}
        if self.group is not None:
            groups = Grouping.of(self.data, self.group)
            parts |= {
                f"{groups.name} {label}": level[groups.code == k] for k, label in enumerate(groups.labels)
            }
        rows = {
            name: {
                "persons": part.count(),
                **part.value_counts(normalize=True, sort=False).add_prefix("share "),
            }
            for name, part in parts.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("group")

    def _of_form[T](self, topic: str, compute: Callable[[], T]) -> T | None:
        if not self.one_form:
            self.omitted[topic] = (
                "Persons had different items. Name one form with items= in Python, or --items."
            )
            return None
        try:
            return compute()
        except DataError as refusal:
            self.omitted[topic] = str(refusal)
            return None
