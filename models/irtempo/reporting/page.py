"""Writing the page."""

import re
import warnings
from base64 import b64encode
from io import BytesIO
from pathlib import Path

from irtempo import __version__
from irtempo.checks import Checks, run_all
from irtempo.data.io.files import PathLike, atomic_path, check_writable
from irtempo.fit import Fit
from irtempo.plots.style import NothingToPlot, styled
from irtempo.reporting import standalone
from irtempo.reporting.blocks import Picture
from irtempo.reporting.facts import Facts
from irtempo.reporting.findings import findings
from irtempo.reporting.sections import sections
from irtempo.reporting.templates import page_path, template
from irtempo.timing.limits import log_limit

_SPARE_DIGITS = re.compile(rb"^(L -?\d+\.\d)\d*( -?\d+\.\d)\d* ?", re.MULTILINE)
"""Lines need no more than tenths of a point, and the rest is half of their bytes."""


def report(
    fit: Fit,
    path: PathLike,
    *,
    time_limit: float | None = None,
    title: str = "Test report",
    checks: Checks | None = None,
) -> Path:
    """Write one HTML file that works offline and prints well, and return its path.

    Findings in plain words come first, then the data, convergence, items, persons, checks, time limit and
    model. The page names persons, so share it as you would their marks.

    Parameters
    ----------
    fit
        From `irtempo.calibrate` or `irtempo.load`.
    path
        A name ending in ``.html``. An earlier file is replaced only once the new one is complete.
    time_limit
        The seconds allowed for the whole test, to judge whether they were enough.
    title
        The page's heading.
    checks
        ``irtempo.checks.run_all(fit, ...)``, if it was run already or with settings of your own.
    """
    if not isinstance(fit, Fit):
        raise TypeError(f"A report needs a fit from irt.calibrate, not {type(fit).__name__}.")
    path = page_path(path)
    if not fit.problem.has_formulas:
        if time_limit is not None:
            fit.problem.require_formulas("total time by which to judge a limit")
        checks = Checks([])
    if time_limit is not None:
        log_limit(time_limit)
        if fit.model.time is None:
            raise ValueError("A time limit cannot be judged, as this fit has no times.")
    if checks is not None:
        _require_own(checks, fit)
    check_writable(path)
    page = render(Facts(fit, run_all(fit, limit=time_limit) if checks is None else checks, time_limit), title)
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return path


def render(facts: Facts, title: str) -> str:
    """The page as text."""
    page = template("page.html.j2", kind=lambda block: type(block).__name__, image=_image)
    find, arrange = findings, sections
    if not facts.fit.problem.has_formulas:
        find, arrange = standalone.findings, standalone.sections
    return page.render(
        title=title, facts=facts, findings=find(facts), sections=arrange(facts), version=__version__
    )


@styled
def _image(picture: Picture) -> str:
    """The figure as the address of an SVG image, or nothing if the fit has no such figure."""
    try:
        figure = picture.draw()
    except NothingToPlot:
        return ""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser sets the text, in its own fonts
        figure.savefig(image := BytesIO(), format="svg", dpi=150, metadata={"Date": None})
    svg = _SPARE_DIGITS.sub(rb"\1\2", image.getvalue())
    return "data:image/svg+xml;base64," + b64encode(svg).decode()


def _require_own(checks: Checks, fit: Fit) -> None:
    if not isinstance(checks, Checks):
        raise TypeError(f"checks must come from irt.checks.run_all, got {type(checks).__name__}.")
    labels = {"person": fit.data.persons, "item": fit.data.items}
    for index in (check.table.index for check in checks.values()):
        if index.name in labels and not index.equals(labels[index.name]):
            raise ValueError(f"These checks are of other {index.name}s than the fit's.")
