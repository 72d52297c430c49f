"""Time EAP scoring of a million persons on 60 items, and compare speed and results with catR.

    python benchmarks/scoring.py [persons]

catR is used if R has it. The comparison on the TCALS bank also needs $IRTEMPO_DATA.
"""

import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import irtempo as irt

ITEMS = 60
R_START = """
suppressMessages(library(catR))
bank <- cbind(as.matrix(read.csv("bank.csv")), d = 1); answers <- as.matrix(read.csv("answers.csv"))
"""
R_TIMING = """
invisible(eapEst(bank, answers[1, ]))
cat(system.time(apply(answers, 1, function(x) eapSem(eapEst(bank, x), bank, x)))[["elapsed"]])
"""
# catR's default grid, 33 points on [-4, 4], is too coarse to serve as a reference.
R_SCORES = """
grid <- c(-7, 7, 141)
one <- function(x) unlist(lapply(c("EAP", "BM", "ML", "WL"), function(method) {
  ability <- thetaEst(bank, x, method = method, parInt = grid)
  c(ability, semTheta(ability, bank, x, method = method, parInt = grid))
}))
write.csv(t(apply(answers, 1, one)), row.names = FALSE)
"""


def has_catr():
    command = ["Rscript", "-e", "library(catR)"]
    return shutil.which("Rscript") and subprocess.run(command, capture_output=True).returncode == 0


def run_catr(script, bank, data):
    with tempfile.TemporaryDirectory() as folder:
        bank.items[["discrimination", "difficulty", "guessing"]].to_csv(f"{folder}/bank.csv", index=False)
        data.wide_responses().to_csv(f"{folder}/answers.csv", index=False)
        command = ["Rscript", "-e", R_START + script]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def large_test(persons):
    """Simulated in parts, so that making the data needs little more memory than holding them."""
    model, population = irt.Model(response=irt.Logistic()), {"population_speed_sd": 0.25}
    items = model.simulate(1, ITEMS, seed=1).truth.items
    response, seconds = np.empty(persons * ITEMS, np.float32), np.empty(persons * ITEMS)
    for start in range(0, persons, 20_000):
        part = model.simulate(min(20_000, persons - start), items, seed=start).data
        cells = slice(start * ITEMS, start * ITEMS + len(part.time))
        response[cells], seconds[cells] = part.response, part.time
    person = np.repeat(np.arange(persons, dtype=np.int32), ITEMS)
    item = np.tile(np.arange(ITEMS, dtype=np.int32), persons)
    bank = irt.ItemBank.from_frame(
        items, response=model.response, ability_speed_correlation=0.3, **population
    )
    return bank, irt.ResponseData.from_cells(persons, items.index, person, item, response, seconds)


def speed(persons, peer):
    bank, data = large_test(persons)
    print(f"{persons:,} persons x {ITEMS} items, with times and speed estimates, on one core")
    rates = []
    for options in {}, {"use_times": True}, {"method": "wle"}:
        start = time.perf_counter()
        method = bank.score(data, **options)["method"].iloc[0]
        seconds = time.perf_counter() - start
        rates.append(persons / seconds)
        print(f"  {method:30} {seconds:5.1f} s  {rates[-1]:9,.0f} persons/s")
    tracemalloc.start()
    bank.score(data)
    print(f"  EAP's peak memory beyond the data: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
    tracemalloc.stop()
    if peer:
        few = bank.score(part := data.subset(data.persons[:300]))
        rate = len(few) / float(run_catr(R_TIMING, bank, part))
        print(f"  catR (eapEst and eapSem): {rate:,.0f} persons/s; ratio {rates[0] / rate:,.0f}")


def agreement(path):
    bank = irt.ItemBank.read(path, response=irt.Logistic(), scaling_constant=1)
    data = irt.Model(response=bank.response, time=None).simulate(60, bank.items, seed=1).data
    theirs = pd.read_csv(io.StringIO(run_catr(R_SCORES, bank, data))).to_numpy().reshape(-1, 4, 2)
    print(f"Largest differences from catR on the TCALS bank, {len(theirs)} simulated persons")
    for k, method in enumerate(["eap", "map", "ml", "wle"]):
        ours = bank.score(data, method=method)[["ability", "ability_sd"]].to_numpy()
        estimate, error = np.abs(ours - theirs[:, k]).max(axis=0)
        print(f"  {method.upper():4} estimate {estimate:.1e}  standard error {error:.1e}")


if __name__ == "__main__":
    peer, tcals = has_catr(), Path(os.environ.get("IRTEMPO_DATA", "."), "tcals_bank.csv.gz")
    with threadpool_limits(1):
        speed(int(sys.argv[1]) if sys.argv[1:] else 1_000_000, peer)
    if peer and tcals.exists():
        agreement(tcals)
