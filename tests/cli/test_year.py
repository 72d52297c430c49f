"""The manual's page on a testing programme's year runs, and finds what was planted in its files."""

import hashlib
import html
import re
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest

PAGE = Path(__file__).parents[2] / "docs" / "testing-year.md"


def test_the_year_runs_from_raw_answers_and_finds_each_fault(examples, run):
    commands = re.findall(r"^irtempo (.*)", PAGE.read_text(encoding="utf-8"), flags=re.MULTILINE)
    with patch("irtempo.reporting.report"):  # the plain report that `fit` writes is tested elsewhere
        said = {command.split()[0]: run(command) for command in commands[:-1]}
    run(commands[-1])

    assert len(commands) <= 10
    assert "Q22" in said["audit"].partition("Findings")[2].partition("Items")[0]
    assert "Q35: harder for 'second'" in said["review"]
    assert set(pd.read_csv("year/security/security_cases.csv")["person"]) == {"C101", "C102"}
    anchors = pd.read_csv("year/linked/link_anchors.csv", index_col="item")
    assert anchors.index[~anchors["used"]].tolist() == ["Q15"]
    ability = pd.read_csv("year/linked/link_constants.csv").iloc[0]
    assert ability["cohort_mean"] == pytest.approx(0.2, abs=3 * ability["intercept_sd"])

    key = pd.read_csv("data/year/key.csv", index_col="item")["key"]
    right = (pd.read_csv("data/year/answers.csv", index_col="id")[list(key.index)] == key.to_numpy()).sum(
        axis=1
    )
    passed = (
        right >= pd.read_csv("year/linked/score_table.csv").query("level == 'pass'")["number_right"].min()
    )
    results = pd.read_csv("year/results/results.csv", index_col="person")
    assert (results["level"] == "pass").to_dict() == passed.to_dict()

    page = html.unescape(Path("year/technical.html").read_text(encoding="utf-8"))
    findings = page.partition('id="findings"')[2].partition("</section>")[0]
    places = [
        findings.index(words)
        for words in ("'Q15'", "'second': 1 of 30", "'C101'", f"pass {passed.mean():.1%}")
    ]
    assert places == sorted(places)
    assert "'people.csv' was read as UTF-8" in page
    for name in "answers.csv", "key.csv", "people.csv":
        assert hashlib.sha256(Path("data/year", name).read_bytes()).hexdigest() in page
    assert hashlib.sha256(Path("year/fit/fit.nc").read_bytes()).hexdigest() in page
