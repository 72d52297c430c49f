"""The checks on the credential and spatial rotation data, and their cost beside the calibration's.

    IRTEMPO_DATA=... python benchmarks/check_real_data.py

The calibration is the cheapest at its default settings: the two-parameter ogive, by Gibbs.
"""

import os
import time
import warnings
from pathlib import Path

import pandas as pd

import irtempo as irt

FOLDER = Path(os.environ["IRTEMPO_DATA"])
MODEL = irt.Model(response=irt.NormalOgive(guessing=0))


def calibrated(name):
    return irt.calibrate(irt.read(FOLDER / name), MODEL, sampler=irt.Gibbs(), seed=1, progress=False)


def timed(function, *arguments, **keywords):
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


if __name__ == "__main__":
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    spatial = calibrated("spatial_rotation.csv.gz")  # first, so that no compiling is timed
    print(irt.checks.speed_trend(spatial, position="block_position").statistics)

    vendor = pd.read_csv(FOLDER / "credential_people.csv.gz", index_col="id")["flagged"] == 1
    leaked = pd.read_csv(FOLDER / "credential_items.csv.gz", index_col="item")["compromised"] == 1
    fit, calibrating = timed(calibrated, "credential.csv.gz")
    results, checking = timed(irt.checks.run_all, fit, suspected=leaked)
    print(results.summary[["verdict", "flags"]])
    for name in ("time_person_fit", "preknowledge"):
        table = results[name].table
        shares = pd.DataFrame({"p < .05": table["p"] < 0.05, "p < .01": table["p"] < 0.01})
        by_vendor = shares.groupby(vendor).mean().assign(flags=table["flagged"].groupby(vendor).sum())
        print(f"\n{name}: {shares['p < .05'].mean():.1%} at 5%\n{by_vendor.rename_axis('vendor').round(3)}")
    print(f"\nCPU seconds: calibration {calibrating:.1f}, all checks {checking:.1f}")
