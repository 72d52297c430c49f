"""Recover every plug-in, time it against the same model's full PyMC form, and fit the real data sets.

    python benchmarks/plugins.py speed [names]      least bulk ESS per CPU second at 1000 x 40
    python benchmarks/plugins.py recovery [names]   a default fit at 400 x 16, a quarter of the cells missing
    python benchmarks/plugins.py both [names]       the two together, which saves time
    python benchmarks/plugins.py real [names]       default fits of published data; needs $IRTEMPO_DATA

Both sides of `speed` run one chain, each in a process of its own, and neither is charged for compiling. Ours
is the whole of `calibrate`. The full form is sampled by nutpie from the same starting values. Its chain is
short, so it is not charged for warm-up either.
"""

import os
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import irtempo as irt

TWO_PARAMETERS = irt.NormalOgive(guessing=0)
FOLDER = Path(os.environ.get("IRTEMPO_DATA", ""))


def models(count):
    labels = [f"I{number:02}" for number in range(1, count + 1)]
    overlapping = {"first": labels[: count * 5 // 8], "second": labels[count * 3 // 8 :]}
    responses = [
        irt.NormalOgive(),
        irt.Logistic(),
        irt.Graded(),
        irt.PartialCredit(),
        irt.Multidimensional(overlapping),
    ]
    times = [irt.LogStudent(), irt.Weibull(), irt.Gamma(), irt.Cox(), irt.LinearTransformation()]
    # The true parameters refer to the simulation's reference time, so the fit must use it too.
    times += [kind(reference_time=33) for kind in (irt.Exponential, irt.ShiftedWeibull, irt.BoxCox)]
    return {
        **{type(part).__name__: irt.Model(response=part) for part in responses},
        "Loadings": irt.Model(response=TWO_PARAMETERS, time=irt.Lognormal(loadings=True)),
        **{type(part).__name__: irt.Model(response=TWO_PARAMETERS, time=part) for part in times},
    }


def our_rate(model, data):
    from irtempo.samplers.nuts.target import Target

    Target(model.given(data))
    started = time.process_time()
    with warnings.catch_warnings(action="ignore", category=irt.IrtempoWarning):
        fit = irt.calibrate(data, model, sampler=irt.NUTS(chains=1, draws=600), seed=1, progress=False)
    return fit.convergence.min_ess, time.process_time() - started


def full_rate(model, data, tune=150, draws=200):
    import nutpie

    from irtempo.fit import Convergence
    from irtempo.model.declaration import AUXILIARY, starting_values

    form, starts = model.to_pymc(data), starting_values(model.given(data))
    free = [rv.name for rv in form.free_RVs]
    own = [name for name in free if not {"item", "person"} & {*form.named_vars_to_dims.get(name, ())}]
    names = [name for name in [*own, *(v.name for v in form.deterministics)] if name not in AUXILIARY]
    starts = {name: np.asarray(starts[name], dtype=float) for name in free if name in starts}
    compiled = nutpie.compile_pymc_model(
        form,
        initial_points=starts,
        jitter_rvs=set(form.free_RVs) - {form[name] for name in starts},
        var_names=names,
    )
    started = time.process_time()
    with threadpool_limits(1):
        trace = nutpie.sample(compiled, chains=1, tune=tune, draws=draws, seed=1, progress_bar=False)
    seconds = time.process_time() - started
    warming, drawing = (
        int(trace[group]["n_steps"].sum()) for group in ("warmup_sample_stats", "sample_stats")
    )
    trace["posterior"] = trace["posterior"].to_dataset()[names]
    return Convergence.of(trace).min_ess, seconds * drawing / (warming + drawing)


def speed(name, meanwhile=None):
    model = models(40)[name]
    data = model.simulate(1000, 40, seed=1).data
    with ProcessPoolExecutor(1) as pool:
        other_side = pool.submit(full_rate, model, data)
        ours, our_seconds = our_rate(model, data)
        print(f"{name}: ESS {ours:.0f} in {our_seconds:.1f} s", flush=True)
        if meanwhile:
            print(f"{name}: {meanwhile(name)}", flush=True)
        full, full_seconds = other_side.result()
    ratio = ours / our_seconds / (full / full_seconds)
    return f"full form ESS {full:.1f} in {full_seconds:.1f} s, so {ratio:.0f} times as fast"


def recovery(name):
    model = models(16)[name]
    data, truth = model.simulate(400, 16, design=12, categories=np.arange(16) % 4 + 2, seed=1)
    fit = irt.calibrate(data, model, seed=1, progress=False)
    # Cuts follow the data, so the slopes between them have no true counterparts.
    items = truth.items.filter(regex="^(?!hazard|time_slope)")
    rates = [
        f"{kind} {covered(table, true):.2f}"
        for kind, table, true in (("items", fit.items, items), ("persons", fit.persons, truth.persons))
    ]
    return f"{verdict(fit)}; 95% intervals cover {', '.join(rates)}; {correlations(fit)}"


def covered(table, truth):
    hits = [
        truth[name].between(table[f"{name}_low"], table[f"{name}_high"])[table[f"{name}_sd"] > 0]
        for name in truth
    ]
    return np.concatenate(hits).mean()


def verdict(fit):
    found = fit.convergence
    return (
        f"{'converged' if found.ok else 'NOT CONVERGED'} ({found.draws} draws, R-hat {found.max_r_hat:.3f}, "
        f"ESS {found.min_ess:.0f}, {found.divergences} divergences)"
    )


def correlations(fit):
    rows = fit.correlations.filter(like="ability", axis=0).itertuples()
    return "; ".join(f"{row.Index} {row.correlation:.3f} ({row.correlation_sd:.3f})" for row in rows)


def credential():
    cells, people = (pd.read_csv(FOLDER / f"credential{part}.csv.gz") for part in ("", "_people"))
    return irt.ResponseData.from_long(cells[cells["id"].isin(people.query("pretest == 6")["id"])])


def chess(**options):
    return irt.read(FOLDER / "chess_wide.csv.gz", missing_response=9, missing_time=10000, **options)


def mars():
    data = irt.read(FOLDER / "mars_calibration.csv.gz", time_limit=30)
    return data.subset(cells=data.columns["excluded"] == 0)


LOADINGS = irt.Model(response=TWO_PARAMETERS, time=irt.Lognormal(loadings=True))
REAL = {
    "credential": (credential, LOADINGS),
    "chess": (chess, LOADINGS),
    "chess-censored": (lambda: chess(time_limit=30), irt.Model(response=TWO_PARAMETERS)),
    "mars-censored": (mars, irt.Model(response=irt.NormalOgive(guessing=0.25))),
    "gcbs": (lambda: irt.read(FOLDER / "gcbs.csv.gz"), irt.Model(response=irt.Graded())),
}


def real(name):
    read, model = REAL[name]
    with warnings.catch_warnings(action="ignore", category=irt.IrtempoWarning):
        fit = irt.calibrate(read(), model, seed=1, progress=False)
    return f"{verdict(fit)}; {correlations(fit)}; {fit.data.times.censored.sum()} times censored"


if __name__ == "__main__":
    studies = {"speed": speed, "recovery": recovery, "both": lambda name: speed(name, recovery), "real": real}
    if len(sys.argv) < 2 or sys.argv[1] not in studies:
        sys.exit(__doc__)
    for each in sys.argv[2:] or (REAL if sys.argv[1] == "real" else models(16)):
        print(f"{each}: {studies[sys.argv[1]](each)}", flush=True)
