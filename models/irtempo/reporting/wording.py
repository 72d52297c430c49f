"""Numbers and labels as they read in a sentence."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

MOST_NAMED = 6


def people(count: int) -> str:
    """A number of persons, such as "1 person" or "1,200 people"."""
    return "1 person" if count == 1 else f"{count:,} people"


def percent(share: float) -> str:
    """A share, which is rounded to 0% or 100% only if it is that.

    Examples
    --------
    >>> percent(0.254), percent(0.001), percent(1)
    ('25%', 'under 1%', '100%')
    """
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def duration(seconds: float) -> str:
    """A time in the unit that suits it.

    Examples
    --------
    >>> duration(0.512), duration(42.4), duration(270), duration(1800)
    ('0.51 seconds', '42 seconds', '4.5 minutes', '30 minutes')
    """
    value, unit = (seconds, "seconds") if seconds < 180 else (seconds / 60, "minutes")
    return f"{value:,.0f} {unit}" if value >= 10 else f"{value:.2g} {unit}"


def joined(parts: Iterable[str], most: int = MOST_NAMED) -> str:
    """The first few parts, as a list in a sentence.

    Examples
    --------
    >>> joined("ABC"), joined("ABCDE", most=2)
    ('A, B and C', 'A, B and 3 more')
    """
    parts = list(parts)
    if len(parts) > most + 1:
        parts = [*parts[:most], f"{len(parts) - most:,} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def name(label: Any, unit: str) -> str:
    """A label: with its unit if it is a bare number, and in quotes if it is a sentence of its own.

    Examples
    --------
    >>> name(7, "question"), name("Q7", "question"), name("Why, and how?", "question")
    ('question 7', 'Q7', '“Why, and how?”')
    """
    words = str(label)
    if words.isdigit():
        return f"{unit} {words}"
    return f"“{words}”" if "," in words or len(words.split()) > 3 else words


def named(labels: Iterable[Any], unit: str) -> str:
    """The first few labels."""
    return joined(name(label, unit) for label in labels)


def with_values(values: pd.Series, unit: str, words: Callable[[Any], str]) -> str:
    """The first few labels, each with its value in brackets."""
    return joined(f"{name(label, unit)} ({words(value)})" for label, value in values.items())
