"""Whether a model's total time describes the test that persons took."""

from irtempo.bank import ItemBank
from irtempo.data import ResponseData
from irtempo.data.totals import is_one_test
from irtempo.model.terms.base import changing
from irtempo.timing.convolution import MOST_ITEMS


def why_no_total(bank: ItemBank, data: ResponseData) -> str:
    """Why the model's total time for all items does not describe the test taken; empty if it does."""
    reasons = {
        "people did not all take the same questions once": not is_one_test(data),
        "questions timed out at limits that are not known": data.times.censored.any()
        and bank.time_limits is None,
        "a term of the model changes the times from cell to cell": bool(changing(bank.terms, bank.time)),
        "some questions have no times": not bank.timed.all(),
        f"there are more than {MOST_ITEMS:,} questions": len(bank) > MOST_ITEMS,
    }
    return next((reason for reason, holds in reasons.items() if holds), "")
