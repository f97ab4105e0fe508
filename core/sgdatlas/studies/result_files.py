"""Results as NetCDF files that plain xarray opens."""

import io
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import h5py
import xarray as xr

from sgdatlas.model.refusals import refuse
from sgdatlas.model.results import MAX_BYTES, package_version, size_text
from sgdatlas.studies import attributes, migrations
from sgdatlas.studies.writing import has_content, in_the_way, write_atomically

FORMAT = 1
_FORMAT_KEY, _VERSION_KEY = "sgdatlas_format", "sgdatlas_version"
_BYTES_IN_A_TEXT = 64


def save(result: xr.Dataset, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a result as NetCDF. The file is replaced whole or not at all.

    Parameters
    ----------
    result : xarray.Dataset
        Any result, or a dataset made from one. Its attributes may hold text, numbers, True, False,
        None, and lists and dictionaries of these.
    path : path
        The file to write. A link is followed, and a file keeps its mode.
    overwrite : bool
        Replace whatever the file holds.

    Raises
    ------
    FileExistsError
        If the file holds anything but the result of the same call. So a script can be run again,
        but a slice or an edit does not replace the whole.

    Examples
    --------
    >>> curve = sa.theory(sa.Setup("erf"), 10)
    >>> sa.save(curve.assign_attrs(checked=True), "curve.nc")
    >>> sa.load("curve.nc").attrs["checked"]
    True
    """
    if not isinstance(result, xr.Dataset):
        raise refuse("result", result, "an xarray.Dataset")
    data = to_bytes(result)
    if not overwrite and has_content(Path(path)) and (reason := _objection(Path(path), result)):
        raise in_the_way(Path(path), reason)
    write_atomically(Path(path), data)


def _objection(path: Path, replacement: xr.Dataset) -> str:
    from sgdatlas.studies.replacing import objection  # imports every model

    try:
        stored = load(path)
    except ValueError:
        return "exists, and cannot be read as a result"
    return objection(stored, migrations.result(replacement))


def load(path: str | os.PathLike[str]) -> xr.Dataset:
    """Read a saved result into memory.

    Parameters
    ----------
    path : path
        A file written by `save`, by a study, by the dashboard, or by a result's own `to_netcdf`.

    Returns
    -------
    xarray.Dataset
        The result, with its settings as attributes. The file is closed again.

    Raises
    ------
    ValueError
        If the file is damaged, is not a result, or unpacks to more than 4 GB.

    Examples
    --------
    >>> sa.save(sa.theory(sa.Setup("erf", gamma=0.5), [1, 2]), "slower.nc")
    >>> curve = sa.load("slower.nc")
    >>> curve.gamma, curve.t.values.tolist()
    (0.5, [1.0, 2.0])
    """
    with open(path, "rb") as file:
        try:
            return from_file(file, MAX_BYTES)
        except ValueError as error:
            raise ValueError(f"{path} {error}") from None


def _here() -> AbstractContextManager[object]:
    """With a Dask client open, xarray would ask its scheduler for a lock on our own buffer."""
    dask = sys.modules.get("dask")
    return dask.config.set(scheduler="synchronous") if dask else nullcontext()


def _attribute_holders(result: xr.Dataset) -> list[xr.Dataset | xr.Variable]:
    return [result, *result.variables.values()]


def to_bytes(result: xr.Dataset) -> bytes:
    stamped = result.drop_encoding().copy()
    stamped.attrs = {_VERSION_KEY: package_version(), **result.attrs, _FORMAT_KEY: FORMAT}
    for holder in _attribute_holders(stamped):
        holder.attrs = attributes.to_stored(holder.attrs)
    checked = {
        name: {"fletcher32": True}
        for name, variable in stamped.variables.items()
        if variable.ndim and variable.size and variable.dtype.kind in "biuf"
    }
    # Built in memory, because HDF5 does not recover from a full disk.
    buffer = io.BytesIO()
    with _here():
        stamped.to_netcdf(buffer, engine="h5netcdf", encoding=checked)
    return buffer.getvalue()


def from_file(file: Any, largest: float) -> xr.Dataset:
    """The messages of its ValueErrors follow the name of the file."""
    try:
        complaint = _complaint(file, largest)
        if not complaint:
            plainly = {"decode_times": False, "decode_timedelta": False}
            with _here():
                result = xr.load_dataset(file, engine="h5netcdf", **plainly).drop_encoding()
            for holder in _attribute_holders(result):
                holder.attrs = attributes.from_stored(holder.attrs)
    except Exception:  # HDF5 reports damage in many ways
        complaint = "is damaged, cut short or not NetCDF: copy it again, or run its study again"
    if complaint:
        raise ValueError(complaint)
    result.attrs.pop(_FORMAT_KEY, None)
    return migrations.result(result)


def _complaint(file: Any, largest: float) -> str:
    with h5py.File(file, "r") as tree:
        if _FORMAT_KEY not in tree.attrs and _VERSION_KEY not in tree.attrs:
            return "is not a result of SGD Atlas: write it with sa.save"
        # A result that xarray wrote by itself has no format, and is laid out as the first.
        version = int(tree.attrs[_FORMAT_KEY].item()) if _FORMAT_KEY in tree.attrs else 1
        if version > FORMAT:
            return f"has format {version}, and this SGD Atlas reads up to {FORMAT}: upgrade it"
        size = 0
        for name in tree:
            is_here = isinstance(tree.get(name, getlink=True), h5py.HardLink)
            array = tree[name] if is_here else None
            if not isinstance(array, h5py.Dataset) or array.is_virtual or array.external:
                return "has groups or refers to other files, which no result does"
            size += array.size * (
                _BYTES_IN_A_TEXT if array.dtype == object else array.dtype.itemsize
            )
    if size > largest:
        return f"unpacks to {size_text(size)}, and the limit is {size_text(largest)}"
    return ""
