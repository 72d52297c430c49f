"""Responses and times: reading, checking and the audit."""

from irtempo.data.audit.audit import Audit
from irtempo.data.io.reading import read
from irtempo.data.io.rules import Rules
from irtempo.data.labels import locate
from irtempo.data.records import Answers, Exclusion, Finding, Status, Times
from irtempo.data.response_data import ResponseData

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
