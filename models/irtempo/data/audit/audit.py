"""What the data hold and what is odd in them, before any model is fitted."""

import textwrap
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import Message, joined
from irtempo.data import views
from irtempo.data.audit import (
    adaptive,
    coverage,
    deadlines,
    dependence,
    doubts,
    durations,
    keys,
    units,
    unreached,
)
from irtempo.data.audit.cells import means, some_persons
from irtempo.data.audit.options import likelier_keys, option_table
from irtempo.data.audit.scores import Scores, credit
from irtempo.data.records import Exclusion, Finding, Status
from irtempo.data.response_data import ResponseData
from irtempo.errors import DataError, listed, warn

UNSOUND = {
    "time": {"running_times", "constant_times", "shared_times", "copied_times", "mixed_units"},
    "response": {"copied_answers", "reversed_keys", "stray_codes"},
}
"""The kinds of finding after which no sound fit of that side is possible."""

# Findings that do no harm to a fit, or that the fit itself will show, and so are not warned of.
_HARMLESS = {"empty_persons", "untimed_items", "adaptive", "unanchored", "unrelated_answers"}
_CELLS = {"time": 40_000, "response": 200_000}  # enough to show a pattern; a time says more than an answer
_SHOWN_ITEMS = 30
_READING = "How the data were read"


