"""What it costs that 2% of cells timed out: the CPU time of a gradient, and of the same short fit.

python benchmarks/time_outs.py [PERSONS] [DRAWS]
"""

import sys
import time
import warnings

import numpy as np

import irtempo as irt
from irtempo.persons import Grid
from irtempo.samplers.nuts.density import Function
from irtempo.samplers.nuts.geometry import Geometry
from irtempo.samplers.nuts.reparameterise.whitening import Whitening
from irtempo.samplers.nuts.target import Target


def gradient_seconds(data):
    """As a chain takes it, on the grid that this test needs."""
    target = Target(irt.Model().given(data))
    geometry = Geometry(
        target, Whitening.identity(target.start), target.untransported, Grid.standard(size=48)
    )
    function, spent = Function(geometry.density, rough=True), []
    for _ in range(20):
        started = time.process_time()
        function(geometry.origin)
        spent.append(time.process_time() - started)
    return np.median(spent)


if __name__ == "__main__":
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    persons, draws = (int(value) for value in [*sys.argv[1:], *["100000", "100"][len(sys.argv) - 1 :]])
    small = irt.Model().simulate(100, 8, time_limit=60, seed=1).data
    irt.calibrate(small, sampler=irt.NUTS(chains=1, tune=20, draws=10), progress=False)  # to load the kernels
    whole = irt.Model().simulate(persons, 60, seed=1).data
    times = whole.wide_times()
    cut = irt.ResponseData.from_wide(whole.wide_responses(), times, time_limit=times.quantile(0.98).to_dict())
    for name, data in (("no limit", whole), ("timed out", cut)):
        line = f"{name} ({data.times.censored.mean():.1%}): gradient {1000 * gradient_seconds(data):.1f} ms"
        if draws:
            started = time.process_time()
            fit = irt.calibrate(data, sampler=irt.NUTS(chains=1, draws=draws), seed=1, progress=False)
            line += f"; fit {time.process_time() - started:.0f} s, least ESS {fit.convergence.min_ess:.0f}"
        print(line, flush=True)
