"""How often the check of time pressure raises an alarm, without a limit and with one. No model is fitted.

Run ``python benchmarks/time_pressure.py``.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from rapid_guesses import planted, simulated

import irtempo as irt
from irtempo.data.totals import Pressure, time_taken

SIZES = {"30": (30, 100), "200": (200, 50), "2,000": (2000, 20)}
"""Persons, and the number of data sets."""


def hurried(data, limit, seed):
    """Those who would not finish speed up, so as to use 94 to 100% of the time."""
    totals = time_taken(data)["seconds"].to_numpy()
    used = limit * np.random.default_rng(seed).uniform(0.94, 1, len(totals))
    return replace(data, time=data.time * np.where(totals > limit, used / totals, 1)[data.person])


def cut_off(data, limit, seed):
    """Everybody keeps their pace, and leaves the rest blank when time is up."""
    return data.subset(cells=pd.Series(data.time).groupby(data.person).cumsum().to_numpy() <= limit)


def with_guessers(part):
    """A quarter of persons guess on this part of the test."""
    return lambda data, limit, seed: planted(data, seed, persons=0.25, part=part)[0]


CASES = {
    "No limit": ({}, None, 0),
    "No limit, speed SD .1": ({"speed_sd": 0.1}, None, 0),
    "No limit, speed SD .8": ({"speed_sd": 0.8}, None, 0),
    "No limit, exponential times": ({"time": irt.Exponential()}, None, 0),
    "No limit, 45 s an item": ({"deadline": 45.0}, None, 0),
    "No limit, a quarter guess throughout": ({}, with_guessers(1), 0),
    "No limit, a quarter guess on half": ({}, with_guessers(0.5), 0),
    "A tenth hurry": ({}, hurried, 0.1),
    "Three tenths hurry": ({}, hurried, 0.3),
    "Eight tenths hurry": ({}, hurried, 0.8),
    "A tenth are cut off": ({}, cut_off, 0.1),
    "Three tenths are cut off": ({}, cut_off, 0.3),
}


def alarms(size, repeats, settings, change, share):
    """Per cent of data sets with an alarm: without a stated limit, and with one."""
    found = []
    for seed in range(repeats):
        data = simulated(size, 20, seed, **settings)
        limit = time_taken(data)["seconds"].quantile(1 - (share or 0.02))
        data = change(data, limit, seed) if change else data
        found.append([bool(Pressure.of(data, stated).found) for stated in (None, limit)])
    return "{:.0f} / {:.0f}".format(*100 * np.mean(found, axis=0))


if __name__ == "__main__":
    table = {n: {case: alarms(*size, *how) for case, how in CASES.items()} for n, size in SIZES.items()}
    print(alarms.__doc__, pd.DataFrame(table).to_string(), sep="\n")
