"""Adaptive tests that use response times: selection rules, live sessions, simulation and tuning."""

from irtempo.cat.comparison import compare, rank, tune
from irtempo.cat.exposure import sympson_hetter
from irtempo.cat.results import Simulation
from irtempo.cat.rules import ASB, ASBT, BMIT, GMIT, MI, MIB, MIT, Random, Rule
from irtempo.cat.session import Session
from irtempo.cat.settings import Settings
from irtempo.cat.simulation import simulate
from irtempo.cat.state import State
from irtempo.cat.studies import paper_bank, paper_rules, study_1, study_2

__all__ = [
    "ASB",
    "ASBT",
    "BMIT",
    "GMIT",
    "MI",
    "MIB",
    "MIT",
    "Random",
    "Rule",
    "Session",
    "Settings",
    "Simulation",
    "State",
    "compare",
    "paper_bank",
    "paper_rules",
    "rank",
    "simulate",
    "study_1",
    "study_2",
    "sympson_hetter",
    "tune",
]
