import warnings

import numpy as np
import pandas as pd
import pytest

from irtempo import IrtempoWarning


@pytest.fixture(autouse=True)
def no_unexpected_doubts():
    with warnings.catch_warnings(action="error", category=IrtempoWarning):
        yield


@pytest.fixture(scope="session")
def exam():
    """Make clean responses and times, as two wide frames."""

    def make(persons=200, items=12, seed=0):
        rng = np.random.default_rng(seed)
        margin = rng.lognormal(-0.2, 0.25, items) * (
            rng.normal(size=(persons, 1)) - rng.normal(0, 0.7, items)
        )
        responses = (margin > rng.normal(size=margin.shape)).astype(float)
        times = rng.lognormal(rng.normal(3.5, 0.4, items) - rng.normal(0, 0.3, (persons, 1)), 0.5).round(3)
        labels = [f"S{k + 1}" for k in range(persons)], [f"Q{k + 1}" for k in range(items)]
        return pd.DataFrame(responses, *labels), pd.DataFrame(times, *labels)

    return make


class Quiz:
    """A class's marks and times, as a wide and a long table."""

    def __init__(self, marks, times, folder):
        self.marks, self.times, self.folder = marks.astype(int), times, folder
        self.wide = self.marks.join(times.add_suffix("_time")).reset_index(names="name")
        self.long = pd.DataFrame({"resp": self.marks.stack(), "rt": times.stack()})
        self.long = self.long.reset_index(names=["id", "item"])

    @property
    def clock(self):
        """The seconds that each row's person has spent so far."""
        return self.long.groupby("id").rt.cumsum()

    def saved(self, table, name="quiz.csv"):
        table.to_csv(self.folder / name, index=False)
        return self.folder / name

    def check(self, data, *, timed=True, labels=True):
        assert not labels or data.persons.tolist() == self.marks.index.tolist()
        np.testing.assert_array_equal(data.wide_responses(), self.marks)
        if timed:
            np.testing.assert_allclose(data.wide_times(), self.times, atol=1e-5)


@pytest.fixture
def quiz(exam, tmp_path):
    return Quiz(*exam(24, 6), tmp_path)
