"""Item review, fairness and security beside R's mirt, difR and aberrance, and at scale.

    python benchmarks/review_peers.py credential       # the cost of all of it, and what it finds
    python benchmarks/review_peers.py peers [--persons 1636] [--sources DIR]
    python benchmarks/review_peers.py scale [--persons 20000]

The first two need IRTEMPO_DATA, and calibrate the credential exam unless --fit names a saved fit of it. A
peer is skipped if R lacks it and DIR does not hold its unpacked source. All times are CPU seconds.
"""

import argparse
import os
import resource
import subprocess
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from review_rates import Exam

import irtempo as irt
from irtempo import checks
from irtempo.checks.estimates import Fitted

R = """
folder <- commandArgs(TRUE)[1]; sources <- commandArgs(TRUE)[2]
input <- function(name) as.matrix(read.csv(file.path(folder, paste0(name, ".csv"))))
has <- function(name, pattern = NULL) {
  files <- list.files(file.path(sources, name, "R"), pattern, full.names = TRUE)
  for (file in files) source(file)
  length(files) > 0 || suppressMessages(require(name, character.only = TRUE))
}
timed <- function(name, job) {
  seconds <- sum(system.time(values <- job)[1:2])
  write.csv(cbind(values, seconds), file.path(folder, paste0("r_", name, ".csv")), row.names = FALSE)
}
x <- input("x"); y <- input("y"); psi <- input("psi"); people <- input("people")
if (has("difR", "^(difMH|mantelHaenszel)")) timed("mh", {
  kept <- people[, "group"] >= 0
  result <- difMH(x[kept, ], people[kept, "group"], focal.name = 1, purify = TRUE)
  cbind(result$MH, -2.35 * log(result$alphaMH), 2.35 * sqrt(result$varLambda))
})
if (has("aberrance")) {
  timed("omega", detect_as("OMG_S", psi[, 1:3], xi = people[, "theta", drop = FALSE], x = x)$stat)
  few <- which(complete.cases(y))[1:20]; first <- floor(ncol(x) / 10)
  methods <- c("L_S_MAX2", "L_T_MAX2")
  timed("change", detect_cp(methods, c(first, ncol(x) - first), psi, x = x[few, ], y = y[few, ])$stat)
}
if (has("mirt")) {
  values <- mirt(x, 1, "3PL", pars = "values"); values$est <- FALSE
  for (k in list(list("a1", psi[, "a"]), list("d", -psi[, "a"] * psi[, "b"]), list("g", psi[, "c"])))
    values$value[values$name == k[[1]]] <- k[[2]]
  model <- mirt(x, 1, "3PL", pars = values, TOL = NA, verbose = FALSE)
  timed("q3", {q3 <- unclass(residuals(model, type = "Q3", verbose = FALSE)); q3[lower.tri(q3)]})
  timed("infit", as.matrix(itemfit(model, fit_stats = "infit")[, c("infit", "outfit")]))
  timed("alpha", with(itemstats(x), cbind(overall$alpha, itemstats$total.r_if_rm, itemstats$alpha_if_rm)))
}
"""


def timed(job):
    start = time.process_time()
    return job(), time.process_time() - start


def table(name):
    return pd.read_csv(Path(os.environ["IRTEMPO_DATA"]) / f"credential{name}.csv.gz")


def credential_fit(path):
    if path:
        return irt.load(path)
    options = table("_options").melt("id", var_name="item", value_name="resp").astype({"item": int})
    cells = table("").drop(columns="resp").merge(options)
    data = irt.read(cells, key=table("_key"), skipped="wrong", not_reached="wrong", missing_time=0)
    data = data.with_covariates(table("_groups").merge(table("_people")))
    fit, seconds = timed(lambda: irt.calibrate(data, sampler=irt.NUTS(cores=1), seed=1, progress=False))
    print(f"Calibration: {seconds:.1f} s")
    return fit


def credential(fit):
    items, seconds = timed(lambda: checks.review_items(fit, group="country"))
    print(f"Items and fairness: {seconds:.1f} s\n{items}\n")
    suspects, leaked = fit.data.covariates["flagged"], table("_items").set_index("item")["compromised"]
    for settings in {}, {"group": "country"}, {"suspected": leaked.index[leaked == 1]}:
        found, seconds = timed(lambda s=settings: checks.review_security(fit, centre="centre", **s))
        cases, items = found["cases"].table, found["compromised_items"].flags.index
        print(f"Security with {list(settings)}: {seconds:.1f} s. Flagged, and of those the vendor's:")
        for name, rates in cases.filter(regex="_q$|^rank$").items():
            print(f"  {name}: {rates.count()}, {suspects[rates.dropna().index].sum()}")
        print(f"  items: {len(items)}, {leaked[items].sum()}")
        fastest = fit.persons["speed"].nlargest(20).index
        listed = fastest.intersection(cases.index)
        print(f"  the 20 fastest: {len(listed)}, {suspects[listed].sum()}")


