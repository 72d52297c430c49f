import numpy as np
import pandas as pd
import pytest

import irtempo as irt


@pytest.fixture(scope="session")
def act(real_data):
    """Kolen and Brennan's forms X and Y. Every third item is common to them, and keeps its label."""
    table = pd.read_csv(real_data / "act_published_items.csv.gz")
    common = table["item"].str[2:].astype(int) % 3 == 0
    table["item"] = np.where(common, table["item"], table["form"] + table["item"])
    return [
        irt.ItemBank.from_frame(rows.drop(columns="form"), response=irt.Logistic(), scaling_constant=1.7)
        for _, rows in table.groupby("form")
    ]


@pytest.fixture(scope="session")
def bank_of():
    """A bank of the true items of a simulated test."""

    def make(model=None, items=20, seed=1):
        model = model or irt.Model()
        truth = model.simulate(persons=2, items=items, seed=seed).truth
        names = model.item_names
        return irt.ItemBank(
            response=model.response,
            time=model.time,
            labels=truth.items.index,
            parameters=irt.model.item_table.items_from_columns(truth.items, names),
            cohort=truth.cohort,
        )

    return make


@pytest.fixture(scope="session")
def answers():
    """Data from a matrix of categories, in which -1 is an item that was not presented and NaN one skipped."""

    def make(bank, matrix):
        person, item = np.nonzero(np.asarray(matrix) != -1)
        values = np.asarray(matrix, dtype=float)[person, item]
        return irt.ResponseData.from_cells(
            len(matrix), bank.labels, person, item, values, None, status=np.isnan(values)
        )

    return make
