"""The hand-coded Gibbs sampler. `paper` is the one to read, and `accelerated` the one that `Gibbs` runs."""

from irtempo.samplers.gibbs.sampler import Gibbs

__all__ = ["Gibbs"]
