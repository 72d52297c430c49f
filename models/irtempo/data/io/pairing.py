"""What the names of a wide table's columns say about its items and their times."""

import re
from collections.abc import Hashable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from irtempo.advice import use
from irtempo.data.io.draft import Choice
from irtempo.data.names import SUMMARIES, UNITS, column_for, numbers_in, plain
from irtempo.errors import DataError, listed

_UNIT = rf"(?:[\W_]*(?:{'|'.join(UNITS)})\W*)?"
_TIME = r"(?:re(?:sponse|action)[\W_]?time|times?|rt|latency|duration|seconds|secs?|ms|t)"
_RESPONSE = r"(?:responses?|resp|score|marks?|correct|answer|accuracy|acc|item|question|[yxruqi])"
# A word before or after the item's name. One or two letters need a separator or a digit beside them.
_TIME_PATTERNS = [
    rf"{_TIME}(?:[\W_]+(?:ms|s|sec|min))?[\W_]+(.+?)(?:[\W_]+(?:ms|s|sec|min)\W*)?",
    rf"(.+?)[\W_]+{_TIME}{_UNIT}\W*",
    r"(.+?)\s*[(\[](?:s|sec|seconds|ms|min|minutes)[)\]]",
    rf"{_TIME}([0-9].*?)(?:[\W_]+(?:ms|s|sec|min)\W*)?",
    rf"(.*[0-9]){_TIME}{_UNIT}",
    r"(?:time|rt)(.+)",
    r"(.+)time",
]
_RESPONSE_PATTERNS = [rf"{_RESPONSE}(?:[\W_]+|(?=[0-9]))(.+)", rf"(.+?)(?:[\W_]+|(?<=[0-9])){_RESPONSE}\W*"]
_TIME_NAMES = [re.compile(pattern, re.IGNORECASE) for pattern in _TIME_PATTERNS]
_RESPONSE_NAMES = [re.compile(pattern, re.IGNORECASE) for pattern in _RESPONSE_PATTERNS]
_KEY_NAMES, *_STAMP_NAMES = (
    [re.compile(pattern, re.IGNORECASE) for pattern in (rf"(.+?)[\W_]+{word}", rf"{word}[\W_]*(.*[0-9].*)")]
    for word in (
        r"(?:key|(?:correct|right)[\W_]?(?:answer|response))",
        r"(?:start|begin|onset)(?:[\W_]?time)?",
        r"(?:end|stop|offset)(?:[\W_]?time)?",
    )
)


class Pair(NamedTuple):
    """An item's label and its columns."""

    label: Hashable
    response: Hashable | None
    time: Hashable | None


def pair_columns(columns: Sequence[Hashable]) -> list[Pair]:
    """The items that have both columns, named like Y1 and RT1, Q1 and Q1_time, or Q1_score and time_Q1."""
    whole = {plain(column): column for column in columns}
    stems: dict[str, list[Hashable]] = {}
    for column in columns:
        for stem in _stems(column, _RESPONSE_NAMES):
            stems.setdefault(plain(stem), []).append(column)
    pairs: dict[Hashable, Pair] = {}
    for column in columns:
        for stem in _stems(column, _TIME_NAMES):
            partners = stems.get(plain(stem), [])
            scored = [name for name in partners if is_mark_name(name)]
            partners = scored or ([whole[plain(stem)]] if plain(stem) in whole else partners)
            if not partners or plain(stem) in (*SUMMARIES, "test"):
                continue
            if len(partners) > 1 or partners[0] in pairs:
                rivals = partners if len(partners) > 1 else [pairs[partners[0]].time, column]
                raise DataError(
                    f"The columns {listed(rivals)} seem to describe one item. "
                    "Choose with " + use(response_columns=...) + " and " + use(time_columns=...) + "."
                )
            keep_name = plain(stem) == plain(partners[0]) or not stem[0].isalpha()
            pairs[partners[0]] = Pair(partners[0] if keep_name else stem, partners[0], column)
            break
    return [pairs[column] for column in columns if column in pairs]


