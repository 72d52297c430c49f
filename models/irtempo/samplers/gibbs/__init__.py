"""The hand-coded Gibbs sampler. Start reading at `sweep`, which lists its steps."""

from irtempo.samplers.gibbs.sampler import Gibbs

__all__ = ["Gibbs"]
