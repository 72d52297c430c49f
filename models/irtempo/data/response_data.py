"""The checked, immutable table of what each person did on each item presented."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from irtempo.data import views
from irtempo.data.labels import as_index, select
from irtempo.data.names import ITEM, PERSON, RESPONSE, STATUS, TIME, positions_in
from irtempo.data.records import (
    OPTION,
    Answers,
    Exclusion,
    Finding,
    InputFile,
    Rapid,
    Status,
    TimeKind,
    Times,
)
from irtempo.errors import DataError

if TYPE_CHECKING:
    import xarray as xr

    from irtempo.data.audit.audit import Audit
    from irtempo.data.io.rules import Options


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ResponseData:
    """Responses and times, one row ("cell") for each item presented to a person.

    Make one with `irtempo.read`, `from_long` or `from_wide`. Cells are sorted by person and then item.

    Attributes
    ----------
    persons, items : pandas.Index
        The user's labels.
    person, item : ndarray, shape (cells,)
        Positions in `persons` and `items`.
    response : ndarray, shape (cells,)
        The category, counted from 0; NaN if there is none.
    time : ndarray, shape (cells,)
        Seconds; NaN if there is none. A timed-out cell holds its limit, where that is known.
    status : ndarray, shape (cells,)
        Values of `Status`.
    columns : DataFrame
        Extra columns such as position or condition, one row a cell.
    covariates, item_covariates : DataFrame
        What `with_covariates` and `with_item_covariates` attached, one row a person or an item.
    lowest_code : int
        The user's code for category 0.
    time_limits : ndarray, shape (items,), or None
        Declared limits in seconds; NaN for an item without one.
    notes, exclusions : tuple
        What was warned of on reading, and how many cells each rule touched.
    reading : tuple of str
        How the table was read, and every row and column that was left out.
    files : tuple
        The `role`, `name`, `size` and `sha256` checksum of each file that `irtempo.read` opened.
    key : tuple or None
        For data scored from a key, the right options of each item; empty where it has no fixed ones.
    time_unit, time_kind
        The length in seconds of the unit that the times came in, and what kind of times they were declared.
    time_resolution : float
        The step in seconds, if times were rounded coarsely and count as intervals; otherwise 0. A time that
        was rounded to 0 is held as a quarter of the step.
    rapid : {"set_aside", "keep"}
        What calibration does with rapid guesses.
    """

    persons: pd.Index
    items: pd.Index
    person: NDArray[np.int32]
    item: NDArray[np.int32]
    response: NDArray[np.float32]
    time: NDArray[np.float64]
    status: NDArray[np.int8]
    columns: pd.DataFrame
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    item_covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    lowest_code: int = 0
    time_limits: NDArray[np.float64] | None = None
    notes: tuple[Finding, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()
    reading: tuple[str, ...] = ()
    files: tuple[InputFile, ...] = ()
    key: tuple[tuple[str, ...], ...] | None = None
    time_unit: float = 1.0
    time_kind: TimeKind | None = None
    time_resolution: float = 0.0
    rapid: Rapid = "set_aside"

    @classmethod
    def from_long(
        cls,
        frame: pd.DataFrame,
        *,
        person: str | None = PERSON,
        item: str | None = ITEM,
        response: str | None = RESPONSE,
        time: str | None = TIME,
        status: str | None = STATUS,
        start: str | None = None,
        end: str | None = None,
        **options: Unpack[Options],
    ) -> ResponseData:
        """Check a table with one row for each item presented to a person.

        Parameters
        ----------
        frame : DataFrame
            Columns other than those named below are kept in `columns`.
        person, item, response, time, status : str or None
            Column names, in any letter case. Left alone, each is found from the columns' names and values.
            None leaves out the responses, the times or the status.
        start, end : str, optional
            Columns of the moments at which each item began and ended, in place of `time`.
        **options
            Unit, codes, limits and bounds: see `irtempo.data.Rules`.

        Examples
        --------
        >>> frame = pd.DataFrame({"id": "Ann", "item": ["Q1", "Q2"], "resp": [1, 0], "rt": [4200, 9100]})
        >>> ResponseData.from_long(frame, time_unit="ms").time.tolist()
        [4.2, 9.1]
        """
        from irtempo.data.io.reading import read

        if not isinstance(frame, pd.DataFrame):
            raise TypeError(
                f"from_long takes a DataFrame, not {type(frame).__name__}. For a file, use irtempo.read."
            )
        names: dict[str, Any] = {"person": person, "item": item, "response": response, "time": time}
        return read(frame, layout="long", status=status, start=start, end=end, **names, **options)

    @classmethod
    def from_wide(
        cls,
        responses: pd.DataFrame | ArrayLike | None = None,
        times: pd.DataFrame | ArrayLike | None = None,
        **options: Unpack[Options],
    ) -> ResponseData:
        """Check tables with a row for each person and a column for each item.

        Parameters
        ----------
        responses, times : DataFrame, array_like or None
            Two frames are matched by label; arrays are labelled 1, 2, ... A cell with neither a response
            nor a time was not presented, unless `all_presented` is set.
        **options
            Unit, codes, limits and bounds: see `irtempo.data.Rules`.
        """
        from irtempo.data.io.rules import Rules
        from irtempo.data.io.wide import from_wide

        return from_wide(responses, times, Rules(**options))

    @classmethod
    def from_cells(
        cls,
        persons: Iterable[Any] | int,
        items: Iterable[Any] | int,
        person: ArrayLike,
        item: ArrayLike,
        response: ArrayLike | None,
        time: ArrayLike | None,
        status: ArrayLike | None = None,
        columns: pd.DataFrame | Mapping[str, ArrayLike] | None = None,
    ) -> ResponseData:
        """Sort ready-made cells, without checks or warnings; meant for simulators.

        `persons` and `items` are labels (or counts), and `person` and `item` positions in them. Responses
        count from 0 and times are in seconds. Arrays that already have the right order and type are shared.
        """
        size = np.size(person)
        cells: dict[str, Any] = {
            "person": np.asarray(person, np.int32),
            "item": np.asarray(item, np.int32),
            "response": np.asarray(np.full(size, np.nan) if response is None else response, np.float32),
            "time": np.asarray(np.full(size, np.nan) if time is None else time, np.float64),
            "status": np.zeros(size, np.int8) if status is None else np.asarray(status, np.int8),
        }
        extras = pd.DataFrame(columns).reset_index(drop=True).rename(columns=str)
        if extras.columns.empty:
            extras = pd.DataFrame(index=pd.RangeIndex(size))
        if any(values.shape != (size,) for values in cells.values()) or len(extras) != size:
            raise ValueError("person, item, response, time, status and columns need one entry for each cell.")
        order = cell_order(cells["person"], cells["item"])
        if order is not None:
            cells = {name: values[order] for name, values in cells.items()}
            extras = extras.take(order).reset_index(drop=True)
        return cls(
            persons=as_index(persons, "person"), items=as_index(items, "item"), columns=extras, **cells
        )

    @cached_property
    def answers(self) -> Answers:
        """The cells that have a response."""
        kept = _present(self.response)
        return Answers(self.person[kept], self.item[kept], self.response[kept].astype(np.int8))

    @cached_property
    def times(self) -> Times:
        """The cells that have a time."""
        kept = _present(self.time)
        censored = self.status[kept] == Status.TIMED_OUT.value
        return Times(self.person[kept], self.item[kept], self.time[kept], censored)

    @cached_property
    def categories(self) -> NDArray[np.int64]:
        """The number of response categories of each item: its highest category plus one, at least two."""
        highest = np.ones(len(self.items), dtype=np.int8)
        above = self.answers.category > 1
        np.maximum.at(highest, self.answers.item[above], self.answers.category[above])
        return highest.astype(np.int64) + 1

    @cached_property
    def repeats(self) -> NDArray[np.intp]:
        """The cells that repeat the person and item of the cell before; empty unless trials repeat."""
        return np.flatnonzero((self.person[1:] == self.person[:-1]) & (self.item[1:] == self.item[:-1])) + 1

    @property
    def order(self) -> NDArray[np.number]:
        """For each cell, its value in a column such as ``position``, or else its item's place."""
        return self.item if (position := positions_in(self.columns)) is None else position

    @property
    def options(self) -> pd.Series | None:
        """For data scored from a key, the option chosen in each cell."""
        return None if self.key is None else self.columns[OPTION]

    @cached_property
    def measured(self) -> NDArray[np.bool_]:
        """For each person, whether there is any response or time."""
        measured = np.zeros(len(self.persons), dtype=bool)
        measured[self.answers.person] = measured[self.times.person] = True
        return measured

    def audit(self) -> Audit:
        """Count what the data hold and name what is odd in them, by item and person label."""
        from irtempo.data.audit.audit import Audit

        return Audit(self)

    def subset(self, persons: Any = None, items: Any = None, cells: ArrayLike | None = None) -> ResponseData:
        """Keep some persons, items or cells.

        Parameters
        ----------
        persons, items : labels or boolean mask, optional
            Labels also give the new order. A boolean Series is matched by its index.
        cells : boolean mask, shape (cells,), optional
            Such as ``data.columns["excluded"] == 0``. Persons and items left without cells keep their place.
        """
        rows, columns = select(persons, self.persons, "persons"), select(items, self.items, "items")
        person = _renumbering(rows, len(self.persons))[self.person]
        item = _renumbering(columns, len(self.items))[self.item]
        kept = (person >= 0) & (item >= 0)
        if cells is not None:
            mask = np.asarray(cells)
            if mask.dtype != bool or mask.shape != kept.shape:
                raise DataError(
                    f"cells must be a boolean mask with {len(kept):,} entries, one for each cell."
                )
            kept &= mask
        arrays = (values[kept] for values in (person, item, self.response, self.time, self.status))
        part = self.from_cells(self.persons[rows], self.items[columns], *arrays, self.columns[kept])  # type: ignore[call-arg]
        left_out = [Exclusion("outside the subset", int((~kept).sum()), "left out, after the rules above")]
        return replace(
            part,
            covariates=self.covariates if self.covariates.empty else self.covariates.take(rows),
            item_covariates=pd.DataFrame()
            if self.item_covariates.empty
            else self.item_covariates.take(columns),
            lowest_code=self.lowest_code,
            time_limits=None if self.time_limits is None else self.time_limits[columns],
            notes=self.notes,
            reading=self.reading,
            files=self.files,
            key=None if self.key is None else tuple(self.key[column] for column in columns),
            time_unit=self.time_unit,
            time_kind=self.time_kind,
            time_resolution=self.time_resolution,
            rapid=self.rapid,
            exclusions=(*self.exclusions, *(rule for rule in left_out if rule.cells)),
        )

    def with_lowest_code(self, code: int) -> ResponseData:
        """Count the categories from another code, such as the one that a bank was calibrated with."""
        if code == self.lowest_code:
            return self
        response = self.response + np.float32(self.lowest_code - code)
        response[(self.response == 0) & (self.status != Status.ANSWERED.value)] = 0  # scored wrong by a rule
        if (below := np.flatnonzero(response < 0)).size:
            raise DataError(
                f"The response codes should start at {code}, but there is a "
                f"{response[below[0]] + code:g} for {self.name_cell(below[0])}."
            )
        return replace(self, response=response, lowest_code=code)

    def with_covariates(self, table: pd.DataFrame | pd.Series, *, person: str | None = None) -> ResponseData:
        """Attach a table with a row for each person, matched by label.

        The labels are in the column `person`, or else in a column with a usual name such as ``id``, or else
        in the index. Rows for other people are ignored.
        """
        joined = views.joined_covariates(self.persons, self.covariates, pd.DataFrame(table), "person", person)
        return replace(self, covariates=joined)

    def with_item_covariates(
        self, table: pd.DataFrame | pd.Series, *, item: str | None = None
    ) -> ResponseData:
        """Attach a table with a row for each item, matched by label as in `with_covariates`."""
        joined = views.joined_covariates(self.items, self.item_covariates, pd.DataFrame(table), "item", item)
        return replace(self, item_covariates=joined)

    def person_table(self, names: str | Iterable[str] | None = None) -> pd.DataFrame:
        """Covariates, and extra columns that are constant within each person, by person label.

        Without `names`, all that qualify. A named column that varies within a person is an error.
        """
        return views.covariate_table(self, "person", [names] if isinstance(names, str) else names)

    def item_table(self, names: str | Iterable[str] | None = None) -> pd.DataFrame:
        """Item covariates, and extra columns that are constant within each item, as in `person_table`."""
        return views.covariate_table(self, "item", [names] if isinstance(names, str) else names)

    def to_frame(self) -> pd.DataFrame:
        """A long table: ``id``, ``item``, ``resp`` in the user's codes, ``rt``, ``status`` and the extras."""
        return views.long_table(self)

    def wide_responses(self) -> pd.DataFrame:
        """Persons by items, in the user's codes; NaN where there is no response."""
        return views.wide_table(self, self.response + self.lowest_code)

    def wide_times(self) -> pd.DataFrame:
        """Persons by items, in seconds; NaN where there is no time."""
        return views.wide_table(self, views.as_given(self, self.time))

    def to_dataset(self) -> xr.Dataset:
        """Everything, as a compact dataset that netCDF can store and `from_dataset` restores."""
        from irtempo.data.io.storage import to_dataset

        return to_dataset(self)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> ResponseData:
        """Restore what `to_dataset` made."""
        from irtempo.data.io.storage import from_dataset

        return from_dataset(dataset)

    def name_cell(self, cell: int | np.integer) -> str:
        """A cell in the user's labels, for a message."""
        return f"person '{self.persons[self.person[cell]]}' on item '{self.items[self.item[cell]]}'"

    def __repr__(self) -> str:
        return f"<ResponseData: {views.headline(self)}>"

    def _repr_html_(self) -> str:
        return views.preview(self)


def _present(values: NDArray[np.floating]) -> NDArray[np.bool_] | slice:
    """Index the values that are not NaN; a slice, which copies nothing, if that is all of them."""
    missing = np.isnan(values)
    return ~missing if missing.any() else slice(None)


def cell_order(person: NDArray[np.integer], item: NDArray[np.integer]) -> NDArray[np.intp] | None:
    """The stable order by person and then item, or None if the cells have it already."""
    if ((person[1:] > person[:-1]) | ((person[1:] == person[:-1]) & (item[1:] >= item[:-1]))).all():
        return None
    return np.argsort(person.astype(np.int64) << 32 | item, kind="stable")


def _renumbering(kept: NDArray[np.intp], size: int) -> NDArray[np.int32]:
    new = np.full(size, -1, dtype=np.int32)
    new[kept] = np.arange(len(kept))
    return new
