"""Items: where they lie, and whether answers follow their curves."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from irtempo import checks as checking
from irtempo.bank import ItemBank
from irtempo.checks import Checks, Verdict
from irtempo.data import ResponseData
from irtempo.data.labels import select
from irtempo.fit import Fit
from irtempo.plots import style
from irtempo.plots.sources import bank_of
from irtempo.plots.style import NothingToPlot, panels, styled

ALL_CURVES, WORST_CURVES, MOST_CURVES = 20, 12, 60
"""All curves of a short test are shown, and the worst of a long one; more than the most are refused."""

_DIFFICULTY = "Difficulty (ability scale; higher is harder)"
_SECONDS = "Median time at average speed (seconds)"


@styled
def item_map(source: Fit | ItemBank) -> Figure:
    """Each item's difficulty against its typical time; with responses alone or times alone, that one ranked.

    Of more than 50 items only the outermost are labelled.
    """
    bank = bank_of(source)
    table, sides = source.items, {}
    if bank.response and bank.scored.any():
        sides["x"] = table[bank.response.location]
    if bank.time and bank.timed.any():
        sides["y"] = pd.Series(bank.time.quantile(bank.parameters, bank.cohort.speed_mean, 0.5), bank.labels)
    if (points := pd.DataFrame(sides).dropna()).empty:
        raise NothingToPlot("No item has all the parameters that a map needs.")
    ends = pd.DataFrame(index=points.index)
    for end in ("_low", "_high") if bank.response and "x" in sides else ():
        ends[f"x{end}"] = table.get(f"{bank.response.location}{end}", points["x"])  # type: ignore[union-attr]
    if len(sides) == 1:
        return _ranked(points.join(ends), *sides)

    figure, (ax,) = panels(height=4.2)
    few = len(points) <= style.MOST_LABELS
    if few and isinstance(source, Fit):
        ax.hlines(
            points["y"], ends["x_low"], ends["x_high"], color=style.SKY, alpha=0.45, label="95% interval"
        )
    dense = len(points) > style.MOST_SHAPES
    ax.plot(points["x"], points["y"], "o", color=style.BLUE, alpha=1 if few else 0.5, mew=0, rasterized=dense)
    ax.set(xlabel=_DIFFICULTY, ylabel=_SECONDS)
    style.seconds_axis(ax, "y")
    named = points.loc[style.outermost(points.assign(y=np.log(points["y"]))).index]
    style.name_points(ax, named["x"], named["y"], named.index)
    style.legend(figure)
    return figure


def _ranked(table: pd.DataFrame, side: str) -> Figure:
    if side == "y":
        table = table.assign(y_low=table["y"], y_high=table["y"])
    figure, ax = style.intervals(table.sort_values(side, ascending=False), side, "Items")
    ax.set_xlabel(_DIFFICULTY if side == "x" else _SECONDS)
    return figure


@styled
def item_curves(
    source: Fit | ItemBank,
    data: ResponseData | None = None,
    *,
    items: Any = None,
    checks: Checks | None = None,
) -> Figure:
    """Each item's expected response, with the observed means in groups of like ability.

    Bars reach two standard errors either way, so most should cross the curve.

    Parameters
    ----------
    source, data
        A fit; or a bank, or a fit, with other data. A bank alone gives the curves alone.
    items
        Labels, at most 60. By default all of up to 20 items, and otherwise the 12 that fit worst.
    checks
        The result of `irtempo.checks.run_all` for the same source and data, to save running a check again.
    """
    bank = bank_of(source)
    if bank.response is None or bank.dimensions or not bank.scored.any():
        raise NothingToPlot("Item curves need responses, and a model with a single ability.")
    curves, fit = checking.item_curves(source if isinstance(source, Fit) else bank), None
    if isinstance(source, Fit) or data is not None:
        fit = checking.response_item_fit(source, data) if checks is None else checks["response_item_fit"]
        fit = None if fit.verdict is Verdict.NOT_CHECKED else fit
    labels = _chosen(bank, items, None if fit is None else fit.table["z"])

    top = int(bank.categories.max()) - 1
    columns = 5 if len(labels) > WORST_CURVES or len(labels) % 5 == 0 else 4
    height = 1.3 if len(labels) > columns else 2.2
    figure, axes = panels(len(labels), columns, height, margin=0.6, sharex=True, sharey=True)
    for ax, label in zip(axes, labels, strict=True):
        ax.plot(curves.index, curves[label], color=style.BLUE, label="Model")
        flagged = fit is not None and label in fit.flags.index
        ax.set_title(style.text(label, 10 if flagged else 18) + " (misfit)" * flagged)
        if fit is not None and label in (groups := fit.details["groups"]).index:
            points, colour = groups.loc[label], style.RED if flagged else style.INK
            ax.vlines(
                points["ability"],
                *(points["observed"] + side * points["expected_sd"] for side in (-2, 2)),
                color=colour,
                linewidth=0.8,
            )
            kind = "Observed, of a flagged item" if flagged else "Observed, with 2 standard errors"
            ax.plot(points["ability"], points["observed"], "os"[flagged], color=colour, ms=3, label=kind)
    axes[0].set_ylim(bank.lowest_code - 0.04 * top, bank.lowest_code + 1.04 * top)
    axes[0].set_yticks(bank.lowest_code + np.linspace(0, top, 3))
    figure.supxlabel("Ability")
    figure.supylabel("Share right" if (top, bank.lowest_code) == (1, 0) else "Mean response")
    style.legend(figure)
    return figure


def _chosen(bank: ItemBank, items: Any, misfit: pd.Series | None) -> pd.Index:
    if items is not None:
        labels = bank.labels[select([items] if np.isscalar(items) else items, bank.labels, "items")]
        if not 0 < len(labels) <= MOST_CURVES:
            raise ValueError(f"Choose from 1 to {MOST_CURVES} items for one figure, not {len(labels):,}.")
        return labels
    labels = bank.labels[bank.scored]
    if len(labels) <= ALL_CURVES:
        return labels
    return labels[:WORST_CURVES] if misfit is None else misfit.dropna().nlargest(WORST_CURVES).index
