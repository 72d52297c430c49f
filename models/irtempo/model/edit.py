"""What a user's edit of the PyMC model did, and which results it leaves meaningful."""

from dataclasses import dataclass, field
from typing import Any

from irtempo.errors import DataError, listed

FIRST_LEVEL = (
    "response",
    "time",
    "timed_out",
    "terms",
    "ability",
    "ability_normal_score",
    "speed",
    "ability_prior",
    "speed_prior",
)
"""The parts of the PyMC model that say how persons answer, given the items and the population."""


@dataclass(frozen=True, kw_only=True)
class Edit:
    """How an edited PyMC model differs from the one that `Model.to_pymc` gave.

    Attributes
    ----------
    added, changed
        The names of the new variables and potentials, and of those whose definition is no longer the same.
    on_persons
        Those of the added terms of the density that involve abilities or speeds.
    marginal
        Whether the persons are integrated out.
    pymc_model
        The edited model. It is code, so a saved fit does not hold it.
    """

    added: tuple[str, ...]
    changed: tuple[str, ...]
    on_persons: tuple[str, ...]
    marginal: bool
    pymc_model: Any = field(default=None, repr=False, compare=False)

    @property
    def first_level(self) -> list[str]:
        """The changes after which the items no longer say how a person answers."""
        return [name for name in self.changed if name in FIRST_LEVEL]

    def require_first_level(self, what: str) -> None:
        """Refuse a use that works out a person's posterior from the model's own formulas."""
        if self.first_level:
            raise DataError(
                f"The edit of the PyMC model changed {listed(self.first_level)}, so irtempo no longer "
                f"knows how a person's answers follow from the items, and this fit has no {what}. Its "
                "tables and draws hold. To keep the rest too, write the change as a term or a plug-in."
            )

    def require_whole_likelihood(self, what: str) -> None:
        """Refuse a use that needs all that the model says of each person."""
        self.require_first_level(what)
        if self.on_persons:
            raise DataError(
                f"The edit of the PyMC model added {listed(self.on_persons)}, which bears on the persons "
                f"but is not known to irtempo, so this fit has no {what}."
            )

    def to_dict(self) -> dict[str, Any]:
        """What a file holds of it."""
        return {name: getattr(self, name) for name in ("added", "changed", "on_persons", "marginal")}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Edit":
        """The inverse of `to_dict`."""
        names = {name: tuple(map(str, stored[name])) for name in ("added", "changed", "on_persons")}
        return cls(marginal=bool(stored["marginal"]), **names)

    def __str__(self) -> str:
        parts = [
            f"{verb} {listed(names)}"
            for verb, names in (("added", self.added), ("changed", self.changed))
            if names
        ]
        return f"Edited in PyMC: {'; '.join(parts) or 'nothing differs'}."
