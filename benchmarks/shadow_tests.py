"""Adaptive tests under constraints: the figures of docs/evidence/adaptive-constraints.md.

    python benchmarks/shadow_tests.py [kept] [costs] [risks] [gaps] [live] [rate] [testdesign] [--share 0.1]

`share` scales the numbers of persons. TestDesign is used if Rscript can load it, and the credential exam if
IRTEMPO_DATA names its folder.
"""

import argparse
import os
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import irtempo as irt
from irtempo import cat
from irtempo.blueprint import solver
from irtempo.blueprint.requirements import Requirements

LENGTH = 30
COUNTS = {
    "topic": {"A": (8, 8), "B": (7, 7), "C": (6, 6), "D": (5, 5), "E": (4, 4)},
    "format": dict.fromkeys("xyz", (8, 12)),
    "key": dict.fromkeys("abcd", (5, 10)),
}
WORDS = (1700, 1900)


def described_bank(items=500):
    """Item set 1 with content at random. Words go with time, and two fifths of the items share passages."""
    bank, rng = cat.paper_bank(1, items, seconds=60, seed=1), np.random.default_rng(1)
    content = {
        "topic": rng.choice([*"ABCDE"], items, p=[0.3, 0.25, 0.2, 0.15, 0.1]),
        "format": rng.choice([*"xyz"], items),
        "key": rng.choice([*"abcd"], items),
        "words": np.exp(bank.parameters["time_intensity"] + rng.normal(0, 0.3, items)).round(),
        "passage": [f"P{k // 8}" if k < 0.4 * items else None for k in range(items)],
    }
    return bank.with_content(pd.DataFrame(content, bank.labels))


BANK = described_bank()
ENEMIES = np.reshape(BANK.labels[np.argsort(BANK.parameters["difficulty"])], (-1, 5))[:, :2].tolist()
SINGLE = {"content": COUNTS, "sums": {"words": WORDS}, "enemies": ENEMIES}
SETS = SINGLE | {"item_sets": "passage", "set_size": (3, 5), "set_count": (3, 4)}
EXACT = SINGLE | {"sums": {"words": 1800}}
PACED = {"time_limit": 2400, "pace": True}  # a risk of .05, which is tried even where it cannot be kept
DESIGNS = {
    "blueprint": {"blueprint": SINGLE},
    "with sets": {"blueprint": SETS},
    "with sets, cap and risk": {"blueprint": SETS, "max_exposure": 0.3, **PACED},
    "exact sum": {"blueprint": EXACT},
}


def show(title, rows):
    print(f"\n{title}\n{pd.DataFrame(rows).T.to_string(float_format='{:.3f}'.format)}", flush=True)


def broken(result, rules):
    """For each test, whether it breaks the rules, by a count that uses no solver."""
    rules = Requirements.of(irt.Blueprint(**rules), BANK, LENGTH, None)
    answers = result.answers.query("scored") if result.settings.pretest else result.answers
    return answers["item"].groupby("person").agg(lambda items: bool(rules.violations(items))).astype(bool)


def kept(share):
    def gentle(state):
        return state.information * (state.difficulty_gap > -0.5)

    rows = {}
    for rule, more in (
        (cat.MI(), {}),
        (cat.GMIT(), {"max_exposure": 0.3, "pretest": 3}),
        (cat.ASBT(), {"top": 3}),
        (cat.MIT(), {"equal_time": 1900, "estimator": "wle"}),
        (gentle, {"cut": 0, "select_at": "cut"}),
    ):
        result = cat.simulate(BANK, rule, int(2000 * share), length=LENGTH, blueprint=SETS, seed=1, **more)
        rows[result.rule] = {"tests": len(result.persons), "broken": broken(result, SETS).sum()}
    show("Tests that break the blueprint with sets", rows)


