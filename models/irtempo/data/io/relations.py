"""How the columns of a long table go together, as evidence for their roles."""

from collections.abc import Hashable, Iterable
from itertools import permutations

import numpy as np
import pandas as pd

from irtempo.data.audit.cells import centred, person_variance
from irtempo.data.io.values import Sample, Values

_ROWS = 3000  # enough to compare two ways of scoring


def repeats(table: pd.DataFrame, *names: Hashable) -> int:
    """How many rows equal an earlier one in these columns."""
    return int(table.duplicated(list(names)).sum())


def same_groups(table: pd.DataFrame, one: Hashable, other: Hashable) -> bool:
    """Whether two columns are different labels for the same things."""
    return repeats(table, one) == repeats(table, other) == repeats(table, one, other)


def crossed_columns(sample: Sample, names: Iterable[Hashable]) -> tuple[Hashable, Hashable] | None:
    """Two columns that look like persons and items: both repeat, and together they tell the rows apart."""
    names = [name for name in names if not (sample[name].numeric % 1).any()][:12]
    counts = {name: sample.table[name].nunique() for name in names}
    size = len(sample.table)
    for person, item in permutations(names, 2):
        repeat = size >= 6 and max(counts[person], counts[item]) <= size / 2
        if repeat and counts[person] * counts[item] >= size and not repeats(sample.table, person, item):
            return person, item
    return None


def agree(one: Values, other: Values) -> bool:
    """Whether two columns give credit on the same rows."""
    both = one.filled & other.filled
    return bool(((one.numbers[both] > 0) == (other.numbers[both] > 0)).all())


def proportional(one: Values, other: Values) -> bool:
    """Whether two columns hold the same times, in whatever unit and rounding."""
    both = np.isfinite(one.numbers) & np.isfinite(other.numbers)
    a, b = one.numbers[both], other.numbers[both]
    return bool(np.abs(a * b.sum() - b * a.sum()).sum() <= 0.02 * a.sum() * b.sum())


def counts_up(sample: Sample, name: Hashable, person: Hashable) -> bool:
    """Whether a column never falls within a person, as the score so far does not."""
    if sample[name].numeric.max(initial=0) <= 2:
        return False
    steps = pd.Series(sample[name].numbers).groupby(pd.Series(sample[person].cells, dtype="str")).diff()
    return bool((steps > 0).sum() >= 20 and not (steps < 0).any())


def acts_as_key(sample: Sample, name: Hashable, answer: Hashable, person: Hashable, item: Hashable) -> bool:
    """Whether a column is fixed for each item, and scoring the answers by it makes more sense of them.

    A condition can also go with marks of 0 and 1. But scoring by it blurs the differences between persons,
    which scoring by a key brings out.
    """
    own, given = sample[name], sample[answer]
    if len(own.distinct) < 2 or own.share_among(given.distinct) < 0.9 or not sample.follows(name, item):
        return False
    own, given = sample.top(name, _ROWS), sample.top(answer, _ROWS)
    both = own.filled & given.filled
    right = np.array([a == b for a, b in zip(own.entries, given.entries, strict=True)])[both]
    if not right.any():
        return False
    lead = right.mean() - sum(own.share_among({x}) * given.share_among({x}) for x in own.distinct)
    if not given.binary and lead > 0.15:
        return True
    who, what = (sample.table[label].head(_ROWS).factorize()[0][both] + 1 for label in (person, item))
    codes = np.nan_to_num(given.numbers[both], posinf=0, neginf=0)
    (scored, error), (as_given, _) = (person_variance(who, centred(what, x)) for x in (right, codes))
    clearer = scored > max(1.5 * as_given, 1 + 3 * error)
    return bool((lead > -0.1 and clearer) or (lead > 0.3 and len(right) >= 100 and scored >= as_given))
