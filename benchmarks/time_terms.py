"""The terms for dependence and changing speed, and rounded times: recovery, cost and real data.

python benchmarks/time_terms.py cost [persons items]
python benchmarks/time_terms.py choice [replications]
python benchmarks/time_terms.py rounded [replications]
python benchmarks/time_terms.py censored [persons items]
python benchmarks/time_terms.py chess | marianti | rotation    (with IRTEMPO_DATA set)
"""

import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import irtempo as irt
from irtempo.fit.draws import FEWEST_DRAWS

OGIVE = irt.NormalOgive(guessing=0)
TERMS = {
    "TimeByResponse": irt.TimeByResponse(),
    "CrossLoadings": irt.CrossLoadings(),
    "SpeedTrend": irt.SpeedTrend(),
    "quadratic SpeedTrend": irt.SpeedTrend("quadratic"),
    "PositionEffect": irt.PositionEffect(),
}


def fitted(data, model, sampler=None):
    """The fit and its CPU seconds."""
    began = time.process_time()
    fit = irt.calibrate(data, model, sampler=sampler or irt.NUTS(cores=1), seed=1, progress=False)
    return fit, time.process_time() - began


def covers(table, name, true):
    return ((table[f"{name}_low"] <= true) & (true <= table[f"{name}_high"])).tolist()


def own_covered(fit, true):
    """For each of the term's parameters, whether its interval holds the value that `true` gives by name."""
    term = fit.model.terms[0]
    names = [*(p.name for p in term.linked), *term.shared]
    rows = {name: slice(1 if name in term.shared else None) for name in names}
    return [hit for name in names for hit in covers(fit.items, name, true(name))[rows[name]]]


def costed(persons, items):
    """By name: a model, data from it, and the truth."""
    models = {"none": irt.Model(), **{name: irt.Model(terms=[term]) for name, term in TERMS.items()}}
    for name, model in (models | {"MixedFormat": irt.Model(response=irt.MixedFormat())}).items():
        yield name, model, *model.simulate(persons, items, seed=1)
    data, truth = models["PositionEffect"].simulate(persons, items, seed=1)
    frame, model = data.to_frame(), irt.Model(terms=[irt.PositionEffect(span=(1, items))])
    frame["position"] = frame["position"].groupby(pd.cut(frame["position"], 4)).transform("mean")
    yield "PositionEffect, four blocks", model, irt.ResponseData.from_long(frame), truth
    data, truth = irt.Model().simulate(persons, quick_items(items, 1), seed=1)
    yield (
        "rounded",
        irt.Model(),
        irt.ResponseData.from_long(data.to_frame().round(), time_resolution=1),
        truth,
    )


