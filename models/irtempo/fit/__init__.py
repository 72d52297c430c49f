"""Draws as labelled tables, their convergence, and their storage."""

from irtempo.fit.convergence import Convergence
from irtempo.fit.fit import Fit
from irtempo.fit.storage import load

__all__ = ["Convergence", "Fit", "load"]
