"""What is being checked: known items with data, and the residuals that several checks share."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.bank import Alignment, Cells, Curves, ItemBank
from irtempo.checks.cell_residuals import AnswerResiduals, TimeResiduals, time_residuals
from irtempo.checks.groups import Groups
from irtempo.checks.result import NotCheckable
from irtempo.data import ResponseData
from irtempo.data.rapid import find_guesses, without_guesses
from irtempo.errors import DataError, listed, warn
from irtempo.fit import Fit
from irtempo.fit.draws import without_persons
from irtempo.model import Cohort, ResponseModel, TimeModel
from irtempo.model.terms.rapid_guessing import mixing
from irtempo.persons import Points, Posterior, posterior

type Source = Fit | ItemBank | Subject

MOST_CELLS = 50_000_000
POINTS = 256
"""At which several abilities are weighed."""


_COHORT_PERSONS = range(30, 2000)
"""With fewer persons a bank's population stands; with more, a sample of them is enough to estimate theirs."""


@dataclass(frozen=True, eq=False, repr=False)
class Subject:
    """A bank and data with the same items in the same order. Pass it to several checks to share their work.

    Make one with `Subject.of`. Arrays "by cell" follow the rows of `data`, with NaN where there is no value.

    Attributes
    ----------
    fit : Fit or None
        The calibration, if the items were calibrated on these very data.
    labels : pandas.Index
        All items of the bank, including those that nobody here was given.
    known_guesses : ndarray or None
        The cells that a calibration, or a bank that models them, took for rapid guesses. They are checked
        like all others, unless they are modelled. They are then no misfit, and are blank in `data`.
    whole : Subject or None
        In that case, the subject with the guesses.
    """

    bank: ItemBank
    data: ResponseData
    cells: Cells
    labels: pd.Index
    fit: Fit | None = None
    known_guesses: NDArray[np.bool_] | None = None
    whole: "Subject | None" = None

    @classmethod
    def of(cls, source: Source, data: ResponseData | None = None) -> "Subject":
        """Take a fit with its own data, or the items of a fit or a bank with other data."""
        if not isinstance(source, Fit | ItemBank | Subject):
            raise TypeError(f"A check takes a Fit, or an ItemBank with data, not {type(source).__name__}.")
        if isinstance(source, Subject):
            return source if data is None else cls.of(source.bank, data)
        bank, fit = (source.bank("cohort"), source) if isinstance(source, Fit) else (source, None)
        if fit is not None and data is None:
            data = fit.data
        if data is None:
            raise DataError("A bank holds no responses or times. Give the data to check too.")
        aligned = Alignment(bank, data, skip_unknown=True)
        if len(data.item) > MOST_CELLS:
            raise DataError(
                f"These data have {len(data.item):,} cells, and checks take at most {MOST_CELLS:,}. "
                "Check groups of persons in turn, with data.subset()."
            )
        if fit is not None and data is fit.data:
            guesses = fit.guesses
            whole = cls(bank, data, aligned.whole(), bank.labels, fit, guesses.cells if guesses else None)
            return whole._engaged() if guesses and guesses.modelled else whole
        data, known = aligned.data, aligned.position >= 0
        if not known.all():
            warn(f"The bank does not know the items {listed(data.items[~known])}, so they are not checked.")
            data = data.subset(items=known)
        met = bank.subset(data.items)
        whole = cls(met, data, Alignment(met, data, skip_unknown=True).whole(), bank.labels)
        if not (mixing(bank.terms) and whole.has("time")):
            return whole
        parts = ((np.asarray(whole.posterior(cells).engagement),) for _, cells in whole.cells.blocks())
        return replace(whole, known_guesses=_by_cell(parts, 1, whole.has_time)[0] < 0.5)._engaged()

    def _engaged(self) -> "Subject":
        """The same, with the guesses blank."""
        if not self.guesses.any():
            return self
        data = without_guesses(self.data, self.guesses)
        return replace(
            self, data=data, cells=Alignment(self.bank, data, skip_unknown=True).whole(), whole=self
        )

    def without_terms_on(self, column: str) -> "Subject":
        """The same, without the terms that read a column, so that what they model shows again."""
        terms = [term for term in self.bank.terms if column not in term.reads]
        if len(terms) == len(self.bank.terms):
            return self
        bank = replace(self.bank, terms=terms, errors=None)
        return replace(self, bank=bank, cells=Alignment(bank, self.data, skip_unknown=True).whole())

    @property
    def with_guesses(self) -> "Subject":
        """The subject with every cell, for a check that counts rapid guesses or replicates them."""
        return self.whole or self

    @property
    def response(self) -> ResponseModel:
        """The response model, for a check that needs responses."""
        if self.bank.response is None or not self.cells.answers.item.size:
            raise NotCheckable("This check needs responses and a model for them.")
        return self.bank.response

    @property
    def time(self) -> TimeModel:
        """The time model, for a check that needs times."""
        if self.bank.time is None or not self.cells.times.item.size:
            raise NotCheckable("This check needs times and a model for them.")
        return self.bank.time

    def has(self, side: str) -> bool:
        """Whether the checks can use the "response" or the "time" side."""
        try:
            return getattr(self, side) is not None
        except NotCheckable:
            return False

    def estimated(self, *names: str) -> NDArray[np.bool_]:
        """For each item, whether any of these parameters was fitted to these data."""
        if self.fit is None or not names:
            return np.zeros(len(self.bank), dtype=bool)
        return ~np.all([self.fit.problem.is_known(name) for name in names], axis=0)

    @cached_property
    def guesses(self) -> NDArray[np.bool_]:
        """By cell, whether it belongs to a distinct group of very fast answers at about chance level."""
        return find_guesses(self.data) if self.known_guesses is None else self.known_guesses

    @cached_property
    def by_person(self) -> Groups:
        """The cells, grouped by person."""
        return Groups(self.data.person.astype(np.intp), len(self.data.persons))

    @cached_property
    def by_item(self) -> Groups:
        """The cells, grouped by item."""
        return Groups(self.data.item.astype(np.intp), len(self.data.items))

    def person_table(self, columns: Mapping[str, NDArray]) -> pd.DataFrame:
        """Columns under the persons' labels."""
        return pd.DataFrame(columns, index=self.data.persons.rename("person"))

    def item_table(self, columns: Mapping[str, NDArray]) -> pd.DataFrame:
        """Columns under the items' labels."""
        return pd.DataFrame(columns, index=self.data.items.rename("item"))

    def cell_table(self, columns: Mapping[str, NDArray], rows: NDArray) -> pd.DataFrame:
        """Some rows of columns by cell, under the labels of person and item."""
        data = self.data
        index = pd.MultiIndex(
            [data.persons, data.items], [data.person[rows], data.item[rows]], names=["person", "item"]
        )
        return pd.DataFrame({name: values[rows] for name, values in columns.items()}, index=index)

    def posterior(self, cells: Cells, cohort: Cohort | None = None) -> Posterior:
        """Of the persons in some of `cells`; by default under the bank's population."""
        several = len(self.bank.dimensions)
        points = Points.even(several, POINTS) if several else None
        bank, cohort = self.bank, cohort or self.bank.cohort
        return posterior(bank, bank.parameters, cohort, cells, points=points, known_curves=self._curves)

    @cached_property
    def _curves(self) -> Curves | None:
        response = None if self.bank.terms else self.bank.response
        return None if response is None else Curves(response, self.bank.parameters, self.bank.cohort.shape)

    @cached_property
    def cohort(self) -> Cohort:
        """The population of these persons, which need not be the one that a bank was calibrated on."""
        if self.fit is not None:
            means = without_persons(self.fit.draws["posterior"].to_dataset()).mean(("chain", "draw"))
            return self.fit.problem.cohort({str(name): v.to_numpy() for name, v in means.data_vars.items()})
        rows = np.flatnonzero(self.data.measured)
        sample = self.cells.take(rows[:: -(-len(rows) // _COHORT_PERSONS.stop) or 1])
        cohort = self.bank.cohort
        if self.has("response") and not self.bank.dimensions:
            cohort = _refitted(cohort, "ability", sample, sample.answer_counts, self._ability_moments)
        if self.has("time"):
            cohort = _refitted(cohort, "speed", sample, sample.time_counts, self._speed_moments)
        return cohort

    @cached_property
    def answers(self) -> AnswerResiduals:
        """By cell, each answer beside what the person's other answers predict."""
        present = self.bank.scored[self.data.item] & ~np.isnan(self.data.response)
        parts = (
            AnswerResiduals.from_means(one.without_times.cells.answers.category, one.answers_left_out())
            for one in self._blocks("response")
        )
        return AnswerResiduals(*_by_cell(parts, len(AnswerResiduals._fields), present))

    @cached_property
    def has_time(self) -> NDArray[np.bool_]:
        """By cell, whether it is among the times of `cells`."""
        return self.bank.timed[self.data.item] & ~np.isnan(self.data.time)

    @cached_property
    def times(self) -> TimeResiduals:
        """By cell, each time beside what the person's other times predict."""
        parts = map(time_residuals, self._blocks("time"))
        return TimeResiduals(*_by_cell(parts, len(TimeResiduals._fields), self.has_time))

    def _blocks(self, side: str) -> Iterator[Posterior]:
        getattr(self, side)  # which refuses if there is none
        return (self.posterior(cells, self.cohort.of(rows)) for rows, cells in self.cells.blocks())

    def _ability_moments(self, cohort: Cohort, cells: Cells) -> tuple[NDArray, NDArray]:
        return self.posterior(cells, cohort).without_times.normal_score

    def _speed_moments(self, cohort: Cohort, cells: Cells) -> tuple[NDArray, NDArray]:
        return self.posterior(cells, cohort).given_times.moments


def _by_cell(blocks: Iterable[tuple[NDArray, ...]], width: int, present: NDArray[np.bool_]) -> NDArray:
    """Lay the blocks' columns out on the cells that are present, holding one block at a time."""
    columns, left = np.full((width, len(present)), np.nan), np.flatnonzero(present)
    for block in blocks:
        cells, left = np.split(left, [len(block[0])])
        for column, values in zip(columns, block, strict=True):
            column[cells] = values
    return columns


def _refitted(
    cohort: Cohort,
    trait: str,
    cells: Cells,
    counts: NDArray,
    moments: Callable[[Cohort, Cells], tuple[NDArray, NDArray]],
) -> Cohort:
    """The cohort with one trait's mean and SD estimated from the data, by the EM algorithm."""
    cells = cells.take(np.flatnonzero(counts))
    for _ in range(25 * (cells.persons >= _COHORT_PERSONS.start)):
        means, sds = moments(cohort, cells)
        new = {f"{trait}_mean": means.mean(), f"{trait}_sd": np.sqrt(means.var() + np.mean(sds**2))}
        change = max(abs(value - getattr(cohort, name)) for name, value in new.items())
        cohort = replace(cohort, **new)
        if change < 0.005 * new[f"{trait}_sd"]:
            break
    return cohort
