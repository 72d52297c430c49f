"""Linking, equating, score tables and classification beside plink, mirt and cacIRT, where R has them.

    python benchmarks/scales_peers.py

IRTEMPO_DATA must name the folder of published data sets.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import irtempo as irt

METHODS = ["mean-mean", "mean-sigma", "haebara", "stocking-lord"]
COLUMNS = ["discrimination", "difficulty", "guessing"]


def bank(values, labels=None):
    table = pd.DataFrame(values, columns=COLUMNS)
    return irt.ItemBank.from_frame(
        table if labels is None else table.assign(item=labels), response=irt.Logistic()
    )


def banks():
    """The ACT forms, and two calibrations of 170 simulated items."""
    act = pd.read_csv(Path(os.environ["IRTEMPO_DATA"]) / "act_published_items.csv.gz")
    made = {}
    for name, rows in act.groupby("form"):
        labels = [f"{name * bool(k % 3)}{k}" for k in range(1, 37)]
        made[name.lower()] = bank(rows[["a", "b", "c"]].to_numpy() * [1.7, 1, 1], labels)
    rng = np.random.default_rng(1)
    values = np.column_stack([rng.lognormal(0, 0.3, 170), rng.normal(0, 1, 170), rng.beta(20, 80, 170)])
    later = values * [1.1, 0.9, 1] * rng.lognormal(0, 0.05, values.shape) - [0, 0.3, 0]
    return made | {"long": bank(values), "later": bank(later)}


def jobs(forms):
    def constants(new, old):
        return [
            [one.slope, one.intercept]
            for one in (irt.link(new, old, method=m, keep_drifted=True) for m in METHODS)
        ]

    linked = irt.link(forms["x"], forms["y"], keep_drifted=True)
    found = {
        "link": lambda: constants(forms["x"], forms["y"]),
        "link_long": lambda: constants(forms["later"], forms["long"]),
        "equate": lambda: linked.equate()[["true_score", "observed_score"]][1:],
    }
    for name in "x", "long":
        form = forms[name]
        found[f"table_{name}"] = lambda form=form: form.score_table()[["score", "score_sd"]]
        found[f"classification_{name}"] = lambda form=form: form.classification(0.0, by="number_right")[
            ["accuracy", "consistency"]
        ]
    return found


def main():
    forms, rows = banks(), {}
    with tempfile.TemporaryDirectory() as folder:
        for name, form in forms.items():
            form.items[COLUMNS].to_csv(f"{folder}/{name}.csv", index=False)
        subprocess.run(
            ["Rscript", Path(__file__).with_suffix(".R"), folder], check=True, stdout=subprocess.DEVNULL
        )
        for name, job in jobs(forms).items():
            start = time.process_time()
            ours = np.array(job())
            rows[name] = {"seconds": time.process_time() - start}
            if (path := Path(folder, f"{name}.out.csv")).exists():
                theirs = pd.read_csv(path)
                rows[name]["peer_seconds"] = theirs.pop("seconds").iloc[0]
                rows[name]["largest_difference"] = np.abs(ours - theirs.to_numpy()).max()
    print(pd.DataFrame(rows).T.to_string(float_format="{:.2g}".format))


if __name__ == "__main__":
    main()
