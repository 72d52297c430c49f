"""The conversion table of a form: from the number right to ability, scale score and level."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.bank.form import Form, Matching
from irtempo.bank.score_errors import ScoreErrors, widened_chances
from irtempo.bank.scoring import with_interval
from irtempo.persons.tails import normal_scores, shares_above


def score_table(bank: ItemBank, items: Any = None) -> pd.DataFrame:
    """What each number right on a form says of ability, and what is reported for it.

    Parameters
    ----------
    items
        The form, as labels or a mask; by default the whole bank.

    Returns
    -------
    DataFrame
        By `number_right`, which sums the user's codes: the `share` of the population with it and its
        `percentile` rank; `score`, the posterior mean of ability given that number alone, with `_sd`, `_low`
        and `_high`; the `matched_ability` at which that number is expected, and `number_right_sem`, the
        conditional standard error of measurement there. The bank's standards add the columns that they add
        to `ItemBank.score`, and `scale_score_sem`.

    Examples
    --------
    >>> import irtempo as irt
    >>> items = pd.DataFrame({"discrimination": 1.0, "difficulty": [0.0, 0.0]})
    >>> bank = irt.ItemBank.from_frame(items, response=irt.NormalOgive())
    >>> bank.score_table()["share"].round(3).tolist()
    [0.333, 0.333, 0.333]
    """
    form, standards = Form.of(bank, items, "A score table"), bank.standards
    grid, weights = form.population_grid()
    nodes = bank.cohort.ability_at(grid.nodes)
    given = form.totals(nodes)
    masses = given * weights
    totals, share = np.arange(len(masses)), masses.sum(axis=1)
    lost = np.flatnonzero(share < 1e-290)  # totals so unlikely that they underflow lie at an end of the grid
    masses[lost, np.where(lost < share.argmax(), 0, -1)] = 1
    mean = masses @ nodes / masses.sum(axis=1)
    exact = sd = np.sqrt(np.vecdot(masses, (nodes - mean[:, None]) ** 2) / masses.sum(axis=1))
    if (errors := form.bank.errors) is not None:
        added = ScoreErrors.of(bank.response_model("A score"), form.bank.parameters, errors, bank.cohort)
        sd = added.widened(mean, exact, *np.indices((len(totals), len(form.bank))).reshape(2, -1))
    matched = Matching(form.bank).of_totals(totals)

    columns = {"share": share, "percentile": 100 * (np.cumsum(share) - share / 2)}
    columns |= with_interval("score", (mean, sd), np.array(True))
    columns |= {"matched_ability": matched, "number_right_sem": _sem(form, matched)}
    chances = widened_chances(
        shares_above(masses, grid, normal_scores(bank.cohort, standards.abilities)), exact, sd
    )
    columns |= standards.columns(mean if standards.by == "score" else matched, sd, chances)
    if standards.scale is not None:
        points = columns["scale_score"] - columns["scale_score"].mean()
        sem = np.sqrt(np.maximum(points**2 @ given - (points @ given) ** 2, 0))
        columns["scale_score_sem"] = np.interp(matched, nodes, sem)
    return standards.labelled(pd.DataFrame(columns, pd.Index(totals + form.offset, name="number_right")))


def _sem(form: Form, ability: NDArray) -> NDArray:
    """The SD of the total at each ability."""
    probabilities = form.probabilities(ability)
    mean, square = np.tensordot(np.arange(len(probabilities)) ** np.array([[1], [2]]), probabilities, axes=1)
    return np.sqrt(np.maximum(square - mean**2, 0).sum(axis=0))
