"""Two particular kinds of aberrance: rapid guessing, and knowing some items beforehand."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.checks.groups import Groups, ratio, where_known
from irtempo.checks.rapid_counts import chance_of_so_many
from irtempo.checks.remedies import modelled_by
from irtempo.checks.result import Check, check
from irtempo.checks.screening import FDR, Null, Screening
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData, Status, locate
from irtempo.data.labels import select
from irtempo.data.rapid.guesses import RAPID_SHARE, usual_thresholds
from irtempo.data.statistics import robust_sd
from irtempo.errors import DataError, counted
from irtempo.model.cells import Cells, selected
from irtempo.model.responses.base import TINY
from irtempo.model.rounded import at_edge
from irtempo.model.terms.rapid_guessing import RapidGuessing, mixing

_WIDENED = 1.5
"""A fitted SD of speed that is so many times a robust one owes too much to a few persons."""


@check("Rapid guessing")
def rapid_guessing(
    source: Source, data: ResponseData | None = None, *, threshold: float | None = None, fdr: float = FDR
) -> Check:
    """Find persons who guessed rapidly, or gave more very quick answers than even a fast worker would.

    The first are those whose guesses a calibration sets aside, and no fitted model has a say in who they are.
    For the second, the p-value is the model's chance of so many answers under the threshold from somebody in
    the population, right or wrong. Skipped items are no answers, however quickly they were passed.

    Parameters
    ----------
    threshold
        Seconds under which an answer is rapid, as the only rule. By default 15% of the item's median time,
        and at most 10.
    source, data, fdr
        As in `time_person_fit`.

    Returns
    -------
    Check
        By person: `times`, the number and share that were `rapid`, how many of those were `guesses`, and the
        mean response when rapid and otherwise. ``details["items"]`` has the same by item, with the
        `threshold`, and ``details["cells"]`` lists the rapid answers.
    """
    subject = Subject.of(source, data).with_guesses
    cells, (thresholds, rapid) = subject.data, rapid_answers(subject, threshold)
    guesses = (rapid == 1) & (subject.guesses if threshold is None else False)
    short = where_known(rapid, (rapid == 1) & (cells.time < thresholds[cells.item]))
    persons = subject.by_person
    counts, number = persons.count(short), persons.sum(short)
    p = np.where(counts > 0, 1.0, np.nan)
    if (suspect := number > 0).any():
        own = ~np.isnan(rapid) & suspect[persons.of_cell]
        p[suspect] = chance_of_so_many(subject, thresholds, _usual_speeds(subject), own, number[suspect])
    screening = Screening.of(-special.ndtri(np.clip(p, TINY, 1)), fdr, too_few="There are no timed answers.")
    # Without a rapid answer, z would be minus infinity.
    guessers = persons.sum(guesses) > 0
    screening = replace(screening, z=np.maximum(screening.z, 0), flagged=screening.flagged | guessers)

    response = cells.response.astype(float) + cells.lowest_code

    def evidence(groups: Groups) -> dict[str, NDArray]:
        return {
            "times": groups.count(rapid),
            "rapid": groups.sum(rapid).astype(int),
            "rapid_share": groups.mean(rapid),
            "guesses": groups.sum(guesses).astype(int),
            "response_when_rapid": groups.mean(response, rapid),
            "response_otherwise": groups.mean(response, 1 - rapid),
        }

    total = int(number.sum())
    rule = f"{RAPID_SHARE:.0%} of the item's median time" if threshold is None else f"{threshold:g} seconds"
    group = [
        f"A distinct group of {counted(guesses.sum(), 'very fast answer')}, by "
        f"{counted(guessers.sum(), 'person')}, is at about chance level."
    ]
    if mixing(subject.bank.terms):
        group.append("The model allows for it.")
    else:
        group += modelled_by(subject, "Instead of setting it aside", RapidGuessing)
    return screening.of_persons(
        subject.person_table(evidence(persons)),
        "many rapid answers",
        *group * bool(guesses.any()),
        f"{total:,} of {counted(counts.sum(), 'answer')} took under {rule}."
        if total
        else f"No answer took under {rule}.",
        items=subject.item_table({"threshold": thresholds} | evidence(subject.by_item)),
        cells=subject.cell_table(
            {"response": response, "seconds": cells.time, "guess": guesses}, np.flatnonzero(rapid == 1)
        ),
    )


def rapid_answers(subject: Subject, threshold: float | None = None) -> tuple[NDArray, NDArray]:
    """Each item's threshold in seconds, and by cell 1 for a rapid answer and 0 for another timed one."""
    if threshold is not None and not 0 < threshold < np.inf:
        raise ValueError(f"threshold must be a positive number of seconds, got {threshold}.")
    bank, cells = subject.bank, subject.data
    usual = usual_thresholds(subject.time.quantile(bank.parameters, _usual_speeds(subject)[0], 0.5))
    thresholds = np.where(bank.timed, usual if threshold is None else threshold, np.nan)
    thresholds = at_edge(thresholds, cells.time_resolution)
    margin = np.where(cells.status == Status.SKIPPED.value, np.nan, thresholds[cells.item] - cells.time)
    rapid = (margin > 0) & (cells.status == Status.ANSWERED.value)
    return thresholds, where_known(margin, rapid | subject.guesses if threshold is None else rapid)


