"""A folder of results: which of its files are ours to replace, and putting a run's files in place.

In a folder we choose the files' names, so the user may have a file of the same name. A hidden record
therefore holds the checksum of each result as it was written.
"""

import json
import mmap
import re
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from irtempo.advice import use
from irtempo.data.io.files import checksum, locked, make_folder, together, write_text
from irtempo.errors import DataError

type Writers = Mapping[str, Callable[[Path], None]]
"""By file name, what writes that file at a given path."""

type Record = Mapping[str, str]
"""By file name, the checksum of a result as it was written."""

RECORD = ".irtempo_results"

_ESTIMATES = r"([^\n]+_high,)?answers,times,note(,approximate)?\r?\n"
_BEGINNINGS = {
    "report.html": r'.*<meta name="generator" content="irtempo',
    "items.csv": "item," + _ESTIMATES,
    "persons.csv": "person," + _ESTIMATES,
    "correlations.csv": r"pair,correlation,correlation_sd,correlation_low,correlation_high",
    "engagement.csv": r"person,item,response,seconds,engagement",
    "audit_items.csv": r"item,presented,responses,times,skipped,",
    "audit_persons.csv": r"person,presented,responses,times,skipped,",
    "audit_exclusions.csv": r"rule,cells,treatment",
    "audit_findings.csv": r"kind,message,labels",
    "checks.csv": r"check,title,verdict,flags,sentence",
    "cat_criteria.csv": r"\w*,ability_rmse,speed_rmse,",
    "cat_by_ability.csv": r"rule,level,persons,true_ability,",
    "cat_persons.csv": r"rule,[^\n]*,true_ability,true_speed,",
    "cat_tuning.csv": r"v,w,ability_rmse,speed_rmse,",
}
"""How our files begin. This tells them where there is no record, as in a folder written by release 0.1."""

_COMPANIONS = {"checks_": "checks.csv", "cat_exposure": "cat_criteria.csv"}
"""Tables without a fixed heading, by the start of their names, and the file that is written with them."""


class OccupiedError(DataError):
    """A result would replace a file of the user's."""


def is_replaceable(path: Path, record: Record | None = None) -> bool:
    """Whether there is no file at `path`, or only an earlier result that nobody has edited.

    For many files of one folder, read its `record` once.
    """
    if not path.is_file():
        return True
    written = (_record(path.parent) if record is None else record).get(path.name)
    if path.suffix == ".nc":  # nobody edits a fit, and `Fit.save` may have written it
        return _holds_a_fit(path) or written == checksum(path)
    return _looks_ours(path) if written is None else written == checksum(path)


def results_in(folder: Path) -> list[str]:
    """The names of the earlier results in a folder that nobody has edited."""
    record = _record(folder)
    return [path.name for path in folder.iterdir() if path.name in record and is_replaceable(path, record)]


def require_replaceable(path: Path, record: Record | None = None) -> None:
    """Refuse to replace a file of the user's."""
    if not is_replaceable(path, record):
        raise OccupiedError(
            f"The results would replace '{path}', which irtempo did not write, or which was edited since. "
            "Move that file, or choose another place with " + use(out=...) + "."
        )


@contextmanager
def published(folder: Path, writers: Writers, outdated: Sequence[str] = ()) -> Iterator[Path]:
    """Put all of a run's files in place, remove `outdated` ones, and yield the folder that holds the run.

    Other commands wait to write here until the block has ended. If a file cannot be replaced, as when a
    spreadsheet holds it open, the run goes into a new folder inside, and the block ends in an error that
    says so: the work is kept, and no script takes the old files for new ones.
    """
    with locked(folder / RECORD):
        try:
            record = _record(folder)
            for name in (*writers, *outdated):
                require_replaceable(folder / name, record)
            _write(folder, writers, outdated)
        except (DataError, PermissionError) as error:
            if not isinstance(error.__cause__ or error, OccupiedError | PermissionError):
                raise
            spare = make_folder(folder / f"results-{secrets.token_hex(3)}")
            _write(spare, writers, ())
            yield spare
            raise DataError(str(error) + f"\nThe new results are saved in '{spare}' instead.") from error
        yield folder


def _write(folder: Path, writers: Writers, outdated: Sequence[str]) -> None:
    record = _record(folder)
    for name in outdated:
        record.pop(name, None)
    with together(*(folder / name for name in outdated)) as staged:
        for name, write in writers.items():
            write(folder / name)
            record[name] = checksum(staged[(folder / name).resolve()])
        write_text(json.dumps(record, indent=1) + "\n", folder / RECORD)


def _record(folder: Path) -> dict[str, str]:
    with suppress(OSError, TypeError, ValueError):
        return dict(json.loads((folder / RECORD).read_bytes()))
    return {}


def _holds_a_fit(path: Path) -> bool:
    """Whether a file has the name of our data's variable in it. A damaged fit is not opened to find out."""
    with (
        suppress(ValueError),  # an empty file
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return content.find(b"cells_of_person") >= 0
    return False


def _looks_ours(path: Path) -> bool:
    for start, companion in _COMPANIONS.items():
        if path.name.startswith(start):
            return _looks_ours(path.with_name(companion))
    if path.name not in _BEGINNINGS or not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(_BEGINNINGS[path.name].encode(), file.read(2**16), flags=re.DOTALL))
