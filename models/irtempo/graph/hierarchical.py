"""The default model on one screen, in stock PyMC: to read beside the paper, and to copy and change."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from irtempo.data import ResponseData
from irtempo.data.rapid import find_guesses, without_guesses
from irtempo.errors import DataError
from irtempo.model import Model

PARAMETERS = ["log_discrimination", "difficulty", "log_time_discrimination", "time_intensity"]


def hierarchical_model(data: ResponseData) -> pm.Model:
    """The default model in stock PyMC: the posterior of ``Model().to_pymc(data)``, fit for `pm.sample`."""
    data = _checked(data)
    answers, times, order = data.answers, data.times, PARAMETERS[::-1]
    # Parameters that the data measure well are sampled as they are, and the others as standard offsets.
    k = 3 if len(answers.item) >= 150 * len(data.items) else 1
    coords = {"person": data.persons, "item": data.items, "measured": order[:k], "offset": order[k:]}

    with pm.Model(coords=coords | {"parameter": PARAMETERS, "other_parameter": PARAMETERS}) as model:
        # Second level, persons: ability and speed are bivariate normal.
        speed_sd = pm.HalfNormal("population_speed_sd", 1)
        rho = pm.Uniform("ability_speed_correlation", -1, 1)
        speed = pm.Normal("speed", 0, speed_sd, dims="person")
        ability = pm.Normal("ability", rho * speed / speed_sd, pt.sqrt(1 - rho**2), dims="person")

        # Second level, items: (ln a, b, ln alpha, beta) is multivariate normal. `root` has them reversed.
        centre = [0, 0, 0, np.log(times.seconds).mean()]
        mean = pm.Normal("item_mean", centre, [0.6, 1.5, 1.5, 1.5], dims="parameter")[::-1]
        sd = pm.HalfNormal("item_sd", [0.4, 1, 1, 1], dims="parameter")[::-1]
        root = pm.LKJCorr("item_correlation_root", n=4, eta=2)
        pm.Deterministic("item_correlation", root[::-1] @ root[::-1].T, dims=("parameter", "other_parameter"))
        chol = sd[:, None] * root
        measured = pm.MvNormal("item_measured", mean[:k], chol=chol[:k, :k], dims=("item", "measured"))
        offset = pm.Normal("item_offset", dims=("item", "offset"))
        standard = pt.linalg.solve_triangular(chol[:k, :k], (measured - mean[:k]).T, lower=True)
        items = mean[:, None] + chol @ pt.concatenate([standard, offset.T])
        a = pm.Deterministic("discrimination", pt.exp(items[3]), dims="item")
        b = pm.Deterministic("difficulty", items[2], dims="item")
        alpha = pm.Deterministic("time_discrimination", pt.exp(items[1]), dims="item")
        beta = pm.Deterministic("time_intensity", items[0], dims="item")
        level, own = pm.Normal("mean_logit_guessing", -1.7, 1.5), pm.Normal("guessing_offset", dims="item")
        c = pm.Deterministic("guessing", pt.sigmoid(level + 0.5 * own), dims="item")

        # First level, for person j and item i: a normal ogive with guessing, and a lognormal time.
        j, i, right = answers
        knows = pm.math.invprobit(a[i] * (ability[j] - b[i]))
        pm.Bernoulli("response", c[i] + (1 - c[i]) * knows, observed=right)
        j, i, seconds, late = times
        mu, sigma = beta[i] - speed[j], 1 / alpha[i]
        pm.LogNormal("time", mu[~late], sigma[~late], observed=seconds[~late])
        if late.any():  # all that is known of these is that they passed the limit
            pm.Potential("timed_out", pm.logcdf(pm.Normal.dist(np.log(seconds), sigma), mu)[late])
    return model


def _checked(data: ResponseData) -> ResponseData:
    """The cells that `calibrate` would use, if they suit the default model."""
    if len(Model().given(data).model.plugins) < 2:
        raise DataError("hierarchical_model needs both responses and times. Use Model().to_pymc(data).")
    if data.time_resolution:
        raise DataError(
            "hierarchical_model takes times as exact, and these are rounded. Use Model().to_pymc(data)."
        )
    return without_guesses(data, find_guesses(data)) if data.rapid == "set_aside" else data
