"""Adaptive tests: how evenly a bank is used, and what GMIT's settings trade against each other."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from irtempo.errors import listed
from irtempo.plots import style
from irtempo.plots.style import panels, styled, text

if TYPE_CHECKING:
    from irtempo.cat import Simulation

_CRITERIA = {
    "ability_rmse": "RMSE of ability",
    "speed_rmse": "RMSE of speed",
    "time_mean": "Mean test time (seconds)",
    "time_sd": "SD of test time (seconds)",
    "overlap_mean": "Mean overlap (share of items)",
    "overlap_sd": "SD of overlap (share of items)",
}


@styled
def exposure(*simulations: "Simulation") -> Figure:
    """The share of tests that held each item, most used first, for one or more results of `cat.simulate`."""
    from irtempo.cat import Simulation  # it loads numba, which the other plots do without

    if not simulations or not all(isinstance(one, Simulation) for one in simulations):
        raise TypeError("Pass one or more results of irt.cat.simulate.")
    figure, (ax,) = panels()
    looks = zip(simulations, cycle(style.COLOURS), cycle(style.DASHES))
    for simulation, colour, dash in looks:
        rates = simulation.exposure.sort_values(ascending=False)
        ranks, few = np.arange(1, len(rates) + 1), len(rates) <= style.MOST_LABELS
        name = f"{text(simulation.rule, 30)}: {simulation.criteria['unused_share']:.0%} of items unused"
        ax.plot(ranks, rates, dash, marker="o" * few, color=colour, label=name)
        if few and len(simulations) == 1:
            ax.set_xticks(ranks, [text(label, 12) for label in rates.index], rotation=90)
    ax.axhline(simulations[0].exposure.mean(), color=style.GREY, linewidth=0.8, label="Even use")
    ax.set(xlabel="Items, from most used to least", ylabel="Exposure (share of tests)", ylim=(-0.02, 1.02))
    style.percent_axis(ax.yaxis)
    ax.legend(loc="upper right")
    return figure


@styled
def trade_off(
    tuning: pd.DataFrame, others: pd.DataFrame | None = None, *, criteria: Sequence[str] | None = None
) -> Figure:
    """Each criterion against GMIT's `v`, with a curve for each `w` and a star on the best setting.

    Parameters
    ----------
    tuning
        From `irtempo.cat.tune`.
    others
        From `irtempo.cat.compare`: rules to draw as level lines.
    criteria
        The columns to show. By default the six that `tune` ranks by.
    """
    if not isinstance(tuning, pd.DataFrame) or list(tuning.index.names) != ["v", "w"]:
        raise TypeError("Pass the table from irt.cat.tune, which is indexed by v and w.")
    names = list(_CRITERIA if criteria is None else criteria)
    if not names or set(names) - set(tuning.columns):
        raise ValueError(f"Choose criteria from {listed(tuning.columns, 12)}.")
    figure, axes = panels(len(names), 3 if len(names) > 4 else 2, 2.2, margin=0.8, sharex=True)
    for ax, name in zip(axes, names, strict=True):
        curves = tuning[name].sort_index().groupby("w")
        for (w, curve), colour, marker in zip(curves, cycle(style.COLOURS), cycle(style.MARKERS)):
            v = curve.index.get_level_values("v")
            ax.plot(v, curve, marker=marker, color=colour, ms=3, linewidth=1, label=f"w = {w:g}")
        levels = {} if others is None else others[name]
        for (rule, level), dash in zip(levels.items(), cycle([*style.DASHES[1:], "-"])):
            ax.axhline(level, color=style.INK, linestyle=dash, linewidth=0.8, label=text(rule))
        if "omega" in tuning:
            best = tuning["omega"].idxmin()
            words = "Best: v = {:g}, w = {:g}".format(*best)
            ax.plot(best[0], tuning.loc[best, name], "*", color=style.INK, ms=10, label=words)
        ax.set_title(_CRITERIA.get(name, style.in_words(name).capitalize()))
    figure.supxlabel("GMIT's v")
    style.legend(figure)
    return figure
