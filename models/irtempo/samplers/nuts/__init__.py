"""The No-U-Turn sampler, on the model with persons integrated out and the posterior whitened."""

from irtempo.samplers.nuts.laplace import Laplace
from irtempo.samplers.nuts.sampler import NUTS

__all__ = ["NUTS", "Laplace"]
