"""The examples of the README and the manual run, and what their prose names exists."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import irtempo as irt
from irtempo.cli import command_for

ROOT = Path(__file__).parents[1]
TEXTS = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]
}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", flags=re.DOTALL | re.MULTILINE)
# Tests in tests/model/ and tests/cli/ run these, and go on to check their results.
CHECKED_FURTHER = {"docs/own-models.md", "docs/terms.md", "docs/testing-year.md"}
PAGES = [
    page
    for page, text in TEXTS.items()
    if any(kind == "python" or (kind == "sh" and "irtempo " in code) for kind, code in BLOCK.findall(text))
]


@pytest.mark.parametrize("page", [page for page in PAGES if page not in CHECKED_FURTHER])
def test_the_examples_run(page, run_page):
    variables = run_page(page)
    plt.close("all")

    assert variables.pop("__printed__") or variables.keys() - {"__name__", "__builtins__"}, "nothing was run"


def test_no_command_stands_in_a_block_that_is_not_run():
    unrun = {
        page
        for page, text in TEXTS.items()
        if re.search(r"^    irtempo ", text, flags=re.MULTILINE)
        or any(kind != "sh" and re.search(r"(?m)^(\$ )?irtempo ", code) for kind, code in BLOCK.findall(text))
    }

    assert unrun == {"docs/cluster.md"}  # tests/cli/test_cluster.py starts a cluster of its own


def options_of(command):
    own = {name for option in command.params for name in [*option.opts, *option.secondary_opts]}
    return own.union(["--help"], *map(options_of, getattr(command, "commands", {}).values()))


def test_the_commands_and_options_in_the_prose_exist():
    everything, unknown = command_for([]), []
    for page, text in TEXTS.items():
        for span in re.findall(r"`((?:irtempo |--)[^`]*)`", BLOCK.sub("", text)):
            words, command = span.split(), everything
            while words[0] == "irtempo" and words[1:] and re.fullmatch("[a-z][a-z-]*", words[1]):
                if not hasattr(command, "commands"):
                    break
                command = command.commands[words.pop(1)]
            unknown += [(page, name) for name in {*re.findall(r"--[a-z-]+", span)} - options_of(command)]

    assert not unknown


def test_the_reference_has_every_public_name():
    reference = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/reference/*.rst"))

    assert set(irt.__all__) <= set(re.findall(r":: irtempo\.(\w+)", reference))
