"""Draws as labelled tables, their convergence, and their storage."""

import sys

from irtempo.fit.convergence import Convergence
from irtempo.fit.fit import Fit
from irtempo.fit.storage import load
from irtempo.slips import FitPackage

__all__ = ["Convergence", "Fit", "load"]

sys.modules[__name__].__class__ = FitPackage
