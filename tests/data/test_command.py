import subprocess
import sys

import pandas as pd
import pytest

from irtempo.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    (tmp_path / "exam.csv").write_text(
        "id,item,resp,rt\nAnn,Q1,1,-1\nAnn,Q2,0,31000\nBo,Q1,0,4000\nBo,Q2,1,0\n"
    )
    monkeypatch.chdir(tmp_path)

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["irtempo", "audit", "exam.csv", *arguments.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


def test_errors_name_the_commands_options(run):
    code, output = run("")
    assert code == 1
    assert "pass --missing-time -1." in output


def test_audit_prints_and_writes_tables(run):
    code, output = run("--missing-time -1 --time-unit ms --time-limit Q2=30000 --out audit")
    assert code == 0
    assert output.count("are 0") == 1
    assert pd.read_csv("audit/audit_items.csv")["median_time"].tolist() == [4, 30]


def test_the_command_starts_without_pandas():
    subprocess.run(
        [sys.executable, "-c", "import sys, irtempo.cli; assert 'pandas' not in sys.modules"], check=True
    )
