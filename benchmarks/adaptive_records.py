"""How well the records of an adaptive test recover its discriminations, when no anchors are given.

    python benchmarks/adaptive_records.py

Each rule gives 30 of 200 items to 2,000 persons, choosing by the true parameters. The ratio is the geometric
mean of estimate / truth. It and the coverage of 95% intervals are given over answers, so that an item counts
as often as it was used, and over items.
"""

import warnings

import numpy as np
import pandas as pd

import irtempo as irt

RULES = [irt.cat.Random(), irt.cat.GMIT(), irt.cat.MI(), irt.cat.ASB()]


def recovery(bank, rule):
    tests = irt.cat.simulate(bank, rule, 2000, length=30, seed=1)
    data = tests.data.subset(items=tests.exposure > 0)
    fit = irt.calibrate(data, sampler=irt.NUTS(max_draws=2000), seed=1, progress=False)
    truth, items = bank.items.loc[data.items, "discrimination"], fit.items
    error = np.log(items.discrimination / truth)
    covered = truth.between(items.discrimination_low, items.discrimination_high)
    row = {"converged": fit.convergence.ok, "warned": "unanchored" in [f.kind for f in data.audit().findings]}
    for over, weights in {"answers": np.bincount(data.item), "items": None}.items():
        row[f"ratio, {over}"] = np.exp(np.average(error, weights=weights))
        row[f"coverage, {over}"] = np.average(covered, weights=weights)
    return row


if __name__ == "__main__":
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    bank = irt.ItemBank.from_frame(
        irt.Model().simulate(2, 200, seed=1).truth.items,
        response=irt.NormalOgive(),
        population_speed_sd=0.25,
        ability_speed_correlation=0.3,
    )
    print(
        pd.DataFrame({str(rule): recovery(bank, rule) for rule in RULES})
        .T.infer_objects()
        .round(2)
        .to_string()
    )
