"""What an auditor should know of a test, in the field's words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from irtempo import timing
from irtempo.checks import Check, Verdict
from irtempo.checks.fairness.dif import FEWEST_PERSONS
from irtempo.checks.grouping import Grouping
from irtempo.data.totals import TOLERATED_RISK
from irtempo.errors import counted, listed
from irtempo.reporting import findings as plain
from irtempo.reporting import pace, structure
from irtempo.reporting.blocks import Consequence, Finding, ordered
from irtempo.reporting.technical.programme import Programme
from irtempo.reporting.wording import duration, joined, percent

LEAST_RELIABILITY = 0.8
"""Below this, a decision about one person is customarily held to need more evidence."""

_OF_THE_MODEL = (
    *("response_item_fit", "time_item_fit", "posterior_predictive", "conditional_independence"),
    *("speed_trend", "local_dependence", "time_person_fit", "time_outliers"),
)


def findings(test: Programme) -> list[Finding]:
    """Everything worth saying, the gravest first."""
    topics = _trust, _keys, _form, _link, _fairness, _leak, _time, _persons, _population
    return ordered(x for topic in (*topics, _items, _model, _decisions, _precision) for x in topic(test))


def _raised(check: Check) -> bool:
    return check.verdict in (Verdict.FLAGGED, Verdict.WIDESPREAD)


def _of(check: Check, section: str, weight: Consequence, reach: float = 1.0) -> Finding:
    return Finding(
        check.title, check.sentence, section, weight if _raised(check) else Consequence.NONE, reach
    )


def _trust(test: Programme) -> Iterator[Finding]:
    if test.facts:
        yield from plain.trust(test.facts)
        return
    if test.bank.approximate:
        yield plain.APPROXIMATE._replace(section="record")
    if test.audit:
        yield from plain.doubts(test.audit)


def _keys(test: Programme) -> Iterator[Finding]:
    if review := test.ran("item_review"):
        reasons = review.details["reasons"]
        if len(rows := reasons[reasons["kind"].isin(["key", "negative_correlation"])]):
            evidence = rows.groupby(level="item", sort=False)["evidence"].agg("; ".join)
            text = joined(f"'{item}': {words}" for item, words in evidence.items())
            text = f"Check the key of {text}. A wrong key enters every score."
            yield Finding("Doubtful keys", text, "items", Consequence.RESULTS)


def _form(test: Programme) -> Iterator[Finding]:
    if len(unscored := test.unscored):
        text = (
            f"The bank lacks {counted(len(unscored), 'item')} of these data, which therefore count in no "
            f"result: {listed(unscored)}. If they should count, link the new items to the bank first."
        )
        yield Finding("Items that do not count", text, "standards", Consequence.RESULTS)


def _link(test: Programme) -> Iterator[Finding]:
    if drift := test.ran("anchor_drift"):
        yield _of(drift, "linking", Consequence.RESULTS)
    if (link := test.link) is None:
        return
    trait, row = next(link.constants.iterrows())
    text = (
        f"{link.sentence} On the old scale this cohort's mean {trait} is {row['cohort_mean']:z.2f} "
        f"(SE {row['intercept_sd']:.2f}), against {getattr(link.old.cohort, f'{trait}_mean'):z.2f}. "
        f"The linking error, which all its members share, is {row['linking_error']:.3f}."
    )
    doubtful = (link.constants["drift_sd"] > 0).any() or link.anchors["note"].str.contains("drifted").any()
    yield Finding("Linking", text, "linking", Consequence.RESULTS if doubtful else Consequence.NONE)


def _fairness(test: Programme) -> Iterator[Finding]:
    if (dif := test.ran("dif")) is None:
        return
    groups = dif.details["groups"]
    touched = groups[(groups["flags"] > 0) | groups["widespread"] | groups["pressed"]]
    finding = _of(dif, "fairness", Consequence.RESULTS, touched["persons"].sum() / groups["persons"].sum())
    yield finding._replace(text=_dif_in_brief(touched, groups.index[0])) if len(touched) > 1 else finding
    name = Grouping.of(test.data, test.group).name if test.data and test.group is not None else "group"
    if "ability_gap" in groups and not (test.facts and name in test.facts.fit.model.population.groups):
        gaps = groups["ability_gap"].iloc[1:].sort_values(key=abs, ascending=False)
        text = (
            f"Mean ability, in SDs of '{groups.index[0]}' from its mean: "
            + joined(
                f"'{label}' {value:+.2f} ({groups.at[label, 'persons']:,} persons)"
                for label, value in gaps.items()
            )
            + f". {structure.NO_VERDICT}"
        )
        chance = 1.96 * np.sqrt(1 / groups["persons"][gaps.index] + 1 / groups["persons"].iloc[0])
        notable = (gaps.abs() >= chance.clip(lower=structure.NOTABLE_GAP)).any()
        yield Finding(
            f"Differences by {name}", text, "fairness", Consequence.READING if notable else Consequence.NONE
        )


def _dif_in_brief(groups: pd.DataFrame, reference: object) -> str:
    """For several groups, of which the check's own sentence gives too much to head a report."""
    groups = groups.sort_values("flags", ascending=False)
    counts = joined(f"{count:,} for '{label}'" for label, count in groups["flags"].items())
    said = [f"Against '{reference}', the items that differ in difficulty or time are {counts}."]
    if "score_effect" in groups:
        effects = joined(f"{effect:+.1f}" for effect in groups["score_effect"])
        said.append(f"They change these groups' totals by {effects} points.")
    if len(wide := groups.index[groups["widespread"]]):
        said.append(f"Shifts are widespread for {listed(wide)}, so effects on their totals are rough.")
    if len(pressed := groups.index[groups["pressed"]]):
        said.append(f"The time limit bears harder on {listed(pressed)}.")
    return " ".join([*said, "DIF calls for a look at the item; it does not show bias."])


