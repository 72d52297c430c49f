"""How much times improve EAP estimates of ability, by test length and ability-speed correlation.

python benchmarks/collateral_times.py
"""

import numpy as np
import pandas as pd

import irtempo as irt

PERSONS, TESTS = 5_000, 10
MODEL = irt.Model()


def squared_errors(length, correlation, seed):
    """Without times and with them, on one simulated test whose item parameters are known."""
    population = {"ability_speed_correlation": correlation, "population_speed_sd": 0.25}
    data, truth = MODEL.simulate(PERSONS, length, seed=seed, **population)
    bank = irt.ItemBank.from_frame(truth.items, response=MODEL.response, **population)
    scores = (bank.score(data, use_times=use_times)["ability"] for use_times in (False, True))
    return [((ability - truth.persons["ability"]) ** 2).mean() for ability in scores]


if __name__ == "__main__":
    rows = {}
    for length in (10, 20, 40, 80):
        for correlation in (0.3, 0.5, 0.7, 0.9):
            alone, joint = np.sqrt(np.mean([squared_errors(length, correlation, s) for s in range(TESTS)], 0))
            row = rows.setdefault(length, {"RMSE, responses alone": f"{alone:.3f}"})
            row[f"with times, r = {correlation}"] = f"{joint:.3f} ({joint / alone - 1:+.1%})"
    print(pd.DataFrame(rows).T.rename_axis("items").to_string())
