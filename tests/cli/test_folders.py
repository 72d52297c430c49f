"""No command loses a user's file, an answer or a finished fit."""

import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import irtempo as irt
from irtempo.cli import app
from irtempo.cli.folders import RECORD

pytestmark = pytest.mark.usefixtures("examples")

STORED_FIT = Path(__file__).parents[1] / "fit" / "fit_v1.nc"
FIT = "fit data/class.csv --out out"
SIMULATE = "cat simulate data/bank.json --rule MI --length 2 --persons 9 --seed 1 --out out"
UNCONVERGED = 3


def contents(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


@pytest.fixture(scope="module")
def stored():
    return irt.load(STORED_FIT)


@pytest.fixture(autouse=True)
def during_the_fit(examples, stored, monkeypatch):
    """A fit takes no time, and its report is its seed. Returns a list of things to do meanwhile."""
    events = []

    def calibrate(*_, seed, **__):
        for event in events:
            event()
        return replace(stored, seed=seed or 0)

    def report(fit, path, **_):
        time.sleep(0.3 * (fit.seed == 11))
        path.write_text(f'<meta name="generator" content="irtempo 0.1.0">{fit.seed}')

    monkeypatch.setattr("irtempo.calibration.calibrate", calibrate)
    monkeypatch.setattr("irtempo.reporting.report", report)
    Path("out").mkdir()
    return events


@pytest.mark.parametrize(
    ("line", "name"),
    [
        *((FIT, name) for name in ("items.csv", "persons.csv", "correlations.csv", "report.html", "fit.nc")),
        ("audit data/class.csv --out out", "audit_items.csv"),
        (SIMULATE, "cat_exposure.csv"),
    ],
)
def test_a_users_own_file_is_refused_before_the_work(run, during_the_fit, line, name):
    during_the_fit.append(pytest.fail)
    Path("out", name).write_text("item,difficulty,note\nQ1,0.5,mine\n")
    before = contents()

    assert f"would replace '{Path('out', name)}'" in run(line, code=1)
    assert contents() == before


@pytest.mark.parametrize("recorded", [True, False], ids=["this release", "without a record"])
@pytest.mark.parametrize(("line", "code"), [(FIT, UNCONVERGED), (SIMULATE, 0)])
def test_our_own_results_are_replaced(run, line, code, recorded):
    run(line, code)
    if not recorded:
        for name in (RECORD, "bank.json"):
            Path("out", name).unlink(missing_ok=True)

    assert "Wrote" in run(line, code)


def test_a_result_that_the_user_has_edited_is_theirs(run):
    run(FIT, UNCONVERGED)
    with Path("out/persons.csv").open("a") as file:
        file.write("Ann,sat it late\n")

    assert "persons.csv" in run(FIT, code=1)


def test_the_bank_is_written_with_the_fit_but_never_over_another(run, stored):
    run(FIT, UNCONVERGED)
    assert irt.load("out/bank.json").score(stored.data).equals(stored.bank().score(stored.data))
    ours = contents()["bank.json"]

    assert "fit-bank.json" in run(f"{FIT} --anchors out/bank.json --seed 5", UNCONVERGED)
    assert contents()["bank.json"] == ours

    run("bank data/bank.json --out out/bank.json")
    theirs = contents()["bank.json"]
    run(f"{FIT} --seed 6", UNCONVERGED)
    assert contents()["bank.json"] == theirs
    assert irt.load("out/fit-bank.json").provenance["seed"] == 6


def test_approximate_tables_say_so(run, stored, monkeypatch):
    quick = replace(stored, sampler=irt.Laplace(), persons=stored.persons.copy())
    monkeypatch.setattr("irtempo.calibration.calibrate", lambda *_, **__: quick)
    run(FIT, UNCONVERGED)

    for name in ("items", "persons", "correlations"):
        assert pd.read_csv(f"out/{name}.csv")["approximate"].all()


@pytest.mark.parametrize("name", ["fit.nc", "items.csv", "report.html"])
def test_a_file_that_another_program_holds_open_costs_no_fit(run, monkeypatch, name):
    run(f"{FIT} --seed 1", UNCONVERGED)
    before, held, rename = contents(), Path("out", name).resolve(), os.replace

    def as_on_windows(*paths):
        if held in [Path(path).resolve() for path in paths]:
            raise PermissionError(13, "The file is being used by another process")
        rename(*paths)

    monkeypatch.setattr("os.replace", as_on_windows)
    output = run(f"{FIT} --seed 2", code=1)

    (spare,) = Path("out").glob("results-*")
    assert f"{name}': The file is being used" in output
    assert f"saved in '{spare}'" in output
    assert contents() == before
    assert contents(spare).keys() == before.keys()
    assert irt.load(spare / "fit.nc").seed == 2


def test_a_file_that_appears_during_the_fit_stays_and_so_does_the_fit(run, during_the_fit):
    during_the_fit.append(lambda: Path("out/items.csv").write_text("mine"))
    run(FIT, code=1)

    assert contents() == {"items.csv": b"mine"}
    assert len(list(Path("out").glob("results-*/fit.nc"))) == 1


def at_once(*lines):
    with ThreadPoolExecutor(len(lines)) as pool:
        return list(pool.map(lambda line: app(line.split(), standalone_mode=False), lines))


@pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")
def test_two_fits_at_once_leave_one_whole_run(during_the_fit):
    both = threading.Barrier(2)
    during_the_fit.append(lambda: both.wait(timeout=60))
    at_once(f"{FIT} --quiet --seed 11", f"{FIT} --quiet --seed 12")

    seed = irt.load("out/fit.nc").seed
    assert irt.load("out/bank.json").provenance["seed"] == seed
    assert contents()["report.html"].endswith(b">%d" % seed)
    assert len(contents()) == 7


def test_answers_that_are_recorded_at_once_all_count(run, monkeypatch):
    run("cat start data/bank.json out/ann.json --length 9")
    record, items = irt.cat.Session.record, ["I01", "I02", "I03", "I04"]
    monkeypatch.setattr(irt.cat.Session, "record", lambda *a, **k: time.sleep(0.02) or record(*a, **k))

    at_once(*(f"cat record data/bank.json out/ann.json --item {item} --response 1" for item in items))

    (state,) = contents().values()
    assert sorted(answer[0] for answer in json.loads(state)["answers"]) == items