def _leak(test: Programme) -> Iterator[Finding]:
    if (leak := test.ran("compromised_items")) and _raised(leak) and test.data:
        yield _of(
            leak,
            "security",
            Consequence.RESULTS,
            leak.statistics.get("class_size", 0) / len(test.data.persons),
        )


def _time(test: Programme) -> Iterator[Finding]:
    if test.facts:
        yield from pace.time_allowed(test.facts) if test.facts.timed else ()
    elif (pressure := test.ran("time_pressure")) is not None:
        yield _of(pressure, "time", Consequence.RESULTS)
    elif test.bank.time is not None and test.needed is not None:
        most, needed = 1 - TOLERATED_RISK, duration(test.needed[TOLERATED_RISK])
        text = f"{most:.0%} of the population would finish within {needed}."
        risk = 0.0 if test.limit is None else timing.time_risk(test.form, test.limit)
        if test.limit is not None:
            text += f" Those who would need more than the {duration(test.limit)} allowed are {percent(risk)}."
        weight = Consequence.RESULTS if risk > TOLERATED_RISK else Consequence.NONE
        yield Finding("Time needed", text, "time", weight, risk)


def _persons(test: Programme) -> Iterator[Finding]:
    if test.data is None:
        return
    size = len(test.data.persons)
    for name, section in {
        "cases": "security",
        "preknowledge": "security",
        "response_person_fit": "checks",
    }.items():
        if (check := test.ran(name)) and (name == "cases" or len(check.flags)):
            finding = _of(check, section, Consequence.PERSONS, len(check.flags) / size)
            yield finding._replace(heading="Security cases") if name == "cases" else finding
    if test.facts:
        yield from (finding._replace(section="checks") for finding in pace.rushed(test.facts))
    elif rapid := test.ran("rapid_guessing"):
        yield _of(rapid, "checks", Consequence.PERSONS, len(rapid.flags) / size)


def _population(test: Programme) -> Iterator[Finding]:
    if test.facts:
        yield from structure.findings(test.facts)
        yield from plain.speed_and_ability(test.facts)


def _items(test: Programme) -> Iterator[Finding]:
    if review := test.ran("item_review"):
        yield _of(review, "items", Consequence.READING)


def _model(test: Programme) -> Iterator[Finding]:
    for name, section in ("dimensionality", "items"), ("ability_distribution", "checks"):
        if (check := test.ran(name)) and _raised(check):
            yield _of(check, section, Consequence.READING)
    if ran := [check for name in _OF_THE_MODEL if (check := test.ran(name))]:
        raised = [f"{check.title.lower()} ({check.verdict})" for check in ran if _raised(check)]
        text = f"Departures from the model: {'; '.join(raised)}." if raised else "The checks found no misfit."
        wide = any(check.verdict is Verdict.WIDESPREAD for check in ran)
        yield Finding("Model fit", text, "checks", Consequence.READING if wide else Consequence.NONE)


def _decisions(test: Programme) -> Iterator[Finding]:
    said = []
    if test.levels is not None:
        everybody = test.levels.iloc[0]
        shares = joined(f"{level} {everybody[f'share {level}']:.1%}" for level in test.bank.standards.levels)
        said.append(f"Of {counted(int(everybody['persons']), 'person')}: {shares}.")
        lowest, groups = test.bank.standards.below, test.levels.iloc[1:]
        if len(share := groups.loc[groups["persons"] >= FEWEST_PERSONS, f"share {lowest}"]) > 1:
            ends = (f"{share[label]:.1%} in {label}" for label in (share.idxmin(), share.idxmax()))
            said.append(f"The share at '{lowest}' ranges from {' to '.join(ends)}.")
    if test.classification is not None:
        for cut, row in test.classification.loc[test.bank.standards.by].loc[list(test.bank.cuts)].iterrows():
            mark = f", a number right of {row['number_right']:.0f}" * bool(pd.notna(row["number_right"]))
            said.append(
                f"At '{cut}' (ability {row['ability']:z.2f}{mark}), {row['accuracy']:.1%} of the bank's "
                f"population are placed rightly, {row['false_positive']:.1%} too high and "
                f"{row['false_negative']:.1%} too low; {row['consistency']:.1%} would be placed alike twice."
            )
    if said:
        yield Finding("Decisions", " ".join(said), "standards", Consequence.READING)


def _precision(test: Programme) -> Iterator[Finding]:
    if (values := test.reliabilities).empty:
        return
    text = joined(f"{name} is {value:.2f}" for name, value in values.items())
    said = [f"{text[0].upper()}{text[1:]}."]
    if (curve := test.information) is not None:
        best = curve["standard_error"].idxmin()
        said.append(
            f"The standard error is least, {curve['standard_error'][best]:.2f}, at ability {best:z.1f}."
        )
        errors = test.form.information(test.bank.standards.abilities)["standard_error"]
        said += [f"At '{cut}' it is {error:.2f}." for cut, error in zip(test.bank.cuts, errors, strict=True)]
    low = values.min() < LEAST_RELIABILITY
    said += [
        f"A decision about one person customarily needs a reliability of {LEAST_RELIABILITY} or more."
    ] * bool(low)
    yield Finding("Precision", " ".join(said), "precision", Consequence.READING if low else Consequence.NONE)
