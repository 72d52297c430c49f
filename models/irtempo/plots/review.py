"""The review of items: against the persons, in pairs and between groups."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from irtempo.bank import ItemBank
from irtempo.checks import Check, Checks, Subject
from irtempo.checks.estimates import Fitted
from irtempo.checks.subject import Source
from irtempo.data import ResponseData
from irtempo.plots import style
from irtempo.plots.sources import bank_of, result_of
from irtempo.plots.style import NothingToPlot, panels, styled

_MOST_GROUPS, _LINE = 6, 62
"""Groups in one figure, and characters in one row of a Wright map."""


@styled
def wright_map(source: Source, data: ResponseData | None = None) -> Figure:
    """The persons' abilities beside the items' difficulties, on one scale.

    Abilities are EAP estimates from the answers. A bank alone shows its population. Items are named where
    there is room, and counted otherwise.
    """
    bank = source.bank if isinstance(source, Subject) else bank_of(source)
    if bank.response is None or bank.dimensions or not bank.scored.any():
        raise NothingToPlot("A Wright map needs responses, and a model with a single ability.")
    difficulty = pd.Series(bank.parameters[bank.response.location], bank.labels).dropna().sort_values()
    if observed := not isinstance(source, ItemBank) or data is not None:
        subject = Subject.of(source, data)
        ability = Fitted.of(subject).ability[subject.cells.answer_counts > 0]
    else:
        ability = bank.cohort.draw(np.random.default_rng(0), 50_000)[0]
    centre, reach = ability.mean(), 5 * bank.cohort.ability_sd  # flat items can lie anywhere
    shown = difficulty.clip(centre - reach, centre + reach)
    edges = np.histogram_bin_edges(
        np.r_[np.quantile(ability, [0, 1] if observed else [0.001, 0.999]), shown], 30
    )
    middles, height = (edges[1:] + edges[:-1]) / 2, 0.9 * (edges[1] - edges[0])

    figure, (persons, items) = panels(2, 2, 5.0, sharey=True, width_ratios=[1, 2])
    counts = np.histogram(ability, edges)[0]
    persons.barh(middles, counts if observed else counts / len(ability), height, color=style.BLUE)
    persons.invert_xaxis()
    persons.set(xlabel="Persons" if observed else "Share of the population", ylabel="Ability and difficulty")
    band = np.digitize(shown, edges[1:-1])
    rows = {k: "  ".join(style.text(label, 14) for label in shown.index[band == k]) for k in np.unique(band)}
    if max(map(len, rows.values())) <= _LINE:
        for k, words in rows.items():
            items.text(0.01, middles[k], words, fontsize=7.5, va="center", color=style.INK)
        items.set(xticks=[], xlabel="Items")
    else:
        items.barh(middles, np.bincount(band, minlength=len(middles)), height, color=style.ORANGE)
        items.set_xlabel("Items")
    if beyond := int((shown != difficulty).sum()):
        items.set_title(f"The outer rows hold {beyond:,} that lie further out")
    return figure


@styled
def item_review(results: Check | Checks) -> Figure:
    """Each item's rest correlation against its mean response, from `checks.review_items`."""
    table = result_of(results, "item_review").table
    if "rest_correlation" not in table or (table := table.dropna(subset="rest_correlation")).empty:
        raise NothingToPlot("No item has a rest correlation.")
    figure, (ax,) = panels(height=4.0)
    style.reference(ax, y=0)
    ax.set(xlabel="Mean response", ylabel="Correlation with the rest score")
    style.flagged_points(ax, table.sort_values("rank"), "mean_response", "rest_correlation", "To look at")
    style.legend(figure)
    return figure


@styled
def local_dependence(results: Check | Checks) -> Figure:
    """For each pair of items, how much more their residuals correlate than the model has it."""
    table = result_of(results, "local_dependence").table
    labels, sides = table.index.levels[1], table.index.unique("side")
    figure, axes = panels(len(sides), 2, 3.6 if len(sides) > 1 else 5.0)
    reach = max(table["excess"].abs().quantile(0.999), 0.2)
    for ax, side in zip(axes, sides, strict=True):
        own, matrix = table.loc[side], np.full((len(labels), len(labels)), np.nan)
        one, other = (labels.get_indexer(own.index.get_level_values(level)) for level in (0, 1))
        matrix[one, other] = matrix[other, one] = own["excess"]
        image = ax.imshow(matrix, cmap="RdBu_r", vmin=-reach, vmax=reach, interpolation="nearest")
        ticks = np.arange(0, len(labels), -(-len(labels) // 20))
        ax.set_xticks(ticks, [style.text(label, 10) for label in labels[ticks]], rotation=90)
        ax.set_yticks(ticks, [style.text(label, 10) for label in labels[ticks]])
        ax.set_title(side.capitalize())
        ax.grid(False)
    figure.colorbar(image, ax=axes, shrink=0.7, label="Excess correlation")
    return figure


@styled
def dif(results: Check | Checks) -> Figure:
    """Each item's shifts in difficulty and in time, for the six groups with most flags.

    Without times the Mantel-Haenszel delta takes the second axis.
    """
    result = result_of(results, "dif")
    table, groups = result.table, result.details["groups"]
    names = {
        "difficulty_shift": "Shift in difficulty (higher is harder)",
        "time_shift": "Shift in time (higher is longer)",
        "mh_delta": "Mantel-Haenszel delta (lower is harder)",
        "z": "Normal score",
    }
    x, y = [name for name in names if name in table and table[name].notna().any()][:2]
    shown = groups.iloc[1:].sort_values("flags", ascending=False, kind="stable").index[:_MOST_GROUPS]
    figure, axes = panels(
        len(shown), 2, 3.6 if len(shown) == 1 else 2.9, margin=0.5, sharex=True, sharey=True
    )
    for ax in axes:
        ax.update_datalim(table[[x, y]].dropna().to_numpy())
    for ax, label in zip(axes, shown, strict=True):
        own = table.xs(label, level="group").sort_values("z", key=abs, ascending=False)
        style.reference(ax, 0, 0)
        style.flagged_points(ax, own, x, y, "Flagged", most=12 // min(len(shown), 2))
        ax.set_title(f"{style.text(label)} against {style.text(groups.index[0])}")
    figure.supxlabel(names[x])
    figure.supylabel(names[y])
    style.legend(figure)
    return figure
