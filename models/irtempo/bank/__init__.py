"""Known items, and scoring from them."""

from irtempo.bank.item_bank import ItemBank

__all__ = ["ItemBank"]
