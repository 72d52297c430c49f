"""SPSS and Stata data files, through pyreadstat."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat

from irtempo.data.io.formats import MAX_BYTES, require_bytes, require_shape
from irtempo.data.io.variables import Variable, variables_table
from irtempo.errors import DataError


def package_table(path: Path, package: str, encoding: str | None) -> pd.DataFrame:
    """The table in a file of the `package` "SPSS" or "Stata"."""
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
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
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
