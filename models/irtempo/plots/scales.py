"""Information, score tables, links and equating."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from irtempo.bank import ItemBank
from irtempo.bank.form import Form
from irtempo.errors import DataError
from irtempo.fit import Fit
from irtempo.plots import style
from irtempo.plots.sources import bank_of
from irtempo.plots.style import NothingToPlot, panels, styled
from irtempo.scales import Link

_MOST_POINTS = 3000


@styled
def information(
    source: Fit | ItemBank, items: Any = None, *, scores: pd.DataFrame | None = None, curves: bool = True
) -> Figure:
    """A form's information and standard error against ability, with the bank's cuts.

    Parameters
    ----------
    items
        The labels of a form; by default all items.
    scores
        Persons, whose `score_sd` is drawn against their `score`; by default those of a fit.
    curves
        With False, only the persons are drawn. So they are where terms leave the items no single curves.
    """
    bank = source.bank() if isinstance(source, Fit) else bank_of(source)
    if bank.response is None or bank.dimensions:
        raise NothingToPlot("A curve of information needs responses, and a model with a single ability.")
    scores = source.persons if scores is None and isinstance(source, Fit) else scores
    chosen, table, reason = bank if items is None else bank.subset(items), None, "There is nothing to draw."
    try:
        table = Form.of(chosen, None, "A curve of information").bank.information() if curves else None
    except DataError as refusal:
        reason = str(refusal)
    if table is None and scores is None:
        raise NothingToPlot(reason)
    figure, axes = panels(1 if table is None else 2, 2, height=3.0, sharex=True)
    errors = axes[-1]
    if scores is not None:
        some = scores.iloc[:: 1 + len(scores) // _MOST_POINTS]
        look: dict[str, Any] = {
            "color": style.ORANGE,
            "ms": 2.5,
            "mew": 0,
            "rasterized": len(some) > style.MOST_SHAPES,
        }
        errors.plot(some["score"], some["score_sd"], "o", label="Persons", **look)
    top = 0.0 if scores is None else 1.15 * np.nan_to_num(scores["score_sd"].max())
    if table is not None:
        axes[0].plot(table.index, table["information"], color=style.BLUE)
        axes[0].set(ylabel="Test information", ylim=(0, None))
        errors.plot(table.index, table["standard_error"], color=style.BLUE, label="From the information")
        top = max(top, 3 * table["standard_error"].min())
    errors.set(ylabel="Standard error", ylim=(0, top if 0 < top < np.inf else None))
    for ax in axes:
        ax.set_xlabel("Ability")
        for (level, cut), dash in zip(bank.cuts.items(), cycle(style.DASHES[1:])):
            ax.axvline(cut, color=style.INK, linestyle=dash, linewidth=0.8, label=f"Cut: {style.text(level)}")
    style.legend(figure)
    return figure


@styled
def score_table(source: Fit | ItemBank, items: Any = None) -> Figure:
    """For each number right on a form: its share of the population, what is reported, and its error."""
    bank = source.bank() if isinstance(source, Fit) else bank_of(source)
    table = bank.score_table(items)
    figure, (shares, reported, errors) = panels(3, height=1.9, margin=0.4, sharex=True)
    levels = table.groupby("level", observed=True) if "level" in table else [(None, table)]
    for k, (level, rows) in enumerate(levels):
        label = None if level is None else f"{style.text(level)} ({rows['share'].sum():.0%})"
        edges = np.append(rows.index, rows.index[-1] + 1) - 0.5
        shares.stairs(
            rows["share"],
            edges,
            fill=True,
            color=(style.GREY, *style.COLOURS)[(k + (level is None)) % 7],
            label=label,
        )
        for ax in (reported, errors) if k else ():
            style.reference(ax, x=edges[0])
    shares.set_ylabel("Share of persons")
    style.percent_axis(shares.yaxis)
    name = "scale_score" if "scale_score" in table else "score"
    reported.fill_between(
        table.index,
        table[f"{name}_low"],
        table[f"{name}_high"],
        color=style.SKY,
        alpha=0.35,
        lw=0,
        label="95% interval",
    )
    reported.plot(table.index, table[name], color=style.BLUE)
    reported.set_ylabel("Scale score" if name == "scale_score" else "Ability")
    errors.plot(table.index, table["number_right_sem"], color=style.BLUE)
    errors.set(xlabel="Number right", ylabel="Error of number right", ylim=(0, None))
    style.legend(figure)
    return figure


@styled
def anchors(link: Link) -> Figure:
    """Each common item's shift after linking, against its old value. Those left out are named."""
    table = link.anchors
    places = [name for name in table if name.startswith("old_")]
    words = [name.removesuffix("_z") for name in table if name.endswith("_z")]
    figure, axes = panels(len(words), 2, height=3.3)
    for ax, place, word in zip(axes, places, words, strict=True):
        x, y = np.exp(table[place]) if word == "time" else table[place], table[f"{word}_shift"]
        few, reach = len(table) <= style.MOST_LABELS, 1.96 * table[f"{word}_shift_sd"]
        if few and reach.notna().any():
            ax.vlines(x, y - reach, y + reach, color=style.SKY, alpha=0.6, label="95% interval")
        for rows, mark, colour, label in (
            (table["used"], "o", style.BLUE, "Used"),
            (~table["used"], "s", style.RED, "Left out"),
        ):
            if rows.any():
                ax.plot(
                    x[rows],
                    y[rows],
                    mark,
                    color=colour,
                    mew=0,
                    label=label,
                    rasterized=len(x) > style.MOST_SHAPES,
                )
        style.reference(ax, y=0)
        if word == "time":
            ax.set(
                xlabel="Typical time in the old bank (seconds)", ylabel="Shift in time (positive is longer)"
            )
            style.seconds_axis(ax, "x")
        else:
            ax.set(xlabel="Difficulty in the old bank", ylabel="Shift in difficulty (positive is harder)")
        named = y[table["note"].isin(["excluded", f"drifted in {word}"])].dropna()
        style.name_points(ax, x[named.index], named, named.index)
    style.legend(figure)
    return figure


@styled
def equating(table: pd.DataFrame) -> Figure:
    """What a table from `irtempo.equate` or `Link.equate` adds to each number right."""
    figure, (ax,) = panels(height=3.2)
    totals = table.index.to_numpy()
    true, observed = (table[name] - totals for name in ("true_score", "observed_score"))
    if "true_score_sd" in table:
        reach = 1.96 * table["true_score_sd"]
        ax.fill_between(
            totals,
            true - reach,
            true + reach,
            color=style.SKY,
            alpha=0.35,
            lw=0,
            label="95% interval of the link",
        )
    ax.plot(totals, true, color=style.BLUE, label="True scores")
    ax.plot(totals, observed, "--", color=style.RED, label="Observed scores")
    style.reference(ax, y=0)
    ax.set(xlabel="Number right on the new form", ylabel="Points to add for the reference form")
    style.legend(figure)
    return figure
