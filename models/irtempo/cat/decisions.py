"""Placing persons in the levels that cuts on the ability scale mark off."""

import numpy as np
from numpy.typing import NDArray

from irtempo.advice import setting
from irtempo.bank import ItemBank
from irtempo.bank.standards import Standards
from irtempo.cat.pool import ResponseTables
from irtempo.cat.settings import Settings
from irtempo.persons.tails import shares_above


def standards_of(bank: ItemBank, settings: Settings) -> Standards | None:
    """The cuts of the settings, or else of the bank; None if there are none."""
    if settings.cut is not None:
        return Standards(cuts=settings.cut, below=bank.standards.below)
    if bank.standards.cuts:
        return bank.standards
    for name in ("confidence", "select_at"):
        if name in settings.changed():
            raise ValueError(setting(name) + " needs " + setting("cut") + ", or a bank with cuts.")
    return None


def nearest_cut(standards: Standards, ability: NDArray) -> NDArray:
    """The cut nearest to each ability."""
    cuts = standards.abilities
    return cuts[np.abs(ability[:, None] - cuts).argmin(axis=1)]


def decide(
    standards: Standards, ability: NDArray, posterior: NDArray, tables: ResponseTables
) -> tuple[NDArray, NDArray]:
    """The level that each estimate reaches, as in `ItemBank.score`, and its probability under a posterior."""
    above = np.ones((len(ability), len(standards.cuts) + 2))
    above[:, 1:-1], above[:, -1] = (
        shares_above(posterior, tables.grid, tables.on_grid(standards.abilities)),
        0,
    )
    level, everyone = standards.reached(ability), np.arange(len(ability))
    return level, above[everyone, level] - above[everyone, level + 1]
