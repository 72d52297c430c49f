"""Every plug-in, fitted briefly to small data that another model made. None may crash.

Run it as `python benchmarks/foreign_data.py [PLUGIN ...]`. A refusal that names its cause is an answer too.
"""

import inspect
import sys
import time
import warnings

import numpy as np

import irtempo as irt
from irtempo.model import Part, ResponseModel, TimeModel


def data_sets():
    """Lognormal, heavy-tailed and whole-second times, beside answers with guessing."""
    small = irt.Model().simulate(40, 6, seed=1).data
    heavy = irt.Model(time=irt.LogStudent(df=3)).simulate(60, 10, seed=2).data
    quick = irt.Model().simulate(100, 8, seed=3).data
    whole = irt.ResponseData.from_wide(quick.wide_responses(), np.ceil(quick.wide_times() / 10))
    interrupted = quick.wide_times().copy()
    interrupted.iloc[3, 3] = 86_400
    return {
        "lognormal": small,
        "heavy tails": heavy,
        "one long pause": irt.ResponseData.from_wide(quick.wide_responses(), interrupted),
        "whole seconds": whole,
    }


def models(items):
    """A model for each plug-in, with the default on the other side."""
    for name, kind in list(Part.registry.items()):
        if inspect.isabstract(kind):
            continue
        if kind is irt.Multidimensional:
            yield name, irt.Model(response=kind({"odd": list(items[::2]), "even": list(items[1::2])}))
        elif issubclass(kind, ResponseModel):
            yield name, irt.Model(response=kind())
        elif issubclass(kind, TimeModel):
            yield name, irt.Model(time=kind())


def outcome(data, model):
    """How a short fit ends, in a line."""
    try:
        fit = irt.calibrate(
            data, model, sampler=irt.NUTS(chains=2, draws=100, cores=1), seed=1, progress=False
        )
    except irt.DataError as error:
        return f"refused: {error}"
    except Exception as error:
        return f"CRASHED: {error!r}"
    worst, correlation = fit.convergence.table.r_hat.max(), fit.correlations.correlation.iloc[0]
    return f"R-hat {worst:.2f}, {fit.convergence.divergences} divergences, correlation {correlation:+.2f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    crashes = 0
    for title, data in data_sets().items():
        for name, model in models(data.items):
            if name in (sys.argv[1:] or [name]):
                start, line = time.process_time(), outcome(data, model)
                crashes += line.startswith("CRASHED")
                print(f"{title:14} {name:21} {time.process_time() - start:4.0f} s  {line}", flush=True)
    sys.exit(crashes > 0)
