"""Writing the page."""

import re
import warnings
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any, Literal, get_args

from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from irtempo import __version__, scales
from irtempo.advice import use
from irtempo.bank import ItemBank
from irtempo.checks import Checks, Subject, preknowledge, review_items, review_security, run_all
from irtempo.checks.grouping import Column
from irtempo.data import ResponseData
from irtempo.data.io.files import PathLike, check_writable, input_files, write_text
from irtempo.data.records import InputFile
from irtempo.errors import DataError, counted
from irtempo.fit import Fit
from irtempo.plots.style import NothingToPlot, styled
from irtempo.reporting import standalone
from irtempo.reporting.blocks import Finding, Picture, Section
from irtempo.reporting.facts import Facts
from irtempo.reporting.findings import findings
from irtempo.reporting.sections import sections
from irtempo.reporting.technical import findings as technical_findings
from irtempo.reporting.technical import sections as technical_sections
from irtempo.reporting.technical.programme import Programme
from irtempo.reporting.technical.record import record
from irtempo.reporting.technical.studies import Study
from irtempo.reporting.templates import page_path, template
from irtempo.reporting.wording import people
from irtempo.timing.limits import log_limit

type Kind = Literal["plain", "technical"]
type Content = tuple[str, list[Finding], list[Section]]
"""The line under the title, the findings and the sections."""

_SPARE_DIGITS = re.compile(rb"^(L -?\d+\.\d)\d*( -?\d+\.\d)\d* ?", re.MULTILINE)
"""Lines need no more than tenths of a point, and the rest is half of their bytes."""

_OF_DATA = {"checks", "suspected", "group", "reference", "centre"}
_OF_BANKS = {"time_limit", "link", "items", "inputs", "notes"}
_TAKES = {
    "A plain report": {"time_limit", "checks", "suspected"},
    "The report of a fit": _OF_DATA | _OF_BANKS | {"bank"},
    "The report of a bank with data": _OF_DATA | _OF_BANKS | {"data"},
    "The report of a bank without data": _OF_BANKS,
    "The report of an adaptive study": {"inputs", "notes"},
    "The report of a model outside the framework": {"inputs", "notes", "checks"},
}


