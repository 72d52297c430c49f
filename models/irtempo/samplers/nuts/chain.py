"""One chain of nutpie's NUTS."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from irtempo.samplers.chains import Watch
from irtempo.samplers.nuts.geometry import Geometry

STATISTICS = ("diverging", "energy", "n_steps", "depth", "step_size")


class Stretch(NamedTuple):
    """A stretch of a chain after warm-up, and the point from which to go on."""

    values: dict[str, NDArray]
    stats: dict[str, NDArray]
    last: NDArray


def run_chain(
    geometry: Geometry, start: NDArray, seed: int, settings: dict[str, Any], watch: Watch
) -> Stretch:
    """Warm up from `start`, then draw. `settings` are nutpie's."""
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    function, last = geometry.function(), start.copy()
    trajectory: dict[bytes, NDArray] = {}  # each draw is a point already visited, so its values are at hand

    def logp(z: NDArray) -> tuple[float, NDArray]:
        value, gradient, trajectory[z[:4].tobytes()] = function(z)
        return float(value), gradient

    def record(z: NDArray) -> dict[str, NDArray]:
        watch.step()
        last[:], key = z, z[:4].tobytes()
        values = trajectory[key] if key in trajectory else function(z)[2]
        trajectory.clear()
        return {"values": values}

    compiled = from_pyfunc(
        len(start),
        lambda: logp,
        lambda *_: record,
        [np.dtype("float64")],
        [function(start)[2].shape],
        ["values"],
        make_initial_point_fn=lambda _: start,
    )
    running = nutpie.sample(
        compiled,
        chains=1,
        cores=1,
        seed=seed,
        save_warmup=False,
        progress_bar=False,
        blocking=False,
        **settings,
    )
    trace = running.wait()  # unlike the blocking call, this never returns part of a chain
    stats = {name: trace["sample_stats"][name].to_numpy()[0] for name in STATISTICS}
    return Stretch(geometry.target.recorded.split(trace["posterior"]["values"].to_numpy()[0]), stats, last)
