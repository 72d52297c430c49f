import re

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
