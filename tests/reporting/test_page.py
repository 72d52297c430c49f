import os
import re
import shutil
import subprocess
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

import irtempo as irt
from irtempo.cli import app

TITLE = "Class 7 </title><script>document.write('ran')</script>"
HOSTILE = "<script>alert(1)</script>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def all(self, name):
        return [attributes for tag, attributes in self.elements if tag == name]


@pytest.fixture(scope="module")
def written(classroom, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    classroom.save(folder / "fit.nc")
    options = ["--out", str(folder / "report.html"), "--time-allowed", "900", "--title", TITLE]
    result = CliRunner().invoke(app, ["report", str(folder / "fit.nc"), *options], catch_exceptions=False)
    assert result.output.startswith("Wrote")
    return folder / "report.html"


def test_the_page_is_one_small_file_with_findings_first(written):
    page = Page(written.read_text(encoding="utf-8"))
    anchors = [section["id"] for section in page.all("section")]
    assert anchors == ["findings", "data", "convergence", "items", "persons", "checks", "time", "model"]
    assert {link["href"] for link in page.all("a")} == {f"#{anchor}" for anchor in anchors[1:]}
    assert all(a["src"].startswith("data:") and a["alt"] for _, a in page.elements if "src" in a)
    assert any(text.startswith("The limit of 15 minutes") for text in page.texts)
    assert written.stat().st_size < 1_000_000


def test_labels_stay_text_in_figures(written):
    images = Page(written.read_text(encoding="utf-8")).all("img")
    drawings = [ElementTree.fromstring(b64decode(image["src"].partition(",")[2])) for image in images]
    texts = {text for drawing in drawings for text in drawing.itertext()}
    assert {"$a_$b", "=1+1", "李明", "<b>Q20</b>"} <= texts


def test_a_browser_shows_labels_as_text_and_draws_every_figure(written, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    # Without the page's own ban on scripts, one that slipped through would run, and so does the probe.
    probe = (
        "<script>onload = () => document.body.dataset.seen = [[...document.images]"
        ".filter(i => i.naturalWidth).length, document.documentElement.scrollWidth <= innerWidth]</script>"
    )
    html = re.sub('<meta http-equiv="Content-Security-Policy".*', probe, written.read_text(encoding="utf-8"))
    (copy := tmp_path / "probed.html").write_text(html, encoding="utf-8")
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --window-size=500,900 --dump-dom"
    )
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    command = [browser, *flags.split(), *["--no-sandbox"] * root, f"--user-data-dir={tmp_path / 'profile'}"]
    page = Page(subprocess.run([*command, copy.as_uri()], capture_output=True, check=True).stdout.decode())
    assert len(page.all("img")) >= 11
    assert page.all("body")[0]["data-seen"] == f"{len(page.all('img'))},true"
    assert len(page.all("script")) == 1
    assert not page.all("b")
    assert {TITLE, HOSTILE, "李明"} <= set(page.texts)


TWO = irt.Multidimensional({"verbal": ["I1", "I2", "I3"], "maths": ["I4", "I5", "I6"]})


@pytest.mark.parametrize(
    ("model", "present", "absent"),
    [
        (irt.Model(time=None), "Hard questions", "Slow questions"),
        (irt.Model(response=None), "Speed range", "Scores"),
        (irt.Model(response=irt.Graded(), time=irt.Weibull()), "Low-scoring questions", "Hard questions"),
        (irt.Model(response=TWO), "Score maths range", "Score range"),
    ],
    ids=["responses alone", "times alone", "graded and Weibull", "two abilities"],
)
def test_other_models_get_what_applies_to_them(imitated, tmp_path, model, present, absent):
    path = irt.report(imitated(model, persons=60), tmp_path / "report.html")
    page = Page(path.read_text(encoding="utf-8"))
    assert present in page.texts
    assert absent not in page.texts
    assert not re.search(r"\b(nan|inf)\b", " ".join(page.texts))


def test_slips_are_refused_and_leave_files_alone(classroom, imitated, written, tmp_path):
    before, out = written.read_bytes(), tmp_path / "report.html"
    with pytest.raises(ValueError, match="positive number of seconds"):
        irt.report(classroom, written, time_limit=-5)
    with pytest.raises(ValueError, match=r"must end in \.html"):
        irt.report(classroom, written.with_name("fit.nc"))
    with pytest.raises(irt.DataError, match="missing"):
        irt.report(classroom, tmp_path / "missing" / "report.html")
    with pytest.raises(TypeError, match="not ResponseData"):
        irt.report(classroom.data, out)
    other = imitated(irt.Model(time=None))
    with pytest.raises(ValueError, match="has no times"):
        irt.report(other, out, time_limit=60)
    with pytest.raises(ValueError, match="other items"):
        irt.report(classroom, out, checks=irt.checks.run_all(other))
    assert written.read_bytes() == before
    assert not list(tmp_path.iterdir())


def test_the_chess_data_give_their_known_findings(real_data, calibrated, tmp_path):
    data = irt.read(real_data / "chess_wide.csv.gz", missing_response=9, missing_time=10000, time_limit=30)
    text = " ".join(Page(irt.report(calibrated(data), tmp_path / "chess.html").read_text("utf-8")).texts)
    assert "Timed out, 792 times" in text
    assert "no result, for person 147, person 201 and person 209" in text
    assert "tend to work faster" in text
