"""Ability that is not normal: when the default fit estimates its shape, and how well it then covers.

python benchmarks/shape.py switches --replications 20     only the test before sampling
python benchmarks/shape.py coverage --replications 3      the default fit, beside one with shape="normal"
python benchmarks/shape.py real                           the test on published data; needs IRTEMPO_DATA
"""

import argparse
import os
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

import irtempo as irt
from irtempo.samplers.nuts.geometry import approximate
from irtempo.samplers.nuts.shape import normality
from irtempo.samplers.nuts.target import Target

SHAPES = {
    "normal": lambda z: z,
    "lognormal": np.exp,
    "mild lognormal": lambda z: np.exp(z / 2),
    "mirrored lognormal": lambda z: -np.exp(-z),
    "exponential": lambda z: stats.expon.isf(special.ndtr(-z)),
    "half at a floor": lambda z: np.maximum(z, 0),
    "mirrored gamma": lambda z: -stats.gamma(4).isf(special.ndtr(z)),
    "t with 4 df": lambda z: stats.t(4).ppf(special.ndtr(z)),
    "two modes": lambda z: 0.5 * z + 0.7 * np.tanh(6 * z),
}
"""Abilities from normal scores, before standardising. Only the first four are in the flexible family."""


class Case(NamedTuple):
    shape: str
    persons: int
    items: int
    guessing: float
    slips: float = 0.0
    ignored: bool = False
    """Whether the fit leaves out guessing that is there. It never estimates guessing that is not."""

    def simulated(self, seed):
        rng, shape = np.random.default_rng(seed), SHAPES[self.shape]
        (z, other), all_of_them = rng.standard_normal((2, self.persons)), shape(_SCORES)
        people = {"ability": (shape(z) - all_of_them.mean()) / all_of_them.std()}
        people["speed"] = 0.3 * (0.5 * z + 0.75**0.5 * other)
        source = irt.Model(response=irt.NormalOgive(guessing=self.guessing))
        data, truth = source.simulate(pd.DataFrame(people), self.items, seed=rng)
        right = data.wide_responses() * (rng.random((self.persons, self.items)) >= self.slips)
        return irt.ResponseData.from_wide(right, data.wide_times()), truth

    def model(self, shape="auto"):
        response = irt.NormalOgive(guessing=None if self.guessing and not self.ignored else 0)
        return irt.Model(response=response, population=irt.Population(shape=shape))


_SCORES = special.ndtri((np.arange(200_000) + 0.5) / 200_000)
NORMAL = [
    Case("normal", 200, 15, 0.15),
    Case("normal", 300, 30, 0.25),
    Case("normal", 300, 20, 0.5),
    Case("normal", 500, 20, 0),
]
WRONG_CURVES = [Case("normal", 2000, 60, 0.2, slips=0.1), Case("normal", 1000, 15, 0.25, ignored=True)]
OTHER = [
    Case("lognormal", 200, 15, 0.15),
    Case("mild lognormal", 300, 30, 0.2),
    Case("exponential", 300, 20, 0.25),
    Case("half at a floor", 300, 20, 0.2),
    Case("lognormal", 300, 20, 0.5),
    Case("lognormal", 500, 20, 0),
    Case("mirrored lognormal", 500, 20, 0.2),
    Case("two modes", 500, 20, 0),
    Case("mirrored gamma", 500, 20, 0),
    Case("t with 4 df", 500, 20, 0),
]


def tested(data, model):
    test = normality(approximate(Target(model.given(data))))
    return {"switched": test.is_untenable, "skew": test.one_step[0][0], "z": np.divide(*test.one_step)[0]}


def switches(replications, chosen):
    for number, case in enumerate([*NORMAL, *WRONG_CURVES, *OTHER]):
        if chosen is None or number in chosen:
            table = pd.DataFrame(tested(case.simulated(k)[0], case.model()) for k in range(replications))
            skew = f"skew {table['skew'].min():.2f} to {table['skew'].max():.2f}"
            print(number, case, f"{table['switched'].sum()} of {replications}, {skew}", flush=True)


def recovery(case, seed, shape):
    (data, truth), start = case.simulated(seed), time.process_time()
    fit = irt.calibrate(data, case.model(shape), sampler=irt.NUTS(cores=1), seed=1, progress=False)
    row = {"cpu": time.process_time() - start, "converged": fit.convergence.ok}
    row["switched"] = fit.model.population.shape == "flexible"
    for name in ("discrimination", "difficulty", "guessing"):
        row[name] = truth.items[name].between(fit.items[f"{name}_low"], fit.items[f"{name}_high"]).mean()
    slopes = truth.items["discrimination"]
    row["unit"] = np.exp(np.log(fit.items["discrimination"] / slopes).mean())
    in_that_unit = slopes * row["unit"]
    row["linked"] = in_that_unit.between(
        fit.items["discrimination_low"], fit.items["discrimination_high"]
    ).mean()
    ability = truth.persons["ability"]
    return row | {"score": ability.between(fit.persons["score_low"], fit.persons["score_high"]).mean()}


def coverage(replications, chosen):
    for number, case in enumerate([*NORMAL, *WRONG_CURVES, *OTHER]):
        if case in OTHER if chosen is None else number in chosen:
            rows = {}
            for seed in range(replications):
                rows["auto", seed] = row = recovery(case, seed, "auto")
                rows["normal", seed] = recovery(case, seed, "normal") if row["switched"] else row
            table = pd.DataFrame(rows).T.astype(float)
            summary = table.groupby(level=0).mean().assign(most_cpu=table["cpu"].groupby(level=0).max())
            print(f"{number} {case}", summary.round(2).to_string(), sep="\n", flush=True)


def real(*_):
    folder = Path(os.environ["IRTEMPO_DATA"])
    for name in ("credential", "mars_calibration", "spatial_rotation"):
        print(name, tested(irt.read(folder / f"{name}.csv.gz", missing_time=0), irt.Model()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=["switches", "coverage", "real"])
    parser.add_argument("--replications", type=int, default=3)
    parser.add_argument("--cases", nargs="+", type=int, help="their numbers, as printed")
    options = parser.parse_args()
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    globals()[options.study](options.replications, options.cases)
