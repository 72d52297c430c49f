"""The term that models what a check has found. Each function gives a sentence in a list, or none."""

from collections.abc import Collection
from functools import partial

from irtempo.checks.subject import Subject
from irtempo.model.terms.base import Term, checked_terms
from irtempo.model.terms.positions import OverPositions
from irtempo.model.terms.rapid_guessing import mixing
from irtempo.model.terms.slots import read_column
from irtempo.model.terms.testlets import Testlets

TELLING_GUESSES = 0.005
"""The share of cells above which rapid guesses show as misfit."""


def modelled_by(subject: Subject, opening: str, kind: type[Term], *values: str, **options: str) -> list[str]:
    """Name a term as both `Model(terms=)` and `--term` take it, unless a calibration would refuse it."""
    bank, term = subject.bank, kind(*values, **options)
    others = [one for one in bank.terms if {*one.names}.isdisjoint(term.names)]
    try:
        checked_terms([*others, term], bank.response, bank.time)
        if isinstance(term, OverPositions):  # any other term may name a column that is yet to be added
            term.settled(partial(read_column, term, subject.data))
    except ValueError:
        return []
    arguments = [*map(repr, values), *(f"{name}={value!r}" for name, value in options.items())]
    instead = " in place of the present one" * (len(others) < len(bank.terms))
    return [f"{opening}, the term irt.{kind.__name__}({', '.join(arguments)}){instead} models it."]


def by_testlets(subject: Subject, opening: str, sides: Collection[str]) -> list[str]:
    """Name `Testlets` for a fault in the "answers" or the "times", if that side lacks them."""
    present = {name for term in subject.bank.terms if isinstance(term, Testlets) for name in term.on}
    lacking = {{"answers": "difficulty", "times": "time_intensity"}[side] for side in sides} - present
    both = modelled_by(subject, opening, Testlets, "passage") * bool(lacking)
    if both or "difficulty" not in lacking:
        return both
    return modelled_by(subject, opening, Testlets, "passage", on="difficulty")


def guesses_first(subject: Subject) -> list[str]:
    """Point to rapid guesses that the model lacks, since they pass for most other faults of times."""
    if mixing(subject.bank.terms) or subject.guesses.mean() <= TELLING_GUESSES:
        return []
    return ["The data hold rapid guesses, which can cause that by themselves."]
