"""Responses and times: reading, checking and the audit."""

from irtempo.data.audit import Audit
from irtempo.data.labels import locate
from irtempo.data.reading import read
from irtempo.data.records import Answers, Exclusion, Finding, Status, Times
from irtempo.data.response_data import ResponseData
from irtempo.data.rules import Rules

__all__ = [
    "Answers",
    "Audit",
    "Exclusion",
    "Finding",
    "ResponseData",
    "Rules",
    "Status",
    "Times",
    "locate",
    "read",
]
