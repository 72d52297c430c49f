"""What a user waits for: the first fit, a later one, and the first of another kind of model.

    python benchmarks/first_fit.py [CHECKOUT]

CHECKOUT is another checkout of irtempo to time beside this one. Each tree starts with empty caches of its
own, and the jobs run one at a time, in the order shown. The first two must give the same draws.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
COMMAND = "from irtempo.cli import main; main()"
JOBS = {
    "all caches empty": [],
    "warm": [],
    "first logistic": ["--response", "logistic"],
    "first Weibull": ["--time", "weibull"],
}


def timed(tree, caches, arguments):
    """Seconds on the clock, and CPU seconds."""
    environment = os.environ | {
        "PYTHONPATH": str(Path(tree, "models")),
        "NUMBA_CACHE_DIR": str(caches / "numba"),
        "PYTENSOR_FLAGS": f"base_compiledir={caches / 'pytensor'}",
    }
    before, started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    subprocess.run([sys.executable, "-c", COMMAND, *arguments], env=environment, check=True)
    return time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def measure(tree):
    with tempfile.TemporaryDirectory() as name:
        caches, rows = Path(name), {}
        for job, options in JOBS.items():
            fit = [
                "fit",
                str(ROOT / "data" / "exam.csv"),
                "--out",
                str(caches / job),
                "--seed",
                "1",
                "--quiet",
            ]
            rows[job] = timed(tree, caches, [*fit, *options])
            print(tree, job, rows[job], flush=True)
        cold, warm = ((caches / job / "items.csv").read_bytes() for job in list(JOBS)[:2])
        assert cold == warm, "The seed gave another fit once the caches were filled."
    return pd.DataFrame(rows, index=["seconds", "CPU seconds"]).T


if __name__ == "__main__":
    tables = {"this": measure(ROOT)}
    if sys.argv[1:]:
        tables["other"] = measure(sys.argv[1])
        tables["ratio"] = tables["this"] / tables["other"]
    print(pd.concat(tables, axis=1).round(2).to_string())
