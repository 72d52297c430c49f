"""The review of security: persons, pairs and items that stand out."""

from matplotlib.figure import Figure

from irtempo.checks import Check, Checks
from irtempo.plots import style
from irtempo.plots.sources import result_of
from irtempo.plots.style import NothingToPlot, panels, styled


@styled
def cases(results: Checks) -> Figure:
    """Everybody's pace and mean response, with the cases of `checks.review_security` marked."""
    listed, table = result_of(results, "cases").table, result_of(results, "fast_and_right").table
    table = table.assign(flagged=table.index.isin(listed.index), rank=listed["rank"]).sort_values("rank")
    figure, (ax,) = panels(height=4.0)
    ax.set(xlabel="Time taken, as a share of the usual", ylabel="Mean response")
    style.reference(ax, x=1)
    style.percent_axis(ax.xaxis)
    style.flagged_points(ax, table, "time_share", "mean_response", "Worth a look; no proof", most=3)
    style.legend(figure)
    return figure


@styled
def similarity(results: Check | Checks) -> Figure:
    """The closest pairs, by the likeness of their answers and of their times."""
    table = result_of(results, "similarity").table
    names = {
        "answer_z": "Likeness of answers (normal score)",
        "time_z": "Likeness of times (normal score)",
        "matches": "Identical answers",
        "time_correlation": "Correlation of time residuals",
    }
    x, y = [name for name in names if name in table and table[name].notna().any()][:2]
    figure, (ax,) = panels(height=4.0)
    ax.set(xlabel=names[x], ylabel=names[y], title=f"The {len(table):,} closest pairs")
    table = table.set_axis([f"{one}, {other}" for one, other in table.index])
    style.flagged_points(ax, table, x, y, "Worth a look; no proof", most=8)
    style.legend(figure)
    return figure


@styled
def compromised_items(results: Check | Checks) -> Figure:
    """What the class that the search found gains on each item."""
    result = result_of(results, "compromised_items")
    if result.flags.empty:
        raise NothingToPlot("No item stands out, so there is no class of persons to show.")
    names = {"speed_gain": "Gain in speed", "score_gain": "Gain in points", "z": "Normal score"}
    x, y = [name for name in names if name in result.table][:2]
    figure, (ax,) = panels(height=4.0)
    ax.set(xlabel=names[x], ylabel=names[y])
    style.reference(ax, 0, 0)
    style.flagged_points(ax, result.table.sort_values("z", ascending=False), x, y, "Flagged")
    style.legend(figure)
    return figure
