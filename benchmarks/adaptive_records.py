"""How well the records of an adaptive test recover its items, with and without the bank that ran it.

    python benchmarks/adaptive_records.py designs [data sets] [their numbers, as 1,3,8] [prior ...]
    python benchmarks/adaptive_records.py calibrated [data sets]
    python benchmarks/adaptive_records.py pool [share]
    IRTEMPO_DATA=... python benchmarks/adaptive_records.py real

A bank chooses the items, and the answers come from items that have drifted since. Every fit is made, refused
or not. The ratio is the geometric mean of estimated / true discrimination. For it and for the coverage of 95%
intervals, an item counts as often as it was answered. The priors are default, drift, design, fifth and
tenth.
"""

import os
import sys
import time
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import irtempo as irt
from irtempo import suitability

# The rule, the persons, the length of a test and the size of the pool.
DESIGNS = [
    ("MI", 1000, 30, 100),
    ("MI", 300, 30, 60),
    ("MI", 2000, 25, 150),
    ("MI", 300, 20, 100),
    ("MI", 200, 15, 200),
    ("ASB", 1500, 30, 60),
    ("ASB", 2000, 20, 60),
    ("ASB", 1000, 30, 100),
    ("ASB", 300, 20, 60),
    ("ASB", 2000, 25, 200),
    ("MI", 700, 20, 100),
    ("ASB", 600, 30, 60),
]
MODEL, DESCRIBED = irt.Model(time=None), irt.Model(time=None, item_domain=irt.ItemDomain(adaptive=True))
NUTS = irt.NUTS(cores=1)
DRIFT, AT_ONCE = 0.15, 2500


def drifted(items, rng):
    return items.assign(
        discrimination=items["discrimination"] * rng.lognormal(0, DRIFT, len(items)),
        difficulty=items["difficulty"] + rng.normal(0, DRIFT, len(items)),
    )


def records(model, bank, true, rule, persons, length, rng, **settings):
    """Adaptive tests that the bank runs, on answers that the true items give."""
    parts = []
    for first in range(0, persons, AT_ONCE):
        people = pd.DataFrame(index=range(first, min(first + AT_ONCE, persons)))
        every = model.simulate(people, true, seed=rng).data
        seed = int(rng.integers(2**31))
        parts.append(
            irt.cat.simulate(bank, getattr(irt.cat, rule)(), every, length=length, seed=seed, **settings).data
        )
    person, item, response, seconds = (
        np.concatenate(
            [getattr(part, name) + k * AT_ONCE * (name == "person") for k, part in enumerate(parts)]
        )
        for name in ("person", "item", "response", "time")
    )
    columns = pd.concat([part.columns for part in parts])
    data = irt.ResponseData.from_cells(persons, bank.labels, person, item, response, seconds, None, columns)
    return data.subset(items=np.bincount(item, minlength=len(bank)) > 0)


def is_refused(data, model, anchors=None, drift=False):
    try:
        suitability.suitable_problem(data, model, NUTS, anchors, drift=drift)
    except irt.DataError:
        return True
    return False


def recovery(data, true, model, sampler=NUTS, **bank):
    row = {"refused": is_refused(data, model, **bank)}
    started = time.process_time()
    with patch.object(suitability, "_check_adaptive_records"):
        fit = irt.calibrate(data, model, sampler=sampler, seed=1, progress=False, **bank)
    row |= {"converged": fit.convergence.ok, "cpu": time.process_time() - started}
    row["shaped"] = fit.model.population.shape == "flexible"
    items, true, answers = fit.items, true.loc[data.items], np.bincount(data.item)
    row["ratio"] = np.exp(
        np.average(np.log(items["discrimination"] / true["discrimination"]), weights=answers)
    )
    for name in (parameter.name for parameter in fit.model.coordinates.parameters):
        row[name] = np.average(
            true[name].between(items[f"{name}_low"], items[f"{name}_high"]), weights=answers
        )
    return row, fit