def _usual_speeds(subject: Subject) -> tuple[float, float]:
    """The population's mean and SD of speed, or those of the bulk if a fit's fastest persons widened it."""
    cohort = subject.bank.cohort
    if subject.fit is not None and len(speeds := subject.fit.persons[["speed", "speed_sd"]].dropna()):
        spread = robust_sd(speeds["speed"])
        if _WIDENED * (sd := np.hypot(spread, speeds["speed_sd"].median())) < cohort.speed_sd:
            return speeds["speed"].median(), sd
    return cohort.speed_mean, cohort.speed_sd


@check("Preknowledge")
def preknowledge(
    source: Source, data: ResponseData | None = None, *, suspected: Any, fdr: float = FDR, null: Null = "auto"
) -> Check:
    """Find persons who are faster and more often right on some suspected items than on the rest.

    Times give a contrast of speeds, and answers a signed likelihood ratio. The two are
    independent, and `z` is their sum over the root of two, or the one that a person has.

    Parameters
    ----------
    suspected
        The items' labels, or a boolean mask. They must be chosen without looking at these persons' records.
    source, data, fdr, null
        As in `time_person_fit`.

    Returns
    -------
    Check
        By person: the number of `suspected` and `other` items met; `speed_gain` and `ability_gain` on the
        suspected ones; and the normal scores of those, `time_z` and `response_z`.
    """
    subject = Subject.of(source, data)
    chosen = _chosen(subject, suspected)
    persons, inside = subject.by_person, chosen[subject.by_item.of_cell]
    evidence = {"suspected": persons.sum(inside).astype(int), "other": persons.sum(~inside).astype(int)}
    # Between two subsets, several abilities can rarely all be estimated twice.
    scored = subject.has("response") and not subject.bank.dimensions
    if subject.has("time") or not scored:
        times = subject.times
        contrast = times.sensitivity * persons.centred(inside.astype(float), times.sensitivity**2)
        precision = persons.sum(contrast**2)
        gain = ratio(-persons.sum(contrast * times.within), np.where(precision > 1e-12, precision, 0))
        evidence |= {"speed_gain": gain, "time_z": gain * np.sqrt(precision)}
    if scored:
        parts = [_ability_gain(subject, cells, chosen) for _, cells in subject.cells.blocks()]
        evidence |= dict(zip(("ability_gain", "response_z"), np.concatenate(parts, axis=1), strict=True))
    scores = np.array([values for name, values in evidence.items() if name.endswith("_z")])
    z = ratio(np.nansum(scores, axis=0), np.sqrt((~np.isnan(scores)).sum(axis=0)))
    screening = Screening.of(z, fdr, null, too_few="Nobody met both suspected items and others.")
    what = f"doing better or going faster on the {counted(chosen.sum(), 'suspected item')} than on the rest"
    remarks = ["With several abilities, only the times are compared."] * bool(subject.bank.dimensions)
    return screening.of_persons(subject.person_table(evidence), what, *remarks)


def _chosen(subject: Subject, suspected: Any) -> NDArray[np.bool_]:
    """The suspected items among those met. A bank may list others, which nobody here was given."""
    labels = subject.labels
    named = labels[select(suspected, labels, "items")]
    chosen = locate(subject.data.items, named) >= 0
    if chosen.all() or not chosen.any():
        raise DataError(
            f"{'All' if chosen.any() else 'None'} of the data's items are suspected, and the check compares "
            "suspected items with others."
        )
    return chosen


def _ability_gain(subject: Subject, cells: Cells, chosen: NDArray[np.bool_]) -> NDArray:
    """The difference between the two maximum-likelihood abilities, and the signed root of its test."""
    inside = chosen[cells.item_of(cells.answers.item)]
    parts = [replace(cells, answers=selected(cells.answers, kept)) for kept in (inside, ~inside)]
    suspected, other, both = (subject.posterior(part).mode("ml") for part in (*parts, cells))
    gain = suspected.ability - other.ability
    root = np.sqrt(2 * np.maximum(suspected.log_likelihood + other.log_likelihood - both.log_likelihood, 0))
    met = np.all([part.answer_counts > 0 for part in parts], axis=0)
    return np.where(met, [gain, np.sign(gain) * root], np.nan)
