"""The commands for standards, results, linking and equating."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import irtempo as irt
from irtempo.reporting.candidates import candidate_report, file_names

STANDARDS = (
    "standards data/bank.json --cut pass=18,merit=21 --cuts-on number_right --scale-at-cut 70 --scale-sd 10"
)


def test_from_cuts_to_pages_that_show_nobody_else(examples, run):
    run(STANDARDS + " --out set")
    run("results set/bank.json data/exam.csv --out year --areas topic --person P001,P002 --title '<b>Maths'")

    results = pd.read_csv("year/results.csv", index_col="person")
    right = pd.read_csv("data/exam.csv").groupby("id")["resp"].sum()
    assert (results["level"] != "fail").tolist() == (right >= 18).tolist()
    assert results["page"].dropna().tolist() == ["P001.html", "P002.html"]
    page = Path("year/candidates/P001.html").read_text()
    assert set(re.findall(r"P\d{3}", page)) == {"P001"}
    assert f"got {right['P001']:.0f} right" in page
    assert f"<b>{results.loc['P001', 'scale_score']:.0f}</b>" in page
    assert "<b>Maths" not in page

    bank, data = irt.load("set/bank.json"), irt.read("data/exam.csv")
    alone = candidate_report(bank, data, "P001", "alone.html", areas="topic", title="<b>Maths")
    assert alone.read_text() == page


def test_a_folder_keeps_nothing_of_an_earlier_run_but_what_the_user_edited(examples, run):
    run("standards data/bank.json --cut 0 --out set")
    run("results set/bank.json data/exam.csv --out year --person P001,P002,P003")
    Path("year/candidates/P003.html").write_text("mine")

    assert "removed 1 of" in run("results set/bank.json data/exam.csv --out year --person P001")
    assert {page.stem for page in Path("year/candidates").glob("*.html")} == {"P001", "P003"}
    run("standards data/bank.json --scale-mean 50 --scale-sd 10 --out set")
    assert not Path("set/classification.csv").exists()


def test_nobody_passes_by_default_on_the_few_items_that_they_answered(examples, run):
    sheet = irt.read("data/exam.csv").wide_responses().head(20)
    sheet.iloc[0] = [1] * 8 + [None] * 16
    sheet.to_csv("sheet.csv")
    irt.load("data/bank.json").with_standards(15, cuts_on="number_right").save("set.json")

    assert "fewer for 'P001'" in run("results set.json sheet.csv --out year", 1)
    for option, level in ("--all-presented", "fail"), ("--fewer-items", "pass"):
        run(f"results set.json sheet.csv --out year {option}")
        assert pd.read_csv("year/results.csv")["level"][0] == level


def test_every_label_gets_a_file_of_its_own_inside_the_folder():
    labels = [
        "ann",
        "Ann",
        "../x",
        "__/x",
        "..",
        "CON",
        "a b",
        "a_b",
        "Иван",
        "Пётр",
        "x" * 300,
        "x" * 301,
        "-rf",
        7,
    ]
    names = file_names(pd.Index(labels))

    assert len({name.casefold() for name in names}) == len(labels)
    assert all(re.fullmatch(r"(?!CON\.)\w[\w-]{0,60}(\.\w+)?\.html", name, re.ASCII) for name in names)


def test_link_merges_and_equates(examples, run):
    bank = irt.load("data/bank.json")
    bank.subset(bank.labels[:20]).with_standards(0.0).save("old.json")
    easier = {**bank.parameters, "difficulty": bank.parameters["difficulty"] - 0.4 - (bank.labels == "I15")}
    replace(bank, parameters=easier).subset(bank.labels[10:]).save("new.json")

    assert "drifted in difficulty: 'I15'" in run("link new.json old.json --out linked")

    merged = irt.load("linked/bank.json")
    moved = merged.items["difficulty"] - bank.items["difficulty"]
    assert moved[moved.abs() > 1e-6].to_dict() == pytest.approx({"I15": -1})
    assert dict(merged.cuts) == {"pass": 0.0}
    assert {"link_anchors.png", "equating.csv", "score_table.csv"} <= {
        p.name for p in Path("linked").iterdir()
    }
    assert "would replace" in run("link new.json linked/bank.json --out linked", 1)
    assert "true_score" in run("equate linked/bank.json --items I01,I02,I03 --reference I21,I22,I23")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--cut 18", "--cuts-on"),
        ("--cut high", "takes a number"),
        ("--cut 0,1", "two cuts"),
        ("--scale-mean 5", "--scale-sd"),
    ],
)
def test_mistaken_standards_are_refused(examples, run, options, message):
    assert message in run(f"standards data/bank.json {options}", 1)
