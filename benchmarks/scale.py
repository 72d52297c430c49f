"""A default calibration of 100,000 persons on 60 items: time, peak memory, the verdict and coverage.

    python benchmarks/scale.py [share]

`share` shrinks it for a trial. `adaptive_records.py` has the largest pool of items.
"""

import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

from convergence import coverage

import irtempo as irt


def many_persons(share):
    data, truth = irt.Model().simulate(round(100_000 * share), 60, seed=1)
    return data, truth.items, truth.persons


if __name__ == "__main__":
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    with ProcessPoolExecutor(1) as pool:  # so that simulating does not count towards the memory
        data, items, persons = pool.submit(many_persons, float((sys.argv[1:] or [1])[0])).result()
    started = time.perf_counter()
    fit = irt.calibrate(data, seed=1)
    minutes, peak = (time.perf_counter() - started) / 60, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{data!r}\n{minutes:.1f} minutes and {peak / 2**20:.2f} GB. {fit.convergence}")
    print("Coverage:", coverage(fit.items, items) | coverage(fit.persons, persons))
