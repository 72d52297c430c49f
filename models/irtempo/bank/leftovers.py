"""Columns that were not read as parameters, but may hold one.

Guessing, a common slope, time loadings and limits all have defaults, so a table that holds one under an
unknown name would give a bank that scores wrongly and looks sound. A column is a candidate if its name hints
at the parameter, or if its values are typical of it and its name says nothing else.
"""

# ruff: noqa: SIM905

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import joined, use
from irtempo.data.names import plain
from irtempo.errors import DataError, listed

_ERRORS = {*"se sd std stderr err error ci hpd hdi rhat ess".split()}
"""Words for the uncertainty of a parameter, as in g_se."""

_OTHERS = {
    *"a b d alpha beta slope discrimination difficulty intercept threshold step xsi axsi".split(),
    *"p pvalue pval pplus prop proportion percent pct correct facility easiness m mean median n".split(),
    *"r rit rir rpb rpbis pbis bis biserial cor corr correlation fit infit outfit mnsq msq rmsd".split(),
    *"rmsea chisq dif exposure rate share weight points marks omit omitted missing info".split(),
    *"information h communality f year version seconds minutes".split(),
}
"""Words for what else an item table holds: other parameters, and classical statistics."""


class Signs(NamedTuple):
    """What betrays a parameter's column.

    Attributes
    ----------
    default
        The value that the parameter would get.
    name
        A pattern for a part of the name, without case and punctuation.
    symbols
        Words of the name that suffice if the values are fractions.
    typical
        Whether values are like those that the parameter usually has.
    """

    default: float
    name: str
    symbols: tuple[str, ...] = ()
    typical: Callable[[NDArray], bool] = lambda _: False


def _like_guessing(values: NDArray) -> bool:
    probabilities = values.min() >= 0 and values.max() < 1 and np.quantile(values, 0.9) <= 0.55
    logits = np.median(values) < -0.5 and np.quantile(values, 0.9) <= 0.2
    return bool(probabilities or logits)


def _like_a_ceiling(values: NDArray) -> bool:
    return bool(values.min() > 0.5 and values.max() <= 1 and np.median(values) >= 0.85)


def _like_a_common_slope(values: NDArray) -> bool:
    return bool(np.ptp(values) == 0 and 0.1 < values[0] < 5)


def _like_loadings(values: NDArray) -> bool:
    """Other programs scale them to a product or a mean of 1."""
    return bool(values.min() > 0 and min(abs(np.log(values).mean()), abs(values.mean() - 1)) < 0.1)


SIGNS = {
    "guessing": Signs(0, "gu+e?ss|chance|pseudo|asym|floor", ("c", "g", "gamma"), _like_guessing),
    "upper_asymptote": Signs(1, "upperasym|slip|ceiling|inattention|careless", ("u",), _like_a_ceiling),
    "discrimination": Signs(1, r"di?scr|disc$|slope|^bcat1dim", ("a", "alpha"), _like_a_common_slope),
    "time_loading": Signs(1, "(time|speed|rt)(load|disc|slope|sens)", ("phi",), _like_loadings),
    "time_intensity": Signs(np.nan, "intensity|timeint|^lambda$"),
    "time_limit": Signs(0, "deadline|timeout$|(time|rt)(limit|cap|allowed)|^limit|max(time|rt|sec)"),
}


def refuse_candidates(rest: pd.DataFrame, defaulted: Mapping[str, bool]) -> None:
    """Refuse to do without the `defaulted` parameters while a column of `rest` may hold one.

    With each comes whether the user's model states its value. Only a column's name then counts.
    """
    for name, stated in defaulted.items():
        signs = SIGNS.get(name) or Signs(np.nan, re.escape(plain(name)))
        if columns := [
            column for column in rest if _may_hold(column, rest[column], signs, by_values=not stated)
        ]:
            raise DataError(
                f"No column was read as {name}, but {listed(columns)} may hold it. If so, pass "
                + joined(" or ", [use(columns={_scale(name, rest[c]): c}) for c in columns[:3]])
                + ". If not, pass "
                + use(content_columns=columns)
                + " to keep it as content."
            )


def _may_hold(column: str, given: pd.Series, signs: Signs, *, by_values: bool) -> bool:
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column)}
    values = _numbers(given)
    uncertainty = words & _ERRORS or plain(column).endswith(("low", "high"))
    if uncertainty or not values.size or (values == signs.default).all():
        return False
    if re.search(signs.name, plain(column)):
        return True
    if (values == values.round()).all():
        return False
    return bool(words & {*signs.symbols}) or (by_values and not words & _OTHERS and signs.typical(values))


def _numbers(given: pd.Series) -> NDArray:
    """The numbers in a column, however they are typed; none unless most of its entries are numbers."""
    text = given.dropna().astype("str").str.strip(" %").str.replace(",", ".")
    numbers = pd.to_numeric(text[text != ""], errors="coerce").astype(float)
    return numbers[np.isfinite(numbers)].to_numpy() if numbers.notna().mean() >= 0.5 else np.empty(0)


def _scale(name: str, given: pd.Series) -> str:
    """The name under which a column would be read: as a logit, if it cannot be a probability."""
    return "logit_guessing" if name == "guessing" and np.median(_numbers(given)) < 0 else name
