"""Minimum effective sample size per CPU second of NUTS and Gibbs, beside plain PyMC and LNIRT.

    python benchmarks/samplers.py [case ...]

Every measurement is a process of its own, two at a time. Ours count the whole process: imports, reading,
warm-up, diagnostics and persons, after a small run has filled the compile cache. The peers count sampling
alone. The credential case needs $IRTEMPO_DATA, and LNIRT is used if R has it.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

import irtempo as irt

GUESSING = {"none": 0.0, "fixed": 0.2, "estimated": (5, 20), "credential": 0.0}
LNIRT = """
suppressMessages(library(LNIRT)); set.seed(1)
y <- as.matrix(read.csv("responses.csv")); rt <- as.matrix(read.csv("log_times.csv"))
seconds <- system.time(capture.output(out <- LNIRT(RT = rt, Y = y, XG = 5000, td = FALSE)))
s <- out$MCMC.Samples
kept <- s[!names(s) %in% c("Person.Ability", "Person.Speed")]
draws <- do.call(cbind, lapply(Filter(function(x) NROW(x) == 5000, kept), matrix, nrow = 5000))
write.csv(draws[-(1:500), ], "draws.csv", row.names = FALSE)
cat(seconds[["user.self"]] + seconds[["sys.self"]])
"""


def problem(case):
    guessing = GUESSING[case]
    model = irt.Model(
        response=irt.NormalOgive(guessing=irt.Beta(*guessing) if case == "estimated" else guessing)
    )
    if case != "credential":
        return model.simulate(1104, 96, seed=2027).data, model
    folder = Path(os.environ["IRTEMPO_DATA"])
    people = pd.read_csv(folder / "credential_people.csv.gz")
    return irt.read(folder / "credential.csv.gz").subset(persons=list(people.id[people.pretest == 6])), model


def least_ess(variables):
    from arviz_stats.base import array_stats

    entries = np.concatenate([v.reshape(*v.shape[:2], -1) for v in variables], axis=2).transpose(2, 0, 1)
    return float(array_stats.ess(entries[entries.std(axis=(1, 2)) > 1e-9]).min())


def measure(case, sampler):
    data, model = problem(case)
    if sampler in ("NUTS", "Gibbs"):
        chosen = irt.NUTS(draws=1000, cores=1) if sampler == "NUTS" else irt.Gibbs(draws=3000, cores=1)
        verdict = irt.calibrate(data, model, sampler=chosen, seed=1, progress=False).convergence
        return {
            "ess": verdict.min_ess,
            "seconds": time.process_time(),
            "draws": verdict.draws,
            "converged": verdict.ok,
        }
    responses, log_times = data.wide_responses().astype(float), np.log(data.wide_times())
    if sampler == "PyMC":
        from baseline import sample

        variables, seconds = sample(responses.to_numpy(), log_times.to_numpy(), GUESSING[case], seed=1)
        return {"ess": least_ess(variables), "seconds": seconds}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        responses.to_csv(folder / "responses.csv", index=False)
        log_times.to_csv(folder / "log_times.csv", index=False)
        output = subprocess.run(
            ["Rscript", "-e", LNIRT], cwd=folder, check=True, capture_output=True, text=True
        )
        return {
            "ess": least_ess([pd.read_csv(folder / "draws.csv").to_numpy()[None]]),
            "seconds": float(output.stdout),
        }


def in_a_process(job):
    command, threads = (
        [sys.executable, "-W", "ignore", __file__, "--measure", *job],
        {"OPENBLAS_NUM_THREADS": "1"},
    )
    output = subprocess.run(command, env=os.environ | threads, check=True, stdout=subprocess.PIPE, text=True)
    row = {"case": job[0], "sampler": job[1], **json.loads(output.stdout)}
    print(row, flush=True)
    return row


def main(cases):
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    for case in cases:
        model = problem(case)[1]
        for sampler in (irt.NUTS(chains=1, draws=20, tune=20), irt.Gibbs(chains=1, draws=20)):
            irt.calibrate(model.simulate(50, 8, seed=1).data, model, sampler=sampler, seed=1, progress=False)
    has_lnirt = (
        shutil.which("Rscript")
        and not subprocess.run(["Rscript", "-e", "library(LNIRT)"], capture_output=True).returncode
    )
    jobs = [(case, sampler) for sampler in ("NUTS", "Gibbs", "PyMC") for case in cases]
    jobs += [(case, "LNIRT") for case in cases if has_lnirt and GUESSING[case] == 0]
    with ThreadPoolExecutor(2) as pool:
        table = pd.DataFrame(pool.map(in_a_process, jobs)).set_index(["case", "sampler"]).loc[cases]
    table["ess_per_second"] = table.ess / table.seconds
    for peer in table.index.unique("sampler").intersection(["PyMC", "LNIRT"]):
        table[f"times_{peer}"] = table.ess_per_second.div(
            table.ess_per_second.xs(peer, level="sampler"), level="case"
        )
    print(table.round(2).to_string())


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measure(*sys.argv[2:])))
    else:
        main(
            sys.argv[1:]
            or [case for case in GUESSING if case != "credential" or "IRTEMPO_DATA" in os.environ]
        )
