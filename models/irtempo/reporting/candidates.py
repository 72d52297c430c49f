"""A candidate's own result on one page. Nothing on it depends on anybody else in the data."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from irtempo import __version__
from irtempo.bank import Alignment, ItemBank
from irtempo.bank.results import with_omissions
from irtempo.bank.standards import Scale
from irtempo.data import ResponseData
from irtempo.data.io.files import PathLike, write_text
from irtempo.errors import DataError, counted, listed
from irtempo.reporting.templates import page_path, template

MOST_AREAS = 20
"""So many rows fit on the page."""

_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def candidate_report(
    bank: ItemBank,
    data: ResponseData,
    person: Any,
    path: PathLike,
    *,
    areas: str | None = None,
    title: str = "Test result",
    skip_unknown: bool = False,
) -> Path:
    """Write one person's result as a page to hand to them, and return its path.

    It shows their level, their score with its interval, and their number right. It names no other person and
    no item, and makes no comparison with those who took the test.

    Parameters
    ----------
    bank
        Its standards give the scale and the levels. Without a scale, the score is ability.
    person
        A label in `data`.
    areas
        A content column of the bank, by which to break down the number right.
    skip_unknown
        As in `ItemBank.score`.
    """
    path = page_path(path)
    ((_, page),) = Candidates(bank, data.subset(persons=[person]), areas, title, skip_unknown).pages()
    write_text(page, path)
    return path


class Candidates:
    """The `scores` and the `pages` of all persons. The arguments are those of `candidate_report`."""

    def __init__(
        self, bank: ItemBank, data: ResponseData, areas: str | None, title: str, skip_unknown: bool
    ) -> None:
        if not isinstance(bank, ItemBank):
            raise TypeError(
                f"A candidate's report needs an ItemBank, such as fit.bank(), not {type(bank).__name__}."
            )
        bank.response_model("A candidate's report")
        bank.require_one_ability("A candidate's report")
        self._scale = bank.standards.scale or Scale(slope=1.0, intercept=0.0, decimals=2)
        self._standards = replace(bank.standards, scale=self._scale)
        self.bank = bank if bank.standards else replace(bank, standards=self._standards)
        self.data, self.areas, self.title, self.skip_unknown = data, areas, title, skip_unknown
        self._area, self._area_names = _areas(bank, areas)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """As `ItemBank.score` gives them."""
        return self.bank.score(self.data, skip_unknown=self.skip_unknown)

    def pages(self) -> Iterator[tuple[str, str]]:
        """For each person, the name of a file and its text."""
        scores, standards, page = self.scores, self._standards, template("candidate.html.j2")
        ability, sd = (scores["reported_ability" + end].to_numpy() for end in ("", "_sd"))
        shown = pd.DataFrame(standards.columns(ability, sd, np.zeros((len(sd), len(standards.cuts)))))
        common = {"title": self.title, "version": __version__, "approximate": self.bank.approximate}
        names, width, answers = (
            file_names(scores.index),
            len(self._area_names),
            scores["responses"].to_numpy(),
        )
        for rows, cells in with_omissions(Alignment(self.bank, self.data, skip_unknown=True)).blocks():
            person, slot, category = cells.answers
            item, size = cells.item_of(slot), cells.persons * width
            sums = [
                np.bincount(person * width + self._area[item], x, size)
                for x in (category, self.bank.categories[item] - 1)
            ]
            parts = np.stack(sums, axis=1).astype(int).reshape(cells.persons, width, 2)
            for row, own, given in zip(range(rows.start, rows.stop), parts, cells.answer_counts, strict=True):
                facts = common | {"person": scores.index[row], "measured": answers[row] > 0}
                if answers[row]:
                    facts |= self._result(shown.iloc[row]) | self._answers(own, answers[row], given)
                yield names[row], page.render(facts)

    def _result(self, row: pd.Series) -> dict[str, Any]:
        standards, scale, cohort = self._standards, self._scale, self.bank.cohort
        score, low, high = (row[f"scale_score{end}"] for end in ("", "_low", "_high"))
        usual = scale.reported(cohort.ability_mean + cohort.ability_sd * np.array([-3.0, 3.0]))
        ends = [
            *usual,
            *standards.marks,
            low,
            high,
            *(end for end in (scale.lowest, scale.highest) if end is not None),
        ]
        left, right = min(ends), max(ends)

        def placed(value: float) -> dict[str, Any]:
            return {
                "x": round(40 + 720 * (value - left) / (right - left or 1), 1),
                "mark": f"{value:z.{scale.decimals}f}",
            }

        bounded = scale.lowest is not None and scale.highest is not None
        return {
            "level": standards.levels[int(row["level"])] if standards.cuts else "",
            "range": f", on a scale from {scale.lowest:g} to {scale.highest:g}" if bounded else "",
            "cuts": [
                {"name": name} | placed(mark)
                for name, mark in zip(standards.cuts, standards.marks, strict=True)
            ],
            "ends": [placed(left), placed(right)],
            **{
                name: placed(value)["mark"]
                for name, value in (("score", score), ("low", low), ("high", high))
            },
            **{name: placed(value)["x"] for name, value in (("x", score), ("x_low", low), ("x_high", high))},
        }

    def _answers(self, parts: np.ndarray, answered: np.integer, presented: np.integer) -> dict[str, Any]:
        (points, most), graded = parts.sum(axis=0), self.bank.categories.max() > 2
        rows = [(name, *part) for name, part in zip(self._area_names, parts, strict=True) if part[1]]
        return {
            "answered": answered,
            "omitted": presented > answered,
            "given": counted(presented, "question"),
            "total": f"earned {points} of {counted(most, 'point')}" if graded else f"got {points} right",
            "by_total": self._standards.by == "number_right",
            "unit": "Points" if graded else "Right",
            "area_name": (self.areas or "").replace("_", " ").capitalize(),
            "areas": rows if self.areas else [],
        }


def file_names(persons: pd.Index) -> list[str]:
    """A safe name for each person's page.

    A label that no file can have, or that is another's but for its case, gets its hash as a suffix.

    Examples
    --------
    >>> file_names(pd.Index(["P001", "../Ann Lee"]))[0]
    'P001.html'
    """
    labels = pd.Index([str(person) for person in persons])
    names = []
    for label, twice in zip(labels, labels.str.casefold().duplicated(keep=False), strict=True):
        safe = re.sub(r"[^A-Za-z0-9-]+", "_", label)[:60].lstrip("-")
        if twice or safe != label or _DEVICES.fullmatch(safe):
            safe += "." + hashlib.sha256(label.encode(errors="replace")).hexdigest()[:12]
            safe = "_" * bool(safe.startswith(".") or _DEVICES.fullmatch(safe.partition(".")[0])) + safe
        names.append(safe + ".html")
    return names


def _areas(bank: ItemBank, column: str | None) -> tuple[np.ndarray, list[str]]:
    """Each item's area, as a number, and their names."""
    if column is None:
        return np.zeros(len(bank), dtype=np.intp), [""]
    if column not in bank.content:
        raise DataError(
            f"The bank has no content column '{column}'. It has {listed(bank.content, 12) or 'none'}."
        )
    area, names = pd.factorize(bank.content[column], use_na_sentinel=False)
    if len(names) > MOST_AREAS:
        raise DataError(
            f"'{column}' has {len(names):,} values, and a candidate's page has room for {MOST_AREAS}."
        )
    return area, ["Other" if pd.isna(name) else str(name) for name in names]
