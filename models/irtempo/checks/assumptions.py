"""Two assumptions: answer and time are independent given the person, and speed is constant."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from irtempo.checks.groups import Groups, ratio, where_known
from irtempo.checks.remedies import by_testlets, guesses_first, modelled_by
from irtempo.checks.result import Check, Verdict, check
from irtempo.checks.screening import FDR, Null, Screening, t_score
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData
from irtempo.data.names import column_for, positions_in
from irtempo.errors import DataError
from irtempo.fit.predictive import time_limits
from irtempo.model.terms.cross_loadings import CrossLoadings
from irtempo.model.terms.position_effect import PositionEffect
from irtempo.model.terms.speed_trend import SpeedTrend
from irtempo.model.terms.time_by_response import TimeByResponse

FEWEST_PAIRS = 15
FEWEST_PERSONS = 5
MOST_STAGES = 20


@check("Independence of answer and time")
def conditional_independence(source: Source, data: ResponseData | None = None, *, fdr: float = FDR) -> Check:
    """Test whether unexpectedly slow answers are more often right, or more often wrong.

    The model has answer and time independent given ability and speed, so the residuals should not correlate.
    Timed-out cells are left out, and the other times are judged given that they kept within the limit. The
    parameters are those of `response_item_fit`.

    Returns
    -------
    Check
        By item: the number of `pairs` and their `correlation`, positive if slow answers score higher.
        `statistics` has the `correlation` over all items with its `p`. ``details["pace"]`` has the `observed`
        and `expected` mean category in ten bands of the time residual.
    """
    subject = Subject.of(source, data)
    answers, times, items = subject.answers, subject.times, subject.by_item
    slowness = np.where(times.censored == 0, ratio(times.within, np.sqrt(1 - times.leverage)), np.nan)
    slowness = _given_in_time(subject, where_known(answers.observed, slowness))
    x, y = items.centred(where_known(slowness, answers.difference)), items.centred(slowness)
    pairs = items.count(x)
    varied = items.sum(items.centred(where_known(slowness, answers.observed)) ** 2) > 1e-6
    correlation, df = items.correlation(x, y), np.where((pairs >= FEWEST_PAIRS) & varied, pairs - 2, np.nan)
    too_few = f"No item has {FEWEST_PAIRS} timed answers that are not all alike."
    z = t_score(correlation * np.sqrt(ratio(df, 1 - correlation**2)), df)
    screening = Screening.of(z, fdr, too_few=too_few, two_sided=True)

    overall = float(ratio(np.nansum(x * y), np.sqrt(np.nansum(x**2) * np.nansum(y**2))))
    p = _two_sided(_clustered(subject.by_person, x * y))
    remark = f"Over all items, the residuals correlate {overall:.2f}"
    if p <= fdr:
        remark += f": answers that take unexpectedly long score {'higher' if overall > 0 else 'lower'}."
    else:
        remark += ", which chance can explain."
    if p <= fdr or screening.flagged.any():
        remark = " ".join([remark, *_dependence_terms(subject)])
    result = screening.of_items(
        subject.item_table({"pairs": pairs, "correlation": correlation}),
        "a link between answer and time beyond ability and speed",
        remark,
        pace=_pace(subject, slowness),
    )
    return replace(
        result,
        verdict=Verdict.WIDESPREAD if p <= fdr else result.verdict,
        statistics={**result.statistics, "correlation": overall, "p": p},
    )


@check("Constant speed")
def speed_trend(
    source: Source,
    data: ResponseData | None = None,
    *,
    position: str | None = None,
    fdr: float = FDR,
    null: Null = "auto",
) -> Check:
    """Test whether people speed up or slow down through the test, together or one by one.

    If everybody had one order and the items were calibrated on these data, a common trend is part of the time
    intensities and cannot be seen. Only differences between persons are then tested.

    Parameters
    ----------
    position
        The column that gives the order of presentation. By default it is found by a usual name, such as
        ``position``; failing that, the order of the items stands in.
    source, data, fdr, null
        As in `time_person_fit`.

    Returns
    -------
    Check
        By person: the `change` in speed from the first position to the last, with `change_sd`; `z` holds it
        against the median person's. `statistics` has the common `change`, `change_sd` and `p`, and
        ``details["positions"]`` the mean `speed` at each stage, relative to each person's own.
    """
    subject = Subject.of(source, data)
    times, persons = subject.times, subject.by_person
    order, assumed = presentation_order(subject.data, position)
    weights = where_known(order, times.sensitivity**2)
    order = where_known(weights, order)
    low, high = np.fmin.reduce(order, initial=np.inf), np.fmax.reduce(order, initial=-np.inf)
    progress, lead = ratio(order - low, high - low), -ratio(times.within, times.sensitivity)

    contrast = _free_of_items(subject, progress, weights)
    information = np.nansum(weights * contrast**2)
    within_person = persons.centred(progress, weights)
    precision = persons.sum(weights * within_person**2)
    precision[precision < 1e-12] = np.nan
    common = common_sd = p = np.nan
    if information > 1e-3 * np.nansum(precision):
        common = np.nansum(weights * contrast * lead) / information
        score = _clustered(persons, weights * contrast * lead, information**0.5)
        unexplained = persons.sum(weights * contrast * (lead - common * contrast))
        few = np.count_nonzero(unexplained) < FEWEST_PERSONS
        common_sd, p = (
            information**-0.5 if few else np.linalg.norm(unexplained) / information,
            _two_sided(score),
        )

    change = persons.sum(weights * within_person * lead) / precision
    typical = np.nanmedian(change) if _several(precision) else 0.0
    screening = Screening.of(
        (change - typical) * np.sqrt(precision),
        fdr,
        null,
        too_few="Nobody was timed at two different positions.",
        two_sided=True,
    )
    result = screening.of_persons(
        subject.person_table({"times": persons.count(order), "change": change, "change_sd": precision**-0.5}),
        "a change of pace of their own",
        positions=_stages(order, lead, weights),
    )
    said = [_common_trend(common, p <= fdr), result.sentence]
    if p <= fdr or screening.widespread:
        said += guesses_first(subject) + _trend_terms(subject, shared=p <= fdr)
    said += ["No column gives positions, so the order of the items was taken as the order shown."] * assumed
    return replace(
        result,
        verdict=Verdict.WIDESPREAD if p <= fdr else result.verdict,
        sentence=" ".join(said),
        statistics={**result.statistics, "change": float(common), "change_sd": float(common_sd), "p": p},
    )


def _given_in_time(subject: Subject, slowness: NDArray) -> NDArray:
    """The normal scores of times, given that they kept within their limits.

    A limit cuts more from the slower kind of answer, which would otherwise seem quicker than modelled.
    """
    data, times = subject.data, subject.times
    to_spare = np.log(time_limits(data)[data.item] / data.time)
    cells = np.flatnonzero(np.isfinite(to_spare) & (to_spare > 0) & ~np.isnan(slowness))
    own, per_log_second = slowness[cells], (times.sensitivity * np.sqrt(1 - times.leverage))[cells]
    share = special.log_ndtr(own) - special.log_ndtr(own + to_spare[cells] * np.abs(per_log_second))
    scores = slowness.copy()
    scores[cells] = special.ndtri_exp(np.minimum(share, -1e-12))
    return scores


def _dependence_terms(subject: Subject) -> list[str]:
    """A sentence that names a term for dependence that the model lacks."""
    present, said = {type(term) for term in subject.bank.terms}, guesses_first(subject)
    if TimeByResponse not in present:
        said += modelled_by(subject, "In a new calibration", TimeByResponse)
    elif CrossLoadings not in present:
        said += modelled_by(subject, "If what is left goes with ability", CrossLoadings)
    return said


def _trend_terms(subject: Subject, *, shared: bool) -> list[str]:
    """Likewise for changing speed. A `shared` change may be all that there is, or else testlets."""
    if trends := [term for term in subject.bank.terms if isinstance(term, SpeedTrend)]:
        bend = modelled_by(subject, "If what is left is a bend", SpeedTrend, "quadratic")
        return bend * (trends[0].shape == "linear")
    said = modelled_by(subject, "In a new calibration", SpeedTrend)
    if shared:
        return said + modelled_by(subject, "If everybody changes alike", PositionEffect)
    return said + by_testlets(subject, "If the pace changes from passage to passage", ["times"])


def _several(values: NDArray) -> bool:
    return bool(np.count_nonzero(~np.isnan(values)) >= FEWEST_PERSONS)


def _clustered(persons: Groups, terms: NDArray, model_sd: float = np.nan) -> float:
    """The normal score of a sum of terms. Its SD is the spread between persons, if they are enough."""
    sums = np.where(persons.count(terms) > 0, persons.sum(terms), np.nan)
    if not _several(sums):
        return float(np.nansum(sums) / model_sd)
    sums = sums[~np.isnan(sums)]
    return float(t_score(ratio(sums.mean() * len(sums) ** 0.5, sums.std(ddof=1)), len(sums) - 1))


def _two_sided(z: float) -> float:
    return float(2 * special.ndtr(-abs(z)))


def _pace(subject: Subject, slowness: NDArray) -> pd.DataFrame:
    bands = Groups(np.searchsorted(special.ndtri(np.arange(1, 10) / 10), slowness), 10)
    answers, lowest = subject.answers, subject.bank.lowest_code
    columns = {
        "residual": slowness,
        "observed": answers.observed + lowest,
        "expected": answers.expected + lowest,
    }
    table = {name: bands.mean(where_known(slowness, values)) for name, values in columns.items()}
    sizes = bands.count(slowness)
    table["expected_sd"] = ratio(np.sqrt(bands.sum(where_known(slowness, answers.variance))), sizes)
    return pd.DataFrame({"pairs": sizes} | table, index=pd.RangeIndex(1, 11, name="band"))


def presentation_order(data: ResponseData, position: str | None) -> tuple[NDArray, bool]:
    """Each cell's position, and whether it is only its item's place."""
    if position is None:
        return data.order.astype(float), positions_in(data.columns) is None
    values = data.columns[column_for("position", position, data.columns.columns)]
    if not pd.api.types.is_numeric_dtype(values):
        raise DataError(f"The column '{position}' must hold numbers to give the order of presentation.")
    return values.to_numpy(dtype=float, na_value=np.nan), False


def _free_of_items(subject: Subject, progress: NDArray, weights: NDArray) -> NDArray:
    """What is left of position once persons, and items whose intensity was fitted, have taken their share."""
    fitted = subject.estimated(*subject.time.names)[subject.by_item.of_cell]
    for _ in range(100):
        before = np.nansum(weights * progress**2)
        progress = np.where(fitted, subject.by_item.centred(progress, weights), progress)
        progress = subject.by_person.centred(progress, weights)
        if not 1e-12 < np.nansum(weights * progress**2) < (1 - 1e-5) * before:
            break
    return progress


def _common_trend(change: float, clear: bool) -> str:
    if np.isnan(change):
        return (
            "A trend that everybody shares cannot be told from the items' own lengths, as all had one order."
        )
    if not clear:
        return f"People show no common trend in speed (a change of {change:+.2f} from start to end)."
    return (
        f"People {'speed up' if change > 0 else 'slow down'} through the test: speed changes by "
        f"{change:+.2f} from the first position to the last."
    )


def _stages(order: NDArray, lead: NDArray, weights: NDArray) -> pd.DataFrame:
    positions = np.unique(order[~np.isnan(order)])
    rank = np.minimum(np.searchsorted(positions, order), len(positions) - 1)
    size = min(len(positions), MOST_STAGES)
    stages = Groups(rank * size // len(positions), size)
    table = {
        "times": stages.count(order),
        "speed": stages.mean(lead, weights),
        "speed_sd": stages.sum(weights) ** -0.5,
    }
    return pd.DataFrame(table, index=pd.Index(stages.mean(order), name="position"))
