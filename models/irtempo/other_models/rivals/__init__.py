"""The models that van der Linden (2007) argues against, for comparison with the framework."""

from irtempo.other_models.rivals.roskam import Roskam
from irtempo.other_models.rivals.rouder import Rouder
from irtempo.other_models.rivals.thissen import Thissen
from irtempo.other_models.rivals.verhelst import Verhelst

__all__ = ["Roskam", "Rouder", "Thissen", "Verhelst"]
