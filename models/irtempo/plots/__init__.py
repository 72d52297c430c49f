"""Plots of fits, checks, time limits and adaptive tests, in one colour-blind-safe style.

Each function returns a matplotlib figure, which shows itself in a notebook and has `savefig`. None changes
matplotlib's settings or backend, or leaves a window open.
"""

from irtempo.plots.adaptive import exposure, trade_off
from irtempo.plots.items import item_curves, item_map
from irtempo.plots.persons import ability_speed, person, scores
from irtempo.plots.posterior import agreement, correlations, traces, worst_traces
from irtempo.plots.review import dif, item_review, local_dependence, wright_map
from irtempo.plots.scales import anchors, equating, information, score_table
from irtempo.plots.security import cases, compromised_items, similarity
from irtempo.plots.style import NothingToPlot
from irtempo.plots.times import time_distributions, time_residuals, total_time

__all__ = [
    "NothingToPlot",
    "ability_speed",
    "agreement",
    "anchors",
    "cases",
    "compromised_items",
    "correlations",
    "dif",
    "equating",
    "exposure",
    "information",
    "item_curves",
    "item_map",
    "item_review",
    "local_dependence",
    "person",
    "score_table",
    "scores",
    "similarity",
    "time_distributions",
    "time_residuals",
    "total_time",
    "traces",
    "trade_off",
    "worst_traces",
    "wright_map",
]
