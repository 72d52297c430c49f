"""Fit the same data by NUTS and by Gibbs, with default settings, and compare the posteriors.

    python benchmarks/agreement.py [case ...]

The cases with real data need $IRTEMPO_DATA.
"""

import os
import sys
import time
import warnings
from dataclasses import replace
from pathlib import Path

import pandas as pd

import irtempo as irt

FOLDER = os.environ.get("IRTEMPO_DATA")
TWO_PARAMETERS = irt.Model(response=irt.NormalOgive(guessing=0))
WISHART = irt.Model(
    response=irt.NormalOgive(guessing=irt.Beta(5, 20)),
    population=irt.Population(prior=irt.InverseWishart()),
    item_domain=irt.ItemDomain(prior=irt.InverseWishart()),
)


def simulated(model, **design):
    return model.simulate(persons=500, items=20, seed=1, **design).data, model, None


def anchored():
    data, truth = irt.Model().simulate(persons=500, items=20, seed=1)
    curves = truth.items[["discrimination", "difficulty", "guessing"]]
    return data, irt.Model(), irt.ItemBank.from_frame(curves, response=irt.NormalOgive())


def credential():
    cells, people = (pd.read_csv(Path(FOLDER, f"credential{part}.csv.gz")) for part in ("", "_people"))
    group = cells[cells["id"].isin(people.query("pretest == 6")["id"])]
    return irt.ResponseData.from_long(group), TWO_PARAMETERS, None


def chess():
    table = pd.read_csv(Path(FOLDER, "chess_wide.csv.gz"))
    sides = (table.filter(regex=pattern).to_numpy() for pattern in ("^Y", "^RT"))
    return irt.ResponseData.from_wide(*sides, missing_response=9, missing_time=10000), TWO_PARAMETERS, None


def mars():
    cells = pd.read_csv(Path(FOLDER, "mars_calibration.csv.gz")).query("excluded == 0")
    return irt.ResponseData.from_long(cells), irt.Model(response=irt.NormalOgive(guessing=0.25)), None


SIMULATED = {
    "lkj": lambda: simulated(irt.Model()),
    "wishart": lambda: simulated(WISHART),
    "paper": lambda: simulated(irt.Model.van_der_linden_2007()),
    "censored": lambda: simulated(TWO_PARAMETERS, time_limit=70),
    "anchored": anchored,
}
REAL = {"credential": credential, "chess": chess, "mars": mars}


def fitted(sampler, data, model, anchors):
    started = time.process_time()
    fit = irt.calibrate(data, model, sampler=sampler, anchors=anchors, seed=1, progress=False)
    rho = fit.correlations.loc["ability, speed"]
    print(
        f"  {type(sampler).__name__}: {time.process_time() - started:.0f} CPU s, "
        f"correlation {rho['correlation']:.3f} ({rho['correlation_sd']:.3f}). {fit.convergence}"
    )
    return fit


def main(names):
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    for name in names or SIMULATED | (REAL if FOLDER else {}):
        print(name)
        data, model, anchors = (SIMULATED | REAL)[name]()
        nuts, gibbs = (fitted(sampler, data, model, anchors) for sampler in (irt.NUTS(), irt.Gibbs()))
        agreement = irt.compare_samplers(nuts, gibbs)
        spread = agreement.table[["mean_z", "sd_z"]].pow(2).mean() ** 0.5
        print(f"  {agreement}\n  Root mean square z: {spread.round(2).to_dict()}")
        if name == "paper":
            wrong = replace(model, response=irt.NormalOgive(guessing=0.19))
            agreement = irt.compare_samplers(nuts, fitted(irt.Gibbs(), data, wrong, anchors))
            faults = agreement.faults.groupby("parameter").size().to_dict()
            print(f"  With guessing at .19 for .20, these differ: {faults}")
        sys.stdout.flush()


if __name__ == "__main__":
    main(sys.argv[1:])
