"""Standard errors that allow for sampling weights, clusters and strata.

A posterior knows nothing of how the sample was drawn. But the covariance, over draws, of a parameter with a
person's log likelihood is that person's influence on its estimate. Summing influences by sampling unit gives
the sandwich variance, with no derivative and no further fit.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy import special

from irtempo.fit.draws import spread, without_persons
from irtempo.fit.likelihood import PersonLikelihood

if TYPE_CHECKING:
    from irtempo.fit.fit import Fit

DRAWS = 1000
LEAST_EFFECT = 0.05

_LINKS: dict[str, tuple[Callable, Callable]] = {
    "_sd": (np.log, np.exp),
    "discrimination": (np.log, np.exp),
    "guessing": (special.logit, special.expit),
    "correlation": (np.arctanh, np.tanh),
}
"""By the end of a name, a scale on which its draws can be spread without leaving their range."""


@dataclass(frozen=True)
class SamplingDesign:
    """Products of the log likelihoods in one half of some draws with those in the other.

    The halves have independent Monte Carlo errors, which therefore add nothing to a variance.

    Attributes
    ----------
    picks
        Those draws, counted through all chains.
    of_design, of_model
        Summed over the sampling units, and over the persons as the posterior takes them.
    """

    picks: NDArray
    of_design: NDArray
    of_model: NDArray

    @classmethod
    def of(cls, fit: "Fit") -> Self | None:
        """None for a simple random sample, and where an edit has hidden the persons' likelihood."""
        problem, edit = fit.problem, fit.problem.edit
        if not problem.has_formulas or (edit and edit.on_persons):
            return None
        if (units := problem.model.population.units_in(problem.data)) is None:
            return None
        stored = without_persons(fit.draws["posterior"].to_dataset())
        total = stored.sizes["chain"] * stored.sizes["draw"]
        picks = spread(total, min(DRAWS, total - total % 2))
        chain, draw = (xr.DataArray(k, dims="pick") for k in divmod(picks, stored.sizes["draw"]))
        some = stored.isel(chain=chain, draw=draw).drop_vars(["chain", "draw"]).rename(pick="draw")
        rows = np.argsort(units[0], kind="stable")
        blocks = PersonLikelihood(fit).blocks(some.expand_dims("chain").transpose("chain", "draw", ...), rows)
        return cls(picks, *products(blocks, problem.counted[rows], units[0][rows], units[1]))

    def effects(self, draws: NDArray) -> NDArray:
        """The factor on each posterior variance, from draws shaped (chain, draw, ...).

        It applies to the share of the variance that sampling persons accounts for. The rest is due to the
        prior or to the items being few, and stays.
        """
        values = draws.reshape(-1, *draws.shape[2:])[self.picks].reshape(2, len(self.picks) // 2, -1)
        values = values - values.mean(axis=1, keepdims=True)
        with np.errstate(divide="ignore", invalid="ignore"):  # known values
            first, second = values / (values**2).sum(axis=1, keepdims=True)
            design, model = ((first * (k @ second)).sum(axis=0) for k in (self.of_design, self.of_model))
            share = np.clip(model * values.var(axis=(0, 1)), 0, 1)
            effect = np.where(model > 0, 1 + share * (design / model - 1), 1.0)
        return np.maximum(effect, LEAST_EFFECT).reshape(draws.shape[2:])

    def widened(self, posterior: xr.Dataset) -> xr.Dataset:
        """Each scalar's draws spread out to its design-based variance. They serve summaries only."""
        changed = {}
        for name, variable in without_persons(posterior).data_vars.items():
            draws = variable.to_numpy()
            ends = (
                links for end, links in _LINKS.items() if str(name).endswith(end) and "log" not in str(name)
            )
            link, inverse = next(ends, (np.asarray, np.asarray))
            with np.errstate(divide="ignore", invalid="ignore"):  # known values at the ends of a range
                free = link(draws)
                centre = free.mean(axis=(0, 1))
                wider = inverse(centre + np.sqrt(self.effects(free)) * (free - centre))
            kept = (np.ptp(draws, axis=(0, 1)) == 0) | ~np.isfinite(centre)
            changed[name] = variable.copy(data=np.where(kept, draws, wider))
        return posterior.assign(changed)


def products(
    blocks: Iterable[NDArray], weights: NDArray, unit: NDArray, stratum: NDArray
) -> tuple[NDArray, NDArray]:
    """`of_design` and `of_model`, from blocks of draws x persons who are in the order of their units.

    Units count as drawn with replacement within their strata.
    """
    sizes = np.bincount(stratum)
    factor, design, model = sizes / (sizes - 1), np.zeros(()), np.zeros(())
    sums, unfinished = np.zeros((len(sizes), 1)), np.zeros(1)
    for rows, logs in _centred(blocks):
        weighted = weights[rows, None] * logs
        model = model + _across_halves(weighted, logs)
        units, starts = np.unique(unit[rows], return_index=True)
        totals = np.add.reduceat(weighted, starts)
        totals[0] += unfinished
        goes_on = rows.stop < len(unit) and unit[rows.stop] == units[-1]
        unfinished = totals[-1] * goes_on
        totals[-1] -= unfinished
        design = design + _across_halves(factor[stratum[units], None] * totals, totals)
        sums = sums + np.zeros(logs.shape[1])
        np.add.at(sums, stratum[units], totals)
    whole, count = sums.sum(axis=0, keepdims=True), len(weights)
    design = design - _across_halves(sums / (sizes - 1)[:, None], sums)
    return design, (model - _across_halves(whole, whole) / weights.sum()) * count / (count - 1)


def _centred(blocks: Iterable[NDArray]) -> Iterator[tuple[slice, NDArray]]:
    first = 0
    for block in blocks:
        yield slice(first, first := first + block.shape[1]), (block - block.mean(axis=0)).T


def _across_halves(left: NDArray, right: NDArray) -> NDArray:
    half = left.shape[1] // 2
    return left[:, :half].T @ right[:, half:]
