"""Whether ability is normal."""

import numpy as np
import pandas as pd

from irtempo.checks.result import Check, NotCheckable, Verdict, check
from irtempo.checks.screening import FDR, require_settings
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData
from irtempo.persons.normality import SIGNS, Normality

MOST_DUE_TO_GUESSING = 0.5


@check("Normal ability")
def ability_distribution(source: Source, data: ResponseData | None = None, *, fdr: float = FDR) -> Check:
    """Test whether ability is skewed, heavy-tailed or bimodal, given any covariates and groups of the fit.

    Many persons at one low level look just like guessing, which then takes the place of difficulty. That is
    flagged too, because such data cannot show by themselves which of the two it is.

    Parameters
    ----------
    source, data
        A fit; or a bank, or a fit, with other data.
    fdr
        The level of the three tests together.

    Returns
    -------
    Check
        By feature of `ability_shape`: a first `estimate` with `estimate_sd`, and `z`, `p` and `flagged`.
        `statistics` has the share of the variance in the items' proportions correct that is
        `due_to_guessing`, if guessing was estimated.
    """
    require_settings(fdr, "auto")
    subject = Subject.of(source, data)
    if subject.response.dimensions:
        raise NotCheckable("This check needs a single ability.")
    if subject.bank.cohort.shape is not None:
        raise NotCheckable(
            "The model estimates the distribution of ability, and does not take it to be normal."
        )
    if any(term.bundles for term in subject.bank.terms):
        raise NotCheckable(
            "This test takes a person's answers to be independent, which in testlets they are not. "
            "Compare the fit with one under irt.Population(shape='flexible')."
        )
    test = _normality(subject)
    if test.obstacle:
        raise NotCheckable(test.obstacle)
    (estimate, sd), flagged = test.one_step, test.flagged(fdr)
    table = pd.DataFrame(
        {"estimate": estimate, "estimate_sd": sd, "z": estimate / sd, "p": test.p, "flagged": flagged},
        pd.Index([*SIGNS], name="feature"),
    )
    said, statistics = [], {} if test.due_to_guessing is None else {"due_to_guessing": test.due_to_guessing}
    if flagged.any():
        feature = table["z"].abs()[flagged].idxmax()
        said.append(f"Ability is not normal: it is {SIGNS[str(feature)][1 + int(table['z'][feature] < 0)]}.")
    if (share := statistics.get("due_to_guessing", 0)) > MOST_DUE_TO_GUESSING:
        said.append(
            f"Guessing, not difficulty, explains {share:.0%} of how the items differ in proportion correct. "
            "That is what a skewed ability does, with many persons at one low level."
        )
    if not said:
        return Check(
            Verdict.OK, "The answers agree with a normal distribution of ability.", table, {}, statistics
        )
    advice = (
        " Item parameters and extreme scores can then be far outside their intervals. To estimate the "
        "distribution, fit with irt.Population(shape='flexible'), or --shape flexible on the command line."
    )
    return Check(Verdict.WIDESPREAD, " ".join(said) + advice, table, {}, statistics)


def _normality(subject: Subject) -> Normality:
    fit, draws = subject.fit, None
    if fit is not None:
        drawn = {name: fit.draws["posterior"][name].to_numpy() for name in subject.response.names}
        draws = {name: np.concatenate(chains) for name, chains in drawn.items()}
    return Normality(
        subject.response,
        subject.bank.parameters,
        subject.cohort,
        subject.cells,
        subject.posterior,
        draws,
        None if fit is None else fit.problem.weights,
    )
