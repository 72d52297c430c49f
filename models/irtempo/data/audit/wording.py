"""Findings that name persons or items."""

import re
from collections.abc import Iterator

import pandas as pd

from irtempo.advice import Message
from irtempo.data.records import Finding
from irtempo.errors import listed


def finding(kind: str, message: str, labels: pd.Index) -> Iterator[Finding]:
    """A finding if there are labels; ``{count}``, ``{labels}`` and ``[singular|plural]`` are filled in."""

    def filled(text: str) -> str:
        text = re.sub(r"\[([^|\]]*)\|([^]]*)\]", r"\1" if len(labels) == 1 else r"\2", text)
        return text.replace("{count}", f"{len(labels):,}").replace("{labels}", listed(labels))

    if len(labels):
        yield Finding(kind, Message(message).edited(filled), tuple(labels.tolist()))
