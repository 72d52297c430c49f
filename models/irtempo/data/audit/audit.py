"""What the data hold and what is odd in them, before any model is fitted."""

import textwrap
from collections.abc import Callable, Iterator
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.data import views
from irtempo.data.audit import doubts
from irtempo.data.audit.doubts import finding
from irtempo.data.records import Exclusion, Finding, Status
from irtempo.data.response_data import ResponseData
from irtempo.errors import listed, warn

# Findings that do no harm to a fit, and so are listed but not warned of.
_HARMLESS = {"empty_persons", "untimed_items", "adaptive"}
_SHOWN_ITEMS = 30
_USEFUL = 0.2
"""A useful item correlates at least this much with the rest score."""


class Audit:
    """Counts, exclusions and findings for some data; made by `ResponseData.audit`.

    Print it, or display it in a notebook. Each part is computed when first used.

    Parameters
    ----------
    anchored
        For each item, whether it is known from a bank, so that a lack of answers to it does no harm.
    sloped
        For each item, whether its discrimination is to be estimated. By default all are.
    """

    def __init__(
        self,
        data: ResponseData,
        anchored: NDArray[np.bool_] | None = None,
        sloped: NDArray[np.bool_] | bool = True,
    ) -> None:
        self.data, self._sloped = data, sloped
        self._new = np.ones(len(data.items), dtype=bool) if anchored is None else ~anchored

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """What is odd, each with its `kind`, `message` and `labels`."""
        data = self.data
        checks = [*doubts.ON_READING, doubts.time_piles, doubts.time_ceiling, doubts.unlinked_forms]
        return (
            *(note for note in data.notes if note.kind not in doubts.ON_READING_KINDS),
            *(found for check in checks for found in check(data)),
            *self._odd_items(),
            *self._odd_persons(),
        )

    @cached_property
    def items(self) -> pd.DataFrame:
        """By item: counts, the share right, the median time, and the correlation with the rest score.

        That correlation is NaN for an adaptive test.
        """
        return self._table(self.data.item, self.data.items).assign(rest_correlation=self._rest_correlation)

    @cached_property
    def persons(self) -> pd.DataFrame:
        """By person: counts, the share right, the median time, and whether anything was measured."""
        return self._table(self.data.person, self.data.persons).assign(measured=self.data.measured)

    @property
    def exclusions(self) -> pd.DataFrame:
        """The number of cells that each rule touched on reading, and how they were treated."""
        return pd.DataFrame(self.data.exclusions, columns=Exclusion._fields).set_index("rule")

    @property
    def unanchored(self) -> bool:
        """Whether the test seems adaptive, with most of its answers on items of unknown discrimination."""
        return bool(2 * (self._responses * self._sloped).sum() > self._responses.sum()) and self._adaptive

    def warn(self) -> None:
        """Warn of the findings that matter to a fit and were not warned of on reading."""
        known = _HARMLESS | {note.kind for note in self.data.notes}
        for found in self.findings:
            if found.kind not in known:
                warn(found.message)

    def __repr__(self) -> str:
        return self.text()

    def text(self, wording: Callable[[str], str] = str) -> str:
        """The audit as plain text, with each finding's message passed through `wording`."""
        wrapper = textwrap.TextWrapper(100, "- ", "  ", break_on_hyphens=False)
        bullets = [wrapper.fill(wording(found.message)) for found in self.findings]
        parts = [
            "\n".join(self._overview()),
            "\n".join(["Findings", *bullets]) if bullets else "Nothing odd found.",
        ]
        for title, table in self._tables().items():
            parts.append(
                f"{title}\n{table.to_string(float_format='{:.2f}'.format, na_rep='', index_names=False)}"
            )
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        bullets = "".join(f"<li>{escape(found.message)}</li>" for found in self.findings)
        parts = [f"<p>{'<br>'.join(map(escape, self._overview()))}</p>"]
        parts.append(f"<h4>Findings</h4><ul>{bullets}</ul>" if bullets else "<p>Nothing odd found.</p>")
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
        for title, table in (("Extra columns", data.columns), ("Covariates", data.covariates)):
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
        table["proportion_right"] = _ratio(
            np.bincount(owner[cells["responses"]], self._credit, len(labels)), table["responses"].to_numpy()
        )
        table["median_time"] = pd.Series(data.time, copy=False).groupby(owner).median()
        return table.set_axis(labels)

    @cached_property
    def _credit(self) -> NDArray[np.floating]:
        """Each response as a share of its item's highest category."""
        _, item, category = self.data.answers
        return category / (self.data.categories - 1).astype(np.float32)[item]

    @cached_property
    def _responses(self) -> NDArray[np.intp]:
        return np.bincount(self.data.answers.item, minlength=len(self.data.items))

    @cached_property
    def _absentees(self) -> NDArray[np.bool_]:
        """The persons with every answer wrong, if there are more of them than weak candidates explain."""
        person, _, category = self.data.answers
        size = len(self.data.persons)
        count, right = (np.bincount(rows, minlength=size) for rows in (person, person[category > 0]))
        zero = (count >= 5) & (right == 0) & (self.data.categories.max() == 2)
        near = np.count_nonzero((count >= 5) & (right > 0) & (right <= 2))  # the weak also score one or two
        return zero & (zero.sum() > near + 1.5 * np.sqrt(near + 1))

    @cached_property
    def _rest_correlation(self) -> NDArray[np.float64]:
        return np.full(len(self.data.items), np.nan) if self._adaptive else self._plain_rest_correlation

    @cached_property
    def _adaptive(self) -> bool:
        """Whether items were chosen by ability, so that the share right on them no longer measures it."""
        if not doubts.is_tailored(self.data):
            return False
        return bool(
            np.average(np.nan_to_num(self._plain_rest_correlation), weights=self._responses) < _USEFUL
        )

    @cached_property
    def _plain_rest_correlation(self) -> NDArray[np.float64]:
        """Each item's correlation with the mean credit on a person's other items.

        Credit is taken relative to each item's mean, so that easy and hard forms can be compared.
        Absentees are left out: their rows of zeros would make even a backward key look right.
        """
        person, item, credit, responses = *self.data.answers[:2], self._credit, self._responses
        if self._absentees.any():
            present = ~self._absentees[person]
            person, item, credit = person[present], item[present], credit[present]
            responses = np.bincount(item, minlength=len(responses))

        def item_mean(values: NDArray[np.floating]) -> NDArray[np.float64]:
            return _ratio(np.bincount(item, values, len(responses)), responses)

        own = credit - item_mean(credit).astype(np.float32)[item]
        rest = np.bincount(person, own).astype(np.float32)[person] - own
        rest /= np.maximum(np.bincount(person) - 1, 1).astype(np.float32)[person]
        rest -= item_mean(rest).astype(np.float32)[item]
        spread = np.sqrt(item_mean(own**2) * item_mean(rest**2))
        return _ratio(item_mean(own * rest), np.where(spread > 1e-6, spread, 0))

    def _odd_items(self) -> Iterator[Finding]:
        data, responses = self.data, self._responses
        times = np.bincount(data.times.item, minlength=len(data.items))
        unseen = (responses == 0) & (times == 0)
        message = (
            "{count} [item has|items have] no response and no time, so nothing can be learnt of [it|them]: "
            "{labels}."
        )
        yield from finding("unseen_items", message, data.items[unseen & self._new])
        if times.any():
            message = (
                "{count} [item has|items have] no times: {labels}. "
                "[Its|Their] responses count; [its|their] times are not observed."
            )
            yield from finding("untimed_items", message, data.items[(times == 0) & ~unseen])
        if not responses.any():
            return
        message = (
            "{count} [item has|items have] times but no responses: {labels}. "
            "Only [its|their] time parameters are informed."
        )
        yield from finding("unanswered_items", message, data.items[(responses == 0) & ~unseen])

        width = int(data.categories.max())
        used = np.zeros((len(data.items), width), dtype=bool)
        used[data.answers.item, data.answers.category] = True
        message = (
            "Everyone gave the same response to {count} [item|items]: {labels}. "
            "[Its|Their] estimates rest mainly on the prior."
        )
        constant = (used.sum(axis=1) == 1) & (len(data.persons) > 1)
        yield from finding("constant_items", message, data.items[constant & self._new])
        if (unused := np.flatnonzero(~used.any(axis=0))).size and width > 2 and responses.sum() >= 200:
            message = (
                f"No response has the code {listed(unused + data.lowest_code)}. "
                "Categories should be consecutive."
            )
            yield Finding("unused_codes", message)

        if self._adaptive:
            message = (
                "The test seems adaptive: who got an item depends on their other answers. The share right "
                "then says little of ability, so the items' keys are not checked against it."
            )
            yield Finding("adaptive", message)
        if self.unanchored:
            message = (
                "Discriminations calibrated from an adaptive test alone can be too low, and their intervals "
                "too narrow, because the items were chosen by those very parameters. Hold the response "
                "parameters fixed, with the bank that ran the test as anchors."
            )
            yield Finding("unanchored", message)

        # Ask for clear evidence that an item is not useful.
        correlation = np.nan_to_num(self._rest_correlation)
        z = (np.arctanh(correlation.clip(-0.999, 0.999)) - _USEFUL) * np.sqrt(np.maximum(responses - 3, 0))
        backward = (correlation * np.sqrt(responses) < -1.64) & (correlation < -0.05) & (z < -3.1)
        message = (
            "{count} [item correlates|items correlate] negatively with the rest score "
            f"([at|down to] {correlation.min():.2f}): {{labels}}. "
            "Check [its key|their keys]: a model with positive slopes cannot show a backward key."
        )
        yield from finding("backward_key", message, data.items[backward])

    def _odd_persons(self) -> Iterator[Finding]:
        data = self.data
        message = (
            "{count} [person has|persons have] no response and no time: {labels}. "
            "They keep their place, unmeasured."
        )
        yield from finding("empty_persons", message, data.persons[~data.measured])
        message = (
            "{count} [person has|persons have] every answer wrong: {labels}. If they were absent, leave them "
            "out: they make items look harder and more discriminating."
        )
        yield from finding("all_zero_rows", message, data.persons[self._absentees])


def _ratio(numerator: NDArray[np.number], denominator: NDArray[np.number]) -> NDArray[np.float64]:
    """The quotient, NaN where the denominator is 0."""
    return np.divide(numerator, denominator, out=np.full(len(numerator), np.nan), where=denominator > 0)
