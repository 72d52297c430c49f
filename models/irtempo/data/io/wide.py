"""Tables with a row for each person and a column for each item."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from irtempo.advice import use
from irtempo.data.io import durations, exports, keys, layout
from irtempo.data.io.cleaning import UNSTATED, clean
from irtempo.data.io.draft import MOST_NAMED, Columns, Draft
from irtempo.data.io.numbers import raw_responses
from irtempo.data.io.rules import RESPONSE_FIELDS, Rules, require_size
from irtempo.data.io.sheets import Sheet, aligned, sheet_of, time_sheet_of
from irtempo.data.io.sparse import BLOCK, dense, is_sparse, stacked, unstacked
from irtempo.data.io.tables import typed
from irtempo.data.labels import as_index, locate, require_distinct
from irtempo.data.names import USUAL, find_column
from irtempo.data.records import Status
from irtempo.data.response_data import ResponseData
from irtempo.errors import DataError, counted, listed

type Wide = pd.DataFrame | ArrayLike | None

_DASHES = ["-", "\N{EN DASH}", "\N{EM DASH}"]


def from_wide(responses: Wide, times: Wide, rules: Rules) -> ResponseData:
    """Check a table of responses and one of times, either of which may be missing."""
    tables = [_as_table(responses, "responses"), _as_table(times, "times")]
    if tables[0] is not None and tables[1] is not None:
        for k, values in enumerate((responses, times)):
            if not isinstance(values, pd.DataFrame):
                tables[k] = _labelled_like(tables[k], tables[1 - k])
    drafts = [Draft(table, Columns(), rules) for table in tables if table is not None]
    if not drafts:
        raise DataError("Give responses, times or both.")
    if responses is None:
        drafts[0].columns = Columns(response=None)
    return read_wide(*drafts, declared=True)


def read_wide(draft: Draft, times: Draft | None = None, *, declared: bool = False) -> ResponseData:
    """Check a wide table, and perhaps a second one of its times.

    If they are `declared` to be of responses and of times, the index labels the persons and every column is
    an item unless its values say otherwise.
    """
    exports.adapt_wide(draft)
    draft.select_rows()
    if times is not None:
        draft.columns = replace(draft.columns, time=None, time_columns=None)
    sheet = sheet_of(draft, declared=declared)
    require_size(len(sheet.persons) * len(sheet.pairs))
    timing = sheet
    if times is not None:
        times.columns = replace(times.columns, response=None, response_columns=None)
        timing = time_sheet_of(times, sheet, declared=declared)
    answered, timed = sheet.columns("response"), timing.columns("time")
    found = [
        f"{what} in {listed(names, 3)}"
        for what, names in (("responses", answered), ("times", timed))
        if names
    ]
    draft.say(f"The {counted(len(sheet.pairs), 'item')}: {'; '.join(found)}.")

    key = sheet.key if sheet.key is not None else draft.rules.key
    scoring = bool(answered) and (key is not None or bool(draft.cell_keys))
    if answered and not scoring:
        keys.refuse_unscored(draft.sample.pooled(answered), answered[0])
        layout.refuse_times_as_responses(draft, answered, list(draft.table.columns))
    declared_codes = {code for name in RESPONSE_FIELDS for code in draft.rules.codes(name)}
    dashes = [dash for dash in _DASHES if dash not in declared_codes]
    own_rules = draft.rules
    draft.rules = replace(own_rules, skipped_code=[*own_rules.codes("skipped_code"), *dashes])
    raw, options, dash = _cells(sheet, timing, dashes, scoring=scoring)
    if options is not None:
        raw = _scored(raw, options, key, sheet)
    _settle_dashes(raw, dash, draft)

    blanks = len(raw.persons) * len(raw.items) - len(raw.item)
    if blanks and ("wrong" in (own_rules.skipped, own_rules.not_reached, own_rules.timed_out)):
        draft.doubt(
            "blanks",
            f"{blanks:,} blank cells count as not presented, and are not scored wrong. If everyone was given "
            "every item, pass " + use(all_presented=True) + ".",
        )
    if sheet.others:
        draft.say(f"Kept as covariates, outside the model: {listed(sheet.others, MOST_NAMED)}.")
        others = dense(draft.table[sheet.others])
        others = typed(others, decimal=draft.rules.decimal) if draft.from_file else others.rename(columns=str)
        raw = replace(raw, covariates=others.set_axis(raw.persons))
    return clean(raw, draft, raw.item, blanks_presented=draft.rules.all_presented)


def _cells(
    sheet: Sheet, timing: Sheet, dashes: list[str], *, scoring: bool
) -> tuple[ResponseData, list[str] | None, NDArray[np.bool_]]:
    """The raw cells that hold anything, the options if `scoring`, and which cells hold a dash."""
    draft, items = sheet.draft, sheet.items
    answered, timed = (
        _part(one.draft.table, one.columns(role)) for one, role in ((sheet, "response"), (timing, "time"))
    )
    response_places = np.flatnonzero([pair.response is not None for pair in sheet.pairs])
    time_places = np.flatnonzero([pair.time is not None for pair in sheet.pairs])
    if timing is not sheet:
        timed, time_places = aligned(timing, timed, sheet)
    wanted = np.ones(len(items), dtype=bool)
    if draft.rules.leave_out is not None:
        wanted[draft.rules.places("leave_out", items)] = False
        draft.say(f"Items left out, as they are not wanted: {listed(items[~wanted], MOST_NAMED)}.")
        answered, response_places = (
            answered.loc[:, wanted[response_places]],
            response_places[wanted[response_places]],
        )

    clock, step = draft.rules.time_kind in durations.CLOCKS, max(BLOCK // len(items), 1)
    options = None

    def responses_in(table: pd.DataFrame) -> NDArray:
        nonlocal options
        if not scoring:
            return raw_responses(table, draft.rules)
        numbers, options = keys.number_options(table)
        return numbers

    def times_in(table: pd.DataFrame) -> NDArray:
        numbers, draft.rules = durations.read_times(table, draft.rules, clock=clock)
        return numbers

    numeric = not scoring and _is_numeric(answered)
    responses = _in_blocks(answered, responses_in, step, whole=not numeric)
    times = _in_blocks(dense(timed) if clock else timed, times_in, step, whole=not _is_numeric(timed))
    blocks: list[list[Any]] = []
    for start, response, time in zip(range(0, len(answered), step), responses, times, strict=False):
        shape = min(step, len(answered) - start), len(items)
        response, time = _spread(response, response_places, shape), _spread(time, time_places, shape)
        presented = np.full(shape, draft.rules.all_presented)
        for matrix in (response, time):
            if matrix is not None:
                presented |= ~np.isnan(matrix)
        complete = bool(presented.all())
        person = np.repeat(np.arange(start, start + shape[0], dtype=np.int32), presented.sum(axis=1))
        item = np.broadcast_to(np.arange(shape[1], dtype=np.int32), shape)[presented]
        blocks.append(
            [
                person,
                item,
                *(m if m is None else m.ravel() if complete else m[presented] for m in (response, time)),
            ]
        )
    if not blocks:
        raise DataError("The data hold no responses and no times.")
    cells: list[Any] = []
    while blocks[0]:  # one array at a time, which frees its blocks
        arrays = [block.pop(0) for block in blocks]
        cells.append(arrays[0] if len(arrays) == 1 or arrays[0] is None else np.concatenate(arrays))
    person, item, response, time = cells
    status = np.full(len(item), UNSTATED, np.int8)
    raw = ResponseData.from_cells(sheet.persons, items, person, item, response, time, status)
    if clock and timed.shape[1]:
        draft.say(durations.CLOCKS[str(draft.rules.time_kind)])
        cut = np.isin(raw.item, time_places)
        raw.time[cut] = durations.differences(
            raw.time[cut], raw.person[cut], raw.item[cut], str(draft.rules.time_kind)
        )
    if not wanted.all():
        raw = replace(raw.subset(items=wanted), exclusions=())
    if options is not None:
        return raw, options, np.isin(raw.response, [k for k, text in enumerate(options) if text in dashes])
    words = draft.rules.words(RESPONSE_FIELDS)
    return (
        raw,
        None,
        np.zeros(0, bool) if numeric else np.isin(raw.response, [words[dash] for dash in dashes]),
    )


def _in_blocks(
    table: pd.DataFrame, convert: Callable[[pd.DataFrame], NDArray], step: int, *, whole: bool
) -> Iterator[NDArray | None]:
    """A table's numbers, `step` rows at a time, so that memory follows the cells present.

    Text is converted `whole`, because one number can settle the decimal mark of another.
    """
    starts = range(0, len(table), step)
    if not table.shape[1]:
        yield from repeat(None)
    elif not whole:
        yield from (convert(table.iloc[start : start + step]) for start in starts)
    elif is_sparse(table):
        stack = stacked(table)
        yield from unstacked(convert(stack).ravel(), stack.index, step)
    else:
        yield from np.split(convert(table), starts[1:])


def _is_numeric(table: pd.DataFrame) -> bool:
    return all(map(pd.api.types.is_numeric_dtype, table.dtypes))


def _part(table: pd.DataFrame, names: list[Hashable]) -> pd.DataFrame:
    return table if names == table.columns.tolist() else table[names]


def _spread(values: NDArray | None, places: NDArray[np.intp], shape: tuple[int, int]) -> NDArray | None:
    """Columns moved to their items' places."""
    if values is None or np.array_equal(places, np.arange(shape[1])):
        return values
    matrix = np.full(shape, np.nan, dtype=values.dtype)
    matrix[:, places] = values
    return matrix


