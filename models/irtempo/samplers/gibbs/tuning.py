"""What the accelerated sweep learns during warm-up. All of it is fixed before the first draw is kept."""

import numpy as np
from numpy.typing import NDArray

from irtempo.samplers.gibbs.joint_moves import (
    MOVES,
    SCALE_ABILITY,
    SHIFT_ABILITY,
    SHIFT_GUESSING,
    SHIFT_SLOPES,
    SHIFT_SPEED,
)
from irtempo.samplers.gibbs.state import BETA, A, B, C, Data, Priors, State, Tuning

MOST_ATTEMPTS = 6
STILL_SHARE = 0.25
"""An item gets enough attempts to stand still in at most this share of the sweeps."""


def first_tuning(state: State, data: Data, priors: Priors) -> Tuning:
    """Try every move that the model allows."""
    free, count = priors.free, len(state.items)
    disturbed = np.zeros((MOVES, count), dtype=bool)
    disturbed[priors.linked] = free.T[priors.linked]
    disturbed[SHIFT_SLOPES] = disturbed[A] = free[:, A] | free[:, B]
    disturbed[SHIFT_GUESSING] = free[:, C]
    disturbed[SHIFT_ABILITY], disturbed[SHIFT_SPEED] = ~free[:, B], ~free[:, BETA]
    disturbed[SCALE_ABILITY] = ~(free[:, A] & free[:, B])

    made = np.zeros(MOVES, dtype=bool)
    made[priors.linked] = free[:, priors.linked].any(axis=0)
    made[SHIFT_SLOPES], made[SHIFT_GUESSING] = free[:, A].any(), free[:, C].any()
    answers, times = np.diff(data.answers_by_item.start), np.bincount(data.times.partner, minlength=count)
    for move, cells in {SHIFT_ABILITY: answers, SCALE_ABILITY: answers, SHIFT_SPEED: times}.items():
        made[move] = (
            2 * cells[disturbed[move]].sum() < cells.sum()
        )  # else known items have levelled the ridge
    follow = np.zeros((count, 3))
    follow[:, C] = free[:, C]
    width = made * min(8 / np.sqrt(state.persons.shape[1]), 2.0)
    return Tuning(True, np.full(count, 2), np.zeros(count), width, np.zeros(MOVES), disturbed, follow)


def retuned(tuning: Tuning, state: State, priors: Priors, sweeps: int, items: NDArray) -> Tuning:
    """Learn from a stretch of warm-up, in which `items` were drawn."""
    acceptance = np.clip(tuning.accepted / (sweeps * tuning.attempts), 0.01, 0.99)
    attempts = np.minimum(np.ceil(np.log(STILL_SHARE) / np.log1p(-acceptance)), MOST_ATTEMPTS).astype(int)
    jump = tuning.travelled / sweeps
    width = np.where(tuning.width > 0, np.clip(8 * jump, tuning.width / 10, 4.0), 0.0)
    follow = tuning.follow
    if not tuning.climbing and len(items) >= 20:
        width *= jump >= _least_useful_jump(state, priors)
        follow = _following(items, state, priors)
    return Tuning(False, attempts, 0 * tuning.accepted, width, 0 * jump, tuning.disturbed, follow)


def _least_useful_jump(state: State, priors: Priors) -> NDArray:
    """A move that passes over all answers must go further than step 10 does for nothing."""
    least = np.zeros(MOVES)
    least[:5] = 1 / np.sqrt(2 * len(state.items))
    least[SHIFT_SLOPES] = 0 if priors.common_slope else np.sqrt(state.covariance[A, A] / len(state.items))
    least[SHIFT_GUESSING] = 0.25 / np.sqrt(len(state.items))
    return least


def _following(items: NDArray, state: State, priors: Priors) -> NDArray:
    """A prior mean that rises by one moves a parameter by its covariance with logit c, over the variance."""
    centred = items[..., :3] - items[..., :3].mean(axis=0)
    covariance = (centred * centred[..., C, None]).mean(axis=0)
    variance = np.maximum(covariance[:, C], 1e-12)
    prior_variance = 1 / state.precision[C, C] if state.precision[C, C] else variance.max()
    follow = covariance * (np.minimum(variance / prior_variance, 1) / variance)[:, None]
    follow[:, A] *= not priors.common_slope
    return follow * priors.free[:, :3] * priors.free[:, C, None]
