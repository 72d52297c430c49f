"""Models outside the framework: the rivals of the paper, and the trade-off within persons."""

from irtempo.other_models.rivals import Roskam, Rouder, Thissen, Verhelst
from irtempo.other_models.standalone import Standalone
from irtempo.other_models.tradeoff import TradeOff

__all__ = ["Roskam", "Rouder", "Standalone", "Thissen", "TradeOff", "Verhelst"]
