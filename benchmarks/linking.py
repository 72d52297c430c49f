"""Two years of a simulated test, calibrated apart: are the errors honest, and is drift found?

    python benchmarks/linking.py [years]

The years have 500 and 2,000 persons and 40 items each, of which 20 are common. The second cohort is abler by
half an SD and faster. It is simulated twice, the second time with three anchors easier by .6 and one shorter
by 20%. Fits are by Laplace's approximation, of the two-parameter ogive.
"""

import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

import irtempo as irt

MODEL = irt.Model(response=irt.NormalOgive(parameters=2))
CHECKS = irt.checks.anchor_drift, irt.checks.response_item_fit, irt.checks.time_item_fit


def taken(items, persons, rng, ability=0.0, sd=1.0, speed=0.0):
    values, shape = {name: column.to_numpy() for name, column in items.items()}, (persons, len(items))
    right = MODEL.response.respond(values, rng.normal(ability, sd, (persons, 1)), rng.random(shape))
    seconds = MODEL.time.quantile(values, rng.normal(speed, 0.25, (persons, 1)), rng.random(shape))
    person, item = np.indices(shape).reshape(2, -1)
    return irt.ResponseData.from_cells(persons, items.index, person, item, right.ravel(), seconds.ravel())


def calibrated(data):
    return irt.calibrate(data, MODEL, sampler=irt.Laplace(), seed=1, progress=False).bank()


def one_pair(seed):
    rng = np.random.default_rng(seed)
    items = MODEL.simulate(persons=2, items=60, seed=seed).truth.items[list(MODEL.item_names)]
    old, later, row = calibrated(taken(items[:40], 500, rng)), items[20:].copy(), {}
    data = taken(later, 2000, rng, 0.5, 1.1, 0.1)
    for check in CHECKS:
        for name, bank in ("with errors", old), ("without", replace(old, errors=None)):
            row[f"{check.__name__}, p < .05, {name}"] = (check(bank, data).table["p"].dropna() < 0.05).mean()
    sound = irt.link(calibrated(data), old)
    for trait, name, true in (
        ("ability", "slope", 1.1),
        ("ability", "intercept", 0.5),
        ("speed", "intercept", 0.1),
    ):
        found = sound.constants.loc[trait]
        row[f"squared z of the {name} of {trait}"] = ((found[name] - true) / found[f"{name}_sd"]) ** 2
    row["sound anchors left out"] = (~sound.anchors["used"]).mean()
    row["drift called widespread"] = (sound.constants["drift_sd"] > 0).mean()

    later.loc[later.index[:3], "difficulty"] -= 0.6
    later.loc[later.index[3], "time_intensity"] += np.log(0.8)
    new = calibrated(taken(later, 2000, rng, 0.5, 1.1, 0.1))
    cleaned, kept = irt.link(new, old), irt.link(new, old, keep_drifted=True)
    row["drifted anchors left out"] = (~cleaned.anchors["used"][:4]).mean()
    row["sound anchors left out beside them"] = (~cleaned.anchors["used"][4:]).mean()
    return row | {"bias of the intercept": cleaned.intercept - 0.5, "with keep_drifted": kept.intercept - 0.5}


if __name__ == "__main__":
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    table = pd.DataFrame([one_pair(seed) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 12)])
    print(table.agg(["mean", "sem"]).T.round(3).to_string())
