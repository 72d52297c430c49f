"""The small values that `ResponseData` is made of and hands out."""

from enum import IntEnum
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Rapid = Literal["set_aside", "keep"]
TimeKind = Literal["duration", "cumulative", "start", "end"]

OPTION = "option"
"""The extra column in which data scored from a key keep the options."""

TIMED_WITH = "timed_with"
"""The item covariate that names, for items that share a screen, the one that holds the screen's time."""


class Status(IntEnum):
    """What became of an item that was presented."""

    ANSWERED = 0
    SKIPPED = 1
    NOT_REACHED = 2
    TIMED_OUT = 3

    @property
    def label(self) -> str:
        """The status in words, such as "not reached"."""
        return self.name.lower().replace("_", " ")


class Answers(NamedTuple):
    """The cells that have a response, sorted by person and then item."""

    person: NDArray[np.int32]
    item: NDArray[np.int32]
    category: NDArray[np.int8]


class Times(NamedTuple):
    """The cells that have a time, sorted by person and then item.

    Where `censored` is true the item timed out, and `seconds` is its limit, or with coarsely rounded times
    the least that rounds to it.
    """

    person: NDArray[np.int32]
    item: NDArray[np.int32]
    seconds: NDArray[np.float64]
    censored: NDArray[np.bool_]


class Finding(NamedTuple):
    """Something odd in the data: its kind, a message for the user, and the persons or items concerned."""

    kind: str
    message: str
    labels: tuple[Any, ...] = ()


class InputFile(NamedTuple):
    """A file that was read: what it held, its name without the folder, its size in bytes and its checksum."""

    role: str
    name: str
    size: int
    sha256: str


class Exclusion(NamedTuple):
    """A rule applied on reading, the number of cells it touched, and what it did to them."""

    rule: str
    cells: int
    treatment: str
