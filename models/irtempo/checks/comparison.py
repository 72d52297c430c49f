"""Which model predicts a new person's answers and times best?"""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy import special

from irtempo.advice import use
from irtempo.checks.result import Check, Verdict, check
from irtempo.data import ResponseData, locate
from irtempo.errors import DataError, counted, listed
from irtempo.fit import Fit
from irtempo.fit.draws import FEWEST_DRAWS, kept_draws, without_persons
from irtempo.fit.likelihood import PersonLikelihood

LEAST_DIFFERENCE = 4.0
"""Below this difference in elpd, its standard error means little and the models predict alike."""

LEAST_SMOOTHED = 25
"""The fewest draws whose top fifth is enough for a Pareto tail."""

MOST_UNRELIABLE = 0.05
"""Pareto k is itself a noisy estimate, so a smaller share of persons above its limit casts no doubt."""


def loo(fit: Fit, *, draws: int = FEWEST_DRAWS) -> pd.DataFrame:
    """Leave out one person at a time, by Pareto-smoothed importance sampling in ArviZ.

    The person's ability and speed are integrated out. Times count as densities of seconds under every model,
    and as survival probabilities where they were cut off. Rapid guesses that were set aside stay out.
    Each person's log likelihood counts by their sampling weight, if there is one.

    Parameters
    ----------
    draws
        How many posterior draws to use, evenly spread over the chains.

    Returns
    -------
    DataFrame
        By person with data: `elpd`, the log predictive density; `parameters`, their share of the effective
        number of parameters; `pareto_k`; and whether that is low enough for the estimate to be `reliable`.
    """
    likelihood, stored = PersonLikelihood(fit), without_persons(fit.draws["posterior"].to_dataset())
    kept = stored.sel(draw=kept_draws(stored, draws))
    if (count := kept.sizes["chain"] * kept.sizes["draw"]) < LEAST_SMOOTHED:
        raise DataError(f"Leaving one out needs at least {LEAST_SMOOTHED} posterior draws, and has {count}.")
    blocks = likelihood.blocks(kept, likelihood.measured)
    weights, first, parts = fit.problem.counted[likelihood.measured], 0, []
    for block in blocks:
        parts.append(_smoothed(block * weights[first : (first := first + block.shape[1])]))
    return pd.concat(parts).set_axis(fit.data.persons[likelihood.measured].rename("person"))


@check("Model comparison")
def compare_models(fits: Mapping[str, Fit] | Sequence[Fit], *, draws: int = FEWEST_DRAWS) -> Check:
    """Rank fits of the same answers and times by person-level leave-one-out prediction (see `loo`).

    Parameters
    ----------
    fits
        By name, or in a list, which names them after their models.

    Returns
    -------
    Check
        By model, the best first: `elpd`, its `difference` from the best, each with its `_sd`; the effective
        number of `parameters`; the number of persons whose estimate is `unreliable`; and whether the model is
        `clearly_worse`, by two SDs and at least 4. ``details["persons"]`` has each person's elpd. The verdict
        is "flagged" if unreliable estimates or unconverged chains put the ranking in doubt.

    Raises
    ------
    DataError
        If the fits do not cover the same cells with the same values.
    """
    named = _named(fits)
    (first, reference), *others = named.items()
    for name, fit in others:
        if difference := _difference(reference, fit):
            raise DataError(
                f"Models can be compared only on the same answers and times, but '{first}' and '{name}' "
                "differ: " + difference + "."
            )
    results = {name: loo(fit, draws=draws) for name, fit in named.items()}
    labels = results[first].index
    persons = pd.DataFrame(
        {name: one["elpd"].to_numpy()[locate(labels, one.index)] for name, one in results.items()}, labels
    )
    differences = persons.sub(persons[persons.sum().idxmax()], axis=0)
    table = pd.DataFrame(
        {
            "elpd": persons.sum(),
            "elpd_sd": persons.std() * len(persons) ** 0.5,
            "difference": differences.sum(),
            "difference_sd": differences.std() * len(persons) ** 0.5,
            "parameters": {name: one["parameters"].sum() for name, one in results.items()},
            "unreliable": {name: int((~one["reliable"]).sum()) for name, one in results.items()},
        }
    )
    table["clearly_worse"] = -table["difference"] > np.maximum(2 * table["difference_sd"], LEAST_DIFFERENCE)
    table = table.sort_values("elpd", ascending=False).rename_axis("model")

    doubts = []
    if (unreliable := table["unreliable"].max()) > MOST_UNRELIABLE * len(persons):
        doubts.append(
            f"The estimate is unreliable for up to {counted(unreliable, 'person')} of {len(persons):,}, "
            "who weigh heavily on a fit, so read small differences with care."
        )
    if unconverged := [name for name, fit in named.items() if not fit.convergence.ok]:
        doubts.append(f"The fits {listed(unconverged)} have not converged.")
    if quick := [name for name, fit in named.items() if fit.sampler.approximate]:
        doubts.append(f"This is approximate for {listed(quick)}. Fit by NUTS to settle a close choice.")
    verdict = Verdict.FLAGGED if doubts else Verdict.OK
    return Check(verdict, " ".join([_ranking(table), *doubts]), table, {"persons": persons})


