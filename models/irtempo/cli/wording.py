"""Advice in the command's words: the options that stand for Python's keywords, ready to paste."""

import csv
import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from irtempo.advice import Advice, Call, Message

GROUPED = "__"
"""In the name of a command's parameter, this parts a group of options from the keyword."""

_options: ContextVar[dict[str, Any]] = ContextVar("options")


@contextmanager
def speaking_as(command: Any) -> Iterator[None]:
    """Word advice in the options of this Typer command, each of which is named after its keyword."""
    options = [option for option in command.params if option.param_type_name == "option"]
    plurals = {f"{option.name}s": option for option in options if option.multiple}  # groups= is --group
    # Where two share a keyword, as --time and --time-column do, the one in a group is meant.
    ranked = sorted(options, key=lambda option: GROUPED in option.name)
    token = _options.set(plurals | {option.name.rpartition(GROUPED)[2]: option for option in ranked})
    try:
        yield
    finally:
        _options.reset(token)


def in_command_words(message: str) -> str:
    """A message whose advice names the running command's options. The text around it is left alone."""
    return Message(message).worded(_as_options)


def command_line() -> str:
    """The running command, as it could be typed again."""
    return shlex.join(["irtempo", *(os.fsencode(word).decode(errors="replace") for word in sys.argv[1:])])


def split_list(texts: Iterable[str]) -> list[str]:
    """The entries of an option that takes a list. Commas part them, except within double quotes.

    Examples
    --------
    >>> split_list(['a, b', '"c,d"'])
    ['a', 'b', 'c,d']
    """
    return [
        entry.strip() for text in texts for entry in next(csv.reader([text], skipinitialspace=True)) or [""]
    ]


def _as_options(advice: Advice) -> str:
    options = _options.get({})
    if not advice.settings.keys() <= options.keys():
        return str(advice)
    return " ".join(_as_option(options[keyword], value) for keyword, value in advice.settings.items())


def _as_option(option: Any, value: Any) -> str:
    flag = option.opts[0]
    if value is ... or value is True:
        return flag
    if value is False:
        return next(iter(option.secondary_opts), f"no {flag}")
    if isinstance(value, dict):
        value = [f"{key}={_text(entry)}" for key, entries in value.items() for entry in _listed(entries)]
    if isinstance(value, list) or option.multiple:
        text = ",".join(_entry(_text(entry)) for entry in _listed(value) or [None])
    else:
        text = _text(value)
    return f"{flag} {subprocess.list2cmdline([text]) if os.name == 'nt' else shlex.quote(text)}"


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _entry(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if "," in text or text.startswith('"') else text


def _text(value: Any) -> str:
    if isinstance(value, Call):
        settings = ", ".join(
            f"{key}={_text(entry) + '()' * (not entry.settings) if isinstance(entry, Call) else repr(entry)}"
            for key, entry in value.settings.items()
        )
        return f"{value.name}({settings})" if settings else value.name
    return "none" if value is None else str(value)
