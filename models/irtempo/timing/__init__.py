"""Time limits, differential speededness and equally speeded forms, from an item bank."""

from irtempo.data.totals import time_taken
from irtempo.timing.assembly import Forms, assemble
from irtempo.timing.limits import person_risk, time_limit, time_risk, total_time
from irtempo.timing.speededness import Speededness, speededness

__all__ = [
    "Forms",
    "Speededness",
    "assemble",
    "person_risk",
    "speededness",
    "time_limit",
    "time_risk",
    "time_taken",
    "total_time",
]
