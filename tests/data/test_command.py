import subprocess
import sys

import pandas as pd
import pytest


@pytest.fixture
def run(run, tmp_path):
    (tmp_path / "exam.csv").write_text(
        "id,item,resp,rt\nAnn,Q1,1,-1\nAnn,Q2,0,31000\nBo,Q1,0,4000\nBo,Q2,1,0\n"
    )
    return lambda options, code=0: run(f"audit exam.csv {options}", code)


def test_errors_name_the_commands_options(run):
    output = run("", code=1)
    assert "pass --missing-time -1." in output


def test_audit_prints_and_writes_tables(run):
    output = run("--missing-time -1 --time-unit ms --time-limit Q2=30000 --out audit")
    assert output.count("are 0") == 1
    assert pd.read_csv("audit/audit_items.csv")["median_time"].tolist() == [4, 30]


def test_the_command_starts_without_pandas():
    subprocess.run(
        [sys.executable, "-c", "import sys, irtempo.cli; assert 'pandas' not in sys.modules"], check=True
    )
