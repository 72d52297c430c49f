"""Tables to look at or plot, which pass no verdict."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irtempo.bank import ItemBank
from irtempo.checks.behaviour import rapid_answers
from irtempo.checks.groups import Groups, ratio
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData, Status
from irtempo.data.labels import select
from irtempo.fit import Fit
from irtempo.model import against_grid
from irtempo.model.terms.base import changing


def residuals(source: Source, data: ResponseData | None = None, *, person: Any = None) -> pd.DataFrame:
    """Every answer and time beside what the person's others predict.

    Parameters
    ----------
    source, data
        A fit; or a bank, or a fit, with other data.
    person
        One person's label, for the evidence behind their flags.

    Returns
    -------
    DataFrame
        By person and item, or by item for one person: `position`, `status`, `response` and `seconds`;
        `expected_response` and the Pearson `response_residual`; `expected_seconds` (a median), the normal
        `time_residual`, and whether the answer was `rapid`. A side that cannot be checked has no predictions.
    """
    subject = Subject.of(source, data)
    cells = subject.data
    rows = np.arange(len(cells.item))
    if person is not None:
        rows = np.flatnonzero(cells.person == select([person], cells.persons, "persons")[0])
        rows = rows[np.argsort(cells.order[rows], kind="stable")]
    columns = {
        "position": cells.order + int(cells.order is cells.item),
        "status": pd.Categorical.from_codes(cells.status, [status.label for status in Status]),
        "response": cells.response + cells.lowest_code,
        "seconds": cells.time,
    }
    if subject.has("response"):
        answers = subject.answers
        columns["expected_response"] = answers.expected + cells.lowest_code
        columns["response_residual"] = answers.difference / np.sqrt(answers.variance)
    if subject.has("time"):
        columns |= {"expected_seconds": subject.times.median, "time_residual": subject.times.residual}
        columns["rapid"] = rapid_answers(subject)[1] == 1
    table = subject.cell_table(columns, rows)
    return table if person is None else table.droplevel("person")


def item_curves(source: Fit | ItemBank, abilities: ArrayLike | None = None) -> pd.DataFrame:
    """Each item's expected response, in the user's codes: abilities down the rows and items across.

    By default the abilities span 3.5 population SDs on either side. The observed points that go with the
    curves are ``response_item_fit(...).details["groups"]``. Where terms change the curve from cell to
    cell, a fit gives its mean over the item's answers.
    """
    bank = source.bank("cohort") if isinstance(source, Fit) else source
    response = bank.response_model("An item curve")
    bank.require_one_ability("An item curve")
    usual = bank.cohort.ability_mean + bank.cohort.ability_sd * np.linspace(-3.5, 3.5, 71)
    nodes = usual if abilities is None else np.atleast_1d(np.asarray(abilities, dtype=float))
    if isinstance(source, Fit) and changing(bank.terms, response):
        cells = source.problem.cells
        of_slots = response.expected_score(against_grid(cells.parameters(bank.parameters)), nodes)
        counts = np.bincount(cells.answers.item, minlength=cells.items)[:, None]
        items = Groups(cells.item_of(np.arange(cells.items)), len(bank))
        expected = ratio(items.sum_arrays(np.nan_to_num(of_slots) * counts), items.sum_arrays(counts))
    else:
        bank.require_fixed_items("An item curve", "response")
        expected = response.expected_score(against_grid(bank.parameters), nodes)
    return pd.DataFrame(expected.T + bank.lowest_code, pd.Index(nodes, name="ability"), bank.labels)
