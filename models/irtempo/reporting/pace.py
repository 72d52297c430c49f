"""Findings on pace: who rushed, and whether the time allowed was enough."""

from collections.abc import Iterator

from irtempo.checks import Verdict
from irtempo.data.totals import NEAR, TOLERATED_RISK
from irtempo.reporting.blocks import Consequence, Finding
from irtempo.reporting.facts import Facts
from irtempo.reporting.wording import duration, named, people, percent, with_values

SWAYED = 0.1
"""A correlation that moves so much without those who rushed is said to rest on them."""


def rushed(facts: Facts) -> Iterator[Finding]:
    """Who guessed rapidly and what became of the guesses, and who else gave many very quick answers."""
    check, guesses = facts.checks["rapid_guessing"], facts.fit.guesses
    said, others = [], check.flags
    if guesses is not None and len(counts := guesses.persons):
        shares = counts.astype(str) + " of " + facts.fit.persons["times"][counts.index].astype(str)
        said.append(
            f"{people(len(counts))} gave very quick answers that were right no more often than guesses would "
            f"be: {with_values(shares, 'person', '{} answers'.format)}."
        )
        said.append(
            f"These rapid guesses, {counts.sum():,} in all, were set aside in estimating the questions, the "
            "group and the time needed."
            if facts.set_aside
            else f"The model allows for these {counts.sum():,} rapid guesses in all its estimates."
            if guesses.modelled
            else f"As asked, these {counts.sum():,} rapid guesses were kept, and may bend the estimates."
        )
        said += [
            "Scores count every answer; the table of people also gives them without the guesses."
        ] * facts.scored
        others = others[~others.index.isin(counts.index)]
    if len(others):
        shares = others["rapid"].astype(str) + " of " + others["times"].astype(str)
        said.append(
            f"{'Besides them, ' * bool(said)}{people(len(others))} gave answers far quicker than those "
            "questions usually take, more often than a fast worker would: "
            f"{with_values(shares, 'person', '{} answers'.format)}."
        )
        said += ["If they guessed, their scores may understate what they can do."] * facts.scored
    if said:
        text = " ".join([*said, "Times do not show the reason, so ask before drawing conclusions."])
        reach = (len(others) + (0 if guesses is None else len(guesses.persons))) / facts.size
        yield Finding("Who seems to have rushed", text, "persons", Consequence.PERSONS, reach)
    elif check.verdict is not Verdict.NOT_CHECKED:
        text = "Nobody gave more very quick answers than a fast worker would."
        yield Finding("Who seems to have rushed", text, "persons")


def without_the_rushed(facts: Facts, column: str) -> str:
    """A warning if the correlation rests on those who rushed, as it easily does in a small group."""
    rushers, persons = _calibrated_rushers(facts), facts.fit.persons
    column = f"moderated_{column}" if facts.fit.guesses and facts.fit.guesses.allowed_for else column
    points = persons.loc[persons["times"] > 0, [column, "speed"]].dropna()
    if not rushers or (others := points.drop(rushers, errors="ignore")).nunique().min() < 3:
        return ""
    everybody, rest = (table[column].corr(table["speed"]) for table in (points, others))
    if abs(everybody - rest) < SWAYED:
        return ""
    return (
        f" Do not rely on that figure, as rushing sways it: scores and speeds correlate {everybody:z.2f} "
        f"with {named(rushers, 'person')}, and {rest:z.2f} without."
    )


def time_allowed(facts: Facts) -> Iterator[Finding]:
    """The verdict on the limit, with the recorded totals and the model's."""
    seconds, stopped = facts.taken["seconds"], facts.stopped
    verdict, short = _judged(facts)
    said = [verdict, *[facts.pressure.sentence] * (facts.pressure.verdict is Verdict.WIDESPREAD)]
    said.append(f"Half took under {duration(seconds.median())}, and the slowest {duration(seconds.max())}.")
    if len(stopped):
        said.append(f"{people(len(stopped))} did not get to the end: {named(stopped, 'person')}.")
    if facts.limit is not None and "over the limit" not in facts.pressure.flags.index:
        used_up = int((seconds >= facts.limit).sum())
        said += [f"{people(used_up)} used all the time allowed, or more."] * bool(used_up)
    if facts.needed is not None:
        most, needed = f"{1 - TOLERATED_RISK:.0%}", duration(facts.needed[TOLERATED_RISK])
        over = "" if facts.risk is None else f"{percent(facts.risk)} would need longer than allowed, and "
        said.append(
            f"For {most} of people like these to finish without hurrying, allow more than {needed}; these "
            "times cannot show how much more."
            if facts.hurried
            else f"Among people like these, the model expects that {over}{most} would finish within {needed}."
        )
        if len(_calibrated_rushers(facts)) > 0.01 * facts.size and not facts.hurried:
            said.append("Those who rushed make paces look more varied, so these figures are likely too high.")
    yield Finding(
        "Was the time enough?", " ".join(said), "time", Consequence.RESULTS if short else Consequence.NONE
    )


def _judged(facts: Facts) -> tuple[str, bool]:
    """The verdict, and whether to act on it. What happened outweighs what the model expects."""
    pressed = facts.pressure.verdict is Verdict.WIDESPREAD
    if facts.limit is None:
        if pressed:
            return "The time allowed was not given, but it seems to have been too short.", True
        return "The time allowed was not given, so it is not judged.", False
    limit, risky = f"The limit of {duration(facts.limit)}", (facts.risk or 0) > TOLERATED_RISK
    unfinished = ((facts.taken["seconds"] >= facts.limit) | facts.taken["stopped"]).sum()
    if facts.hurried and facts.pressure.statistics["ceiling"] < NEAR * facts.limit:
        return f"{limit} cannot be judged, as these people seem to have had less.", True
    if pressed or (unfinished > TOLERATED_RISK * facts.size and risky):
        return f"{limit} seems too short.", True
    if unfinished > TOLERATED_RISK * facts.size:
        return f"{limit} should be enough at the pace people worked, yet some did not get to the end.", False
    return f"{limit} was enough for this group{', but may be tight for another' * risky}.", False


def _calibrated_rushers(facts: Facts) -> list:
    """The persons flagged for rapid answers, of whose answers none was taken for a guess."""
    flagged = facts.checks["rapid_guessing"].flags.index
    if facts.fit.guesses and facts.fit.guesses.allowed_for:
        flagged = flagged[facts.fit.persons["guesses"][flagged].to_numpy() == 0]
    return list(flagged)
