import numpy as np
import pandas as pd
import pytest

import irtempo as irt


@pytest.fixture(scope="session")
def bank():
    """Sixty items of about a minute, in three topics."""
    bank = irt.cat.paper_bank(1, items=60, seconds=60, seed=3)
    topics = np.repeat(["algebra", "geometry", "words"], [30, 20, 10])
    return bank.with_content(pd.Series(topics, bank.labels, name="topic"))


@pytest.fixture(scope="session")
def paper_bank():
    return irt.cat.paper_bank(1, seed=1)


@pytest.fixture(scope="session")
def small_bank():
    """Six items with round numbers. The stored session belongs to this bank, so it must not change."""
    items = pd.DataFrame(
        {
            "discrimination": [0.8, 1.6, 1.0, 2.0, 1.2, 1.4],
            "difficulty": [-1.5, -1.0, 0.0, 0.25, 1.0, 1.5],
            "guessing": [0.2, 0.1, 0.0, 0.25, 0.15, 0.2],
            "time_discrimination": [2.0, 1.5, 2.5, 2.0, 1.0, 3.0],
            "time_intensity": [3.0, 3.5, 2.5, 4.5, 3.25, 4.0],
        },
        index=[f"Q{number}" for number in range(1, 7)],
    )
    return irt.ItemBank.from_frame(
        items, response=irt.Logistic(), population_speed_sd=0.5, ability_speed_correlation=0.5
    )
