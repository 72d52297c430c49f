"""A change of variable for items whose right answers might be mostly guesses.

The data pin such an item's success rate, but not how much of it is guessing. Its posterior lies along a
long, bent ridge from "a weak item, seldom guessed" to "a hard item, mostly guessed", often with a mode at
each end. No linear map helps. For these items NUTS samples three other numbers, each about standard normal:

1. a position along the ridge, which sets the *share* of right answers that are guesses;
2. the logit of the success rate, given the position;
3. log discrimination, given the position.

The curves that turn a position into the rest come from a rough grid over each item's own posterior, and
squeeze the gap between its modes. As with the other maps, their quality affects only the speed.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.model import NUMPY, Array, Items, Namespace, Problem, take
from irtempo.persons import Grid
from irtempo.samplers.nuts.domain import ItemPriors
from irtempo.samplers.nuts.grid import at_draw

STAIRS, EDGE = 40, 3.5
"""The share is a sum of so many logistic steps, between positions -EDGE and EDGE."""

KNOTS = np.r_[-100, -4:10]
SHARES = np.linspace(-9, 13, 67)
"""The grid of logit shares."""

LEAST_ANSWERS = 200
"""With fewer, the prior rounds the ridge off."""

STEEPEST = 3.5
"""Squeezing the gap between two modes leaves a cliff, whose height varies with the hyperparameters. The force
on such an item's position is cut off here, so that a leapfrog step jumps the cliff without being flung away.
The posterior stays exact: any force that depends only on the position keeps the steps reversible, and points
are weighed by their true density."""

BINS = np.linspace(-3.5, 3.5, 15)


class Ridges(NamedTuple):
    """The items that are sampled along their ridges, which run along the second axis.

    Attributes
    ----------
    stairs
        The place, width, starting level and height of the steps that give the logit share.
    curves
        The coefficients of the logit success rate, and of the mean and log SD of log discrimination, as
        functions of the logit share.
    constants
        The standard error of the logit rate; the mean and variance of the ability of those who answered; and
        the link's scale relative to the normal ogive.
    two_modes
        Whether the item has two, so that the force on its position is limited to `STEEPEST`.
    """

    item: Array
    stairs: Array
    curves: Array
    constants: Array
    two_modes: Array

    @classmethod
    def none(cls) -> Self:
        """No such items."""
        return cls(
            np.empty(0, dtype=np.int64),
            np.empty((4, 0, STAIRS)),
            np.empty((3, 0, len(KNOTS))),
            np.empty((4, 0)),
            np.empty(0, dtype=bool),
        )

    @classmethod
    def found(cls, problem: Problem, grid: Grid, mode: Items, priors: ItemPriors) -> Self:
        """Survey every item that could be mostly guessed, given the rest of the model at `mode`."""
        response, answers = problem.model.response, problem.data.answers
        assert response is not None
        count, rate = (
            np.bincount(answers.item, minlength=len(problem.data.items)),
            problem.classical.proportion,
        )
        known = np.any([problem.is_banked(name) for name in response.names], axis=0)
        if not (guessed := mode["guessing"] > 0).any():
            return cls.none()
        level = np.median(special.logit(mode["guessing"][guessed]))
        within_reach = guessed & (special.logit(rate) < level + 3.5)
        ability, sd = at_draw(problem, mode, grid).ability
        cells = np.split(np.argsort(answers.item, kind="stable"), np.cumsum(count))
        found = []
        for item in np.flatnonzero((count >= LEAST_ANSWERS) & within_reach & ~known):
            person, right = answers.person[cells[item]], answers.category[cells[item]]
            if survey := _survey(problem, mode, priors, item, ability[person], sd[person] ** 2, right):
                found.append((item, *survey))
        if not found:
            return cls.none()
        items, *arrays, two_modes = zip(*found, strict=True)
        return cls(np.array(items), *(np.stack(array, axis=1) for array in arrays), np.array(two_modes))  # type: ignore[call-arg]

    @property
    def cliffs(self) -> bool:
        """Whether any item has two modes, between which the sampler must jump."""
        return bool(self.two_modes.any())

    def without_jumps(self) -> Self:
        """The same map with the true force, for steps small enough to climb the cliffs."""
        return self._replace(two_modes=np.zeros_like(self.two_modes))

    def apply(
        self, position: Array, rate: Array, slope: Array, xp: Namespace
    ) -> tuple[Array, Array, Array, Array]:
        """Log discrimination, intercept, logit guessing and log Jacobian, from the sampled numbers."""
        place, width, start, height = (self.stairs[k] for k in range(4))
        climbed = xp.expit((position[:, None] - place) / width)
        above, below = 2 * (position - EDGE), -2 * (position + EDGE)  # beyond the stairs lies a ramp
        share = start[:, 0] + (height * climbed).sum(axis=1) + (xp.softplus(above) - xp.softplus(below)) / 2
        rise = (height * climbed * (1 - climbed) / width).sum(axis=1) + xp.expit(above) + xp.expit(below)
        at = (self.curves * _steps(share, xp)).sum(axis=-1)
        log_slope = at[1] + xp.exp(at[2]) * slope
        intercept, logit, log_jacobian = _item(
            share, at[0] + self.constants[0] * rate, log_slope, self.constants, xp
        )
        return log_slope, intercept, logit, (log_jacobian + xp.log(rise) + at[2]).sum()


def _item(
    share: Array, rate: Array, log_slope: Array, constants: Array, xp: Namespace = NUMPY
) -> tuple[Array, Array, Array]:
    """The intercept, logit guessing and log Jacobian for a logit share and a logit success rate."""
    right, wrong, known = xp.expit(rate), xp.expit(-rate), xp.expit(-share)
    guessing, slope = xp.expit(share) * right, xp.exp(log_slope)
    threshold = -xp.ndtri(right * known / (1 - guessing))
    spread = xp.sqrt(constants[3] ** 2 + slope**2 * constants[2])
    log_jacobian = xp.log(spread * right * wrong * known / (1 - guessing) ** 2) + threshold**2 / 2
    return threshold * spread + slope * constants[1], xp.log(guessing / (1 - guessing)), log_jacobian


def _survey(
    problem: Problem,
    mode: Items,
    priors: ItemPriors,
    item: np.integer,
    ability: NDArray,
    variance: NDArray,
    right: NDArray,
) -> tuple[NDArray, ...] | None:
    """An item's entries in `Ridges`, or None if it is not plausibly mostly guessed."""
    assert problem.model.response is not None
    response, coordinates = problem.model.response.right_or_wrong, problem.model.coordinates
    assert response.guessing_prior is not None
    own = take({name: mode[name] for name in problem.model.item_names}, item)
    score = np.choose(right, response.slopes(own, ability) / (response.probabilities(own, ability) + 1e-12))
    ability, noise = ability - variance * score, variance.mean()  # as if this item had not been answered
    bins = np.digitize(ability, ability.mean() + ability.std() * BINS)
    total, rights, places = (np.bincount(bins, weights) for weights in (None, right, ability))
    total, rights, places = total[total > 0], rights[total > 0], places[total > 0] / total[total > 0]
    observed = (right.sum() + 0.5) / (len(right) + 1)
    scale = response.ogive_scale  # type: ignore[attr-defined]
    constants = np.array(
        [(len(right) * observed * (1 - observed)) ** -0.5, ability.mean(), ability.var() + noise, scale]
    )
    working, precision = coordinates.to_matrix(own, working=True), np.linalg.inv(priors.covariance[item])

    def posterior(log_slope: NDArray) -> tuple[NDArray, NDArray]:
        """The log posterior on shares x log discriminations, and the logit rates that fit the data."""
        rate = special.logit(observed)
        for _ in range(2):
            intercept, logit, log_jacobian = _item(SHARES[:, None], rate, log_slope, constants)
            slope = np.exp(log_slope)
            smoothed = slope / np.hypot(1, slope * noise**0.5 / scale)
            curve = {
                "discrimination": smoothed,
                "difficulty": intercept / slope,
                "guessing": special.expit(logit),
            }
            wrong, chance = response.probabilities(take(curve, (..., None)), places) + 1e-300
            rate = rate + special.logit(observed) - special.logit(chance @ total / len(right))
        points = np.stack(np.broadcast_arrays(log_slope, intercept, *working[2:]), axis=-1)
        image, log_slopes = coordinates.from_working(points)
        gap = image - priors.mean[item]
        prior = log_slopes.sum(axis=-1) - ((gap @ precision) * gap).sum(axis=-1) / 2
        # Widened, since the level of guessing is itself uncertain.
        prior += 0.8 * response.guessing_prior.log_density(logit, mode)  # type: ignore[union-attr]
        return np.log(chance) @ rights + np.log(wrong) @ (total - rights) + prior + log_jacobian, rate

    mean, sd = np.full(len(SHARES), np.log(scale) - 0.8), np.full(len(SHARES), 0.9)
    for _ in range(3):  # zoom in on discrimination, for each share
        nodes, spacing = mean[:, None] + sd[:, None] * np.linspace(-3, 3, 11), 0.6 * sd
        log_density, rate = posterior(nodes)
        weights, marginal = (
            special.softmax(log_density, axis=1),
            special.logsumexp(log_density, axis=1) + np.log(spacing),
        )
        mean = (weights * nodes).sum(axis=1)
        sd = np.maximum(np.sqrt((weights * (nodes - mean[:, None]) ** 2).sum(axis=1)), spacing / 2)
    masses = special.softmax(marginal)
    # A tail that levels off, however thin, lets a chain stray to the ridge's end and diverge there.
    reached = masses[SHARES > 1].sum() > 3e-4 or masses[SHARES > 2].sum() > 1e-5
    if not reached or masses.max() > 0.5:  # or there is no ridge at all
        return None
    curves = np.linalg.lstsq(
        _steps(SHARES), np.column_stack([(weights * rate).sum(axis=1), mean, np.log(sd)])
    )[0]
    stairs, two_modes = _stairs(marginal)
    return stairs, curves.T, constants, np.array(two_modes)


