"""What went into a report, so that somebody else can make it again."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata

import pandas as pd

from irtempo import __version__
from irtempo.bank import ItemBank
from irtempo.data.records import InputFile
from irtempo.reporting.blocks import Block, Table

_UNSET = ("None", "[]", "()", "{}")
_LIBRARIES = ("pymc", "pytensor", "nutpie", "arviz", "numba", "numpy", "scipy", "pandas")


def record(entries: Mapping[str, object], files: Sequence[InputFile]) -> Iterator[Block]:
    """The date, the versions, further `entries` and the files."""
    versions = [f"irtempo {__version__}", f"Python {platform.python_version()}"]
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{name} {metadata.version(name)}")
    rows = {
        "Written": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "Written with": f"{', '.join(versions)}, on {platform.system()} {platform.machine()}",
        **entries,
    }
    yield Table(pd.Series(rows).map(str).to_frame("Value").rename_axis("Entry"), prose=["Value"])
    table = pd.DataFrame(list(dict.fromkeys(files)), columns=["Holds", "File", "Bytes", "SHA-256"])
    caption = "The files, as they were when they were read. The command sha256sum gives the same checksums."
    yield Table(table.set_index("Holds"), caption, ["SHA-256"])


def origin(bank: ItemBank) -> str:
    """Where a bank's parameters came from."""
    known = bank.provenance
    said = "Imported, or made without a record of their calibration."
    if "version" in known:
        sampler = settings_in_words(known.get("sampler", {}))
        said = f"Calibrated by irtempo {known['version']} with seed {known.get('seed')} ({sampler})."
    for later in known.get("merged", ()):
        files = ", ".join(name for role, name, *_ in later.get("files", ()) if role == "data")
        said += f" Items were merged in from {files or 'a later calibration'}{_linked(later)}."
    return said + f" They were put on another bank's scale{_linked(known)}." * ("link" in known)


def files_behind(bank: ItemBank) -> list[InputFile]:
    """The files on which a bank's items were calibrated."""
    calibrations = bank.provenance, *bank.provenance.get("merged", ())
    return [
        InputFile(f"calibration {role}", *rest)
        for one in calibrations
        for role, *rest in one.get("files", ())
    ]


def settings_in_words(settings: Mapping[str, object]) -> str:
    """Names with their values."""
    return ", ".join(f"{name} {value}" for name, value in settings.items() if str(value) not in _UNSET)


def _linked(provenance: Mapping) -> str:
    if (link := provenance.get("link")) is None:
        return ""
    constants = (
        f"{trait} slope {link[trait]['slope']:.3f} and intercept {link[trait]['intercept']:z.3f}"
        for trait in ("ability", "speed")
        if trait in link
    )
    return f", by a {link['method']} link ({'; '.join(constants)})"
