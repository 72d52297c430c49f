import errno
import gzip
import itertools
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import h5netcdf
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

import irtempo as irt
from irtempo.cli.fit import FILES
from irtempo.cli.folders import published
from irtempo.data.io.files import together, write_text

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.usefixtures("examples")

STORED_FIT = Path(__file__).parents[1] / "fit" / "fit_v1.nc"
MB = 2**20

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
from irtempo.cli import main
for line in sys.argv[1:]:
    sys.argv[1:] = line.split()
    try:
        main()
    except SystemExit as stop:
        assert stop.code == 1, line
"""

# For each step of saving, a process that is killed just before it. Folder `n` is left by step n.
KILLED = """
import itertools, os, pathlib, signal
from irtempo.data.io.files import together, write_text

def fatal(function):
    return lambda *a, **k: os.kill(os.getpid(), signal.SIGKILL) if next(steps) == n else function(*a, **k)

for n in itertools.count():
    (folder := pathlib.Path("runs", str(n))).mkdir(parents=True)
    for name in ("fit", "items", "persons", "report"):
        (folder / name).write_text("old")
    if not os.fork():
        steps = itertools.count()
        os.fsync, os.unlink, os.replace = map(fatal, (os.fsync, os.unlink, os.replace))
        with together(folder / "report"):
            for name in ("fit", "items", "persons"):
                write_text("new", folder / name)
        os._exit(0)
    if not os.WIFSIGNALED(os.wait()[1]):
        break
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def write_oversized_files():
    """Files that are small on disk, and would each fill more than the memory allowed."""
    Path("packed.gz").write_bytes(gzip.compress(b"1,1,1,1\n" * MB) * 1000)
    with Path("huge").open("wb") as file:
        file.truncate(8000 * MB)
    Path("ragged.csv").write_text("," * 40_000 + "x\n" + "1\n" * 100_000)
    Path("broad.csv").write_text("a," * 60_000 + "\n1\n")
    Path("items.csv").write_text("id,item,rt\n" + "".join(f"{k % 2},{k},5\n" for k in range(10_001)))
    with (
        zipfile.ZipFile("packed.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/workbook.xml", "w") as member,
    ):
        member.writelines([b" " * MB] * 513)
    book = openpyxl.Workbook()
    book.active["XFD1"] = book.active["A1000000"] = "stray"
    book.save("stray.xlsx")
    blanks = pa.table({"id": pa.nulls(10_000_000)})
    pyarrow.parquet.write_table(pa.concat_tables([blanks] * 21), "tall.parquet")
    with h5netcdf.File("climate.nc", "w") as file:
        file.dimensions = {"x": 10**5, "y": 10**5}
        file.create_variable("rain", ("x", "y"), float, chunks=(100, 100))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap on memory")
def test_oversized_input_is_refused_within_caps_on_memory_and_time():
    write_oversized_files()
    refusals = {
        "audit packed.gz": "over 1 GB when unpacked",
        "audit huge": "over 1 GB when unpacked",
        "audit ragged.csv": "the limit is 400,000,000 fields",
        "audit broad.csv": "the limit is 50,000",
        "audit packed.xlsx": "unpacks to over 512 MB",
        "audit stray.xlsx": "Delete stray cells",
        "audit tall.parquet": "the limit is 200,000,000",
        "limit huge": "over 256 MB",
        "cat show data/bank.json huge": "over 256 MB",
        "report climate.nc": "not a fit saved by irtempo",
        "fit items.csv --out out": "at most 10,000",
    }
    few_threads = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}

    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *refusals],
        capture_output=True,
        text=True,
        env=os.environ | few_threads,
    )

    assert done.returncode == 0, done.stderr
    errors = [line for line in done.stderr.splitlines() if line.startswith("Error: ")]
    for error, expected in zip(errors, refusals.values(), strict=True):
        assert expected in error


@pytest.fixture
def earlier(monkeypatch):
    """The files of an earlier fit in `out`. A new fit takes no time."""
    monkeypatch.setattr("irtempo.calibration.calibrate", lambda *_, **__: irt.load(STORED_FIT))
    Path("out").mkdir()
    names = (*FILES, "audit_items.csv", "audit_findings.csv")
    with published(Path("out"), dict.fromkeys(names, partial(write_text, "earlier"))):
        pass
    return contents("out")


