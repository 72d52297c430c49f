"""`irtempo compile`: fill the caches before anybody has to wait for them."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import typer


def compile_ahead() -> None:
    """Compile irtempo's inner loops now, as for a container image or a classroom, rather than on first use.

    They serve every model and all data. Set NUMBA_CACHE_DIR to choose where they are kept.
    """
    from irtempo._compiled.tape.playing import play

    jobs = dict(_jobs())
    for number, (name, job) in enumerate(jobs.items(), 1):
        typer.echo(f"{number} of {len(jobs)}: {name}")
        with warnings.catch_warnings(action="ignore"):  # runs this short have not converged
            job()
    typer.echo(f"Ready. The compiled code is in {play.stats.cache_path} and the folders beside it.")


def _jobs() -> Iterator[tuple[str, Callable[[], Any]]]:
    """Tiny jobs that between them run everything that is compiled."""
    import numpy as np

    import irtempo as irt
    from irtempo.samplers.nuts.density import _cut_off

    def fit(sampler: Any, model: Any = None, step: float = 0, **design: Any) -> Any:
        data = (model or irt.Model()).simulate(40, 6, seed=1, **design).data
        if step:
            frame = data.to_frame()
            frame["rt"] = (frame["rt"] / step).round() * step
            data = irt.ResponseData.from_long(frame, time_resolution=step)
        return irt.calibrate(
            data, model, sampler=sampler(chains=1, draws=10, tune=20), seed=1, progress=False
        )

    def adaptive() -> None:
        bank = irt.cat.paper_bank(1, items=40, seed=1)
        for rule in (irt.cat.MI(), irt.cat.ASB(), irt.cat.GMIT()):
            for estimator in ("eap", "ml"):
                irt.cat.simulate(bank, rule, persons=4, length=10, estimator=estimator, seed=1)
        irt.cat.simulate(bank, irt.cat.MI(), 2, length=5, blueprint={"required": ["I01"]}, max_exposure=0.5)
        irt.cat.simulate(irt.cat.paper_bank(1, items=200, seed=1), irt.cat.MI(), 64, length=3, seed=1)
        irt.cat.sympson_hetter(bank, irt.cat.MI(), 0.5, persons=20, rounds=3, length=5, seed=1)
        irt.cat.compare(bank, [irt.cat.MI()], persons=4, length=5, seed=1)

    yield "NUTS, Laplace and the tables of a fit", partial(fit, irt.NUTS)
    # No small data are sure to give an item two modes.
    yield "Items with two modes", partial(_cut_off, np.zeros(1), np.zeros(1, dtype=int), np.ones(1))
    yield "Time-outs", partial(fit, irt.NUTS, time_limit=60)
    yield "Rounded times", partial(fit, irt.NUTS, step=10)
    passages = irt.Testlets({"A": ["I1", "I2"], "B": ["I3", "I4"]})
    for term in (irt.SpeedTrend(), irt.TimeByResponse(), passages, irt.RapidGuessing()):
        yield type(term).__name__, partial(fit, irt.NUTS, irt.Model(terms=[term]))
    yield (
        "TimeByResponse under a time limit",
        partial(fit, irt.NUTS, irt.Model(terms=[irt.TimeByResponse()]), time_limit=60),
    )
    yield "Gibbs", partial(fit, irt.Gibbs)
    yield "Gibbs without acceleration", partial(fit, partial(irt.Gibbs, accelerate=False))
    yield "Adaptive tests", adaptive
    yield (
        "Forms and panels",
        lambda: irt.timing.assemble(irt.cat.paper_bank(1, items=40, seed=1), 2, 5, tolerance=1),
    )
    for time in (irt.Gamma(), irt.LogStudent()):  # their survival functions are compiled by PyTensor
        yield (
            f"{type(time).__name__} times under a time limit",
            partial(fit, irt.NUTS, irt.Model(time=time), time_limit=60),
        )