def quick_items(count, seed):
    """Times near 1 to 3 s, with a residual SD near .3."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {"time_intensity": rng.normal(0.4, 0.3, count), "time_discrimination": rng.lognormal(1.2, 0.1, count)}
    )


def cost(persons=1000, items=40):
    """Default fits, each to data from its own model."""
    for _, model, data, _ in costed(100, 8):  # to load the kernels
        fitted(data, model, irt.NUTS(chains=1, tune=20, draws=10))
    for name, model, data, truth in costed(persons, items):
        fit, seconds = fitted(data, model)
        own = own_covered(fit, truth.items.get) if model.terms else []
        of_items = [covers(fit.items, k, truth.items[k]) for k in irt.Model().item_names]
        of_persons = {
            k: round(np.mean(covers(fit.persons, k, v)), 3).item() for k, v in truth.persons.items()
        }
        print(
            f"{name}: {seconds:.1f} s, converged {fit.convergence.ok}; covered {sum(own)} of {len(own)} own, "
            f"{np.mean(of_items):.3f} of the items', persons {of_persons}",
            flush=True,
        )


def choice(replications=2):
    """LOO between each term and none, on 400 x 16 with the term planted and without, by Laplace."""
    rows, plain = [], irt.Model(response=OGIVE)
    for name, term in TERMS.items():
        model = irt.Model(response=OGIVE, terms=[term])
        for seed in range(replications):
            for planted in (True, False):
                own = [k for k in model.item_names if k not in plain.item_names and not planted]
                data, truth = model.simulate(400, pd.DataFrame(0.0, range(16), own), seed=seed)
                fits = {k: fitted(data, m, irt.Laplace())[0] for k, m in (("term", model), ("plain", plain))}
                table = irt.compare_models(fits, draws=100).table
                lead = table.loc["term", "elpd"] - table.loc["plain", "elpd"]
                hits = own_covered(fits["term"], truth.items.get)
                hits = hits if planted or not term.shared else without_spreads(fits["term"], hits)
                rows.append((name, planted, lead, table.loc["plain", "clearly_worse"], sum(hits), len(hits)))
                print(rows[-1], flush=True)
    table = pd.DataFrame(rows, columns=["term", "planted", "lead", "chosen", "covered", "of"])
    sums = dict.fromkeys(["chosen", "covered", "of"], "sum")
    print(table.groupby(["term", "planted"], sort=False).agg({"lead": "mean", **sums}).round(1))


def without_spreads(fit, hits):
    """No interval of an SD can hold 0."""
    return [hit for hit, name in zip(hits, fit.model.terms[0].shared, strict=True) if "spread" not in name]


def rounded(replications=4):
    """`quick_items` in whole seconds, on 300 x 15, by Laplace."""
    model, hits, seconds = irt.Model(response=OGIVE), {None: [], 0: []}, {None: 0, 0: 0}
    for seed in range(replications):
        data, truth = model.simulate(300, given := quick_items(15, seed), seed=seed)
        for step in hits:
            fit, spent = fitted(
                irt.ResponseData.from_long(data.to_frame().round(), time_resolution=step),
                model,
                irt.Laplace(),
            )
            hits[step] += [covers(fit.items, name, truth.items[name].to_numpy()) for name in given]
            seconds[step] += spent / replications
    for step, name in (None, "default"), (0, "as exact"):
        shares = np.reshape(hits[step], (replications, 2, -1)).mean(axis=(0, 2)).round(3)
        print(f"{name}: intensities and discriminations covered {shares}, {seconds[step]:.1f} s a fit")


def censored(persons=2000, items=6):
    """Where speed is most skewed and most bears on ability: NUTS beside Gibbs, which takes it exactly."""
    model = irt.Model(response=OGIVE)
    data = model.simulate(persons, items, time_limit=45, ability_speed_correlation=0.8, seed=1).data
    fits = [
        fitted(data, model, s)[0] for s in (irt.NUTS(cores=1, draws=2000), irt.Gibbs(cores=1, draws=5000))
    ]
    print(
        f"{data.times.censored.mean():.0%} censored; least ESS", [round(f.convergence.min_ess) for f in fits]
    )
    for table, names in (
        ("items", model.item_names[:2] + model.item_names[3:]),
        ("persons", ["ability", "speed"]),
    ):
        ours, exact = (getattr(fit, table) for fit in fits)
        for name in names:
            gaps = [
                (ours[name + end] - exact[name + end]).abs() / exact[f"{name}_sd"] for end in ("", "_low")
            ]
            print(f"{name}: means at most {gaps[0].max():.2f} SDs apart, and lower ends {gaps[1].max():.2f}")
    print(*(fit.correlations.iloc[0].round(3).to_dict() for fit in fits), sep="\n")


def compared(data, terms, sampler=None, draws=FEWEST_DRAWS):
    fits = {}
    for name, own in terms.items():
        fits[name], seconds = fitted(data, irt.Model(response=OGIVE, terms=own), sampler)
        table = pd.concat([fits[name].hyperparameters, fits[name].correlations.rename(columns=as_estimate)])
        shown = table.filter(regex="trend|curv|shift\\]|cross_loading\\]|position|ability, speed", axis=0)
        print(
            f"\n{name}: {seconds:.1f} s, converged {fits[name].convergence.ok}\n{shown.round(2)}", flush=True
        )
    print(irt.compare_models(fits, draws=draws).table.round(1))
    return fits


def as_estimate(column):
    return column.replace("correlation", "estimate")


def read_chess(**options):
    path = Path(os.environ["IRTEMPO_DATA"], "chess_wide.csv.gz")
    layout = {"response_columns": "Y*", "time_columns": "RT*", "missing_response": 9, "missing_time": 10000}
    return irt.read(path, **layout, **options)


def chess():
    data = read_chess(time_limit=30, timed_out="missing")
    terms = {"none": [], "TimeByResponse": [irt.TimeByResponse()], "quadratic": [irt.SpeedTrend("quadratic")]}
    for name, fit in compared(data, terms).items():
        print(name, irt.checks.conditional_independence(fit).sentence)


def marianti():
    """As Fox and Marianti: time-outs as wrong answers in 30 s, free loadings, and powers of the position."""
    model = irt.Model(response=OGIVE, time=irt.Lognormal(loadings=True), terms=[irt.SpeedTrend("quadratic")])
    fit, seconds = fitted(read_chess(), model)
    draws = {k: v.to_numpy().ravel() for k, v in fit.draws["posterior"].data_vars.items() if v.ndim == 2}
    draws["population_speed_sd"] = fit.draws["posterior"]["time_loading"].mean("item").to_numpy().ravel()
    names = "speed", "trend", "curvature"
    powers = {"intercept": (1, -1 / 2, 2 / 3), "slope": (0, 1, -4), "quadratic": (0, 0, 4)}
    print(f"\nQuadratic speed: {seconds:.1f} s, converged {fit.convergence.ok}\n{fit.correlations.round(2)}")
    for power, weights in powers.items():
        own = {k: weight * draws[f"population_{k}_sd"] for k, weight in zip(names, weights, strict=True)}
        pairs = ((a, b) for a in names for b in names[names.index(a) + 1 :])
        variance = sum(v**2 for v in own.values())
        variance += sum(2 * own[a] * own[b] * draws[f"{a}_{b}_correlation"] for a, b in pairs)
        values = sum(own[k] * draws[f"ability_{k}_correlation"] for k in names) / np.sqrt(variance)
        print(f"ability with the {power}: {values.mean():.2f} (SD {values.std():.2f})")


def rotation():
    data = irt.read(Path(os.environ["IRTEMPO_DATA"], "spatial_rotation.csv.gz"))
    order = {"position": "block_position"}
    terms = {
        "none": [],
        "SpeedTrend": [irt.SpeedTrend(**order)],
        "quadratic, with PositionEffect": [irt.SpeedTrend("quadratic", **order), irt.PositionEffect(**order)],
    }
    for name, fit in compared(data, terms, irt.Laplace(), 200).items():
        print(name, irt.checks.speed_trend(fit, **order).sentence)


if __name__ == "__main__":
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    pd.set_option("display.width", 200, "display.max_columns", 20)
    studies = {
        study.__name__: study for study in (cost, choice, rounded, censored, chess, marianti, rotation)
    }
    studies[sys.argv[1]](*map(int, sys.argv[2:]))
