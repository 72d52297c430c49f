"""Assembling fixed forms and multistage panels under a blueprint.

Both fill modules with items (`problem`); a form is a test of one module.
`search` meets the rules and the targets, and `refilling` then raises the information of a panel's modules.
"""

from irtempo.timing.assembly.forms import Forms, assemble
from irtempo.timing.assembly.panels import Panels, assemble_panels

__all__ = ["Forms", "Panels", "assemble", "assemble_panels"]