def report(
    source: Any,
    path: PathLike,
    *,
    kind: Kind | None = None,
    title: str | None = None,
    time_limit: float | None = None,
    suspected: Any = None,
    checks: Checks | Iterable[Checks] | None = None,
    data: ResponseData | None = None,
    bank: ItemBank | None = None,
    link: scales.Link | ItemBank | Fit | None = None,
    items: Any = None,
    group: Column | None = None,
    reference: Any = None,
    centre: Column | None = None,
    inputs: Mapping[str, PathLike] | None = None,
    notes: Mapping[str, object] | None = None,
) -> Path:
    """Write one HTML file that works offline and prints well, and return its path.

    Findings come first, ordered by consequence. The page names persons, so share it as you would their marks.

    Parameters
    ----------
    source
        A fit; a bank; or an adaptive study, which is one result of `cat.simulate`, a list or dict of them,
        or what `cat.compare`, `tune`, `study_1` or `study_2` returns.
    path
        A name ending in ``.html``. An earlier file is replaced only once the new one is complete.
    kind
        "plain", the default for a fit, needs no statistics of its reader. "technical" serves an auditor, and
        alone takes the arguments from `data` on.
    title
        The page's heading.
    time_limit
        The seconds allowed for the whole test, to judge whether they were enough.
    suspected
        Items that may have been known beforehand.
    checks
        Results of `run_all`, `review_items` and `review_security`, if they were run already or with settings
        of your own.
    data
        With a bank, the answers and times to score and check.
    bank
        With a fit, the bank whose scale and standards give the results. By default the link's, or the fit's.
    link
        From `irtempo.link`; or the old bank, to link to by the default method.
    items
        The form that curves and score tables describe; by default the items of the data, or the whole bank.
    group, reference, centre
        As in `checks.dif` and `checks.review_security`.
    inputs, notes
        Further files to list with their checksums, by what they hold; and further lines of the record.
    """
    given = {name for name, value in locals().items() if value is not None} - {
        "source",
        "path",
        "kind",
        "title",
    }
    study = None if isinstance(source, Fit | ItemBank) else Study.of(source)
    kind = _checked_kind(source, study, kind, given)
    path = page_path(path)
    if time_limit is not None:
        log_limit(time_limit)
        if (source.model if isinstance(source, Fit) else source).time is None:
            raise ValueError(f"A time limit cannot be judged, as this {_word(source)} has no times.")
    if not isinstance(bank, ItemBank | None):
        raise TypeError(f"bank must be an ItemBank, got {type(bank).__name__}. Open a file with irt.load.")
    check_writable(path)
    files, notes = _files(inputs or {}), notes or {}

    content: Content
    if study is not None:
        content = study.summary, study.findings(), study.sections(files, notes)
    elif isinstance(source, Fit) and not source.problem.has_formulas:
        facts, made = Facts(source, Checks([])), []
        if kind == "technical":
            made = [Section("record", "Record", list(record(notes, [*source.data.files, *files])))]
        content = (
            _summary(source.data, source.model),
            standalone.findings(facts),
            made + standalone.sections(facts),
        )
    elif kind == "plain":
        facts = Facts(source, _checked(Subject.of(source), checks, time_limit, suspected), time_limit)
        content = _summary(source.data, source.model), findings(facts), sections(facts)
    else:
        link = link if isinstance(link, scales.Link | None) else scales.link(source, link)
        if bank is None:
            bank = link.bank if link else source.bank() if isinstance(source, Fit) else source
        subject, found = None, Checks([])
        if isinstance(source, Fit) or data is not None:
            subject, data = Subject.of(source, data), data or source.data
            reviews = {"group": group, "reference": reference, "centre": centre}
            found = _checked(subject, checks, time_limit, suspected, reviews)
        of_fit = Facts(source, found, time_limit) if isinstance(source, Fit) else None
        test = Programme(
            bank=bank, data=data, subject=subject, facts=of_fit, checks=found, link=link, items=items,
            group=group, limit=time_limit, files=files, notes=notes,
        )  # fmt: skip
        summary = f"A bank of {counted(len(bank), 'item')}"
        if data is not None and subject is not None:
            summary = _summary(data, subject.bank, "item")
        content = summary, technical_findings.findings(test), technical_sections.sections(test)
    write_text(render(title or ("Test report" if kind == "plain" else "Technical report"), *content), path)
    return path


def render(title: str, summary: str, found: Sequence[Finding], parts: Sequence[Section]) -> str:
    """The page as text."""
    page = template("page.html.j2", kind=lambda block: type(block).__name__, image=_image)
    return page.render(title=title, summary=summary, findings=found, sections=parts, version=__version__)


def _checked_kind(source: Any, study: Study | None, kind: Kind | None, given: set[str]) -> Kind:
    """The kind of report, if it suits the source and has a use for every argument that was `given`."""
    if study is None and not isinstance(source, Fit | ItemBank):
        raise TypeError(f"A report needs a fit, a bank or an adaptive study, not {type(source).__name__}.")
    if kind not in (None, *get_args(Kind.__value__)):
        raise ValueError(use(kind=...) + f" takes 'plain' or 'technical', not {kind!r}.")
    if not isinstance(source, Fit):
        if kind == "plain":
            raise ValueError("A plain report needs a fit. Ask for " + use(kind="technical") + ".")
        kind = "technical"
        what = "an adaptive study" if study else f"a bank {'with' if 'data' in given else 'without'} data"
    elif source.problem.has_formulas:
        what = "a fit"
    else:
        what = "a model outside the framework"
        if "time_limit" in given:
            source.problem.require_formulas("total time by which to judge a limit")
    for name in sorted(given - _TAKES[f"The report of {what}"]):
        raise ValueError(f"The report of {what} has no use for " + use(**{name: ...}) + ".")
    for name in sorted(given - _TAKES["A plain report"]) if kind != "technical" else ():
        raise ValueError(use(**{name: ...}) + " needs " + use(kind="technical") + ".")
    if "reference" in given and "group" not in given:
        raise ValueError(use(reference=...) + " needs " + use(group=...) + ".")
    return kind or "plain"


