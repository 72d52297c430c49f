"""The share of simulated persons who run out of time at the limits set for risks of .05, .01 and .001.

python benchmarks/time_limits.py
"""

import inspect

import numpy as np
import pandas as pd

import irtempo as irt
from irtempo.model import Part, TimeModel, take

PERSONS, ITEMS, RISKS = 1_000_000, 20, [0.05, 0.01, 0.001]


def observed_risks(time):
    rng = np.random.default_rng(1)
    truth = irt.Model(response=None, time=time).simulate(1, ITEMS, seed=1).truth
    bank = irt.ItemBank.from_frame(truth.items, time=time, population_speed_sd=truth.cohort.speed_sd)
    speed = bank.cohort.draw(rng, PERSONS)[1]
    total = sum(time.quantile(take(bank.parameters, [k]), speed, rng.random(PERSONS)) for k in range(ITEMS))
    return irt.timing.total_time(bank, RISKS)["seconds"].map(lambda limit: (total > limit).mean())


if __name__ == "__main__":
    families = [kind for kind in Part.registry.values() if issubclass(kind, TimeModel)]
    rows = {kind.__name__: observed_risks(kind()) for kind in families if not inspect.isabstract(kind)}
    rows["Standard error"] = pd.Series({risk: np.sqrt(risk * (1 - risk) / PERSONS) for risk in RISKS})
    print(pd.DataFrame(rows).T.round(5).to_string())
