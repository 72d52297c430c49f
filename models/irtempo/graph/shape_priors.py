"""The priors that keep a flexible shape of ability and estimated guessing apart.

Persons at a floor of ability answer as guessers do. Under the usual priors, high guessing that varies by item
then competes with the difficulties, which come out all alike in a second mode that no real test has.
"""

import numpy as np

from irtempo.model import ItemDomain, Pooled, Problem, ResponseModel
from irtempo.model.distributions import Prior

TWO_OPTIONS = 0.45
"""Unless a tenth of the items have a lower proportion right than this, a guess may be right half the time."""


def with_shape_priors(problem: Problem, response: ResponseModel | None) -> dict[str, Prior]:
    """The model's own `priors`, and these wherever the user has chosen nothing else."""
    model, guessing = problem.model, response and response.guessing_prior
    own, chosen = {}, {name.replace(" ", "") for name in model.priors}
    if model.population.shape == "flexible" and guessing:
        usual = model.item_domain == ItemDomain() and "difficulty" in model.coordinates.labels
        if usual and "item_sd" not in chosen:
            own["item_sd[difficulty]"] = Prior("InverseGamma", alpha=4, beta=3)
        if guessing == Pooled() and np.quantile(problem.classical.proportion, 0.1) < TWO_OPTIONS:
            own["mean_logit_guessing"] = Prior("SkewNormal", mu=-1.1, sigma=1.5, alpha=-4)
    return {name: prior for name, prior in own.items() if name not in chosen} | dict(model.priors)
