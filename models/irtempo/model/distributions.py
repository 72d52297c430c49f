"""A PyMC distribution as a plain value, which a file can hold and a user can give to any hyperparameter."""

import difflib
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from irtempo.errors import listed
from irtempo.model.arrays import Array
from irtempo.model.part import FrozenDict, Part, frozen

_WITHOUT_DENSITY = ("Censored", "CustomDist", "DensityDist", "DiracDelta", "Simulator")
_COMPONENTS = ("dist", "comp_dists")
"""The parameters that take distributions, in `Truncated` and `Mixture`."""


@dataclass(frozen=True, init=False, repr=False)
class Prior(Part):
    """A continuous PyMC distribution, by name, for ``Model(priors=...)``.

    Where it reaches beyond what its parameter can be, as a normal prior on an SD does, it is truncated.

    Parameters
    ----------
    distribution
        Its name in PyMC, such as "Gamma".
    *values, **parameters
        Its parameters, as PyMC takes them: numbers or, for a vector, lists with a number for each entry.
        The components of "Truncated" and "Mixture" are priors themselves.

    Examples
    --------
    >>> print(Prior("Gamma", 2, beta=4))
    Gamma(alpha=2, beta=4)
    """

    distribution: str
    parameters: Mapping[str, Any]

    def __init__(self, distribution: str, *values: Any, **parameters: Any) -> None:
        signature = inspect.signature(_family(distribution).dist).parameters.values()
        names = [p.name for p in signature if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        names = [name for name in names if name not in ("size", "shape")]
        given = dict(zip(names, values, strict=False)) | parameters
        if len(given) < len(values) + len(parameters) or not given.keys() <= {*names}:
            raise ValueError(
                f"PyMC's {distribution} takes {listed(names, 12) or 'nothing'}, each at most once."
            )
        given = {name: frozen(given[name]) for name in names if given.get(name) is not None}
        for name, value in given.items():
            if not _consists_of(Prior if name in _COMPONENTS else Real, value):
                kind = "priors" if name in _COMPONENTS else "finite numbers"
                raise ValueError(f"{name} of {distribution} takes only {kind}, not {value!r}.")
        self._set(distribution=distribution, parameters=FrozenDict(given))
        self._check()

    def dist(self, **more: Any) -> Array:
        """The distribution in PyMC, outside any model."""
        given = {name: _for_pymc(value) for name, value in self.parameters.items()}
        return _family(self.distribution).dist(**given | more)

    def to_dict(self) -> dict[str, Any]:
        stored = super().to_dict()
        parameters = dict(stored.pop("parameters"))
        return stored | parameters

    def __str__(self) -> str:
        return f"{self.distribution}({', '.join(f'{k}={_shown(v)}' for k, v in self.parameters.items())})"

    def __repr__(self) -> str:
        return f"Prior({self.distribution!r}{''.join(f', {k}={v!r}' for k, v in self.parameters.items())})"

    def _check(self) -> None:
        import pymc as pm
        from pymc.distributions.distribution import support_point

        from irtempo._compiled.tape.graphs import evaluate

        try:
            variable = self.dist(n=2) if self.distribution == "LKJCorr" else self.dist()
            [point] = evaluate([support_point(variable)])
            [density] = evaluate([pm.logp(variable, point)])
        except (TypeError, ValueError, NotImplementedError, AssertionError, AttributeError) as error:
            raise ValueError(f"PyMC cannot make the prior {self}: {error}") from None
        if not variable.dtype.startswith("float"):
            raise ValueError(f"{self} is discrete, and hyperparameters are continuous.")
        if np.isfinite(point).all() and not np.all(density > -np.inf):
            raise ValueError(f"{self} is no distribution: one of its parameters is out of range.")


def checked_priors(priors: Any) -> FrozenDict:
    """The setting `priors` of a model, from a mapping or from the pairs that a file holds."""
    example = "as in priors={'population_speed_sd': irt.Prior('Gamma', alpha=2, beta=4)}"
    try:
        chosen = dict(priors or {})
    except (TypeError, ValueError):
        raise TypeError(f"priors must be a mapping from names to priors, {example}.") from None
    for name, prior in chosen.items():
        if not (isinstance(name, str) and isinstance(prior, Prior)):
            raise TypeError(f"The prior of {name!r} must be an irt.Prior, {example}; got {prior!r}.")
    return FrozenDict(chosen)


def _family(name: str) -> Any:
    """The class of that name among PyMC's distributions. No other code can be reached through a name."""
    import pymc as pm

    families = {key: getattr(pm.distributions, key) for key in pm.distributions.__all__}
    families = {
        key: kind for key, kind in families.items() if inspect.isclass(kind) and hasattr(kind, "dist")
    }
    if not isinstance(name, str):
        raise TypeError(f"A prior's distribution must be a name in PyMC, such as 'Gamma', got {name!r}.")
    if name in _WITHOUT_DENSITY:
        raise ValueError(f"{name} has no density that a prior could use. Edit the PyMC model instead.")
    if name not in families:
        close = difflib.get_close_matches(name[:1].upper() + name[1:], families) or ["Normal", "Gamma"]
        raise ValueError(f"PyMC has no distribution called {name!r}. It has, for example, {listed(close)}.")
    return families[name]


def _consists_of(kind: type, value: Any) -> bool:
    if isinstance(value, tuple):
        return all(_consists_of(kind, entry) for entry in value)
    return isinstance(value, kind) and (isinstance(value, Prior) or bool(np.isfinite(value)))  # type: ignore[call-overload]


def _for_pymc(value: Any) -> Any:
    if isinstance(value, Prior):
        return value.dist()
    if isinstance(value, tuple):
        return [*map(_for_pymc, value)] if _consists_of(Prior, value) else np.array(value, dtype=float)
    return value if isinstance(value, bool) else np.float64(value)


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_shown, value))}]"
    return f"{value:g}" if isinstance(value, float) else str(value)
