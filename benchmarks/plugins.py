"""Recover every plug-in, time it against the same model's full PyMC form, and fit the real data sets.

    python benchmarks/plugins.py recovery [names]   a default fit at 400 x 16, a quarter of the cells missing
    python benchmarks/plugins.py censored [names]   the same, with items that time out after a minute
    python benchmarks/plugins.py speed [names]      least bulk ESS per CPU second at 1000 x 40
    python benchmarks/plugins.py real [names]       default fits of published data; needs $IRTEMPO_DATA

Each prints a Markdown table, a row at a time. Both sides of `speed` run one chain of the same length from the
same starting values, and are charged for warm-up but not for compiling. Ours is the whole of `calibrate`,
with its diagnostics and scores; the full form is sampled by nutpie.
"""

import os
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import irtempo as irt

TWO_PARAMETERS = irt.NormalOgive(guessing=0)
TUNE, DRAWS = 150, 350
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


def our_run(model, data, tune=TUNE, draws=DRAWS):
    sampler = irt.NUTS(chains=1, tune=tune, draws=draws)
    with warnings.catch_warnings(action="ignore", category=irt.IrtempoWarning):
        started = time.process_time()
        fit = irt.calibrate(data, model, sampler=sampler, seed=1, progress=False)
    return fit.convergence.min_ess, time.process_time() - started


def full_run(model, data, tune=TUNE, draws=DRAWS):
    import nutpie

    from irtempo.fit import Convergence
    from irtempo.graph.start import starting_values
    from irtempo.model.variables import AUXILIARY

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
    trace["posterior"] = trace["posterior"].to_dataset()[names]
    return Convergence.of(trace).min_ess, seconds


def speed(name):
    model = models(40)[name]
    data = model.simulate(1000, 40, seed=1).data
    runs = [run(model, data) for run in (our_run, full_run)]
    ours, full = (ess / seconds for ess, seconds in runs)
    return [*(f"{ess:.0f} in {seconds:.1f} s" for ess, seconds in runs), f"{ours / full:.0f}"]


def recovery(name, time_limit=None):
    model, categories = models(16)[name], np.arange(16) % 4 + 2
    data, truth = model.simulate(400, 16, design=12, categories=categories, time_limit=time_limit, seed=1)
    fit = irt.calibrate(data, model, seed=1, progress=False)
    # Cuts follow the data, so the slopes between them have no true counterparts.
    items = truth.items.filter(regex="^(?!hazard|time_slope)")
    rates = covered(fit.items, items), covered(fit.persons, truth.persons)
    return [*verdict(fit), *(f"{rate:.2f}".lstrip("0") for rate in rates)]


def covered(table, truth):
    hits = [
        truth[name].between(table[f"{name}_low"], table[f"{name}_high"])[table[f"{name}_sd"] > 0]
        for name in truth
    ]
    return np.concatenate(hits).mean()


def verdict(fit):
    found = fit.convergence
    failure = f", NOT CONVERGED: R-hat {found.max_r_hat:.3f}, {found.divergences} divergences"
    return f"{found.draws:,}{'' if found.ok else failure}", f"{found.min_ess:,.0f}"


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
    return [*verdict(fit), correlations(fit), f"{fit.data.times.censored.sum():,}"]


def show(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


VERDICT = ["Draws a chain", "Least ESS"]
COVERAGE = ["Model", *VERDICT, "Items covered", "Persons covered"]
STUDIES = {
    "recovery": (recovery, COVERAGE),
    "censored": (partial(recovery, time_limit=60), COVERAGE),
    "speed": (speed, ["Model", "Least ESS and CPU time", "Full PyMC form", "Times as fast"]),
    "real": (real, ["Data", *VERDICT, "Correlation (SD)", "Times censored"]),
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in STUDIES:
        sys.exit(__doc__)
    study, headings = STUDIES[sys.argv[1]]
    known = list(REAL if study is real else models(16))
    if set(sys.argv[2:]) - set(known):
        sys.exit(f"The names are {', '.join(known)}.")
    show(headings)
    show(["---"] * len(headings))
    for each in sys.argv[2:] or known:
        show([f"`{each}`", *study(each)])
