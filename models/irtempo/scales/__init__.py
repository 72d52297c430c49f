"""Scales: score tables, decisions at cut scores, and linking and equating from year to year."""

from irtempo.scales.conversion import score_table
from irtempo.scales.decisions import classification

__all__ = ["classification", "score_table"]
