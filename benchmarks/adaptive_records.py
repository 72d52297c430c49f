"""How well the records of an adaptive test recover its discriminations, when no anchors are given.

    python benchmarks/adaptive_records.py

Each rule gives 30 of 100 items, choosing by the true parameters. The ratio is the geometric mean of
estimate / truth. For it and for the coverage of 95% intervals, an item counts as often as it was answered.
"""

import warnings

import numpy as np

import irtempo as irt

# The rule, the number of persons, and `pool_difficulty`.
CASES = [
    (irt.cat.GMIT(), 1000, None),
    (irt.cat.MI(), 1000, None),
    (irt.cat.ASB(), 1000, None),
    (irt.cat.ASB(), 3000, None),
    (irt.cat.ASB(), 3000, True),
]


def recovery(bank, rule, persons, pool):
    tests = irt.cat.simulate(bank, rule, persons, length=30, seed=1)
    data = tests.data.subset(items=tests.exposure > 0)
    model = irt.Model(item_domain=irt.ItemDomain(pool_difficulty=pool))
    fit = irt.calibrate(data, model, sampler=irt.NUTS(chains=2, draws=1000), seed=1, progress=False)
    truth, items, answers = bank.items.loc[data.items, "discrimination"], fit.items, np.bincount(data.item)
    ratio = np.exp(np.average(np.log(items.discrimination / truth), weights=answers))
    coverage = np.average(truth.between(items.discrimination_low, items.discrimination_high), weights=answers)
    prior = "vague" if fit.problem.unpooled.any() else "pooled"
    return (
        f"{rule}, {persons} persons, {prior}: ratio {ratio:.2f}, "
        f"coverage {coverage:.2f}, least ESS {fit.convergence.min_ess:.0f}"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    bank = irt.ItemBank.from_frame(
        irt.Model().simulate(2, 100, seed=1).truth.items,
        response=irt.NormalOgive(),
        population_speed_sd=0.25,
        ability_speed_correlation=0.3,
    )
    for case in CASES:
        print(recovery(bank, *case), flush=True)
