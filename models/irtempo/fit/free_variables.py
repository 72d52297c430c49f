"""The free variables of the PyMC model that a fit does not store, from the values that it reports.

Each is the inverse of a declaration in `model/` or `graph/`. PyMC needs them all: it would draw a missing
one afresh from its prior, and with it new items.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import NDArray
from scipy import special

from irtempo._compiled.tape.graphs import evaluate
from irtempo.model import Cohort, Problem
from irtempo.model.terms.base import TRAITS


@dataclass(frozen=True)
class Reported:
    """A fit's draws by name, each shaped (chain, draw, ...).

    Each public method gives the variable of its name. An entry that bears on nothing reported, such as the
    guessing variable of an anchor, is NaN.
    """

    problem: Problem
    model: pm.Model
    draws: Mapping[str, NDArray]

    def derive(self, name: str) -> NDArray | None:
        """A free variable's draws, or None if they do not follow from these."""
        method: Callable[[], NDArray] | None = getattr(self, name, None)
        try:
            return method() if callable(method) else None
        except KeyError:  # what it follows from was never drawn, or an edit took it away
            return None

    def ability(self) -> NDArray:
        return np.stack([self.draws[f"ability_{name}"] for name in self.model.coords["dimension"]], axis=-1)

    def ability_normal_score(self) -> NDArray:
        ability = self.draws["ability"]
        scores = np.empty(ability.shape)
        for place in np.ndindex(ability.shape[:2]):
            shape = Cohort.from_values({name: values[place] for name, values in self.draws.items()}).shape
            assert shape is not None
            scores[place] = shape.score(ability[place])
        return scores

    def person_effect(self) -> NDArray:
        """Each trait of a term gives away the one effect that it adds to those before it."""
        known = {name: self.draws[name] for name in TRAITS if name in self.draws}
        if "ability_normal_score" in self.model.named_vars:
            known["ability"] = self.ability_normal_score()
        for term in (term for term in self.problem.model.terms if term.loads):
            common = {name: np.nanmax(self.draws[name], axis=-1, keepdims=True) for name in term.shared}
            for name, trait in term.traits(common).items():
                if len(new := trait.coefficients.keys() - known.keys()) == 1:
                    (effect,) = new
                    rest = self.draws[name] - trait.at(known | {effect: np.zeros(())})
                    known[effect] = rest / trait.coefficients[effect]
        return np.stack([known[name] for name in self.model.coords["effect"]], axis=-1)

    def item_parameters(self) -> NDArray:
        return self.problem.model.coordinates.to_matrix(self.draws)

    def free_item_parameters(self) -> NDArray:
        return self.problem.model.coordinates.to_matrix(self.draws, working=True)[:, :, ~self.problem.fixed]

    def item_correlation_root(self) -> NDArray:
        return np.linalg.cholesky(self.draws["item_correlation"][..., ::-1, ::-1])

    def family_correlation_root(self) -> NDArray:
        return np.linalg.cholesky(self.draws["family_correlation"][..., ::-1, ::-1])

    def family_correlation_vine(self) -> NDArray:
        return self._vine("family_correlation")

    def trait_correlation_root(self) -> NDArray:
        return np.linalg.cholesky(self.draws["trait_correlation"])

    def item_correlation_vine(self) -> NDArray:
        return self._vine("item_correlation")

    def trait_correlation_vine(self) -> NDArray:
        return self._vine("trait_correlation")

    def bartlett_diagonal(self) -> NDArray:
        return np.diagonal(self._bartlett, axis1=-2, axis2=-1) ** 2

    def bartlett_below(self) -> NDArray:
        return self._bartlett[:, :, *np.tril_indices(self.draws["item_sd"].shape[-1], -1)]

    def correlation_share(self) -> NDArray:
        return (self.draws["ability_speed_correlation"] + 1) / 2

    def speed_slope(self) -> NDArray:
        return self.draws.get("ability_speed_correlation", 0.0) * self.draws["population_speed_sd"]

    def speed_residual_variance(self) -> NDArray:
        return self.draws["population_speed_sd"] ** 2 - self.speed_slope() ** 2

    def beta_guessing(self) -> NDArray:
        guessing = self._estimated("guessing")
        return np.where(guessing > 0, guessing, np.nan)  # in a mixed format, some items cannot be guessed

    def guessing_offset(self) -> NDArray:
        level = self.draws["mean_logit_guessing"][..., None]
        return (special.logit(self.beta_guessing()) - level) / self._part("response").guessing.sd

    # Release 0.1 did not store the plug-ins' own variables, which follow.

    def gap(self) -> NDArray:
        distances = np.diff(self._estimated(self._part("response").boundary))
        return (self.draws["discrimination"][..., None] * distances)[
            ..., : len(self.model.coords["gap_entry"])
        ]

    def turn(self) -> NDArray:
        equal, across = (self.model[name].get_value() for name in ("equal_direction", "turn_directions"))
        direction = self._estimated("direction")
        turns = np.einsum("...id,itd->...it", direction, across) / (direction * equal).sum(-1, keepdims=True)
        return np.where(across.any(axis=-1), turns, np.nan)

    def time_bend(self) -> NDArray:
        return np.diff(np.log(self._estimated(self._part("time").slope_name)))

    @property
    def _bartlett(self) -> NDArray:
        sd = self.draws["item_sd"]
        factor = sd[..., None] * np.linalg.cholesky(self.draws["item_correlation"])
        scale, _ = self.problem.model.item_domain.wishart(sd.shape[-1])
        return np.linalg.inv(factor) @ np.linalg.cholesky(scale)

    def _vine(self, name: str) -> NDArray:
        """As each variable joins, its correlation with one partner, then its partial ones with the others.

        Which variable joins, and with whom, shows where a trial value of that correlation turns up.
        """
        size, order, entries = self.draws[name].shape[-1], [0], []
        trial = np.linspace(0.1, 0.6, size * (size - 1) // 2)
        (matrix,) = evaluate([self.model[name]], {self.model[f"{name}_vine"]: trial})
        for place in range(1, size):
            pair = np.unravel_index(abs(matrix - trial[place * (place - 1) // 2]).argmin(), matrix.shape)
            newcomer, partner = sorted(map(int, pair), key=order.__contains__)
            own = [partner, *(k for k in order if k != partner), newcomer]
            row = np.linalg.cholesky(self.draws[name][..., own, :][..., own])[..., -1, :-1]
            entries.append(row / np.sqrt(1 - np.cumsum(row**2, axis=-1) + row**2))
            order.append(newcomer)
        return np.concatenate(entries, axis=-1)

    def _estimated(self, name: str) -> NDArray:
        values = self.draws[name].copy()
        values[:, :, self.problem.is_known(name)] = np.nan
        return values

    def _part(self, side: str) -> Any:
        return getattr(self.problem.model, side)
