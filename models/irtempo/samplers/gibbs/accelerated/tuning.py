"""What the accelerated sweep learns during warm-up. All of it is fixed before the first draw is kept."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.samplers.gibbs.accelerated.joint_moves import (
    MOVES,
    SCALE_ABILITY,
    SHIFT_ABILITY,
    SHIFT_GUESSING,
    SHIFT_SLOPES,
    SHIFT_SPEED,
)
from irtempo.samplers.gibbs.accelerated.jumps import MASS, NODES
from irtempo.samplers.gibbs.accelerated.state import BETA, A, B, C, ChainState, Data, Priors, Tuning

MOST_ATTEMPTS = 6
STILL_SHARE = 0.25
"""An item gets enough attempts to stand still in at most this share of the sweeps."""
JUMP_SHARE = 0.05
"""A sweep tries jumps for at most this share of the items, or for one."""


def first_tuning(state: ChainState, data: Data, priors: Priors) -> Tuning:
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
        cheap=~disturbed.any(axis=1),
        overrelaxed=0.0,
        jumps=np.zeros(count),
        ridges=np.zeros((count, MASS + 1, NODES)),
        surveying=False,
    )


def retuned(tuning: Tuning, state: ChainState, priors: Priors, sweeps: int) -> Tuning:
    """Learn from a stretch of warm-up, and drop the moves that do not pay."""
    acceptance = np.clip(tuning.accepted / (sweeps * tuning.attempts), 0.01, 0.99)
    attempts = np.minimum(np.ceil(np.log(STILL_SHARE) / np.log1p(-acceptance)), MOST_ATTEMPTS).astype(int)
    jump = tuning.travelled / sweeps
    width = np.where(tuning.width > 0, np.clip(8 * jump, tuning.width / 10, 4.0), 0.0)
    if not tuning.climbing and sweeps >= 15:
        width *= jump >= _least_useful_jump(state, priors)
    units = min(len(state.items), state.persons.shape[1])
    return tuning._replace(
        overrelaxed=units / (units + 15),  # such steps need densities that are nearly normal
        climbing=False,
        attempts=attempts,
        accepted=0 * acceptance,
        width=width,
        travelled=0 * jump,
    )


def for_survey(tuning: Tuning, priors: Priors) -> Tuning:
    """Make the next sweep survey every item whose a, d and c are all estimated."""
    return tuning._replace(surveying=True, jumps=1.0 * (tuning.charted & priors.free[:, C]))


def with_jumps(tuning: Tuning) -> Tuning:
    """Turn the survey's log masses into proposals, and share out the jumps: first to items with two modes.

    The survey saw one draw of the abilities, which can greatly favour the mode that the item was in.
    So a faint second mode counts, and gets as many proposals as the first.
    """
    ridges, need = tuning.ridges.copy(), np.zeros_like(tuning.jumps)
    for i in np.flatnonzero(tuning.jumps):
        log_mass = np.fmax(ridges[i, MASS], -1e300)
        mass = special.softmax(log_mass / 2)
        if gap := _gap(log_mass):
            mass = np.concatenate([special.softmax(side / 2) / 2 for side in np.split(log_mass, [gap])])
        ridges[i, MASS], need[i] = mass, 1 if gap else np.sqrt(mass[NODES // 2 :].sum()) / 2
    need[need < 0.02] = 0
    jumps = np.minimum(need * max(JUMP_SHARE * len(need), 1) / (need.sum() or 1), 1)
    return tuning._replace(surveying=False, ridges=ridges, jumps=jumps)


def _gap(log_mass: NDArray) -> int:
    """The lowest node between a ridge's highest mode and the next, or 0 if it has one mode."""
    padded = np.pad(log_mass, 1, constant_values=-np.inf)
    modes = np.flatnonzero(
        (log_mass > padded[:-2]) & (log_mass > padded[2:]) & (log_mass > log_mass.max() - 25)
    )
    if len(modes) < 2:
        return 0
    first, last = np.sort(modes[np.argsort(log_mass[modes])[-2:]])
    return int(first + log_mass[first:last].argmin())


def _least_useful_jump(state: ChainState, priors: Priors) -> NDArray:
    """A move that passes over all answers must rival the step that the hyperparameter takes for nothing."""
    least = np.zeros(MOVES)
    least[:5] = 0.4
    least[SHIFT_SLOPES] = 0 if priors.common_slope else np.sqrt(state.covariance[A, A])
    least[SHIFT_GUESSING] = state.precision[C, C] ** -0.5 if state.precision[C, C] else 0
    return least / np.sqrt(len(state.items))
