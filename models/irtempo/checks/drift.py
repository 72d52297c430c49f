"""Have banked items become harder, easier, longer or shorter since they were calibrated?"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from irtempo.checks import calibration_errors
from irtempo.checks.groups import ratio
from irtempo.checks.item_fit import FEWEST_TIMES, LEAST_VARIANCE
from irtempo.checks.result import Check, NotCheckable, Verdict, check
from irtempo.checks.screening import FDR, Null, Screening, chi_square_score, require_settings
from irtempo.checks.shifts import FEWEST_ITEMS, LEAST_DIFFICULTY, LEAST_TIME, Shifts, time_sums
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData

REMEDY = "In a new calibration from this bank, drift=True (--drift) models it."


@check("Drift of anchors")
def anchor_drift(
    source: Source,
    data: ResponseData | None = None,
    *,
    least_difficulty: float = LEAST_DIFFICULTY,
    least_time: float = LEAST_TIME,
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
    fdr
        As in `response_item_fit`.
    null
        Items are held against the model, however many have moved, unless this is "empirical".

    Returns
    -------
    Check
        By anchor: `difficulty_shift` and `time_shift`, each with its `_sd`. Positive is harder, and longer.
        `statistics` has the SD of the true shifts, as `difficulty_spread` and `time_spread`.
    """
    subject = Subject.of(source, data)
    if subject.fit is not None and subject.fit.problem.drift is not None:
        raise NotCheckable("This fit has estimated each item's drift, which is in its table of items.")
    if subject.fit is not None and not subject.fit.problem.known:
        raise NotCheckable("No item was held at a banked value, so none can have drifted.")
    require_settings(fdr, null)
    items, sides = subject.by_item, {}
    if subject.has("response"):
        answers = subject.answers
        weight = answers.slope / answers.variance
        usable = ~subject.estimated(*subject.response.names) & (items.sum(answers.variance) >= LEAST_VARIANCE)
        variance = ratio(1, items.sum(weight * answers.slope) * usable)
        banked = calibration_errors.of_answers(subject, weight)[:, 0, 0] * variance**2
        sides["difficulty"] = Shifts.from_median(
            -items.sum(weight * answers.difference) * variance, variance + banked
        )
    if subject.has("time"):
        times, (shift, variance) = subject.times, time_sums(subject, items)
        usable = ~subject.estimated(*subject.time.names) & (items.count(times.residual) >= FEWEST_TIMES)
        per_residual = items.sum(times.sensitivity * np.sqrt(1 - times.leverage)) * variance
        banked = calibration_errors.of_times(subject, [lambda z, _: z])[0] * per_residual**2
        sides["time"] = Shifts.from_median(np.where(usable, shift, np.nan), variance + banked)

    least = {"difficulty": least_difficulty, "time": least_time}
    evidence: dict[str, NDArray] = {}
    scores, large = np.full((2, items.size), np.nan), np.zeros(items.size, dtype=bool)
    for score, (side, shifts) in zip(scores, sides.items(), strict=False):
        evidence |= {f"{side}_shift": shifts.shift, f"{side}_shift_sd": shifts.sd}
        score[:] = shifts.z
        large |= (np.abs(shifts.shift) >= least[side]) & (np.abs(score) > 2)
    z = chi_square_score(np.nansum(scores**2, axis=0), (~np.isnan(scores)).sum(axis=0))
    too_few = f"Drift is relative, so it needs {FEWEST_ITEMS} known items with enough answers or times."
    screening = Screening.of(z, fdr, "model" if null == "auto" else null, too_few=too_few, large=large)
    spreads = {side: shifts.spread for side, shifts in sides.items()}
    wide = [
        f"{spreads[side]:.2f} in {side}" for side, shifts in sides.items() if shifts.widespread(least[side])
    ]
    remark = (
        f"Shifts are widespread, with an SD of {' and '.join(wide)}: the bank suits these persons poorly."
    )
    remarks = [remark] * bool(wide) + [REMEDY] * bool(wide or screening.flagged.any())
    result = screening.of_items(
        subject.item_table(evidence), "a shift from the banked difficulty or time", *remarks
    )
    return replace(
        result,
        verdict=Verdict.WIDESPREAD if wide else result.verdict,
        statistics={**result.statistics, **{f"{side}_spread": spread for side, spread in spreads.items()}},
    )
