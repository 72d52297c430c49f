"""The package's error and warning, and the wording and checks they share."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import SupportsInt

from irtempo.advice import setting


class DataError(ValueError):
    """The data, or a file, cannot be used as they are. The message says where and what to do."""


class IrtempoWarning(UserWarning):
    """Something is doubtful, but the work could go on."""

    def __str__(self) -> str:
        return "".join(super().__str__())  # parallel test runners send it on, and take no subclass of str


def said(warning: Warning | str) -> str:
    """The message of a warning, with its advice."""
    return warning.args[0] if isinstance(warning, IrtempoWarning) else str(warning)


def warn(message: str) -> None:
    """Issue an `IrtempoWarning` that points at the caller's own line."""
    warnings.warn(message, IrtempoWarning, skip_file_prefixes=(str(Path(__file__).parent),))


@contextmanager
def plain_interrupts() -> Iterator[None]:
    """Unwrap a Ctrl-C that arrives during compiled code, which numba raises as a chain of `SystemError`."""
    try:
        yield
    except SystemError as error:
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt):
            raise cause from None
        raise


def counted(number: SupportsInt, noun: str) -> str:
    """A number with its noun.

    Examples
    --------
    >>> counted(1, "item"), counted(1200, "item")
    ('1 item', '1,200 items')
    """
    return f"{int(number):,} {noun}{'s' * (int(number) != 1)}"


def listed(labels: Iterable[object], most: int = 5) -> str:
    """Quote the first few labels for a message.

    Examples
    --------
    >>> listed(["Q1", "Q2", "Q3"], most=2)
    "'Q1', 'Q2' and 1 more"
    """
    quoted = [f"'{label}'" for label in labels]
    rest = len(quoted) - most
    return ", ".join(quoted[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def require_count(least: int = 1, /, **settings: object) -> None:
    """Refuse settings that are not whole numbers of at least `least`."""
    for name, value in settings.items():
        if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
            raise ValueError(setting(name) + f" must be a whole number of at least {least}, got {value!r}.")
