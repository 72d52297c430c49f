"""One list of the persons whose records are worth a look, with the evidence."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from irtempo.checks.behaviour import preknowledge
from irtempo.checks.grouping import Column, Grouping
from irtempo.checks.result import Check, Checks, NotCheckable, Verdict, check
from irtempo.checks.screening import FDR, NO_PROOF, Null, require_settings
from irtempo.checks.security.change_points import change_points
from irtempo.checks.security.compromised import compromised_items
from irtempo.checks.security.fast import fast_and_right
from irtempo.checks.security.similarity import similarity
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData, locate
from irtempo.errors import counted, listed

SIGNS = {
    "similarity": "likeness to another person",
    "preknowledge": "gains on suspected items",
    "fast_and_right": "being very fast and right",
    "change_points": "a sudden gain",
}

_CLEAR = 3.0

type Sign = tuple[Any, float, str]
"""The person, the `q` of the flag, and the evidence in words."""


def review_security(
    source: Source,
    data: ResponseData | None = None,
    *,
    centre: Column | None = None,
    group: Column | None = None,
    suspected: Any = None,
    position: str | None = None,
    fdr: float = FDR,
    null: Null = "auto",
) -> Checks:
    """Run every check of security, and list the cases.

    Parameters
    ----------
    centre, group
        As in `similarity`.
    suspected
        Items that may have leaked. Without them, `preknowledge` tests those that `compromised_items` finds.
    source, data, position, fdr, null
        As in `run_all`. The rate holds within each check, so that of the list is at most four times as high.

    Returns
    -------
    Checks
        First "cases", and then the checks behind it. Its table has a row for each person who is flagged: the
        `mean_response`, the `q` of each flag, the number of `signs`, the `evidence` in words and the `rank`.
        ``details["centres"]`` counts the cases in each centre.
    """
    require_settings(fdr, null)
    subject = Subject.of(source, data)
    centres = None if centre is None else Grouping.of(subject.data, centre)
    known = [] if suspected is None else [preknowledge(subject, suspected=suspected, fdr=fdr, null=null)]
    changes = change_points(subject, position=position, fdr=fdr, null=null)
    leak = compromised_items(subject, group=group, fdr=fdr)
    if suspected is None and len(leak.flags):
        result = preknowledge(subject, suspected=leak.flags.index, fdr=fdr, null=null)
        known = [
            replace(
                result, sentence=f"The suspected items are those that the search found. {result.sentence}"
            )
        ]
    alike = similarity(subject, centre=centre, group=group, fdr=fdr, null=null)
    found = Checks([alike, leak, *known, fast_and_right(subject, group=group, fdr=fdr), changes])
    return Checks([cases(subject, found, centres, fdr), *found.values()])


@check("Cases")
def cases(subject: Subject, found: Checks, centres: Grouping | None, fdr: float) -> Check:
    """The list that heads `review_security`."""
    ran = [name for name in SIGNS if name in found and found[name].verdict is not Verdict.NOT_CHECKED]
    if not ran:
        raise NotCheckable("The data are too few for any check of security.")
    data = subject.data
    table = subject.person_table({"mean_response": subject.by_person.mean(data.response) + data.lowest_code})
    evidence: list[list[str]] = [[] for _ in data.persons]
    guessers = data.persons[subject.by_person.sum(subject.guesses) > 0]
    for name in ran:
        q, signs = np.full(len(table), np.nan), list(_signs(name, found[name].flags, guessers))
        for row, (_, rate, words) in zip(
            locate([sign[0] for sign in signs], data.persons), signs, strict=True
        ):
            q[row] = rate
            evidence[row].append(words)
        table[f"{name}_q"] = q
    rates = table.filter(regex="_q$")
    table = table.assign(signs=rates.count(axis=1), evidence=list(map("; ".join, evidence)))
    chosen, details = table["signs"].to_numpy() > 0, {}
    if centres is not None:
        table.insert(0, "centre", pd.Categorical.from_codes(centres.code, centres.labels))
        counts = np.bincount(centres.code[chosen & (centres.code >= 0)], minlength=len(centres.labels))
        by_centre = pd.DataFrame({"persons": centres.sizes, "cases": counts}, centres.labels.rename("centre"))
        details["centres"] = by_centre.sort_values("cases", ascending=False, kind="stable")
    order = np.lexsort((rates.min(axis=1), -table["signs"]))[: chosen.sum()]
    table = table.iloc[order].assign(rank=np.arange(1, len(order) + 1), flagged=True)

    persons, bound = counted(len(data.persons), "person"), min(fdr * len(ran), 1)
    sentence = f"Among {persons}, no record stands out."
    if len(table):
        kinds = ", ".join(f"{n:,} for {SIGNS[name]}" for name in ran if (n := table[f"{name}_q"].count()))
        sentence = (
            f"{len(table):,} of {persons} stand{'s' * (len(table) == 1)} out: {kinds} (false discovery rate "
            f"at most {100 * bound:g}%). Begin with {listed(table.index[:5])}. {NO_PROOF}"
        )
    return Check(Verdict.FLAGGED if len(table) else Verdict.OK, sentence, table, details, {"fdr": bound})


def _signs(name: str, flags: pd.DataFrame, guessers: pd.Index) -> Iterator[Sign]:
    if name == "similarity":
        yield from _partners(flags)
        return
    for person, row in flags.iterrows():
        if name == "fast_and_right":
            words = (
                f"took {row['time_share']:.0%} of the usual time, scoring {row['mean_response']:.2f} an item"
            )
        elif name == "preknowledge":
            words = f"on suspected items, {_changes(row, 'gain')}"
        elif trait := _gain(row, person in guessers):
            words = f"from about position {row[f'{trait}_position']:g}, {_changes(row, 'change')}"
        else:
            continue
        yield person, row["q"], words


def _gain(row: pd.Series, guessed: bool) -> str | None:
    """The trait that rose at a change point. Slowing down, hurrying at a cost and guessing make no case."""
    ability, speed = (np.nan_to_num(row.get(f"{trait}_statistic", 0)) for trait in ("ability", "speed"))
    if speed > max(ability, _CLEAR) and ability >= 0 and not guessed:
        return "speed"
    return "ability" if ability > _CLEAR else None


def _changes(row: pd.Series, kind: str) -> str:
    known = [trait for trait in ("speed", "ability") if pd.notna(row.get(f"{trait}_{kind}"))]
    return " and ".join(f"{trait} {row[f'{trait}_{kind}']:+.2f}" for trait in known)


def _partners(flags: pd.DataFrame) -> Iterator[Sign]:
    """Each person's closest partner, and how many more they have."""
    partners: dict[Any, list[tuple[Any, dict]]] = {}
    flags = flags.sort_values("q", kind="stable")
    for pair, row in zip(flags.index, flags.to_dict("records"), strict=True):
        for person, other in pair, pair[::-1]:
            partners.setdefault(person, []).append((other, row))
    for person, ((other, row), *rest) in partners.items():
        facts = ["same centre"] * bool(row.get("same_centre"))
        if row.get("answers"):
            chance = f"{row['expected_matches']:.0f} expected"
            facts.append(f"{row['matches']} of {row['answers']} answers match, against {chance}")
        if pd.notna(row.get("time_z")):
            facts.append(f"times correlate {row['time_correlation']:.2f}")
        yield person, row["q"], f"like '{other}' ({', '.join(facts)})" + f" and {len(rest)} more" * bool(rest)
