"""How fast and how well forms and multistage panels are assembled.

    python benchmarks/forms.py [speed | scores | panels] [SEEDS]

`scores` adds the credential exam if IRTEMPO_DATA names its folder.
"""

import os
import sys
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import irtempo as irt
from irtempo.timing import assemble, assemble_panels


def pool(items, seed):
    """The second bank of the adaptive study, with content. Half of the items are in passages of five."""
    rng, bank = np.random.default_rng(seed), irt.cat.paper_bank(2, items, seconds=60, seed=seed)
    content = {
        "topic": rng.choice(list("abcde"), items),
        "skill": rng.choice(list("xyz"), items),
        "words": rng.integers(20, 120, items),
        "passage": np.where(np.arange(items) < items // 2, np.arange(items) // 5, np.nan),
    }
    rules = irt.Blueprint(
        content={"topic": dict.fromkeys("abcde", 6), "skill": dict.fromkeys("xyz", (9, 11))},
        sums={"words": (1980, 2160)},
        enemies=[rng.choice(bank.labels, 2, replace=False) for _ in range(items // 3)],
    )
    return bank.with_content(pd.DataFrame(content, bank.labels)), rules


def timed(job, *arguments, **settings):
    start = time.perf_counter()
    return job(*arguments, **settings), time.perf_counter() - start


def speed(seed):
    bank, rules = pool(3000, seed)
    sets = replace(rules, item_sets="passage", set_count=2)
    for case, items, settings in [
        ("no blueprint", bank, {}),
        ("a cut", bank, {"cuts": 0.5}),
        ("blueprint", bank, {"blueprint": rules}),
        ("blueprint with passages", bank, {"blueprint": sets}),
        ("tolerance out of reach, 1 s", bank, {"blueprint": rules, "tolerance": 1e-4, "solver_seconds": 1}),
    ]:
        forms, seconds = timed(assemble, items, 20, 30, **{"solver_seconds": 10} | settings)
        blueprint = irt.Blueprint.of(settings.get("blueprint"))
        broken = sum(bool(blueprint.violations(items, forms[n].labels)) for n in forms.summary.index)
        yield {"case": case, "seconds": seconds, "deviation": forms.deviation, "broken": broken}


def spreads(case, bank, count, length, cut, seed):
    """The range over forms of the expected score at the cut and of the pass rate, by simulation."""
    forms, rng = assemble(bank, count, length, cuts={"pass": cut}, seed=seed), np.random.default_rng(seed)
    ability = bank.cohort.draw(rng, 100_000)[0]
    at_random = rng.permutation(bank.labels)[: count * length].reshape(count, length)
    for how, tests in [
        ("assembled", [forms[n] for n in forms.summary.index]),
        ("at random", map(bank.subset, at_random)),
    ]:
        scores, rates = [], []
        for test in tests:
            items = {name: values[:, None] for name, values in test.parameters.items()}
            answers = test.response.respond(items, ability, rng.random((length, len(ability))))
            scores.append(test.information([cut])["expected_score"].iloc[0])
            rates.append(100 * np.mean(answers.sum(axis=0) >= forms.pass_marks["pass"]))
        yield {"case": f"{case}, {how}", "marks": np.ptp(scores), "points of pass rate": np.ptp(rates)}


def scores(seed):
    yield from spreads("5 forms of 30 from 500", pool(500, seed)[0], 5, 30, 0.5, seed)
    if seed == 1 and (folder := os.environ.get("IRTEMPO_DATA")):
        data, model = (
            irt.read(Path(folder) / "credential.csv.gz"),
            irt.Model(response=irt.Logistic(parameters=2)),
        )
        bank = irt.calibrate(data, model, sampler=irt.Laplace(), seed=1, progress=False).bank()
        yield from spreads("credential, 4 forms of 40", bank, 4, 40, -0.5, seed)


def panels(seed):
    bank, rules = pool(600, seed)
    for design, stages in ("1-2-2", None), ("1-3-3", [1, 3, 3]):
        for how, tolerance in ("equal times", 0.02), ("times ignored", 100):
            result, seconds = timed(
                assemble_panels, bank, stages, length=30, blueprint=rules, tolerance=tolerance
            )
            paths = result.paths
            yield {
                "case": f"{design}, {how}",
                "seconds": seconds,
                "longest / shortest": paths["time_mean"].max() / paths["time_mean"].min(),
                "least risk": paths["risk"].min(),
                "information": result.modules["information"].mean(),
                "broken": sum(
                    bool(rules.violations(bank, result.form(path).labels)) for _, path in paths.index
                ),
            }


if __name__ == "__main__":
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    study = {"speed": speed, "scores": scores, "panels": panels}[sys.argv[1] if sys.argv[1:] else "speed"]
    print(f"First call, with any compiling: {timed(assemble, pool(60, 1)[0], 2, 5, tolerance=1)[1]:.1f} s")
    rows = [row for seed in range(1, 1 + int(sys.argv[2] if sys.argv[2:] else 3)) for row in study(seed)]
    print(pd.DataFrame(rows).groupby("case", sort=False).agg(["median", "max"]).round(3).to_string())
