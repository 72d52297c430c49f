"""What plots make of their arguments."""

from collections.abc import Callable

from irtempo.bank import ItemBank
from irtempo.checks import Check, Checks, Verdict
from irtempo.checks.subject import Source
from irtempo.data import ResponseData
from irtempo.fit import Fit
from irtempo.plots.style import NothingToPlot


def bank_of(source: Fit | ItemBank) -> ItemBank:
    """The items of a fit or a bank."""
    if not isinstance(source, Fit | ItemBank):
        raise TypeError(f"This plot takes a Fit or an ItemBank, not {type(source).__name__}.")
    return source.bank("cohort") if isinstance(source, Fit) else source


def result_of(results: Check | Checks, name: str) -> Check:
    """The result of the check of this name, given alone or among others."""
    if isinstance(results, Checks) and name in results:
        results = results[name]
    if not isinstance(results, Check) or results.name != name:
        raise TypeError(f"This plot takes the result '{name}' of irt.checks, or a review that holds it.")
    if results.verdict is Verdict.NOT_CHECKED:
        raise NothingToPlot(results.sentence)
    return results


def outcome(
    check: Callable[..., Check], source: Source, data: ResponseData | None, checks: Checks | None
) -> Check:
    """A check's result, from `checks` if they were run already."""
    return result_of(check(source, data) if checks is None else checks, check.__name__)
