"""How often the checks raise a false alarm under the model, and how often they find a planted fault.

    python benchmarks/check_rates.py [alarms] [calibrated] [plugins] [faults] [--share 0.2]

Without arguments all four parts run. --share scales the number of data sets. Replication k has seed k.
"""

import argparse
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

import irtempo as irt
from irtempo import checks

MODEL = irt.Model(response=irt.NormalOgive(guessing=0.2))
DESIGNS = {
    "complete": {"persons": 1000, "items": 40},
    "sparse": {"persons": 1000, "items": 100, "design": 20},
    "3-stage": {"persons": 1000, "items": 60, "design": "three-stage"},
    "class": {"persons": 30, "items": 20},
}


def simulated(seed, model=MODEL, **design):
    """Data shown in a random order to each person, and the bank that generated them."""
    data, truth = model.simulate(**design, seed=seed)
    bank = irt.ItemBank.from_frame(
        truth.items, response=model.response, time=model.time, population_speed_sd=1, lowest_code=0
    )
    noise = pd.Series(np.random.default_rng([seed, 1]).random(len(data.item)))
    data = replace(data, columns=noise.groupby(data.person).rank().to_frame("position"))
    return data, replace(bank, cohort=truth.cohort), truth


def calibrated(data, seed):
    sampler = irt.Gibbs(chains=1, draws=200, tune=100, thin=2)
    return irt.calibrate(data, MODEL, sampler=sampler, seed=seed, progress=False)


def alarms(replications, fitted=False, **design):
    """By check: the share of single tests with p < .05, and the share of data sets with any alarm."""
    rows = []
    for seed in range(replications):
        data, bank, _ = simulated(seed, **design)
        source = calibrated(data, seed) if fitted else bank
        for name, result in checks.run_all(source, data, suspected=data.items[::3]).items():
            if result.verdict != "not checked":
                rows.append((name, result.statistics.get("share_significant"), result.verdict != "ok"))
                if "p" in result.statistics:
                    rows.append((f"{name}, overall", result.statistics["p"] < 0.05, np.nan))
    table = pd.DataFrame(rows, columns=["check", "single", "any"]).set_index("check").astype(float)
    return 100 * table.groupby("check", sort=False).mean()


def show(title, tables):
    print(f"\n{title}\n{pd.concat(tables, axis=1).to_string(float_format='{:.1f}'.format, na_rep='')}")


def known_items(count):
    tables = {k: alarms(count(200 if k == "class" else 100), **design) for k, design in DESIGNS.items()}
    show("False alarms in per cent, items known", tables)


def calibrated_items(count):
    sizes = {"complete": 25, "sparse": 25, "class": 80}
    tables = {name: alarms(count(size), fitted=True, **DESIGNS[name]) for name, size in sizes.items()}
    show("False alarms in per cent, items calibrated on the same data", tables)


def plugins(count):
    small = {"persons": 500, "items": 20}
    cases = {
        "timed out": {"time_limit": 60.0},
        "loadings": {"model": replace(MODEL, time=irt.Lognormal(loadings=True))},
        "Weibull": {"model": replace(MODEL, time=irt.Weibull())},
        "graded, gamma": {"model": irt.Model(response=irt.Graded(), time=irt.Gamma())},
    }
    tables = {name: alarms(count(60), **small | case) for name, case in cases.items()}
    show("False alarms in per cent, other models", tables)


def planted(name, data, truth, rng):
    """The data with a fault that this check should find, and which rows of its table are at fault."""
    response, time, size = data.response.copy(), data.time.copy(), len(data.time)
    items, persons = np.arange(len(data.items)) % 20 == 0, np.arange(len(data.persons)) % 50 == 0
    on_items, of_persons = items[data.item], persons[data.person]
    progress = data.columns["position"].to_numpy() / data.columns["position"].max()

    def answers(ability):
        parameters = {name: values.to_numpy()[data.item] for name, values in truth.items.items()}
        return MODEL.response.respond(parameters, ability, rng.random(size))

    ability, culprits = truth.persons["ability"].to_numpy()[data.person], items
    match name:
        case "response_item_fit":  # half of the answers are a coin toss
            hit = on_items & (rng.random(size) < 0.5)
            response[hit] = rng.integers(0, 2, hit.sum())
        case "time_item_fit":  # one time in twenty is a fifth as long
            time[on_items & (rng.random(size) < 0.05)] /= 5
        case "conditional_independence":  # wrong answers take 30% longer
            time[on_items & (response == 0)] *= 1.3
        case "anchor_drift":  # half an SD easier and 15% shorter
            response[on_items] = answers(ability + 0.5)[on_items]
            time[on_items] *= 0.85
        case "speed_trend":  # speed rises by 1.5 from start to end
            culprits, time[of_persons] = persons, (time * np.exp(-1.5 * progress))[of_persons]
        case "response_person_fit":  # the harder half right, the easier half guessed
            hard = (truth.items["difficulty"] > truth.items["difficulty"].median()).to_numpy()[data.item]
            culprits, response[of_persons] = persons, (hard | (rng.random(size) < 0.2))[of_persons]
        case "time_person_fit":  # the residual SD is about doubled
            culprits, time[of_persons] = persons, (time * rng.lognormal(0, 0.9, size))[of_persons]
        case "time_outliers":  # one time in 500 is 30 times as long
            culprits = rng.random(size) < 0.002
            time[culprits] *= 30
        case "rapid_guessing":  # the last quarter guessed in about two seconds
            culprits, hit = persons, of_persons & (progress > 0.75)
            response[hit], time[hit] = rng.random(hit.sum()) < 0.2, rng.lognormal(0.7, 0.3, hit.sum())
        case "preknowledge":  # a third of the items right nine times in ten, in half the time
            culprits, hit = persons, of_persons & (data.item % 3 == 0)
            response[hit], time[hit] = rng.random(hit.sum()) < 0.9, time[hit] / 2
    return replace(data, response=response, time=time), culprits


def detections(replications, **design):
    """By check: the share of planted faults that are flagged, and the share of flags that are false."""
    names = "response_item_fit time_item_fit conditional_independence speed_trend anchor_drift "
    names += "response_person_fit time_person_fit time_outliers rapid_guessing preknowledge"
    rows = []
    for seed in range(replications):
        clean, bank, truth = simulated(seed, **design)
        for name in names.split():
            data, culprits = planted(name, clean, truth, np.random.default_rng([seed, 2]))
            settings = {"suspected": data.items[::3]} if name == "preknowledge" else {}
            flagged = getattr(checks, name)(bank, data, **settings).table["flagged"].to_numpy()
            rows.append((name, flagged[culprits].mean(), flagged[~culprits].sum() / max(flagged.sum(), 1)))
    return 100 * pd.DataFrame(rows, columns=["check", "found", "false"]).groupby("check", sort=False).mean()


def faults(count):
    tables = {name: detections(count(30), **DESIGNS[name]) for name in ("complete", "sparse")}
    show("Planted faults in per cent", tables)


if __name__ == "__main__":
    warnings.simplefilter("ignore", irt.IrtempoWarning)  # the short chains serve only for posterior means
    parts = {"alarms": known_items, "calibrated": calibrated_items, "plugins": plugins, "faults": faults}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", choices=list(parts))
    parser.add_argument("--share", type=float, default=1.0)
    arguments = parser.parse_args()
    for part in arguments.parts or parts:
        parts[part](lambda full: max(1, round(full * arguments.share)))