def chosen_pairs(columns: Sequence[Hashable], responses: Choice, times: Choice) -> list[Pair]:
    """The items of a wide table in which the user chose the responses, the times or both."""
    timed = chosen(times, columns, "time_columns")
    answered = chosen(responses, [column for column in columns if column not in timed], "response_columns")
    if times is None:
        known = {pair.response: pair for pair in pair_columns(columns)}
        return [known.get(column, Pair(column, column, None)) for column in answered]
    if responses is None:
        known = {pair.time: pair for pair in pair_columns(columns)}
        return [known.get(column, Pair(column, None, column)) for column in timed]
    known = {pair.response: pair for pair in pair_columns([*answered, *timed])}
    if len(known) == len(timed):
        return [known.get(column, Pair(column, column, None)) for column in answered]
    if len(answered) != len(timed):
        raise DataError(f"{len(answered)} response columns cannot be paired with {len(timed)} time columns.")
    by_number = {numbers_in(column): column for column in timed}
    if len(by_number) == len(timed) and by_number.keys() == set(map(numbers_in, answered)):
        timed = [by_number[numbers_in(column)] for column in answered]
    return [Pair(response, response, time) for response, time in zip(answered, timed, strict=True)]


def chosen(choice: Choice, columns: Sequence[Hashable], option: str) -> list[Hashable]:
    """The columns that match some names or patterns, such as ``Y*``."""
    found: list[Hashable] = []
    for name in [choice] if isinstance(choice, str) else [] if choice is None else choice:
        if name in columns or not re.search(r"[*?\[]", str(name)):
            found.append(name if name in columns else column_for(option, name, columns))
        elif matches := [column for column in columns if fnmatchcase(str(column).lower(), str(name).lower())]:
            found += matches
        else:
            raise DataError(f"No column matches {option}='{name}'. The columns are {listed(columns, 12)}.")
    return list(dict.fromkeys(found))


def numbered_series(columns: Sequence[Hashable]) -> list[list[Hashable]]:
    """The groups of columns whose names differ only in their numbers."""
    families: dict[str, list[Hashable]] = {}
    for column in filter(numbers_in, columns):
        families.setdefault(family(column), []).append(column)
    return [names for names in families.values() if len(names) > 1]


def is_mark_name(name: Hashable) -> bool:
    """Whether a name such as Q1_correct says that it holds marks, and neither answers nor their key."""
    return bool(re.search("score|correct(?!ans|resp|opt|key)|acc(uracy)?(?![a-z])", plain(name)))


def key_columns(answered: Sequence[Hashable], columns: Sequence[Hashable]) -> dict[Hashable, Hashable]:
    """For each column of answers, the one named like Q1_key; nothing unless all have one."""
    keys = {plain(stem): name for name in columns for stem in _stems(name, _KEY_NAMES)}
    found = {
        name: keys.get(plain(stem))
        for name in answered
        if keys
        for stem in (name, *response_stems(name))
        if plain(stem) in keys
    }
    return found if len(found) == len(answered) and not any(map(is_mark_name, answered)) else {}


def stamp_columns(columns: Sequence[Hashable]) -> dict[str, tuple[Hashable, Hashable]]:
    """By item, the columns named like Q1_start and Q1_end."""
    starts, ends = (
        {stem: name for name in columns for stem in _stems(name, names)} for names in _STAMP_NAMES
    )
    return {stem: (name, ends[stem]) for stem, name in starts.items() if stem in ends}


def response_stems(name: Hashable) -> list[str]:
    """What is left of a name without a word such as "score"."""
    return _stems(name, _RESPONSE_NAMES)


def is_time_name(name: Hashable) -> bool:
    """Whether a numbered name plainly says that it is of a time."""
    return bool(_stems(name, _TIME_NAMES[:-2])) and family(name) != "t#"


def family(name: Hashable) -> str:
    """A name with its numbers, and a letter that ends one, blanked out: alike for Q1, Q12 and Q3b."""
    return re.sub(r"[0-9]+([a-e]$)?", "#", plain(name))


def without_part(name: Hashable) -> str:
    """A name without the one or two letters after its last number."""
    return re.sub("(?<=[0-9])[a-z]{1,2}$", "", str(name).lower())


def _stems(name: Hashable, patterns: list[re.Pattern[str]]) -> list[str]:
    """What is left of a name under each pattern that fits it."""
    matches = (pattern.fullmatch(str(name)) for pattern in patterns)
    return list(dict.fromkeys(match[1] for match in matches if match))
