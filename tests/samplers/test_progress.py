import importlib
import re
import sys

from irtempo.samplers.progress import Progress


def test_a_counted_stage_that_recurs_is_numbered(capsys):
    with Progress() as bar:
        for _ in range(2):
            bar.stage("Sampling", 10)
            bar.stage("Checking")
    lines = capsys.readouterr().err.splitlines()
    assert lines == ["Sampling ...", "Checking ...", "Sampling (round 2) ...", "Checking ..."]


def test_a_long_stage_tells_a_log_how_long_it_has_left(capsys, monkeypatch):
    monkeypatch.setattr("irtempo.samplers.progress.SECONDS_BETWEEN_LINES", -1)
    with Progress() as bar:
        bar.stage("Sampling", 8)
        bar.advance(2)
    assert re.fullmatch(r"  25%, 0:00:\d\d left", capsys.readouterr().err.splitlines()[-1])


def test_it_says_compiling_only_while_something_compiles(capsys, tmp_path, monkeypatch):
    source = "from irtempo._compiled.cache import cached_njit\n@cached_njit()\ndef f(x):\n    return x + 1\n"
    (tmp_path / "compiled_here.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    lines = []
    for _ in range(2):
        monkeypatch.delitem(sys.modules, "compiled_here", raising=False)
        with Progress() as bar:
            bar.stage("Sampling")
            assert importlib.import_module("compiled_here").f(1) == 2
        lines.append(capsys.readouterr().err.splitlines())
    assert lines == [["Sampling ...", "Compiling, only this once: part 1 of about 15 ..."], ["Sampling ..."]]
