import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from irtempo.cli import main

ROOT = Path(__file__).parents[1]
TOGETHER = {
    "standalone": ["test_standalone_fit", "other-models.md"],
    "nuts": ["tests/samplers/nuts/", "tests/test_docs.py"],
    "checks": ["tests/checks/"],
    "reporting": ["tests/reporting/"],
}


@pytest.fixture(scope="session")
def real_data():
    """The folder of published data sets, which are not ours to distribute."""
    folder = os.environ.get("IRTEMPO_DATA")
    if not folder:
        pytest.skip("IRTEMPO_DATA does not name the folder of real data sets")
    return Path(folder)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a line of `irtempo` in a temporary folder, check its exit status, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line, code=0, *, stderr=True):
        monkeypatch.setattr("sys.argv", ["irtempo", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            main()
        output = capsys.readouterr()
        assert stop.value.code == code, output.out + output.err
        return output.out + output.err * stderr

    return run


@pytest.fixture
def examples(tmp_path, monkeypatch):
    """Work in a temporary folder that holds a copy of data/."""
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_page(examples, monkeypatch):
    """Run the Python blocks of a page of the manual from top to bottom, and return their variables."""
    from irtempo.model import Part
    from irtempo.samplers import import_samplers

    import_samplers()
    monkeypatch.setattr(Part, "registry", dict(Part.registry))  # a page may define plug-ins

    def run_page(name):
        text, variables = (ROOT / name).read_text(encoding="utf-8"), {"__name__": "__main__"}
        for block in re.finditer(r"^```python\n(.*?)^```", text, flags=re.DOTALL | re.MULTILINE):
            at_its_line = "\n" * text.count("\n", 0, block.start(1)) + block[1]
            exec(compile(at_its_line, ROOT / name, "exec"), variables)
        return variables

    return run_page


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep tests that share a compiled model or a fitted fixture on one worker: by default, each file's."""
    for item in items:
        groups = (group for group, parts in TOGETHER.items() if any(part in item.nodeid for part in parts))
        item.add_marker(pytest.mark.xdist_group(next(groups, item.path.stem)))