def peers(fit, persons, sources):
    """Both sides get the same logistic items, and answer the same questions."""
    data, items = fit.data.subset(persons=fit.data.persons[:persons]), fit.bank().items
    items = items.assign(discrimination=1.702 * items["discrimination"])
    bank = irt.ItemBank.from_frame(
        items, response=irt.Logistic(), population_speed_sd=fit.bank().cohort.speed_sd
    )
    scores = irt.ResponseData.from_wide(data.wide_responses())
    plain = irt.ItemBank.from_frame(items.iloc[:, :3], response=irt.Logistic(), time=None)
    groups = data.covariates["country"].map({"USA": 0, "India": 1})

    def subject():
        made = checks.Subject.of(plain, scores)
        made.__dict__["cohort"] = plain.cohort  # mirt keeps the standard normal population
        return made

    names = ["discrimination", "difficulty", "guessing", "time_discrimination", "time_intensity"]
    inputs = {
        "x": data.wide_responses().add_prefix("i"),
        "y": np.log(data.wide_times()),
        "psi": items[names].set_axis(["a", "b", "c", "alpha", "beta"], axis=1),
        "people": pd.DataFrame({"group": groups.fillna(-1), "theta": Fitted.of(subject()).ability}),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, values in inputs.items():
            values.to_csv(f"{folder}/{name}.csv", index=False, na_rep="NA")
        Path(folder, "peers.R").write_text(R)
        subprocess.run(["Rscript", f"{folder}/peers.R", folder, sources], check=True)
        theirs = {path.stem[2:]: pd.read_csv(path).to_numpy() for path in Path(folder).glob("r_*.csv")}

    def omega():
        pairs = checks.similarity(subject()).table["omega"]
        one, other = (data.persons.get_indexer(pairs.index.get_level_values(k)) for k in (0, 1))
        return pairs.to_numpy()[:, None], one * (2 * len(data.persons) - one - 3) // 2 + other - 1

    def alpha():
        indices = checks.item_statistics(own := subject())
        return indices.assign(alpha=checks.review.classical.alpha(own))[
            ["alpha", "rest_correlation", "alpha_without"]
        ]

    few = data.subset(persons=data.wide_times().dropna().index[:20])
    jobs = {
        "mh": lambda: checks.dif(subject(), group=groups, reference=0).table[
            ["mh_chi_square", "mh_delta", "mh_delta_sd"]
        ],
        "omega": omega,
        "change": lambda: (
            checks.change_points(bank, few).table[["ability_statistic", "speed_statistic"]] ** 2
        ),
        "q3": lambda: checks.local_dependence(subject()).table[["q3"]],
        "infit": lambda: checks.item_statistics(subject())[["infit", "outfit"]],
        "alpha": alpha,
    }
    for name in (name for name in jobs if name in theirs):
        jobs[name]()  # R's time leaves out loading its packages too
        ours, seconds = timed(jobs[name])
        ours, rows = ours if isinstance(ours, tuple) else (ours, slice(None))
        gaps, slower = np.abs(np.asarray(ours) - theirs[name][rows, :-1]), theirs[name][0, -1]
        print(f"{name}: largest gaps {np.nanmax(gaps, axis=0)}, median {np.nanmedian(gaps):.1e}; ", end="")
        print(f"{seconds:.3f} s against {slower:.2f} s, {slower / seconds:.0f} times as fast")


def scale(persons):
    exam = Exam(0, persons, 100, 1.0)
    exam.copies = [(k, k + 7, exam.rng.random(100) < 0.7) for k in range(0, 200, 10)]
    subject = exam.subject()
    result, seconds = timed(lambda: checks.similarity(subject.bank, replace(subject.data), centre="centre"))
    planted = sum((one, other) in result.flags.index for one, other, _ in exam.copies)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{seconds:.1f} s, peak {peak:.2f} GB; {len(result.flags)} flags, with {planted} of the 20 planted")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["credential", "peers", "scale"])
    parser.add_argument("--persons", type=int)
    parser.add_argument("--fit")
    parser.add_argument("--sources", default="")
    given = parser.parse_args()
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    if given.part == "scale":
        scale(given.persons or 20_000)
    elif given.part == "peers":
        peers(credential_fit(given.fit), given.persons, given.sources)
    else:
        credential(credential_fit(given.fit))
