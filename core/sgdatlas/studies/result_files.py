"""Results as NetCDF files that plain xarray opens."""

import io
import os
import secrets
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import h5py
import xarray as xr

from sgdatlas.model.results import MAX_BYTES, package_version, size_text
from sgdatlas.model.settings import refuse

FORMAT = 1
_FORMAT_KEY = "sgdatlas_format"
_BYTES_IN_A_TEXT = 64


def save(result: xr.Dataset, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a result as NetCDF. The file is replaced whole or not at all.

    A file that holds the result of a different study is only replaced with `overwrite`.
    """
    if not isinstance(result, xr.Dataset):
        raise refuse("result", result, "an xarray.Dataset")
    if not overwrite and stored_study(Path(path)) not in (None, result.attrs.get("study")):
        raise FileExistsError(f"{path} holds the result of a different study: pass overwrite=True")
    write_atomically(Path(path), to_bytes(result))


def load(path: str | os.PathLike[str]) -> xr.Dataset:
    """Read a saved result into memory. Raises ValueError if it is damaged or not a result."""
    with open(path, "rb") as file:
        try:
            return from_file(file, MAX_BYTES)
        except ValueError as error:
            raise ValueError(f"{path} {error}") from None


def stored_study(path: Path) -> str | None:
    """Return the study whose result is at `path`, if there is one."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            study = file.attrs.get("study")
    except (OSError, KeyError, RuntimeError):
        return None
    return study if isinstance(study, str) else None


def _here() -> AbstractContextManager[object]:
    """With a Dask client open, xarray would ask its scheduler for a lock on our own buffer."""
    dask = sys.modules.get("dask")
    return dask.config.set(scheduler="synchronous") if dask else nullcontext()


def to_bytes(result: xr.Dataset) -> bytes:
    attributes = {"sgdatlas_version": package_version(), **result.attrs, _FORMAT_KEY: FORMAT}
    stamped = result.drop_encoding().assign_attrs(
        {name: x.replace("\0", "") if isinstance(x, str) else x for name, x in attributes.items()}
    )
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
    except Exception:  # HDF5 reports damage in many ways
        complaint = "is damaged, cut short or not NetCDF: copy it again, or run its study again"
    if complaint:
        raise ValueError(complaint)
    result.attrs = {
        n: x.item() if getattr(x, "ndim", 1) == 0 else x for n, x in result.attrs.items()
    }
    del result.attrs[_FORMAT_KEY]
    return result


def _complaint(file: Any, largest: float) -> str:
    with h5py.File(file, "r") as tree:
        if _FORMAT_KEY not in tree.attrs:
            return "is not a result of SGD Atlas: write it with sa.save"
        if (version := int(tree.attrs[_FORMAT_KEY].item())) > FORMAT:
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


def write_atomically(path: Path, data: bytes) -> None:
    scratch = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with scratch.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if scratch.exists():
            scratch.unlink()
