"""A person's posterior given the items: for NUTS, fits, scoring, adaptive tests and checks."""

from irtempo.persons.choice import posterior
from irtempo.persons.engine import Posterior
from irtempo.persons.grid import Grid
from irtempo.persons.several import Points

__all__ = ["Grid", "Points", "Posterior", "posterior"]
