"""Time every public feature, in Python and as a command, and mark those that grow faster than the data.

    python benchmarks/width.py
    python benchmarks/width.py --features checks report commands --sizes usual large --designs sparse

Each feature gets a new process for each size. Times are CPU seconds on one thread. The cold time runs from
the start of the process to the end of its first job, on the first design, so it includes imports and opening
the inputs. Every job then runs warm on every design. Compile caches are filled
beforehand. Memory is read from Linux's /proc.

Some marks are in the nature of the job, as the large sparse test also has ten times the items: its wide file
holds a hundred times the fields, and a shadow test weighs ten times the pool for ten times the persons.
"""

import argparse
import ctypes
import fnmatch
import gc
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from width_jobs import FEATURES, SIZES, WARM_ONLY, Case

DESIGNS = ("complete", "sparse")
COMPILED = ("gibbs", "nuts", "laplace", "adaptive")
MOST_GROWTH = 12
FLOORS = {"seconds": 0.02, "added": 10}
"""Growth is judged from at least so many seconds and MB, as smaller readings are mostly noise."""

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measured(job, case):
    """The seconds that a job takes, and the MB that it adds to the process at its peak."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # forget the earlier peak
    before, start = megabytes("VmRSS"), time.process_time()
    job(case)
    return {"seconds": time.process_time() - start, "added": max(megabytes("VmHWM") - before, 0)}


def work(task, folder, size, designs, seed):
    """One process's share: write the inputs, fill the compile caches, or time a feature."""
    cases = [Case(folder, size, design, seed) for design in designs]
    if task == "write":
        for case in cases:
            case.write()
        return []
    if isinstance(task, list):
        for job in (job for feature in task for job in FEATURES[feature].values()):
            job(cases[0])
        return []
    jobs, rows = FEATURES[task], []
    if task not in WARM_ONLY:
        name, job = next(iter(jobs.items()))
        job(cases[0])
        rows.append((name, size, "cold", {"seconds": time.process_time(), "peak": megabytes("VmHWM")}))
    small = Case(folder, "small", designs[0], seed)
    for job in list(jobs.values())[len(rows) :]:
        job(small)  # their own imports
    for case in cases:
        case.open()
        rows += [(name, size, case.design, measured(job, case)) for name, job in jobs.items()]
    return rows


def in_new_process(task, folder, size, designs, seed):
    """The rows of `work`, or None if it fails."""
    with tempfile.TemporaryDirectory() as scratch:
        order, start = json.dumps([task, str(folder), size, designs, seed]), time.time()
        command = [sys.executable, Path(__file__).resolve(), "--work", order]
        done = subprocess.run(
            command, cwd=scratch, env=os.environ | ONE_THREAD, capture_output=True, text=True
        )
        if done.returncode:
            print(f"FAILED: {task}, {size}\n{done.stderr[-1500:]}", file=sys.stderr)
            return None
        name = task if isinstance(task, str) else "compile"
        print(f"{name}, {size}: {time.time() - start:.0f} s", file=sys.stderr)
        return json.loads(Path(scratch, "rows.json").read_text())


def table(rows, features, sizes, designs):
    """Markdown, with a row for each job and the sizes side by side in each cell."""
    results = {tuple(key): values for *key, values in rows}

    def across(name, kind, measure, shown):
        values = [results.get((name, size, kind), {}).get(measure) for size in shown]
        digits = [0 if measure != "seconds" or (v or 0) >= 10 else 1 if (v or 0) >= 1 else 2 for v in values]
        cells = ["-" if v is None else f"{v:,.{d}f}" for v, d in zip(values, digits, strict=True)]
        return " / ".join(cells) if any(v is not None for v in values) else ""

    def excess(name):
        for design in "cold", *designs:
            usual, large = (results.get((name, size, design)) for size in ("usual", "large"))
            for measure, floor in FLOORS.items() if usual and large else ():
                if (growth := large.get(measure, 0) / max(usual.get(measure, 0), floor)) > MOST_GROWTH:
                    yield f"**{design} {'time' if measure == 'seconds' else 'memory'} x{growth:.0f}**"

    columns = {"Cold, s": ("cold", "seconds", sizes), f"Peak MB, {sizes[-1]}": ("cold", "peak", sizes[-1:])}
    for design in designs:
        columns[f"Warm, {design}, s"] = design, "seconds", sizes
        columns["Added MB" + f", {design}" * (design != designs[0])] = design, "added", sizes[-1:]
    lines = [["Job", *columns, f"Growth over x{MOST_GROWTH}"], ["---"] * (len(columns) + 2)]
    for name in (name for feature in features for name in FEATURES[feature]):
        lines.append([name, *(across(name, *column) for column in columns.values()), ", ".join(excess(name))])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--features", nargs="+", default=["*"], help="names or patterns: " + " ".join(FEATURES)
    )
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--seed", type=int, default=secrets.randbits(31), help="default: a fresh one")
    parser.add_argument("--processes", type=int, default=2, help="how many features to time at once")
    parser.add_argument("--keep", type=Path, help="keep inputs here; for later runs with that seed")
    parser.add_argument("--work", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := [pattern for pattern in options.features if not fnmatch.filter(FEATURES, pattern)]:
        parser.error(f"no feature is called {unknown[0]}; choose from {' '.join(FEATURES)}")
    options.features = [name for name in FEATURES if any(fnmatch.fnmatch(name, p) for p in options.features)]
    options.sizes = [size for size in SIZES if size in options.sizes]
    return options


def main(options, folder):
    features, sizes, designs, seed = options.features, options.sizes, options.designs, options.seed
    print(f"Seed {seed}. Each cell gives {' / '.join(sizes)}.\n", flush=True)

    def run(task, size):
        return in_new_process(task, folder, size, designs, seed)

    def absent(size):
        return not all((Case(folder, size, design, seed).folder / "form.csv").exists() for design in designs)

    start, missing = time.time(), [size for size in SIZES if size in ("small", *sizes) and absent(size)]
    with ThreadPoolExecutor(options.processes) as pool:
        if None in list(pool.map(run, ["write"] * len(missing), reversed(missing))):
            sys.exit(1)
        list(
            pool.map(lambda feature: run([feature], "small"), (name for name in features if name in COMPILED))
        )
        tasks = [(feature, size) for size in reversed(sizes) for feature in features]
        parts = list(pool.map(lambda task: run(*task), tasks))
    print(table([row for part in parts for row in part or ()], features, sizes, designs))
    print(f"\nThe whole run took {time.time() - start:.0f} s.")
    sys.exit(None in parts)


if __name__ == "__main__":
    chosen = arguments()
    if chosen.work:
        Path("rows.json").write_text(json.dumps(work(*chosen.work)))
    else:
        with tempfile.TemporaryDirectory() as temporary:
            main(chosen, Path(chosen.keep or temporary, str(chosen.seed)).resolve())
