"""One iteration of the sampler, as the paper has it and accelerated. Both have the same limit."""

from numpy.random import Generator

from irtempo._compiled.steps import compiled, repeated
from irtempo.samplers.gibbs.accelerated.collapsed_steps import update_abilities, update_curves
from irtempo.samplers.gibbs.accelerated.joint_moves import move_jointly
from irtempo.samplers.gibbs.accelerated.jumps import jump_between_modes
from irtempo.samplers.gibbs.accelerated.level_steps import draw_item_domain, draw_population
from irtempo.samplers.gibbs.accelerated.response_steps import (
    draw_abilities,
    draw_guessing,
    draw_knowledge,
    draw_latent_responses,
    draw_slopes_and_intercepts,
)
from irtempo.samplers.gibbs.accelerated.state import ChainState, Data, Priors, Tuning
from irtempo.samplers.gibbs.accelerated.time_steps import (
    draw_censored_times,
    draw_speeds,
    draw_time_discriminations,
    draw_time_intensities,
)


@compiled
def paper_sweep(rng: Generator, state: ChainState, data: Data, priors: Priors, tuning: Tuning) -> None:
    """The ten steps of van der Linden (2007), corrected."""
    if priors.has_responses:
        draw_knowledge(rng, state, data, priors)  # 1
        draw_latent_responses(rng, state, data, priors)  # 2
        draw_abilities(rng, state, data, priors)  # 3
        draw_slopes_and_intercepts(rng, state, data, priors)  # 4
        draw_guessing(rng, state, data, priors)  # 5
    if priors.has_times:
        draw_censored_times(rng, state, data, priors)
        draw_speeds(rng, state, data, priors)  # 6
        draw_time_intensities(rng, state, data, priors)  # 7
        draw_time_discriminations(rng, state, priors)  # 8
    draw_population(rng, state, priors, overrelax=False)  # 9
    draw_item_domain(rng, state, priors, overrelax=False)  # 10


@compiled
def accelerated_sweep(rng: Generator, state: ChainState, data: Data, priors: Priors, tuning: Tuning) -> None:
    """The same without latent responses, and with jumps between modes and joint moves."""
    if priors.has_responses:
        update_abilities(rng, state, data, priors, tuning)  # 1 to 3
        update_curves(rng, state, data, priors, tuning)  # 4 and 5
        jump_between_modes(rng, state, data, priors, tuning)
    if priors.has_times:
        draw_censored_times(rng, state, data, priors)
        draw_speeds(rng, state, data, priors)  # 6
        draw_time_intensities(rng, state, data, priors)  # 7
        draw_time_discriminations(rng, state, priors)  # 8
    move_jointly(rng, state, data, priors, tuning)
    overrelax = rng.random() < tuning.overrelaxed
    draw_population(rng, state, priors, overrelax)  # 9
    draw_item_domain(rng, state, priors, overrelax)  # 10


run_paper_sweeps = repeated(paper_sweep)
run_accelerated_sweeps = repeated(accelerated_sweep)
