"""Refusing what cannot be a response or a time, and finding where the response codes start."""

import numpy as np
import pandas as pd

from irtempo.advice import joined, use
from irtempo.data.audit.deadlines import TIME_CODES
from irtempo.data.audit.stray import stray_codes
from irtempo.data.io.numbers import MOST_CODES, declaring
from irtempo.data.io.rules import MAX_CATEGORIES, Rules
from irtempo.data.records import Finding
from irtempo.data.response_data import ResponseData
from irtempo.errors import DataError, counted

_AMPLE_RESPONSES = 100
_AMPLE_PERSONS = 10


def refuse_undeclared(raw: ResponseData, rules: Rules) -> None:
    """Raise one error for all that is wrong with the raw cells, from which declared codes are gone."""
    faults = [fault for fault in (_response_fault(raw, rules), _time_fault(raw, rules)) if fault]
    if faults:
        raise DataError(joined("\n", faults))


def lowest_code(raw: ResponseData, rules: Rules) -> tuple[int, list[Finding]]:
    """The code of the lowest category: declared, 1 where ample data show it, and otherwise 0."""
    if rules.lowest_code is not None:
        return int(rules.lowest_code), []
    highest = np.fmax.reduce(raw.response)
    if not highest > 1 or (raw.response == 0).any():
        return 0, []
    answered = ~np.isnan(raw.response)
    people = np.count_nonzero(np.bincount(raw.person[answered]))
    if answered.sum() < _AMPLE_RESPONSES or people < _AMPLE_PERSONS or not (raw.response == 1).any():
        message = (
            "No response is 0, but these data cannot show where the codes start, so they count from 0. "
            "If they start at 1, pass " + use(lowest_code=1) + ". In scoring, a bank's own coding is used."
        )
        return 0, [Finding("codes", message)]
    if highest == 2:
        message = (
            "The responses are 1 and 2, and are read as 1 = wrong and 2 = right. Pass "
            + use(lowest_code=1)
            + " to "
            "confirm that, or recode them if 1 means right."
        )
        return 1, [Finding("codes", message)]
    return 1, []


def stray(raw: ResponseData, rules: Rules) -> list[Finding]:
    """Doubt the lowest and the highest code of three or more, unless they were declared."""
    if not np.fmax.reduce(raw.response) > 1:
        return []
    ends = {"lowest": rules.lowest_code is None, "highest": rules.highest_code is None}
    return list(stray_codes(raw, lambda code: declaring("missing_response", [code], rules), **ends))


def _are(cells: np.ndarray, noun: str) -> str:
    return f"{counted(cells.sum(), noun)} {'is' if cells.sum() == 1 else 'are'}"


def _response_fault(raw: ResponseData, rules: Rules) -> str | None:
    codes = pd.unique(raw.response)
    codes = np.sort(codes[~np.isnan(codes)])
    lowest = rules.lowest_code or 0
    highest = lowest + MAX_CATEGORIES - 1
    if rules.highest_code is not None:
        highest = min(highest, rules.highest_code)

    def found(odd: np.ndarray) -> str:
        cells = np.isin(raw.response, odd)
        shown = ", ".join(f"{code:g}" for code in odd[:4]) + (" ..." if len(odd) > 4 else "")
        return f"{_are(cells, 'response')} {shown} (first for {raw.name_cell(cells.argmax())})"

    def declare(odd: np.ndarray) -> str:
        if len(odd) > MOST_CODES:
            return (
                "So many values are no codes for 'not recorded'. If they are times, name the columns with "
                + use(response_columns=..., time_columns=...)
            )
        return "If that stands for 'not recorded', pass " + declaring("missing_response", odd, rules)

    if (odd := codes[codes != np.round(codes)]).size:
        return f"{found(odd)}. Responses must be whole numbers: score partial credit as 0, 1, 2 ..."
    if (odd := codes[codes < lowest]).size:
        return (
            f"{found(odd)}, below the lowest code, {lowest}. "
            + declare(odd)
            + "; if it is a category, "
            + use(lowest_code=...)
            + "."
        )
    if rules.highest_code is None:
        # A few responses may leave gaps in a scale by chance; many do not.
        gap = 2 if np.count_nonzero(~np.isnan(raw.response)) >= 2 * _AMPLE_RESPONSES else 4
        apart = (codes >= 7) & (np.diff(codes, prepend=lowest) >= gap)
        if apart.any():
            odd = codes[apart.argmax() :]
            scale = "; if the scale runs that far, " + use(highest_code=odd[-1]) if odd[-1] <= highest else ""
            return f"{found(odd)}, apart from the other codes. " + declare(odd) + scale + "."
    if (odd := codes[codes > highest]).size:
        return f"{found(odd)}, above the highest code, {highest}. " + declare(odd) + "."
    return None


def _time_fault(raw: ResponseData, rules: Rules) -> str | None:
    time = raw.time
    least, most = np.fmin.reduce(time), np.fmax.reduce(time)

    def found(cells: np.ndarray, what: str) -> str:
        first = cells.argmax()
        return f"{_are(cells, 'time')} {what}; the first is {time[first]:.10g}, for {raw.name_cell(first)}."

    if rules.log_times:
        if np.isfinite(least) and least <= -9:
            return (
                f"{found(time <= -9, 'too low for logarithms')} If it is a code, pass "
                + declaring("missing_time", [least], rules)
                + "."
            )
        if most > 25:
            return (
                f"{found(time > 25, 'too high for logarithms')} If it is a code, "
                "pass " + declaring("missing_time", [most], rules) + "."
            )
        return None
    if least < 0:
        advice = (
            (f"If {least:g} stands for 'not recorded', pass " + declaring("missing_time", [least], rules))
            + ". If it stands for 'timed out', pass "
            + declaring("timed_out_time", [least], rules)
            + "."
        )
        negative = pd.unique(time[time < 0])
        # A code is a round number, and the logarithm of a time is not.
        if len(negative) > 2 or (most < 25 and least > -9 and least != round(least)):
            advice = "If the times are logarithms, pass " + use(log_times=True) + "."
        return f"{found(time < 0, 'negative')} Times must be positive. " + advice
    if np.isinf(most):
        return (
            f"{found(np.isinf(time), 'infinite')} If that stands for 'not recorded', pass "
            + declaring("missing_time", ["inf"], rules)
            + "."
        )
    if most in TIME_CODES and not _is_declared_real(most, raw, rules):
        at_code = time == most
        next_longest = np.max(time, where=time < most, initial=0)
        if next_longest > 0 and most > next_longest * (2 if at_code.sum() > 2 else 10):
            return (
                f"{found(at_code, f'far above the next longest, {next_longest:g}')} If it stands for "
                f"'not recorded', pass "
                + declaring("missing_time", [most], rules)
                + "; if it is a limit, "
                + use(time_limit=most)
                + "."
            )
    return None


def _is_declared_real(time: float, raw: ResponseData, rules: Rules) -> bool:
    """Whether a limit or a bound already says what becomes of this time."""
    limits = rules.limits(raw.items)
    return rules.max_time is not None or (
        limits is not None and bool(np.isclose(limits, rules.seconds(time)).any())
    )
