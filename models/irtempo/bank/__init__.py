"""Known items, and scoring from them.

`ItemBank` is the labelled face. The other names work on plain arrays, for the layers above.
"""

from irtempo.bank.alignment import Alignment
from irtempo.bank.item_bank import ItemBank
from irtempo.model.cells import Cells
from irtempo.persons.ability import AbilityPrior as Prior
from irtempo.persons.ability import Curves, ability_posterior
from irtempo.persons.choice import marginal_log_likelihood
from irtempo.persons.grid import Grid
from irtempo.persons.modes import ability_mode
from irtempo.persons.speed import cell_log_likelihood, speed_posterior, time_sums

__all__ = [
    "Alignment",
    "Cells",
    "Curves",
    "Grid",
    "ItemBank",
    "Prior",
    "ability_mode",
    "ability_posterior",
    "cell_log_likelihood",
    "marginal_log_likelihood",
    "speed_posterior",
    "time_sums",
]
