"""Simulate the example of van der Linden (2007), whose data are not public, and recover its Table 1.

python benchmarks/paper_example.py
"""

import time

import numpy as np
import pandas as pd

import irtempo as irt

TABLE_1 = pd.DataFrame(
    [
        ("ability, speed", 0.30, 0.24, 0.35),
        ("discrimination, intercept", 0.03, -0.19, 0.23),
        ("discrimination, time_discrimination", -0.04, -0.24, 0.15),
        ("discrimination, time_intensity", -0.11, -0.32, 0.09),
        ("intercept, time_discrimination", 0.23, 0.03, 0.41),
        ("intercept, time_intensity", 0.30, 0.01, 0.47),
        ("time_discrimination, time_intensity", 0.18, -0.03, 0.37),
    ],
    columns=["pair", "paper", "low", "high"],
).set_index("pair")


def main():
    model = irt.Model.van_der_linden_2007()
    data, truth = model.simulate(persons=1104, items=96, design="three-stage", seed=1)
    items = np.corrcoef(model.coordinates.to_matrix(dict(truth.items.items())).T)[np.triu_indices(4, 1)]
    table = pd.DataFrame({"paper": TABLE_1["paper"], "paper width": TABLE_1["high"] - TABLE_1["low"]})
    table["sample"] = [truth.persons["ability"].corr(truth.persons["speed"]), *items]
    fits = {}
    for name, sampler in {"NUTS": irt.NUTS(), "Gibbs": irt.Gibbs()}.items():
        started = time.process_time()
        fit = fits[name] = irt.calibrate(data, model, sampler=sampler, seed=1, progress=False)
        print(f"{name}, {time.process_time() - started:.0f} CPU s. {fit.convergence}")
        mean, low, high = (fit.correlations[f"correlation{end}"] for end in ("", "_low", "_high"))
        table = table.assign(
            **{name: mean, f"{name} low": low, f"{name} high": high, f"{name} width": high - low}
        )
    print(table.round(2).to_string())
    print(irt.compare_samplers(*fits.values()))


if __name__ == "__main__":
    main()
