"""Scoring the options that people chose."""

import math
import os
import re
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import joined, use
from irtempo.data.io.draft import MOST_NAMED, Draft
from irtempo.data.io.numbers import BLANKS, SCORES, declaring
from irtempo.data.io.rules import RESPONSE_FIELDS, Rules
from irtempo.data.io.tables import read_table
from irtempo.data.io.values import Values
from irtempo.data.labels import as_text, locate
from irtempo.data.names import candidates, numbers_in, plain
from irtempo.data.records import OPTION
from irtempo.data.response_data import ResponseData
from irtempo.errors import DataError, counted, listed

_SEVERAL = re.compile(r"\s*[|,;/]\s*|\s+or\s+|\s+", re.IGNORECASE)
_NO_OPTION = set(BLANKS) - {"none"}  # "None" can be an option


def number_options(table: pd.DataFrame) -> tuple[NDArray[np.float32], list[str]]:
    """Each cell's place in a list of the different options, NaN where it is empty, and that list.

    Options are alike whatever their letter case, and 2 is 2.0.
    """
    cells = pd.concat([column.astype("str") for _, column in table.items()], ignore_index=True)
    positions, distinct = cells.factorize()
    options: dict[str, tuple[int, str]] = {}
    places = [
        options.setdefault(text.casefold(), (len(options), text))[0] if text else np.nan
        for text in map(_option, distinct)
    ]
    numbers = np.array([*places, np.nan], dtype=np.float32)[positions].reshape(table.shape[::-1]).T
    return np.ascontiguousarray(numbers), [text for _, text in options.values()]


def refuse_unscored(values: Values, column: Hashable) -> None:
    """Refuse responses that are mostly words or letters, for which no code is the cure."""
    texts = {
        str(x).strip() for x, number in zip(values.cells, values.numbers, strict=True) if number == math.inf
    }
    marks = {str(x).strip() for x in values.cells if str(x).strip().lower() in SCORES}
    lone_mark = len(marks) == 1 and len(values.distinct) == len(texts) + 1  # "right", beside "left"
    shown = sorted(texts | marks if lone_mark else texts)
    if len(shown) > 1 and (values.kind == "text" or lone_mark):
        alike = joined(" or ", [use(key=text) for text in shown])
        raise DataError(
            f"The responses, as in column '{column}', are options such as {listed(shown, 4)}, and not marks. "
            "Give the right options with " + use(key=...) + "; it takes a file with the columns "
            "item and key, or the name of a key row or column."
            + (" If one of them is right on every item, pass " + alike + "." if len(shown) == 2 else "")
        )


def item_keys(key: Any, items: pd.Index, options: list[str], draft: Draft) -> list[list[Any]]:
    """For each item, what the user's key gives it."""
    known = {text.casefold() for text in options}
    if np.isscalar(key) or isinstance(key, os.PathLike):
        key = _key_in_text(str(key), items, known)
    if isinstance(key, pd.DataFrame):
        key = _key_in_table(key, items, known)
    if not isinstance(key, Mapping | pd.Series):
        if len(key := list(key)) != len(items):
            raise DataError(f"The key has {len(key):,} entries for {counted(len(items), 'item')}.")
        key = dict(zip(items, key, strict=True))
    labels, rights = [label for label, _ in key.items()], [right for _, right in key.items()]
    keys: list[list[Any]] = [[] for _ in items]
    positions = _places(labels, items)
    if (positions < 0).all():
        raise DataError(f"The key is for the items {listed(labels)}, but the data have {listed(items)}.")
    for position, right in zip(positions, rights, strict=True):
        if position >= 0:
            keys[position] += list(right) if pd.api.types.is_list_like(right) else [right]
    if unknown := [label for label, position in zip(labels, positions, strict=True) if position < 0]:
        draft.say(
            f"The key's entries for {listed(unknown, MOST_NAMED)} are not used: there are no such items."
        )
    return keys


def _places(labels: Iterable[Any], items: pd.Index) -> NDArray[np.intp]:
    """The item of each label: as it is written, or else in any letter case, or else by its bare number."""
    found = locate(labels := list(labels), items)
    forms: list[Callable[[Any], str]] = [plain]
    if any(all(str(label).isdigit() for label in side) for side in (labels, items)):
        forms.append(lambda label: str(numbers_in(label)))
    for form in forms:
        if (found < 0).all() and len(set(known := list(map(form, items)))) == len(items):
            found = locate(list(map(form, labels)), known)
    return found


