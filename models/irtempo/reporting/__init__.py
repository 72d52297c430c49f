"""A fit as one HTML page: findings in plain words, then the tables and figures behind them."""

from irtempo.reporting.page import report

__all__ = ["report"]
