"""Item covariates and families: recovery, prediction, cost, and the published MaRs-IB effects.

python benchmarks/item_features.py recovery [data sets]
python benchmarks/item_features.py cost
IRTEMPO_DATA=... python benchmarks/item_features.py mars
"""

import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import irtempo as irt
from irtempo.fit.summary import summarise

COVARIATES = irt.ItemDomain(covariates=["rules", "kind"])
FAMILIES = irt.Model(item_domain=irt.ItemDomain(covariates=["rules", "kind"], family="template"))
EFFECTS = {
    "item_coefficient[rules, difficulty]": 0.6,
    "item_coefficient[rules, time_intensity]": 0.2,
    "item_coefficient[kind=b, log_discrimination]": 0.3,
    "family_sd[difficulty]": 0.6,
    "family_sd[time_intensity]": 0.4,
}


def features(count, rng):
    columns = {"rules": rng.integers(1, 5, count), "kind": rng.choice(["a", "b"], count)}
    return pd.DataFrame(
        columns | {"template": np.arange(count) // 5}, index=pd.RangeIndex(1, count + 1, name="item")
    )


def fitted(data, model, **settings):
    return irt.calibrate(data, model, seed=1, progress=False, **settings)


def covers(table, name, truth):
    return truth.between(table[f"{name}_low"], table[f"{name}_high"])


def recovery(count=8):
    """300 persons take 20 of 60 items, four from each of 15 families. Each family's fifth is predicted."""
    rows = []
    for seed in range(int(count)):
        rng = np.random.default_rng(seed)
        table = features(75, rng)
        data, truth = FAMILIES.simulate(300, table, design=25, item_effects=EFFECTS, seed=rng)
        held = np.arange(75) % 5 == 0
        data = data.subset(items=~held)
        fit = fitted(data, FAMILIES)
        found, new = fit.hyperparameters, fit.predict_items(table[held])
        inside = covers(found, "estimate", truth.population.reindex(found.index, fill_value=0))
        planted, slopes = found.index.isin(EFFECTS), found.index.str.startswith("item_coefficient")
        names = [parameter.name for parameter in FAMILIES.coordinates.parameters]
        comparison = irt.checks.compare_models({"true": fit, "plain": fitted(data, irt.Model())}).table
        row = {
            "converged": fit.convergence.ok,
            "planted": inside[planted].mean(),
            "zero": inside[slopes & ~planted].mean(),
            "calibrated": np.mean([covers(fit.items, name, truth.items[name][~held]) for name in names]),
            "predicted": np.mean([covers(new, name, truth.items[name][held]) for name in names]),
            "elpd gained": comparison.loc["true", "elpd"] - comparison.loc["plain", "elpd"],
        }
        rows.append(row)
    table = pd.DataFrame(rows).astype(float)
    print(table.round(3).to_string(), table.mean().round(3).to_string(), sep="\n")


def cost():
    """CPU seconds to a converged default fit of 1,000 persons and 40 items."""
    rng = np.random.default_rng(1)
    data, truth = FAMILIES.simulate(1000, features(40, rng), item_effects=EFFECTS, seed=rng)
    fitted(
        data.subset(persons=np.arange(1000) < 50), irt.Model(), sampler=irt.NUTS(chains=1, draws=10, tune=10)
    )
    later, bank = irt.Model().simulate(1000, truth.items, seed=rng).data, None
    jobs = {"plain": irt.Model(), "covariates": irt.Model(item_domain=COVARIATES), "and families": FAMILIES}
    for name, model in (jobs | {"drift": irt.Model()}).items():
        started = time.process_time()
        fit = fitted(later, model, anchors=bank, drift=True) if name == "drift" else fitted(data, model)
        print(f"{name}: {time.process_time() - started:.1f} CPU s. {fit.convergence}", flush=True)
        bank = bank or fit.bank()


def mars():
    """As the authors did: logistic, guessing .25, time-outs wrong, and a clone's mean time as a covariate."""
    folder, features = Path(os.environ["IRTEMPO_DATA"]), ["elements", "rules", "distractor"]
    cells = pd.read_csv(folder / "mars_calibration.csv.gz").query("excluded == 0").fillna({"resp": 0})
    table = pd.read_csv(folder / "mars_features.csv.gz", index_col="clone")
    table["distractor"] = 1.0 * (table["distractor"] == "md")
    log_time, x = np.log(cells["rt"]).groupby(cells["clone"]).mean(), table[features].assign(one=1.0)
    table["time"] = log_time - x @ np.linalg.lstsq(x, log_time)[0]
    for name in ("elements", "rules", "time"):
        table[name] = (table[name] - table[name].mean()) / table[name].std()
    data = irt.read(cells, item="clone", item_covariates=table.reset_index(), rapid="keep")
    domain = irt.ItemDomain(covariates=[*features, "time"], family="item")
    started = time.process_time()
    fit = fitted(data, irt.Model(response=irt.Logistic(guessing=0.25), time=None, item_domain=domain))
    print(
        fit, f"{time.process_time() - started:.0f} CPU s", fit.hyperparameters.round(3).to_string(), sep="\n"
    )

    # Their effects are on the intercept a b, whose slope in a covariate is averaged here over the clones.
    draws = fit.draws["posterior"].dataset
    a, b, slopes = draws["discrimination"], draws["difficulty"], draws["item_coefficient"]
    on_a, on_b = (slopes.sel(parameter=name, drop=True) for name in ("log_discrimination", "difficulty"))
    effects = np.concatenate((a.mean("item") * on_b + (a * b).mean("item") * on_a).to_numpy())
    print(pd.DataFrame(summarise("effect", effects), domain.covariates).round(3).to_string())
    explained = (fit.problem.item_design.matrix[features].to_numpy() @ effects[:, :3].T).var(axis=0)
    share = explained / (a * b).var("item").to_numpy().ravel()
    theirs = pd.read_csv(folder / "mars_published_items.csv.gz", index_col="clone")["beta"]
    agreement = (a * b).mean(["chain", "draw"]).to_series().corr(theirs)
    print(f"Variance explained {share.mean():.2f}; mean discrimination {a.mean().item():.3f}")
    print(f"The intercepts correlate {agreement:.3f} with theirs")


if __name__ == "__main__":
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    studies = {study.__name__: study for study in (recovery, cost, mars)}
    if len(sys.argv) < 2 or sys.argv[1] not in studies:
        sys.exit(__doc__)
    studies[sys.argv[1]](*sys.argv[2:])
