"""A fit, a bank or a study as one HTML page: the findings, then the tables and figures behind them."""

from irtempo.reporting.candidates import candidate_report
from irtempo.reporting.page import report

__all__ = ["candidate_report", "report"]
