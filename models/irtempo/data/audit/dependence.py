"""Items whose answers or times copy, or depend on, those of another item.

Each item is paired with the one that it resembles most, and the pair is then judged given the persons' other
items. The model takes items to be independent given ability and speed, so it would explain such a pair by
discriminations without bound.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data.audit.cells import centred, correlations, means, ratio
from irtempo.data.audit.scores import Scores
from irtempo.data.records import Finding
from irtempo.data.response_data import ResponseData

_FEWEST, _MOST_BANDS = 12, 8
_BLOCK, _REACH = 500, 1000
"""Items are compared a block at a time, with those up to this many places away, to keep the cost linear."""


class _Pairs(NamedTuple):
    """Pairs of items, and a row for each person who has both items of a pair."""

    items: NDArray[np.intp]
    pair: NDArray[np.intp]
    first: NDArray[np.float64]
    second: NDArray[np.float64]
    rest: NDArray[np.float64]
    band: NDArray[np.intp]  # a pair's persons with about the same rest

    def total(self, values: NDArray | None = None) -> NDArray:
        return np.bincount(self.pair, values, len(self.items))

    def correlation(self, one: NDArray, other: NDArray) -> NDArray[np.float64]:
        return np.nan_to_num(correlations(self.pair, one, other, len(self.items)))

    def given_rest(self, values: NDArray) -> NDArray[np.float64]:
        """What the persons' other items leave unexplained, along a line that bends as far as data allow."""
        values, rest = centred(self.band, values), centred(self.band, self.rest)
        slope = np.nan_to_num(ratio(np.bincount(self.band, values * rest), np.bincount(self.band, rest**2)))
        return values - slope[self.band] * rest

    def partial_correlation(self) -> NDArray[np.float64]:
        return self.correlation(self.given_rest(self.first), self.given_rest(self.second))


def dependent_answers(scores: Scores, testlets: NDArray[np.intp]) -> Iterator[Finding]:
    """Pairs with nearly the same answers, and others that agree far more than the model explains."""
    data = scores.data
    pairs = _closest(scores.person, scores.item, scores.surplus * scores.direction[scores.item], data)
    if pairs is None:
        return
    plain, partial = pairs.correlation(pairs.first, pairs.second), pairs.partial_correlation()
    high, other = (centred(pairs.pair, values) > 0 for values in (pairs.first, pairs.second))
    count = pairs.total()
    # Two items that nearly everybody gets right agree by chance, so only the rarer answers carry weight.
    rarer = np.min([pairs.total(side) for side in (high, ~high, other, ~other)], axis=0)
    weight = np.minimum(count, 4 * rarer)
    surprising = 2 * (np.log(len(data.items) ** 2 / 2) + 6)
    alike = (np.abs(plain) >= 0.95) & (weight * partial**2 > surprising)
    # Two very steep items of one difficulty agree too, but ability then explains most of their answers.
    unexplained = pairs.correlation(pairs.first, pairs.given_rest(pairs.first)) ** 2
    copied = alike & (weight * unexplained * partial**2 > surprising)
    # A few persons can make parts of one question look like copies, so allow for the error of sampling.
    copied &= np.abs(plain) >= np.tanh(np.arctanh(0.95) + 3 / np.sqrt(np.maximum(weight, 1)))

    # In a chain, one item is right only if the other is: one of the four patterns is all but absent.
    chained = np.zeros(len(count), dtype=bool)
    for one, two in ((high, other), (other, high)):
        seen = pairs.total(one & ~two)
        p, q = ((side - pairs.given_rest(side)).clip(0, 1) for side in (one, ~two))
        expected = pairs.total(p * q)
        chained |= (expected > surprising / 2 + 5) & (seen < 0.05 * expected)
    ordered = data.categories[pairs.items].max(axis=1) > 2  # ratings of like content often correlate highly
    close = (np.abs(partial) > np.where(ordered, 0.75, 0.55)) & (weight * partial**2 > 1.25 * surprising)
    close &= (np.ptp(testlets[pairs.items], axis=1) > 0) | (testlets[pairs.items[:, 0]] < 0)

    yield from _named(
        "copied_answers",
        data.items,
        pairs.items[copied],
        "The answers to one item repeat or mirror those to another, for nearly everybody: ",
        "The model would give them discriminations without bound. Check for a column that was copied, or "
        "leave out one item of each pair",
    )
    yield from _named(
        "dependent_answers",
        data.items,
        pairs.items[(alike | close | (chained & ~ordered)) & ~copied],
        "The answers to some items agree far more than ability explains, as when one builds on another: ",
        "Their discriminations and the scores' precision will be overstated. If they share a passage, the "
        "term irt.Testlets models it. Otherwise score each pair as one item, or leave out one of the two",
    )


