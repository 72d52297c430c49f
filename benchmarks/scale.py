"""Default calibrations of the largest tests: time, peak memory, the verdict and the coverage of the truth.

    python benchmarks/scale.py persons|pool [share]

`persons` is 100,000 persons on 60 items. `pool` is the record of 50,000 adaptive tests of 40 items from a
pool of 2,000: five at random, then any of the best 20 under a-stratified selection, which uses the whole
pool. That is the hardest design for discriminations, and `calibrate` would refuse it without anchors:
see `adaptive_records.py`. `share` shrinks either for a trial.
"""

import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

from convergence import coverage

import irtempo as irt
from irtempo import suitability


def many_persons(share):
    data, truth = irt.Model().simulate(round(100_000 * share), 60, seed=1)
    return data, truth.items, truth.persons


def adaptive_pool(share):
    items = irt.Model().simulate(2, round(2000 * share), seed=1).truth.items
    bank = irt.ItemBank.from_frame(
        items, response=irt.NormalOgive(), population_speed_sd=0.25, ability_speed_correlation=0.3
    )
    mixing = {"top": 20, "random_start": 5}
    tests = irt.cat.simulate(bank, irt.cat.ASB(), round(50_000 * share), length=40, seed=1, **mixing)
    persons = tests.persons[["true_ability", "true_speed"]].set_axis(["ability", "speed"], axis=1)
    used = tests.exposure > 0
    return tests.data.subset(items=used), items[used], persons.set_axis(tests.data.persons)


CASES = {"persons": many_persons, "pool": adaptive_pool}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in CASES:
        sys.exit(__doc__)
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    with ProcessPoolExecutor(1) as pool:  # so that simulating does not count towards the memory
        data, items, persons = pool.submit(CASES[sys.argv[1]], float((sys.argv[2:] or [1])[0])).result()
    suitability.LEAST_EVIDENCE = 0
    started = time.perf_counter()
    fit = irt.calibrate(data, seed=1)
    minutes, peak = (time.perf_counter() - started) / 60, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{data!r}\n{minutes:.1f} minutes and {peak / 2**20:.2f} GB. {fit.convergence}")
    print("Coverage:", coverage(fit.items, items) | coverage(fit.persons, persons))
