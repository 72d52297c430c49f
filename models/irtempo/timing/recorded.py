"""The time that persons took, and whether a model's total describes their test."""

import numpy as np
import pandas as pd

from irtempo.bank import ItemBank
from irtempo.data import ResponseData, Status
from irtempo.timing.convolution import MOST_ITEMS


def time_taken(data: ResponseData) -> pd.DataFrame:
    """By person: the sum of the recorded `seconds`, and whether the person `stopped` before the end.

    Where all had one test in one order, a blank last item counts as stopping, however blanks were read.
    """
    size = len(data.persons)
    seconds = np.bincount(data.times.person, data.times.seconds, size)
    stopped = np.bincount(data.person[data.status == Status.NOT_REACHED.value], minlength=size) > 0
    if data.order is data.item and is_one_test(data):
        stopped |= np.bincount(data.person[data.item == data.item.max()], minlength=size) == 0
    columns = {"seconds": np.where(seconds > 0, seconds, np.nan), "stopped": stopped & data.measured}
    return pd.DataFrame(columns, index=data.persons)


def is_one_test(data: ResponseData) -> bool:
    """Whether everybody was meant to take all items once, as against forms, adaptive tests and trials."""
    shares = np.bincount(data.person, minlength=len(data.persons))[data.measured] / len(np.unique(data.item))
    return not data.repeats.size and bool(np.median(shares) >= 0.9 or np.mean(shares == 1) >= 0.2)


def why_no_total(bank: ItemBank, data: ResponseData) -> str:
    """Why the model's total time for all items does not describe the test taken; empty if it does."""
    reasons = {
        "people did not all take the same questions once": not is_one_test(data),
        "questions timed out at limits that are not known": data.times.censored.any()
        and bank.time_limits is None,
        "some questions have no times": not bank.timed.all(),
        f"there are more than {MOST_ITEMS:,} questions": len(bank) > MOST_ITEMS,
    }
    return next((reason for reason, holds in reasons.items() if holds), "")
