"""Persons: their scores, ability against speed, and the record behind one person's flags."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from irtempo import checks
from irtempo.checks.subject import Source
from irtempo.data import ResponseData, Status
from irtempo.fit import Fit
from irtempo.plots import style
from irtempo.plots.style import NothingToPlot, panels, styled

MOST_POINTS = 3000
"""More persons are counted in cells, as their points would hide each other."""


@styled
def scores(fit: Fit, dimension: str | None = None) -> Figure:
    """Each person's score, which rests on responses alone, with its 95% range.

    Up to 50 persons are named. With several abilities, `dimension` names one; by default the first.
    """
    column = _column(fit, "score", dimension)
    table = fit.persons.dropna(subset=column).sort_values(column, ascending=False, kind="stable")
    figure, ax = style.intervals(table, column, "Persons")
    ax.axvline(table[column].mean(), color=style.GREY, linewidth=0.8, zorder=1, label="Average")
    ax.set_xlabel(f"{style.in_words(column).capitalize()} (ability scale), with 95% range")
    style.legend(figure)
    return figure


@styled
def ability_speed(fit: Fit, dimension: str | None = None) -> Figure:
    """Each person's score against their speed, with the model's correlation between persons.

    The score is ability from responses alone: the joint `ability` borrows from speed, and would overstate the
    link. Rapid guesses that were set aside count in neither. With several abilities, `dimension` names one;
    by default the first.
    """
    column = _column(fit, "score", dimension)
    if "speed" not in fit.persons:
        raise NothingToPlot("This fit has no times, and so no speeds.")
    column = f"moderated_{column}" if fit.guesses and fit.guesses.allowed_for else column
    points = fit.persons.loc[fit.persons["times"] > 0, [column, "speed"]].dropna()
    if points.empty:
        raise NothingToPlot("Nobody has both responses and times.")
    figure, (ax,) = panels(height=4.0)
    x, y = points[column], points["speed"]
    if len(points) > MOST_POINTS:
        shades = LinearSegmentedColormap.from_list("persons", ["#d5e9f5", style.BLUE, "#00243a"])
        cells = ax.hexbin(x, y, gridsize=45, mincnt=1, bins="log", cmap=shades, linewidths=0, rasterized=True)
        figure.colorbar(cells, label="Persons", format=LogFormatter())
    else:
        dense = len(points) > style.MOST_SHAPES
        ax.plot(x, y, "o", color=style.BLUE, alpha=0.4 if dense else 0.9, mew=0, rasterized=dense)
    if len(points) <= style.MOST_LABELS:
        named = style.outermost(points)
        style.name_points(ax, named[column], named["speed"], named.index)
    if "ability, speed" in fit.correlations.index:
        mean, _, low, high = fit.correlations.loc["ability, speed"]
        ax.set_title(f"Correlation of ability and speed: {mean:.2f} (95% interval {low:.2f} to {high:.2f})")
    ax.set(
        xlabel=f"Ability ({style.in_words(column)} from responses alone)", ylabel="Speed (higher is faster)"
    )
    return figure


@styled
def person(source: Source, label: Any, data: ResponseData | None = None) -> Figure:
    """One person's times and answers, in the order given, beside what their other ones predict.

    This is the evidence behind a flag, from `irtempo.checks.residuals`. It does not show a cause.

    Parameters
    ----------
    source, data
        A fit; or a bank, or a fit, with other data.
    label
        The person.
    """
    record = checks.residuals(source, data, person=label)
    record = record.assign(place=np.arange(1, len(record) + 1))
    sides = [
        draw
        for draw, column in ((_times, "seconds"), (_answers, "response"))
        if f"expected_{column}" in record and record[column].notna().any()
    ]
    if not sides:
        raise NothingToPlot(f"The person '{label}' has no answers or times to set against the model.")
    figure, axes = panels(len(sides), 1, 1.6, margin=1.0, sharex=True)
    for ax, draw in zip(axes, sides, strict=True):
        draw(ax, record)
    axes[0].set_title(f"Record of {style.text(label, 60)}", fontweight="bold")
    if len(record) <= style.MOST_LABELS:
        names = [style.text(item, 12) for item in record.index]
        axes[-1].set_xticks(record["place"], names, rotation=90 * (len(names) * max(map(len, names)) > 70))
    axes[-1].set_xlabel("Item, in the order given")
    style.legend(figure)
    return figure


def _times(ax: Axes, record: pd.DataFrame) -> None:
    late = record["status"] == Status.TIMED_OUT.label
    kinds = {"Observed": ~record["rapid"] & ~late, "Rapid": record["rapid"], "Timed out": late}
    _against_expected(ax, record, "seconds", kinds)
    ax.set_ylabel("Time (seconds)")
    style.seconds_axis(ax, "y")


def _answers(ax: Axes, record: pd.DataFrame) -> None:
    rapid = record.get("rapid", pd.Series(False, record.index))
    _against_expected(ax, record, "response", {"Observed": ~rapid, "Rapid": rapid})
    values = record[["response", "expected_response"]]
    lowest, highest = np.floor(values.min(axis=None)), np.ceil(values.max(axis=None))
    if lowest >= 0 and highest <= 1:
        ax.set_yticks([0, 1], ["wrong", "right"])
    else:
        ax.set_yticks(np.arange(lowest, highest + 1, 1 + (highest - lowest) // 8))
    ax.set_ylabel("Response")


def _against_expected(ax: Axes, record: pd.DataFrame, column: str, kinds: dict[str, pd.Series]) -> None:
    size, expected = 5 if len(record) <= style.MOST_LABELS else 2.5, record[f"expected_{column}"]
    ax.vlines(record["place"], expected, record[column], color="#c8c8c8", linewidth=size / 5)
    ax.plot(record["place"], expected, "_", color=style.INK, markersize=1.5 * size, label="Expected")
    for (name, chosen), colour, marker in zip(kinds.items(), style.COLOURS, "ov^", strict=False):
        if len(rows := record[chosen.to_numpy()]):
            ax.plot(rows["place"], rows[column], marker, color=colour, markersize=size, label=name)


def _column(fit: Fit, name: str, dimension: str | None) -> str:
    if fit.model.response is None:
        raise NothingToPlot("This fit has no responses, and so no scores.")
    known = fit.model.dimensions
    if dimension is not None and dimension not in known:
        raise ValueError(
            f"The model has no dimension '{dimension}'; it has {', '.join(known) or 'only one'}."
        )
    return f"{name}_{dimension or known[0]}" if known else name
