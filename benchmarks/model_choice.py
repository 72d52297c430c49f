"""Does person-level LOO pick the time model that generated the data?

    python benchmarks/model_choice.py [replications]

Each data set has the times of 200 persons on 10 items, and is fitted under all three models.
"""

import sys
import warnings

import pandas as pd

import irtempo as irt

MODELS = {
    name: irt.Model(response=None, time=getattr(irt, name)()) for name in ("Lognormal", "Gamma", "Weibull")
}
SAMPLER = irt.NUTS(chains=2, draws=200)


def compared(truth, seed):
    data, _ = MODELS[truth].simulate(200, 10, seed=seed)
    fits = {
        name: irt.calibrate(data, model, sampler=SAMPLER, seed=seed, progress=False)
        for name, model in MODELS.items()
    }
    table = irt.compare_models(fits, draws=200).table
    return {
        "truth": truth,
        "seed": seed,
        "picked": table.index[0],
        "clearly": table["clearly_worse"].iloc[1:].all(),
        "lead": -table["difference"].iloc[1],
        "lead_sd": table["difference_sd"].iloc[1],
        "unreliable": table["unreliable"].max(),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", irt.IrtempoWarning)  # short chains are enough to rank
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 3)
    results = pd.DataFrame([compared(truth, seed) for truth in MODELS for seed in seeds])
    print(results.round(1).to_string(index=False))
    wins = sum(results["truth"] == results["picked"])
    print(f"\nThe generating model came first in {wins} of {len(results)} data sets.")
