"""The CPU time of a testing programme's year on the credential exam, beside that of its calibration.

    python benchmarks/testing_year.py [--persons 1636] [--fit FILE]

It needs IRTEMPO_DATA. The year is run as separate commands, and then in one Python process. With --fit, a
saved fit of the exam is used and the calibration is not timed. The exam has no earlier year, so it is linked
to a bank of its own first 100 items.
"""

import argparse
import os
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

READ = "answers.csv --key key.csv"
FIT = f"fit {READ} --persons-file people.csv --seed 1 --out fit"
COMMANDS = (
    f"audit {READ}",
    "review fit/fit.nc --persons-file people.csv --group country --out review",
    "security fit/fit.nc --persons-file people.csv --centre centre --out security",
    "standards old.json --cut 68 --cuts-on number_right --scale-at-cut 70 --scale-sd 10 --out set",
    "link fit/fit.nc set/bank.json --out linked",
    f"results linked/linked.json {READ} --out results",
    "report fit/fit.nc --kind technical --link set/bank.json --persons-file people.csv --group country "
    "--centre centre --out technical.html",
)
OLD_BANK = (
    "import irtempo as irt; b = irt.load('fit/fit.nc').bank(); b.subset(b.labels[:100]).save('old.json')"
)
IN_PYTHON = """
import irtempo as irt
from irtempo.reporting.candidates import Candidates

data = irt.read("answers.csv", key="key.csv", covariates="people.csv")
data.audit().findings
fit, people = irt.load("fit/fit.nc"), data.person_table(["country", "centre"])
old = irt.load("old.json").with_standards(68, cuts_on="number_right").with_scale(at_cut=70, sd=10)
link = irt.link(fit, old)
link.merged.save("next-year.json")
for name, page in Candidates(link.bank, data, None, "Result", False).pages():
    open(f"pages/{name}", "w", encoding="utf-8").write(page)
irt.report(fit, "python.html", kind="technical", link=link, group=people["country"], centre=people["centre"])
"""


def seconds(folder: Path, *words: str) -> float:
    """The CPU time of a Python process and of all that it starts."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def write_inputs(folder: Path, persons: int) -> None:
    """The raw options with their times, the key, and the candidates' countries and centres."""
    source = Path(os.environ["IRTEMPO_DATA"])
    options = pd.read_csv(source / "credential_options.csv.gz").head(persons)
    cells = options.melt("id", var_name="item", value_name="resp").astype({"item": int})
    times = pd.read_csv(source / "credential.csv.gz", usecols=["id", "item", "rt"])
    times.merge(cells).to_csv(folder / "answers.csv", index=False)
    for name, file in ("key", "key"), ("people", "groups"):
        table = pd.read_csv(source / f"credential_{file}.csv.gz")
        table.head(persons if name == "people" else None).to_csv(folder / f"{name}.csv", index=False)


def main() -> None:
    """Print each step's seconds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--persons", type=int, default=1636)
    parser.add_argument("--fit", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name), options.persons)
        for part in "fit", "pages":
            (folder / part).mkdir()
        if options.fit:
            shutil.copy(options.fit, folder / "fit" / "fit.nc")
        else:
            print(f"fit {seconds(folder, '-m', 'irtempo', *shlex.split(FIT)):.1f}", flush=True)
        seconds(folder, "-c", OLD_BANK)
        total = 0.0
        for command in COMMANDS:
            total += (spent := seconds(folder, "-m", "irtempo", *shlex.split(command)))
            print(f"{command.split()[0]} {spent:.1f}", flush=True)
        print(f"the {len(COMMANDS)} commands {total:.1f}", flush=True)
        print(f"in one Python process {seconds(folder, '-c', IN_PYTHON):.1f}")


if __name__ == "__main__":
    main()
