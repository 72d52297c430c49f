"""CPU seconds of default fits to small, odd and faulty tests, drawn at random so that none is tuned to.

python benchmarks/slow_fits.py [COUNT] [SEED]
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd

import irtempo as irt


def constant(responses, times, rng):
    chosen = rng.permutation(responses.columns)[: len(responses.columns) // 3]
    responses[chosen] = rng.integers(2, size=len(chosen)) + 0 * responses[chosen]


def backward(responses, times, rng):
    responses.iloc[:, 0] = 1 - responses.iloc[:, 0]


def sparse(responses, times, rng):
    unseen = rng.random(responses.shape) < 0.5
    responses[unseen] = times[unseen] = np.nan


def rushing(responses, times, rng):
    shape = max(1, len(responses) // 8), responses.shape[1]
    responses.iloc[: shape[0]], times.iloc[: shape[0]] = (
        rng.random(shape) // 0.75,
        rng.lognormal(0.5, 0.3, shape),
    )


def noise(responses, times, rng):
    responses.iloc[:] = rng.integers(2, size=responses.shape)


def heavy_tails(responses, times, rng):
    times *= np.exp(0.3 * rng.standard_t(3, times.shape).clip(-8, 8))


def alike(responses, times, rng):
    same = rng.random(len(responses)) < 0.85
    responses.iloc[same, 1] = responses.iloc[same, 0]


def linked_times(responses, times, rng):
    times.iloc[:, 3] = times.iloc[:, 0] * rng.lognormal(0.3, 0.02, len(times))


def no_errors(responses, times, rng):
    """Everybody solves the items up to their own level, but for a slip in fifty."""
    ordered = rng.normal(size=(len(responses), 1)) > rng.normal(size=responses.shape[1])
    responses.iloc[:] = 1.0 * (ordered ^ (rng.random(responses.shape) < 0.02))


def too_easy(responses, times, rng):
    responses[rng.random(responses.shape) < 0.9] = 1


def too_hard(responses, times, rng):
    responses.iloc[:] = np.where(
        rng.random(responses.shape) < 0.25, 1, responses * (rng.random(responses.shape) < 0.2)
    )


def clean(responses, times, rng):
    pass


FAULTS = [clean, constant, backward, sparse, rushing, noise, heavy_tails, alike]
FAULTS += [linked_times, no_errors, too_easy, too_hard]


def measure(number, seed):
    rng, fault = np.random.default_rng([seed, number]), FAULTS[number % len(FAULTS)]
    persons, items = round(np.exp(rng.uniform(np.log(15), np.log(300)))), int(rng.integers(5, 31))
    data = irt.Model().simulate(persons, items, seed=rng).data
    responses, times = data.wide_responses().astype(float), data.wide_times()
    fault(responses, times, rng)
    row, started = {"fault": fault.__name__, "persons": persons, "items": items}, time.process_time()
    try:
        verdict = irt.calibrate(
            irt.ResponseData.from_wide(responses, times), seed=1, progress=False
        ).convergence
        row |= {"converged": verdict.ok, "draws": verdict.draws, "restarts": len(verdict.history.restarts)}
    except irt.DataError:
        row |= {"converged": "refused"}
    row["seconds"] = round(time.process_time() - started, 1)
    print(row, flush=True)
    return row


if __name__ == "__main__":
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    count, seed = (int(value) for value in [*sys.argv[1:], *["24", "1"][len(sys.argv) - 1 :]])
    irt.calibrate(
        irt.Model().simulate(30, 5, seed=1).data, sampler=irt.NUTS(draws=10), seed=1, progress=False
    )
    table = pd.DataFrame(measure(number, seed) for number in range(count))
    print(table.seconds.describe().round(1).to_string(), table.converged.value_counts().to_string(), sep="\n")
