"""How often the audit raises an alarm on clean data, and how often it names a fault that was planted.

    IRTEMPO_DATA=... python benchmarks/audit_rates.py [clean|real|faults] [runs]

Nothing is fitted. Data go through `from_long`, so that the doubts raised on reading count too.
"""

import os
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import irtempo as irt
from irtempo.data.audit.audit import UNSOUND

# These state a fact about the data, and are no alarms.
FACTS = {"constant_items", "unseen_items", "untimed_items", "empty_persons", "adaptive", "unanchored"}
FACTS |= {"zero_times", "codes", "unused_codes", "unlinked_forms", "long_times"}
REFUSED = set().union(*UNSOUND.values())
SIZES = [(15, 10), (30, 6), (30, 20), (100, 15), (300, 40), (2000, 20)]
TIMES = ["Weibull", "ShiftedWeibull", "Gamma", "Exponential", "BoxCox", "LogStudent", "Cox"]
TIMES += ["LinearTransformation"]


def simulated(persons, items, seed, model=None, **settings):
    frame = (model or irt.Model()).simulate(persons, items, seed=seed, **settings).data.to_frame()
    return frame[["id", "item", "resp", "rt"]].astype({"resp": float})


def kinds(frame):
    return {found.kind for found in irt.ResponseData.from_long(frame).audit().findings} - FACTS