def _scored(raw: ResponseData, options: list[str], key: Any, sheet: Sheet) -> ResponseData:
    draft = sheet.draft
    if key is not None:
        return keys.scored(raw, options, keys.item_keys(key, raw.items, options, draft), raw.item, draft)
    names = [draft.cell_keys[sheet.pairs[k].response] for k in locate(raw.items, sheet.items)]
    column = pd.Series(draft.table[names].to_numpy()[raw.person, raw.item])
    return keys.scored(raw, options, *keys.column_keys(column, raw.item, len(raw.items)), draft)


def _settle_dashes(raw: ResponseData, dash: NDArray[np.bool_], draft: Draft) -> None:
    """A few dashes among a person's answers are items left unanswered; many are items never given."""
    if not dash.any():
        return
    raw.response[dash] = np.nan
    if draft.dash_is_wrong:
        raw.response[dash], raw.status[dash] = 0, Status.SKIPPED
        draft.say(f"A dash is a skipped item, which earned no marks: {counted(dash.sum(), 'cell')}.")
        return
    active = np.bincount(raw.person[~np.isnan(raw.response)], minlength=len(raw.persons)) > 0
    dash = dash & active[raw.person]
    if draft.rules.all_presented or not dash.any():
        return
    if 4 * dash.sum() > np.count_nonzero(active[raw.person]):
        draft.say("There are so many dashes that they count as blanks, for items that were not presented.")
        return
    raw.status[dash] = Status.SKIPPED
    if draft.rules.skipped == "recorded":
        draft.doubt(
            "blanks",
            "A dash is taken as a skipped item, without a response: "
            f"{counted(dash.sum(), 'cell')}, first for "
            f"{raw.name_cell(dash.argmax())}. To score them wrong pass "
            + use(skipped="wrong")
            + "; if they were not presented, "
            + use(missing_response="-")
            + ".",
        )


def _as_table(values: Wide, what: str) -> Any:
    if values is None:
        return None
    if not isinstance(values, pd.DataFrame):
        array = values if isinstance(values, np.ndarray) else np.asarray(values, dtype=object)
        if array.ndim != 2:
            raise DataError(f"The {what} must be a table of persons by items, but have shape {array.shape}.")
        require_size(array.size)
        return pd.DataFrame(array, as_index(array.shape[0]), as_index(array.shape[1]), copy=False)
    require_size(values.size)
    table = values.set_axis(as_index(values.index, values.index.name)).set_axis(
        as_index(values.columns), axis=1
    )
    require_distinct(table.columns, f"items in the {what}")
    return table


def _labelled_like(table: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    if (person := find_column(other.columns, USUAL["person"])) is not None and table.shape != other.shape:
        other = other.set_index(person)
    if table.shape != other.shape:
        raise DataError(
            f"Responses and times must have the same shape, but have {table.shape} and {other.shape}."
        )
    return table.set_axis(other.index).set_axis(other.columns, axis=1)