def _stairs(log_marginal: NDArray) -> tuple[NDArray, bool]:
    """Smooth stairs from a standard normal position to a logit share, and whether the share has two modes."""
    fine = np.linspace(SHARES[0], SHARES[-1], 1000)
    log_masses = np.interp(fine, SHARES, log_marginal - log_marginal.max())
    rim = np.minimum(np.maximum.accumulate(log_masses), np.maximum.accumulate(log_masses[::-1])[::-1])
    depth = np.where(rim > -10, rim - log_masses, 0)
    two_modes = bool(depth.max() > 1)
    temper = (
        0.9 if two_modes else 0.6
    )  # a flatter density forgives the survey's errors; a truer one closes the gap
    masses = special.softmax(temper * log_masses)
    if two_modes:  # the lesser mode must get enough room not to be narrow
        left = np.arange(len(fine)) < depth.argmax()
        room = np.clip(masses[left].sum(), 0.3, 0.7)
        masses *= np.where(left, room / masses[left].sum(), (1 - room) / masses[~left].sum())
    position = special.ndtri(np.clip(np.cumsum(masses) - masses / 2, 1e-15, 1 - 1e-15)) / temper**0.5
    lowest, highest = np.interp([-EDGE, EDGE], position, fine)
    shares = np.linspace(lowest, highest, STAIRS + 1)
    edges = np.interp(shares, fine, position)
    treads = np.maximum(np.diff(edges), 1e-4)
    return np.stack([edges[:-1] + treads / 2, 0.8 * treads, shares[:-1], np.diff(shares)]), two_modes


def _steps(share: Array, xp: Namespace = NUMPY) -> Array:
    """A basis for smooth functions of the logit share that level off at both ends."""
    return xp.expit((share[:, None] - KNOTS) / 0.6)
