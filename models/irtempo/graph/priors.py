"""Putting the priors of ``Model(priors=...)`` in place of those that the model's parts declare."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.distributions.distribution import support_point
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.transforms import CircularTransform

from irtempo._compiled.tape.graphs import evaluate
from irtempo.errors import DataError, listed
from irtempo.graph.transforms import Bounded
from irtempo.model.arrays import Array
from irtempo.model.distributions import Prior
from irtempo.model.variables import AUXILIARY

LEAST_MASS = 1e-3
"""A prior with less than this within its parameter's range was meant for something else."""


class ModelWithPriors(pm.Model):
    """A PyMC model that exchanges a hyperparameter's prior as it is declared, so plug-ins need do nothing."""

    def __init__(self, priors: Mapping[str, Prior], **settings: Any) -> None:
        super().__init__(**settings)
        self._waiting = dict(priors)
        self._offered: list[str] = []

    def take(self, name: str, *aliases: str) -> Prior | None:
        """The user's prior for a hyperparameter, if there is one. Spaces in names do not matter."""
        self._offered.append(name)
        spellings = {spelling.replace(" ", "") for spelling in (name, *aliases)}
        keys = [key for key in self._waiting if key.replace(" ", "") in spellings]
        if len(keys) > 1:
            raise DataError(f"The priors {listed(keys)} are for one and the same parameter.")
        return self._waiting.pop(keys[0]) if keys else None

    def register_rv(self, rv_var: Array, name: str, **settings: Any) -> Array:
        dims = settings.get("dims") or ()
        if settings.get("observed") is None and name not in AUXILIARY and not {"item", "person"} & {*dims}:
            shape = tuple(evaluate([rv_var.shape])[0].tolist())
            whole, entries = self.take(name), {}
            for index in np.ndindex(shape) if shape and not rv_var.owner.op.ndim_supp else ():
                axes = [self.coords.get(dim) for dim in dims or [None] * len(shape)]
                labels = (str(axis[k] if axis else k) for axis, k in zip(axes, index, strict=True))
                label = f"{name}[{', '.join(labels)}]"
                if prior := self.take(label):
                    entries[index] = label, prior
            if whole or entries:
                transformed = "default_transform" in settings
                rv_var, changed = exchanged(rv_var, shape, (name, whole), entries, transformed=transformed)
                settings |= {"initval": None} | changed
        return super().register_rv(rv_var, name, **settings)

    def check_all_taken(self) -> None:
        """Refuse priors for which the model has had no use."""
        if not self._waiting:
            return
        joint = (
            " An InverseWishart is one prior for all the SDs and correlations of its level; to set some of "
            "them apart, give that level prior=LKJ()."
        ) * any(name.startswith(("bartlett_", "speed_residual_")) for name in self.named_vars)
        raise DataError(
            f"With these data, the model has no hyperparameter {listed(self._waiting)} that takes a prior. "
            f"It has {listed(dict.fromkeys(self._offered), 60)}.{joint}"
        )


@contextmanager
def declaring(coords: Mapping[str, Any], priors: Mapping[str, Prior]) -> Iterator[pm.Model]:
    """A new PyMC model, as a context in which these priors take the place of those that are declared."""
    with ModelWithPriors(priors, coords=coords) if priors else pm.Model(coords=coords) as model:
        yield model
    if isinstance(model, ModelWithPriors):
        model.check_all_taken()


def chosen(name: str, *aliases: str) -> Prior | None:
    """Take the user's prior for a hyperparameter from the enclosing PyMC model."""
    model = pm.modelcontext(None)
    return model.take(name, *aliases) if isinstance(model, ModelWithPriors) else None


