"""CPU seconds of a default calibration of the whole credential exam, beside R's mirt.

    IRTEMPO_DATA=... python benchmarks/mirt.py

Ours is the joint model of responses and times, sampled until it converges, with the persons' table.
mirt gives 3PL point estimates and their standard errors from the responses alone, under a like prior
for guessing. How long our chains need depends on the seed, so there are five, each in a new process.
"""

import os
import statistics
import subprocess
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import irtempo as irt

MIRT = """
suppressMessages(library(mirt)); y <- read.csv("responses.csv"); n <- ncol(y)
model <- mirt.model(sprintf("F = 1-%d\\nPRIOR = (1-%d, g, norm, -1.4, 0.5)", n, n))
seconds <- system.time(mirt(y, model, itemtype = "3PL", SE = TRUE, verbose = FALSE))
cat(seconds[["user.self"]] + seconds[["sys.self"]])
"""


def credential():
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    return irt.read(Path(os.environ["IRTEMPO_DATA"]) / "credential.csv.gz")


def calibrated(seed):
    data, started = credential(), time.process_time()
    fit = irt.calibrate(data, seed=seed, progress=False)
    seconds = time.process_time() - started
    print(f"irtempo: {seconds:.1f} CPU s. {fit.convergence}", flush=True)
    return seconds


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        ours = statistics.median(pool.map(calibrated, range(1, 6)))
    with tempfile.TemporaryDirectory() as folder:
        credential().wide_responses().astype(float).to_csv(Path(folder, "responses.csv"), index=False)
        output = subprocess.run(["Rscript", "-e", MIRT], cwd=folder, check=True, stdout=subprocess.PIPE)
    print(f"mirt: {float(output.stdout):.1f} CPU s. Ratio of our median: {ours / float(output.stdout):.2f}")
