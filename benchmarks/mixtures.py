"""Testlets, the mixture of rapid guessing and mixed formats: recovery, model choice, speed and real data.

python benchmarks/mixtures.py recovery [names]   coverage in a default fit; --size sets persons and items
python benchmarks/mixtures.py choice [names]     LOO against the plain model, with and without the effect
python benchmarks/mixtures.py speed [names]      least bulk ESS per CPU second, as in plugins.py
python benchmarks/mixtures.py reading            beside mirt's bfactor, if R has it; needs $IRTEMPO_DATA
python benchmarks/mixtures.py mars               beside the exclusions of the MaRs-IB authors; likewise
"""

import argparse
import shutil
import subprocess
import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from plugins import FOLDER, TWO_PARAMETERS, full_run, our_run

import irtempo as irt
from irtempo.persons import posterior

BFACTOR = """
suppressMessages(library(mirt)); d <- read.csv(commandArgs(TRUE)[1]); passage <- rep(1:3, each = 4)
tied <- paste(sprintf("(%d, a1, a%d)", 1:12, passage + 1), collapse = ",")
model <- paste0("G = 1-12\\nCONSTRAIN = ", tied, "\\nCOV = S1*S1, S2*S2, S3*S3")
took <- system.time(fit <- bfactor(d, passage, model, verbose = FALSE))
found <- coef(fit, simplify = TRUE)
cat(sum(took[1:2]), logLik(fit), sqrt(diag(found$cov))[-1], found$items[, "a1"], found$items[, "d"])
"""


def model_of(name, items, response=irt.NormalOgive()):
    labels = [f"I{number:0{len(str(items))}}" for number in range(1, items + 1)]
    testlets = {f"T{first // 5 + 1}": labels[first : first + 5] for first in range(0, items, 5)}
    return {
        "Testlets": irt.Model(response=response, terms=[irt.Testlets(testlets)]),
        "RapidGuessing": irt.Model(response=response, terms=[irt.RapidGuessing()]),
        "MixedFormat": irt.Model(response=irt.MixedFormat()),
    }[name]


def fitted(data, model, sampler=irt.NUTS(cores=1), **options):
    started = time.process_time()
    fit = irt.calibrate(data, model, sampler=sampler, seed=1, progress=False, **options)
    print(f"{fit.model.title}, {time.process_time() - started:.0f} CPU s. {fit.convergence}", flush=True)
    return fit


def recovery(name, persons, items):
    model = model_of(name, items)
    data, truth = model.simulate(persons, items, seed=1)
    fit = fitted(data, model)
    for table, true in (fit.items, truth.items), (fit.persons, truth.persons[["ability", "speed"]]):
        for column in true:
            inside = true[column].between(table[f"{column}_low"], table[f"{column}_high"])
            print(f"  {column}: {inside[table[f'{column}_sd'] > 0].mean():.2f}")


def choice(name, persons, items, replications):
    model = model_of(name, items, TWO_PARAMETERS)
    plain = replace(model, terms=()) if model.terms else irt.Model(response=irt.PartialCredit())
    categories, rows = np.where(np.arange(items) % 4 == 3, 4, 2), []
    for source, seed in ((source, seed) for source in (model, plain) for seed in range(replications)):
        data = source.simulate(persons, items, categories=categories, seed=seed).data
        fits = {key: fitted(data, one, rapid="keep") for key, one in ((name, model), ("plain", plain))}
        table = irt.compare_models(fits, draws=400).table
        row = {"planted": source is model, "gain": table.loc[name, "elpd"] - table.loc["plain", "elpd"]}
        row |= {"gain_sd": table["difference_sd"].max(), "unreliable": table["unreliable"].max()}
        rows.append(row | {"converged": all(fit.convergence.ok for fit in fits.values())})
    print(name, pd.DataFrame(rows).round(1), sep="\n", flush=True)


def speed(name, persons, items):
    model = model_of(name, items, TWO_PARAMETERS)
    data = model.simulate(persons, items, seed=1).data
    rates = []
    our_run(model, data, tune=20, draws=10)  # to load the kernels
    for run, tune in (our_run, 150), (full_run, 400):  # each sampler's default
        ess, seconds = run(model, data, tune, draws=2000)
        rates.append(ess / seconds)
        print(f"{name}, {run.__name__}: {ess:.0f} in {seconds:.1f} s", flush=True)
    print(f"ratio {rates[0] / rates[1]:.0f}")


