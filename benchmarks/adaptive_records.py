"""How well the records of an adaptive test recover its discriminations, and which `calibrate` refuses.

    python benchmarks/adaptive_records.py

Each rule chooses by the true parameters, and the answers are fitted without anchors, refused or not. The
ratio is the geometric mean of estimate / truth. For it and for the coverage of 95% intervals, an item counts
as often as it was answered.
"""

import warnings
from unittest.mock import patch

import numpy as np

import irtempo as irt
from irtempo import suitability

# The rule, the persons, the length of a test and the size of the pool.
CASES = [
    (irt.cat.GMIT(), 1000, 30, 100),
    (irt.cat.MI(), 1000, 30, 100),
    (irt.cat.MI(), 2000, 25, 200),
    (irt.cat.MI(), 100, 20, 100),
    (irt.cat.MI(), 1000, 15, 500),
    (irt.cat.ASB(), 3000, 30, 100),
    (irt.cat.ASB(), 1000, 30, 100),
    (irt.cat.ASB(), 4000, 25, 200),
    (irt.cat.ASB(), 2000, 25, 200),
]
MODEL, SAMPLER = irt.Model(time=None), irt.Gibbs(chains=1, draws=1000, thin=1)


def verdict(data):
    try:
        suitability.suitable_problem(data, MODEL, SAMPLER, None)
    except irt.DataError:
        return "refused"
    return "warned of" if any(found.kind == "unanchored" for found in data.audit().findings) else "fitted"


def recovery(rule, persons, length, pool):
    bank = irt.ItemBank.from_frame(
        irt.Model().simulate(2, pool, seed=1).truth.items,
        response=irt.NormalOgive(),
        population_speed_sd=0.25,
        ability_speed_correlation=0.3,
    )
    tests = irt.cat.simulate(bank, rule, persons, length=length, seed=1)
    data = tests.data.subset(items=tests.exposure > 0)
    with patch.dict(suitability.LEAST_EVIDENCE, pooled=0, chosen=0):
        fit = irt.calibrate(data, MODEL, sampler=SAMPLER, seed=1, progress=False)
    truth, items, answers = bank.items.loc[data.items, "discrimination"], fit.items, np.bincount(data.item)
    ratio = np.exp(np.average(np.log(items.discrimination / truth), weights=answers))
    coverage = np.average(truth.between(items.discrimination_low, items.discrimination_high), weights=answers)
    prior = "vague" if fit.problem.unpooled.any() else "pooled"
    return (
        f"{type(rule).__name__}, {persons} persons, {length} of {pool}, {prior}: "
        f"evidence {data.audit().slope_evidence:.2g}, ratio {ratio:.2f}, "
        f"coverage {coverage:.2f}, {verdict(data)}"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    for case in CASES:
        print(recovery(*case), flush=True)
