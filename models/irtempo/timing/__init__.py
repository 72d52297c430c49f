"""Time limits, differential speededness and equally speeded forms and panels, from an item bank."""

from irtempo.data.totals import time_taken
from irtempo.timing.assembly import Forms, Panels, assemble, assemble_panels
from irtempo.timing.limits import person_risk, time_limit, time_risk, total_time
from irtempo.timing.speededness import Speededness, speededness

__all__ = [
    "Forms",
    "Panels",
    "Speededness",
    "assemble",
    "assemble_panels",
    "person_risk",
    "speededness",
    "time_limit",
    "time_risk",
    "time_taken",
    "total_time",
]
