"""Whose times or answers are unlike what the model expects of anybody?"""

import numpy as np
from numpy.typing import NDArray

from irtempo.bank import Cells
from irtempo.checks.groups import Groups, ratio, where_known
from irtempo.checks.result import Check, NotCheckable, check
from irtempo.checks.saddlepoint import saddlepoint
from irtempo.checks.screening import FDR, NO_PROOF, Null, Screening, chi_square_score
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData
from irtempo.model import take
from irtempo.model.responses.base import TINY

FEWEST_ANSWERS = 5
NO_RESIDUALS = "Nobody has two times, and a time is judged by the person's others."


@check("Person fit, times")
def time_person_fit(
    source: Source, data: ResponseData | None = None, *, fdr: float = FDR, null: Null = "auto"
) -> Check:
    """Find persons whose times are too uneven for any one speed. Being fast or slow throughout is no misfit.

    Under lognormal times the statistic is the sum of squared standardised residuals at the maximum-likelihood
    speed, and is exactly chi-square with one degree of freedom fewer than the person has times. Other models
    put normal scores in their place.

    Parameters
    ----------
    source, data, fdr
        As in `response_item_fit`.
    null
        "model" holds each person against the model, and "empirical" against the bulk of the others. "auto"
        does the second where misfit is widespread, and says so.

    Returns
    -------
    Check
        By person: `times`, the `statistic`, the `unevenness` (1 is as expected), and the `fastest` and
        `slowest` residual.
    """
    subject = Subject.of(source, data)
    times, persons = subject.times, subject.by_person
    counts = persons.count(times.residual)
    squares = times.expectation(np.square) * (1 - times.leverage)
    statistic = np.where(counts > 0, persons.sum(squares), np.nan)
    screening = Screening.of(chi_square_score(statistic, counts - 1), fdr, null, too_few=NO_RESIDUALS)
    evidence = {"times": counts, "statistic": statistic, "unevenness": np.sqrt(ratio(statistic, counts - 1))}
    for name, extreme in ("fastest", np.fmin), ("slowest", np.fmax):
        evidence[name] = np.full(persons.size, np.nan)
        extreme.at(evidence[name], persons.of_cell, times.residual)
    return screening.of_persons(subject.person_table(evidence), "uneven times")


@check("Person fit, responses")
def response_person_fit(
    source: Source, data: ResponseData | None = None, *, fdr: float = FDR, null: Null = "auto"
) -> Check:
    """Find improbable patterns of answers, such as hard items right and easy ones wrong, by l_z*.

    This is Snijders's (2001) statistic at the MAP estimate, with any number of categories. It is skewed, so
    the normal tail would flag too many: `z` and `p` come from a saddlepoint approximation. The parameters are
    those of `time_person_fit`.

    Returns
    -------
    Check
        By person: `answers`, their `mean_response`, and `lz_star`, low for misfit. `z` is high for it.
    """
    subject = Subject.of(source, data)
    parts = [_lz_star(subject, cells) for _, cells in subject.cells.blocks()]
    counts = subject.cells.answer_counts
    lz_star, z = np.where(counts >= FEWEST_ANSWERS, np.concatenate(parts, axis=1), np.nan)
    mean = subject.by_person.mean(subject.data.response) + subject.data.lowest_code
    screening = Screening.of(z, fdr, null, too_few=f"Nobody has {FEWEST_ANSWERS} answers.")
    evidence = subject.person_table({"answers": counts, "mean_response": mean, "lz_star": lz_star})
    return screening.of_persons(evidence, "an improbable pattern of answers")


@check("Single times")
def time_outliers(
    source: Source, data: ResponseData | None = None, *, fdr: float = FDR, null: Null = "auto"
) -> Check:
    """Give every leave-one-out time residual, and flag those that are extreme.

    The parameters are those of `time_person_fit`. The false discovery rate allows for the dependence among
    a person's residuals.

    Returns
    -------
    Check
        By person and item: the `response`, `seconds`, `expected_seconds` (a median) and the residual `z`,
        which is negative for a fast answer. A time-out counts only as far as it is known to be slow.
    """
    subject = Subject.of(source, data)
    times, cells = subject.times, subject.data
    z = np.where(times.censored == 1, np.maximum(times.residual, 0), times.residual)
    rows = np.flatnonzero(~np.isnan(z))
    screening = Screening.of(z[rows], fdr, null, too_few=NO_RESIDUALS, two_sided=True, dependent=True)
    columns: dict[str, NDArray] = {
        "response": cells.response + cells.lowest_code,
        "seconds": cells.time,
        "expected_seconds": times.median,
    }
    said = [screening.finding(None, "time", "being far from the person's own pace")]
    if (flagged := z[rows][screening.flagged]).size:
        said.append(f"Too short: {np.sum(flagged < 0):,}; too long: {np.sum(flagged > 0):,}.")
    said += screening.caveats("time") + [NO_PROOF] * bool(flagged.size)
    table = subject.cell_table(columns, rows).assign(**screening.columns)
    return Check(screening.verdict, " ".join(said), table, statistics=screening.statistics)


def _lz_star(subject: Subject, cells: Cells) -> NDArray:
    """For each person: l_z*, and the normal score of its lower tail."""
    if any(term.bundles for term in subject.bank.terms):
        raise NotCheckable(
            "This statistic takes a person's answers to be independent, which in testlets they are not."
        )
    (person, item, category), alone = cells.answers, subject.posterior(cells).without_times
    ability = alone.modes.abilities if subject.response.dimensions else alone.mode().ability
    persons, items = Groups(person.astype(np.intp), cells.persons), take(alone.items, item)
    probabilities = subject.response.probabilities(items, ability[person])
    slopes = np.atleast_3d(subject.response.slopes(items, ability[person]))
    logs, scores = np.log(probabilities + TINY), slopes / (probabilities + TINY)[..., None]
    # Taking out the score for ability is what makes the statistic indifferent to the error of the estimate.
    information = persons.sum_arrays(np.einsum("kca,kcb->cab", slopes, scores))
    share = np.matvec(np.linalg.pinv(information), persons.sum_arrays(np.einsum("kca,kc->ca", slopes, logs)))
    terms = logs - np.vecdot(scores, share[person])
    terms = np.where(probabilities > 0, terms - (probabilities * terms).sum(axis=0), 0)
    variance = persons.sum((probabilities * terms**2).sum(axis=0))
    terms *= np.nan_to_num(ratio(1, np.sqrt(np.where(variance > 1e-10, variance, 0))))[person]
    lz_star = np.where(variance > 1e-10, persons.sum(terms[category, np.arange(len(item))]), np.nan)
    z = saddlepoint(persons, np.where(probabilities > 0, logs, -np.inf), terms, np.nan_to_num(lz_star))
    return np.array([lz_star, where_known(lz_star, -z)])
