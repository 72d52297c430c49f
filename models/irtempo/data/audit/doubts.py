"""The doubts that are raised on reading, which must be cheap. The audit raises the rest."""

from collections.abc import Callable, Iterator

from irtempo.data.audit import units, unreached
from irtempo.data.records import Finding
from irtempo.data.response_data import ResponseData

ON_READING: list[Callable[[ResponseData], Iterator[Finding]]] = [units.odd_scale, unreached.untimed_tails]
ON_READING_KINDS = {"time_unit", "log_times", "long_times", "mixed_units", "unit_in_doubt", "wrong_tail"}
