"""Sampling weights and plausible values: against TAM on PIRLS, and against repeated samples.

python benchmarks/surveys.py pirls          # needs IRTEMPO_DATA; compares with TAM if Rscript has it
python benchmarks/surveys.py coverage --replications 40
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import irtempo as irt

TAM = r"""
suppressMessages(library(TAM)); a <- commandArgs(TRUE); d <- read.csv(a[1]); r <- d[, -(1:3)]; r[r == 9] <- NA
set.seed(1); g <- as.integer(factor(d$country))
t <- system.time({
  m <- tam.mml.2pl(r, group = g, pweights = d$studwgt, verbose = FALSE,
                   control = list(nodes = seq(-6, 6, len = 41)))
  capture.output(pv <- tam.pv(m, nplausible = 20, verbose = FALSE))
})
write.csv(data.frame(slope = m$B[, 2, 1], intercept = m$xsi$xsi), file.path(a[2], "items.csv"))
write.csv(data.frame(eap = m$person$EAP, pv$pv[, -1]), file.path(a[2], "persons.csv"))
cat("TAM", format(packageVersion("TAM")), ":", round(t[[1]] + t[[2]], 1), "CPU s\n")
"""


def by_country(values, people):
    """Weighted means and SDs, averaged over the sets, on the scale on which all countries have 0 and 1."""
    rows = {}
    for name, own in (("all", slice(None)), *people.groupby("country").indices.items()):
        weights = people["studwgt"].to_numpy()[own]
        mean = np.average(values[own], axis=0, weights=weights)
        rows[name] = mean.mean(), np.average((values[own] - mean) ** 2, axis=0, weights=weights).mean() ** 0.5
    table = pd.DataFrame(rows, index=["mean", "sd"]).T
    centre, unit = table.loc["all"]
    return (table.drop("all") - [centre, 0]) / unit, centre, unit


def pirls(sampler):
    path = Path(os.environ["IRTEMPO_DATA"], "pirls.csv.gz")
    frame = pd.read_csv(path, index_col="id")
    people = frame[["country", "studwgt"]]
    data = irt.ResponseData.from_wide(frame.iloc[:, 2:], missing_response=9).with_covariates(people)
    population = irt.Population(groups="country", weights="studwgt")
    model, method = irt.Model(response=irt.Logistic(parameters=2), population=population), sampler()
    import irtempo.samplers.nuts.target  # noqa: F401  (neither side is charged for its imports)

    start = time.process_time()
    fit = irt.calibrate(data, model, sampler=method, seed=1, progress=False)
    values = fit.plausible_values(20).filter(like="ability").to_numpy()
    middle = time.process_time()
    groups = fit.groups
    print(
        f"{fit}\n{middle - start:.1f} CPU s, and {time.process_time() - middle:.1f} for design-based errors"
    )
    ours, centre, unit = by_country(values, people)
    print(groups.round(3), "\nFrom plausible values:\n", ours.round(3))
    if not shutil.which("Rscript"):
        return
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "tam.R")).write_text(TAM)
        subprocess.run(["Rscript", script, path, folder], check=True)
        items, persons = (
            pd.read_csv(Path(folder, f"{name}.csv"), index_col=0) for name in ("items", "persons")
        )
    theirs, their_centre, their_unit = by_country(persons.to_numpy()[:, 1:], people)
    print("TAM's:\n", theirs.round(3))
    pairs = {
        "discrimination": items["slope"] * their_unit / unit,
        "difficulty": (items["intercept"] / items["slope"] - their_centre) / their_unit * unit + centre,
    }
    for name, other in pairs.items():
        gap = np.abs(fit.items[name] - other.to_numpy()) / fit.items[f"{name}_sd"]
        print(f"{name}: differences in SDs, median {gap.median():.2f}, largest {gap.max():.2f}")
    print(
        f"Abilities correlate {fit.persons['ability'].corr(persons['eap'].set_axis(fit.persons.index)):.5f}"
    )


def sample(seed, schools=60, pupils=15):
    """Whole classes, of which the weak are drawn three times as often. Schools hold 25% of the variance."""
    rng = np.random.default_rng(seed)
    level = rng.normal(0, 0.5, 10 * schools)
    chance = np.where(level < 0, 1.0, 1 / 3)
    drawn = np.flatnonzero(rng.random(len(level)) < chance)[:schools].repeat(pupils)
    south = rng.permutation(len(level))[drawn] % 2
    ability = level[drawn] + rng.normal(0, 0.75**0.5, len(drawn)) + 0.4 * (south - 0.5)
    people = pd.DataFrame({"ability": ability, "school": drawn, "weight": 1 / chance[drawn], "south": south})
    items = pd.DataFrame({"discrimination": rng.lognormal(0, 0.2, 12), "difficulty": rng.normal(0, 0.8, 12)})
    data, truth = irt.Model(response=irt.NormalOgive(guessing=0), time=None).simulate(people, items, seed=rng)
    return data.with_covariates(people.drop(columns="ability")), truth


def coverage(replications):
    designs = {"no design": {}, "weights": {"weights": "weight"}}
    designs["weights and clusters"] = {"weights": "weight", "clusters": "school"}
    rows = []
    for seed in range(replications):
        data, truth = sample(seed)
        for name, design in designs.items():
            population = irt.Population(groups="south", common="sd", **design)
            model = irt.Model(response=irt.NormalOgive(guessing=0), population=population)
            fit = irt.calibrate(data, model, sampler=irt.Laplace(), seed=seed, progress=False)
            row, items = {"design": name}, fit.items
            for column in ("discrimination", "difficulty"):
                row[column] = (
                    truth.items[column].between(items[f"{column}_low"], items[f"{column}_high"]).mean()
                )
            gap = fit.hyperparameters.loc["ability_coefficient[south=1]"]
            row["gap"] = gap["estimate_low"] <= 0.4 <= gap["estimate_high"]
            rows.append(row | {"gap_estimate": gap["estimate"], "gap_sd": gap["estimate_sd"]})
    table = pd.DataFrame(rows).groupby("design", sort=False)
    print(table.mean().assign(gap_spread=table["gap_estimate"].std()).round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["pirls", "coverage"])
    parser.add_argument("--replications", type=int, default=40)
    parser.add_argument("--laplace", action="store_true", help="for pirls, in place of NUTS")
    options = parser.parse_args()
    if options.study == "pirls":
        pirls(irt.Laplace if options.laplace else lambda: irt.NUTS(cores=1))
    else:
        coverage(options.replications)
