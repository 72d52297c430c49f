"""The look that all plots share, and the pieces they are drawn from."""

from collections.abc import Callable, Iterable
from functools import wraps
from io import BytesIO
from typing import Any, Literal

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
COLOURS = BLUE, RED, GREEN, ORANGE, PURPLE, SKY
MARKERS = "os^Dv"
DASHES = "-", "--", ":", "-."
GREY, INK = "#8a8a8a", "#222222"

WIDTH = 7.2
"""Inches: the text width of a printed page."""

MOST_LABELS = 50
"""Rows or ticks that can each carry a label."""

MOST_SHAPES = 300
"""More marks than this are drawn as pixels, which keeps a vector file small."""

_SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # no axis lies on top, and looking for one is slow
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "figure.labelsize": 9,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.markersize": 4,
    "svg.fonttype": "none",
    "svg.hashsalt": "irtempo",
}


class NothingToPlot(ValueError):
    """A plot has no meaning for this model or these data. The message says why."""


class Plot(Figure):
    """A figure that shows itself in a notebook, whether or not pyplot is in use."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := BytesIO(), format="png", dpi=110)
        return image.getvalue()


def styled[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Run a function under the package's style, and give the user's settings back afterwards.

    A figure of an approximate fit or bank is marked as such.
    """

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        with matplotlib.style.context(_SETTINGS, after_reset=True):
            result = function(*args, **kwargs)
            sources = (*args, *kwargs.values())
            if isinstance(result, Figure) and any(getattr(x, "approximate", None) is True for x in sources):
                line = 0.16 / result.get_figheight()  # kept free below the panels
                result.set_layout_engine("constrained", rect=(0, line, 1, 1 - line))
                result.text(0.995, line / 4, "Approximate estimates", ha="right", fontsize=8, color=GREY)
            return result

    return run


def panels(
    count: int = 1, columns: int = 1, height: float = 3.6, *, margin: float = 0.0, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels in rows of `height` inches, with a `margin` for what all rows share."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Plot(figsize=(WIDTH, rows * height + margin), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in range(count, len(axes)):
        axes[spare].remove()
        axes[spare - columns].tick_params(labelbottom=True)
    for ax in axes[:count]:  # ticks are made on drawing, when the style is no longer in force
        ax.tick_params(which="both", labelsize=8, color=GREY)
        ax.grid(color="#ececec", linewidth=0.6)
        ax.spines[:].set_in_layout(False)  # they lie inside the labels, and are slow to measure
    return figure, axes[:count]


def legend(figure: Figure) -> None:
    """Explain each kind of mark once, above the panels."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if entries:
        figure.legend(entries.values(), entries, loc="outside upper center", ncols=min(len(entries), 4))


def text(label: object, most: int = 24) -> str:
    """A user's label, cut in the middle if it is long, and kept from being read as a formula.

    Examples
    --------
    >>> text("Reading, passage 2, question 11", most=13)
    'Readin…ion 11'
    """
    words = " ".join("".join(c if c.isprintable() else " " for c in str(label)).split())
    if len(words) > most:
        words = f"{words[: most // 2]}…{words[-((most - 1) // 2) :]}"
    return words.replace("$", r"\$")


def in_words(name: object) -> str:
    """A parameter's name with spaces."""
    return str(name).replace("_", " ")


def seconds_axis(ax: Axes, which: Literal["x", "y"]) -> None:
    """Make an axis logarithmic, with plain numbers. Call it after drawing."""
    (ax.set_xscale if which == "x" else ax.set_yscale)("log")
    axis = ax.xaxis if which == "x" else ax.yaxis
    low, high = axis.get_view_interval()
    steps = (1, 1.5, 2, 3, 5, 7) if high < 20 * low else (1, 2, 5) if high < 500 * low else (1,)
    axis.set_major_locator(ticker.MaxNLocator(6) if high < 3 * low else ticker.LogLocator(subs=steps))
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_locator(ticker.NullLocator())


def percent_axis(axis: Axis) -> None:
    """Show shares as percentages."""
    axis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")


def reference(ax: Axes, x: float | None = None, y: float | None = None) -> None:
    """Draw the lines against which values are read."""
    for line, value in (ax.axvline, x), (ax.axhline, y):
        if value is not None:
            line(value, color=GREY, linewidth=0.8, zorder=1)


def intervals(table: pd.DataFrame, column: str, unit: str, *, longest: int = 24) -> tuple[Figure, Axes]:
    """A point for `column` on a line from its `_low` to its `_high`, with the table's first row on top."""
    few, rows = len(table) <= MOST_LABELS, np.arange(1, len(table) + 1)
    figure, (ax,) = panels(height=0.9 + 0.17 * max(len(table), 4) if few else 3.6)
    kept = slice(None, None, -(-len(table) // 1000))
    middle, low, high = (table[column + end].to_numpy()[kept] for end in ("", "_low", "_high"))
    dense = len(table) > MOST_SHAPES
    ax.hlines(rows[kept], low, high, color=SKY, linewidth=2 if few else 0.7, rasterized=dense)
    ax.plot(middle, rows[kept], "o", color=BLUE, markersize=4 if few else 1.5, rasterized=dense)
    if few:
        ax.set_yticks(rows, [text(label, longest) for label in table.index])
    else:
        ax.set_ylabel(f"{unit}, by rank")
        ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.set_ylim(len(table) + 0.7, 0.3)
    return figure, ax


def name_points(ax: Axes, x: Iterable[float], y: Iterable[float], labels: Iterable[object]) -> None:
    """Label points in turn, leaving out a label for which there is no room. Set the limits first."""
    ax.autoscale_view()
    size = np.array(ax.figure.bbox.size) / ax.figure.dpi * 72 * 0.8
    taken: list[tuple[float, float, float]] = []
    for point, label in zip(zip(x, y, strict=True), labels, strict=True):
        words = text(label, 16)
        left, bottom = (ax.transData - ax.transAxes).transform(point) * size
        width = 4.6 * len(words)
        for dx, dy in (3, 2), (-3 - width, 2), (3, -8), (-3 - width, -8):
            start, end, level = left + dx, left + dx + width, bottom + dy
            clear = all(end < a or start > b or abs(level - c) > 7.5 for a, b, c in taken)
            if clear and start > 0 and end < size[0]:
                taken.append((start, end, level))
                ax.annotate(words, point, (dx, dy), textcoords="offset points", fontsize=7.5, color=INK)
                break


def flagged_points(ax: Axes, table: pd.DataFrame, x: str, y: str, meaning: str, most: int = 15) -> None:
    """A point for each row. Those that are `flagged` have a mark of their own, and the first are named."""
    flags, rest = table[table["flagged"]].dropna(subset=[x, y]), table[~table["flagged"]]
    dense = len(table) > MOST_SHAPES
    ax.plot(rest[x], rest[y], "o", color=BLUE, alpha=0.35 if dense else 0.6, mew=0, rasterized=dense)
    if len(flags):
        ax.plot(flags[x], flags[y], "s", color=RED, mew=0, label=meaning, rasterized=len(flags) > MOST_SHAPES)
        name_points(ax, flags[x].iloc[:most], flags[y].iloc[:most], flags.index[:most])


def outermost(points: pd.DataFrame, most: int = 12) -> pd.DataFrame:
    """The rows to label, those far from the centre first: all of a few, and `most` of many."""
    distance = (((points - points.mean()) / points.std()) ** 2).sum(axis=1).to_numpy()
    return points.iloc[np.argsort(-distance)[: None if len(points) <= MOST_LABELS else most]]
