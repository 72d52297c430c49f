"""Checks of the model and of persons, and the comparison of models.

Every check takes a fit, or a bank with data, and gives a `Check`. `run_all` runs those of the model
together, and `review_items` and `review_security` those of a testing programme.
"""

from irtempo.checks.assumptions import conditional_independence, speed_trend
from irtempo.checks.behaviour import preknowledge, rapid_guessing
from irtempo.checks.comparison import compare_models, loo
from irtempo.checks.distribution import ability_distribution
from irtempo.checks.drift import anchor_drift
from irtempo.checks.evidence import item_curves, residuals
from irtempo.checks.fairness.dif import dif
from irtempo.checks.item_fit import response_item_fit, time_item_fit
from irtempo.checks.person_fit import response_person_fit, time_outliers, time_person_fit
from irtempo.checks.predictive import posterior_predictive
from irtempo.checks.pressure import time_pressure
from irtempo.checks.result import Check, Checks, Verdict
from irtempo.checks.review.classical import item_statistics
from irtempo.checks.review.dependence import dimensionality, local_dependence
from irtempo.checks.review.items import review_items
from irtempo.checks.security.cases import review_security
from irtempo.checks.security.change_points import change_points
from irtempo.checks.security.compromised import compromised_items
from irtempo.checks.security.fast import fast_and_right
from irtempo.checks.security.similarity import similarity
from irtempo.checks.subject import Subject
from irtempo.checks.suite import run_all

__all__ = [
    "Check",
    "Checks",
    "Subject",
    "Verdict",
    "ability_distribution",
    "anchor_drift",
    "change_points",
    "compare_models",
    "compromised_items",
    "conditional_independence",
    "dif",
    "dimensionality",
    "fast_and_right",
    "item_curves",
    "item_statistics",
    "local_dependence",
    "loo",
    "posterior_predictive",
    "preknowledge",
    "rapid_guessing",
    "residuals",
    "response_item_fit",
    "response_person_fit",
    "review_items",
    "review_security",
    "run_all",
    "similarity",
    "speed_trend",
    "time_item_fit",
    "time_outliers",
    "time_person_fit",
    "time_pressure",
]
