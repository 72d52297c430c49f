import os
import re
import shlex
import shutil
import warnings
from pathlib import Path

import pytest

from irtempo.cli import main

ROOT = Path(__file__).parents[1]
TOGETHER = {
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
def paste(run, monkeypatch):
    """Read a file as a user does who pastes its advice back, both in Python and on the command.

    `paste(path, 0, 1)` follows the first piece of advice in the first message (an error, a warning or a
    finding), then the second in the next. Both ways must read the same data, which are returned.
    """
    import irtempo as irt
    from irtempo.advice import Message, joined
    from irtempo.cli import command_for
    from irtempo.cli.reading import DataFile
    from irtempo.cli.wording import in_command_words, speaking_as
    from irtempo.errors import said

    read_by_command, read = [], DataFile.read

    def watched(file, **defaults):
        read_by_command.append(read(file, **defaults))
        return read_by_command[-1]

    monkeypatch.setattr(DataFile, "read", watched)

    def attempt(path, keywords):
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                data = irt.read(path, **keywords)
            except ValueError as error:
                return None, Message(str(error))
        messages = [*(said(one.message) for one in caught), *(one.message for one in data.audit().findings)]
        return data, joined("\n", messages)

    def paste(path, *choices):
        keywords, line = {}, f"audit {shlex.quote(str(path))}"
        for choice in choices or [0]:
            data, message = attempt(path, keywords)
            assert message.advice, f"no advice in: {message}"
            advice = message.advice[choice]
            with speaking_as(command_for(["audit"])):
                options = in_command_words(Message(advice))
            assert " ".join(options.split()) in " ".join(run(line, int(data is None)).split())
            keywords |= eval(f"dict({advice})", {"irt": irt})
            line += f" {options}"
        data, message = attempt(path, keywords)
        assert data is not None, message
        run(line)
        assert read_by_command[-1].to_dataset().equals(data.to_dataset())
        return data

    return paste


@pytest.fixture
def examples(tmp_path, monkeypatch):
    """Work in a temporary folder that holds a copy of data/."""
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def fitted_folders():
    """By its line, the results of each `irtempo fit` in the manual, since several pages start alike."""
    return {}


@pytest.fixture
def run_page(examples, run, fitted_folders, monkeypatch, tmp_path_factory):
    """Run a page's Python blocks and `irtempo` commands from top to bottom, and return its variables."""
    from irtempo.model import Part
    from irtempo.samplers import import_samplers

    import_samplers()
    monkeypatch.setattr(Part, "registry", dict(Part.registry))  # a page may define plug-ins

    def run_command(line):
        words = shlex.split(line)
        if words[0] != "fit" or not words[1].startswith("data/"):
            return run(line)
        out = words[words.index("--out") + 1]
        if line not in fitted_folders:
            printed = run(line)
            fitted_folders[line] = shutil.copytree(out, tmp_path_factory.mktemp("fit") / "out"), printed
        folder, printed = fitted_folders[line]
        shutil.copytree(folder, out, dirs_exist_ok=True)
        return printed

    def run_page(name):
        text = (ROOT / name).read_text(encoding="utf-8")
        variables = {"__name__": "__main__", "__printed__": {}}
        for block in re.finditer(r"^```(python|sh)\n(.*?)^```", text, flags=re.DOTALL | re.MULTILINE):
            if block[1] == "sh":
                for line in re.findall(r"^(?:\.venv/bin/|python -m )?irtempo (.*)", block[2], re.MULTILINE):
                    variables["__printed__"][line] = run_command(line)
            else:
                at_its_line = "\n" * text.count("\n", 0, block.start(2)) + block[2]
                exec(compile(at_its_line, ROOT / name, "exec"), variables)
        return variables

    return run_page


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep tests that share a fitted fixture on one worker: by default, each file's."""
    for item in items:
        groups = (group for group, parts in TOGETHER.items() if any(part in item.nodeid for part in parts))
        item.add_marker(pytest.mark.xdist_group(next(groups, item.path.stem)))
