"""Scales: score tables, decisions at cut scores, and linking and equating from year to year."""

from irtempo.scales.conversion import score_table
from irtempo.scales.decisions import classification
from irtempo.scales.equating import equate
from irtempo.scales.linking import Link, link

__all__ = ["Link", "classification", "equate", "link", "score_table"]
