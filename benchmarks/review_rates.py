"""False alarms and power of the checks of item review, fairness and security.

    python benchmarks/review_rates.py [alarms] [calibrated] [faults] [--replications 40]

The data come from this file's own generator: four options an item, 20 centres, and a focal group of 30% that
is 1 SD less able and 1 SD slower. Replication k has seed k.
"""

import argparse
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

import irtempo as irt
from irtempo import checks

DESIGNS = {"1,000 x 60": (1000, 60, 1.0), "30 of 60": (1000, 60, 0.5), "200 x 20": (200, 20, 1.0)}
CHECKS = {
    "dif": lambda subject: checks.dif(subject, group="group"),
    "local_dependence": checks.local_dependence,
    "dimensionality": checks.dimensionality,
    "similarity": lambda subject: checks.similarity(subject, centre="centre"),
    "compromised_items": checks.compromised_items,
    "change_points": checks.change_points,
    "fast_and_right": lambda subject: checks.fast_and_right(subject, group="group"),
}


@dataclass
class Exam:
    """Persons x items: what is added to ability and to speed in each cell, before the answers are drawn."""

    seed: int
    persons: int
    items: int
    given: float

    def __post_init__(self):
        self.rng = rng = np.random.default_rng(self.seed)
        self.shape = self.persons, self.items
        self.focal = rng.random(self.persons) < 0.3
        ability, own = rng.standard_normal((2, self.persons))
        self.ability = np.tile((ability - self.focal + 0.3)[:, None], self.items)
        self.speed = np.tile(0.25 * (0.3 * ability + 0.95 * own - self.focal + 0.3)[:, None], self.items)
        self.table = pd.DataFrame(
            {
                "discrimination": rng.lognormal(-0.3, 0.25, self.items),
                "difficulty": rng.normal(-0.2, 0.8, self.items),
                "guessing": 0.2,
                "time_discrimination": rng.lognormal(0.7, 0.15, self.items),
                "time_intensity": rng.normal(4, 0.3, self.items),
            }
        ).rename_axis("item")
        self.noise, self.copies = rng.standard_normal(self.shape), []

    def subject(self, calibrated=False):
        rng, (a, b, c, alpha, beta) = self.rng, self.table.to_numpy().T
        right = rng.random(self.shape) < c + (1 - c) * special.ndtr(a * (self.ability - b))
        appeal = (
            rng.normal(0, 0.7, (self.items, 3))
            + rng.normal(0, 0.3, (self.items, 3)) * self.ability[..., None]
        )
        options = np.where(right, 0, 1 + (appeal + rng.gumbel(size=appeal.shape)).argmax(axis=2))
        for copier, source, items in self.copies:
            options[copier, items] = options[source, items]
        person, item = np.nonzero(rng.random(self.shape) < self.given)
        seconds = np.exp(beta - self.speed + self.noise / alpha)
        frame = {"id": person, "item": item, "resp": np.array([*"ABCD"])[options[person, item]]}
        data = irt.read(pd.DataFrame(frame | {"rt": seconds[person, item]}), key="A")
        people = np.arange(self.persons)
        data = data.with_covariates(pd.DataFrame({"id": people, "group": self.focal, "centre": people % 20}))
        if calibrated:
            model = irt.Model(response=irt.NormalOgive(guessing=0.2))
            sampler = irt.Gibbs(chains=1, draws=100, tune=80, thin=1)
            return checks.Subject.of(irt.calibrate(data, model, sampler=sampler, seed=1, progress=False))
        bank = irt.ItemBank.from_frame(self.table, response=irt.NormalOgive(), population_speed_sd=0.25)
        return checks.Subject.of(bank, data)


def alarms(replications, design, calibrated=False):
    """By check: single tests with p < .05, and data sets with any verdict but ok, in per cent."""
    rows = []
    for seed in range(replications):
        subject = Exam(seed, *design).subject(calibrated)
        for name, run in CHECKS.items():
            table = (result := run(subject)).table
            single = np.nan if name == "similarity" or table.empty else (table["p"].dropna() < 0.05).mean()
            rows.append((name, single, result.verdict in ("flagged", "widespread")))
            if name == "dif":
                rows.append(
                    (
                        "  Mantel-Haenszel; class C",
                        (table["mh_p"] < 0.05).mean(),
                        any(table["ets_class"] == "C"),
                    )
                )
                total = result.details["groups"].iloc[1]
                rows.append(
                    ("  score effect", abs(total["score_effect"]) > 1.96 * total["score_effect_sd"], np.nan)
                )
    table = pd.DataFrame(rows, columns=["check", "single", "any"]).set_index("check").astype(float)
    return 100 * table.groupby("check", sort=False).mean()


