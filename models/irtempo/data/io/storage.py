"""`ResponseData` as an xarray dataset, and back.

Cells are plain variables. Labels and extra columns may have any pandas type, which netCDF lacks, so each
such table is held as the bytes of a Parquet file.
"""

import io
import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from irtempo.advice import from_stored, to_stored
from irtempo.data.records import Exclusion, Finding, InputFile
from irtempo.data.response_data import ResponseData
from irtempo.errors import DataError

VERSION = 2


def to_dataset(data: ResponseData) -> xr.Dataset:
    """Pack the data; a missing response becomes -1."""
    records = {
        "notes": [(kind, to_stored(message), labels) for kind, message, labels in data.notes],
        "exclusions": data.exclusions,
        "reading": [to_stored(sentence) for sentence in data.reading],
        **{
            name: getattr(data, name)
            for name in ("rapid", "key", "time_unit", "time_kind", "time_resolution")
        },
    }
    blobs = {
        "persons": _pack(pd.DataFrame({"label": data.persons})),
        "items": _pack(pd.DataFrame({"label": data.items})),
        "columns": _pack(data.columns),
        "covariates": _pack(data.covariates),
        **({} if data.item_covariates.empty else {"item_covariates": _pack(data.item_covariates)}),
        "records": _to_json(records).encode(),
    }
    dataset = xr.Dataset(
        {
            "cells_of_person": ("person_row", np.bincount(data.person, minlength=len(data.persons))),
            "item_row_of_cell": ("cell", data.item.astype(np.min_scalar_type(len(data.items)))),
            "response": ("cell", np.nan_to_num(data.response, nan=-1).astype(np.int8)),
            "time": ("cell", data.time),
            "status": ("cell", data.status),
            **{f"packed_{k}": (f"{k}_byte", np.frombuffer(blob, np.uint8)) for k, blob in blobs.items()},
        },
        attrs={
            "response_data_version": VERSION,
            "lowest_code": data.lowest_code,
            "files": json.dumps(data.files),
        },
    )
    if data.time_limits is not None:
        dataset["time_limit"] = ("item_row", data.time_limits)
    for variable in dataset.variables.values():
        if variable.size > 4096:
            variable.encoding = {"zlib": True, "complevel": 1, "shuffle": False}
    return dataset


def from_dataset(dataset: xr.Dataset) -> ResponseData:
    """Unpack what `to_dataset` made."""
    version = dataset.attrs.get("response_data_version")
    if version is None:
        raise DataError("This dataset does not hold irtempo's response data.")
    if version > VERSION:
        raise DataError(
            f"These response data have format {version}, from a newer irtempo. Upgrade to open them."
        )
    try:
        return _restore(
            {str(name): variable.to_numpy() for name, variable in dataset.variables.items()}, dataset
        )
    except (KeyError, ValueError, OSError) as error:
        raise DataError(f"The stored response data are damaged: {error}") from error


def _restore(stored: dict[str, NDArray[Any]], dataset: xr.Dataset) -> ResponseData:
    counts = stored["cells_of_person"]
    data = ResponseData.from_cells(
        _unpack(stored["packed_persons"])["label"],
        _unpack(stored["packed_items"])["label"],
        np.repeat(np.arange(len(counts), dtype=np.int32), counts),
        stored["item_row_of_cell"],
        np.where(stored["response"] < 0, np.float32("nan"), stored["response"]),
        stored["time"],
        stored["status"],
        _unpack(stored["packed_columns"]),
    )
    covariates = _unpack(stored["packed_covariates"])
    if "packed_item_covariates" in stored:
        data = replace(data, item_covariates=_unpack(stored["packed_item_covariates"]).set_axis(data.items))
    records = json.loads(stored["packed_records"].tobytes())
    return replace(
        data,
        covariates=pd.DataFrame() if covariates.empty else covariates.set_axis(data.persons),
        lowest_code=int(dataset.attrs["lowest_code"]),
        time_limits=stored.get("time_limit"),
        notes=tuple(
            Finding(kind, from_stored(text), tuple(map(_hashable, of))) for kind, text, of in records["notes"]
        ),
        exclusions=tuple(Exclusion(*fields) for fields in records["exclusions"]),
        reading=tuple(map(from_stored, records.get("reading", ()))),
        files=tuple(InputFile(*fields) for fields in json.loads(dataset.attrs.get("files", "[]"))),
        key=_hashable(records.get("key")),
        time_unit=records.get("time_unit", 1.0),
        time_kind=records.get("time_kind"),
        time_resolution=records.get("time_resolution", 0.0),
        rapid=records.get("rapid", "keep"),  # fits of format 1 were made with every cell
    )


def _pack(table: pd.DataFrame) -> bytes:
    """Parquet wants one type a column, so columns of Python objects go in as JSON."""
    table = table.reset_index(drop=True)
    mixed = [name for name, dtype in table.dtypes.items() if pd.api.types.is_object_dtype(dtype)]
    for name in mixed:
        table[name] = table[name].map(_to_json)
    categorical = {
        name: [dtype.categories.tolist(), dtype.ordered]
        for name, dtype in table.dtypes.items()
        if isinstance(dtype, pd.CategoricalDtype)
    }
    for name in categorical:
        table[name] = table[name].cat.codes
    table.attrs = {"json": mixed, "categorical": _to_json(categorical)}
    return table.to_parquet(index=False, compression="zstd")


def _unpack(blob: NDArray[np.uint8]) -> pd.DataFrame:
    table = pd.read_parquet(io.BytesIO(blob.tobytes()))
    attrs, table.attrs = table.attrs, {}
    for name in attrs.get("json", []):
        table[name] = pd.Series([_hashable(json.loads(text)) for text in table[name]], dtype=object)
    for name, (levels, ordered) in json.loads(attrs.get("categorical", "{}")).items():
        table[name] = pd.Categorical.from_codes(table[name], list(map(_hashable, levels)), ordered=ordered)
    return table


def _to_json(value: object) -> str:
    return json.dumps(value, default=lambda x: x.item() if isinstance(x, np.number | np.bool_) else str(x))


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value
