"""All checks in one call."""

from typing import Any

from irtempo.checks.assumptions import conditional_independence, speed_trend
from irtempo.checks.behaviour import preknowledge, rapid_guessing
from irtempo.checks.distribution import ability_distribution
from irtempo.checks.drift import anchor_drift
from irtempo.checks.item_fit import response_item_fit, time_item_fit
from irtempo.checks.person_fit import response_person_fit, time_outliers, time_person_fit
from irtempo.checks.predictive import posterior_predictive
from irtempo.checks.pressure import time_pressure
from irtempo.checks.result import Checks
from irtempo.checks.review.dependence import local_dependence
from irtempo.checks.screening import FDR, Null, require_settings
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData


def run_all(
    source: Source,
    data: ResponseData | None = None,
    *,
    suspected: Any = None,
    position: str | None = None,
    threshold: float | None = None,
    limit: float | None = None,
    fdr: float = FDR,
    null: Null = "auto",
    seed: int = 0,
) -> Checks:
    """Run every check. One that has no meaning here has the verdict "not checked", and says why.

    Parameters
    ----------
    source, data
        A fit; or a bank, or a fit, with other data.
    suspected
        Items that may have been known beforehand. Without them `preknowledge` is left out.
    position, threshold, limit, seed
        As in `speed_trend`, `rapid_guessing`, `time_pressure` and `posterior_predictive`.
    fdr, null
        As in `time_person_fit`. The rate holds within each check.

    Examples
    --------
    >>> import irtempo as irt
    >>> data, truth = irt.Model().simulate(persons=200, items=20, seed=1)
    >>> bank = irt.ItemBank.from_frame(truth.items, response=irt.NormalOgive(), population_speed_sd=0.25)
    >>> run_all(bank, data)["time_person_fit"].sentence
    'Among 200 persons, none stands out for uneven times.'
    """
    require_settings(fdr, null)
    subject = Subject.of(source, data)
    # Those with settings that name the user's items or columns go first, so that a slip shows at once.
    suspicion = [] if suspected is None else [preknowledge(subject, suspected=suspected, fdr=fdr, null=null)]
    trend = speed_trend(subject, position=position, fdr=fdr, null=null)
    rapid = rapid_guessing(subject, threshold=threshold, fdr=fdr)
    pressure = time_pressure(subject, limit=limit, fdr=fdr)
    return Checks(
        [
            response_item_fit(subject, fdr=fdr),
            time_item_fit(subject, fdr=fdr),
            ability_distribution(subject, fdr=fdr),
            posterior_predictive(subject, seed=seed, fdr=fdr),
            conditional_independence(subject, fdr=fdr),
            local_dependence(subject, fdr=fdr),
            trend,
            pressure,
            anchor_drift(subject, fdr=fdr, null=null),
            response_person_fit(subject, fdr=fdr, null=null),
            time_person_fit(subject, fdr=fdr, null=null),
            time_outliers(subject, fdr=fdr, null=null),
            rapid,
            *suspicion,
        ]
    )
