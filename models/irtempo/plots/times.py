"""Times: their distributions and residuals against the model, and the total against a limit."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy import special

from irtempo import checks as checking
from irtempo import timing
from irtempo.bank import ItemBank
from irtempo.bank.item_times import pressure_warning
from irtempo.checks import Check, Checks, Subject
from irtempo.checks.subject import Source
from irtempo.data import ResponseData
from irtempo.data.totals import Pressure, time_taken
from irtempo.fit import Fit
from irtempo.plots import style
from irtempo.plots.sources import bank_of, outcome
from irtempo.plots.style import NothingToPlot, panels, styled
from irtempo.timing.limits import log_limit, pressure_noted
from irtempo.timing.recorded import why_no_total

_RISKS = special.ndtr(np.linspace(2.6, -2.6, 41))
_MOST_ANSWERS = 12


@styled
def time_distributions(fit: Fit, *, checks: Checks | None = None) -> Figure:
    """The times of each kind of answer, beside those in data simulated from the fit.

    `checks` is as in `item_curves`.
    """
    table = outcome(checking.posterior_predictive, fit, None, checks).details.get("times")
    if table is None or fit.model.time is None:
        raise NothingToPlot("This fit has no times to compare.")
    answers = list(table.groupby("answer", sort=False))[:_MOST_ANSWERS]
    figure, axes = panels(len(answers), 3, 2.0, margin=0.6, sharex=True, sharey=True)
    for ax, (answer, rows) in zip(axes, answers, strict=True):
        seconds, band = rows.index.get_level_values("seconds"), rows[["predicted_low", "predicted_high"]]
        ax.fill_between(
            seconds, *band.to_numpy().T, color=style.SKY, alpha=0.5, linewidth=0, label="Model, 95% band"
        )
        ax.plot(seconds, rows["observed"], "o-", color=style.INK, ms=2.5, linewidth=0.9, label="Observed")
        ax.set_title(f"{answer}".capitalize() + " answers" * (answer in ("right", "wrong", "all")))
    style.seconds_axis(axes[0], "x")
    style.percent_axis(axes[0].yaxis)
    figure.supxlabel("Time (seconds)")
    figure.supylabel("Share of times")
    style.legend(figure)
    return figure


@styled
def time_residuals(
    source: Source, data: ResponseData | None = None, *, checks: Checks | None = None
) -> Figure:
    """Three assumptions about times, a panel each, as far as the data can test them.

    Each item's residuals should be normal; slow answers should be no better or worse than the model expects;
    and speed should stay level through the test. The parameters are as in `item_curves`.
    """
    subject, found, reason = Subject.of(source, data), [], ""
    for check, draw in (
        (checking.time_item_fit, _quantiles),
        (checking.conditional_independence, _pace),
        (checking.speed_trend, _trend),
    ):
        try:
            result = outcome(check, subject, None, checks)
        except NothingToPlot as error:
            reason = reason or str(error)
        else:  # a trend that the items have absorbed would be drawn level, whatever it was
            found += [(draw, result)] * (not np.isnan(result.statistics.get("change", 0)))
    if not found:
        raise NothingToPlot(reason)
    figure, axes = panels(len(found), 3, 2.9)
    for ax, (draw, result) in zip(axes, found, strict=True):
        draw(ax, result)
    style.legend(figure)
    return figure


def _quantiles(ax: Axes, result: Check) -> None:
    lines = result.details["quantiles"][["expected", "observed"]].groupby("item", sort=False)
    alpha, flags = float(np.clip(3 / np.sqrt(len(lines)), 0.1, 0.7)), set(result.flags.index)
    for flagged, colour, dash, name in (
        (False, style.BLUE, "-", "Item"),
        (True, style.RED, "--", "Flagged item"),
    ):
        if chosen := [rows.to_numpy() for item, rows in lines if (item in flags) == flagged]:
            drawn = LineCollection(chosen, colors=colour, linestyles=dash, linewidths=0.7, alpha=alpha)
            ax.add_collection(drawn).set_rasterized(len(lines) > style.MOST_LABELS)
            ax.plot([], [], dash, color=colour, linewidth=0.9, label=name)
    ax.plot([-2.4, 2.4], [-2.4, 2.4], color=style.INK, linewidth=1.1, label="Model")
    ax.set(title="Shape of residuals", xlabel="Normal quantile", ylabel="Time residual (SDs)")


def _pace(ax: Axes, result: Check) -> None:
    table = result.details["pace"].dropna()
    gap = table["observed"] - table["expected"]
    _against_zero(ax, table["residual"], gap, table["expected_sd"])
    ax.set(title="Answers by pace", xlabel="Time residual (SDs; slower →)", ylabel="Response less expected")


def _trend(ax: Axes, result: Check) -> None:
    table = result.details["positions"]
    _against_zero(ax, table.index, table["speed"], table["speed_sd"])
    ax.set(title="Speed through the test", xlabel="Position", ylabel="Speed less the person's own")


def _against_zero(ax: Axes, x: Any, y: Any, error: Any) -> None:
    ax.axhline(0, color=style.INK, linewidth=1.1)
    ax.errorbar(x, y, 2 * error, fmt="o", color=style.BLUE, ms=3, linewidth=0.9, label="Mean, with 2 SEs")


@styled
def total_time(source: Fit | ItemBank, limit: float | None = None, *, items: Any = None) -> Figure:
    """The share who have finished, against time: as the model has it and, for a fit, as recorded.

    Where the fit's persons had different items, or timed out at unknown limits, the model's total for all
    items describes nobody. Only the recorded times are then shown, unless `items` names a form.

    Parameters
    ----------
    limit
        The time allowed for the whole test, in seconds.
    items
        The labels of a form; by default all items.
    """
    bank = bank_of(source)
    if bank.time is None:
        raise NothingToPlot("Total time needs a model of times.")
    if limit is not None:
        log_limit(limit)
    taken = needed = None
    data = source.data if isinstance(source, Fit) and items is None else None
    hurried, bank = bool(pressure_warning(bank)), pressure_noted(bank)
    if data is not None:
        hurried |= Pressure.of(data, limit).ceiling is not None
        taken = time_taken(data)["seconds"].dropna().sort_values().to_numpy()
    if data is None or not why_no_total(bank, data):
        needed = timing.total_time(bank, _RISKS, items=items)["seconds"].to_numpy()
    longest = max(np.quantile(times, 0.995) for times in (taken, needed) if times is not None)
    unit, name = (60, "minutes") if longest > 180 else (1, "seconds")

    figure, (ax,) = panels(height=3.2)
    if needed is not None:
        words = "By the model, at the hurried pace" if hurried else "Time needed, by the model"
        ax.plot(needed / unit, 1 - _RISKS, color=style.BLUE, label=words)
    if taken is not None:
        ranks = np.unique(np.linspace(0, len(taken) - 1, 400).astype(int))
        x, y = np.r_[taken[0], taken[ranks]] / unit, np.r_[0, ranks + 1] / len(taken)
        ax.step(x, y, where="post", color=style.INK, linewidth=1, label="Time used, as recorded")
    if limit is not None:
        words = f"Limit: {limit / unit:,.4g} {name}"
        if needed is not None and not hurried:
            words += f" ({timing.time_risk(bank, limit, items=items):.0%} need longer)"
        ax.axvline(limit / unit, color=style.RED, linestyle="--", label=words)
    ax.set(xlim=(0, 1.08 * max(longest, limit or 0) / unit), ylim=(0, 1.02))
    ax.set(xlabel=f"Total time ({name})", ylabel="Share of persons done")
    style.percent_axis(ax.yaxis)
    style.legend(figure)
    return figure