def costs(share):
    probabilities = cat.sympson_hetter(BANK, cat.MI(), 0.3, length=LENGTH, seed=2)
    variants = {
        "MI": {},
        "eap_times": {"estimator": "eap_times"},
        "top=5": {"top": 5},
        "blueprint": DESIGNS["blueprint"],
        "with sets": DESIGNS["with sets"],
        "Sympson-Hetter .3": {"exposure": probabilities},
        "max_exposure=.5": {"max_exposure": 0.5},
        "max_exposure=.3": {"max_exposure": 0.3},
        "limit": {"time_limit": 2400},
        "reserve=0": {"time_limit": 2400, "pace": True, "reserve": 0},
        "risk=.05": {"time_limit": 2400, "risk": 0.05},
        "equal_time": {"equal_time": 1900},
        "blueprint, cap": {"blueprint": SINGLE, "max_exposure": 0.3},
        "blueprint, cap, risk": {"blueprint": SINGLE, "max_exposure": 0.3, **PACED},
        "GMIT": {},
    }
    rows = {}
    for name, more in variants.items():
        rule = cat.GMIT() if name == "GMIT" else cat.MI()
        result = cat.simulate(BANK, rule, int(3000 * share), length=LENGTH, seed=1, **more)
        persons = result.persons
        rows[name] = dict(result.criteria[["ability_rmse", "time_sd", "overlap_mean", "exposure_max"]]) | {
            "in a fifth": result.exposure_by_ability(5).max().max(),
            "over 2400": (persons["time"] > 2400).mean(),
            "off blueprint": broken(result, SINGLE).mean() if "blueprint" in more or not more else np.nan,
            "ability with time at one speed": persons["true_ability"].corr(
                persons["time"] * np.exp(persons["true_speed"])
            ),
        }
    show("What each constraint costs", rows)
    rows = {}
    for name, more in {
        "full length": {},
        "confidence=.95": {"confidence": 0.95, "min_length": 5},
        "and at the cut": {"confidence": 0.95, "min_length": 5, "select_at": "cut"},
    }.items():
        result = cat.simulate(BANK, cat.MI(), int(20_000 * share), length=LENGTH, cut=0, seed=1, **more)
        rows[name] = result.criteria[["length_mean", "misclassified_share", "ability_rmse"]]
    show("Decisions at a cut of 0", rows)


def risks(share):
    noisy, rows = cat.paper_bank(2, seconds=60, seed=1), {}
    for name, bank, length, limit, risk in (
        ("set 1", BANK, 15, 1200, 0.01),
        ("set 1", BANK, 15, 1200, 0.05),
        ("set 1", BANK, 15, 750, 0.05),
        ("set 1", BANK, 15, 750, 0.2),
        ("set 1, items limited to 90 s", BANK.with_time_limits(90), 15, 750, 0.05),
        ("set 2", noisy, 15, 750, 0.05),
    ):
        rows[name, length, limit, risk] = {
            way: cat.simulate(
                bank, cat.MI(), int(4000 * share), length=length, time_limit=limit, seed=2, **more
            ).criteria["over_limit_share"]
            for way, more in {"unpaced": {}, "paced": {"risk": risk}}.items()
        }
    show("Share over the limit", rows)
    if (path := Path(os.environ.get("IRTEMPO_DATA", "."), "credential.csv.gz")).exists():
        data, rows = irt.read(path, missing_time=0), {}
        bank = irt.calibrate(data, sampler=irt.Laplace(), seed=1, progress=False).bank()
        for way, more in {"unpaced": {}, "paced": {"pace": True}}.items():
            for limit in 1200, 1500:
                result = cat.simulate(bank, cat.MI(), data, length=20, time_limit=limit, seed=1, **more)
                rows[limit, way] = result.criteria[["over_limit_share", "ability_rmse"]]
        show("The credential exam, replayed", rows)


def gaps(share):
    """The information in the plans of live tests, against the optimum that HiGHS finds at the same step."""
    rng, rows = np.random.default_rng(1), {}
    for name in "blueprint", "with sets", "exact sum":
        rules, losses, seconds = irt.Blueprint(**DESIGNS[name]["blueprint"]).constraints(BANK, LENGTH), [], []
        for seed in range(max(int(2 * share), 1)):
            session = cat.Session(BANK, cat.MI(), length=LENGTH, seed=seed, **DESIGNS[name])
            while (item := session.next_item()) is not None:
                batch = session._batch
                if batch.position and batch._plans.open_set[0] < 0:
                    given, worth = np.zeros((2, rules.matrix.shape[1]))
                    given[: len(BANK)], upper = BANK.labels.isin(session.history["item"]), np.ones(len(given))
                    worth[: len(BANK)] = BANK.response.information(BANK.parameters, session.ability)
                    upper[: len(BANK)], worth = batch.unused[0] + given[: len(BANK)], worth * (1 - given)
                    start, bounds = time.process_time(), {"lower": given, "upper": upper}
                    best = solver.solve(
                        solver.program(rules.matrix, rules.low, rules.high, cost=-worth, **bounds)
                    )
                    seconds.append(time.process_time() - start)
                    losses.append(100 * (1 - worth @ batch._proposed[0] / (worth @ best)))
                session.record(item, rng.integers(2), 60.0)
        rows[name] = {"steps": len(losses), "mean %": np.mean(losses), "worst %": max(losses)}
        rows[name]["HiGHS ms"] = 1000 * np.median(seconds)
    show("Information lost against HiGHS", rows)


