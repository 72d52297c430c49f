"""The term that models what a check has found. Each function gives a sentence in a list, or none."""

from collections.abc import Collection

from irtempo.checks.subject import Subject
from irtempo.model.terms.base import Term, checked_terms
from irtempo.model.terms.rapid_guessing import mixing
from irtempo.model.terms.testlets import Testlets


def modelled_by(subject: Subject, opening: str, kind: type[Term], *values: str, **options: str) -> list[str]:
    """Name a term as both `Model(terms=)` and `--term` take it, unless the rest of the model refuses it."""
    bank = subject.bank
    others = [term for term in bank.terms if not isinstance(term, kind)]
    try:
        checked_terms([*others, kind(*values, **options)], bank.response, bank.time)
    except ValueError:
        return []
    arguments = [*map(repr, values), *(f"{name}={value!r}" for name, value in options.items())]
    return [f"{opening}, the term irt.{kind.__name__}({', '.join(arguments)}) models it."]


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
    if mixing(subject.bank.terms) or not subject.guesses.any():
        return []
    return ["The data hold rapid guesses, which can cause that by themselves, so see to those first."]
