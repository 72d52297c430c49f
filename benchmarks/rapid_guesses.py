"""How often rapid guesses are found where they were planted, and where there are none.

Run ``python benchmarks/rapid_guesses.py [planted] [clean] [fits]``.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import irtempo as irt
from irtempo.data.rapid import find_guesses

SIZES = {"30 x 15": (30, 15, 20), "200 x 20": (200, 20, 4), "2,000 x 30": (2000, 30, 1)}
"""Persons, items and the number of data sets."""

PLANTED = {
    "A tenth guess throughout": {},
    "A quarter guess throughout": {"persons": 0.25},
    "One in 30 guesses throughout": {"persons": 1 / 30},
    "A tenth guess on the last third": {"part": 1 / 3},
    "A quarter guess on the last third": {"persons": 0.25, "part": 1 / 3},
    "A quarter guess on a random fifth": {"persons": 0.25, "part": 0.2, "scattered": True},
    "Two options": {"chance": 0.5, "floor": 0.5},
    "Two options, last third": {"chance": 0.5, "floor": 0.5, "part": 1 / 3},
    "Open answers": {"chance": 0.0, "floor": 0.0},
    "Guesses of 5 s": {"seconds": 5.0, "part": 0.5},
    "Guesses of 5 s with an SD of .6": {"seconds": 5.0, "spread": 0.6, "part": 0.4, "persons": 0.25},
    "Guesses with an SD of .8": {"spread": 0.8, "part": 0.5},
    "A quarter guess, at paces with an SD of .6": {"persons": 0.25, "paces": 0.6},
    "All choose the same of four options": {"habit": True},
    "Guesses all of 1 s": {"seconds": 1.0, "spread": 0.0},
    "Whole seconds": {"rounded": True, "part": 0.5},
    "Engaged SD of 1": {"sd": 1.0, "part": 0.5},
    "Weibull times": {"time": irt.Weibull(), "part": 0.5},
    "A deadline of 30 s": {"deadline": 30.0, "part": 0.5},
    "Half the items each": {"sparse": True},
}
CLEAN = {
    "The default model": {},
    "Residual SD 1": {"sd": 1.0},
    "Speed SD 1, correlation -.7": {"speed_sd": 1.0, "correlation": -0.7},
    "Both SDs .7, correlation -.7, hard": {"sd": 0.7, "speed_sd": 0.7, "correlation": -0.7, "harder": 1.0},
    "Exponential, correlation -.5": {"time": irt.Exponential(), "correlation": -0.5},
    "Weibull, hard": {"time": irt.Weibull(), "harder": 1.0},
    "Cox": {"time": irt.Cox(), "speed_sd": 1.0},
    "Gamma": {"time": irt.Gamma()},
    "Log-Student, hard": {"time": irt.LogStudent(), "harder": 1.0},
    "A deadline of 30 s": {"deadline": 30.0},
    "Whole seconds, about 3 each": {"rounded": True, "unit": 0.1},
    "A rating scale": {"response": irt.Graded(), "sd": 0.8},
    "A tenth are fast and 90% right": {"persons": 0.1, "chance": 0.9},
    "The same on the last third": {"persons": 0.1, "chance": 0.9, "part": 1 / 3},
}


def simulated(size, length, seed, *, time=None, response=None, floor=0.2, sd=None, harder=0.0, **settings):
    """Engaged answers, of about 30 seconds each."""
    model = irt.Model(response=response or irt.NormalOgive(guessing=floor), time=time or irt.Lognormal())
    items = model.simulate(2, length, seed=seed).truth.items
    if harder:
        items["difficulty"] += harder
    if sd:
        items["time_discrimination"] = 1 / sd
    return model.simulate(
        size,
        items,
        design=length // 2 if settings.get("sparse") else "complete",
        ability_speed_correlation=settings.get("correlation", 0.3),
        population_speed_sd=settings.get("speed_sd", 0.3),
        time_limit=settings.get("deadline"),
        seed=seed + 1000,
    ).data


def planted(data, seed, *, persons=0.1, part=1.0, chance=0.25, seconds=2.0, spread=0.35, **settings):
    """The data with guesses in them, and which cells those are."""
    rng, size = np.random.default_rng(seed), len(data.item)
    place = rng.random(size) if settings.get("scattered") else 1 - (data.item + 0.5) / len(data.items)
    guess = (data.person < round(persons * len(data.persons))) & (place < part)
    time = np.where(guess, rng.lognormal(np.log(seconds), spread, size), data.time) * settings.get("unit", 1)
    if "paces" in settings:
        time *= np.where(guess, rng.lognormal(0, settings["paces"], len(data.persons))[data.person], 1)
    if settings.get("habit"):
        chance = (rng.permutation(len(data.items)) % 4 == 0)[data.item]
    time = np.maximum(time.round(), 1) if settings.get("rounded") else time
    response = np.where(guess, rng.random(size) < chance, data.response).astype(np.float32)
    return replace(data, time=time, response=response, status=data.status * ~guess), guess


def outcomes(size, length, repeats, settings):
    """For each data set: the data, the planted cells and those found."""
    for seed in range(repeats):
        data, guess = planted(simulated(size, length, seed, **settings), seed, **settings)
        yield data, guess, find_guesses(data)


def power(*design):
    """Per cent of the guessers named, of their guesses found, and of the other cells taken for guesses."""
    rows = []
    for data, guess, found in outcomes(*design):
        named = np.isin(np.unique(data.person[guess]), data.person[found])
        rows.append([named.mean(), found[guess].mean(), found[~guess].mean()])
    return "{:.0f} / {:.0f} / {:.2f}".format(*100 * np.mean(rows, axis=0))


def alarms(size, length, repeats, settings):
    """The data sets in which anything was found, and the per cent of all cells."""
    shares = [found.mean() for _, _, found in outcomes(size, length, repeats, {"persons": 0} | settings)]
    return f"{np.count_nonzero(shares)} of {repeats} ({100 * np.mean(shares):.2f})"


def fits(**settings):
    """Print the correlation, and the largest shift of an item parameter from that of the engaged answers."""
    data, guess = planted(simulated(1000, 20, 1), 1, persons=0.25, **settings)
    ways = {"engaged": (data.subset(cells=~guess), "keep"), "default": (data, None), "keep": (data, "keep")}
    made = {
        way: irt.calibrate(cells, sampler=irt.Laplace(), rapid=rapid, seed=1, progress=False)
        for way, (cells, rapid) in ways.items()
    }
    known = made["engaged"].items
    for way, fit in made.items():
        shift = max(((fit.items[k] - known[k]) / known[f"{k}_sd"]).abs().max() for k in fit.model.item_names)
        print(f"{settings}, {way}: correlation {fit.correlations.iloc[0, 0]:.2f}, shift {shift:.1f}")


if __name__ == "__main__":
    if "fits" in sys.argv or len(sys.argv) == 1:
        fits(part=0.5)
        fits(part=0.4, seconds=5.0, spread=0.6)
    for name, (cases, measure) in {"planted": (PLANTED, power), "clean": (CLEAN, alarms)}.items():
        if name in sys.argv or len(sys.argv) == 1:
            table = {
                label: {case: measure(*design, settings) for case, settings in cases.items()}
                for label, design in SIZES.items()
            }
            print(measure.__doc__, pd.DataFrame(table).to_string(), sep="\n", flush=True)
