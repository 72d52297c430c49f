from irtempo.samplers.progress import Progress


def test_a_counted_stage_that_recurs_is_numbered(capsys):
    with Progress() as bar:
        for _ in range(2):
            bar.stage("Sampling", 10)
            bar.stage("Checking")
    lines = capsys.readouterr().err.splitlines()
    assert lines == ["Sampling ...", "Checking ...", "Sampling (round 2) ...", "Checking ..."]
