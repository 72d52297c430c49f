"""Responses and times: reading, checking and the audit."""

from irtempo.data.labels import locate
from irtempo.data.records import Answers, Exclusion, Finding, Status, Times
from irtempo.data.response_data import ResponseData

__all__ = ["Answers", "Exclusion", "Finding", "ResponseData", "Status", "Times", "locate"]
