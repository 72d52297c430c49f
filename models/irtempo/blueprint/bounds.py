"""The range within which a count or a sum must lie."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple, Self

from irtempo.errors import DataError


class Bounds(NamedTuple):
    """The least and the most; None is no bound."""

    least: float | None
    most: float | None

    @classmethod
    def of(cls, given: Any, what: str, *, count: bool = True) -> Self:
        """Bounds from one number, a pair, or a mapping with ``least`` or ``most``.

        Examples
        --------
        >>> print(Bounds.of(3, "x"), Bounds.of((2, 4), "x"), Bounds.of({"most": 5}, "x"), sep=", ")
        3, 2 to 4, at most 5
        """
        pair = given if isinstance(given, tuple | list) else (given, given)
        if isinstance(given, Mapping) and given.keys() <= set(cls._fields):
            pair = (given.get("least"), given.get("most"))
        if len(pair) == 2 and all(x is None or (isinstance(x, Real) and x is not True) for x in pair):
            low, high = (
                sign * math.inf if x is None else float(x) for sign, x in zip((-1, 1), pair, strict=True)
            )
            finite = [x for x in (low, high) if math.isfinite(x)]
            if (
                low <= high
                and (finite or given in ([None] * 2, (None,) * 2))
                and not (count and any(x < 0 or x % 1 for x in finite))
            ):
                return cls(*(None if math.isinf(x) else x if x % 1 else int(x) for x in (low, high)))
        kind = "a whole number of 0 or more" if count else "a number"
        raise DataError(f"{what} must be {kind}, or a range of them as (least, most), not {given!r}.")

    @property
    def low(self) -> float:
        """The least, or minus infinity."""
        return -math.inf if self.least is None else self.least

    @property
    def high(self) -> float:
        """The most, or infinity."""
        return math.inf if self.most is None else self.most

    def hold(self, value: float) -> bool:
        """Whether a value is within the bounds, apart from rounding."""
        slack = 1e-6 + 1e-12 * abs(value)
        return self.low - slack <= value <= self.high + slack

    def __str__(self) -> str:
        least, most = (f"{x:,.10g}" for x in (self.low, self.high))
        if self.least is None or self.most is None:
            return f"at most {most}" if self.least is None else f"at least {least}"
        return least if self.least == self.most else f"{least} to {most}"