def _smoothed(log_likelihood: NDArray) -> pd.DataFrame:
    """PSIS-LOO from an array of draws x persons. Spaced draws are close to independent."""
    from arviz_stats import loo as arviz_loo

    within = special.logsumexp(log_likelihood, axis=0) - np.log(len(log_likelihood))
    elpd, pareto_k, reliable = within.copy(), np.zeros(len(within)), np.ones(len(within), dtype=bool)
    if (varies := np.ptp(log_likelihood, axis=0) > 1e-9).any():
        values = xr.Dataset({"person": (("chain", "draw", "row"), log_likelihood[None, :, varies])})
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # `reliable` reports high k
            result = arviz_loo(xr.DataTree.from_dict({"log_likelihood": values}), pointwise=True, reff=1.0)
        elpd[varies], pareto_k[varies] = result.elpd_i, result.pareto_k
        reliable = pareto_k <= result.good_k
    return pd.DataFrame(
        {"elpd": elpd, "parameters": within - elpd, "pareto_k": pareto_k, "reliable": reliable}
    )


def _named(fits: Mapping[str, Fit] | Sequence[Fit]) -> dict[str, Fit]:
    values = list(fits.values()) if isinstance(fits, Mapping) else fits
    if not isinstance(values, Sequence) or not all(isinstance(fit, Fit) for fit in values):
        raise TypeError("compare_models takes a list of fits, or a dict of them by name.")
    if len(values) < 2:
        raise ValueError(f"A comparison needs at least two fits, got {len(values)}.")
    if isinstance(fits, Mapping):
        return dict(fits)
    names = [fit.model.title for fit in values]
    if len(set(names)) < len(names):
        names = [f"{number}: {name}" for number, name in enumerate(names, 1)]
    return dict(zip(names, values, strict=True))


def _difference(one: Fit, other: Fit) -> str | None:
    """How the cells behind two fits differ, if they do. The order of persons and items does not matter."""
    for side in ("response", "time"):
        if (side in one.model.sides) != (side in other.model.sides):
            return f"only one of them models the {side}s"
    more = [
        {term.reads for term in getattr(fit.model, "terms", ()) if term.has_likelihood}
        for fit in (one, other)
    ]
    if odd := sorted(more[0] ^ more[1]):
        return f"only one of them has a term with a likelihood of {listed(odd[0])}"
    aside = [fit.guesses.set_aside if fit.guesses else 0 for fit in (one, other)]
    if aside[0] != aside[1] and any(fit.guesses and fit.guesses.modelled for fit in (one, other)):
        return f"one models the rapid guesses, and the other set {max(aside):,} aside. Fit that with " + use(
            rapid="keep"
        )
    if aside[0] != aside[1]:
        return f"they set aside {aside[0]:,} and {aside[1]:,} rapid guesses. Fit both with " + use(
            rapid="set_aside"
        )
    ours, theirs = one.problem.data, other.problem.data
    if "time" in one.model.sides and not np.isclose(ours.time_resolution, theirs.time_resolution):
        return "they take the times as rounded to different steps. Read both with one " + use(
            time_resolution=...
        )
    for kind in ("persons", "items"):
        for have, lack in (ours, theirs), (theirs, ours):
            labels = getattr(have, kind)
            if (absent := locate(labels, getattr(lack, kind)) < 0).any():
                return f"only one of them has the {kind} {listed(labels[absent], 3)}"
    theirs = theirs.subset(persons=ours.persons, items=ours.items)
    if not np.allclose(one.problem.counted, other.problem.counted[locate(ours.persons, other.data.persons)]):
        return "they give the persons different sampling weights"
    sides = {"answers": "response" in one.model.sides, "times": "time" in one.model.sides}
    return next(filter(None, (_mismatch(ours, theirs, side) for side in sides if sides[side])), None)


def _mismatch(ours: ResponseData, theirs: ResponseData, side: str) -> str | None:
    one, other = getattr(ours, side), getattr(theirs, side)
    if len(one.item) != len(other.item):
        return f"they have {len(one.item):,} and {len(other.item):,} {side}"
    # Times that were read in another unit agree only up to rounding.
    same = [np.isclose(a, b, rtol=1e-9, atol=0) for a, b in zip(one, other, strict=True)]
    if (unlike := np.flatnonzero(~np.all(same, axis=0))).size:
        where = f"person '{ours.persons[one.person[unlike[0]]]}' on item '{ours.items[one.item[unlike[0]]]}'"
        hint = "; check that both were read with the same time unit and limits" * (side == "times")
        return f"{unlike.size:,} of their {side} are not the same, the first for {where}{hint}"
    return None


def _ranking(table: pd.DataFrame) -> str:
    best, rest = table.index[0], table.iloc[1:]
    lead = f"by {-rest['difference'].iloc[0]:,.1f} in elpd (SD {rest['difference_sd'].iloc[0]:,.1f})"
    if (close := rest.index[~rest["clearly_worse"]]).empty:
        return f"'{best}' predicts new persons best, clearly ahead of '{rest.index[0]}' {lead}."
    return f"'{best}' leads {lead}, but these data cannot tell it from {listed(close)}."
