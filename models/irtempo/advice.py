"""Advice as a value, which Python words as keywords and the command as options.

Join it to text with ``+``. The result is a string in Python's words that still holds its advice, so it can be
the message of any error, warning or finding. An f-string or `str.join` would keep only the words.

>>> message = "The times are long. Pass " + use(time_unit="ms") + " or " + use(max_time=...) + "."
>>> print(message)
The times are long. Pass time_unit='ms' or max_time=.
>>> message.advice[0].settings
{'time_unit': 'ms'}
"""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self


@dataclass(frozen=True)
class Call:
    """A model, prior or sampler as the value of a keyword; made by `call`."""

    name: str
    settings: dict[str, Any]

    def __repr__(self) -> str:
        return f"irt.{self.name}({Advice(self.settings)})"


@dataclass(frozen=True)
class Advice:
    """Keywords to pass together. The value ``...`` is left to the user; a `bare` keyword is merely named."""

    settings: dict[str, Any]
    bare: bool = False

    def __str__(self) -> str:
        if self.bare:
            return ", ".join(self.settings)
        return ", ".join(
            f"{key}={'' if value is ... else repr(value)}" for key, value in self.settings.items()
        )


class Message(str):
    """Text with advice in it. As a string it is in Python's words."""

    parts: tuple[str | Advice, ...]

    def __new__(cls, *pieces: str | Advice) -> Self:
        parts = tuple(part for piece in pieces for part in getattr(piece, "parts", [piece]))
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message

    def __add__(self, other: str) -> "Message":
        return Message(self, other) if isinstance(other, str) else NotImplemented

    def __radd__(self, other: str) -> "Message":
        return Message(other, self) if isinstance(other, str) else NotImplemented

    def __str__(self) -> str:
        return self  # so that str(error) keeps the advice

    @property
    def advice(self) -> list[Advice]:
        """Each piece of advice, in order."""
        return [part for part in self.parts if isinstance(part, Advice)]

    def worded(self, wording: Callable[[Advice], str]) -> str:
        """Plain text, with the advice in other words."""
        return "".join(wording(part) if isinstance(part, Advice) else part for part in self.parts)

    def edited(self, edit: Callable[[str], str]) -> "Message":
        """The same advice, with each stretch of text around it passed through `edit`."""
        return Message(*(part if isinstance(part, Advice) else edit(part) for part in self.parts))


def use(**settings: Any) -> Message:
    """Advice to pass these keywords. Give values as they are: they are written exactly.

    Examples
    --------
    >>> print(use(missing_time=[-1.0, 99999.25], sampler=call("NUTS")))
    missing_time=[-1, 99999.25], sampler=irt.NUTS()
    """
    return Message(Advice(_plain(settings)))


def setting(keyword: str) -> Message:
    """A keyword's name as the subject of a sentence, as in "length must be positive"."""
    return Message(Advice({keyword: ...}, bare=True))


def call(name: str, /, **settings: Any) -> Call:
    """The value ``irt.name(**settings)``, for `use`."""
    return Call(name, _plain(settings))


def joined(separator: str, messages: Iterable[str]) -> Message:
    """Like ``separator.join(messages)``, but the advice is kept."""
    return Message(*[piece for message in messages for piece in (separator, message)][1:])


def to_stored(message: str) -> Any:
    """A message as JSON can hold it. One without advice stays a string."""
    parts = Message(message).parts
    if all(isinstance(part, str) for part in parts):
        return "".join(map(str, parts))
    return [part if isinstance(part, str) else [_packed(part.settings), part.bare] for part in parts]


def from_stored(stored: Any) -> Message:
    """The inverse of `to_stored`."""
    if isinstance(stored, str):
        return Message(stored)
    return Message(
        *(part if isinstance(part, str) else Advice(_unpacked(part[0]), part[1]) for part in stored)
    )


def _plain(value: Any) -> Any:
    """A value in built-in types, whose `repr` can be pasted into Python."""
    if value is None or value is ... or isinstance(value, bool | Call):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        number = float(str(value))  # a float32 keeps its own shortest digits
        if not math.isfinite(number):
            return str(number)
        return int(number) if number.is_integer() and abs(number) < 2**53 else number
    if isinstance(value, Mapping):
        return {_plain(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | os.PathLike):
        return [_plain(entry) for entry in value]
    return _plain(value.item()) if hasattr(value, "item") else str(value)


def _packed(value: Any) -> Any:
    if isinstance(value, Call):
        return {"call": value.name, "settings": _packed(value.settings)}
    if isinstance(value, dict):
        return {"pairs": [[key, _packed(entry)] for key, entry in value.items()]}
    return {} if value is ... else value


def _unpacked(value: Any) -> Any:
    match value:
        case {"call": name, "settings": settings}:
            return Call(name, _unpacked(settings))
        case {"pairs": pairs}:
            return {key: _unpacked(entry) for key, entry in pairs}
        case {}:
            return ...
    return value
