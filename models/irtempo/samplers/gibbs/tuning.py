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
    made[SHIFT_SLOPES], made[SHIFT_GUESSING] = free[:, A].any(), state.precision[C, C] > 0
    answers, times = np.diff(data.answers_by_item.start), np.bincount(data.times.partner, minlength=count)
    for move, cells in {SHIFT_ABILITY: answers, SCALE_ABILITY: answers, SHIFT_SPEED: times}.items():
        made[move] = (
            2 * cells[disturbed[move]].sum() < cells.sum()
        )  # else known items have levelled the ridge
    persons = state.persons.shape[1]
    return Tuning(
        climbing=True,
        attempts=np.full(count, 2),
        accepted=np.zeros(count),
        charted=free[:, A] & free[:, B] & (not priors.common_slope),
        width=made * min(8 / np.sqrt(persons), 2.0),
        travelled=np.zeros(MOVES),
        disturbed=disturbed,
    )


def retuned(tuning: Tuning, state: State, priors: Priors, sweeps: int) -> Tuning:
    """Learn from a stretch of warm-up, and drop the moves that do not pay."""
    acceptance = np.clip(tuning.accepted / (sweeps * tuning.attempts), 0.01, 0.99)
    attempts = np.minimum(np.ceil(np.log(STILL_SHARE) / np.log1p(-acceptance)), MOST_ATTEMPTS).astype(int)
    jump = tuning.travelled / sweeps
    width = np.where(tuning.width > 0, np.clip(8 * jump, tuning.width / 10, 4.0), 0.0)
    if not tuning.climbing and sweeps >= 15:
        width *= jump >= _least_useful_jump(state, priors)
    return tuning._replace(
        climbing=False, attempts=attempts, accepted=0 * acceptance, width=width, travelled=0 * jump
    )


def _least_useful_jump(state: State, priors: Priors) -> NDArray:
    """A move that passes over all answers must rival the step that the hyperparameter takes for nothing."""
    least = np.zeros(MOVES)
    least[:5] = 0.4
    least[SHIFT_SLOPES] = 0 if priors.common_slope else np.sqrt(state.covariance[A, A])
    least[SHIFT_GUESSING] = state.precision[C, C] ** -0.5 if state.precision[C, C] else 0
    return least / np.sqrt(len(state.items))
