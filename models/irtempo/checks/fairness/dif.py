"""Differential item functioning, in difficulty and in time."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from irtempo.advice import use
from irtempo.checks.fairness import consequences, wording
from irtempo.checks.fairness.group_shifts import GroupCurves, time_shifts
from irtempo.checks.fairness.mantel_haenszel import MantelHaenszel
from irtempo.checks.grouping import Column, Grouping
from irtempo.checks.matrices import first_trials
from irtempo.checks.result import Check, NotCheckable, Verdict, check
from irtempo.checks.screening import FDR, Screening, require_settings
from irtempo.checks.shifts import LEAST_DIFFICULTY, LEAST_TIME, Shifts
from irtempo.checks.subject import Source, Subject
from irtempo.data import Answers, ResponseData, locate
from irtempo.data.totals import require_limit
from irtempo.errors import DataError, listed
from irtempo.model import against_grid
from irtempo.model.cells import selected

FEWEST_PERSONS, MOST_GROUPS = 20, 100
_WORDS = {"difficulty": ("easier", "harder"), "time": ("shorter", "longer")}
_STEPS = np.linspace(-5, 5, 51)


@check("Differential item functioning")
def dif(
    source: Source,
    data: ResponseData | None = None,
    *,
    group: Column,
    reference: Any = None,
    purify: bool = True,
    limit: float | None = None,
    least_difficulty: float = LEAST_DIFFICULTY,
    least_time: float = LEAST_TIME,
    fdr: float = FDR,
) -> Check:
    """Find items that are harder, or take longer, for a group than for equally able and fast others.

    Each group is compared with the reference by Mantel-Haenszel and by the model. The flags rest on the
    model's shifts, which allow for each group's own ability and speed. Shifts are relative to the median
    item: what all items share cannot be told from a difference between the persons.

    Parameters
    ----------
    group
        A covariate or column of the data, or a Series by person. Groups of under 20 persons are left out.
    reference
        The group with which the others are compared; by default the largest.
    purify
        Leave items with a significant Mantel-Haenszel statistic out of the matching score.
    limit
        The seconds allowed for the whole test. Without it, a ceiling is sought in the total times.
    least_difficulty, least_time
        The smallest shifts that are flagged, on the scales of ability and of speed.
    source, data, fdr
        As in `response_item_fit`.

    Returns
    -------
    Check
        By item and group: `mh_delta` (negative where the group does worse), `mh_chi_square`, `mh_p` and
        `ets_class`; `difficulty_shift` and `time_shift` (positive is harder, and longer); the item's
        `score_effect` in points; and the `finding` in words. ``details["groups"]`` has each group's ability,
        total `score_effect` and share pressed for time, and ``details["scores"]`` that effect by ability.
    """
    require_settings(fdr)
    if limit is not None:
        require_limit(limit)
    subject = Subject.of(source, data)
    grouping = Grouping.of(subject.data, group)
    labels, members = _members(subject.data, grouping, reference)
    subject, size = subject.without_terms_on(grouping.name), len(subject.data.items)
    groups = pd.DataFrame({"persons": map(len, members)}, labels.rename("group"))
    columns: list[dict[str, NDArray]] = [{} for _ in members[1:]]
    sides: dict[str, list[Shifts]] = {}
    details, statistics = {}, {}
    if subject.has("response"):
        for own, rows in zip(columns, members[1:], strict=True):
            own |= _mantel_haenszel(subject, members[0], rows, purify)
    if subject.has("response") and not subject.bank.dimensions:
        curves = GroupCurves.of(subject, members)
        sides["difficulty"] = [curves.shifts(k) for k in range(1, len(members))]
        effects, totals, details["scores"] = consequences.on_scores(curves, members, groups.index)
        columns = [own | {"score_effect": effect} for own, effect in zip(columns, effects, strict=True)]
        groups = groups.join(totals)
    if subject.has("time"):
        sides["time"] = time_shifts(subject, members)
        burden, statistics["limit"] = consequences.time_burden(subject.data, members, limit)
        groups = groups.join(burden.set_axis(groups.index))

    least = {"difficulty": least_difficulty, "time": least_time}
    table = pd.concat([subject.item_table(own) for own in columns], keys=labels[1:], names=["group"])
    screening, table = _screened(table, sides, least, fdr)
    for side, shifts in sides.items():
        groups[f"{side}_spread"] = [np.nan, *(one.spread for one in shifts)]
    spread = [any(sides[side][k].widespread(least[side]) for side in sides) for k in range(len(columns))]
    groups["flags"] = [0, *table["flagged"].to_numpy().reshape(-1, size).sum(axis=1)]
    groups["widespread"] = [False, *spread]
    groups["pressed"] = consequences.harder_pressed(groups, fdr)
    table = table.swaplevel().iloc[np.arange(len(table)).reshape(-1, size).T.ravel()]

    verdict = Verdict.FLAGGED if table["flagged"].any() or groups["pressed"].any() else Verdict.OK
    left_out = len(subject.data.persons) - groups["persons"].sum()
    return Check(
        Verdict.WIDESPREAD if any(spread) else verdict,
        wording.findings(subject, table, groups, grouping.name, screening.rate, left_out, FEWEST_PERSONS),
        table,
        {"groups": groups, **details},
        screening.statistics | statistics,
    )


def _members(data: ResponseData, grouping: Grouping, reference: Any) -> tuple[pd.Index, list[NDArray]]:
    """The groups that are large enough, with the reference first, and the positions of their persons."""
    grouping = grouping._replace(code=np.where(data.measured, grouping.code, -1))
    name, large = grouping.name, list(np.flatnonzero(grouping.sizes >= FEWEST_PERSONS))
    if len(large) > MOST_GROUPS:
        raise DataError(f"'{name}' has {len(large):,} groups, and at most {MOST_GROUPS} are compared.")
    if reference is not None:
        if (first := locate([reference], grouping.labels)[0]) < 0:
            raise DataError(
                f"'{name}' has no group '{reference}'. Give "
                + use(reference=...)
                + f" one of {listed(grouping.labels, 12)}."
            )
        if first not in large:
            raise DataError(f"The reference group '{reference}' has fewer than {FEWEST_PERSONS} persons.")
        large.sort(key=lambda code: code != first)
    if len(large) < 2:
        raise NotCheckable(
            f"This check needs two groups of at least {FEWEST_PERSONS} persons, and among the "
            f"{len(grouping.labels):,} of '{name}' there {'is one' if large else 'are none'}."
        )
    return grouping.labels[large], [np.flatnonzero(grouping.code == code) for code in large]


def _mantel_haenszel(
    subject: Subject, reference: NDArray, focal: NDArray, purify: bool
) -> dict[str, NDArray]:
    data, side = subject.data, np.zeros(len(subject.data.persons), dtype=int)
    side[reference], side[focal] = 1, 2
    answers: Answers = selected(
        data.answers, ((side[data.person] > 0) & first_trials(data))[~np.isnan(data.response)]
    )
    result = MantelHaenszel.of(answers, side == 2, _expected_scores(subject), purify=purify)
    return {
        "answers": np.bincount(answers.item[side[answers.person] == 2], minlength=len(data.items)),
        "mh_delta": result.delta,
        "mh_delta_sd": result.delta_sd,
        "mh_chi_square": result.chi_square,
        "mh_p": result.p,
        "ets_class": result.ets_class,
    }


def _expected_scores(subject: Subject) -> NDArray:
    """Items x abilities; with several abilities, along the line on which they are equal."""
    bank, cohort = subject.bank, subject.bank.cohort
    if bank.dimensions:
        top = subject.data.categories[:, None] - 1
        share = (subject.by_item.mean(subject.data.response)[:, None] / top).clip(0.01, 0.99)
        return np.nan_to_num(top * special.expit(special.logit(share) + _STEPS))
    nodes = cohort.ability_mean + cohort.ability_sd * _STEPS
    return np.nan_to_num(subject.response.expected_score(against_grid(bank.parameters), nodes))


def _screened(
    table: pd.DataFrame, sides: dict[str, list[Shifts]], least: dict[str, float], fdr: float
) -> tuple[Screening, pd.DataFrame]:
    """Test every shift. A row has the `z` and `q` of its clearer shift, and a `p` that allows for both."""
    joined = {side: Shifts(*np.concatenate(shifts, axis=1)) for side, shifts in sides.items()}
    tests = {side: (one.z, np.abs(one.shift) >= least[side]) for side, one in joined.items()}
    if "mh_p" in table and "difficulty" not in sides:  # several abilities have no one scale for a shift
        z = np.sqrt(table["mh_chi_square"]) * -np.sign(table["mh_delta"])
        tests["difficulty"] = z.to_numpy(), table["ets_class"].isin(["B", "C"]).to_numpy()
    z, large = (np.concatenate(part) for part in zip(*tests.values(), strict=True))
    too_few = "No three items have enough answers or times in the reference group and in another."
    screening = Screening.of(z, fdr, too_few=too_few, two_sided=True, large=large)
    each = {name: values.reshape(len(tests), -1) for name, values in screening.columns.items()}
    words = [
        np.where(flagged, np.array(_WORDS[side])[(score > 0).astype(int)], "")
        for side, score, flagged in zip(tests, each["z"], each["flagged"], strict=True)
    ]
    for side, one in joined.items():
        table = table.assign(**{f"{side}_shift": one.shift, f"{side}_shift_sd": one.sd})
    clearer = np.nan_to_num(np.abs(each["z"]), nan=-1).argmax(axis=0), np.arange(len(table))
    p = -np.expm1(np.log1p(-each["p"][clearer].clip(max=1 - 1e-16)) * (~np.isnan(each["z"])).sum(axis=0))
    return screening, table.assign(
        finding=[" and ".join(filter(None, row)) for row in zip(*words, strict=True)],
        z=each["z"][clearer],
        p=p,
        q=each["q"][clearer],
        flagged=each["flagged"].any(axis=0),
    )
