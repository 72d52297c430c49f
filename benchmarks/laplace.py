"""Time `Laplace()` on 5000 persons and 60 items, and measure how far it is from an exact sampler.

    python benchmarks/laplace.py speed [responses] [times]
    python benchmarks/laplace.py accuracy [two] [three]

The first call of a process also imports PyMC. Run `irtempo compile` beforehand.
"""

import sys
import time

import numpy as np
import pandas as pd

import irtempo as irt

TIMED = {
    "responses": irt.Model(response=irt.Logistic(guessing=0), time=None),
    "times": irt.Model(response=irt.Logistic(guessing=0)),
}
COMPARED = {
    "two": (irt.Model(response=irt.NormalOgive(guessing=0)), 600, 15),
    "three": (irt.Model(), 1000, 25),
}


def speed(name):
    model, seconds = TIMED[name], []
    for seed in range(6):  # new data each time, so that nothing about them is remembered
        data = model.simulate(persons=5000, items=60, seed=seed).data
        start = time.perf_counter()
        _ = irt.calibrate(data, model, sampler=irt.Laplace(), seed=seed, progress=False).items
        seconds.append(time.perf_counter() - start)
    first, *warm = seconds
    print(
        f"{name}: first call {first:.1f} s, then {np.median(warm):.2f} s ({min(warm):.2f} to {max(warm):.2f})"
    )


def accuracy(name):
    model, persons, items = COMPARED[name]
    data = model.simulate(persons=persons, items=items, seed=1).data
    quick, exact = (
        irt.calibrate(data, model, sampler=sampler, seed=1, progress=False)
        for sampler in (irt.Laplace(), irt.Gibbs(chains=2, draws=2000))
    )
    tables = {
        "items": model.item_names,
        "persons": ["score", "ability", "speed"],
        "correlations": ["correlation"],
        "hyperparameters": ["estimate"],
    }
    rows = {}
    for table, columns in tables.items():
        ours, theirs = getattr(quick, table), getattr(exact, table)
        for column in columns:
            if (sd := theirs[f"{column}_sd"]).any():
                shift, ratio = (ours[column] - theirs[column]).abs() / sd, ours[f"{column}_sd"] / sd
                rows[table, column] = shift.median(), shift.max(), ratio.min(), ratio.median(), ratio.max()
    titles = ["median shift", "largest shift", "least SD ratio", "median SD ratio", "greatest SD ratio"]
    print(f"{model.title}; shifts of the mean are in posterior SDs\nGibbs: {exact.convergence}")
    print(pd.DataFrame.from_dict(rows, orient="index", columns=titles).round(2).to_string())


if __name__ == "__main__":
    study, *names = sys.argv[1:] or ["speed"]
    run, known = {"speed": (speed, TIMED), "accuracy": (accuracy, COMPARED)}[study]
    for name in names or known:
        run(name)
