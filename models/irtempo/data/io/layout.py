"""Which columns of a wide table are items and which hold their times, by names and values."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data.io.draft import MOST_NAMED, Draft
from irtempo.data.io.pairing import (
    Pair,
    chosen_pairs,
    family,
    is_mark_name,
    is_time_name,
    key_columns,
    numbered_series,
    pair_columns,
    response_stems,
    without_part,
)
from irtempo.data.io.values import Sample, Values
from irtempo.data.names import (
    describes_persons,
    numbers_in,
    plain,
)
from irtempo.errors import DataError, listed


def find_items(draft: Draft, names: Sequence[Hashable], *, declared: bool = False) -> list[Pair]:
    """The items among some columns: those that the user chose, or else by their names and values.

    If the columns are `declared` to be responses, all are items unless some are plainly times.
    """
    columns, sample = draft.columns, draft.sample
    if columns.response_columns is not None or columns.time_columns is not None:
        pairs = chosen_pairs(names, columns.response_columns, columns.time_columns)
        if columns.time_columns is None:
            timers = draft.timers or {p.response: p.time for p in _paired_by_values(draft, names, quiet=True)}
            pairs = [pair._replace(time=pair.time or timers.get(pair.response)) for pair in pairs]
        return pairs
    pairs = [Pair(name, name, timer) for name, timer in draft.timers.items()] or pair_columns(names)
    times = sample.pooled([pair.time for pair in pairs])
    if pairs and times.binary and len(times.numeric) >= 20:  # T1 and T2 may be a second part
        pairs = []
    if pairs := pairs or _paired_by_values(draft, names):
        return _with_untimed(sample, names, pairs)
    if declared:
        return [Pair(name, name, None) for name in names]
    return _unpaired(draft, names)


def _paired_by_values(draft: Draft, names: Sequence[Hashable], *, quiet: bool = False) -> list[Pair]:
    """Columns of amounts whose names go with those of columns of responses, as Q1E goes with Q1A."""
    sample = draft.sample
    groups: dict[str, dict[Hashable, Hashable]] = {}  # by what their names share, and then by what differs
    for name in names:
        if numbers_in(name):
            groups.setdefault(re.sub("[0-9]+", "#", plain(name)), {})[numbers_in(name)] = name
        elif len(words := re.split(r"[\W_]+", str(name).casefold().strip("()[]"))) > 1:
            groups.setdefault("*" + words[-1], {})["".join(words[:-1])] = name
            groups.setdefault(words[0] + "*", {})["".join(words[1:])] = name
        if not numbers_in(name):
            groups.setdefault("*", {})[plain(name)] = name
    groups = {shared: group for shared, group in groups.items() if len(group) > 1}
    if len(groups) < 2 or draft.columns.time is None:
        return []
    pooled = {shared: sample.pooled(list(group.values())) for shared, group in groups.items()}
    matches = {
        (answers, times): [Pair(name, name, timed[part]) for part, name in answered.items() if part in timed]
        for times, timed in groups.items()
        if times != "*" and pooled[times].kind == "amounts"
        for answers, answered in groups.items()
        if answers != times and timed.keys() <= answered.keys() and 2 * len(timed) >= len(answered)
    }
    matches = {
        shared: pairs
        for shared, pairs in matches.items()
        if sample.pooled([pair.response for pair in pairs]).kind in ("codes", "text")
    }
    if not matches:
        return []
    pairs, *rivals = matches.values()
    answered, timed = ([getattr(pair, role) for pair in pairs] for role in ("response", "time"))
    if rivals or not _skewed(sample.pooled(timed).numeric):
        if quiet:
            return []
        raise DataError(_which_times(names, list(matches.values())))
    if not quiet:
        draft.doubt(
            "columns",
            f"By their values, the columns {listed(timed, 3)} are taken as the times of "
            f"{listed(answered, 3)}. "
            "Confirm that with "
            + _choice(names, pairs)
            + "; if they are not times, pass "
            + use(time=None)
            + ".",
            timed,
        )
    return pairs


def _skewed(amounts: NDArray[np.float64]) -> bool:
    """Whether amounts lean to the right as durations do, and ratings of confidence do not."""
    if (amounts := amounts[amounts > 0]).size < 30:
        return True
    return bool(np.mean((amounts - amounts.mean()) ** 3) > 0.4 * amounts.std() ** 3)


def _which_times(names: Sequence[Hashable], matches: list[list[Pair]]) -> str:
    message = "The names do not say which columns are responses and which are their times. Pass "
    for pairs in matches[:4]:
        message = message + _choice(names, pairs) + " or "
    return message + use(response_columns=shortened([p.response for p in matches[0]], names), time=None) + "."


def _choice(names: Sequence[Hashable], pairs: list[Pair]) -> str:
    return use(
        response_columns=shortened([pair.response for pair in pairs], names),
        time_columns=shortened([pair.time for pair in pairs], names),
    )


def shortened(some: Sequence[Hashable], names: Sequence[Hashable]) -> list[Hashable]:
    """Names for advice, with a pattern for each series that one matches exactly."""
    series: dict[str, list[Hashable]] = {}
    for name in some:
        series.setdefault(re.sub("[0-9]+", "#", str(name)), []).append(name)
    short: list[Hashable] = []
    for shape, members in series.items():
        patterns = [shape.replace("#", "*"), shape.replace("#", "*[0-9]")] * (len(members) > 2)
        exact = (
            p for p in patterns if [n for n in names if fnmatchcase(str(n).lower(), p.lower())] == members
        )
        short += [pattern] if (pattern := next(exact, None)) else members
    return short


def _with_untimed(sample: Sample, names: Sequence[Hashable], pairs: list[Pair]) -> list[Pair]:
    """Paired columns, and those named like them that hold responses too."""
    items = {pair.response: pair for pair in pairs}
    times = {pair.time for pair in pairs}
    response_families, time_families = set(map(family, items)), set(map(family, times))
    for name in names:
        if name in items or name in times:
            continue
        if family(name) in time_families:
            raise DataError(f"The time column '{name}' has no response column. Add one, or remove it.")
        if family(name) in response_families and not _unlike(sample[name], sample.pooled(list(items))):
            label = name if pairs[0].label == pairs[0].response else response_stems(name)[-1]
            items[name] = Pair(label, name, None)
    return [items[name] for name in names if name in items]


def _unlike(own: Values, responses: Values) -> bool:
    """Whether a column holds free text or amounts, where responses are a few codes or options."""
    few = len(responses.distinct) <= 12
    return few and own.kind != "codes" and len(own.distinct) > 5 and own.share_among(responses.distinct) < 0.3


def _unpaired(draft: Draft, names: Sequence[Hashable]) -> list[Pair]:
    """Responses alone, or times alone: numbered columns, or else all that hold such values."""
    sample = draft.sample
    in_series = {name for series in numbered_series(names) for name in series}
    series = [name for name in names if name in in_series]
    timed = [name for name in series if is_time_name(name)]
    if timed and not (sample.pooled(timed).binary and len(sample.pooled(timed).numeric) >= 20):
        if len(timed) < len(series):
            raise DataError(
                f"The time columns {listed(timed, 3)} cannot be paired with response columns by name. "
                "Choose them with " + use(response_columns=...) + " and " + use(time_columns=...) + "."
            )
        return [Pair(name, None, name) for name in series]
    marks = [name for name in series if is_mark_name(name)]
    if marks and draft.rules.key is None and set(map(numbers_in, marks)) == set(map(numbers_in, series)):
        series = marks  # and not the answers beside them
    keys = {name for group in numbered_series(series) for name in key_columns(group, names).values()}
    series = [name for name in series if name not in keys]
    series = series or _sharing_codes(sample, [name for name in names if not describes_persons(name)])
    if not series:
        raise DataError(f"None of the columns {listed(names, 12)} is recognised as an item.")
    if draft.columns.response is None:
        return [Pair(name, None, name) for name in series]
    if odd := [name for name in series if sample[name].kind not in ("codes", "blank")]:
        usual = Counter(sample[name].kind for name in series).most_common(1)[0][0]
        if typical := [name for name in series if sample[name].kind == usual and usual != "amounts"]:
            responses = sample.pooled(typical)
            series = [name for name in series if name not in odd or not _unlike(sample[name], responses)]
    families = numbered_series(series)
    if draft.columns.time is not None and len(families) == 2 and len(families[0]) == len(families[1]):
        one, other = (sample.pooled(members).distinct for members in families)
        if not (one <= other or other <= one) or len(one | other) > 2 * min(len(one), len(other)):
            pairs = [Pair(a, a, b) for a, b in zip(*families, strict=True)]
            draft.doubt(
                "columns",
                f"Both {listed(families[0], 2)} and {listed(families[1], 2)} are taken as responses. If the "
                "second series holds times, pass "
                + _choice(names, pairs)
                + "; if it holds neither, "
                + use(response_columns=shortened(families[0], names), time=None)
                + ".",
            )
    return [Pair(name, name, None) for name in series]


def _sharing_codes(sample: Sample, names: list[Hashable]) -> list[Hashable]:
    """Of columns with nothing in common by name, those that mostly hold the codes which most of them use."""
    uses = Counter(entry for name in names for entry in sample[name].distinct)
    codes = {entry for entry, count in uses.items() if 2 * count > len(names)}
    if len(names) < 4 or len(sample.rows) < 10 or not 2 <= len(codes) <= 12:
        return names
    return [name for name in names if sample[name].share_among(codes) >= 0.1]


def refuse_times_as_responses(draft: Draft, answered: list[Hashable], names: Sequence[Hashable]) -> None:
    """Refuse whole columns of amounts among the responses, for which no list of codes is the cure."""
    if draft.rules.highest_code is not None:
        return
    amounts = []
    for name in (
        answered if draft.sample.pooled(answered).kind != "codes" or len(answered) < 40 else answered[::-7]
    ):
        values = draft.sample[name]
        if values.kind == "amounts" and ((values.numeric % 1).any() or np.median(values.numeric) > 100):
            amounts.append(name)
    if len(amounts) > 1 and len(draft.table) > 2:
        raise DataError(
            f"The columns {listed(amounts, 3)} hold amounts such as "
            f"{draft.sample[amounts[0]].numeric[0]:g}, which "
            "cannot be responses: those are whole numbers from 0. If they are times, pass "
            + (
                use(time_columns=shortened(amounts, names))
                if amounts == answered
                else use(response_columns=..., time_columns=...)
            )
            + "."
        )


def without_totals(draft: Draft, pairs: list[Pair]) -> list[Pair]:
    """The items, less those that sum up others or whose names and values are not an item's."""
    answered = [pair.response for pair in pairs if pair.response is not None]
    if len(answered) < 3:
        return pairs
    main, size = Counter(map(family, answered)).most_common(1)[0]
    strangers = [name for name in answered if family(name) != main or size == 1]
    usual = draft.sample.pooled(answered[1:-1]).numeric.max(initial=1)
    strangers += [
        name for name in (answered[0], answered[-1]) if draft.sample[name].numeric.max(initial=0) > usual
    ]
    if not strangers:
        return pairs
    marks = draft.sample.matrix(answered)
    marks = np.where(np.isfinite(marks), marks, 0)
    top = marks.max(axis=0)
    usual = min(np.median(top), np.median(top[[family(name) == main for name in answered]]))
    large = (top > max(usual, 1)) | (marks % 1 != 0).any(axis=0)
    # Options cannot be summed before they are scored, so beside them a wide range is enough.
    options = draft.rules.key is not None or draft.sample.pooled(answered).kind == "text"
    totals = [
        name
        for k, name in enumerate(answered)
        if large[k] and name in strangers
        if describes_persons(name)
        or (options and family(name) != main and len(np.unique(marks[:, k])) > max(usual + 1, 4))
        or _is_total(marks[:, k], marks[:, ~large])
    ]
    if totals:
        draft.say(
            f"Not items, as they sum up other columns or describe persons: {listed(totals, MOST_NAMED)}."
        )
    return [pair for pair in pairs if pair.response not in totals]


