"""SPSS and Stata data files, through pyreadstat.

Its C library can crash on a damaged file, which would end a notebook's kernel. So it runs in a process of its
own, which hands the table back as Parquet.
"""

import io
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from irtempo.data.io.formats import MAX_BYTES, require_bytes, require_shape
from irtempo.data.io.variables import Variable, variables_table
from irtempo.errors import DataError

_REFUSED = 65  # the exit status that comes with a message for the user


def package_table(path: Path, package: str, encoding: str | None) -> pd.DataFrame:
    """The table in a file of the `package` "SPSS" or "Stata"."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__, path, package, encoding or ""],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
    if done.returncode == _REFUSED:
        raise DataError(done.stdout.decode())
    if done.returncode:
        last_words = "".join(done.stderr.decode(errors="replace").splitlines()[-1:])
        raise DataError(
            f"the reader of {package} files failed on it, so it may be damaged. {last_words}".strip()
        )
    table = pd.read_parquet(io.BytesIO(done.stdout))
    table.attrs["reading"] = tuple(table.attrs["reading"])
    return table


def read_here(path: Path, package: str, encoding: str | None) -> pd.DataFrame:
    """As `package_table`, but in this process."""
    import pyreadstat

    read: Any = pyreadstat.read_sav if package == "SPSS" else pyreadstat.read_dta
    try:
        with path.open("rb") as file:
            declared = read(file, metadataonly=True, encoding=encoding)[1]
            rows, row_bytes = (
                declared.number_rows,
                sum(max(8, n) for n in declared.variable_storage_width.values()),
            )
            require_shape(rows or 0, declared.number_columns)
            require_bytes((rows or 0) * row_bytes)
            file.seek(0)
            most = 0 if rows else MAX_BYTES // max(row_bytes, 8) + 1  # some programs do not state the rows
            frame, about = read(file, encoding=encoding, row_limit=most, user_missing=package == "SPSS")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise DataError(
            f"it is a damaged {package} file, or in another encoding than it says ({error})."
        ) from error
    require_bytes(len(frame) * row_bytes)
    return variables_table(_variables(frame, about), f"'{path.name}' was read as {package} data.")


def _variables(frame: pd.DataFrame, about: Any) -> Iterator[Variable]:
    for name, values in frame.items():
        if about.readstat_variable_types[name] == "float":  # 51.1, and not 51.099998474
            values = values.astype(np.float32)
        ranges = (
            about.missing_ranges.get(name, []) if values.dtype.kind == "f" or values.dtype == "str" else []
        )
        labels = about.variable_value_labels.get(name, {})
        yield Variable(str(name), values, labels, missing=[(one["lo"], one["hi"]) for one in ranges])


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(read_here(Path(sys.argv[1]), sys.argv[2], sys.argv[3] or None).to_parquet())
    except DataError as refusal:
        sys.stdout.buffer.write(str(refusal).encode())
        sys.exit(_REFUSED)