@pytest.mark.parametrize(("room", "fitted"), [(2000, False), (10_000, True)])
def test_a_full_disk_damages_no_earlier_result(run, earlier, monkeypatch, room, fitted):
    stored, calls = irt.load(STORED_FIT), []
    monkeypatch.setattr("irtempo.calibration.calibrate", lambda *_, **__: calls.append(1) or stored)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN  # so a write beyond the limit just fails
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        output = run("fit data/class.csv --out out", code=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert "fit.nc': File too large" in output
    assert bool(calls) == fitted
    assert contents("out") == earlier


@pytest.mark.parametrize(("command", "last"), [("fit", "correlations.csv"), ("audit", "audit_findings.csv")])
def test_a_failure_in_the_last_file_keeps_all_the_earlier_ones(run, earlier, monkeypatch, command, last):
    files = itertools.count(1)

    def fsync(_):
        if next(files) == 4:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", fsync)

    assert f"{last}': No space left" in run(f"{command} data/class.csv --out out", code=1)
    assert contents("out") == earlier


def test_a_kill_at_any_step_of_saving_leaves_whole_files_of_one_run():
    subprocess.run([sys.executable, "-c", KILLED], check=True, capture_output=True)

    folders = sorted(Path("runs").iterdir(), key=lambda folder: int(folder.name))
    left = [{name: text for name, text in contents(folder).items() if name[0] != "."} for folder in folders]
    assert left[:4] == [dict.fromkeys(["fit", "items", "persons", "report"], b"old")] * 4
    assert left[-1] == dict.fromkeys(["fit", "items", "persons"], b"new")
    for files in left:
        current = {text for name, text in files.items() if "-earlier-" not in name}
        assert current == {files["fit"]} <= {b"old", b"new"}
        if files["fit"] == b"old":
            assert sorted(name.split("-")[0] for name in files) == ["fit", "items", "persons", "report"]


@pytest.mark.parametrize("step", range(6))
def test_ctrl_c_while_files_are_swapped_leaves_one_whole_run(monkeypatch, step):
    names, steps, replace = ("fit", "items", "persons"), itertools.count(), os.replace
    (folder := Path("out")).mkdir()
    for name in (*names, "report"):
        (folder / name).write_text("old")
    earlier = contents(folder)

    def interrupted(*paths):
        if next(steps) == step:
            raise KeyboardInterrupt
        replace(*paths)

    def save():
        with together(folder / "report"):
            for name in names:
                write_text("new", folder / name)

    monkeypatch.setattr("os.replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        save()

    assert contents(folder) == (earlier if step <= 3 else dict.fromkeys(names, b"new"))


def test_two_first_runs_at_once_work_from_a_read_only_installation():
    package = shutil.copytree(Path(irt.__file__).parent, "site/irtempo", ignore=lambda *_: ["__pycache__"])
    for folder, _, _ in Path(package).walk():
        (folder / "__pycache__").touch()  # a file in its place stops root too, whom permissions would not
    before = sorted(Path("site").rglob("*"))
    places = {"PYTHONPATH": "site", "HOME": "home", "XDG_CACHE_HOME": "home/cache"}
    own = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    own |= {name: str(Path(place).resolve()) for name, place in places.items()}
    command = [sys.executable, "-c", "from irtempo.cli import main; main()"]
    command += ["cat", "simulate", "data/bank.json", "--rule", "MI", "--length", "5", "--seed", "1"]

    runs = [subprocess.Popen(command, env=own, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    first, second = (run.communicate()[0] for run in runs)

    assert [run.returncode for run in runs] == [0, 0]
    assert "ability_rmse" in first
    assert first == second
    assert list(Path("home").rglob("*.nbi"))
    assert sorted(Path("site").rglob("*")) == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score data/bank.json data/exam.csv --out scores.xlsx", "written as CSV"),
        ("score data/bank.json data --out data/scores.csv", "taken for a partition"),
        ("score data/exam.csv data/bank.json --out scores.csv", "not a bank file"),
        ("score data/bank.json data/exam.csv --time-column z --out s.csv", "'z' for --time-column"),
        (f"audit {STORED_FIT}", "such as a saved fit"),
        ("cat show data/bank.json data/bank.json", "not the state of a session"),
    ],
)
def test_a_wrong_file_or_column_is_named(run, line, message):
    assert message in run(line, code=1)
