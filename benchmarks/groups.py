"""Groups, DIF and ability that is not normal: coverage, false alarms, LOO and cost.

python benchmarks/groups.py dif --replications 3
python benchmarks/groups.py shape --replications 3
python benchmarks/groups.py check --replications 30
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
from scipy import special, stats

import irtempo as irt

OGIVE = irt.NormalOgive(guessing=0)
EFFECTS = {
    "ability_coefficient[group=b]": -0.5,
    "speed_coefficient[group=b]": -0.1,
    "log_ability_sd_coefficient[group=b]": -0.4,
    "log_speed_sd_coefficient[group=b]": 0.2,
    "atanh_correlation_coefficient[group=b]": 0.3,
}
SHAPES = {
    "normal": lambda z, rng: z,
    "lognormal": lambda z, rng: (np.exp(z) - np.e**0.5) / (np.e**2 - np.e) ** 0.5,
    "gamma, mirrored": lambda z, rng: (4 - stats.gamma(4).isf(special.ndtr(z))) / 2,
    "t with 4 df": lambda z, rng: stats.t(4).ppf(special.ndtr(z)) / 2**0.5,
    "two modes": lambda z, rng: np.sort(rng.choice([-0.9, 0.9], len(z)) + rng.normal(0, 0.19**0.5, len(z)))[
        z.argsort().argsort()
    ],
}
"""Abilities with mean 0 and SD 1 from normal scores. Only the first two are in the flexible family."""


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


def shaped(shape, persons, items, response, seed):
    rng = np.random.default_rng(seed)
    z, other = rng.standard_normal((2, persons))
    people = pd.DataFrame({"ability": SHAPES[shape](z, rng), "speed": 0.3 * (0.5 * z + 0.75**0.5 * other)})
    return irt.Model(response=response).simulate(people, items, seed=rng)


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


def shape(replications, shapes, guessing):
    rows, response = [], irt.NormalOgive() if guessing else OGIVE
    for name, seed in ((name, seed) for name in shapes for seed in range(replications)):
        size = (200, 15) if guessing else (500, 20)
        data, truth = shaped(name, *size, irt.NormalOgive(guessing=0.15) if guessing else OGIVE, seed)
        fits = {}
        for kind in ("normal", "flexible"):
            model, start = (
                irt.Model(response=response, population=irt.Population(shape=kind)),
                time.process_time(),
            )
            fits[kind] = fit = fitted(
                data, model, irt.Laplace() if kind == "normal" and not guessing else None
            )
            row = {
                "truth": name,
                "fit": kind,
                "converged": fit.convergence.ok,
                "cpu": time.process_time() - start,
            }
            row |= {k: covered(fit.items, truth.items[k], k).mean() for k in ("discrimination", "difficulty")}
            row["score"] = covered(fit.persons, truth.persons["ability"], "score").mean()
            rows.append(row | {"flagged": irt.checks.ability_distribution(fit).verdict == "widespread"})
        elpd = irt.compare_models(fits).table["elpd"]
        rows[-1]["elpd gain"] = elpd["flexible"] - elpd["normal"]
    print(pd.DataFrame(rows).groupby(["truth", "fit"], sort=False).mean().round(2))


def check(replications, shapes, guessing):
    rows, response = [], irt.NormalOgive() if guessing else OGIVE
    sampler = irt.Gibbs(chains=1, tune=200, draws=400, cores=1)
    for name, size in ((name, size) for name in shapes for size in ((200, 15), (1000, 30))):
        for seed in range(replications):
            data, _ = shaped(name, *size, irt.NormalOgive(guessing=0.15) if guessing else OGIVE, seed)
            result = irt.checks.ability_distribution(
                fitted(data, irt.Model(response=response), sampler, seed)
            )
            row = {"truth": name, "size": size, "flagged": result.verdict == "widespread"}
            row |= {"by test": result.table["flagged"].any(), "z squared": (result.table["z"] ** 2).mean()}
            rows.append(row | result.statistics)
    print(pd.DataFrame(rows).groupby(["truth", "size"], sort=False).mean().round(2))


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
    parser.add_argument("study", choices=["dif", "shape", "check", "cost", "credential"])
    parser.add_argument("--replications", type=int, default=3)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=[*SHAPES])
    parser.add_argument("--guessing", action="store_true", help="simulate guessing of .15, and estimate it")
    parser.add_argument("--laplace", action="store_true", help="fit DIF by Laplace in place of NUTS")
    options = parser.parse_args()
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    pd.set_option("display.width", 160, "display.max_columns", 20)
    repeated = options.replications, options.shapes, options.guessing
    {
        "dif": lambda: dif(options.replications, options.laplace),
        "shape": lambda: shape(*repeated),
        "check": lambda: check(*repeated),
        "cost": cost,
        "credential": credential,
    }[options.study]()