def _key_in_text(text: str, items: pd.Index, options: set[str]) -> pd.DataFrame | list[str]:
    """The key in a file, or one option for all items, or a letter or digit for each."""
    path = Path(text).expanduser()
    is_file = os.path.exists(path)  # noqa: PTH110 - Path raises on a key too long for a file name
    if not is_file and _option(text).casefold() in options:
        return [text] * len(items)
    if is_file:  # without labels, its first line is no header
        is_short = path.is_file() and path.stat().st_size < 20 * len(items)
        text = path.read_text("utf-8-sig", "replace") if is_short else ""
    entries = re.findall(r'[^\s,;"]+', text)
    entries = list(entries[0]) if len(entries) == 1 else entries
    if len(entries) == len(items) and 2 * sum(entry.casefold() in options for entry in entries) > len(items):
        return entries
    if not is_file:
        raise DataError(f"The key '{text}' is not a file, nor a row or a column of the table.")
    return read_table(path)


def column_keys(column: pd.Series, item: NDArray[np.integer], items: int) -> tuple[list[list[Any]], NDArray]:
    """The keys in a column with a row for each cell, and which is each cell's: its item's, if they agree."""
    places, texts = number_options(column.to_frame())
    place = np.nan_to_num(places.ravel(), nan=len(texts)).astype(np.intp)
    known = pd.DataFrame({"item": item, "place": place})[place < len(texts)].drop_duplicates()
    keys: list[list[Any]] = [[] for _ in range(items)]
    for one, own in known.drop_duplicates("item", keep=False).itertuples(index=False):
        keys[one] = [texts[own]]
    varies = np.bincount(known["item"], minlength=items) > 1  # options shuffled for each person
    return [*keys, *([text] for text in texts), []], np.where(varies[item], items + place, item)


def scored(
    raw: ResponseData, options: list[str], keys: list[list[Any]], key_of_cell: NDArray, draft: Draft
) -> ResponseData:
    """Turn places in `options` into marks, and keep the options. The draft's rules are recoded to match.

    The first `keys` are those of the items; `key_of_cell` may point to further ones.
    """
    rules, size = draft.rules, len(options) + 1
    chosen = np.nan_to_num(raw.response, nan=len(options)).astype(np.intp)
    places = {text.casefold(): place for place, text in enumerate(options)}
    rights = [tuple(dict.fromkeys(text for entry in key for text in _split(entry, places))) for key in keys]
    pairs = [
        k * size + places[t.casefold()] for k, key in enumerate(rights) for t in key if t.casefold() in places
    ]
    right = np.isin(key_of_cell.astype(np.int64) * size + chosen, pairs)

    # The user's codes are for options, and could be mistaken for marks.
    own: dict[str, Any] = {name: name for name in RESPONSE_FIELDS}
    draft.rules = replace(rules, **own, lowest_code=0)
    code, words = np.full(size, np.nan), draft.rules.words(RESPONSE_FIELDS)
    for name in RESPONSE_FIELDS:
        declared = {_option(entry).casefold() for entry in rules.codes(name)}
        code[[place for text, place in places.items() if text in declared]] = words[name]
    is_option = np.isnan(code) & np.array([*(text.casefold() not in _NO_OPTION for text in options), False])
    answered, keyed = is_option[chosen], np.array([bool(key) for key in rights])[key_of_cell]
    if not (right & answered).any():
        shown = dict.fromkeys(text for key in rights for text in key)
        raise DataError(
            f"No response matches the key: it has {listed(shown)}, and they are {listed(options)}."
        )

    _refuse_shifted([text for text, real in zip(options, is_option, strict=False) if real], rights, answered)
    response = np.where(answered, right, code[chosen])
    if (unkeyed := answered & ~keyed).any():
        response[unkeyed] = _as_marks(raw, options, chosen, unkeyed, answered & keyed, draft)
    kept = np.where(answered & keyed, chosen, -1)
    option = pd.Categorical.from_codes(kept, pd.Index(options, dtype="str")).remove_unused_categories()
    _doubt_codes(option.categories, rights, draft, rules)
    columns = raw.columns.rename(columns={OPTION: f"{OPTION}_extra"}).assign(**{OPTION: option})
    spelt = [
        tuple(options[places[t.casefold()]] if t.casefold() in places else t for t in key) for key in rights
    ]
    return replace(
        raw, response=response.astype(np.float32), columns=columns, key=tuple(spelt[: len(raw.items)])
    )


def _refuse_shifted(options: list[str], rights: list[tuple[str, ...]], answered: NDArray[np.bool_]) -> None:
    """Refuse a key that numbers the options from 0 where the responses do so from 1, or the reverse."""
    used, right = (
        Values(list(texts), set()).distinct for texts in (options, {t for key in rights for t in key})
    )
    if len(used) > 12 or answered.sum() < 50 or not all(isinstance(x, float) for x in used | right):
        return
    for shift in (1, -1):
        if not right <= used and {float(x) + shift for x in right} <= used and min(used | right) == 0:
            raise DataError(
                f"The key has the options {listed(f'{x:g}' for x in sorted(right))}, but the responses are "
                f"{listed(f'{x:g}' for x in sorted(used))}. Number the options alike in both."
            )