def _checked(
    subject: Subject,
    done: Checks | Iterable[Checks] | None,
    limit: float | None,
    suspected: Any,
    reviews: Mapping[str, Any] | None = None,
) -> Checks:
    """The checks that are `done`, and those that they lack. `reviews` has the settings of the two reviews."""
    parts: list[Any] = [] if done is None else list(done) if isinstance(done, list | tuple) else [done]
    for part in parts:
        _require_own(part, subject.data)
    known = {name: check for part in parts for name, check in part.items()}
    lacking = []
    if reviews is not None:
        if "cases" not in known:
            lacking.append(review_security(subject, centre=reviews["centre"], suspected=suspected))
        if "item_review" not in known or (reviews["group"] is not None and "dif" not in known):
            lacking.append(
                review_items(subject, group=reviews["group"], reference=reviews["reference"], limit=limit)
            )
    if "rapid_guessing" not in known:
        lacking.append(run_all(subject, limit=limit))
    found = {name: check for part in lacking for name, check in part.items()} | known
    if suspected is not None and "preknowledge" not in found:
        found["preknowledge"] = preknowledge(subject, suspected=suspected)
    return Checks(list(found.values()))


def _files(inputs: Mapping[str, PathLike]) -> tuple[InputFile, ...]:
    if not isinstance(inputs, Mapping):
        raise TypeError("inputs takes files by what they hold, as in {'minutes': 'panel.pdf'}.")
    for path in inputs.values():
        if not Path(path).expanduser().exists():
            raise DataError(f"There is no file '{path}' to take a checksum of.")
    return input_files(inputs.items())


def _word(source: Fit | ItemBank) -> str:
    return "fit" if isinstance(source, Fit) else "bank"


def _summary(data: ResponseData, model: Any, unit: str = "question") -> str:
    sides = model.sides if hasattr(model, "sides") else [x for x in ("response", "time") if getattr(model, x)]
    what = (
        "answers and times" if len(sides) > 1 else "answers alone" if "response" in sides else "times alone"
    )
    return f"{people(len(data.persons))}, {counted(len(data.items), unit)}, {what}"


@styled
def _image(picture: Picture) -> str:
    """The figure as the address of an SVG image, or nothing if the fit has no such figure."""
    try:
        figure = picture.draw()
    except NothingToPlot:
        return ""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser sets the text, in its own fonts
        _lay_out(figure)
        figure.savefig(image := BytesIO(), format="svg", dpi=150, metadata={"Date": None})
    svg = _SPARE_DIGITS.sub(rb"\1\2", image.getvalue())
    return "data:image/svg+xml;base64," + b64encode(svg).decode()


def _lay_out(figure: Figure) -> None:
    """Fix the layout for SVG, which saves `savefig` a whole trial drawing."""
    FigureCanvasSVG(figure)
    figure.set_dpi(FigureCanvasSVG.fixed_dpi)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)


def _require_own(checks: Checks, data: ResponseData) -> None:
    if not isinstance(checks, Checks):
        raise TypeError(f"checks must come from irt.checks.run_all or a review, got {type(checks).__name__}.")
    labels = {"person": data.persons, "item": data.items}
    for name, index in ((name, check.table.index) for name, check in checks.items()):
        if index.name in labels:
            own = labels[index.name]
            if not (index.isin(own).all() if name == "cases" else index.equals(own)):
                raise ValueError(f"These checks are of other {index.name}s than the report's.")