def designs(count=1, chosen="0,1,2,3,4,5,6,7,8,9,10,11", *priors):
    rows = []
    for number, seed in ((int(number), seed) for number in chosen.split(",") for seed in range(int(count))):
        (rule, persons, length, pool), rng = DESIGNS[number], np.random.default_rng([number, seed])
        old = MODEL.simulate(2, pool, seed=rng).truth.items
        bank, true = irt.ItemBank.from_frame(old, response=MODEL.response), drifted(old, rng)
        data = records(MODEL, bank, true, rule, persons, length, rng)
        fits = {"default": (MODEL, {}), "drift": (MODEL, {"anchors": bank, "drift": True})}
        if rule == "ASB" and is_refused(data, MODEL):
            fits["design"] = DESCRIBED, {}
            for name, step in ("fifth", 5), ("tenth", 10):
                fits[name] = (
                    MODEL,
                    {"anchors": irt.ItemBank.from_frame(true[::step], response=MODEL.response)},
                )
        case = {"design": f"{rule}, {persons}, {length} of {pool}", "evidence": data.audit().slope_evidence}
        for prior in (name for name in priors or fits if name in fits):
            model, given = fits[prior]
            rows.append(case | {"prior": prior} | recovery(data, true, model, **given)[0])
            print(
                *(f"{v:.3g}" if isinstance(v, float) else v for v in rows[-1].values()), sep=" | ", flush=True
            )
    groups = pd.DataFrame(rows).groupby(["prior", "refused", "design"])
    print(groups.mean().assign(least=groups["discrimination"].min(), n=groups.size()).round(2).to_string())


def calibrated(count=2):
    """A bank with errors, from 1,000 persons who took all 60 items. Since then six have become easier."""
    rows = []
    for seed in range(int(count)):
        rng = np.random.default_rng(seed)
        first, truth = MODEL.simulate(1000, 60, seed=rng)
        bank = irt.calibrate(first, MODEL, sampler=NUTS, seed=1, progress=False).bank()
        moved = np.arange(60) % 10 == 0
        true = truth.items.assign(difficulty=truth.items["difficulty"] - 0.7 * moved)
        data = records(MODEL, bank, true, "ASB", 3000, 15, rng)
        row, fit = recovery(data, true, MODEL, anchors=bank, drift=True)
        items = fit.items.reindex(true.index)
        noted = items["note"].str.contains("drifted", na=False)
        row |= {"drift of the six": items["difficulty_drift"][moved].mean()}
        rows.append(row | {"six noted": noted[moved].sum(), "others noted": noted[~moved].sum()})
    print(pd.DataFrame(rows).round(2).to_string())


def pool(share=1):
    """50,000 tests of 40 from 2,000 items, with times, which the bank lacks. Laplace fits them."""
    rng, model = np.random.default_rng(1), irt.Model()
    old = model.simulate(2, round(2000 * float(share)), seed=rng).truth.items
    bank = irt.ItemBank.from_frame(old, response=model.response, population_speed_sd=0.25)
    true, persons = drifted(old, rng), round(50_000 * float(share))
    data = records(model, bank, true, "ASB", persons, 40, rng, top=20, random_start=5)
    print(data, f"evidence {data.audit().slope_evidence:.2g}; refused:", is_refused(data, model), flush=True)
    print("With covariates of the design, refused:", is_refused(data, DESCRIBED))
    started, bank = time.process_time(), bank.only(*model.response.names)
    row, fit = recovery(data, true, model, irt.Laplace(), anchors=bank, drift=True)
    print(row, f"{time.process_time() - started:.0f} CPU s", fit.convergence, sep="\n")
    print(fit.hyperparameters.round(3).to_string())


def real():
    folder = Path(os.environ["IRTEMPO_DATA"])
    data, table = (
        irt.read(folder / "adaptive_matrices.csv.gz"),
        pd.read_csv(folder / "adaptive_matrices_bank.csv.gz"),
    )
    rasch, free = (irt.Model(response=irt.Logistic(parameters=k), time=None) for k in (1, 2))
    bank = irt.ItemBank.from_frame(table.assign(discrimination=1.0), response=rasch.response)
    print(data, f"evidence {data.audit().slope_evidence:.2g}; refused:", is_refused(data, free))
    fit = irt.calibrate(data, rasch, anchors=bank, drift=True, seed=1, progress=False)
    print(fit.convergence, fit.hyperparameters.round(2).to_string(), sep="\n")
    noted = fit.items[fit.items["note"].str.contains("drifted")]
    print(f"{len(noted)} of {len(fit.items)} items are noted as drifted")
    anchored = irt.calibrate(data, rasch, anchors=bank, seed=1, progress=False)
    print(irt.checks.compare_models({"drift": fit, "fixed": anchored}).table.round(1).to_string())


if __name__ == "__main__":
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    studies = {study.__name__: study for study in (designs, calibrated, pool, real)}
    if len(sys.argv) < 2 or sys.argv[1] not in studies:
        sys.exit(__doc__)
    studies[sys.argv[1]](*sys.argv[2:])
