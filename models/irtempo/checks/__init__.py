"""Checks of the model and of persons, and the comparison of models.

Every check takes a fit, or a bank with data, and gives a `Check`. `run_all` runs them together.
"""

from irtempo.checks.assumptions import conditional_independence, speed_trend
from irtempo.checks.behaviour import preknowledge, rapid_guessing
from irtempo.checks.comparison import compare_models, loo
from irtempo.checks.drift import anchor_drift
from irtempo.checks.evidence import item_curves, residuals
from irtempo.checks.item_fit import response_item_fit, time_item_fit
from irtempo.checks.person_fit import response_person_fit, time_outliers, time_person_fit
from irtempo.checks.predictive import posterior_predictive
from irtempo.checks.pressure import time_pressure
from irtempo.checks.result import Check, Checks, Verdict
from irtempo.checks.subject import Subject
from irtempo.checks.suite import run_all

__all__ = [
    "Check",
    "Checks",
    "Subject",
    "Verdict",
    "anchor_drift",
    "compare_models",
    "conditional_independence",
    "item_curves",
    "loo",
    "posterior_predictive",
    "preknowledge",
    "rapid_guessing",
    "residuals",
    "response_item_fit",
    "response_person_fit",
    "run_all",
    "speed_trend",
    "time_item_fit",
    "time_outliers",
    "time_person_fit",
    "time_pressure",
]
