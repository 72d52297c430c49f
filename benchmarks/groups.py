"""Groups and DIF: coverage, false alarms, LOO and cost.

python benchmarks/groups.py dif --replications 3
python benchmarks/groups.py cost
python benchmarks/groups.py credential      # needs IRTEMPO_DATA
"""

import argparse
import os
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import irtempo as irt

OGIVE = irt.NormalOgive(guessing=0)
EFFECTS = {
    "ability_coefficient[group=b]": -0.5,
    "speed_coefficient[group=b]": -0.1,
    "log_ability_sd_coefficient[group=b]": -0.4,
    "log_speed_sd_coefficient[group=b]": 0.2,
    "atanh_correlation_coefficient[group=b]": 0.3,
}


def fitted(data, model, sampler=None, seed=1):
    return irt.calibrate(data, model, sampler=sampler or irt.NUTS(cores=1), seed=seed, progress=False)


def covered(table, truth, name):
    return truth.between(table[f"{name}_low"], table[f"{name}_high"])


def two_groups(persons, items, planted, seed):
    """A fifth of the items are harder for the smaller group, and another fifth slower: all one way."""
    rng, some = np.random.default_rng(seed), np.arange(items) % 5
    shifts = {
        "difficulty_shift_group_b": planted * (some == 0) * rng.uniform(0.3, 0.9, items),
        "time_intensity_shift_group_b": planted * (some == 1) * rng.uniform(0.1, 0.4, items),
    }
    people = pd.DataFrame({"group": np.where(np.arange(persons) < 0.6 * persons, "a", "b")})
    model = irt.Model(response=OGIVE, terms=[irt.DIF("group")])
    return model, *model.simulate(people, pd.DataFrame(shifts), population=EFFECTS, seed=rng)


def dif(replications, laplace):
    rows = []
    for planted, seed in ((planted, seed) for planted in (1, 0) for seed in range(replications)):
        model, data, truth = two_groups(800, 20, planted, seed + 1000 * planted)
        fit = fitted(data, model, irt.Laplace() if laplace else None)
        plain = fitted(data, irt.Model(response=OGIVE, population=model.population), irt.Laplace())
        names = fit.model.terms[0].names
        true = pd.concat([truth.items[name] for name in names]).to_numpy()
        right = pd.concat([covered(fit.items, truth.items[name], name) for name in names]).to_numpy()
        found = ~pd.concat([covered(fit.items, 0 * truth.items[name], name) for name in names]).to_numpy()
        elpd = irt.compare_models({"dif": fit, "plain": plain}).table["elpd"]
        rows.append(
            {
                "planted": planted,
                "converged": fit.convergence.ok,
                "effects covered": covered(
                    fit.hyperparameters.loc[[*EFFECTS]], pd.Series(EFFECTS), "estimate"
                ).mean(),
                "shifts covered": right.mean(),
                "planted covered": right[true > 0].mean() if planted else np.nan,
                "found": found[true > 0].mean() if planted else np.nan,
                "false alarms": found[true == 0].mean(),
                "elpd gain": elpd["dif"] - elpd["plain"],
            }
        )
    print(pd.DataFrame(rows).round(3), pd.DataFrame(rows).groupby("planted").mean().round(3), sep="\n")


def cost():
    model, data, _ = two_groups(1000, 40, 1, 1)
    data = data.with_covariates(
        pd.DataFrame({"weight": np.random.default_rng(1).gamma(4, 1, 1000)}, data.persons)
    )
    settings = {
        "plain": {},
        "groups": {"groups": "group"},
        "shape": {"shape": "flexible"},
        "weights": {"weights": "weight"},
    }
    models = {
        name: irt.Model(response=OGIVE, population=irt.Population(**own)) for name, own in settings.items()
    }
    fitted(data.subset(persons=data.persons[:100]), models["plain"], irt.NUTS(chains=1, draws=20, cores=1))
    for name, one in (models | {"DIF": model}).items():
        start = time.process_time()
        fit = fitted(data, one)
        _ = fit.items
        print(f"{name}: {time.process_time() - start:.1f} CPU s. {fit.convergence}", flush=True)


def credential():
    folder = Path(os.environ["IRTEMPO_DATA"])
    people = pd.read_csv(folder / "credential_groups.csv.gz", index_col="id")
    data = irt.read(folder / "credential.csv.gz", missing_time=0).with_covariates(people)
    for name, model in {
        "groups": irt.Model(response=OGIVE, population=irt.Population(groups="country")),
        "DIF": irt.Model(response=OGIVE, terms=[irt.DIF("country")]),
    }.items():
        start = time.process_time()
        fit = fitted(data, model, irt.Laplace())
        print(name, f"{time.process_time() - start:.1f} CPU s.", fit.convergence)
        print(fit.groups["estimate"].unstack(sort=False).round(2))
    for name in fit.model.terms[0].names:
        print(name, (~covered(fit.items, 0 * fit.items[name], name)).sum(), "intervals leave out 0")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["dif", "cost", "credential"])
    parser.add_argument("--replications", type=int, default=3)
    parser.add_argument("--laplace", action="store_true", help="fit DIF by Laplace in place of NUTS")
    options = parser.parse_args()
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    pd.set_option("display.width", 160, "display.max_columns", 20)
    {
        "dif": lambda: dif(options.replications, options.laplace),
        "cost": cost,
        "credential": credential,
    }[options.study]()
