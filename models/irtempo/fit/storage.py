"""A fit as one netCDF file.

The file holds the groups of `Fit.draws`, and under `/irtempo` all the data, which cells are rapid guesses,
the known item parameters and the tables that cannot be recomputed from the kept draws. Its root attribute
`irtempo` is JSON with the format's version, the model, the sampler and the seed. Opening a file never runs
code.

From format 2, a seal follows the last byte of the netCDF content, where other programs ignore it: a mark
and the SHA-256 of all before it. It is checked before HDF5, which trusts what it reads, sees the file.
"""

import hashlib
import io
import json
import mmap
from dataclasses import asdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import xarray as xr

from irtempo.bank import ItemBank
from irtempo.bank.storage import as_text, from_text, population_fields, population_from
from irtempo.data import ResponseData
from irtempo.data.io.files import PathLike, atomic_path
from irtempo.errors import DataError
from irtempo.fit.convergence import Convergence
from irtempo.fit.fit import DERIVED_GROUPS, Fit
from irtempo.fit.guesses import Guesses
from irtempo.model import Part, Problem
from irtempo.model.drift import Drift
from irtempo.model.edit import Edit
from irtempo.model.part import frozen
from irtempo.model.terms.rapid_guessing import mixing
from irtempo.samplers import import_samplers
from irtempo.samplers.base import History

FORMAT_VERSION = 2
_HDF5_SIGNATURE = b"\x89HDF"
_SEAL_MARK = b"\nirtempo sha256 "
_SEAL_SIZE = len(_SEAL_MARK) + 64


def save(fit: Fit, path: PathLike) -> None:
    """Write a fit atomically: an earlier file at `path` survives any failure."""
    # What the user has added to `idata` is saved too. What follows from the draws is not.
    added = vars(fit).get("idata", fit.draws).drop_nodes(DERIVED_GROUPS, errors="ignore")
    groups = {name: node.to_dataset() for name, node in {**added.children, **fit.draws.children}.items()}
    for name, dataset in groups.items():  # for other programs; `load` takes the exact labels from the data
        mixed = [dim for dim in dataset.dims if dataset[dim].dtype == object]
        text = {dim: np.array([str(label) for label in dataset[dim].to_numpy()]) for dim in mixed}
        groups[name] = dataset.assign_coords(text)
    known = {name: (("row", f"{name}_entry")[: v.ndim], v) for name, v in fit.problem.known.items()}
    groups |= {
        "irtempo/data": fit.data.to_dataset(),
        "irtempo/known": xr.Dataset(known),
        "irtempo/persons": _from_table(fit.persons),
        "irtempo/convergence": _from_table(fit.convergence.table),
    }
    if (drift := fit.problem.drift) is not None:
        dims = ("row", "column", "other_column")
        groups["irtempo/drift"] = xr.Dataset({k: (dims[: v.ndim], v) for k, v in vars(drift).items()})
    if fit.guesses is not None:
        groups["irtempo/guesses"] = xr.Dataset({"cell": ("guess", np.flatnonzero(fit.guesses.cells))})
    if fit.anchors is not None:
        stored = np.frombuffer(as_text(fit.anchors).encode(), np.uint8)
        groups["irtempo/anchors"] = xr.Dataset({"bank_file": ("byte", stored)})
    tree = xr.DataTree.from_dict(groups)
    header = {
        "format": FORMAT_VERSION,
        "version": fit.version,
        "model": fit.model.to_dict(),
        "sampler": fit.sampler.to_dict(),
        "seed": fit.seed,
        "divergences": fit.convergence.divergences,
        "doubts": fit.convergence.doubts,
        "history": asdict(fit.convergence.history),
        "edit": fit.problem.edit and fit.problem.edit.to_dict(),
        "reference": fit.reference and population_fields(fit.reference),
    }
    tree.attrs["irtempo"] = json.dumps(header)
    content = _as_netcdf(tree)
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        file.write(content)
        file.write(_seal(content))


def _as_netcdf(tree: xr.DataTree) -> bytes:
    """HDF5 does not recover from a failed write, such as on a full disk, so it writes to memory.

    `to_netcdf` would first import Dask, where that is installed, which takes longer than saving a small fit.
    """
    import h5netcdf

    with h5netcdf.File(memory := io.BytesIO(), "w") as file:
        for node in tree.subtree:
            group = None if node.is_root else node.path
            store = xr.backends.H5NetCDFStore(file, group, mode="w", lock=False)
            node.to_dataset(inherit=False).dump_to_store(store)
    return memory.getvalue()