def guessing(persons, items, seed):
    """Up to a quarter of the persons guess in a second or two, on all of the test or on its end."""
    frame, rng = simulated(persons, items, seed), np.random.default_rng(seed)
    start = rng.choice([0, items // 2, items - 2])
    person, item = np.divmod(np.arange(len(frame)), items)
    fast = (person < rng.uniform(0.03, 0.25) * persons) & (item >= start)
    frame.loc[fast, "resp"] = 1.0 * (rng.random(fast.sum()) < rng.choice([0, 0.25, 0.5]))
    frame.loc[fast, "rt"] = rng.lognormal(rng.uniform(-0.5, 1), 0.4, fast.sum())
    return frame


def adaptive(persons, items, seed):
    truth = irt.Model().simulate(2, 5 * items, seed=seed).truth.items
    bank = irt.ItemBank.from_frame(truth, response=irt.NormalOgive(), population_speed_sd=0.25)
    rule = [irt.cat.MI(), irt.cat.ASB(), irt.cat.MIT()][seed % 3]
    return irt.cat.simulate(bank, rule, persons, length=items, seed=seed).data.to_frame()


def rounded(median):
    def make(*size):
        frame = simulated(*size)
        return frame.assign(rt=(frame["rt"] * median / frame["rt"].median()).round())

    return make


def of_model(**parts):
    return lambda *size: simulated(*size, irt.Model(**parts))


def by_difficulty(persons, items, seed):
    """No times and no guessing, with the hardest items last."""
    model = irt.Model(response=irt.NormalOgive(guessing=0), time=None)
    truth = model.simulate(2, items, seed=seed).truth.items
    return simulated(persons, truth.sort_values("difficulty").set_axis(truth.index), seed, model)


def steep(persons, items, seed):
    slopes = pd.DataFrame({"discrimination": np.random.default_rng(seed).lognormal(0.5, 0.3, items)})
    return simulated(persons, slopes, seed, irt.Model(response=irt.NormalOgive(guessing=0)))


def skewed_ratings(persons, items, seed):
    """Symptoms, say, whose highest category is rare."""
    low = pd.DataFrame({"ability": np.random.default_rng(seed).normal(-1.5, 1, persons)})
    return simulated(low, items, seed, irt.Model(response=irt.Graded()), categories=5)


def lists(persons, items, seed):
    """An experiment with weak items in four lists, of which a few trials were dropped."""
    frame = simulated(persons, pd.DataFrame({"discrimination": np.full(4 * items, 0.3)}), seed)
    person, item = np.divmod(np.arange(len(frame)), 4 * items)
    return frame[(person % 4 == item % 4) & (np.random.default_rng(seed).random(len(frame)) > 0.05)]


CLEAN = {
    "default model": simulated,
    "no times": of_model(time=None),
    "no times, hardest last": by_difficulty,
    "steep items": steep,
    "skewed ratings": skewed_ratings,
    "four lists": lists,
    "graded": of_model(response=irt.Graded()),
    "partial credit": of_model(response=irt.PartialCredit()),
    "other time models": lambda *size: of_model(time=getattr(irt, TIMES[size[2] % len(TIMES)])())(*size),
    "speed SD 1": lambda *size: simulated(*size, population_speed_sd=1),
    "whole seconds, median 20": rounded(20),
    "whole seconds, median 2": rounded(2),
    "sparse": lambda persons, items, seed: simulated(persons, 4 * items, seed, design=items),
    "adaptive": adaptive,
    "rapid guessers": guessing,
}


def real():
    folder = Path(os.environ["IRTEMPO_DATA"])

    def wide(name, drop=(), **options):
        return irt.ResponseData.from_wide(
            pd.read_csv(folder / f"{name}.csv.gz").drop(columns=[*drop]), **options
        )

    for name in ("credential", "gcbs", "mars_calibration", "spatial_rotation", "adaptive_matrices"):
        yield name, irt.read(folder / f"{name}.csv.gz")
    yield "speed_accuracy", irt.read(folder / "speed_accuracy.csv.gz", repeated=True)
    yield "chess", irt.read(folder / "chess_wide.csv.gz", missing_response=9, missing_time=10000)
    for name in ("act_form_x", "act_form_y", "reading_testlets"):
        yield name, wide(name)
    yield "verbal_aggression", wide("verbal_aggression", ["Anger", "Gender"])
    yield "pirls", wide("pirls", ["id", "country", "studwgt"], missing_response=9)
    key = [int(option) for option in "14523121312421534414334135131545"]
    yield "sat12", irt.ResponseData.from_wide(1 * (pd.read_csv(folder / "sat12_options.csv.gz") == key))


def planted(fault, persons, items, seed):
    """Clean data with one fault."""
    model = irt.Model(response=irt.Graded()) if fault == "stray 0 beside 1-4" else None
    frame, rng = simulated(persons, items, seed, model), np.random.default_rng(seed)
    resp, rt = (frame[name].to_numpy(copy=True).reshape(persons, items) for name in ("resp", "rt"))
    match fault:
        case "one time for a page":
            rt[:, 1::2] = rt[:, : items - 1 : 2]
        case "items in milliseconds":
            rt[:, : items // 4] *= 1000
        case "persons in milliseconds":
            rt[: persons // 10] *= 1000
        case "persons in minutes":
            rt[: persons // 5] /= 60
        case "slowest tenth lost":
            late = rt > np.quantile(rt, 0.9)
            resp[late], rt[late] = 0, np.nan
        case "stray 2":
            resp[0, 0] = 2
        case "stray 0 beside 1-4":
            resp += 1
            resp.flat[rng.choice(resp.size, max(1, resp.size // 250))] = 0
        case "half reversed":
            resp[:, ::2] = 1 - resp[:, ::2]
        case "key on a distractor":
            resp[:, 3] = (resp[:, 3] == 0) & (rng.random(persons) < 0.5)
        case "unreached, no times":
            stop = np.where(rng.random(persons) < 0.3, rng.integers(items // 2, items, persons), items)
            resp[np.arange(items) >= stop[:, None]], rt[:] = 0, np.nan
        case "answers copied":
            resp[:, 4] = resp[:, 0]
        case "answers chained":
            resp[:, 1] *= resp[:, 0]
        case "times copied":
            rt[:, 4] = rt[:, 0]
    return frame.assign(resp=resp.ravel(), rt=rt.ravel())


FAULTS = {
    "one time for a page": {"shared_times"},
    "items in milliseconds": {"mixed_units"},
    "persons in milliseconds": {"mixed_units"},
    "persons in minutes": {"mixed_units", "unit_in_doubt"},
    "slowest tenth lost": {"time_limit"},
    "stray 2": {"stray_codes"},
    "stray 0 beside 1-4": {"stray_codes"},
    "half reversed": {"reversed_keys"},
    "key on a distractor": {"backward_key"},
    "unreached, no times": {"wrong_tail"},
    "answers copied": {"copied_answers"},
    "answers chained": {"dependent_answers", "copied_answers"},
    "times copied": {"copied_times"},
}


def seeds(size, runs):
    return range(1000 * SIZES.index(size), 1000 * SIZES.index(size) + runs)


def clean_rates(runs):
    every = []
    for name, make in CLEAN.items():
        found = [(size, kinds(make(*size, seed))) for size in SIZES for seed in seeds(size, runs)]
        every += [one for _, one in found]
        tally = Counter(f"{kind} {size[0]}x{size[1]}" for size, one in found for kind in one)
        print(f"{name}: {sum(bool(one) for _, one in found)} of {len(found)}", dict(tally), flush=True)
    alarms, refusals = sum(map(bool, every)), sum(bool(one & REFUSED) for one in every)
    print(f"Of {len(every)} clean data sets, {alarms} drew an alarm and {refusals} would be refused.")
    print(dict(Counter(kind for one in every for kind in one)))


def real_rates(runs):
    """Each whole set, and classes drawn from it."""
    rng = np.random.default_rng(0)
    for name, data in real():
        whole = {found.kind: len(found.labels) for found in data.audit().findings if found.kind not in FACTS}
        size = min(30, len(data.persons))
        classes = (
            data.subset(persons=data.persons[rng.permutation(len(data.persons))[:size]]) for _ in range(runs)
        )
        found = Counter(kind for one in classes for kind in {f.kind for f in one.audit().findings} - FACTS)
        print(f"{name}: {whole}; in {runs} classes of {size}: {dict(found)}", flush=True)


def fault_rates(runs):
    print(" " * 24, *(f"{persons}x{items}".rjust(8) for persons, items in SIZES))
    for fault, right in FAULTS.items():
        named = ([bool(kinds(planted(fault, *size, s)) & right) for s in seeds(size, runs)] for size in SIZES)
        print(f"{fault:24}", *(f"{np.mean(one):8.2f}" for one in named), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    parts, runs = sys.argv[1:2] or ["clean", "real", "faults"], int((sys.argv[2:] or [25])[0])
    if "clean" in parts:
        clean_rates(runs)
    if "real" in parts:
        real_rates(runs)
    if "faults" in parts:
        fault_rates(runs)
