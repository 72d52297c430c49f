"""Simulate the example files in this folder."""

from pathlib import Path

import numpy as np
import pandas as pd

import irtempo as irt
from irtempo.data.io.files import write_table

HERE = Path(__file__).parent


def exam() -> None:
    """A long file, the persons' covariates, and the true items as a table and as a bank."""
    model, rng = irt.Model(response=irt.NormalOgive(guessing=0.2)), np.random.default_rng(1)
    data, truth = model.simulate(persons=300, items=24, ability_speed_correlation=0.4, seed=rng)
    cells = data.to_frame()[["id", "item", "resp", "rt"]]
    write_table(cells.astype({"resp": int}).round(1), HERE / "exam.csv")

    school = np.where(truth.persons["ability"] + rng.normal(0, 3, 300) > 0, "north", "south")
    people = pd.DataFrame({"id": data.persons, "school": school, "age": rng.integers(16, 20, 300)})
    write_table(people, HERE / "people.csv")

    items = truth.items.round(3).assign(topic=np.resize(["algebra", "geometry", "logic"], 24))
    write_table(items, HERE / "items.csv")
    irt.ItemBank.from_frame(
        items,
        response=model.response,
        population_speed_sd=truth.cohort.speed_sd,
        ability_speed_correlation=truth.cohort.correlation,
    ).save(HERE / "bank.json")


def school_class() -> None:
    """A teacher's spreadsheet: one row for each pupil, with marks and whole seconds."""
    pupils = pd.DataFrame(index=[f"Pupil {number:02}" for number in range(1, 31)])
    questions = pd.DataFrame(index=[f"Q{number}" for number in range(1, 21)])
    data, _ = irt.Model(response=irt.NormalOgive(guessing=0.2)).simulate(pupils, questions, seed=2)
    sheet = pd.concat([data.wide_responses(), np.ceil(data.wide_times()).add_suffix("_time")], axis=1)
    write_table(sheet.astype(int).rename_axis("name"), HERE / "class.csv")


if __name__ == "__main__":
    exam()
    school_class()