def live(share):
    rng, rows = np.random.default_rng(1), {}
    for name, more in DESIGNS.items():
        start, steps = time.perf_counter(), []
        cat.Session(BANK, cat.MI(), length=LENGTH, **more)
        first = time.perf_counter() - start
        for seed in range(int(40 * share)):
            session, pace = cat.Session(BANK, cat.MI(), length=LENGTH, seed=seed, **more), rng.uniform(40, 80)
            while not session.finished:
                answer, start = (rng.integers(2), pace * rng.uniform(0.5, 1.5)), time.perf_counter()
                session.record(session.next_item(), *answer)
                steps.append(time.perf_counter() - start)
        start = time.perf_counter()
        cat.Session.from_json(session.to_json(), BANK)
        times = np.median(steps), max(steps), first, time.perf_counter() - start
        rows[name] = dict(
            zip(("median", "worst", "first session", "resuming"), 1000 * np.array(times), strict=True)
        )
    show("A live step, ms", rows)


def rate(share):
    rows = {}
    for name, more in DESIGNS.items():
        start = time.process_time()
        cat.simulate(described_bank(), cat.MI(), int(1000 * share), length=LENGTH, seed=1, **more)
        rows[name] = {"CPU seconds": time.process_time() - start}
    show(f"{int(1000 * share):,} examinees", rows)


_IN_R = """
suppressMessages(library(TestDesign))
pool <- loadItemPool("pool.csv")
rules <- loadConstraints("rules.csv", pool, loadItemAttrib("content.csv", pool))
config <- createShadowTestConfig(exposure_control = list(method = "NONE"))
ability <- scan("abilities.txt", quiet = TRUE)
used <- system.time(result <- Shadow(config, rules, true_theta = ability, seed = 1))
cat("\\n", used[1] + used[2], mean(result@final_se_est), config@MIP$solver, "\\n")
"""


def testdesign(share):
    abilities, items = np.random.default_rng(1).standard_normal(max(int(10 * share), 2)), BANK.items
    rules = [("Number", "", LENGTH, LENGTH), ("Sum", "WORDS", *WORDS)]
    for column, counts in COUNTS.items():
        rules += [("Number", f'{column.upper()} == "{value}"', *both) for value, both in counts.items()]
    rules += [("Enemy", f'ID %in% c("{one}", "{other}")', None, None) for one, other in ENEMIES]
    table = pd.DataFrame(rules, columns=["TYPE", "CONDITION", "LB", "UB"]).assign(ONOFF="")
    table.insert(1, "WHAT", "Item")
    with tempfile.TemporaryDirectory() as folder:
        table.rename(index="C{}".format).to_csv(Path(folder, "rules.csv"), index_label="CONSTRAINT_ID")
        pool = items[["discrimination", "difficulty", "guessing"]].set_axis(["PAR1", "PAR2", "PAR3"], axis=1)
        pool.insert(0, "MODEL", "3PL")
        pool.to_csv(Path(folder, "pool.csv"), index_label="ID")
        content = items[[*COUNTS, "words"]].rename(columns=str.upper)
        content.to_csv(Path(folder, "content.csv"), index_label="ID")
        np.savetxt(Path(folder, "abilities.txt"), abilities)
        try:
            done = subprocess.run(
                ["Rscript", "-e", _IN_R], cwd=folder, capture_output=True, text=True, check=True
            )
        except (OSError, subprocess.CalledProcessError) as error:
            print("TestDesign did not run:", getattr(error, "stderr", error))
            return
    seconds, sd, name = done.stdout.split()[-3:]
    start, test = time.process_time(), {"length": LENGTH, "blueprint": SINGLE, "random_start": 0}
    ours = cat.simulate(described_bank(), cat.MI(), np.tile(abilities, 30), seed=1, **test).persons
    rates = len(abilities) / float(seconds), len(ours) / (time.process_time() - start)
    print(f"\nTestDesign with {name}: {rates[0]:.2f} examinees per CPU second, mean SD {float(sd):.3f}")
    print(f"irtempo: {rates[1]:.0f}, or {rates[1] / rates[0]:.0f} times; SD {ours['ability_sd'].mean():.3f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (kept, costs, risks, gaps, live, rate, testdesign)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", choices=list(parts))
    parser.add_argument("--share", type=float, default=1.0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", irt.IrtempoWarning)  # the tables show any shortfall
    cat.simulate(described_bank(), cat.MI(), 2, length=LENGTH, max_exposure=0.5, **PACED)  # loads the kernels
    for chosen in options.parts or parts:
        parts[chosen](options.share)
