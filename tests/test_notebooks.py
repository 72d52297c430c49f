"""The course is whole as it is stored. `notebooks/run.py` runs it."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

FOLDER = Path(__file__).parents[1] / "notebooks"
LESSONS = sorted(FOLDER.glob("*.ipynb"))
BOOKS = {path: nbformat.read(path, 4) for path in [*LESSONS, *FOLDER.glob("solutions/*.ipynb")]}


def texts(path):
    return [cell.source for cell in BOOKS[path].cells if cell.cell_type == "markdown"]


def first_code(path):
    return next(cell.source for cell in BOOKS[path].cells if cell.cell_type == "code")


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_has_goals_an_ending_and_a_solution_to_each_exercise(lesson):
    opening, *_, ending, exercises = texts(lesson)
    solutions = FOLDER / "solutions" / lesson.name
    asked = re.findall(r"^\d+\. (.*)", exercises, re.MULTILINE)
    solved = [text.split("\n\n")[1] for text in texts(solutions) if text.startswith("## Exercise")]

    assert "**Goals.**" in opening
    assert ending.startswith("## Reading the result")
    assert asked
    assert solved == asked
    assert first_code(lesson) == first_code(solutions) == first_code(LESSONS[0])
    assert f"({lesson.name})" in (FOLDER / "README.md").read_text(encoding="utf-8")


def test_links_lead_somewhere_and_output_holds_no_error_or_path():
    for path, book in BOOKS.items():
        for link in re.findall(r"\]\(([\w./-]+\.(?:md|ipynb))", "\n".join(texts(path))):
            assert (path.parent / link).exists(), (path.name, link)
        for output in (output for cell in book.cells for output in cell.get("outputs", ())):
            assert output.output_type != "error", path.name
            assert not re.search(r"\.py:\d+|/tmp/|/home/", output.get("text", "")), path.name


def test_the_first_cell_installs_once_in_colab_and_does_nothing_elsewhere(tmp_path, monkeypatch):
    calls = []

    def run(command, check):
        calls.append(command)
        (tmp_path / "irtempo-course" / "notebooks").mkdir(parents=True, exist_ok=True)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: len(calls) == 2)
    cell, project = first_code(LESSONS[0]), tmp_path / "irtempo-course"
    exec(cell, {})
    assert (calls, Path.cwd()) == ([], tmp_path)

    monkeypatch.setitem(sys.modules, "google.colab", sys)
    with pytest.raises(SystemExit, match="restart"):
        exec(cell, {"input": lambda prompt: "URL"})
    exec(cell, {})
    assert calls == [["git", "clone", "URL", project], [sys.executable, "-m", "pip", "install", project]]
    assert Path.cwd() == project / "notebooks"


def test_solutions_go_on_in_the_lessons_kernel_and_their_failure_is_reported(tmp_path, capsys):
    code, paths = nbformat.v4.new_code_cell, [tmp_path / "01-x.ipynb", tmp_path / "solutions" / "01-x.ipynb"]
    solutions = [code("x = 0", metadata={"tags": ["repeats-lesson"]}), code("assert x != 21, 2 * x")]
    paths[1].parent.mkdir()
    for path, cells in zip(paths, [[code("x = 21")], solutions], strict=True):
        nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    before = [path.read_bytes() for path in paths]

    assert not runpy.run_path(FOLDER / "run.py")["run"](paths[0], store=True)
    assert ": 42" in capsys.readouterr().out
    assert [path.read_bytes() for path in paths] == before
