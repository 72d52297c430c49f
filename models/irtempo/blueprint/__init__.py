"""What a test must hold, for fixed forms and adaptive tests alike.

`Blueprint` is the description. Against a bank it gives `Constraints`, which `solver` hands to HiGHS.
"""

from irtempo.blueprint.blueprint import Blueprint
from irtempo.blueprint.constraints import Constraints

__all__ = ["Blueprint", "Constraints"]