def load(path: PathLike) -> Fit | ItemBank:
    """Open a saved fit, or a saved item bank.

    Raises
    ------
    DataError
        If the file is missing, damaged, not ours, or from a newer release.
    """
    path = Path(path).expanduser()
    try:
        with path.open("rb") as file:
            if file.read(4) != _HDF5_SIGNATURE and path.suffix != ".nc":
                return ItemBank.load(path)
    except OSError as error:
        raise DataError(f"Cannot open '{path}': {error.strerror}.") from error
    try:
        sealed = _is_sealed(path)
        with h5py.File(path) as raw:  # h5netcdf, failing on these, would print a second error of its own
            raw.attrs.get("_nc3_strict")
        with xr.open_datatree(path, engine="h5netcdf") as tree:  # lazily: another program's file may be huge
            return _restored(tree, path, sealed=sealed)
    except DataError:
        raise
    except (OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise DataError(f"'{path}' is not a whole irtempo fit; it may be cut short or damaged.") from error


def _seal(content: bytes | memoryview) -> bytes:
    return _SEAL_MARK + hashlib.sha256(content).hexdigest().encode()


def _is_sealed(path: Path) -> bool:
    """Whether the file ends in a seal. One that does not match the content is a `ValueError`."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
        if not (seal := whole[-_SEAL_SIZE:]).startswith(_SEAL_MARK):
            return False
        with memoryview(whole)[:-_SEAL_SIZE] as content:
            if _seal(content) != seal:
                raise ValueError("The checksum does not match.")
    return True


def _restored(tree: xr.DataTree, path: Path, *, sealed: bool) -> Fit:
    if "irtempo" not in tree.attrs:
        raise DataError(f"'{path}' is a netCDF file, but not a fit saved by irtempo.")
    header = json.loads(tree.attrs["irtempo"])
    if header["format"] > FORMAT_VERSION:
        raise DataError(
            f"'{path}' was saved by irtempo {header['version']} in format {header['format']}, and this "
            f"release reads up to format {FORMAT_VERSION}. Upgrade irtempo to open it."
        )
    if header["format"] > 1 and not sealed:
        raise ValueError("The checksum is missing.")
    header = _migrated(header)
    import_samplers()
    tree.load()
    data = ResponseData.from_dataset(tree["irtempo/data"].to_dataset())
    known = {str(name): v.to_numpy() for name, v in tree["irtempo/known"].data_vars.items()}
    if (population := header["model"].get("population")) and population.get("groups"):
        population.setdefault("common", ["sd", "correlation"])  # in format 1, groups differed in their means
    model, sampler = Part.from_dict(header["model"]), Part.from_dict(header["sampler"])
    labels = {"person": np.asarray(data.persons), "item": np.asarray(data.items)}
    groups = {
        name: node.to_dataset().assign_coords({dim: labels[dim] for dim in labels if dim in node.dims})
        for name, node in tree.children.items()
        if name != "irtempo"
    }
    sizes = groups["posterior"].sizes
    table, doubts = _to_table(tree["irtempo/convergence"]), tuple(header.get("doubts", ()))
    reference = header.get("reference")
    edit = Edit.from_dict(header["edit"]) if header.get("edit") else None
    history = History(**{name: frozen(value) for name, value in header.get("history", {}).items()})
    drift = None
    if "drift" in tree["irtempo"].children:
        drift = Drift(**{str(k): v.to_numpy() for k, v in tree["irtempo/drift"].data_vars.items()})
    guesses = None
    if "guesses" in tree["irtempo"].children:
        cells = np.isin(np.arange(len(data.item)), tree["irtempo/guesses"]["cell"])
        guesses = Guesses(data, cells, modelled=bool(mixing(getattr(model, "terms", ()))))
        data = guesses.calibrated
    anchors = None
    if "anchors" in tree["irtempo"].children:
        anchors = from_text(tree["irtempo/anchors"]["bank_file"].to_numpy().tobytes(), path, ItemBank)
    return Fit(
        problem=Problem(model, data, known, edit, drift),
        sampler=sampler,
        seed=header["seed"],
        version=header["version"],
        draws=xr.DataTree.from_dict(groups),
        persons=_to_table(tree["irtempo/persons"]).set_axis(data.persons.rename("person")),
        convergence=Convergence(
            table, header["divergences"], sizes["chain"], sizes["draw"], sampler.approximate, doubts, history
        ),
        guesses=guesses,
        reference=reference and population_from(reference),
        anchors=anchors,
    )


def _migrated(header: dict[str, Any]) -> dict[str, Any]:
    """Format 1 could add a potential that undid the pooling of difficulties, as an edit now would."""
    if header["model"].get("item_domain", {}).pop("pool_difficulty", None) is False:
        unpooled = Edit(added=("unpooled_difficulty",), changed=(), on_persons=(), marginal=True)
        return header | {"edit": unpooled.to_dict()}
    return header


def _from_table(table: pd.DataFrame) -> xr.Dataset:
    columns = {name: np.asarray(column) for name, column in table.items()}
    return xr.Dataset(
        {name: ("row", v.astype(str) if v.dtype == object else v) for name, v in columns.items()}
    )


def _to_table(node: xr.DataTree | xr.DataArray) -> pd.DataFrame:
    return pd.DataFrame({name: column.to_numpy() for name, column in node.data_vars.items()})
