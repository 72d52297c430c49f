"""Shadow tests (van der Linden and Reese, 1998): each item comes from a whole test that meets every rule."""

from irtempo.cat.shadow.plans import Plans
from irtempo.cat.shadow.program import Program

__all__ = ["Plans", "Program"]
