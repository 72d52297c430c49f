"""Do the models outside the framework recover simulated values, and do real data show a trade-off?

Usage: python benchmarks/other_models.py [Verhelst Roskam Thissen Rouder TradeOff lexical]

Each model is fitted once, with the default sampler, to data simulated from it. "lexical" needs IRTEMPO_DATA.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import irtempo as irt
from irtempo.model.simulation import Simulated
from irtempo.other_models.standalone import Standalone

DESIGNS = {
    "Verhelst": {"persons": 150, "items": 16, "design": 10},
    "Roskam": {"persons": 150, "items": 16, "design": 10},
    "Thissen": {"persons": 150, "items": 16, "design": 10},
    "Rouder": {"persons": 30, "items": 80, "design": 50},
    "TradeOff": {"persons": 80, "items": 4, "trials": 30},
}


def simulated(name: str) -> Simulated:
    """Incomplete data from a model."""
    data, truth = getattr(irt, name)().simulate(**DESIGNS[name], seed=1)
    if name == "TradeOff":
        data = data.subset(cells=np.random.default_rng(1).random(len(data.item)) < 0.75)
    return Simulated(data, truth)


def fitted(data: irt.ResponseData, model: Standalone) -> irt.Fit:
    """The default fit, with a line on its convergence and cost."""
    start = time.process_time()
    fit = irt.calibrate(data, model, seed=1, progress=False)
    print(f"\n{model.title}, {time.process_time() - start:.0f} CPU s. {fit.convergence}", flush=True)
    return fit


def recovery(name: str) -> irt.Fit:
    """Print how often 95% intervals hold the truth, and the population's estimates beside it."""
    data, truth = simulated(name)
    fit, rows = fitted(data, getattr(irt, name)()), {}
    for true, table in (truth.items, fit.items), (truth.persons, fit.persons):
        for column in true.columns[true.nunique() > 1]:
            covered = true[column].between(table[f"{column}_low"], table[f"{column}_high"])
            rows[column] = {
                "count": len(true),
                "covered": covered.mean(),
                "r": true[column].corr(table[column]),
            }
    print(pd.DataFrame(rows).T.round(2))
    names = {
        "ability, speed": "ability_speed_correlation",
        "between persons": "between_correlation",
        "within persons, net of conditions": "within_correlation",
    }
    correlations = fit.correlations.rename(index=names).set_axis(fit.hyperparameters.columns, axis=1)
    table = pd.concat([fit.hyperparameters, correlations]).assign(true=truth.population).dropna()
    table["z"] = (table["estimate"] - table["true"]) / table["estimate_sd"]
    print(table[["true", "estimate", "estimate_sd", "z"]].round(3), flush=True)
    return fit


def lexical() -> irt.Fit:
    """Wagenmakers et al. (2008), without the trials that the authors dropped."""
    path = Path(os.environ["IRTEMPO_DATA"]) / "speed_accuracy.csv.gz"
    data = irt.read(path, item="stimulus_class", repeated=True)
    fit = fitted(data.subset(cells=data.columns["censor"] == 0), irt.TradeOff())
    print(*(table.round(2).to_string() for table in (fit.correlations, fit.hyperparameters)), sep="\n")
    return fit


def compare(fit: irt.Fit) -> None:
    """Leave out one person at a time, beside the framework's model of the same cells."""
    response = irt.NormalOgive(parameters=2) if "response" in fit.model.sides else None
    framework = irt.calibrate(
        fit.data, irt.Model(response=response), sampler=irt.Gibbs(thin=1), seed=1, progress=False
    )
    print(irt.compare_models([fit, framework], draws=200).table.round(1).to_string(), flush=True)


if __name__ == "__main__":
    for task in sys.argv[1:] or [*DESIGNS, "lexical"]:
        result = lexical() if task == "lexical" else recovery(task)
        if not isinstance(result.model, irt.TradeOff):
            compare(result)