def _as_marks(
    raw: ResponseData, options: list[str], chosen: NDArray, cells: NDArray, keyed: NDArray, draft: Draft
) -> NDArray[np.float64]:
    """The responses to items without a key, if they are marks: numbers, with a 0 that no option is."""
    numbers = Values([*options, None], set()).numbers
    marks, items = numbers[chosen[cells]], raw.item[cells]
    fine = pd.Series(np.where(np.isfinite(marks), marks, -1)).groupby(items).agg(["min", "max"])
    is_marks = (fine["min"] == 0) | ((fine["min"] == 1) & (fine["max"] == 1))
    used = numbers[np.unique(chosen[keyed])]
    if np.isinf(used).all():  # beside letters, any number is a mark
        is_marks = fine["min"] >= 0
    if (lacking := fine.index[~is_marks | (used == 0).any()]).size:
        raise DataError(f"The key has no right option for the items {listed(raw.items[lacking])}. Add them.")
    draft.say(f"The items {listed(raw.items[fine.index], MOST_NAMED)} have no key, and are read as marks.")
    return marks


def _doubt_codes(options: pd.Index, rights: list[tuple[str, ...]], draft: Draft, rules: Rules) -> None:
    """Point to numbers among the options that stand apart from all the right ones, as 9 does from 1 to 4."""
    used, right = (Values(list(texts), set()) for texts in (options, {t for key in rights for t in key}))
    if len(options) > 12 or not used.numeric.size:
        return
    odd = list(np.sort(used.numeric))
    if right.numeric.size:
        apart = (np.diff(odd, prepend=odd[0]) > 1) & (np.array(odd) > right.numeric.max())
        odd = [
            x for x, out in zip(odd, apart.cumsum(), strict=True) if out or x < min(right.numeric.min(), 0.5)
        ]
    if odd:
        draft.doubt(
            "codes",
            f"The responses {listed(f'{x:g}' for x in odd)} stand apart from the other options, "
            "and are scored "
            "wrong. If they stand for 'no answer', pass " + declaring("missing_response", odd, rules) + ".",
        )


def _key_in_table(table: pd.DataFrame, items: pd.Index, options: set[str]) -> pd.Series | list[Any]:
    """The key in a table with a row for each item, or with a column for each."""

    def fit(cells: Iterable[Any]) -> float:
        return float(np.mean([set(map(str.casefold, _split(x, options))) <= options for x in cells]))

    if 2 * (_places(table.columns, items) >= 0).sum() > max(table.shape[1], 4 * (len(table) > 3)) or (
        len(table) == 1 < table.shape[1] - 1
    ):
        return pd.Series({name: column.tolist() for name, column in table.items()})
    label = next(iter(candidates("item", table.columns)), None)
    if label is None and table.shape[1] > 1:
        label = table.columns[0]
    others = [name for name in table.columns if name != label]
    named = [name for name in others if plain(name).rstrip("0123456789") == "key"]
    # Points for each item can pass for options, but are no answer and seldom vary.
    rivals = [name for role in ("key", "answer", "mark") for name in candidates(role, others)]
    named = named or sorted(rivals, key=lambda name: (fit(table[name]) < 0.5, table[name].nunique() < 2))[:1]
    if not named and len(others) != 1:
        raise DataError(f"None of the key's columns {listed(table.columns, 12)} is called 'key'. Rename one.")
    rights = table[named or others].to_numpy(dtype=object).tolist()
    if label is None and table.index.name == "line":
        return rights
    labels: Iterable[Any] = table.index if label is None else table[label]
    if label is not None and _places([label], items)[0] >= 0:  # a file without a header
        return pd.Series([named or others, *rights], index=as_text([label, *labels]))
    return pd.Series(rights, index=as_text(labels))


def _option(cell: Any) -> str:
    """An option as text; empty for none."""
    text = "" if pd.isna(cell) else " ".join(str(cell).split())
    return re.sub(r"^(-?[0-9]+)[.,]0+$", r"\1", text)


def _split(entry: Any, places: Container[str]) -> list[str]:
    """The options in an entry of the key: several if it reads A|B or AB, and nobody chose just that."""
    text = _option(entry)
    if text.casefold() in places and text.casefold() not in _NO_OPTION:
        return [text]
    if text.casefold() in _NO_OPTION:
        return []
    if "|" in text:
        return [_option(part) for part in text.split("|") if part.strip()]
    for parts in (_SEVERAL.split(text), list(text) if text.isalpha() else [text]):
        if all(part.casefold() in places for part in parts):
            return parts
    return [text]