def reading():
    path = FOLDER / "reading_testlets.csv.gz"
    data = irt.ResponseData.from_wide(pd.read_csv(path))
    data = data.with_item_covariates(pd.DataFrame({"passage": data.items.str[0]}, index=data.items))
    response = irt.Logistic(guessing=0)
    fit = fitted(data, irt.Model(response=response, terms=[irt.Testlets("passage")]))
    plain = fitted(data, irt.Model(response=response))
    print(fit.hyperparameters.filter(like="testlet", axis=0).round(2))
    print(irt.compare_models({"testlets": fit, "plain": plain}, draws=400))
    print("mean SD of scores", *(round(one.persons["score_sd"].mean(), 3) for one in (fit, plain)))
    if not shutil.which("Rscript"):
        return
    output = subprocess.run(
        ["Rscript", "-e", BFACTOR, path], capture_output=True, text=True, check=True
    ).stdout
    (seconds, best), sds, slopes, intercepts = np.split(np.array(output.split(), float), [2, 5, 17])
    print(f"mirt, {seconds:.1f} CPU s: log likelihood {best:.3f}, SDs {sds.round(2)}")
    print("slopes", slopes.tolist(), "intercepts", intercepts.tolist(), "SDs", sds.tolist())
    theirs = {"discrimination": slopes, "difficulty": -intercepts / slopes, "guessing": np.zeros(12)}
    theirs["testlet_loading"] = np.repeat(sds, 4)
    ours = posterior(fit.model, theirs, fit.bank().cohort, fit.problem.cells).log_evidence.sum()
    print(f"our log likelihood at mirt's estimates {ours:.3f}")
    for name in ("discrimination", "difficulty", "testlet_loading"):
        gaps = (fit.items[name] - theirs[name]).abs() / fit.items[f"{name}_sd"]
        print(f"{name}: {gaps.median():.2f} posterior SDs apart, and at most {gaps.max():.2f}")


def mars():
    data = irt.read(FOLDER / "mars_calibration.csv.gz")
    model = irt.Model(response=irt.NormalOgive(guessing=0.25), terms=[irt.RapidGuessing()])
    fit = fitted(data, model, irt.Laplace())
    print(fit.model.terms, fit.hyperparameters.filter(like="common", axis=0).round(3), fit.guesses, sep="\n")
    excluded, engagement = data.person_table("excluded")["excluded"] > 0, fit.persons["engagement"]
    print(engagement.groupby(excluded).describe().round(2))
    print("AUC", (engagement[excluded].to_numpy()[:, None] < engagement[~excluded].to_numpy()).mean())
    for cut in 0.5, 0.75, 0.9:
        print(f"engagement under {cut}", (engagement < cut).groupby(excluded).sum().to_dict())
    cells = fit.engagement
    print(cells.groupby(pd.cut(cells["seconds"], [0, 1, 2, 3, 5, 8, 30]))["engagement"].agg(["size", "mean"]))
    print("right among guesses", cells.query("engagement < 0.5")["response"].mean())
    rapid = (cells["seconds"] < 3).groupby("person").sum().reindex(excluded.index, fill_value=0)
    print(pd.crosstab(rapid.clip(upper=4).rename("answers under 3 s"), excluded))
    print(fit.correlations.iloc[0].round(3).to_dict())
    for rapid in "set_aside", "keep":
        other = fitted(data, replace(model, terms=()), irt.Laplace(), rapid=rapid)
        print(rapid, other.correlations.iloc[0].round(3).to_dict())
    print(irt.compare_models({"mixture": fit, "plain": other}, draws=100))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=["recovery", "choice", "speed", "reading", "mars"])
    parser.add_argument("names", nargs="*", default=["Testlets", "RapidGuessing", "MixedFormat"])
    parser.add_argument("--size", nargs=2, type=int, default=[1000, 40])
    parser.add_argument("--replications", type=int, default=4, help="of each kind, for choice")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    study = globals()[arguments.study]
    if study in (reading, mars):
        study()
    else:
        for name in arguments.names:
            study(name, *arguments.size, *[arguments.replications] * (study is choice))
