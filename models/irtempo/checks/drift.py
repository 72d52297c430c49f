"""Have banked items become harder, easier, longer or shorter since they were calibrated?"""

import numpy as np
from numpy.typing import NDArray

from irtempo.checks import calibration_errors
from irtempo.checks.groups import ratio
from irtempo.checks.item_fit import FEWEST_TIMES, LEAST_VARIANCE
from irtempo.checks.result import Check, NotCheckable, check
from irtempo.checks.screening import FDR, Null, Screening, chi_square_score
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData

FEWEST_ANCHORS = 3


@check("Drift of anchors")
def anchor_drift(
    source: Source,
    data: ResponseData | None = None,
    *,
    least_difficulty: float = 0.25,
    least_time: float = 0.1,
    fdr: float = FDR,
    null: Null = "auto",
) -> Check:
    """Estimate how far each known item has moved in difficulty and in time, relative to the median item.

    A move that all items share cannot be told from a change in the cohort. Shifts are one step of Fisher
    scoring from the banked values, so those beyond about one SD of ability are rough. Their standard errors
    include the bank's calibration errors.

    Parameters
    ----------
    source, data
        A fit with anchors, or a bank with new data.
    least_difficulty, least_time
        The smallest shifts that are flagged, on the scales of ability and of speed.
    fdr, null
        As in `time_person_fit`.

    Returns
    -------
    Check
        By anchor: `difficulty_shift` and `time_shift`, each with its `_sd`. Positive is harder, and longer.
    """
    subject = Subject.of(source, data)
    if subject.fit is not None and not subject.fit.problem.known:
        raise NotCheckable("No item was held at a banked value, so none can have drifted.")
    items, sides = subject.by_item, {}
    if subject.has("response"):
        answers = subject.answers
        weight = answers.slope / answers.variance
        usable = ~subject.estimated(*subject.response.names) & (items.sum(answers.variance) >= LEAST_VARIANCE)
        sums = -items.sum(weight * answers.difference), items.sum(weight * answers.slope)
        banked = calibration_errors.of_answers(subject, weight)[:, 0, 0]
        sides["difficulty"] = (*_shift(*sums, banked, usable), least_difficulty)
    if subject.has("time"):
        times = subject.times
        weight = times.sensitivity * np.sqrt(1 - times.leverage)
        usable = ~subject.estimated(*subject.time.names) & (items.count(times.residual) >= FEWEST_TIMES)
        sums = items.sum(weight * times.expectation()), items.sum(weight**2)
        banked = calibration_errors.of_times(subject, [lambda z, _: z])[0] * items.sum(weight) ** 2
        sides["time"] = (*_shift(*sums, banked, usable), least_time)

    evidence: dict[str, NDArray] = {}
    scores, large = np.full((2, items.size), np.nan), np.zeros(items.size, dtype=bool)
    for score, (name, (shift, sd, least)) in zip(scores, sides.items(), strict=False):
        evidence |= {f"{name}_shift": shift, f"{name}_shift_sd": sd}
        score[:] = shift / sd
        large |= (np.abs(shift) >= least) & (np.abs(score) > 2)
    z = chi_square_score(np.nansum(scores**2, axis=0), (~np.isnan(scores)).sum(axis=0))
    too_few = f"Drift is relative, so it needs {FEWEST_ANCHORS} known items with enough answers or times."
    screening = Screening.of(z, fdr, null, too_few=too_few, large=large)
    return screening.of_items(subject.item_table(evidence), "a shift from the banked difficulty or time")


def _shift(score: NDArray, information: NDArray, banked: NDArray, usable: NDArray) -> tuple[NDArray, NDArray]:
    """Each item's shift from the median one, and its standard error. `banked` is a variance of the score."""
    if usable.sum() < FEWEST_ANCHORS:
        return np.full(len(score), np.nan), np.full(len(score), np.nan)
    variance = ratio(1, np.where(usable, information, np.nan))
    shift, variance = score * variance, variance + banked * variance**2
    information = 1 / variance
    centre = np.quantile(shift[usable], 0.5, weights=information[usable] ** 0.5, method="inverted_cdf")
    # Among few anchors the median is itself uncertain, beyond what it shares with each item.
    return shift - centre, np.sqrt(variance + (np.pi / 2 - 1) / information[usable].sum())