def exchanged(
    usual: Array,
    shape: tuple[int, ...],
    whole: tuple[str, Prior | None],
    entries: Mapping[tuple[int, ...], tuple[str, Prior]],
    allowed: Sequence[NDArray] | None = None,
    *,
    transformed: bool = False,
) -> tuple[Array, dict[str, Any]]:
    """A distribution with other priors for all or some entries, and any settings that it needs in a model.

    Each prior comes with the name by which the user knows its parameter. The `allowed` range is by
    default the support of the `usual` prior, which is `transformed` if it is declared with a transform.
    """
    allowed = [np.broadcast_to(end, shape) for end in allowed or _support(usual)]
    base, (low, high) = usual, map(np.array, allowed)
    if whole[1] is not None:
        base, low, high = _within(whole[0], whole[1], *allowed)
    if base.owner.op.ndim_supp:
        if entries:
            raise DataError(f"{whole[1]} is one prior for all of {whole[0]}, so no entry can have another.")
        return base, {"default_transform": _own_transform(base)}
    parts = {}
    for index, (label, prior) in entries.items():
        parts[index], low[index], high[index] = _within(label, prior, allowed[0][index], allowed[1][index])
    # The usual prior's transform, if it was given one, serves as long as the range stays the same.
    same = np.array_equal([low, high], allowed) and (
        transformed or not (parts and np.isfinite(allowed).any())
    )
    settings = {} if same else {"default_transform": Bounded(low, high)}
    return (_by_entry(base, parts) if parts else base), settings


def _within(name: str, prior: Prior, low: NDArray, high: NDArray) -> tuple[Array, NDArray, NDArray]:
    """A prior in the shape of these bounds and truncated to them, and the ends of its support."""
    if prior.distribution == "LKJCorr":
        raise DataError(f"{prior} is a prior for correlations as a whole, and not for {name}.")
    variable, shape = prior.dist(), np.shape(low)
    own, joint = tuple(evaluate([variable.shape])[0].tolist()), variable.owner.op.ndim_supp
    if own != shape and (own or joint):
        size = f"{np.prod(shape)} entries" if shape else "one value"
        raise DataError(f"{name} has {size}, but its prior {prior} has the shape {own}.")
    variable = variable if joint or not shape else change_dist_size(variable, shape)
    start, end = (np.broadcast_to(x, shape) for x in _support(variable))
    if (start >= low).all() and (end <= high).all():
        return variable, np.array(start), np.array(end)
    low, high = np.maximum(start, low), np.minimum(end, high)
    trouble = f"The prior {prior} reaches beyond what {name} can be"
    try:
        below, above = evaluate([pm.logcdf(variable, x) for x in (low, high)])
        if not np.all(np.exp(np.where(high < end, above, 0)) - np.exp(below) * (low > start) > LEAST_MASS):
            raise DataError(f"{trouble}, and leaves next to nothing within its range.")
        bounds = (None if np.isinf(x).all() else x for x in (low, high))
        return pm.Truncated.dist(variable, *bounds), np.array(low), np.array(high)
    except NotImplementedError:
        raise DataError(f"{trouble}, and PyMC cannot truncate it. Choose another.") from None


def _own_transform(variable: Array) -> Any:
    scratch = pm.Model(model=None)
    return scratch.rvs_to_transforms[scratch.register_rv(variable.owner.clone().default_output(), "x")]


def _support(variable: Array) -> list[NDArray]:
    """The least and the greatest value of a distribution, read from the transform that PyMC gives it."""
    transform = _own_transform(variable)
    if transform is None or (variable.owner.op.ndim_supp and transform.name != "simplex"):
        return [np.array(-np.inf), np.array(np.inf)]
    if variable.owner.op.ndim_supp:
        return [np.array(0.0), np.array(1.0)]
    if isinstance(transform, CircularTransform):
        return [np.array(-np.pi), np.array(np.pi)]
    ends = (pt.as_tensor(np.float64(end)) for end in (-np.inf, np.inf))
    first, last = evaluate([transform.backward(end, *variable.owner.inputs) for end in ends])
    return [np.minimum(first, last), np.maximum(first, last)]


def _by_entry(base: Array, parts: Mapping[tuple[int, ...], Array]) -> Array:
    """One distribution whose entries are independent, and are those of `base` except for `parts`."""

    def joined(whole: Array, *entries: Array) -> Array:
        for index, entry in zip(parts, entries, strict=True):
            whole = whole[index].set(entry)
        return whole

    def log_density(value: Array, whole: Array, *entries: Array) -> Array:
        harmless = joined(value, *(support_point(whole)[index] for index in parts))
        own = (pm.logp(x, value[index]) for index, x in zip(parts, entries, strict=True))
        return joined(pm.logp(whole, harmless), *own)

    return pm.CustomDist.dist(
        base,
        *parts.values(),
        dist=lambda *given: joined(*given[:-1]),  # the last is the size
        logp=log_density,
        support_point=lambda _, size, *given: joined(*map(support_point, given)),
        class_name="ByEntry",
    )