def dependent_times(data: ResponseData) -> Iterator[Finding]:
    """Pairs of items whose times go together far more than speed explains."""
    person, item, seconds, censored = data.times
    person, item, seconds = person[~censored], item[~censored], seconds[~censored]
    # Ranks, because a few rapid guesses or long pauses would carry a correlation of log times.
    ranks = pd.Series(seconds).groupby(item).rank(pct=True).to_numpy()
    pairs = _closest(person, item, centred(item, ranks), data)
    if pairs is None:
        return
    plain, partial = pairs.correlation(pairs.first, pairs.second), pairs.partial_correlation()
    varied = pd.Series(seconds).groupby(item).nunique().reindex(range(len(data.items))).to_numpy()
    count = np.minimum(pairs.total(), 4 * varied[pairs.items].min(axis=1))
    evidence = np.arctanh(partial.clip(0, 0.9999)) - np.arctanh(0.6)
    clear = (plain > 0.85) & (evidence * np.sqrt(np.maximum(count - 4, 0)) > 4.5)
    copied = clear & (plain > 0.995) & (partial > 0.98)
    yield from _named(
        "copied_times",
        data.items,
        pairs.items[copied],
        "The times of one item repeat those of another, or a multiple of them: ",
        "One time would count twice. Blank the copied times, or leave out one item of each pair",
    )
    yield from _named(
        "dependent_times",
        data.items,
        pairs.items[clear & ~copied],
        "The times of some items go together far more than speed explains, as when one includes the other: ",
        "Speed will seem more precise than it is. Blank the times of one of the two, or leave it out",
    )


def _named(kind: str, items: pd.Index, pairs: NDArray, what: str, remedy: str) -> Iterator[Finding]:
    if len(pairs):
        shown = "; ".join(f"'{items[one]}' and '{items[other]}'" for one, other in pairs[:5])
        more = f"; and {len(pairs) - 5:,} more pairs" * (len(pairs) > 5)
        message = f"{what}{shown}{more}. {remedy} with " + use(leave_out=items[np.unique(pairs[:, 1])]) + "."
        yield Finding(kind, message, tuple(items[np.unique(pairs)].tolist()))


def _closest(person: NDArray, item: NDArray, values: NDArray, data: ResponseData) -> _Pairs | None:
    """Pair each item with the one most like it. The values are centred on their item's mean."""
    size = len(data.items)
    spread = np.sqrt(np.nan_to_num(means(item, values**2, size)))
    key = person.astype(np.int64) * size + item
    kept = ((np.bincount(item, minlength=size) >= _FEWEST) & (spread > 1e-9))[item]
    kept &= np.diff(key, prepend=-1) > 0  # of repeated trials, the first
    person, item, key, values = person[kept], item[kept], key[kept], values[kept] / spread[item[kept]]
    if not item.size or item.min() == item.max():
        return None

    partner = _most_alike(person, item, values, size)
    own = np.arange(size)
    partner[(partner[partner] == own) & (partner < own)] = -1  # each pair once
    wanted = key - item + partner[item]
    place = np.searchsorted(key, wanted).clip(max=len(key) - 1)
    cells = np.flatnonzero((partner[item] >= 0) & (key[place] == wanted))
    if not cells.size:
        return None
    leading, pair = np.unique(item[cells], return_inverse=True)
    first, second, person_of = values[cells], values[place[cells]], person[cells]
    others = np.maximum(np.bincount(person)[person_of] - 2, 1)
    rest = (np.bincount(person, values)[person_of] - first - second) / others
    bands = (np.bincount(pair) // 30).clip(1, _MOST_BANDS)[pair]
    level = (pd.Series(rest).groupby(pair).rank(pct=True).to_numpy() * bands - 1e-9).astype(int)
    items = np.sort(np.column_stack([leading, partner[leading]]))
    return _Pairs(items, pair, first, second, rest, pair * _MOST_BANDS + level)


def _most_alike(person: NDArray, item: NDArray, values: NDArray, size: int) -> NDArray[np.intp]:
    """For each item, the other whose values have the largest cosine with its own; -1 if there is none."""
    from scipy.sparse import csr_array

    scaled = (values / np.sqrt(np.bincount(item))[item]).astype(np.float32)
    table = csr_array((scaled, (item, person)), shape=(size, person.max() + 1))
    if len(values) > 0.1 * np.prod(table.shape):
        table = table.toarray()
    partner = np.full(size, -1)
    for start in range(0, size, _BLOCK):
        low = max(start - _REACH, 0)
        product = table[start : start + _BLOCK] @ table[low : start + _BLOCK + _REACH].T
        cosine = np.abs(product if isinstance(product, np.ndarray) else product.toarray())
        rows = np.arange(len(cosine))
        cosine[rows, rows + start - low] = 0
        partner[start + rows] = np.where(cosine.max(axis=1) > 0, low + cosine.argmax(axis=1), -1)
    return partner