def plant(exam, fault):
    """Give the exam a fault, and return the check for it, the truth, and how to read its flags."""
    rng, some, tenth = exam.rng, np.arange(exam.persons // 50), np.arange(0, exam.items, 10)
    third, pairs = np.arange(0, exam.items, 3), [(k, k + 20 * 3) for k in some]

    def units(result):
        return set(result.flags.index.get_level_values(0))

    def both(result):
        return {one for pair in result.flags.index for one in pair}

    match fault:
        case "DIF of 1 in difficulty":
            exam.ability[np.ix_(exam.focal, tenth)] -= 1
            return "dif", set(tenth), units
        case "DIF of 0.2 in time":
            exam.speed[np.ix_(exam.focal, tenth)] -= 0.2
            return "dif", set(tenth), units
        case "pairs share an ability of SD 2":
            for item in tenth:
                exam.ability[:, item : item + 2] += 2 * rng.standard_normal((exam.persons, 1))
            return "local_dependence", {("answers", k, k + 1) for k in tenth}, lambda r: set(r.flags.index)
        case "two abilities correlate .7":
            exam.ability += 0.46 * rng.standard_normal((exam.persons, 1)) * (-1) ** np.arange(exam.items)
            return "dimensionality", {"answers"}, units
        case "a neighbour copies 70%":
            exam.copies = [(*pair, rng.random(exam.items) < 0.7) for pair in pairs]
            return "similarity", set(np.ravel(pairs)), both
        case "neighbours' times correlate .7":
            for one, other in pairs:
                exam.noise[one] = 0.7 * exam.noise[other] + 0.71 * exam.noise[one]
            return "similarity", set(np.ravel(pairs)), both
        case "5% know a third" | "the same, as cases":
            knowing = np.arange(exam.persons // 20)
            exam.ability[np.ix_(knowing, third)] += 2
            exam.speed[np.ix_(knowing, third)] += 0.7
            return (
                ("compromised_items", set(third), units) if "5%" in fault else ("cases", set(knowing), units)
            )
        case "help in the last third":
            exam.ability[some, 2 * exam.items // 3 :] += 2
            exam.speed[some, 2 * exam.items // 3 :] += 0.7
            return "change_points", set(some), units
        case "2% know all, in a third of the time":
            exam.ability[some] += 2
            exam.speed[some] += np.log(3)
            return "fast_and_right", set(some), units


FAULTS = (
    "DIF of 1 in difficulty",
    "DIF of 0.2 in time",
    "pairs share an ability of SD 2",
    "two abilities correlate .7",
    "a neighbour copies 70%",
    "neighbours' times correlate .7",
    "5% know a third",
    "the same, as cases",
    "help in the last third",
    "2% know all, in a third of the time",
)


def faults(replications, design):
    """By fault: the share that was found, and the share of the flags that were false, in per cent."""
    runs, rows = (
        CHECKS | {"cases": lambda subject: checks.review_security(subject, group="group")["cases"]},
        [],
    )
    for fault in FAULTS:
        for seed in range(replications):
            name, truth, read = plant(exam := Exam(seed, *design), fault)
            flags = read(runs[name](exam.subject()))
            rows.append(
                (f"{name}: {fault}", len(flags & truth) / len(truth), len(flags - truth) / max(len(flags), 1))
            )
    return 100 * pd.DataFrame(rows, columns=["fault", "found", "false"]).groupby("fault", sort=False).mean()


def show(title, tables):
    print(f"\n{title}\n{pd.concat(tables, axis=1).to_string(float_format='{:.1f}'.format, na_rep='')}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["alarms", "calibrated", "faults"])
    parser.add_argument("--replications", type=int, default=40)
    given = parser.parse_args()
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    if "alarms" in given.parts:
        show("False alarms, items known", {k: alarms(given.replications, d) for k, d in DESIGNS.items()})
    if "calibrated" in given.parts:
        tables = {
            k: alarms(given.replications // 2, d, calibrated=True) for k, d in list(DESIGNS.items())[::2]
        }
        show("False alarms, items calibrated on the same data as one population", tables)
    if "faults" in given.parts:
        show("Planted faults", {k: faults(given.replications // 4, d) for k, d in list(DESIGNS.items())[:2]})