class Audit:
    """Counts, exclusions and findings for some data; made by `ResponseData.audit`.

    Print it, or display it in a notebook. Each part is computed when first used.

    Parameters
    ----------
    anchored
        For each item, whether it is known from a bank, so that a lack of answers to it does no harm.
    testlets
        For each item, the number of its testlet if the model allows for one, and otherwise -1.
    """

    def __init__(
        self,
        data: ResponseData,
        anchored: NDArray[np.bool_] | None = None,
        testlets: NDArray[np.intp] | None = None,
    ) -> None:
        self.data = data
        self._testlets = np.full(len(data.items), -1) if testlets is None else testlets
        self._new = np.ones(len(data.items), dtype=bool) if anchored is None else ~anchored

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """What is odd, each with its `kind`, `message` and `labels`."""
        data = self.data
        return (
            *(note for note in data.notes if note.kind not in doubts.ON_READING_KINDS),
            *(self._of_times(some_persons(data, _CELLS["time"])) if data.times.item.size else ()),
            *(self._of_answers(some_persons(data, _CELLS["response"])) if data.answers.item.size else ()),
            *coverage.unlinked_forms(data),
            *coverage.thin_items(data, self._new),
            *coverage.thin_persons(data),
        )

    @cached_property
    def items(self) -> pd.DataFrame:
        """By item: counts, the share right, the median time, and the correlation with the rest score.

        That correlation is NaN for an adaptive test.
        """
        correlation = np.nan if self._adaptive else self._scores.rest_correlation
        return self._table(self.data.item, self.data.items).assign(rest_correlation=correlation)

    @cached_property
    def persons(self) -> pd.DataFrame:
        """By person: counts, the share right, the median time, and whether anything was measured."""
        return self._table(self.data.person, self.data.persons).assign(measured=self.data.measured)

    @cached_property
    def options(self) -> pd.DataFrame:
        """By item and option, for data scored from a key: who chose it, and whether it is a likelier key."""
        return option_table(self.data)

    @property
    def exclusions(self) -> pd.DataFrame:
        """The number of cells that each rule touched on reading, and how they were treated."""
        return pd.DataFrame(self.data.exclusions, columns=Exclusion._fields).set_index("rule")

    @property
    def slope_evidence(self) -> float:
        """How clearly the records of a tightly adaptive test show discriminations; otherwise inf."""
        tight = self._tailored and adaptive.is_tight(self._scores)
        return adaptive.evidence(self._scores) if tight else np.inf

    def require_sound(self, sides: Collection[str]) -> None:
        """Refuse data from which these sides, of "response" and "time", cannot be fitted soundly."""
        kinds = set().union(*(UNSOUND[side] for side in sides))
        if "stray_codes" in kinds and not self._holds_stray_codes:
            kinds.remove("stray_codes")
        if faults := [found.message for found in self.findings if found.kind in kinds]:
            raise DataError(joined("\n", ["No sound fit of these data is possible.", *faults]))

    def warn(self) -> None:
        """Warn of the findings that matter to a fit and were not warned of on reading."""
        known = _HARMLESS | {note.kind for note in self.data.notes}
        for found in self.findings:
            if found.kind not in known:
                warn(found.message)

    def __repr__(self) -> str:
        return self.text()

    def text(self, wording: Callable[[str], str] = str) -> str:
        """The audit as plain text, with each piece of advice passed through `wording`."""
        wrapper = textwrap.TextWrapper(100, "- ", "  ", break_long_words=False, break_on_hyphens=False)

        def wrapped(sentence: str) -> str:
            """Advice stays on one line, so that it can be pasted."""
            whole = Message(sentence).worded(lambda advice: wording(Message(advice)).replace(" ", "\0"))
            return wrapper.fill(whole).replace("\0", " ")

        def bullets(title: str, sentences: Iterable[str]) -> str:
            return "\n".join([title, *map(wrapped, sentences)])

        found = [found.message for found in self.findings]
        parts = [
            *([bullets(_READING, self.data.reading)] if self.data.reading else []),
            "\n".join(self._overview()),
            bullets("Findings", found) if found else "Nothing odd found.",
        ]
        for title, table in self._tables().items():
            parts.append(
                f"{title}\n{table.to_string(float_format='{:.2f}'.format, na_rep='', index_names=False)}"
            )
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        def bullets(title: str, sentences: Iterable[str]) -> str:
            return f"<h4>{title}</h4><ul>{''.join(f'<li>{escape(one)}</li>' for one in sentences)}</ul>"

        found = [found.message for found in self.findings]
        parts = [
            bullets(_READING, self.data.reading) if self.data.reading else "",
            f"<p>{'<br>'.join(map(escape, self._overview()))}</p>",
            bullets("Findings", found) if found else "<p>Nothing odd found.</p>",
        ]
        for title, table in self._tables().items():
            parts.append(f"<h4>{title}</h4>{table.to_html(float_format='{:.2f}'.format, na_rep='')}")
        return f"<div>{''.join(parts)}</div>"

    def _overview(self) -> list[str]:
        data = self.data
        lines = [views.headline(data)]
        if data.answers.item.size:
            top = int(data.categories.max()) - 1
            share = f", {data.answers.category.mean():.0%} right" if top == 1 else ""
            lines.append(f"Response codes {data.lowest_code} to {data.lowest_code + top}{share}")
        if data.times.item.size:
            least, median, most = np.quantile(data.times.seconds, [0, 0.5, 1])
            lines.append(f"Times from {least:,.5g} to {most:,.6g} s, median {median:,.5g} s")
        tables = {
            "Extra columns": data.columns,
            "Covariates": data.covariates,
            "Item covariates": data.item_covariates,
        }
        for title, table in tables.items():
            if len(table.columns):
                lines.append(f"{title}: {listed(table.columns, 12)}")
        return lines

    def _tables(self) -> dict[str, pd.DataFrame]:
        """The tables to show, without columns that say nothing."""
        items = self.items.loc[:, self.items.fillna(0).any()].head(_SHOWN_ITEMS)
        title = (
            "Items"
            if len(items) == len(self.items)
            else f"Items (the first {len(items)} of {len(self.items):,})"
        )
        return ({"Exclusions": self.exclusions} if self.data.exclusions else {}) | {title: items}

    def _table(self, owner: NDArray[np.int32], labels: pd.Index) -> pd.DataFrame:
        data = self.data
        cells = {"responses": ~np.isnan(data.response), "times": ~np.isnan(data.time)}
        cells |= {status.name.lower(): data.status == status.value for status in list(Status)[1:]}
        table = pd.DataFrame(
            {name: np.bincount(owner[m], minlength=len(labels)) for name, m in cells.items()}
        )
        table.insert(0, "presented", np.bincount(owner, minlength=len(labels)))
        table["proportion_right"] = means(owner[cells["responses"]], credit(data), len(labels))
        table["median_time"] = pd.Series(data.time, copy=False).groupby(owner).median()
        return table.set_axis(labels)

    @property
    def _holds_stray_codes(self) -> bool:
        """Whether a code doubted on reading is on an item that is still here, and not in a bank."""
        doubted = [label for note in self.data.notes if note.kind == "stray_codes" for label in note.labels]
        return bool((self.data.items.isin(doubted) & self._new).any())

    @cached_property
    def _scores(self) -> Scores:
        return Scores(self.data, self._tailored)

    @cached_property
    def _tailored(self) -> bool:
        return adaptive.is_tailored(self.data)

    @cached_property
    def _adaptive(self) -> bool:
        """Whether items were chosen by ability, so that the share right on them no longer measures it."""
        return self._tailored and adaptive.typical_correlation(self._scores) < keys.USEFUL

    def _of_times(self, sample: ResponseData) -> Iterator[Finding]:
        if running := list(durations.not_durations(sample)):
            yield from running  # nothing else about such times means anything
            return
        mixed = list(units.mixed_units(self.data))
        yield from mixed or units.time_scale(self.data)
        yield from deadlines.undeclared_limits(self.data)
        if not mixed:
            yield from dependence.dependent_times(sample)

    def _of_answers(self, sample: ResponseData) -> Iterator[Finding]:
        tails = list(unreached.untimed_tails(self.data))
        if not (tails or self._tailored):
            tails = list(unreached.unlikely_tails(sample))
        yield from tails
        if self.slope_evidence < adaptive.LEAST_EVIDENCE and self._new[self.data.answers.item].mean() > 0.5:
            yield adaptive.NEEDS_BANK
        if self._adaptive:
            yield adaptive.UNCHECKED_KEYS
            return
        scores = self._scores if sample is self.data else Scores(sample, self._tailored)
        yield from keys.backward_keys(scores)
        yield from keys.unrelated_answers(scores)
        if self.data.key is not None:
            yield from likelier_keys(self.options)
        if not tails:  # items that were not reached agree with each other
            yield from dependence.dependent_answers(scores, self._testlets)
