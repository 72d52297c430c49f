"""The posterior and its samplers: traces, correlations, and the agreement of two fits."""

import textwrap

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from irtempo.errors import counted
from irtempo.fit import Fit
from irtempo.fit.agreement import Agreement
from irtempo.fit.convergence import sizes_in_words
from irtempo.fit.covariances import covariance_draws
from irtempo.fit.summary import entry
from irtempo.plots import style
from irtempo.plots.style import NothingToPlot, in_words, panels, styled, text

MOST_DRAWS = 500
"""Longer chains are thinned for drawing."""


@styled
def traces(fit: Fit) -> Figure:
    """The chains of the person and item covariances, as in Figure 3 of van der Linden (2007).

    Chains that have converged overlap, and none drifts. For any other parameter use ArviZ on `fit.idata`.
    """
    draws = covariance_draws(fit)
    return _traces({textwrap.fill(in_words(name), 22): values for name, values in draws.items()}, columns=4)


@styled
def worst_traces(fit: Fit, count: int = 6) -> Figure:
    """The chains of the `count` parameters with the smallest effective sample size, bulk or tail."""
    draws = {}
    for _, row in fit.convergence.least_effective(count).iterrows():
        values = entry(fit.draws["posterior"].dataset, row.parameter, row.label)
        label = text(row.label if row.of_item else in_words(row.label), 36)
        draws[f"{in_words(row.parameter)}\n{label}\nR-hat {row.r_hat:.2f}, ESS {sizes_in_words(row)}"] = (
            values
        )
    return _traces(draws, columns=3, restarts=len(fit.convergence.history.restarts))


@styled
def correlations(fit: Fit) -> Figure:
    """The correlations of `fit.correlations`, with their 95% intervals."""
    if fit.correlations.empty:
        raise NothingToPlot("This fit estimates no correlation.")
    figure, ax = style.intervals(fit.correlations.rename(index=in_words), "correlation", "Pairs", longest=60)
    style.reference(ax, x=0)
    ax.set(xlim=(-1, 1), xlabel="Correlation, with 95% interval")
    return figure


@styled
def agreement(result: Agreement) -> Figure:
    """How far two fits differ in each parameter's mean and SD, from `irtempo.compare_samplers`.

    Differences are in units of Monte Carlo error, so about 95% should lie within the band.
    """
    if not isinstance(result, Agreement):
        raise TypeError(f"Pass the result of irt.compare_samplers, not {type(result).__name__}.")
    table = result.table
    row, names = table.index.get_level_values("parameter").factorize()
    height = row + np.random.default_rng(0).uniform(-0.3, 0.3, len(row)) * (np.bincount(row) > 1)[row]
    faulty = table.index.isin(result.faults.index)
    figure, axes = panels(2, 2, 1.2 + 0.27 * len(names), sharex=True, sharey=True)
    for ax, column, title in zip(axes, ("mean_z", "sd_z"), ("Posterior means", "Posterior SDs"), strict=True):
        z = table[column].to_numpy()
        ax.axvspan(-1.96, 1.96, color=style.SKY, alpha=0.2, linewidth=0, label="95% by chance")
        dense = len(z) > style.MOST_SHAPES
        ax.plot(z[~faulty], height[~faulty], ".", color=style.BLUE, alpha=0.6, rasterized=dense)
        if faulty.any():
            ax.plot(z[faulty], height[faulty], "x", color=style.RED, label="Disagrees", rasterized=dense)
        ax.set_title(title)
    axes[0].set_yticks(range(len(names)), map(in_words, names))
    axes[0].invert_yaxis()
    unsure = "" if result.mixed else "; unreliable, as a fit has not mixed"
    figure.supxlabel(f"First fit less second (Monte Carlo errors){unsure}")
    style.legend(figure)
    return figure


def _traces(draws: dict[str, NDArray], columns: int, restarts: int = 0) -> Figure:
    if not draws:
        raise NothingToPlot("This fit has no such chains to show.")
    figure, axes = panels(len(draws), columns, 1.45, margin=0.6, sharex=True)
    for ax, (name, chains) in zip(axes, draws.items(), strict=True):
        kept = np.arange(0, chains.shape[1], -(-chains.shape[1] // MOST_DRAWS))
        for number, chain in enumerate(chains):
            colour = style.COLOURS[number % len(style.COLOURS)]
            label = f"Chain {number + 1}" if len(chains) <= len(style.COLOURS) else None
            ax.plot(kept + 1, chain[kept], color=colour, linewidth=0.5, alpha=0.8, label=label)
        ax.set_title(name, fontsize=7.5)
        ax.locator_params(nbins=3)
    axes[0].xaxis.set_major_locator(MaxNLocator(3, integer=True))
    figure.supxlabel("Draw, after warm-up" + f" and {counted(restarts, 'restart')}" * bool(restarts))
    style.legend(figure)
    return figure
