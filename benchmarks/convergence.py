"""Whether default settings converge on real and awkward data, and how often intervals cover simulated truth.

    python benchmarks/convergence.py [case ...]

The real cases need $IRTEMPO_DATA.
"""

import os
import sys
import warnings
from pathlib import Path

import numpy as np

import irtempo as irt

SIMULATED = {
    "class": {"persons": 30, "items": 20},
    "nine-items": {"persons": 500, "items": 9},
    "three-stage": {"design": "three-stage"},
    "sparse-bank": {"persons": 1500, "items": 600, "design": 60},
}
REAL = {
    "chess": ("chess_wide", {"missing_response": 9, "missing_time": 10000}),
    "spatial": ("spatial_rotation", {}),
    "mars": ("mars_calibration", {}),
    "credential": ("credential", {}),
}


def coverage(table, truth):
    return {
        name: round(truth[name].between(table[f"{name}_low"], table[f"{name}_high"]).mean(), 3)
        for name in truth
    }


def run(case):
    if case in REAL:
        name, settings = REAL[case]
        data, truth = irt.read(Path(os.environ["IRTEMPO_DATA"]) / f"{name}.csv.gz", **settings), None
    else:
        data, truth = irt.Model().simulate(**SIMULATED[case], seed=1)
    fit = irt.calibrate(data, seed=1, progress=False)
    rho = np.round(fit.correlations.loc["ability, speed"].to_numpy()[:2], 3)
    print(f"{case}: {fit.convergence} Correlation and its SD: {rho}")
    if truth:
        print("  coverage:", coverage(fit.items, truth.items) | coverage(fit.persons, truth.persons))
    sys.stdout.flush()


if __name__ == "__main__":
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    for case in sys.argv[1:] or [*SIMULATED, *(REAL if "IRTEMPO_DATA" in os.environ else ())]:
        run(case)
