"""Items that run against the rest of the test: a wrong key, or many that are reversed."""

from collections.abc import Iterator

import numpy as np

from irtempo.advice import use
from irtempo.data.audit.cells import person_variance
from irtempo.data.audit.scores import Scores
from irtempo.data.audit.wording import finding
from irtempo.data.records import Finding

USEFUL = 0.2
"""A useful item correlates at least this much with the rest score."""


def unrelated_answers(scores: Scores) -> Iterator[Finding]:
    """Answers whose sum tells persons apart no better than chance, as with options that were never scored."""
    data = scores.data
    ratio, error = person_variance(scores.person, scores.surplus)
    if scores.tailored or data.key is not None or not ratio < 1.5:
        return
    length, at_most = (
        len(scores.person) / np.count_nonzero(np.bincount(scores.person)),
        ratio * np.exp(2 * error),
    )
    between_items = (at_most - 1) / (at_most + length - 1)
    ordered = np.median(data.categories) > 2  # ratings and partial credit correlate more than marks
    if length >= 5 and between_items < (0.15 if ordered else 0.06) and (ordered or ratio < 1.2):
        message = (
            "A person's responses hardly go together, so their sum measures next to nothing. If they are the "
            "options chosen or the keys pressed, and not marks, score them with " + use(key=...) + "."
        )
        yield Finding("unrelated_answers", message)


def backward_keys(scores: Scores) -> Iterator[Finding]:
    """Items that correlate negatively with the rest score, in which reversed items are turned first."""
    items, answered, turned = scores.data.items, scores.responses > 0, scores.direction < 0
    correlation = np.nan_to_num(
        scores.correlation_with(scores.surplus * scores.direction[scores.item])
        if turned.any()
        else scores.rest_correlation
    )
    z, precision = np.arctanh(correlation.clip(-0.999, 0.999)), np.sqrt(np.maximum(scores.responses - 3, 0))
    clear = (correlation < -0.05) & (z * precision < -1.64) & ((z - USEFUL) * precision < -3.1)
    # A key that points at a distractor gives only a slight negative slope, but far from the other items'.
    typical = np.median(z[answered]) if answered.any() else 0
    apart = (correlation < -0.05) & (z * precision < -1.28) & ((z - typical) * precision < -5)
    backward = clear | (apart & (not scores.tailored))

    if np.count_nonzero(clear & turned) >= max(3, answered.sum() / 5):
        reversed_items = items[turned & (correlation < 0)]
        message: str = (
            "{count} items run against the others, as if they were scored the other way round: {labels}. "
            "A model with positive slopes cannot measure with both. Correct their keys, or pass "
            + use(reverse=reversed_items)
            + ". The data cannot say which of the two groups is the right way round."
        )
        if scores.data.key is None:
            message += " If the responses are options and not marks, score them with " + use(key=...) + "."
        yield from finding("reversed_keys", message, reversed_items)
        return
    message = (
        "{count} [item correlates|items correlate] negatively with the rest score "
        f"([at|down to] {correlation[backward].min(initial=0):.2f}): {{labels}}. "
        "Check [its key|their keys]: a model with positive slopes cannot show a backward key."
    )
    yield from finding("backward_key", message, items[backward])
