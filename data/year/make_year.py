"""Simulate the files in this folder: a year of a testing programme, with four faults planted in it."""

from pathlib import Path

import numpy as np
import pandas as pd

import irtempo as irt
from irtempo.data.io.files import write_table

HERE = Path(__file__).parent
OPTIONS = np.array(list("ABCD"))
PERSONS = 500


def main() -> None:
    """Last year's bank holds Q01 to Q30, and this year's form Q11 to Q40."""
    model, rng = irt.Model(response=irt.NormalOgive(guessing=0.25)), np.random.default_rng(1)
    labels = pd.Index([f"Q{number:02}" for number in range(1, 41)], name="item")
    items = pd.DataFrame(
        {
            "discrimination": rng.uniform(0.8, 1.5, 40),
            "difficulty": rng.uniform(-1.2, 1.0, 40),
            "guessing": 0.25,
            "time_discrimination": rng.uniform(1.8, 2.4, 40),
            "time_intensity": rng.normal(3.8, 0.25, 40),
        },
        labels,
    ).round(3)
    items.loc[["Q15", "Q35"], "difficulty"] = 0.7, -0.5
    population = {"population_speed_sd": 0.25, "ability_speed_correlation": 0.3}
    irt.ItemBank.from_frame(items[:30], response=model.response, **population).save(HERE / "last-year.json")

    form = items[10:].copy()
    form.loc["Q15", "difficulty"] -= 1.2  # an anchor has become easier
    people = pd.DataFrame(
        {
            "language": rng.choice(["first", "second"], PERSONS, p=[0.65, 0.35]),
            "centre": rng.choice(["East", "North", "South", "West"], PERSONS),
        },
        pd.Index([f"C{number:03}" for number in range(1, PERSONS + 1)], name="id"),
    )
    ability = rng.normal(0.2, 1, (PERSONS, 1))
    speed = 0.25 * (0.3 * (ability - 0.2) + rng.normal(0, np.sqrt(1 - 0.3**2), (PERSONS, 1)))
    a, b, c, alpha, beta = form.to_numpy().T
    shift = 1.2 * np.outer(people["language"] == "second", form.index == "Q35")  # an item with DIF
    right = (rng.random(shift.shape) < c) | (rng.normal(size=shift.shape) < a * (ability - b - shift))
    key = rng.integers(4, size=len(form))
    chosen = np.where(right, key, (key + rng.integers(1, 4, shift.shape)) % 4)
    answers = pd.DataFrame(OPTIONS[chosen], people.index, form.index)
    times = pd.DataFrame(np.ceil(rng.lognormal(beta - speed, 1 / alpha)), people.index, form.index)

    for table in answers, times, people:  # two candidates work together
        table.loc["C102"] = table.loc["C101"]
    times.loc["C102"] += rng.integers(0, 8, len(form))
    write_table(answers.join(times.astype(int).add_suffix("_time")), HERE / "answers.csv")
    write_table(people, HERE / "people.csv")
    write_table(pd.DataFrame({"key": OPTIONS[key]}, form.index), HERE / "key.csv")
    slipped = (key + (form.index == "Q22")) % 4  # a slip in the first key
    write_table(pd.DataFrame({"key": OPTIONS[slipped]}, form.index), HERE / "draft-key.csv")


if __name__ == "__main__":
    main()
