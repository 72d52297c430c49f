"""Responses and times: reading, checking and the audit."""

from irtempo.data.response_data import Answers, ResponseData, Status, Times

__all__ = ["Answers", "ResponseData", "Status", "Times"]