def _is_total(column: NDArray[np.float64], marks: NDArray[np.float64]) -> bool:
    """Whether a column sums all the marks, up to scale and rounding, or exactly sums some of them."""
    if len(column) < 5 or np.ptp(column) == 0 or not marks.size:
        return False
    sums = np.cumsum(np.column_stack([np.zeros(len(column)), marks]), axis=1)
    if np.ptp(sums[:, -1]) and np.corrcoef(column, sums[:, -1])[0, 1] > 0.9995:
        return True
    starts = {start.tobytes() for start in sums.T}
    if any((end - column).tobytes() in starts for end in sums.T):
        return True
    if len(column) < marks.shape[1] + 8:
        return False
    return bool(np.abs(marks @ np.linalg.lstsq(marks, column)[0] - column).max() < 1e-6)


def _may_measure(sample: Sample, name: Hashable, answered: list[Hashable]) -> bool:
    """Whether a column goes with the marks as an item would, or else it cannot be told."""
    marks = pd.DataFrame(sample.matrix(answered[:: max(len(answered) // 20, 1)]))
    own = pd.Series(sample[name].numbers)
    if np.isinf(own).any() or np.isinf(marks).any(axis=None) or len(own) < 10:
        return True
    with np.errstate(invalid="ignore", divide="ignore"):
        return not own.corr(marks.mean(axis=1), min_periods=3) < 0.15


def with_stray_items(draft: Draft, pairs: list[Pair], names: Sequence[Hashable]) -> list[Pair]:
    """Add columns of responses that stand among the items under other names, and point to those elsewhere."""
    used = {name for pair in pairs for name in pair[1:]}
    answered = [pair.response for pair in pairs if pair.response is not None]
    others = [name for name in names if name not in used and not describes_persons(name)]
    if not others or not answered:
        return pairs
    codes = draft.sample.pooled(answered).distinct
    alike = [
        name
        for name in others
        if len(draft.sample[name].distinct) > 1
        and draft.sample[name].share_among(codes) > 0.9
        and len(codes) <= 12
    ]
    places = [k for k, name in enumerate(names) if name in used]
    stems = set(map(without_part, answered))
    parts = [name for name in alike if numbers_in(name) and without_part(name) in stems]  # Q3CC beside Q3CA
    alike = [name for name in alike if name not in parts]
    within = [name for name in alike if places[0] < names.index(name) < places[-1]]
    if parts or within:
        own = {pair.response or pair.time: pair for pair in pairs}
        own |= {name: Pair(name, name, None) for name in (*parts, *within)}
        pairs = [own[name] for name in names if name in own]
        answered = [name for name in names if name in (*answered, *parts)]
    if within:
        draft.doubt(
            "columns",
            f"The columns {listed(within)} stand among the items and hold the same codes, so they "
            "are taken as "
            "items. If they are not, pass " + use(response_columns=shortened(answered, names)) + ".",
            within,
        )
    if outside := [
        name for name in alike if name not in within and _may_measure(draft.sample, name, answered)
    ]:
        every = [name for name in names if name in (*answered, *alike)]
        draft.doubt(
            "columns",
            f"The columns {listed(outside)} are kept as covariates, though they hold the same codes "
            "as the items. "
            "If they are items, pass "
            + use(response_columns=shortened(every, names))
            + "; if not, "
            + use(response_columns=shortened([name for name in every if name not in outside], names))
            + ".",
            outside,
        )
    return pairs
