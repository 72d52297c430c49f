"""The models that van der Linden (2007) argues against, for comparison with the framework."""

from irtempo.model.rivals.roskam import Roskam
from irtempo.model.rivals.rouder import Rouder
from irtempo.model.rivals.thissen import Thissen
from irtempo.model.rivals.verhelst import Verhelst

__all__ = ["Roskam", "Rouder", "Thissen", "Verhelst"]
