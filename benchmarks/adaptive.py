"""Time adaptive testing: against catsim, in a live session, on a large bank, and over the whole of Study 1.

    python benchmarks/adaptive.py [catsim] [live] [large] [growth] [study]

catsim is used if it is installed. Each part runs in a fresh process, after compilation.
"""

import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

from irtempo import cat


def cpu_seconds(function):
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def catsim():
    bank, abilities = cat.paper_bank(1, seed=1), np.random.default_rng(2).standard_normal(20_000)
    rates = {}
    for estimator in "eap", "ml":
        seconds, criteria = cpu_seconds(
            lambda e=estimator: (
                cat.simulate(bank, cat.MI(), abilities, length=50, estimator=e, seed=1).criteria
            )
        )
        rates[estimator] = len(abilities) / seconds
        print(
            f"MI, {estimator}: {rates[estimator]:,.0f} examinees per CPU second, "
            f"RMSE {criteria['ability_rmse']:.3f}"
        )
    if not find_spec("catsim"):
        print("catsim is not installed")
        return

    from catsim import ItemBank, estimation, initialization, selection, simulation, stopping

    items, few = np.c_[bank.items.iloc[:, :3], np.ones(len(bank))], abilities[:200]
    simulator, selector = simulation.Simulator(ItemBank(items.copy()), few), selection.MaxInfoSelector()
    parts = initialization.FixedPointInitializer(0), selector, estimation.NumericalSearchEstimator()
    seconds, _ = cpu_seconds(lambda: simulator.simulate(*parts, stopping.MinErrorStopper(1e-9, max_items=50)))
    rate = len(few) / seconds
    print(f"catsim: {rate:.1f} examinees per CPU second, RMSE {simulator.rmse:.3f} on {len(few)} examinees")
    print("  ratio: " + ", ".join(f"{ours / rate:,.0f} ({name})" for name, ours in rates.items()))
    repeats = [
        cat.simulate(bank, cat.MI(), few, length=50, estimator="ml", seed=seed).criteria["ability_rmse"]
        for seed in range(20)
    ]
    print(
        f"  our RMSE on those examinees, ml, over 20 seeds: {np.mean(repeats):.3f} (SD {np.std(repeats):.3f})"
    )

    agree, theirs = [], ItemBank(items)  # a used bank remembers exposure, which changes catsim's picks
    for _, answers in cat.simulate(bank, cat.MI(), 40, length=50, random_start=0, seed=1).answers.groupby(
        "person"
    ):
        session, given = cat.Session(bank, cat.MI(), length=50, random_start=0), []
        for item, response in zip(answers["item"], answers["response"], strict=True):
            pick = selector.select(item_bank=theirs, administered_items=given, est_theta=session.ability)
            agree.append(bank.labels[pick] == session.next_item())
            given.append(bank.labels.get_loc(item))
            session.record(item, response)
    print(f"  same pick at the same ability: {sum(agree):,} of {len(agree):,}")


def live():
    operational = {
        "time_limit": 3600,
        "pace": True,
        "reserve": 0,
        "top": 3,
        "exposure": {},
        "estimator": "eap_times",
    }
    for items in 500, 5000:
        bank, rng = cat.paper_bank(1, items, seconds=60, seed=1), np.random.default_rng(1)
        first, _ = cpu_seconds(lambda b=bank: cat.Session(b, cat.MI(), length=50))
        for rule, settings in (cat.MI(), {}), (cat.GMIT(), operational):
            steps = []
            for seed in range(20):
                session = cat.Session(bank, rule, length=50, seed=seed, **settings)
                while not session.finished:
                    answer, start = (rng.integers(2), rng.uniform(30, 80)), time.perf_counter()
                    session.record(session.next_item(), *answer)
                    steps.append(time.perf_counter() - start)
            text = session.to_json()
            resuming = min(
                cpu_seconds(lambda t=text, b=bank: cat.Session.from_json(t, b))[0] for _ in range(3)
            )
            median, worst = 1000 * np.quantile(steps, [0.5, 0.99])
            print(
                f"Live, {items} items, {rule}{' with constraints' * bool(settings)}: {median:.2f} ms a step "
                f"(99%: {worst:.2f}); state of {len(text):,} bytes, resumed in {1000 * resuming:.1f} ms"
            )
        print(f"  tables for the first session: {1000 * first:.0f} ms")


def large():
    bank = cat.paper_bank(1, 5000, seed=1)
    seconds, _ = cpu_seconds(lambda: cat.simulate(bank, cat.MI(), 100_000, length=50, seed=1).criteria)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e9 / 1024
    )
    print(f"100,000 examinees, 5,000 items, MI: {seconds:.1f} CPU seconds, peak memory {peak:.2f} GB")


def growth():
    for rule in cat.MI(), cat.GMIT():
        seconds = []
        for persons, items in (1000, 100), (10_000, 1000), (10_000, 5000):
            bank = cat.paper_bank(1, items, seed=1)
            job = partial(cat.simulate, bank, rule, persons, length=8, seed=1)
            seconds.append(min(cpu_seconds(job)[0] for _ in range(3)))
        print(f"{rule}, 1,000 x 100, 10,000 x 1,000 and 10,000 x 5,000: {np.round(seconds, 3)} CPU seconds")


def study():
    start = time.perf_counter()
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        result = cat.study_1(seed=1, executor=executor)
    runs = len(result.rules) + len(result.tuning)
    print(f"Study 1, {runs} runs of 1,000 tests on two processes: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (catsim, live, large, growth, study)}
    chosen = sys.argv[1:] or list(parts)
    if len(chosen) > 1:
        for name in chosen:
            subprocess.run([sys.executable, __file__, name], check=True)
    else:
        cat.compare(
            cat.paper_bank(1, 20, seed=1), [cat.GMIT()], 5, length=5, estimator="ml"
        )  # loads the kernels
        with threadpool_limits(1):
            parts[chosen[0]]()
