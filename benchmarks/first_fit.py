"""What a user waits for: the first fit, a later one, and the first of another kind of model.

    python benchmarks/first_fit.py [CHECKOUT]

CHECKOUT is another checkout of irtempo to time beside this one. Each tree starts with empty caches of its
own, and the trees take turns at each job. The warm job gives the median of five runs, which must all give
the draws of the first.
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
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    before, started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    subprocess.run([sys.executable, "-c", COMMAND, *arguments], env=environment, check=True)
    return time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def measure(trees, folder):
    for job, options in JOBS.items():
        for _ in range(5 if job == "warm" else 1):
            for name, tree in trees.items():
                caches = folder / name
                fit = ["fit", ROOT / "data" / "exam.csv", "--out", caches / job, "--seed", "1", "--quiet"]
                seconds = timed(tree, caches, [*fit, *options])
                print(name, job, seconds, flush=True)
                first, items = ((caches / run / "items.csv").read_bytes() for run in (next(iter(JOBS)), job))
                assert options or items == first, "The seed gave another fit once the caches were filled."
                yield name, job, *seconds


if __name__ == "__main__":
    trees = dict(zip(("this", "other"), (ROOT, *sys.argv[1:]), strict=False))
    with tempfile.TemporaryDirectory() as folder:
        runs = pd.DataFrame(measure(trees, Path(folder)), columns=["tree", "job", "seconds", "CPU seconds"])
    tables = {name: rows.groupby("job", sort=False).median(True) for name, rows in runs.groupby("tree")}
    if "other" in tables:
        tables["ratio"] = tables["this"] / tables["other"]
    print(pd.concat(tables, axis=1).round(2).to_string())
